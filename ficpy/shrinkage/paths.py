"""Fit a penalty over a grid of lambdas, with or without cross-validation."""

import numpy as np
from numpy.typing import ArrayLike

from ficpy._arrays import Floats, Ints, finite_floats
from ficpy._options import require_count
from ficpy._progress import with_progress
from ficpy.errors import NotIdentifiedError, OptionError
from ficpy.shrinkage.bases import orthonormal_terms, trace_group_lasso, trace_wide_ridge
from ficpy.shrinkage.families import BINOMIAL, COX, GAUSSIAN
from ficpy.shrinkage.folds import Seed, assign_folds, training_rows
from ficpy.shrinkage.penalties import Penalty, as_penalty, make_penalty
from ficpy.shrinkage.problem import Problem
from ficpy.shrinkage.results import CrossValidation, Path
from ficpy.shrinkage.tracing import response_spread, trace_with_folds, unpenalized_fit
from ficpy.shrinkage.tuning import fold_deviance, held_out_error, partial_likelihood_error

_REFITTED_BY_FOLD = ("adaptive_lasso", "group_lasso", "dantzig")
_NO_SIGNAL = 1e-9  # A score this small beside the response's spread is rounding error.


def fit_path(
    problem: Problem, penalty: Penalty | str = "lasso", *, lambdas: ArrayLike | None = None
) -> Path:
    """Fit from the largest lambda to the smallest, each fit starting from the one before.

    SCAD and MCP reach a stationary point of the textbook objective, in every family. A binomial
    path under either ends, flagged as not converged, once it has all but separated the classes,
    and a Cox path once it has all but put the events in order.
    """
    penalty = as_penalty(penalty)
    grid = lambda_grid(problem, penalty, lambdas)
    return _as_path(problem, penalty, grid, _trace(problem, penalty, grid))


def cross_validate(
    problem: Problem,
    penalty: Penalty | str = "lasso",
    *,
    lambdas: ArrayLike | None = None,
    folds: int | ArrayLike = 10,
    rng: Seed = None,
) -> CrossValidation:
    """Fit the path, and estimate each lambda's error on the folds of `assign_folds`.

    Everything but the grid is redone in each training set: the standardisation, the group lasso's
    bases and the adaptive lasso's pilot.
    """
    penalty = as_penalty(penalty)
    fold_numbers = assign_folds(problem, folds, rng=rng)
    grid = lambda_grid(problem, penalty, lambdas)
    if penalty.name in _REFITTED_BY_FOLD or _is_wide_ridge(problem, penalty):
        coef = _trace(problem, penalty, grid)
        held_out = _refit_by_fold(problem, penalty, grid, fold_numbers)
    else:
        factors = penalty.column_factors(problem)
        coef, held_out = trace_with_folds(problem, factors, penalty.shapes(grid), fold_numbers)
    if problem.family.code == COX:
        error, std_error = partial_likelihood_error(problem, fold_numbers, held_out)
    else:
        error, std_error = held_out_error(problem, held_out)
    path = _as_path(problem, penalty, grid, coef)
    return CrossValidation(path=path, folds=fold_numbers, error=error, std_error=std_error)


def lambda_grid(
    problem: Problem,
    penalty: Penalty | str = "lasso",
    lambdas: ArrayLike | None = None,
    *,
    size: int = 100,
    min_ratio: float | None = None,
) -> Floats:
    """The user's `lambdas`, checked and sorted downwards without repeats, or else the default.

    The default has `size` log-spaced values. It starts where the first penalised term enters and
    falls to `min_ratio` of that: by default 0.001, or on wide data 0.01 (0.05 for SCAD and MCP).
    Ridge has no such start; its grid runs from nearly no fit to nearly no shrinkage.
    """
    penalty = as_penalty(penalty)
    if penalty.name == "dantzig" and problem.family.code != GAUSSIAN:
        raise OptionError(
            f"The Dantzig selector needs family='gaussian', not {problem.family.name!r}. "
            "The lasso is its nearest relative."
        )
    if lambdas is not None:
        grid = np.unique(finite_floats(lambdas, "lambdas", OptionError))[::-1].copy()
        if not len(grid) or grid[-1] < 0:
            raise OptionError("lambdas must hold at least one value, and none below 0.")
        if problem.family.code in (BINOMIAL, COX) and problem.protected.any():
            unpenalized_fit(problem, penalty.column_factors(problem))  # Raises if they separate.
        return grid

    require_count("size", size, 1)
    if min_ratio is None:
        min_ratio = _default_min_ratio(problem, penalty)
    elif not 0 < min_ratio < 1:
        raise OptionError(f"min_ratio must lie strictly between 0 and 1, not {min_ratio!r}.")
    return _largest_lambda(problem, penalty) * min_ratio ** np.linspace(0, 1, size)


def penalty_factors(problem: Problem, penalty: Penalty | str) -> Floats:
    """What multiplies lambda for each column, including the adaptive lasso's weights.

    Its pilot is ridge at lambda = (p / n) times the loss's mean curvature. That tends to the
    unpenalised fit as n grows, and also exists when p > n or the classes separate.
    """
    penalty = as_penalty(penalty)
    factors = penalty.column_factors(problem)
    if penalty.name != "adaptive_lasso":
        return factors
    shrunk = factors > 0
    n_varying = np.count_nonzero(shrunk & problem.columns[1:].any(axis=1))
    ridge = _mean_curvature(problem) * n_varying / problem.sample_size
    pilot = np.abs(_trace(problem, make_penalty("ridge", factors=shrunk), np.array([ridge]))[0, 1:])
    if not pilot[shrunk].max() > 0:  # No column says anything, so none is preferred.
        return factors
    return factors / np.maximum(pilot, 1e-12 * pilot[shrunk].max())


def _trace(problem: Problem, penalty: Penalty, lambdas: Floats) -> Floats:
    factors = penalty_factors(problem, penalty)
    if penalty.name == "dantzig":
        from ficpy.shrinkage.dantzig import trace_dantzig

        return trace_dantzig(problem, factors, lambdas)
    shapes = penalty.shapes(lambdas)
    if penalty.name == "group_lasso":
        return trace_group_lasso(problem, factors, shapes)
    if _is_wide_ridge(problem, penalty):
        return trace_wide_ridge(problem, factors, shapes)
    return trace_with_folds(problem, factors, shapes, None)[0]


def _is_wide_ridge(problem: Problem, penalty: Penalty) -> bool:
    return penalty.alpha == 0 and problem.n_columns + problem.intercept >= problem.n_rows


def _refit_by_fold(problem: Problem, penalty: Penalty, lambdas: Floats, folds: Ints) -> Floats:
    """The second result of `trace_with_folds`, from a problem of its own for each training set."""
    eta, deviances = np.empty((len(lambdas), problem.n_rows)), []
    for rows in with_progress(training_rows(folds), "Folds", int(folds.max()) + 1):
        training = problem.take_rows(rows)
        intercept, slopes = training.to_original(_trace(training, penalty, lambdas))
        if problem.family.code == COX:
            everywhere = slopes @ problem.columns[1:] + problem.offset
            deviances.append(fold_deviance(problem, rows, everywhere))
        else:
            eta[:, ~rows] = intercept[:, None] + slopes @ problem.columns[1:, ~rows]
    return np.array(deviances) if deviances else eta + problem.offset


def _as_path(problem: Problem, penalty: Penalty, lambdas: Floats, coef: Floats) -> Path:
    intercept, slopes = problem.to_original(coef)
    converged = ~np.isnan(intercept)
    if problem.family.code == COX:  # The baseline absorbs it.
        intercept = np.where(converged, 0.0, np.nan)
    return Path(
        penalty=penalty, lambdas=lambdas, intercept=intercept, coef=slopes, converged=converged
    )


def _mean_curvature(problem: Problem) -> float:
    return float(problem.family.variance(problem.shares @ problem.y[:, None])[0])


def _default_min_ratio(problem: Problem, penalty: Penalty) -> float:
    if penalty.alpha == 0:
        return 1e-5 if problem.is_wide else 1e-7
    if not problem.is_wide:
        return 1e-3
    return 0.01 if penalty.gamma is None else 0.05


def _largest_lambda(problem: Problem, penalty: Penalty) -> float:
    factors = penalty_factors(problem, penalty)
    eta = unpenalized_fit(problem, factors)
    if penalty.alpha == 0:
        breadth = max(1.0, problem.n_columns / problem.n_rows)
        return 1e3 * breadth * _mean_curvature(problem) / float(np.median(factors[factors > 0]))
    residual = problem.residual(eta)
    if penalty.name == "group_lasso":
        basis = orthonormal_terms(problem, factors)
        scores = np.sqrt(np.add.reduceat((basis.columns @ residual) ** 2, basis.starts[:-1]))
        factors = basis.factors
    else:
        scores = np.abs(problem.columns[1:] @ residual)
    scores, factors = scores[factors > 0], factors[factors > 0]
    if scores.max() <= _NO_SIGNAL * response_spread(problem):
        raise NotIdentifiedError(
            "No penalised column can improve on the protected ones: it is constant or repeats "
            "them, or they already fit exactly. Add columns, or protect fewer."
        )
    return float(np.max(scores / factors)) / penalty.alpha
