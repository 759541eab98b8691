"""Trace penalised fits down a grid of lambdas, for several sets of row weights at once.

Each fit is solved on its working set. Only the check that no other column belongs reads the whole
design, and the fits move in step so that one matrix product serves them all.
"""

import math

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._compile import kernel
from ficpy._progress import DONE, STOP, Pulse
from ficpy.hazards.kernel import saturated_loss
from ficpy.hazards.merges import Merges
from ficpy.shrinkage.families import BINOMIAL, COX, GAUSSIAN
from ficpy.shrinkage.solver.grouped import minimize_grouped
from ficpy.shrinkage.solver.penalty import Shape
from ficpy.shrinkage.solver.quadratic import new_quadratic, total_penalty, worst_violation
from ficpy.shrinkage.solver.scan import multiply, new_scan, record_strengths, submit_residual
from ficpy.shrinkage.solver.separable import minimize_separable
from ficpy.shrinkage.solver.vectors import assign
from ficpy.shrinkage.solver.working import (
    Data,
    Fit,
    admit_violators,
    dismiss_idle,
    new_fit,
    rebuild_hessian,
    update_loss,
    update_scores,
)

_MAX_NEWTON_STEPS = 200
_SLOW_PROGRESS = 0.2  # A Hessian is reused until a step leaves this much of the violation.
_SATURATED = 0.01


@kernel
def trace_paths(
    family: int,
    columns: Floats,
    y: Floats,
    offset: Floats,
    merges: Merges,
    starts: Ints,
    factors: Floats,
    weights: Floats,
    centers: Floats,
    gains: Floats,
    shapes: Floats,
    tolerance: float,
    pulse: Pulse,
) -> tuple[Floats, Floats]:
    """Fit one path per row of `weights`, `centers` and `gains`; see `Data` and `Fit`.

    Each row of `shapes` holds the fields of a `Shape`, strongest penalty first. Returns, by
    lambda, the first fit's coefficients and layers of linear predictors. Cox has a layer for each
    fit. Otherwise there is one, where each row is predicted by the fit that gave it no weight. A
    fit stops at its first failure, leaving NaN.
    """
    data = Data(family, columns, y, offset, merges, starts, factors)
    n_fits, n_rows = weights.shape
    coef = np.empty((len(shapes), len(columns)))
    held_out = np.empty((n_fits if family == COX else 1, len(shapes), n_rows))
    coef[:], held_out[:] = math.nan, math.nan
    fits = []  # A comprehension would let numba drop writes to the records' arrays as dead code.
    for k in range(n_fits):
        fits.append(new_fit(data, weights[k], centers[k], gains[k]))

    alive, unchecked = np.empty(n_fits, np.bool_), np.empty(n_fits, np.bool_)
    scan, floors = new_scan(columns, n_fits), np.empty(n_fits)
    for k in range(n_fits):
        alive[k] = _refine(data, fits[k], Shape(0.0, 0.0, 0.0, 0.0), tolerance, -math.inf)
        # Where a penalty levels off, classes that separate send coefficients to infinity.
        floors[k] = _SATURATED * fits[k].loss if family == BINOMIAL else -math.inf
        if family == COX:
            least = saturated_loss(merges, weights[k])
            floors[k] = least + _SATURATED * (fits[k].loss - least)
        submit_residual(scan, k, fits[k].residual)
    multiply(scan)
    for k in range(n_fits):
        record_strengths(scan, k, data, fits[k])

    for step in range(len(shapes)):
        pulse[DONE] = step / len(shapes)
        shape = Shape(shapes[step, 0], shapes[step, 1], shapes[step, 2], shapes[step, 3])
        # The strong rule of Tibshirani et al. (2012) names the terms worth watching.
        watched = max(2.0 * shape.l1 - shapes[max(step - 1, 0), 0], 0.7 * shape.l1)
        pending = False
        for k in range(n_fits):
            unchecked[k] = alive[k]
            pending |= alive[k]
            if alive[k]:
                dismiss_idle(fits[k], min(watched, 0.85 * shape.l1))
        while pending:
            for k in range(n_fits):
                if pulse[STOP]:
                    return coef, held_out
                if unchecked[k]:
                    floor = floors[k] if shape.concavity > 0.0 == shape.l2 else -math.inf
                    alive[k] = _settle(data, fits[k], shape, watched, tolerance, floor)
                    submit_residual(scan, k, fits[k].residual)
            multiply(scan)
            pending = False
            for k in range(n_fits):
                unchecked[k] &= alive[k]
                if unchecked[k]:
                    record_strengths(scan, k, data, fits[k])
                    unchecked[k] = admit_violators(data, fits[k], shape.l1, shape.l1, tolerance)
                    pending |= unchecked[k]

        for k in range(n_fits):
            if alive[k]:
                eta, layer = fits[k].eta, held_out[k if family == COX else 0, step]
                for i in range(n_rows):
                    if weights[k, i] == 0.0 or family == COX:
                        layer[i] = eta[i]
        if alive[0]:
            _write_coefficients(data, fits[0], coef[step])
    return coef, held_out


@kernel
def trace_gram_path(
    gram: Floats, score: Floats, factors: Floats, shapes: Floats, tolerance: float, pulse: Pulse
) -> Floats:
    """The least-squares path from cross-products alone. Rows are NaN from the first failure."""
    size = len(score)
    quad, coef = new_quadratic(size), np.empty((len(shapes), size))
    quad.size = size
    coef[:] = math.nan
    for j in range(size):
        assign(quad.gram[j], gram[j])
        quad.score[j], quad.beta[j], quad.factor[j], quad.term[j] = score[j], 0.0, factors[j], j
    # Start, as `trace_paths` does, from the fit of the unpenalised columns.
    if minimize_separable(quad, Shape(1e100, 0.0, 0.0, 0.0), tolerance):
        for step in range(len(shapes)):
            shape = Shape(shapes[step, 0], shapes[step, 1], shapes[step, 2], shapes[step, 3])
            pulse[DONE] = step / len(shapes)
            if pulse[STOP] or not minimize_separable(quad, shape, tolerance):
                break
            assign(coef[step], quad.beta)
    return coef


@kernel
def _settle(
    data: Data, fit: Fit, shape: Shape, watched: float, tolerance: float, floor: float
) -> bool:
    """Solve on the members, admitting watched terms until none of them wants to enter."""
    # Newton steps are spent on the last digits only once the members look final.
    goal = tolerance if data.family == GAUSSIAN else max(tolerance, 5e-3 * shape.l1)
    while _refine(data, fit, shape, goal, floor):
        if not admit_violators(data, fit, watched, shape.l1, tolerance):
            if goal == tolerance:
                return True
            goal = tolerance
    return False


@kernel
def _refine(data: Data, fit: Fit, shape: Shape, tolerance: float, floor: float) -> bool:
    """Solve on the members by damped proximal Newton steps. Fails if the loss is below `floor`."""
    quad = fit.quad
    if data.family == GAUSSIAN:
        solved = _minimize(data, fit, shape, tolerance)
        update_loss(data, fit)
        return solved

    start = np.empty(quad.size)
    objective = fit.loss + total_penalty(quad, shape)
    previous, damping = math.inf, 0.0
    for _ in range(_MAX_NEWTON_STEPS):
        violation = worst_violation(quad, shape)
        if violation <= tolerance:
            return True
        fresh = violation > _SLOW_PROGRESS * previous
        if fresh:
            rebuild_hessian(data, fit, damping)
        previous = violation
        assign(start, quad.beta)
        _minimize(data, fit, shape, 0.02 * violation)
        update_loss(data, fit)
        reached = fit.loss + total_penalty(quad, shape)
        if reached <= objective + 1e-13 * (1.0 + abs(objective)):
            if fit.loss < floor:
                return False
            objective, damping = reached, 0.25 * damping if damping > 1e-3 else 0.0
        else:
            # Damping, unlike a line search, also finds descent under a concave penalty.
            assign(quad.beta[: quad.size], start)
            update_loss(data, fit)
            if fresh:
                damping = max(8.0 * damping, 0.1)
        update_scores(fit, np.int64(0))
    return False


@kernel
def _minimize(data: Data, fit: Fit, shape: Shape, tolerance: float) -> bool:
    if len(data.factors) == len(data.columns):
        return minimize_separable(fit.quad, shape, tolerance)
    return minimize_grouped(fit.quad, shape, tolerance)


@kernel
def _write_coefficients(data: Data, fit: Fit, out: Floats) -> None:
    quad, column = fit.quad, 0
    out[:] = 0.0
    for j in range(quad.size):
        same_term = j > 0 and quad.term[j] == quad.term[j - 1]
        column = column + 1 if same_term else data.starts[quad.term[j]]
        out[column] = quad.beta[j]
