"""Families for binary outcomes and proportions."""

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from ficpy._arrays import Bools, Floats
from ficpy.models.exponential import ExponentialFamily
from ficpy.models.family import Sample


class Binomial(ExponentialFamily):
    name, links = "binomial", ("logit", "probit", "cloglog")
    canonical_link, is_binomial, counts_events = "logit", True, True
    confounding_margin = 1.5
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


class QuasiBinomial(Binomial):
    name, is_quasi, screened_as = "quasibinomial", True, "binomial"
