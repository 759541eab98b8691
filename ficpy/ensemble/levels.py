"""Lets a member of the ensemble set one level of a factor apart from all the others.

A factor's columns otherwise enter a set together, and pay for every level when only one differs.
"""

import numpy as np
from scipy import sparse

from ficpy._arrays import Floats
from ficpy.models.basis import Basis

_FEWEST_LEVELS = 4  # With three, a level alone would save just one degree of freedom.


def level_directions(basis: Basis, matrix: Floats, weights: Floats) -> sparse.csr_array | None:
    """One unit column of working coefficients for each level, which moves that level alone.

    A factor is known by its rows, which take one more value than it has columns, so that its
    coding cannot matter. The design `matrix` counts only where its rows have weight.
    """
    layout, transform, blocks = basis.layout, basis.transform.tocsc(), []
    for term in np.flatnonzero(layout.widths >= _FEWEST_LEVELS - 1).tolist():
        if term in layout.parents:
            continue
        start, stop = layout.starts[term : term + 2]
        own = transform[:, start:stop]
        columns, places = np.unique(own.indices, return_inverse=True)
        cells = _distinct_rows(matrix[:, columns][weights > 0], stop - start + 1)
        if cells is not None:
            working = cells @ sparse.csc_array((own.data, places, own.indptr))
            moves = np.linalg.inv(np.column_stack([np.ones(len(cells)), working]))[1:]
            blocks.append((start, moves / np.linalg.norm(moves, axis=0)))
    if not blocks:
        return None
    packed = sparse.block_diag([moves for _, moves in blocks], format="coo")
    rows = np.concatenate([start + np.arange(len(moves)) for start, moves in blocks])
    shape = layout.starts[-1], packed.shape[1]
    return sparse.csr_array((packed.data, (rows[packed.row], packed.col)), shape=shape)


def _distinct_rows(block: Floats, count: int) -> Floats | None:
    """None unless there are just `count` of them."""
    keys, mixers = np.zeros(len(block)), np.random.default_rng(0).random(len(block.T)).tolist()
    # Column by column, since a matrix product may round equal rows differently.
    for column, mixer in zip(block.T, mixers, strict=True):
        keys += mixer * column / np.ptp(column)
    first = np.unique(keys, return_index=True)[1]
    return block[first] if len(first) == count else None
