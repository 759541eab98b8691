"""Response distributions. To add one, subclass `Family` and list it in `FAMILIES`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from ficpy._arrays import Bools, Floats
from ficpy._text import require_choice
from ficpy.errors import DataError
from ficpy.models.links import LINKS, Link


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
    canonical_link: ClassVar[str | None] = None
    """The link whose slope equals the variance function."""
    has_dispersion: ClassVar[bool]
    """False where the model itself fixes the dispersion at 1."""
    support: ClassVar[str] = "any number"
    is_binomial: ClassVar[bool] = False
    screened_as: ClassVar[str | None] = None

    @property
    def nearest_penalisable(self) -> "Family":
        """The family that stands in for this one where terms are only being screened."""
        return named_family(self.screened_as or self.name)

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

    @abstractmethod
    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        """As R's ``logLik`` gives it, a free dispersion being set to deviance over n."""

    @abstractmethod
    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        """A new response with this mean and dispersion."""

    def saturated_loss(self, y: Floats) -> Floats:
        return self.loss(y, y, False)

    def variance_slope(self, mean: Floats) -> Floats:
        """Needed where the dispersion is fixed, to test that it is."""
        raise NotImplementedError

    def first_mean(self, sample: Sample) -> Floats:
        return (sample.y + np.average(sample.y, weights=sample.weights)) / 2

    def cases(self, sample: Sample) -> float:
        """The number of observations, however the rows group them."""
        return sample.n_obs

    def events(self, sample: Sample) -> float:
        """The count that limits how many coefficients can be estimated."""
        return sample.n_obs

    def can_be_overdispersed(self, sample: Sample) -> bool:
        return not self.has_dispersion

    def sample(
        self, name: str, y: Floats, weights: Floats | None, offset: Floats, trials: Floats | None
    ) -> Sample:
        """Check the response `name`. Whole weights on whole counts repeat their rows."""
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


class Gaussian(Family):
    name, links, canonical_link, has_dispersion = "gaussian", ("identity", "log"), "identity", True

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def loss(self, mean: Floats, y: Floats, is_binary: bool) -> Floats:
        return (y - mean) ** 2 / 2

    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        return rng.normal(self.mean(eta), np.sqrt(dispersion / sample.weights))

    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        n = sample.n_obs
        return (np.log(sample.weights).sum() - n * (np.log(2 * np.pi * deviance / n) + 1)) / 2


class Binomial(Family):
    name, links = "binomial", ("logit", "probit", "cloglog")
    canonical_link, has_dispersion, is_binomial = "logit", False, True
    support = "0 or 1, two labels, a proportion with weights, or cbind(successes, failures)"

    def outside_support(self, y: Floats) -> Bools:
        return (y < 0) | (y > 1)

    def mean(self, eta: Floats) -> Floats:
        return np.clip(self.link.mean(eta), 1e-15, 1 - 1e-15)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 - 2 * mean

    def loss(self, mean: Floats, y: Floats, is_binary: bool) -> Floats:
        if is_binary:
            return -np.log(np.abs(1 - y - mean))
        return -y * np.log(mean) - (1 - y) * np.log(1 - mean)

    def saturated_loss(self, y: Floats) -> Floats:
        return -xlogy(y, y) - xlogy(1 - y, 1 - y)

    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        n, successes = sample.trials, sample.trials * sample.y
        ways = gammaln(n + 1) - gammaln(successes + 1) - gammaln(n - successes + 1)
        saturated = sample.frequencies @ ways - sample.weights @ self.saturated_loss(sample.y)
        return saturated - deviance / 2

    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        chance, trials = self.mean(eta), np.maximum(np.round(sample.weights), 1).astype(int)
        if dispersion > 1:  # A beta-binomial, whose trials have this correlation.
            size = 1 / np.minimum((dispersion - 1) / np.maximum(trials - 1, 1), 0.99) - 1
            chance = rng.beta(chance * size, (1 - chance) * size)
        return rng.binomial(trials, chance) / trials

    def cases(self, sample: Sample) -> float:
        return sample.n_obs if np.any(sample.weights % 1) else float(sample.weights.sum())

    def events(self, sample: Sample) -> float:
        return float(min(sample.weights @ sample.y, sample.weights @ (1 - sample.y)))

    def can_be_overdispersed(self, sample: Sample) -> bool:
        return not sample.is_binary


class Poisson(Family):
    name, links, canonical_link, has_dispersion = "poisson", ("log", "identity"), "log", False
    support = "zero or more"

    def outside_support(self, y: Floats) -> Bools:
        return y < 0

    def mean(self, eta: Floats) -> Floats:
        return self.link.mean(eta) + 1e-200

    def variance(self, mean: Floats) -> Floats:
        return mean

    def variance_slope(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def loss(self, mean: Floats, y: Floats, is_binary: bool) -> Floats:
        return mean - y * np.log(mean)

    def saturated_loss(self, y: Floats) -> Floats:
        return y - xlogy(y, y)

    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        total = self.mean(eta) * sample.weights
        if dispersion > 1:
            total = rng.gamma(total / (dispersion - 1), dispersion - 1)
        return rng.poisson(total) / sample.weights

    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        y = sample.y
        return -sample.weights @ (self.saturated_loss(y) + gammaln(y + 1)) - deviance / 2

    def events(self, sample: Sample) -> float:
        return min(sample.n_obs, float(sample.weights @ sample.y))


class Gamma(Family):
    # Only the log link keeps every submodel's predictions positive, so it is the default.
    name, links, has_dispersion = "gamma", ("log", "inverse", "identity"), True
    support, screened_as = "above zero", "poisson"

    def outside_support(self, y: Floats) -> Bools:
        return y <= 0

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def loss(self, mean: Floats, y: Floats, is_binary: bool) -> Floats:
        ratio = y / mean
        return ratio - 1 - np.log(ratio)

    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        shape = sample.weights / dispersion
        return rng.gamma(shape, self.mean(eta) / shape)

    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        n = sample.n_obs
        shape = n / deviance * sample.weights.mean()
        log_y = np.average(np.log(sample.y), weights=sample.weights)
        return n * (shape * (np.log(shape) - 1) - gammaln(shape) - log_y - 0.5)


FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Gaussian, Binomial, Poisson, Gamma)
}


def named_family(name: str, link: str | None = None) -> Family:
    require_choice("family", name, FAMILIES)
    kind = FAMILIES[name]
    link = kind.links[0] if link is None else link
    require_choice(f"With family={name!r}, link", link, kind.links)
    return kind(LINKS[link])
