"""Degrees of freedom of any estimator, from its refits to a slightly noisier response."""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy._progress import with_progress
from ficpy.risk.procedure import Procedure

DRAWS = 50
ALPHA = 0.1  # The added noise's variance, over sigma squared. At 1 the estimate is far too high.


def perturbation_terms(fitted: Floats, noise: Floats, step: float) -> Floats:
    """One term for each draw. Their mean estimates the degrees of freedom.

    ``fitted[b]`` is the fit to ``y + step * noise[b]``, where `noise` is standard normal, of
    shape (draws, n). `fitted` may hold several estimators, on axes between those two.
    """
    products = np.einsum("b...i,bi->b...", fitted - fitted.mean(axis=0), noise)
    return products * len(noise) / ((len(noise) - 1) * step)


@dataclass(frozen=True, eq=False, kw_only=True)
class Refits:
    """A whole path, refitted to each perturbed response."""

    noise: Floats
    step: float
    fitted: Floats
    """(draws, thresholds, n)."""
    criterion: Floats
    """(draws, thresholds)."""

    def df(self, weights: Floats | None = None) -> Floats:
        """At each threshold, or of the average that has these `weights` in each draw."""
        fitted = self.fitted if weights is None else np.einsum("bt,bti->bi", weights, self.fitted)
        return perturbation_terms(fitted, self.noise, self.step).mean(axis=0)


def refit_path(procedure: Procedure, y: Floats, seed: int, draws: int = DRAWS) -> Refits:
    # Only noise in the columns' span matters. Drawn through their polar factor, it does not
    # depend on how the rows were ordered, rotated or compressed.
    left, _, right = procedure.columns.svd
    noise = np.random.default_rng(seed).standard_normal((draws, len(left))) @ left @ right
    step = np.sqrt(ALPHA) * procedure.sigma
    criterion = np.empty((draws, len(procedure.thresholds)))
    fitted = np.empty((*criterion.shape, len(y)))
    for draw in with_progress(range(draws), "Refits", draws):
        fit = procedure.fit(y + step * noise[draw])
        fitted[draw], criterion[draw] = procedure.fitted(fit), procedure.criterion(fit)
    return Refits(noise=noise, step=step, fitted=fitted, criterion=criterion)
