"""An interval that stays honest after selection or averaging.

It is never a selected model's own. It is the wide model's where that can be fitted (Hjort and
Claeskens' corrected interval is asymptotically that one), and otherwise the anchor's.
"""

import numpy as np
from scipy.special import stdtrit

from ficpy._arrays import Floats
from ficpy.ensemble.anchor import bias_allowance, correction
from ficpy.focus.base import Target
from ficpy.study.fitted import Study


def nuisance_variance(study: Study, target: Target, at: Floats) -> Floats:
    return np.sum(target.nuisance(study.design_coefficients(at)) ** 2, axis=1)


def interval(
    study: Study, target: Target, estimate: Floats, level: float, reduce_bias: bool = True
) -> tuple[Floats, Floats]:
    """The limits on the focus's own scale, widened if need be to hold `estimate`."""
    if reduce_bias:
        study = study.bias_reduced or study
    fit, sandwich = study.fit, study.sandwich
    center, variance, df = np.full((3, len(target.labels)), np.inf)
    if fit.wide is not None:
        assert fit.dispersion is not None
        center = study.index(target, fit.wide)
        influence = fit.wide_influence(study.gradient(target, fit.wide))
        variance = study.noise_variance(influence, fit.expansion, fit.dispersion)
        variance += nuisance_variance(study, target, fit.wide)
        df[:] = fit.residual_df if fit.dispersion_is_estimated else np.inf
    else:
        for points, posterior in study.posteriors(target):
            own, at = target.at_dispersion(posterior.dispersion), posterior.coefficients
            gradient = study.gradient(own, at)[points]
            found = correction(posterior, gradient)
            center[points] = study.index(own, at)[points] + found.shift
            variance[points] = (
                study.noise_variance(found.influence, posterior.expansion, posterior.dispersion)
                + bias_allowance(posterior, gradient, found)
                + nuisance_variance(study, own, at)[points]
            )
            df[points] = posterior.experiment.n_free if fit.dispersion is None else np.inf
    if sandwich is not None and sandwich.n_clusters:
        df[:] = sandwich.n_clusters - 1
    low, high = target.link.mean_range(center, stdtrit(df, (1 + level) / 2) * np.sqrt(variance))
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
