"""The penalties that a user can name."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ficpy._arrays import Floats, ReadOnlyArrays, finite_floats, require_length
from ficpy._text import require_choice
from ficpy.errors import OptionError
from ficpy.shrinkage.problem import Problem

PENALTIES = (
    "lasso",
    "ridge",
    "elastic_net",
    "adaptive_lasso",
    "group_lasso",
    "scad",
    "mcp",
    "dantzig",
)
_DEFAULT_ALPHA = {"ridge": 0.0, "elastic_net": 0.5}
_TAKES_ALPHA = ("elastic_net", "scad", "mcp")
_DEFAULT_GAMMA = {"scad": 3.7, "mcp": 3.0}
_KNEE = {"scad": 1.0, "mcp": 0.0}  # The multiple of lambda at which the slope starts to fall.


@dataclass(frozen=True, eq=False, kw_only=True)
class Penalty(ReadOnlyArrays):
    """A penalty with its defaults filled in. Build it with `make_penalty`."""

    name: str
    alpha: float
    gamma: float | None
    factors: Floats | None

    def column_factors(self, problem: Problem) -> Floats:
        """What multiplies lambda for each column: 0 if it is protected."""
        if self.factors is None:
            return np.where(problem.protected, 0.0, 1.0)
        require_length(self.factors, "factors", problem.n_columns, "column")
        factors = np.where(problem.protected, 0.0, self.factors)
        if not factors.any():
            raise OptionError("Every penalty factor is 0. Give an unprotected column one above 0.")
        return factors

    def shapes(self, lambdas: Floats) -> Floats:
        """For each lambda, the fields of the solver's `Shape`."""
        shapes = np.zeros((len(lambdas), 4))
        shapes[:, 0], shapes[:, 1] = lambdas * self.alpha, lambdas * (1 - self.alpha)
        if self.gamma is not None:
            shapes[:, 2:] = _KNEE[self.name], 1 / (self.gamma - _KNEE[self.name])
        return shapes


def make_penalty(
    name: str = "lasso",
    *,
    alpha: float | None = None,
    gamma: float | None = None,
    factors: ArrayLike | None = None,
) -> Penalty:
    """Describe a penalty on the coefficients b of the standardised columns.

    The fit minimises deviance / (2 n) plus, for each column with penalty factor f, the named
    penalty of |b| at ``alpha * lambda * f`` and the ridge term ``(1 - alpha) * lambda * f * b²/2``.

    Parameters
    ----------
    name : str
        One of `PENALTIES`. "adaptive_lasso" divides f by the size of a ridge pilot's coefficient.
        "group_lasso" penalises each term by the root mean square of its fitted contribution,
        times the square root of its rank. "dantzig" minimises the sum of f |b| while each
        column's mean product with the residual stays within ``lambda * f``.
    alpha : float, optional
        From 0 to 1, for "elastic_net" (default 0.5), "scad" and "mcp" (default 1).
    gamma : float, optional
        For "scad" (above 2, default 3.7) and "mcp" (above 1, default 3).
    factors : array of shape (p,), optional
        Default 1, and never rescaled. The group lasso uses the mean over a term's columns.
    """
    name = name.lower() if isinstance(name, str) else name
    require_choice("penalty", name, PENALTIES)
    default_alpha = _DEFAULT_ALPHA.get(name, 1.0)
    if alpha is None:
        alpha = default_alpha
    elif not isinstance(alpha, Real) or not 0 <= alpha <= 1:
        raise OptionError(f"alpha must be a number from 0 (ridge) to 1 (lasso), not {alpha!r}.")
    elif name not in _TAKES_ALPHA and alpha != default_alpha:
        raise OptionError(f"The {name} penalty has no alpha. Drop it, or use 'elastic_net'.")

    if gamma is None:
        gamma = _DEFAULT_GAMMA.get(name)
    elif name not in _KNEE:
        raise OptionError(f"The {name} penalty has no gamma. Drop it, or use 'scad' or 'mcp'.")
    elif not isinstance(gamma, Real) or not _KNEE[name] + 1 < gamma < np.inf:
        raise OptionError(f"gamma for {name} must be above {_KNEE[name] + 1:g}, not {gamma!r}.")

    checked = None if factors is None else finite_floats(factors, "factors", OptionError).copy()
    if checked is not None and (checked < 0).any():
        raise OptionError(f"factors holds {checked.min():g}. Penalty factors must be 0 or more.")
    return Penalty(name=name, alpha=float(alpha), gamma=gamma, factors=checked)


def as_penalty(penalty: Penalty | str) -> Penalty:
    return penalty if isinstance(penalty, Penalty) else make_penalty(penalty)
