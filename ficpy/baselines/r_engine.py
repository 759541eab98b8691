"""R's paths, in the records of the native solver."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import ficpy_r_bridge as bridge
from ficpy import shrinkage
from ficpy._arrays import Floats, Ints
from ficpy._text import listing
from ficpy.errors import OptionError, REngineError
from ficpy.hazards import RiskSets

ENGINES = ("native", "r")
_GLMNET, _NCVREG = ("lasso", "ridge", "elastic_net"), ("scad", "mcp")


@contextmanager
def r_errors() -> Iterator[None]:
    try:
        yield
    except bridge.RBridgeError as error:
        raise REngineError(str(error)) from error


def r_path(
    problem: shrinkage.Problem, penalty: shrinkage.Penalty, lambdas: Floats, folds: Ints | None
) -> tuple[shrinkage.Path, bridge.PenalizedPath]:
    """R gets the standardised columns, so that huge means and odd units cannot trouble it."""
    x, factors = problem.columns[1:].T, penalty.column_factors(problem)
    family = problem.family.name
    if penalty.name in _GLMNET:
        by_row: dict[str, Any] = (
            {"weights": problem.weights, "offset": problem.offset, "intercept": problem.intercept}
            if problem.risk_sets is None
            else survival_arguments(problem.risk_sets)
        )
        found = bridge.glmnet_path(
            x,
            problem.y,
            family=family,
            alpha=penalty.alpha,
            lambdas=lambdas,
            penalty_factors=factors,
            folds=folds,
            **by_row,
        )
    elif penalty.name in _NCVREG:
        require_plain(problem, "R's ncvreg")
        if penalty.alpha != 1:
            raise OptionError(f"engine='r' fits {penalty.name} without a ridge part. Drop alpha=.")
        found = bridge.ncvreg_path(
            x,
            problem.y,
            family=family,
            penalty=penalty.name,
            gamma=penalty.gamma,
            lambdas=lambdas,
            penalty_factors=factors,
            folds=folds,
        )
    else:
        raise OptionError(
            f"engine='r' fits {listing(_GLMNET + _NCVREG)}, not {penalty.name!r}. "
            "Use engine='native'."
        )
    intercept, coef = problem.to_original(np.column_stack([found.intercepts, found.coefs]))
    path = shrinkage.Path(
        penalty=penalty, lambdas=lambdas, intercept=intercept, coef=coef, converged=found.reached
    )
    return path, found


def survival_arguments(risk_sets: RiskSets) -> dict[str, Any]:
    names = ("time", "entry", "weights", "offset", "ties")
    strata = risk_sets.strata if risk_sets.strata.any() else None
    return {name: getattr(risk_sets, name) for name in names} | {"strata": strata}


def require_plain(problem: shrinkage.Problem, package: str) -> None:
    if np.ptp(problem.weights) or problem.offset.any() or not problem.intercept:
        raise OptionError(
            f"{package} always fits an intercept, and takes no weights, trials, offset or Surv. "
            "Use engine='native'."
        )


def require_unprotected(problem: shrinkage.Problem) -> None:
    require_plain(problem, "R's SIS")
    if problem.protected.any():
        raise OptionError(
            "R's SIS cannot protect terms. Put all of them in parentheses, or use engine='native'."
        )
