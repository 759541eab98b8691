"""Cox regression by R's survival package."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._inputs import (
    Floats,
    SurvivalSample,
    choice,
    cluster_codes,
    flags,
    numbers,
    require,
    sample,
)
from ._record import Record
from ._session import call_r

TIES = ("efron", "breslow")
_SAME_TIME = 1e-12  # Times this close, relative to their size, differ only by rounding.


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxFit(Record):
    """`deviance` is -2 times the log partial likelihood."""

    coef: Floats
    covariance: Floats
    deviance: float


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxSurvival(Record):
    """survfit's curves, each of shape (rows, times). The errors include the coefficients'."""

    estimate: Floats
    std_error: Floats
    cumulative_hazard: Floats
    cumulative_hazard_std_error: Floats


def cox_fit(
    x: ArrayLike,
    time: ArrayLike,
    event: ArrayLike,
    *,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    ties: str = "efron",
    robust: bool = False,
    clusters: ArrayLike | None = None,
) -> CoxFit:
    """Fit by `coxph`.

    Parameters
    ----------
    x : array of shape (n, k)
        Without an intercept.
    time, event, entry : arrays of shape (n,)
        A row is at risk after its entry, if given, up to and including its time.
    strata : array of numbers, shape (n,), optional
    ties : {"efron", "breslow"}
    robust : bool
        The sandwich covariance, with no small-sample factor. Unlike in R, fractional weights do
        not switch it on.
    clusters : array of shape (n,), optional
        A label for each row. Implies `robust`.
    """
    data, _ = survival_sample(x, time, event, entry, strata, weights, offset)
    codes = cluster_codes(clusters, data.weights)
    if robust and codes is None:
        codes = np.arange(np.count_nonzero(data.weights), dtype=np.float64)
    arguments = vars(data.weighted_rows()) | {"ties": choice("ties", ties, TIES), "clusters": codes}
    fit = call_r("cox_summary", "survival", **arguments)
    return CoxFit(coef=fit["coef"], covariance=fit["covariance"], deviance=fit["deviance"].item())


def cox_survival(
    x: ArrayLike,
    time: ArrayLike,
    event: ArrayLike,
    *,
    rows: ArrayLike,
    times: ArrayLike,
    row_strata: ArrayLike | None = None,
    row_offset: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    ties: str = "efron",
) -> CoxSurvival:
    """The survival of `rows` beyond `times`, by `survfit` on the model of `cox_fit`.

    Parameters
    ----------
    rows : array of shape (points, k)
    times : array of shape (m,)
        In any order. A curve stays level after its last event.
    row_strata, row_offset : arrays of shape (points,)
        The stratum of each row, if there are strata, and its offset, 0 by default.
    """
    data, distinct = survival_sample(x, time, event, entry, strata, weights, offset)
    data = data.weighted_rows()
    rows, times = numbers("rows", rows, None, data.x.shape[1]), numbers("times", times, None)
    require(
        (strata is None) == (row_strata is None), "Give both strata and row_strata, or neither."
    )
    if data.strata is not None and row_strata is not None:
        row_strata = numbers("row_strata", row_strata, len(rows))
        require(np.isin(row_strata, data.strata).all(), "row_strata has a stratum with no data.")
    row_offset = np.zeros(len(rows)) if row_offset is None else row_offset
    curves = call_r(
        "cox_curves",
        "survival",
        **vars(data),
        ties=choice("ties", ties, TIES),
        rows=rows,
        row_strata=row_strata,
        row_offset=numbers("row_offset", row_offset, len(rows)),
        at=np.searchsorted(distinct, times + _SAME_TIME * np.abs(times), side="right"),
    )
    survival = np.exp(-curves["hazard"])
    return CoxSurvival(
        estimate=survival,
        std_error=survival * curves["std_error"],
        cumulative_hazard=curves["hazard"],
        cumulative_hazard_std_error=curves["std_error"],
    )


def survival_sample(
    x: ArrayLike,
    time: ArrayLike,
    event: ArrayLike,
    entry: ArrayLike | None,
    strata: ArrayLike | None,
    weights: ArrayLike | None,
    offset: ArrayLike | None,
) -> tuple[SurvivalSample, Floats]:
    """Checked data whose times are ranks, counted from 1, and the distinct times behind them.

    Only the order matters, whereas R's tests for ties depend on the unit of time. Entries and
    censorings move to just after the events of their rank, for the same reason.
    """
    n_rows = len(numbers("x", x, None, None))
    data = sample(x, flags("event", event, n_rows), "cox", weights, offset)
    require(data.weights @ data.y > 0, "There are no events.")
    given = [numbers("time", time, n_rows)]
    given += [] if entry is None else [numbers("entry", entry, n_rows)]
    values, places = np.unique(np.concatenate(given), return_inverse=True)
    is_new = np.append(True, np.diff(values) > _SAME_TIME * np.abs(values[1:]))
    ranks = np.cumsum(is_new)[places].reshape(len(given), n_rows)
    require((ranks[1:] < ranks[0]).all(), "Every entry must come before its time.")
    return SurvivalSample(
        **vars(data),
        time=ranks[0] + 0.5 * (1 - data.y),
        entry=None if entry is None else ranks[1] + 0.25,
        strata=None if strata is None else numbers("strata", strata, n_rows),
    ), values[is_new]
