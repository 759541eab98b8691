"""A compiled factor of one member of the ensemble, to which columns are added and removed.

The rows are rotated so that the dense part's covariance among them is diagonal. It then only
weights row i by ``w = 1 / (1 + t * spectrum[i])``, and the set is held as a Cholesky factor of
``Z_S' W Z_S + diag(1 / variances)``.
"""

from typing import NamedTuple

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._compile import kernel


class Factor(NamedTuple):
    """The first k entries of each array describe a set with k columns."""

    columns: Ints
    variances: Floats
    lower: Floats
    solved: Floats
    """``inverse(lower) @ Z_S' W y``."""
    weights: Floats
    scratch: Floats


@kernel
def row_dot(a: Floats, row: int, b: Floats) -> float:
    total = 0.0
    for i in range(len(b)):
        total += a[row, i] * b[i]
    return total


@kernel
def append(
    factor: Factor, k: int, Zt: Floats, y: Floats, first: int, stop: int, variance: float
) -> tuple[float, float, float]:
    """Write columns first..stop after the k held ones.

    Returns the rise in the log determinant, the fall in the residual sum of squares, and the
    columns' summed squared scores against the residual of the k held ones.
    """
    columns, variances, lower, solved, weights, weighted = factor
    determinant = explained = squared_score = 0.0
    for column in range(first, stop):
        row = k + column - first
        pivot = score = 0.0
        for i in range(len(y)):
            weighted[i] = weights[i] * Zt[column, i]
            pivot += weighted[i] * Zt[column, i]
            score += weighted[i] * y[i]
        for a in range(row):
            if a == k:
                squared_score += score * score
            value = row_dot(Zt, columns[a], weighted)
            for b in range(a):
                value -= lower[row, b] * lower[a, b]
            value /= lower[a, a]
            lower[row, a] = value
            pivot -= value * value
            score -= value * solved[a]
        if row == k:
            squared_score += score * score
        pivot = max(pivot, 0.0) + 1 / variance
        columns[row], variances[row], lower[row, row] = column, variance, np.sqrt(pivot)
        solved[row] = score / lower[row, row]
        determinant += np.log(variance * pivot)
        explained += solved[row] ** 2
    return determinant, explained, squared_score


@kernel
def remove(factor: Factor, k: int, place: int) -> None:
    """Take one column out of k, restoring the triangle by Givens rotations."""
    columns, variances, lower, solved, _, _ = factor
    for a in range(place, k - 1):
        columns[a], variances[a] = columns[a + 1], variances[a + 1]
        for b in range(a + 2):
            lower[a, b] = lower[a + 1, b]
    for a in range(place, k - 1):
        length = np.sqrt(lower[a, a] ** 2 + lower[a, a + 1] ** 2)
        cos, sin = lower[a, a] / length, lower[a, a + 1] / length
        for b in range(a, k - 1):
            left, right = lower[b, a], lower[b, a + 1]
            lower[b, a], lower[b, a + 1] = cos * left + sin * right, cos * right - sin * left
        left, right = solved[a], solved[a + 1]
        solved[a], solved[a + 1] = cos * left + sin * right, cos * right - sin * left


@kernel
def fill_residual(
    factor: Factor, k: int, Zt: Floats, y: Floats, coefficients: Floats, residual: Floats
) -> None:
    """The set's coefficients b, and ``W (y - Z_S b)``."""
    columns, _, lower, solved, weights, _ = factor
    for a in range(k):
        coefficients[a] = solved[a]
    for i in range(len(y)):
        residual[i] = y[i]
    for a in range(k - 1, -1, -1):
        value = coefficients[a] / lower[a, a]
        coefficients[a] = value
        for b in range(a):
            coefficients[b] -= lower[a, b] * value
        column = columns[a]
        for i in range(len(y)):
            residual[i] -= value * Zt[column, i]
    for i in range(len(y)):
        residual[i] *= weights[i]


@kernel
def unexplained(factor: Factor, k: int, total: float) -> float:
    for a in range(k):
        total -= factor.solved[a] ** 2
    return total
