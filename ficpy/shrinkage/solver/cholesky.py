"""A Cholesky factor of part of a matrix, kept current as rows and columns come and go."""

import math

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._compile import kernel
from ficpy.shrinkage.solver.state import Record, record
from ficpy.shrinkage.solver.vectors import assign, dot

_SINGULAR = 1e-11


@record
class Cholesky(Record):
    """``R'R = (matrix + diag(shift))[order][:, order]``, over the first `rank` of `order`.

    `half` carries the forward solve ``R⁻ᵀ b`` of one right-hand side through every change.
    """

    rank: int
    upper: Floats
    half: Floats
    order: Ints
    shift: Floats  # By index of the matrix; NaN for an index that is not in the factor.


@kernel
def new_cholesky(capacity: int) -> Cholesky:
    shift = np.empty(capacity)
    shift[:] = math.nan
    upper = np.empty((capacity, capacity))
    return Cholesky(0, upper, np.empty(capacity), np.empty(capacity, np.int64), shift)


@kernel
def clear(chol: Cholesky) -> None:
    chol.rank = 0
    chol.shift[:] = math.nan


@kernel
def solve_forward(chol: Cholesky, source: Floats, out: Floats) -> None:
    """Write ``R⁻ᵀ source[order]`` to `out`."""
    rank, upper, order = chol.rank, chol.upper, chol.order
    for i in range(rank):
        out[i] = source[order[i]]
    # Four rows at a time, so that `out` is read and written a quarter as often.
    blocked = rank - rank % 4
    for i in range(0, blocked, 4):
        a = out[i] / upper[i, i]
        b = (out[i + 1] - a * upper[i, i + 1]) / upper[i + 1, i + 1]
        c = (out[i + 2] - a * upper[i, i + 2] - b * upper[i + 1, i + 2]) / upper[i + 2, i + 2]
        d = out[i + 3] - a * upper[i, i + 3] - b * upper[i + 1, i + 3] - c * upper[i + 2, i + 3]
        d /= upper[i + 3, i + 3]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
        for j in range(np.uint64(i + 4), np.uint64(rank)):  # Unsigned indices vectorise.
            out[j] -= (
                a * upper[i, j] + b * upper[i + 1, j] + c * upper[i + 2, j] + d * upper[i + 3, j]
            )
    for i in range(blocked, rank):
        for j in range(blocked, i):
            out[i] -= out[j] * upper[j, i]
        out[i] /= upper[i, i]


@kernel
def solve_backward(chol: Cholesky, source: Floats, out: Floats) -> None:
    """Write ``R⁻¹ source`` to `out`, which may be `source` itself."""
    rank, upper = chol.rank, chol.upper
    for i in range(rank - 1, -1, -1):
        known = 0.0
        for j in range(np.uint64(i + 1), np.uint64(rank)):
            known += upper[i, j] * out[j]
        out[i] = (source[i] - known) / upper[i, i]


@kernel
def append(
    chol: Cholesky, matrix: Floats, index: int, shift: float, rhs: float, column: Floats
) -> tuple[bool, float]:
    """Add an index if the result is positive definite; report whether, and the squared pivot.

    Either way `column` is left holding the forward solve of the index's column.
    """
    rank, upper = chol.rank, chol.upper
    solve_forward(chol, matrix[index], column)
    pivot = matrix[index, index] + shift - dot(column[:rank], column)
    if not pivot > _SINGULAR * matrix[index, index]:
        return False, pivot
    for i in range(rank):
        upper[i, rank] = column[i]
    upper[rank, rank] = math.sqrt(pivot)
    chol.half[rank] = (rhs - dot(column[:rank], chol.half)) / upper[rank, rank]
    chol.order[rank] = index
    chol.shift[index] = shift
    chol.rank = rank + 1
    return True, pivot


@kernel
def remove(chol: Cholesky, position: int, spare: Floats) -> None:
    """Take out the index at `position` of the order, by Givens rotations."""
    rank, upper, half, order = chol.rank - 1, chol.upper, chol.half, chol.order
    chol.rank = rank
    chol.shift[order[position]] = math.nan
    if position == rank:
        return
    for i in range(position + 1):
        assign(spare[position:rank], upper[i, position + 1 :])
        assign(upper[i, position:rank], spare[position:])
    # `spare` now holds the row that lost its diagonal; each later row absorbs one entry of it.
    carried = half[position]
    for i in range(position, rank):
        diagonal = math.sqrt(upper[i + 1, i + 1] ** 2 + spare[i] ** 2)
        cos, sin = upper[i + 1, i + 1] / diagonal, spare[i] / diagonal
        row, below, rest = upper[i, i:rank], upper[i + 1, i + 1 :], spare[i:]
        for j in range(len(row)):
            row[j] = cos * below[j] + sin * rest[j]
            rest[j] = cos * rest[j] - sin * below[j]
        half[i] = cos * half[i + 1] + sin * carried
        carried = cos * carried - sin * half[i + 1]
        order[i] = order[i + 1]
