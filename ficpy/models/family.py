"""What a model class must say about its response."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.random import Generator

from ficpy._arrays import Floats, Ints
from ficpy.core.response import Response
from ficpy.models.links import Link

if TYPE_CHECKING:
    from ficpy.models.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """The response side of the data."""

    y: Floats
    weights: Floats
    """Case weights, times the trials of a binomial row."""
    offset: Floats
    frequencies: Floats
    """How many observations each row stands for."""
    trials: Floats
    strata: Ints | None = None
    """Groups that each have a level of their own, which no coefficient stands for."""

    @cached_property
    def n_obs(self) -> float:
        return float(self.frequencies.sum())

    @cached_property
    def is_binary(self) -> bool:
        return bool(np.all((self.y == 0) | (self.y == 1)))


@dataclass(frozen=True)
class Family(ABC):
    link: Link

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    """The first is the default."""
    has_dispersion: ClassVar[bool] = False
    """False where the model itself fixes the dispersion at 1."""
    is_quasi: ClassVar[bool] = False
    """Whether a dispersion is estimated all the same."""
    has_shape: ClassVar[bool] = False
    """Whether `calibrated` estimates a parameter."""
    least_dispersion: ClassVar[float] = 1.0
    """What the ensemble may find, where a shape parameter had to come from the narrow fit."""
    is_binomial: ClassVar[bool] = False
    counts_events: ClassVar[bool] = False
    """Whether a row says only if, or when, something happened."""
    confounding_margin: ClassVar[float] = 2.0
    """An effect's squared bias under many slight confounders, over what the ensembles expect."""
    screened_as: ClassVar[str | None] = None
    """The family that stands in where terms are only being screened."""

    @abstractmethod
    def sample(self, response: Response, weights: Floats | None, offset: Floats) -> Sample:
        """Check that the response suits the family."""

    @abstractmethod
    def model(self, sample: Sample, matrix: Floats, constant: Floats) -> "Model":
        """On working columns. The coefficients `constant`, unless all zero, add 1 to every row."""

    @abstractmethod
    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        """As R's ``logLik`` gives it, a free dispersion being set to deviance over n."""

    @abstractmethod
    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        """A new response with this linear predictor and dispersion; for Cox, Surv's columns."""

    @property
    def is_linear(self) -> bool:
        """Whether the model is least squares."""
        return False

    @property
    def description(self) -> str:
        return f"{self.name} family, {self.link.name} link"

    def calibrated(self, eta: Floats, sample: Sample, leverage: Floats | float) -> "Family":
        """With any shape parameter of its own estimated at this linear predictor."""
        return self

    def quantile_ratio(
        self, probability: float, dispersion: Floats
    ) -> tuple[Floats, Floats] | None:
        """A response quantile as ``shift + factor * mean``, if the family has continuous ones."""
        return None

    def criterion_size(self, sample: Sample) -> float:
        """The n of BIC and AICc."""
        return sample.n_obs

    def cases(self, sample: Sample) -> float:
        """The number of observations, however the rows group them."""
        return sample.n_obs

    def events(self, sample: Sample) -> float:
        """The count that limits how many coefficients can be estimated."""
        return sample.n_obs

    def can_be_overdispersed(self, sample: Sample) -> bool:
        return False
