"""Functionals of a survival curve, which depend on the baseline hazard as well."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.errors import FocusError
from ficpy.focus.base import ALL, Target
from ficpy.hazards import RiskSets

_CELLS_PER_BATCH = 2**21
_MEDIAN_WINDOW = 1.5  # Standard errors of the log cumulative hazard, either side of the median.


@dataclass(frozen=True, eq=False, kw_only=True)
class CurveTarget(Target):
    """A point's cumulative hazard is the baseline's times its relative risk."""

    risk_sets: RiskSets
    matrix: Floats
    rows: Floats
    offset: Floats
    strata: Ints
    times: Floats

    @abstractmethod
    def _index(self, steps: Floats, baseline: Floats, risk: Floats, time: float) -> Floats:
        """For one point, from each model's baseline at the event times `steps`, and its risk."""

    @abstractmethod
    def _sensitivity(self, steps: Floats, jumps: Floats, variances: Floats, time: float) -> Floats:
        """The derivative of one point's index in each of its own hazard's `jumps`."""

    def index(self, coefficients: Floats, points: slice = ALL) -> Floats:
        risks = np.exp(coefficients @ self.rows[points].T + self.offset[points])
        index, strata, times = np.empty(risks.shape), self.strata[points], self.times[points]
        used = np.flatnonzero(coefficients.any(axis=0))
        matrix = self.matrix if len(used) == self.matrix.shape[1] else self.matrix[:, used]
        for stratum in np.unique(strata).tolist():
            steps = self.risk_sets.event_times(stratum)
            size = max(1, _CELLS_PER_BATCH // len(steps))
            for models in (slice(i, i + size) for i in range(0, len(index), size)):
                baseline = self.risk_sets.baseline(matrix, coefficients[models][:, used], stratum)
                for point in np.flatnonzero(strata == stratum):
                    index[models, point] = self._index(
                        steps, baseline, risks[models, point], times[point]
                    )
        return index

    def gradient(self, coefficients: Floats) -> Floats:
        jacobian = np.empty(self.rows.shape)
        for point, loads, jumps, _, slopes in self._loads(coefficients):
            jacobian[point] = (loads @ jumps) * self.rows[point] + loads @ slopes
        return jacobian

    def nuisance(self, coefficients: Floats) -> Floats:
        errors = np.zeros((len(self.rows), len(self.risk_sets.step_times)))
        for point, loads, _, variances, _ in self._loads(coefficients):
            errors[point, self.risk_sets.step_strata == self.strata[point]] = loads * np.sqrt(
                variances
            )
        return errors

    def effect_gradient(self, coefficients: Floats) -> None:
        return None

    def _loads(self, coefficients: Floats) -> Iterator[tuple[int, Floats, Floats, Floats, Floats]]:
        """Each point's derivatives in the baseline's jumps, then those and their uncertainty."""
        risks = np.exp(self.rows @ coefficients + self.offset)
        for stratum in np.unique(self.strata).tolist():
            steps = self.risk_sets.event_times(stratum)
            jumps, variances, slopes = self.risk_sets.baseline_uncertainty(
                self.matrix, coefficients, stratum
            )
            for point in np.flatnonzero(self.strata == stratum).tolist():
                risk = risks[point]
                own = self._sensitivity(steps, risk * jumps, risk**2 * variances, self.times[point])
                yield point, risk * own, jumps, variances, slopes


class CumulativeHazard(CurveTarget):
    """The index is its log, which also serves the survival probability."""

    def _index(self, steps: Floats, baseline: Floats, risk: Floats, time: float) -> Floats:
        return np.log(baseline[:, np.searchsorted(steps, time, side="right") - 1] * risk)

    def _sensitivity(self, steps: Floats, jumps: Floats, variances: Floats, time: float) -> Floats:
        return (steps <= time) / jumps[steps <= time].sum()


class RestrictedMean(CurveTarget):
    """The index is the logit of its share of the horizon."""

    def _index(self, steps: Floats, baseline: Floats, risk: Floats, time: float) -> Floats:
        widths = np.diff(np.minimum(steps, time), append=time)
        lost = -np.expm1(-baseline * risk[:, None]) @ widths
        return np.log(time - lost) - np.log(lost + 1e-300)

    def _sensitivity(self, steps: Floats, jumps: Floats, variances: Floats, time: float) -> Floats:
        widths, hazard = np.diff(np.minimum(steps, time), append=time), np.cumsum(jumps)
        lost = -np.expm1(-hazard) @ widths + 1e-300
        return -np.cumsum((widths * np.exp(-hazard))[::-1])[::-1] * time / (lost * (time - lost))


class Median(CurveTarget):
    """The index is its log. The curve is a step function, so its slope is taken over a window."""

    def _index(self, steps: Floats, baseline: Floats, risk: Floats, time: float) -> Floats:
        passed = np.sum(baseline * risk[:, None] < np.log(2), axis=1)
        with np.errstate(divide="ignore"):
            return np.log(np.append(steps, np.inf)[passed])

    def _sensitivity(self, steps: Floats, jumps: Floats, variances: Floats, time: float) -> Floats:
        hazard = np.cumsum(jumps)
        at = int(np.searchsorted(hazard, np.log(2)))
        if at == len(steps) or len(steps) < 3 or steps[at] <= 0:
            raise FocusError(
                f"A row's survival curve ends at {np.exp(-hazard[-1]):.2f}, so the data cannot "
                "place its median. Use focus.restricted_mean or focus.survival."
            )
        radius = 2 * _MEDIAN_WINDOW * np.sqrt(variances[: at + 1].sum()) / hazard[at]
        low, high = np.searchsorted(hazard, hazard[at] * np.exp([-radius, radius]))
        first = int(np.searchsorted(steps, 0, side="right"))
        high = min(max(high, at + 1), len(steps) - 1)
        low = max(min(low, high - 2), first)
        elasticity = np.log(hazard[high] / hazard[low]) / np.log(steps[high] / steps[low])
        return -1.0 * (np.arange(len(steps)) <= at) / (hazard[at] * elasticity)
