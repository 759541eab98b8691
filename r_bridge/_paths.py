"""Penalised paths and their cross-validation by glmnet and ncvreg, on one lambda scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from ._cox import TIES, survival_sample
from ._inputs import (
    PENALISED_FAMILIES,
    R_PENALTY_NAMES,
    Floats,
    Sample,
    SurvivalSample,
    choice,
    numbers,
    require,
    sample,
    unweighted_sample,
    whole_number,
)
from ._record import Record
from ._session import call_r, call_r_repeatedly
from .errors import RInputError


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalizedPath(Record):
    """Solutions on the original scale, one row for each lambda, in the order asked for.

    Attributes
    ----------
    lambdas, intercepts : arrays of shape (L,)
    coefs : array of shape (L, p)
    reached : bool array of shape (L,)
        False where R had stopped, saturated or out of iterations. Those solutions are NaN.
    cv_error, cv_std_error : arrays of shape (L,), or None without folds
        The weighted mean held-out deviance, and its standard error over the rows. NaN where R
        did not reach that lambda, on the whole data or in any fold. For Cox, a fold's deviance
        is what it adds to the training set's, and the standard error is over the folds.
    """

    lambdas: Floats
    intercepts: Floats
    coefs: Floats
    reached: NDArray[np.bool_]
    cv_error: Floats | None
    cv_std_error: Floats | None


def glmnet_path(
    x: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "gaussian",
    alpha: float = 1.0,
    lambdas: ArrayLike | None = None,
    penalty_factors: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    intercept: bool = True,
    time: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ties: str = "efron",
    folds: ArrayLike | None = None,
    threshold: float | None = None,
    max_iterations: int = 10_000_000,
) -> PenalizedPath:
    """Lasso (`alpha` 1), ridge (0) or elastic net by glmnet, on ncvreg's lambda scale.

    Minimises loss / n + lambda Σ f_j (alpha |b_j| + (1 - alpha) b_j² / 2). The loss is half the
    weighted deviance, n is the sum of the weights, and b belongs to columns of weighted mean
    square 1, centred first if there is an intercept. Neither the factors f nor y are rescaled.

    Parameters
    ----------
    x : array of shape (n, p)
        Without a column for the intercept.
    y : array of shape (n,)
        For binomial, 0 and 1, or proportions with the trials as `weights`.
        For Cox, the event indicator.
    family : {"gaussian", "binomial", "poisson", "cox"}
        A Cox path has intercepts of 0, and its columns are always centred.
    time, entry, strata, ties
        For Cox, as in `cox_fit`. Before glmnet 5, tied events need ``ties="breslow"``.
    lambdas : array of shape (L,), optional
        In any order. By default, glmnet's own grid.
    penalty_factors : array of shape (p,), optional
        0 leaves a column unpenalised and infinity leaves it out. By default, 1.
    folds : array of shape (n,), optional
        A label for each row. Every training set is standardised afresh.
    threshold : float, optional
        glmnet's `thresh`. The error in the coefficients goes with its square root. By default
        1e-20, or 1e-16 for Cox, where a smaller one may never be met.
    max_iterations : int
        The passes over the columns allowed for a whole path.
    """
    choice("family", family, (*PENALISED_FAMILIES, "cox"))
    require(0 <= alpha <= 1, f"alpha must lie between 0 and 1; got {alpha}.")
    if threshold is None:
        threshold = 1e-16 if family == "cox" else 1e-20
    options: dict[str, Any] = {
        "alpha": alpha,
        "intercept": bool(intercept),
        **_stopping_rule(threshold, max_iterations),
    }
    data: Sample
    if family != "cox":
        unused = time is None and entry is None and strata is None
        require(unused, 'time, entry and strata belong to family="cox".')
        data = sample(x, y, family, weights, offset)
    elif time is None:
        raise RInputError('family="cox" needs time, with the event indicator as y.')
    else:
        data = survival_sample(x, time, y, entry, strata, weights, offset)[0]
        options["ties"] = choice("ties", ties, TIES)
        _require_ties_method(data, ties)
    return _trace("glmnet", data, family, lambdas, penalty_factors, folds, options)


def ncvreg_path(
    x: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "gaussian",
    penalty: str = "scad",
    gamma: float | None = None,
    lambdas: ArrayLike | None = None,
    penalty_factors: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    threshold: float = 1e-12,
    max_iterations: int = 100_000,
) -> PenalizedPath:
    """SCAD or MCP by ncvreg, which always fits an intercept and takes no weights or offset.

    Binomial and poisson fits rescale the penalty by the loss's curvature, so they do not solve
    the textbook problem. The parameters not listed here are those of `glmnet_path`.

    Parameters
    ----------
    penalty : {"scad", "mcp", "lasso"}
    gamma : float, optional
        The concavity: 3.7 for SCAD and 3 for MCP by default.
    threshold : float
        ncvreg's `eps`.
    """
    data = unweighted_sample(x, y, family)
    options = {
        "penalty": R_PENALTY_NAMES[choice("penalty", penalty, R_PENALTY_NAMES)],
        "gamma": (3.7 if penalty == "scad" else 3.0) if gamma is None else gamma,
        **_stopping_rule(threshold, max_iterations),
    }
    return _trace("ncvreg", data, family, lambdas, penalty_factors, folds, options)


def _require_ties_method(data: SurvivalSample, ties: str) -> None:
    events = data.take(data.weights * data.y > 0)
    keys = np.column_stack([events.time, events.time if events.strata is None else events.strata])
    if ties == "efron" and len(np.unique(keys, axis=0)) < len(keys):
        require(
            call_r("glmnet_abilities", "glmnet")["efron"].item(),
            "Efron's method for tied events needs glmnet 5 or later. Upgrade glmnet, or use "
            'ties="breslow".',
        )


def _stopping_rule(threshold: float, max_iterations: int) -> dict[str, float]:
    require(threshold > 0, f"threshold must be positive; got {threshold}.")
    return {
        "threshold": threshold,
        "max_iterations": whole_number("max_iterations", max_iterations, 1),
    }


def _trace(
    package: str,
    data: Sample,
    family: str,
    lambdas: ArrayLike | None,
    penalty_factors: ArrayLike | None,
    folds: ArrayLike | None,
    options: dict[str, Any],
) -> PenalizedPath:
    """Fit the whole data and each training set.

    cv.glmnet is of no use here: it holds glmnet's own lambda and alpha fixed across folds, and
    their meaning changes with each fold's spread of y.
    """
    n_columns = data.x.shape[1]
    factors = _penalty_factors(penalty_factors, n_columns)
    used = np.isfinite(factors)
    held_out = [] if folds is None else _held_out_rows(folds, data.weights)
    data = data.weighted_rows()
    options = options | {"family": family, "penalty_factors": factors[used]}

    def solve(training_sets: list[NDArray[np.bool_]], grid: Floats | None) -> list[Any]:
        sizes = []

        def calls() -> Iterator[dict[str, Any]]:
            for rows in training_sets:
                part = data.take(rows)
                # Without an intercept this is the standardisation. With one, it keeps ncvreg
                # from dropping a column as constant only because its unit is small.
                sizes.append(part.column_sizes()[used])
                yield vars(part) | options | {"x": part.x[:, used] / sizes[-1], "lambdas": grid}

        fits = call_r_repeatedly(f"{package}_path", package, calls())
        return [fit | {"coefs": fit["coefs"] / size} for fit, size in zip(fits, sizes, strict=True)]

    everything = np.ones(len(data.y), dtype=bool)
    training_sets = [~rows for rows in held_out]
    if lambdas is None:
        require(factors[used].any(), "No column is penalised, so there is no default grid.")
        fits = solve([everything], None)
        lambdas = grid = fits[0]["lambdas"]
        position = np.arange(len(grid))
        fits += solve(training_sets, grid)
    else:
        lambdas = numbers("lambdas", lambdas, None).copy()
        require(lambdas.min() >= 0, "lambdas cannot be negative.")
        negated, position = np.unique(-lambdas, return_inverse=True)
        fits = solve([everything, *training_sets], -negated)

    def estimates(fit: dict[str, Floats]) -> tuple[Floats, Floats]:
        reached = position < len(fit["lambdas"])
        intercepts, coefs = np.full(len(position), np.nan), np.zeros((len(position), n_columns))
        intercepts[reached] = fit["intercepts"][position[reached]]
        coefs[np.ix_(reached, used)] = fit["coefs"][position[reached]]
        coefs[~reached] = np.nan
        return intercepts, coefs

    intercepts, coefs = estimates(fits[0])
    reached = ~np.isnan(intercepts)
    cv_error = cv_std_error = None
    if held_out and family == "cox":
        paths = [estimates(fit)[1] for fit in fits[1:]]
        fold_weights = np.array([data.weights[rows].sum() for rows in held_out])
        deviance = _added_cox_deviance(data, training_sets, paths, options["ties"])
        deviance[:, ~reached] = np.nan
        cv_error, cv_std_error = _mean_and_std_error(deviance / fold_weights[:, None], fold_weights)
    elif held_out:
        deviance = np.empty((len(data.y), len(position)))
        for rows, fit in zip(held_out, fits[1:], strict=True):
            deviance[rows] = _deviance(family, data.take(rows), *estimates(fit))
        deviance[:, ~reached] = np.nan
        cv_error, cv_std_error = _mean_and_std_error(deviance, data.weights)
    return PenalizedPath(
        lambdas=lambdas,
        intercepts=intercepts,
        coefs=coefs,
        reached=reached,
        cv_error=cv_error,
        cv_std_error=cv_std_error,
    )


def _penalty_factors(given: ArrayLike | None, n_columns: int) -> Floats:
    if given is None:
        return np.ones(n_columns)
    factors = numbers("penalty_factors", given, n_columns, finite=False)
    require(factors.min() >= 0, "penalty_factors cannot be negative.")
    require(np.isfinite(factors).any(), "Infinite penalty_factors leave no column to fit.")
    return factors


def _held_out_rows(folds: ArrayLike, weights: Floats) -> list[NDArray[np.bool_]]:
    """A mask for each fold, over the rows of positive weight."""
    labels = np.asarray(folds)
    require(labels.shape == weights.shape, f"folds must be {len(weights)} labels, one per row.")
    distinct, fold = np.unique(labels[weights > 0], return_inverse=True)
    require(len(distinct) > 1, "Cross-validation needs at least two folds.")
    return [fold == number for number in range(len(distinct))]


def _deviance(family: str, data: Sample, intercepts: Floats, coefs: Floats) -> Floats:
    """The deviance of each row (down) under each solution (across)."""
    y, eta = data.y[:, None], data.offset[:, None] + intercepts + data.x @ coefs.T
    if family == "gaussian":
        return (y - eta) ** 2
    with np.errstate(over="ignore", invalid="ignore"):
        if family == "poisson":
            return 2 * (xlogy(y, y) - y - y * eta + np.exp(eta))
        return 2 * (xlogy(y, y) + xlogy(1 - y, 1 - y) - y * eta + np.logaddexp(0, eta))


def _added_cox_deviance(
    data: Sample, training_sets: list[NDArray[np.bool_]], paths: list[Floats], ties: str
) -> Floats:
    """By fold (down) and solution (across), the whole data's deviance less the training set's."""

    def calls() -> Iterator[dict[str, Any]]:
        for rows, coefs in zip(training_sets, paths, strict=True):
            whole = replace(data, x=data.x @ coefs.T)
            yield from (vars(part) | {"ties": ties} for part in (whole, whole.take(rows)))

    results = call_r_repeatedly("glmnet_cox_deviance", "glmnet", calls())
    deviance = np.array([result["deviance"] for result in results])
    return deviance[::2] - deviance[1::2]


def _mean_and_std_error(deviance: Floats, weights: Floats) -> tuple[Floats, Floats]:
    mean = np.average(deviance, axis=0, weights=weights)
    with np.errstate(over="ignore", invalid="ignore"):
        variance = np.average((deviance - mean) ** 2, axis=0, weights=weights)
    return mean, np.sqrt(variance / (len(weights) - 1))
