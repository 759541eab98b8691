"""Calls to R, arrays in and arrays out."""
