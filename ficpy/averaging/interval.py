"""An interval that stays honest after selection or averaging.

It is never a selected model's own. It is the wide model's where that can be fitted (Hjort and
Claeskens' corrected interval is asymptotically that one), and otherwise the anchor's.
"""

import numpy as np
from scipy.special import stdtrit

from ficpy._arrays import Floats
from ficpy.ensemble.anchor import anchor_variance, correction
from ficpy.focus.base import Target
from ficpy.study.fitted import Study


def wide_estimate(study: Study, target: Target, wide: Floats) -> tuple[Floats, Floats]:
    """The wide model's index, and its variance over the dispersion."""
    experiment = study.fit.experiment
    narrow, omega = experiment.loadings(study.gradient(target, wide))
    influence = experiment.wide_influence(omega)
    return study.index(target, wide), np.sum(narrow**2, axis=1) + np.sum(influence**2, axis=1)


def interval(study: Study, target: Target, estimate: Floats, level: float) -> tuple[Floats, Floats]:
    """The limits on the focus's own scale, widened if need be to hold `estimate`."""
    fit, tail = study.fit, (1 + level) / 2
    if fit.wide is not None:
        assert fit.dispersion is not None
        center, variance = wide_estimate(study, target, fit.wide)
        variance = variance * fit.dispersion
        df = np.full(len(center), fit.residual_df if fit.dispersion_is_estimated else np.inf)
    else:
        center, variance, df = np.full((3, len(target.labels)), np.inf)
        for points, posterior in study.posteriors(target):
            gradient = study.gradient(target, posterior.coefficients)[points]
            found = correction(posterior, gradient)
            center[points] = study.index(target, posterior.coefficients)[points] + found.shift
            variance[points] = anchor_variance(posterior, gradient, found)
            if fit.dispersion is None:
                df[points] = posterior.experiment.n_free
    low, high = target.link.mean_range(center, stdtrit(df, tail) * np.sqrt(variance))
    return np.minimum(low, estimate), np.maximum(high, estimate)


def assumption(study: Study) -> str:
    """What the interval takes for granted."""
    if study.fit.wide is not None:
        return "The interval assumes the wide model, and holds whichever submodels were favoured."
    return (
        "With no wide fit, no interval is free of assumptions. This one assumes that effects "
        "too small to detect are not lined up with the focus: it allows for many slight ones, "
        "and for one of two standard errors where it would matter most."
    )
