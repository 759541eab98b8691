"""Families for counts."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import digamma, gammaln, xlogy

from ficpy._arrays import Bools, Floats
from ficpy.models.exponential import ExponentialFamily
from ficpy.models.family import Family, Sample


class Poisson(ExponentialFamily):
    name = "poisson"
    links: ClassVar[tuple[str, ...]] = ("log", "identity")
    canonical_link: ClassVar[str | None] = "log"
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

    def can_be_overdispersed(self, sample: Sample) -> bool:
        return True


class QuasiPoisson(Poisson):
    name, is_quasi, screened_as = "quasipoisson", True, "poisson"


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Variance ``mean + mean**2 / theta``. Submodels share the wide model's theta."""

    theta: float = 1.0

    name, links, canonical_link, screened_as = "negative_binomial", ("log",), None, "poisson"
    has_shape, least_dispersion = True, 0.2

    @property
    def description(self) -> str:
        return f"negative binomial family (theta {self.theta:.3g}), log link"

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.theta

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 + 2 * mean / self.theta

    def loss(self, mean: Floats, y: Floats, is_binary: bool) -> Floats:
        return (y + self.theta) * np.log1p(mean / self.theta) - y * np.log(mean)

    def saturated_loss(self, y: Floats) -> Floats:
        return (y + self.theta) * np.log1p(y / self.theta) - xlogy(y, y)

    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        y, theta = sample.y, self.theta
        ways = gammaln(y + theta) - gammaln(theta) - gammaln(y + 1) - y * np.log(theta)
        return sample.weights @ (ways - self.saturated_loss(y)) - deviance / 2

    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        return rng.poisson(rng.gamma(self.theta, self.mean(eta) / self.theta)).astype(float)

    def calibrated(self, eta: Floats, sample: Sample, leverage: Floats | float) -> Family:
        """With the rows' leverage, by Cox and Reid's (1987) adjusted likelihood."""
        from scipy.optimize import brentq

        y, mean = sample.y, self.mean(eta)

        def score(log_theta: float) -> float:
            theta = np.exp(log_theta)
            terms = digamma(y + theta) - digamma(theta) - np.log1p(mean / theta)
            adjustment = np.sum(leverage * mean / (mean + theta)) / (2 * theta)
            return float(sample.weights @ (terms + (mean - y) / (mean + theta)) - adjustment)

        # At the upper end the variance is the Poisson's to four digits.
        low, high = np.log(1e-6), np.log(1e4 * mean.max())
        log_theta = high if score(high) >= 0 else brentq(score, low, high, xtol=1e-11)
        return replace(self, theta=float(np.exp(log_theta)))

    def can_be_overdispersed(self, sample: Sample) -> bool:
        return False
