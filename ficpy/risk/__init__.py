"""Degrees of freedom and risk after a search, on arrays. Importing this loads no compiler."""
