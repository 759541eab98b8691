"""Hand a problem to the compiled solver, in the cheapest form that is exact.

Coefficients here belong to `Problem.columns`, so the intercept comes first. They are NaN at a
lambda that did not converge.
"""

from functools import partial

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._progress import watched, with_progress
from ficpy.errors import NotIdentifiedError
from ficpy.shrinkage.families import BINOMIAL, COX, GAUSSIAN
from ficpy.shrinkage.folds import training_rows
from ficpy.shrinkage.problem import Problem
from ficpy.shrinkage.tuning import fold_deviance

_TOLERANCE = 1e-9  # On the optimality conditions, relative to the response's spread.
_CONSTANT_IN_FOLD = 1e-13  # A standardised column's variance this small is rounding error.
_ORDERED = 1e-4  # A Cox deviance this far below the null one is on its way to 0.
_BATCH_SIZE = 12
_BATCH_FLOATS = 50_000_000  # Bounds the memory of the fits that run in step.
_MAX_GRAM_COLUMNS = 1000


def trace_with_folds(
    problem: Problem, factors: Floats, shapes: Floats, folds: Ints | None
) -> tuple[Floats, Floats]:
    """The path under a separable penalty, and each row's linear predictor when held out.

    For Cox the second result is instead each `fold_deviance`, of shape (folds, lambdas).
    """
    masks = np.ones((1, problem.n_rows), bool)
    if folds is not None:
        masks = np.vstack([masks, training_rows(folds)])
    weights = masks * problem.weights
    weights /= weights.sum(axis=1, keepdims=True)
    factors = np.append(0.0, factors)
    tall = problem.n_columns <= min(problem.n_rows / 4, _MAX_GRAM_COLUMNS)
    if problem.family.code == GAUSSIAN and tall:
        return _trace_from_grams(problem, factors, shapes, weights)

    centers = weights @ problem.columns.T if problem.is_centred else np.zeros((len(weights), 1))
    centers, gains = _fold_scaling(centers, _mean_squares(problem.columns, weights))
    starts = np.arange(len(factors) + 1)
    floats_per_fit = 2 * problem.n_rows * min(len(factors), 2 * problem.n_rows)
    is_cox = problem.family.code == COX
    floats_per_fit += is_cox * len(shapes) * problem.n_rows
    size = min(max(_BATCH_FLOATS // floats_per_fit, 1), _BATCH_SIZE)
    held_out = np.empty((len(masks) - 1, len(shapes)) if is_cox else (len(shapes), problem.n_rows))
    firsts = range(0, len(weights), size)
    for first in with_progress(firsts, "Batches of folds", len(firsts)):
        batch = slice(first, first + size)
        scaling = weights[batch], centers[batch], gains[batch]
        coef, eta = _trace(problem, problem.columns, starts, factors, shapes, *scaling)
        if first == 0:
            path = coef
        if is_cox:
            for fit in range(max(first, 1), first + len(eta)):
                held_out[fit - 1] = fold_deviance(problem, masks[fit], eta[fit - first])
        else:
            np.copyto(held_out, eta[0], where=~masks[batch].all(axis=0))
    return path, held_out


def trace_in_basis(
    problem: Problem, columns: Floats, starts: Ints, factors: Floats, shapes: Floats
) -> Floats:
    """The path for other `columns`, intercept first, taken as they are and grouped by `starts`."""
    gains = np.where(columns.any(axis=1), 1.0, 0.0)[None]
    scaling = problem.shares[None], np.zeros_like(gains), gains
    return _trace(problem, columns, starts, factors, shapes, *scaling)[0]


def unpenalized_fit(problem: Problem, factors: Floats) -> Floats:
    """The linear predictor from the intercept and the columns whose penalty factor is 0."""
    columns = problem.columns[np.append(True, factors == 0)]
    size = len(columns)
    coef = trace_in_basis(problem, columns, np.arange(size + 1), np.zeros(size), np.zeros((1, 4)))
    eta = coef[0] @ columns + problem.offset
    separated = problem.family.code == BINOMIAL and np.all((2 * problem.y - 1) * eta > 10)
    if problem.family.code == COX and size > 1:
        null, fitted = problem.deviance(np.vstack([problem.offset, eta]))
        separated = fitted < _ORDERED * null
    if separated or np.isnan(eta).any():
        raise NotIdentifiedError(
            "The protected columns have no finite fit, as when they separate the two classes or "
            "put the events in order. Penalise some of them."
        )
    return eta


def response_spread(problem: Problem) -> float:
    """The typical size of a residual before any column is fitted."""
    response = _shifted_response(problem)[0]
    if problem.family.code != GAUSSIAN:
        return float(np.sqrt(problem.shares @ response**2))
    return float(np.sqrt(problem.shares @ (response - problem.offset) ** 2))


def _shifted_response(problem: Problem) -> tuple[Floats, float]:
    """Take a gaussian response's mean out, lest it swamp the residuals in rounding error."""
    if problem.family.code != GAUSSIAN or not problem.intercept:
        return problem.y.copy(), 0.0
    mean = float(problem.shares @ (problem.y - problem.offset))
    return problem.y - mean, mean


def _trace(
    problem: Problem,
    columns: Floats,
    starts: Ints,
    factors: Floats,
    shapes: Floats,
    weights: Floats,
    centers: Floats,
    gains: Floats,
) -> tuple[Floats, Floats]:
    from ficpy.hazards.merges import no_merges
    from ficpy.shrinkage.solver.path import trace_paths

    y, mean = _shifted_response(problem)
    # numba compiles anew for each mix of writable and read-only arrays, so always send the same.
    columns = np.ascontiguousarray(columns).view()
    columns.setflags(write=False)
    paths = partial(
        trace_paths,
        problem.family.code,
        columns,
        y,
        problem.offset.copy(),
        no_merges() if problem.risk_sets is None else problem.risk_sets.merges,
        starts,
        factors,
        weights,
        centers,
        gains,
        shapes,
        _TOLERANCE * response_spread(problem),
    )
    coef, held_out = watched(paths, "Penalised path", columns.size)
    coef[:, 0] += mean
    held_out += mean
    return coef, held_out


def _mean_squares(columns: Floats, weights: Floats) -> Floats:
    step = max(100_000 // columns.shape[1], 1)  # Square a cache's worth at a time.
    blocks = (columns[start : start + step] for start in range(0, len(columns), step))
    return np.hstack([weights @ (block**2).T for block in blocks])


def _fold_scaling(means: Floats, mean_squares: Floats) -> tuple[Floats, Floats]:
    """The centres and gains that standardise each column in a training set; gain 0 if constant."""
    centers = np.broadcast_to(means, mean_squares.shape).copy()
    centers[..., 0] = 0.0
    variances = mean_squares - centers**2
    varies = variances > _CONSTANT_IN_FOLD * np.maximum(mean_squares, 1.0)
    return centers, varies / np.sqrt(np.where(varies, variances, 1.0))


def _trace_from_grams(
    problem: Problem, factors: Floats, shapes: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Least squares on many rows: read the data once, and take each fold out of the total."""
    from ficpy.shrinkage.solver.path import trace_gram_path

    y, mean = _shifted_response(problem)
    tolerance, shares = _TOLERANCE * response_spread(problem), problem.shares
    table = np.vstack([problem.columns, y - problem.offset])

    def cross_products(rows: Ints | slice) -> Floats:
        block = table[:, rows] * np.sqrt(shares[rows])
        return block @ block.T

    def trace(products: Floats) -> Floats:
        # Without an intercept the first row is zero, so nothing is centred.
        center, gain = _fold_scaling(products[0, :-1], products.diagonal()[:-1])
        centred = products[:-1] - np.outer(center, products[0])
        centred[0, 1:-1] = centred[1:, 0] = 0.0
        gram, score = centred[:, :-1] * np.outer(gain, gain), centred[:, -1] * gain
        path = partial(trace_gram_path, gram, score, factors, shapes, tolerance)
        coef = watched(path, "Penalised path", gram.size) * gain
        coef[:, 0] += mean - coef @ center
        return coef

    total = cross_products(slice(None))
    held_out = np.empty((problem.n_rows, len(shapes)))
    for fold_weights in with_progress(weights[1:], "Folds", len(weights) - 1):
        rows = np.flatnonzero(fold_weights == 0)
        coef = trace((total - cross_products(rows)) / (1 - shares[rows].sum()))
        held_out[rows] = table[:-1, rows].T @ coef.T + problem.offset[rows, None]
    return trace(total), held_out.T
