"""The compiled path solver. Its modules load numba, so import them only where they are used.

`path` walks down the grid and decides which columns matter. It approximates the loss (`losses`)
on those columns by a `quadratic`, which `separable` or `grouped` minimises under the `penalty`.

numba's cache does not notice an edit to a function called from another file: after changing any
file here, delete this folder's ``__pycache__``.
"""
