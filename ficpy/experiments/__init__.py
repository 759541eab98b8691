"""Runs several methods on one data set, or on many simulated ones."""
