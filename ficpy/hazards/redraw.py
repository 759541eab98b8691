"""New survival times for the same rows, from a fitted hazard and the observed censoring."""

import numpy as np

from ficpy._arrays import Floats
from ficpy.hazards.risk_sets import RiskSets

_JUMP_WIDTH = 1e-3  # Of the gap before an event time.


def redraw(risk_sets: RiskSets, eta: Floats, rng: np.random.Generator) -> Floats:
    """The columns of ``Surv``, for the linear predictor `eta`, offset included.

    A censored row keeps its censoring time. Any other gets one past its event, from the hazard
    of censoring. Nobody outlasts the follow-up of their stratum.
    """
    time, entry, strata = risk_sets.time, risk_sets.entry, risk_sets.strata
    start = np.full(len(time), -np.inf) if entry is None else entry
    death = _first_event(risk_sets, eta - eta.mean(), start, rng)
    last = np.full(strata.max() + 1, -np.inf)
    np.maximum.at(last, strata, time)
    censoring = np.where(risk_sets.event, last[strata], time)
    if risk_sets.weights @ ~risk_sets.event:
        losses = RiskSets.of(
            time, ~risk_sets.event, entry=entry, strata=strata, weights=risk_sets.weights
        )
        lost = _first_event(losses, np.zeros(len(time)), time, rng)
        censoring = np.minimum(censoring, lost)
    columns = [np.minimum(death, censoring), death <= censoring]
    return np.column_stack(columns if entry is None else [entry, *columns])


def _first_event(
    risk_sets: RiskSets, eta: Floats, start: Floats, rng: np.random.Generator
) -> Floats:
    """After `start`; infinite if there is none.

    Each jump of the baseline is spread over a moment just before its time. That leaves the curves
    as they were fitted, and makes the hazards exactly proportional, as ties would not.
    """
    times, needed = np.full(len(eta), np.inf), rng.exponential(np.exp(-eta))
    for stratum in np.unique(risk_sets.step_strata).tolist():
        rows, steps = risk_sets.strata == stratum, risk_sets.event_times(stratum)
        linear = (eta - risk_sets.offset)[:, None]
        hazard = np.append(0.0, risk_sets.baseline(linear, np.ones((1, 1)), stratum))
        before = steps[0] - (abs(steps[0]) or 1.0)
        knots = np.column_stack(
            [steps - _JUMP_WIDTH * np.diff(steps, prepend=before), steps]
        ).ravel()
        levels = np.column_stack([hazard[:-1], hazard[1:]]).ravel()
        reached = np.interp(start[rows], knots, levels) + needed[rows]
        times[rows] = np.interp(reached, levels, knots, right=np.inf)
    return times
