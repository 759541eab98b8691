"""Joins a design to its fit, and scores submodels for a focus."""
