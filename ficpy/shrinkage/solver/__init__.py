"""The compiled path solver. Its modules load numba, so import them only where they are used.

`path` walks down the grid. A `scan` of the design decides which columns join a fit's `working`
set. On those the loss (`losses`) is approximated by a `quadratic`, which `separable` or `grouped`
minimises under the `penalty`.

numba's cache does not notice an edit to a function called from another file: after changing any
file here or in `ficpy.hazards`, delete the ``__pycache__`` of this folder and of `ficpy.risk`.
"""
