"""Quantiles of the response, with the dispersion as a parameter."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy.errors import FocusError
from ficpy.focus.base import ALL, Focus, Subject, Target
from ficpy.focus.predictions import encode_rows, focus_rows
from ficpy.models.exponential import ExponentialFamily
from ficpy.models.links import LINKS

_CELLS_PER_BATCH = 2**20


def quantile(probability: float, rows: Any) -> Focus:
    """A quantile of the response at each row, in a gaussian or gamma model.

    A submodel's estimate uses its own dispersion, and every error includes the dispersion's.

    Parameters
    ----------
    probability : float
        Between 0 and 1.
    rows : DataFrame, Series or dict

    Returns
    -------
    Focus
    """
    if not (isinstance(probability, Real) and 0 < probability < 1):
        raise FocusError(f"A quantile needs a probability between 0 and 1, not {probability!r}.")
    return Quantile(float(probability), focus_rows(rows))


@dataclass(frozen=True, eq=False)
class Quantile(Focus):
    probability: float
    rows: pd.DataFrame = field(repr=False)

    def bind(self, subject: Subject) -> Target:
        family = subject.family
        if family.quantile_ratio(self.probability, np.ones(1)) is None:
            raise FocusError(
                f"focus.quantile needs a gaussian or gamma model, not {family.name}. For survival "
                "times, see focus.median_survival."
            )
        matrix, offset = encode_rows(subject, self.rows)
        return QuantileTarget(
            labels=tuple(self.rows.index.tolist()),
            description=f"the {self.probability:g} quantile of {subject.design.response.name}",
            link=LINKS["log" if family.name == "gamma" else "identity"],
            subject=subject,
            probability=self.probability,
            rows=matrix,
            offset=offset,
            dispersion=subject.fixed_dispersion,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantileTarget(Target):
    subject: Subject
    probability: float
    rows: Floats
    offset: Floats
    dispersion: float | None
    """None takes each model's own, from its residuals."""

    def index(self, coefficients: Floats, points: slice = ALL) -> Floats:
        return self._index(coefficients, self._dispersions(coefficients), points)

    def gradient(self, coefficients: Floats) -> Floats:
        link, dispersion = self.subject.family.link, self._dispersions(coefficients[None])
        eta, index = (
            self.rows @ coefficients + self.offset,
            self._index(coefficients[None], dispersion),
        )
        slope = self._ratio(dispersion)[1] * link.slope(eta) / self.link.slope(index[0])
        return slope[:, None] * self.rows

    def effect_gradient(self, coefficients: Floats) -> None:
        return None

    def nuisance(self, coefficients: Floats) -> Floats:
        if self.subject.fixed_dispersion is not None:
            return super().nuisance(coefficients)
        dispersion, n_obs = self._dispersions(coefficients[None]), self.subject.sample.n_obs
        low, high = self._index(np.tile(coefficients, (2, 1)), dispersion * np.exp([-1e-5, 1e-5]))
        df = n_obs - np.count_nonzero(self.subject.estimable)
        # Pearson's estimate is noisier for a gamma response, by its kurtosis.
        kurtosis = 6 * dispersion * (self.subject.family.name == "gamma")
        return ((high - low) / 2e-5 * np.sqrt((2 + kurtosis / 3) / (df if df > 0 else n_obs / 4)))[
            :, None
        ]

    def at_dispersion(self, dispersion: float) -> Target:
        return replace(self, dispersion=dispersion)

    def _ratio(self, dispersion: Floats) -> tuple[Floats, Floats]:
        ratio = self.subject.family.quantile_ratio(self.probability, dispersion)
        assert ratio is not None
        return ratio

    def _index(self, coefficients: Floats, dispersion: Floats, points: slice = ALL) -> Floats:
        shift, factor = self._ratio(dispersion[:, None])
        mean = self.subject.family.link.mean(
            coefficients @ self.rows[points].T + self.offset[points]
        )
        return self.link.eta(shift + factor * mean)

    def _dispersions(self, coefficients: Floats) -> Floats:
        if self.dispersion is not None:
            return np.full(len(coefficients), self.dispersion)
        family, sample, matrix = (
            self.subject.family,
            self.subject.sample,
            self.subject.design.matrix,
        )
        assert isinstance(family, ExponentialFamily)
        step, pearson = max(1, _CELLS_PER_BATCH // len(matrix)), []
        for start in range(0, len(coefficients), step):
            mean = family.mean(coefficients[start : start + step] @ matrix.T + sample.offset)
            pearson.append((sample.y - mean) ** 2 / family.variance(mean) @ sample.weights)
        df = sample.n_obs - np.count_nonzero(coefficients, axis=1)
        return np.concatenate(pearson) / np.maximum(df, 1)
