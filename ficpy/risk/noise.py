"""The noise level of a linear model that has too many columns for least squares."""

import numpy as np

from ficpy._arrays import Bools, Floats

_FOLDS = 10


def lasso_sigma(X: Floats, y: Floats, protected: Bools, seed: int) -> float:
    """The root of RSS / (n - size) for the cross-validated lasso (Reid, Tibshirani and Friedman).

    The fit is the shrunken one: its least-squares refit would halve the estimate of the variance.
    Any intercept is among the `protected` columns.
    """
    from ficpy import shrinkage

    problem = shrinkage.make_problem(X, y, intercept=False, protected=protected)
    lambdas = shrinkage.lambda_grid(problem, min_ratio=0.005)
    cv = shrinkage.cross_validate(problem, lambdas=lambdas, folds=min(_FOLDS, len(y)), rng=seed)
    spare = len(y) - np.count_nonzero((cv.path.coef != 0) | protected, axis=1)
    usable = cv.path.converged & np.isfinite(cv.error) & (spare > 0)
    best = np.argmin(np.where(usable, cv.error, np.inf))
    return float(np.sqrt(np.sum((y - X @ cv.path.coef[best]) ** 2) / spare[best]))
