"""Tall matrices, reduced block by block to a triangle."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr

from ficpy._arrays import Floats

_CELLS_PER_BLOCK = 2**17


def compress(n_rows: int, n_columns: int, block: Callable[[slice], Floats]) -> Floats:
    """A matrix with the cross-products of the stacked row blocks and at most as many rows."""
    if n_rows <= n_columns:
        return block(slice(None))
    step = max(4 * n_columns, _CELLS_PER_BLOCK // n_columns)
    root = np.empty((0, n_columns))
    for start in range(0, n_rows, step):
        rows = block(slice(start, start + step))
        stacked = np.empty((len(root) + len(rows), n_columns), order="F")
        stacked[: len(root)], stacked[len(root) :] = root, rows
        root = qr(stacked, mode="raw", overwrite_a=True, check_finite=False)[1]
    return root
