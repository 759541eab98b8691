"""Averages over submodels, and the interval that goes with any of them."""
