"""Minimise a quadratic plus the group lasso penalty, by block descent and Newton steps."""

import math

import numpy as np

from ficpy._arrays import Floats
from ficpy._compile import kernel
from ficpy.shrinkage.solver.cholesky import Cholesky, append, new_cholesky, solve_backward
from ficpy.shrinkage.solver.penalty import Shape, shrink
from ficpy.shrinkage.solver.quadratic import (
    Quadratic,
    move,
    term_extent,
    total_penalty,
    worst_violation,
)
from ficpy.shrinkage.solver.vectors import assign

_MAX_ROUNDS = 500
_MAX_HALVINGS = 20


@kernel
def minimize_grouped(quad: Quadratic, shape: Shape, tolerance: float) -> bool:
    """Descend from the current coefficients to the minimum; report success."""
    for _ in range(_MAX_ROUNDS):
        for _ in range(3 + quad.size // 16):  # About the cost of one Newton step.
            if worst_violation(quad, shape) <= tolerance:
                return True
            _sweep_terms(quad, shape)
        _newton_step(quad, shape)
    return False


@kernel
def _sweep_terms(quad: Quadratic, shape: Shape) -> None:
    target, start = quad.scratch[0], 0
    while start < quad.size:
        stop = term_extent(quad, start)[0]
        # The largest absolute row sum bounds the block's eigenvalues; for least squares it is 1.
        curvature, squares = 1e-30, 0.0
        for i in range(start, stop):
            row_sum = 0.0
            for j in range(start, stop):
                row_sum += abs(quad.gram[i, j])
            curvature = max(curvature, row_sum)
        for i in range(start, stop):
            target[i] = quad.score[i] + curvature * quad.beta[i]
            squares += target[i] ** 2
        length = shrink(shape, quad.factor[start], math.sqrt(squares), curvature)
        for i in range(start, stop):
            move(quad, i, target[i] * length / math.sqrt(squares) if length > 0.0 else 0.0)
        start = stop


@kernel
def _newton_step(quad: Quadratic, shape: Shape) -> None:
    """One damped Newton step in the non-zero terms, where the penalty is smooth."""
    size, beta, score = quad.size, quad.beta, quad.score
    step, old_beta, old_score = quad.scratch[0], quad.scratch[1], quad.scratch[2]
    hessian, chol, start = np.empty((size, size)), new_cholesky(size), 0
    while start < size:
        stop, length = term_extent(quad, start)
        if length > 0.0:
            rate = shape.l1 * quad.factor[start] / length
            for i in range(start, stop):
                assign(hessian[i], quad.gram[i])
                for j in range(start, stop):
                    hessian[i, j] += rate * ((i == j) - beta[i] * beta[j] / length**2)
                append(chol, hessian, i, 1e-10 * hessian[i, i], score[i] - rate * beta[i], step)
        start = stop
    solve_backward(chol, chol.half, step)

    assign(old_beta[:size], beta)
    assign(old_score[:size], score)
    old_penalty = total_penalty(quad, shape)
    fraction = _first_reversal(quad, chol, step)
    for _ in range(_MAX_HALVINGS):
        for i in range(chol.rank):
            move(quad, chol.order[i], old_beta[chol.order[i]] + fraction * step[i])
        gain = old_penalty - total_penalty(quad, shape)
        for j in range(size):
            gain += 0.5 * (beta[j] - old_beta[j]) * (score[j] + old_score[j])
        if gain >= -1e-14 * old_penalty:
            return
        fraction *= 0.5
    assign(beta[:size], old_beta)
    assign(score[:size], old_score)


@kernel
def _first_reversal(quad: Quadratic, chol: Cholesky, step: Floats) -> float:
    """The part of the step, at most 1, at which a penalised term first passes its kink."""
    fraction, squares, along = 1.0, 0.0, 0.0
    for i in range(chol.rank):
        j = chol.order[i]
        squares += quad.beta[j] ** 2
        along += quad.beta[j] * step[i]
        if i + 1 == chol.rank or quad.term[chol.order[i + 1]] != quad.term[j]:
            if quad.factor[j] > 0.0 and squares + fraction * along < 0.0:
                fraction = -squares / along
            squares = along = 0.0
    return fraction
