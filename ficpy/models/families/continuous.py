"""Families for measurements."""

import numpy as np
from numpy.random import Generator
from scipy.special import gammaincinv, gammaln, ndtri

from ficpy._arrays import Bools, Floats
from ficpy.models.exponential import ExponentialFamily
from ficpy.models.family import Sample


class Gaussian(ExponentialFamily):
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

    @property
    def is_linear(self) -> bool:
        return self.link.name == "identity"

    def quantile_ratio(self, probability: float, dispersion: Floats) -> tuple[Floats, Floats]:
        return ndtri(probability) * np.sqrt(dispersion), np.ones_like(dispersion)


class Gamma(ExponentialFamily):
    # Only the log link keeps every submodel's predictions positive, so it is the default.
    name, links, has_dispersion = "gamma", ("log", "inverse", "identity"), True
    support, screened_as = "above zero", "poisson"

    def outside_support(self, y: Floats) -> Bools:
        return y <= 0

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def variance_slope(self, mean: Floats) -> Floats:
        return 2 * mean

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

    def quantile_ratio(self, probability: float, dispersion: Floats) -> tuple[Floats, Floats]:
        return np.zeros_like(dispersion), gammaincinv(1 / dispersion, probability) * dispersion
