"""Fits a penalised path in either engine, and picks its lambda."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ficpy import shrinkage
from ficpy._arrays import Floats
from ficpy.baselines.problem import Baseline
from ficpy.baselines.r_engine import r_errors, r_path
from ficpy.shrinkage.tuning import first_minimum

TUNINGS = ("cv", "cv_1se", "bic", "ebic")


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedPath:
    path: shrinkage.Path
    chosen: int
    tune: str | None
    """None where a single lambda left nothing to choose."""
    scores: dict[str, Floats]
    """What `chosen` was chosen by, for each lambda."""
    n_folds: int = 0


def tuned_path(
    baseline: Baseline,
    penalty: shrinkage.Penalty,
    *,
    lambdas: Any = None,
    folds: Any = 10,
    tune: str = "cv",
    engine: str = "native",
    seed: int = 0,
) -> TunedPath:
    problem = baseline.problem
    grid = shrinkage.lambda_grid(problem, penalty, lambdas)
    if len(grid) == 1 or not tune.startswith("cv"):
        with r_errors():
            path = (
                r_path(problem, penalty, grid, None)[0]
                if engine == "r"
                else shrinkage.fit_path(problem, penalty, lambdas=grid)
            )
        if len(grid) == 1 and path.converged[0]:
            return TunedPath(path=path, chosen=0, tune=None, scores={})
        criterion = "ebic" if tune == "ebic" else "bic"
        values = shrinkage.information_criterion(problem, path, criterion)
        return TunedPath(path=path, chosen=first_minimum(values), tune=tune, scores={tune: values})

    if engine == "r":
        numbers = shrinkage.assign_folds(problem, folds, rng=seed)
        with r_errors():
            path, found = r_path(problem, penalty, grid, numbers)
        error, std_error = np.asarray(found.cv_error), np.asarray(found.cv_std_error)
        cv = shrinkage.CrossValidation(path=path, folds=numbers, error=error, std_error=std_error)
    else:
        cv = shrinkage.cross_validate(problem, penalty, lambdas=grid, folds=folds, rng=seed)
    return TunedPath(
        path=cv.path,
        chosen=shrinkage.choose_by_cv(cv, "1se" if tune == "cv_1se" else "min"),
        tune=tune,
        scores={"cv_error": cv.error, "cv_std_error": cv.std_error},
        n_folds=int(cv.folds.max()) + 1,
    )
