"""The default: the ensemble's estimate, held within reach of a nearly unbiased anchor."""

from collections.abc import Sequence

import numpy as np

from ficpy._arrays import Floats
from ficpy.averaging.base import Weighting
from ficpy.averaging.interval import wide_estimate
from ficpy.ensemble.anchor import correction
from ficpy.focus.base import Target

_GUARD = 2.5  # Standard errors. Much less would hand the anchor's noise to the estimate.


class Adaptive(Weighting):
    description = "adaptive average of penalised submodels"

    def estimate(self, target: Target) -> Floats:
        study, wide = self.study, self.study.fit.wide
        index = np.empty(len(target.labels))
        unbiased = None if wide is None else wide_estimate(study, target, wide)
        for points, posterior in study.posteriors(target):
            own = study.index(target, posterior.coefficients)[points]
            if unbiased is None:
                found = correction(
                    posterior, study.gradient(target, posterior.coefficients)[points]
                )
                anchor, sd = own + found.shift, found.shift_sd
            else:
                anchor, sd = (
                    unbiased[0][points],
                    np.sqrt(posterior.dispersion * unbiased[1][points]),
                )
            index[points] = np.clip(own, anchor - _GUARD * sd, anchor + _GUARD * sd)
        return target.link.mean(index)

    def rmse(self, target: Target, estimate: Floats) -> Floats:
        study, mse = self.study, np.empty(len(target.labels))
        for points, posterior in study.posteriors(target):
            own = study.index(target, posterior.coefficients)[points]
            variance = posterior.variance(study.gradient(target, posterior.coefficients)[points])
            guard_shift = estimate[points] - target.link.mean(own)
            mse[points] = target.link.slope(own) ** 2 * variance + guard_shift**2
        return np.sqrt(mse)

    def coefficients(self, targets: Sequence[Target]) -> Floats:
        return self.study.posterior().coefficients

    def importance(self, targets: Sequence[Target]) -> Floats:
        return self.study.posterior().ensemble.importance
