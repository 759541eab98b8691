"""The records of a penalised fit, whichever engine made it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ficpy._arrays import Bools, Floats, Ints, ReadOnlyArrays
from ficpy.shrinkage.penalties import Penalty


@dataclass(frozen=True, eq=False, kw_only=True)
class Path(ReadOnlyArrays):
    """Coefficients on the original scale, for m decreasing lambdas.

    Attributes
    ----------
    lambdas, intercept : ndarray of shape (m,)
    coef : ndarray of shape (m, p)
    converged : ndarray of bool, shape (m,)
        Where this is False, `intercept` and `coef` are NaN.
    """

    penalty: Penalty
    lambdas: Floats
    intercept: Floats
    coef: Floats
    converged: Bools

    def linear_predictor(self, X: ArrayLike) -> Floats:
        """One row per row of `X` and one column per lambda, without any offset."""
        return np.asarray(X, dtype=np.float64) @ self.coef.T + self.intercept


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossValidation(ReadOnlyArrays):
    """A path with its cross-validated error.

    Attributes
    ----------
    folds : ndarray of int, shape (n,)
        Each row's fold, from 0. Rows of weight 0 are left out.
    error : ndarray of shape (m,)
        The weighted mean held-out deviance of a row. NaN where some fold did not converge.
    std_error : ndarray of shape (m,)
        The standard error of that mean, from the spread over rows. For Cox, see
        `partial_likelihood_error`.
    """

    path: Path
    folds: Ints
    error: Floats
    std_error: Floats
