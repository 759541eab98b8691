"""Minimise a quadratic plus a penalty on each single coefficient.

While no coefficient leaves its piece of the penalty the objective is quadratic, so one Cholesky
solve finds its minimum however correlated the columns are. Each step stops at the first
coefficient to reach the end of its piece, and the factor is updated rather than recomputed.
"""

import math

from ficpy._arrays import Floats
from ficpy._compile import kernel
from ficpy.shrinkage.solver.cholesky import append, remove, solve_backward, solve_forward
from ficpy.shrinkage.solver.penalty import Shape, penalty_piece, penalty_slope, shrink
from ficpy.shrinkage.solver.quadratic import Quadratic, move, worst_violation
from ficpy.shrinkage.solver.vectors import add_multiple

_SEED = 1e-100  # Gives an entering coefficient its sign without moving the fit.
_MAX_ROUNDS = 500
_ROUNDS_WITHOUT_SWEEPS = 12
_MAX_SLIDES = 50
_LARGE, _RIDGE_LEEWAY = 150, 0.2
_FREE, _WAITING, _STUCK = 0.0, 1.0, 2.0


@kernel
def minimize_separable(quad: Quadratic, shape: Shape, tolerance: float) -> bool:
    """Descend from the current coefficients to a stationary point; report success."""
    # A large factor outlives small changes in the ridge: its steps fall short or overshoot by at
    # most the relative change, and the next round makes that good.
    leeway = _RIDGE_LEEWAY if quad.size > _LARGE and shape.concavity == 0.0 else 0.0
    if abs(shape.l2 - quad.factored_l2) > leeway * quad.factored_l2:
        # A new ridge means a new factor. First spend about its cost on coordinate descent.
        for _ in range(quad.size // 8):
            if _sweep(quad, shape) <= tolerance and worst_violation(quad, shape) <= tolerance:
                return True
        quad.factored_l2 = shape.l2 / (1.0 + 0.99 * leeway)  # The ridge falls along a path.
    for round_ in range(_MAX_ROUNDS):
        if worst_violation(quad, shape) <= tolerance:
            return True
        # With a concave penalty the route decides which minimum is found: short moves go first.
        if shape.concavity > 0.0 or round_ >= _ROUNDS_WITHOUT_SWEEPS:
            _sweep(quad, shape)
        else:
            _seed_violators(quad, shape, tolerance)
        _solve_support(quad, shape, tolerance)
    return False


@kernel
def _sweep(quad: Quadratic, shape: Shape) -> float:
    """One cycle of coordinate descent. Returns the largest change that it made to a score."""
    beta, score, factor, gram = quad.beta, quad.score, quad.factor, quad.gram
    largest = 0.0
    for j in range(quad.size):
        # Overstating a curvature still descends, and makes the one-dimensional problem convex.
        curvature = max(gram[j, j], 1.1 * shape.concavity, 1e-30)
        value = shrink(shape, factor[j], score[j] + curvature * beta[j], curvature)
        if value != beta[j]:
            largest = max(largest, curvature * abs(value - beta[j]))
            move(quad, j, value)
    return largest


@kernel
def _seed_violators(quad: Quadratic, shape: Shape, tolerance: float) -> None:
    beta, score, factor = quad.beta, quad.score, quad.factor
    for j in range(quad.size):
        if beta[j] == 0.0 and abs(score[j]) > shape.l1 * factor[j] + tolerance:
            beta[j] = math.copysign(_SEED, score[j])


@kernel
def _solve_support(quad: Quadratic, shape: Shape, tolerance: float) -> None:
    """Minimise over the non-zero coefficients, dropping those that reach zero."""
    chol, beta = quad.chol, quad.beta
    order, half, shift = chol.order, chol.half, chol.shift
    pull, step, scored, status = quad.scratch[0], quad.scratch[1], quad.scratch[2], quad.scratch[3]
    for j in range(quad.size):
        scored[j], status[j] = beta[j], _FREE
    for position in range(chol.rank - 1, -1, -1):
        j = order[position]
        if beta[j] == 0.0 or shift[j] != _factored_curvature(quad, shape, j):
            remove(chol, position, step)
    _rescore(quad, shape, scored, pull)
    solve_forward(chol, pull, half)

    slides = 0
    for _ in range(10 * quad.size + 10):
        for j in range(quad.size):
            if beta[j] != 0.0 and math.isnan(shift[j]) and status[j] == _FREE:
                status[j] = _FREE if _append_member(quad, shape, j, pull, step)[0] else _WAITING
        if not _newton_step(quad, shape, pull, step):
            continue
        # Members that would make the factor indefinite move one at a time, and only from a
        # minimum over the others; otherwise they zigzag across the end of a piece.
        blocked = 0
        while blocked < quad.size and status[blocked] != _WAITING:
            blocked += 1
        if blocked == quad.size or slides == _MAX_SLIDES:
            break
        status[blocked] = _FREE
        _rescore(quad, shape, scored, pull)
        added, pivot = _append_member(quad, shape, blocked, pull, step)
        if not added:
            if _slide(quad, shape, blocked, pivot, pull, step, tolerance):
                slides += 1
            else:
                status[blocked] = _STUCK
            _rescore(quad, shape, scored, pull)

    for j in range(quad.size):
        if abs(beta[j]) <= _SEED:
            beta[j] = 0.0
    _rescore(quad, shape, scored, pull)


@kernel
def _rescore(quad: Quadratic, shape: Shape, scored: Floats, pull: Floats) -> None:
    """Update the scores, last right at the coefficients `scored`, and the pulls.

    The pull on a non-zero coefficient is minus the derivative of the whole objective.
    """
    beta, score, factor, gram = quad.beta, quad.score[: quad.size], quad.factor, quad.gram
    for j in range(len(score)):
        if scored[j] != beta[j]:
            add_multiple(score, scored[j] - beta[j], gram[j])
            scored[j] = beta[j]
    for j in range(len(score)):
        pull[j] = score[j] - math.copysign(penalty_slope(shape, factor[j], abs(beta[j])), beta[j])


@kernel
def _factored_curvature(quad: Quadratic, shape: Shape, member: int) -> float:
    factored = Shape(shape.l1, quad.factored_l2, shape.knee, shape.concavity)
    return penalty_piece(factored, quad.factor[member], abs(quad.beta[member]))[2]


@kernel
def _append_member(
    quad: Quadratic, shape: Shape, member: int, pull: Floats, column: Floats
) -> tuple[bool, float]:
    curvature = _factored_curvature(quad, shape, member)
    return append(quad.chol, quad.gram, member, curvature, pull[member], column)


@kernel
def _newton_step(quad: Quadratic, shape: Shape, pull: Floats, step: Floats) -> bool:
    """Head for the minimum over the factor's members; report whether it was reached."""
    chol, half, order = quad.chol, quad.chol.half, quad.chol.order
    solve_backward(chol, half, step)
    if _drop_false_seeds(quad, shape, step):
        return False
    length, stopper = _advance(quad, shape, chol.rank, step, 1.0)
    for i in range(chol.rank):
        half[i] *= 1.0 - length
        pull[order[i]] *= 1.0 - length
    if stopper >= 0:
        remove(chol, stopper, step)
    return stopper < 0


@kernel
def _drop_false_seeds(quad: Quadratic, shape: Shape, step: Floats) -> bool:
    """Drop, all at once, the entering coefficients that the step would give the wrong sign."""
    chol, beta, order = quad.chol, quad.beta, quad.chol.order
    dropped = False
    for position in range(chol.rank - 1, -1, -1):
        j = order[position]
        if abs(beta[j]) == _SEED and beta[j] * step[position] < 0.0 < shape.l1 * quad.factor[j]:
            beta[j] = 0.0
            remove(chol, position, step)  # Overwrites only entries of `step` already read.
            dropped = True
    return dropped


@kernel
def _slide(
    quad: Quadratic,
    shape: Shape,
    blocked: int,
    pivot: float,
    pull: Floats,
    step: Floats,
    tolerance: float,
) -> bool:
    """Go downhill along the flat or concave direction that kept `blocked` out of the factor.

    Returns whether a coefficient changed piece, so that appending is worth another try.
    """
    chol, rank = quad.chol, quad.chol.rank
    solve_backward(chol, step, step)
    step[rank], chol.order[rank] = -1.0, blocked
    slope = 0.0
    for i in range(rank + 1):
        slope += step[i] * pull[chol.order[i]]
    if abs(slope) <= 0.1 * tolerance:  # As between duplicated columns.
        return False
    if slope < 0.0:
        for i in range(rank + 1):
            step[i] = -step[i]
    limit = abs(slope) / pivot if pivot > 0.0 else math.inf
    stopper = _advance(quad, shape, rank + 1, step, limit)[1]
    if 0 <= stopper < rank:
        remove(chol, stopper, step)
    return stopper >= 0


@kernel
def _advance(
    quad: Quadratic, shape: Shape, count: int, step: Floats, length: float
) -> tuple[float, int]:
    """Move by up to `length` times `step`, until a coefficient reaches the end of its piece.

    Returns the length taken and that coefficient's position in the factor, or -1.
    """
    beta, factor, order = quad.beta, quad.factor, quad.chol.order
    stopper, landing = -1, 0.0
    for i in range(count):
        j = order[i]
        size, growth = abs(beta[j]), step[i] if beta[j] > 0.0 else -step[i]
        low, high, _ = penalty_piece(shape, factor[j], size)
        end = high if growth > 0.0 else low
        if abs(end - size) < length * abs(growth):
            length, stopper = (end - size) / growth, i
            # Land just past the end, inside the next piece.
            landing = math.copysign(end * (1.0 + math.copysign(1e-14, growth)), beta[j])
    if length < math.inf:
        for i in range(count):
            beta[order[i]] += length * step[i]
    if stopper >= 0:
        beta[order[stopper]] = landing
    return length, stopper
