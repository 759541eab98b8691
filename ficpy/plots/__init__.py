"""Figures from tidy tables. Nothing depends on colour alone, so they all print in greyscale."""
