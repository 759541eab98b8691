"""Finds the submodels with the least criterion. Arrays only."""
