"""Tuned SCAD and sure independence screening by R's SIS package."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs import R_PENALTY_NAMES, Floats, choice, unweighted_sample, whole_number
from ._record import Record
from ._session import Values, call_r


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedFit(Record):
    """A penalised fit at the value `lambda_` that SIS chose from its grid `lambdas`.

    `coef` has one entry per column, on the original scale. `selected` holds the positions of the
    non-zero ones, counted from 0, in increasing order.
    """

    intercept: float
    coef: Floats
    selected: NDArray[np.intp]
    lambda_: float
    lambdas: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Screening(TunedFit):
    """The final fit of a screening run, and `first_round`: the first columns kept, best first."""

    first_round: NDArray[np.intp]


def sis_tune_fit(
    x: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "gaussian",
    penalty: str = "scad",
    tune: str = "cv",
    n_folds: int = 10,
    seed: int = 1,
) -> TunedFit:
    """Fit by SIS's `tune.fit`: an intercept, every column penalised, no screening.

    SIS fixes the grid and a loose tolerance, so an exact solver agrees to about 1e-3. For given
    folds, lambdas or unpenalised columns, use `ncvreg_path`.

    Parameters
    ----------
    family : {"gaussian", "binomial", "poisson"}
    penalty : {"scad", "mcp", "lasso"}
    tune : {"cv", "aic", "bic", "ebic"}
        "cv" takes the one-standard-error lambda. The gaussian criteria assume unit noise variance.
    seed : int
        Seeds R's draw of the folds.
    """
    arguments = _arguments(x, y, family, penalty, tune, n_folds, seed)
    fit = call_r("sis_tune_fit", "SIS", **arguments)
    return TunedFit(**_fit_fields(fit, arguments["x"].shape[1]))


def sis_screen(
    x: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "gaussian",
    iterate: bool = False,
    size: int | None = None,
    penalty: str = "scad",
    tune: str = "bic",
    n_folds: int = 10,
    seed: int = 1,
) -> Screening:
    """Screen by SIS's `SIS`: rank by absolute correlation, then fit as `sis_tune_fit` does.

    Parameters
    ----------
    iterate : bool
        Alternate fitting and conditional screening. The first round then keeps 2/3 of `size`.
    size : int, optional
        The number of columns to keep. SIS's default is n / log n (halved for poisson, quartered
        for binomial), or all of them when p < n.
    """
    arguments = _arguments(x, y, family, penalty, tune, n_folds, seed)
    n_columns = arguments["x"].shape[1]
    if size is not None:
        whole_number("size", size, 1, n_columns)
    fit = call_r("sis_screen", "SIS", **arguments, iterate=bool(iterate), size=size)
    return Screening(first_round=_positions(fit["first_round"]), **_fit_fields(fit, n_columns))


def _arguments(
    x: ArrayLike, y: ArrayLike, family: str, penalty: str, tune: str, n_folds: int, seed: int
) -> dict[str, Any]:
    data = unweighted_sample(x, y, family)
    if tune == "cv":
        whole_number("n_folds", n_folds, 2, len(data.y))
    return {
        "x": data.x,
        "y": data.y,
        "family": family,
        "penalty": R_PENALTY_NAMES[choice("penalty", penalty, R_PENALTY_NAMES)],
        "tune": choice("tune", tune, ("cv", "aic", "bic", "ebic")),
        "n_folds": n_folds,
        "seed": whole_number("seed", seed, 0),
    }


def _positions(r_indices: Floats) -> NDArray[np.intp]:
    return r_indices.astype(np.intp) - 1


def _fit_fields(fit: Values, n_columns: int) -> dict[str, Any]:
    coef = np.zeros(n_columns)
    # A lasso on one screened column is padded with a second, which can be the same one.
    np.add.at(coef, _positions(fit["selected"]), fit["estimates"][1:])
    return {
        "intercept": float(fit["estimates"][0]),
        "coef": coef,
        "selected": np.flatnonzero(coef),
        "lambda_": fit["lambda"].item(),
        "lambdas": fit["lambdas"],
    }
