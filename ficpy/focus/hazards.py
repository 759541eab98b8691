"""The foci of a Cox model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._text import listing
from ficpy.design.table import Table
from ficpy.errors import FocusError
from ficpy.focus.base import Focus, LinearTarget, Subject, Target
from ficpy.focus.curves import CumulativeHazard, CurveTarget, Median, RestrictedMean
from ficpy.focus.predictions import encode_rows, focus_rows
from ficpy.models.families.cox import SurvivalSample
from ficpy.models.links import LINKS, share_of


def hazard_ratio(at: Any, reference: Any) -> Focus:
    """The hazard at each row of `at`, over that at `reference`.

    Parameters
    ----------
    at : DataFrame, Series or dict
        Raw variables. Its index labels the results.
    reference : DataFrame, Series or dict
        One row, or one for each row of `at`, in the same stratum.

    Returns
    -------
    Focus
    """
    at, reference = focus_rows(at), focus_rows(reference)
    if len(reference) not in (1, len(at)):
        raise FocusError(f"reference needs 1 row or {len(at)}, like at; it has {len(reference)}.")
    return HazardRatio(at, reference)


def survival(times: Any, rows: Any) -> Focus:
    """The probability of surviving past each time, at each row.

    Parameters
    ----------
    times : float or array
        From the first event to the end of follow-up.
    rows : DataFrame, Series or dict

    Returns
    -------
    Focus
    """
    return Curve("survival", _times(times), focus_rows(rows))


def cumulative_hazard(times: Any, rows: Any) -> Focus:
    """The cumulative hazard up to each time, at each row.

    Parameters
    ----------
    times : float or array
    rows : DataFrame, Series or dict

    Returns
    -------
    Focus
    """
    return Curve("cumulative hazard", _times(times), focus_rows(rows))


def restricted_mean(horizon: float, rows: Any) -> Focus:
    """The mean survival time up to `horizon`, at each row.

    Parameters
    ----------
    horizon : float
    rows : DataFrame, Series or dict

    Returns
    -------
    Focus
    """
    if len(horizons := _times(horizon)) > 1:
        raise FocusError("restricted_mean takes one horizon. Pass a list of foci for several.")
    return Curve("restricted mean survival", horizons, focus_rows(rows))


def median_survival(rows: Any) -> Focus:
    """The first time at which survival is one half or less, at each row.

    A submodel whose curve stays above one half has the estimate ``inf``.

    Parameters
    ----------
    rows : DataFrame, Series or dict

    Returns
    -------
    Focus
    """
    return Curve("median survival", np.array([np.nan]), focus_rows(rows))


def _times(times: Any) -> Floats:
    values = np.ravel(times)
    if values.dtype.kind not in "iuf" or not values.size or not np.all(np.isfinite(values)):
        raise FocusError(f"Times must be finite numbers in the data's unit, not {times!r:.80}.")
    return values.astype(float)


def _survival_rows(subject: Subject, rows: pd.DataFrame) -> tuple[Floats, Floats, np.ndarray]:
    """Design rows, offsets and strata."""
    design, encoder = subject.design, subject.design.encoder
    if not isinstance(subject.sample, SurvivalSample):
        raise FocusError("This focus needs family='cox' and a Surv(time, event) response.")
    matrix, offset = encode_rows(subject, rows)
    keys = encoder.stratum_keys(encoder.conform(Table(rows)))
    known = list(dict.fromkeys(encoder.stratum_keys(design.inputs))) if encoder.strata else [()]
    if unseen := [key for key in keys if key not in known]:
        raise FocusError(f"The data have no stratum {unseen[0]!r}. They have {listing(known)}.")
    return matrix, offset, np.array([known.index(key) for key in keys])


@dataclass(frozen=True, eq=False)
class HazardRatio(Focus):
    at: pd.DataFrame = field(repr=False)
    reference: pd.DataFrame = field(repr=False)

    def bind(self, subject: Subject) -> Target:
        at, reference = _survival_rows(subject, self.at), _survival_rows(subject, self.reference)
        if np.any(at[2] != reference[2]):
            raise FocusError("Strata have baselines of their own, so compare rows within one.")
        return LinearTarget(
            labels=tuple(self.at.index.tolist()),
            description="the hazard ratio",
            link=LINKS["log"],
            rows=at[0] - reference[0],
            offset=at[1] - reference[1],
            may_be_effect=True,
        )


@dataclass(frozen=True, eq=False)
class Curve(Focus):
    quantity: str
    times: Floats
    rows: pd.DataFrame = field(repr=False)

    def bind(self, subject: Subject) -> Target:
        matrix, offset, strata = _survival_rows(subject, self.rows)
        assert isinstance(subject.sample, SurvivalSample)
        risk_sets, times = subject.sample.risk_sets, self.times
        for stratum in np.unique(strata).tolist():
            events = risk_sets.event_times(stratum)
            if not events.size:
                raise FocusError("A focus row is in a stratum with no events, so it has no curve.")
            last = risk_sets.time[risk_sets.strata == stratum].max()
            if np.any(outside := (times < events[0]) | (times > last)):
                raise FocusError(
                    f"The curve is known from the first event, at {events[0]:g}, to the end of "
                    f"follow-up, at {last:g}; not at {times[outside][0]:g}. Check the unit of time."
                )
        kinds: dict[str, type[CurveTarget]] = {
            "median survival": Median,
            "restricted mean survival": RestrictedMean,
        }
        links = {
            "survival": LINKS["log cumulative hazard"],
            "restricted mean survival": share_of(float(times[0])),
        }
        labels, several = self.rows.index.tolist(), len(times) > 1
        when = "" if several or np.isnan(times[0]) else f" at time {times[0]:g}"
        center, each = subject.design.matrix.mean(axis=0), np.arange(len(matrix)).repeat(len(times))
        return kinds.get(self.quantity, CumulativeHazard)(
            labels=tuple(f"{a}, t={t:g}" if several else a for a in labels for t in times),
            description=f"the {self.quantity}{when}",
            link=links.get(self.quantity, LINKS["log"]),
            risk_sets=risk_sets,
            matrix=subject.design.matrix - center,
            rows=(matrix - center)[each],
            offset=offset[each],
            strata=strata[each],
            times=np.tile(times, len(matrix)),
        )
