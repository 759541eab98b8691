"""The loss to second order on a few columns, the members, and how far it is from optimal."""

import math

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._compile import kernel
from ficpy.shrinkage.solver.cholesky import Cholesky, new_cholesky
from ficpy.shrinkage.solver.penalty import Shape, penalty_slope, penalty_value
from ficpy.shrinkage.solver.state import Record, record
from ficpy.shrinkage.solver.vectors import add_multiple, assign


@record
class Quadratic(Record):
    """Arrays are indexed by member; only the first `size` entries are in use."""

    size: int
    gram: Floats  # The Hessian.
    score: Floats  # Minus the gradient at `beta`.
    beta: Floats
    factor: Floats
    term: Ints  # Members of one term are adjacent, and penalised by their joint length.
    chol: Cholesky
    factored_l2: float
    scratch: Floats


@kernel
def new_quadratic(capacity: int) -> Quadratic:
    return Quadratic(
        0,
        np.empty((capacity, capacity)),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity, np.int64),
        new_cholesky(capacity),
        0.0,
        np.empty((4, capacity)),
    )


@kernel
def copy_members(source: Quadratic, kept: Ints, target: Quadratic) -> None:
    """Make `target`, which may be `source`, hold the members `kept`, an increasing list.

    Every member of the Cholesky factor must be kept.
    """
    renumbered = np.empty(source.size, np.int64)
    old_chol, new_chol = source.chol, target.chol
    for new in range(len(kept)):
        old = kept[new]
        renumbered[old] = new
        old_row, new_row = source.gram[old], target.gram[new]
        for j in range(len(kept)):
            new_row[j] = old_row[np.uint64(kept[j])]
        target.score[new], target.beta[new] = source.score[old], source.beta[old]
        target.factor[new], target.term[new] = source.factor[old], source.term[old]
        new_chol.shift[new] = old_chol.shift[old]
    new_chol.shift[len(kept) :] = math.nan
    rank = new_chol.rank = old_chol.rank
    for i in range(rank):
        new_chol.order[i] = renumbered[old_chol.order[i]]
        assign(new_chol.upper[i, i:rank], old_chol.upper[i, i:])
    target.size, target.factored_l2 = len(kept), source.factored_l2


@kernel
def move(quad: Quadratic, member: int, value: float) -> None:
    """Set one coefficient, and bring the scores up to date."""
    change = quad.beta[member] - value
    if change != 0.0:
        add_multiple(quad.score[: quad.size], change, quad.gram[member])
        quad.beta[member] = value


@kernel
def term_extent(quad: Quadratic, start: int) -> tuple[int, float]:
    """Where the term that begins at `start` stops, and the length of its coefficients."""
    stop, squares = start, 0.0
    while stop < quad.size and quad.term[stop] == quad.term[start]:
        squares += quad.beta[stop] ** 2
        stop += 1
    return stop, math.sqrt(squares)


@kernel
def total_penalty(quad: Quadratic, shape: Shape) -> float:
    total, start = 0.0, 0
    while start < quad.size:
        stop, length = term_extent(quad, start)
        total += penalty_value(shape, quad.factor[start], length)
        start = stop
    return total


@kernel
def worst_violation(quad: Quadratic, shape: Shape) -> float:
    """The largest distance of a term's score from the penalty's subdifferential."""
    worst, start = 0.0, 0
    while start < quad.size:
        stop, length = term_extent(quad, start)
        slope = penalty_slope(shape, quad.factor[start], length)
        rate = slope / length if length > 0.0 else 0.0
        squares = 0.0
        for j in range(start, stop):
            squares += (quad.score[j] - rate * quad.beta[j]) ** 2
        if not squares < math.inf:
            return math.inf
        worst = max(worst, math.sqrt(squares) - (0.0 if length > 0.0 else slope))
        start = stop
    return worst
