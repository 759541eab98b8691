"""The default: the ensemble's estimate, hedged for the focus and held within reach of an anchor."""

from collections.abc import Sequence

import numpy as np

from ficpy._arrays import Floats
from ficpy.averaging.base import Weighting
from ficpy.averaging.interval import nuisance_variance
from ficpy.ensemble.anchor import correction
from ficpy.ensemble.hedge import hedge
from ficpy.focus.base import Target

_GUARD = 3.0  # Standard errors. Less would hand the anchor's noise to the estimate.


class Adaptive(Weighting):
    description = "adaptive average of penalised submodels"

    def estimate(self, target: Target) -> Floats:
        study, fit = self.study, self.study.fit
        index = np.empty(len(target.labels))
        for points, posterior in study.posteriors(target):
            own, dispersion = target.at_dispersion(posterior.dispersion), posterior.dispersion
            gradient = study.gradient(own, posterior.coefficients)[points]
            shrunk = study.index(own, posterior.for_prediction)[points]
            index[points] = shrunk + hedge(posterior, gradient)
            if fit.wide is not None:
                anchor, expansion = study.index(own, fit.wide)[points], fit.expansion
                influence = fit.wide_influence(study.gradient(own, fit.wide)[points])
            elif fit.model.is_quadratic:
                found = correction(posterior, gradient)
                anchor, influence, expansion = shrunk + found.shift, found.w, posterior.expansion
            else:  # One step from an expansion, in so many directions, errs more than it guards.
                continue
            reach = _GUARD * np.sqrt(study.noise_variance(influence, expansion, dispersion))
            index[points] = np.clip(index[points], anchor - reach, anchor + reach)
        return target.link.mean(index)

    def rmse(self, target: Target, estimate: Floats) -> Floats:
        study, mse = self.study, np.empty(len(target.labels))
        for points, posterior in study.posteriors(target):
            own, at = target.at_dispersion(posterior.dispersion), posterior.for_prediction
            shrunk, gradient = study.index(own, at)[points], study.gradient(own, at)[points]
            variance = posterior.variance(gradient)
            if study.sandwich is not None:  # Scaled as the sandwich scales the anchor's variance.
                influence = correction(posterior, gradient).influence
                robust = study.noise_variance(influence, posterior.expansion, 1.0)
                variance *= robust / (posterior.dispersion * np.sum(influence**2, axis=1) + 1e-300)
            variance += nuisance_variance(study, own, at)[points]
            shift = estimate[points] - target.link.mean(shrunk)
            mse[points] = target.link.slope(shrunk) ** 2 * variance + shift**2
        return np.sqrt(mse)

    def coefficients(self, targets: Sequence[Target]) -> Floats:
        return self.study.posterior().for_prediction

    def importance(self, targets: Sequence[Target]) -> Floats:
        return self.study.posterior().ensemble.importance
