"""What a generalised linear model needs from its family."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from ficpy._arrays import Bools, Floats
from ficpy._text import listing
from ficpy.core.response import Response
from ficpy.errors import DataError
from ficpy.models.family import Family, Sample
from ficpy.models.glm import GeneralisedModel
from ficpy.models.model import Model


class ExponentialFamily(Family):
    canonical_link: ClassVar[str | None] = None
    """The link whose slope equals the variance function."""
    support: ClassVar[str] = "any number"

    def model(self, sample: Sample, matrix: Floats, constant: Floats) -> Model:
        return GeneralisedModel(family=self, sample=sample, matrix=matrix, constant=constant)

    def outside_support(self, y: Floats) -> Bools:
        return np.zeros(len(y), dtype=bool)

    def mean(self, eta: Floats) -> Floats:
        """The mean, kept off the edge of the support."""
        return self.link.mean(eta)

    @abstractmethod
    def variance(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def loss(self, mean: Floats, y: Floats, is_binary: bool) -> Floats:
        """Half the unit deviance, up to a term in y alone; NaN for an impossible mean."""

    def saturated_loss(self, y: Floats) -> Floats:
        return self.loss(y, y, False)

    def variance_slope(self, mean: Floats) -> Floats:
        return np.zeros_like(mean)

    def first_mean(self, sample: Sample) -> Floats:
        return (sample.y + np.average(sample.y, weights=sample.weights)) / 2

    def sample(self, response: Response, weights: Floats | None, offset: Floats) -> Sample:
        """Whole weights on whole counts repeat their rows."""
        name, y, trials = response.name, response.values, response.trials
        if response.times is not None:
            raise DataError(f"{name} gives survival times, so it needs family='cox'.")
        if response.levels is not None and not self.is_binomial:
            raise DataError(
                f"The response {name!r} holds the labels {listing(response.levels)}, not "
                f"numbers. Use family='binomial' instead of {self.name!r}."
            )
        if trials is not None and not self.is_binomial:
            raise DataError(f"{name} gives successes and failures, so it needs family='binomial'.")
        if np.any(wrong := self.outside_support(y)):
            raise DataError(
                f"family={self.name!r} needs a response that is {self.support}, but {name!r} has "
                f"the value {y[wrong][0]:g}. Recode it or choose another family."
            )
        if np.ptp(y) == 0 and np.ptp(offset) == 0:
            raise DataError(f"The response {name!r} never varies, so there is nothing to model.")
        ones = np.ones(len(y))
        weights = ones if weights is None else weights
        counts = not self.has_dispersion and not np.any(weights % 1)
        repeats = counts and (trials is not None or not np.any(y % 1))
        frequencies = weights if repeats else ones
        total = weights if trials is None else weights * trials
        return Sample(
            y=y, weights=total, offset=offset, frequencies=frequencies, trials=total / frequencies
        )
