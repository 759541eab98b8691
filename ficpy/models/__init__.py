"""Fits the wide model and its submodels. Arrays only."""
