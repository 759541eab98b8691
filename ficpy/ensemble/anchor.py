"""A nearly unbiased estimate that holds the average in check and carries its interval."""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.ensemble.posterior import Posterior

_RIDGE = 0.1  # Times the number of columns, on columns of unit mean square.
# The ensemble's own spread is too small where it has missed something. So allow also for small
# effects that make up this share of the background, and for one of this t-value where it would
# hurt the focus most.
_HIDDEN_SHARE = 0.3
_HIDDEN_T = 2.0
_MAX_GAIN = 4.0  # Limits the anchor's step where the fit has flattened the likelihood.


@dataclass(frozen=True, eq=False)
class Correction:
    """Undoes the ensemble's shrinkage in every direction that the data reach."""

    shift: Floats
    """From the ensemble's estimate to the anchor."""
    w: Floats
    influence: Floats
    """What multiplies the expansion's response in the anchor."""


def correction(posterior: Posterior, gradient: Floats) -> Correction:
    """With ``w = inverse(ZZ' + ridge) Z omega``, the shift is ``-w'(y - Z gamma)``."""
    experiment, steady, ensemble = posterior.experiment, posterior.steady, posterior.ensemble
    narrow, omega = experiment.loadings(gradient)
    ridge = _RIDGE * max(1, omega.shape[1]) * ensemble.scale**2 / steady.n_free
    if steady is not experiment:
        omega = steady.loadings(gradient)[1]
    w = omega @ steady.Z.T @ np.linalg.inv(steady.row_products + ridge * np.eye(len(steady.Z)))
    if steady is not experiment:  # The same combination of columns, under the real weights.
        gain = float(np.trace(steady.row_products) / (np.sum(experiment.Z**2) + 1e-300))
        w = (omega - w @ steady.Z) @ experiment.Z.T * (min(gain, _MAX_GAIN) / ridge)
    residual = experiment.y - experiment.Z @ ensemble.mean
    return Correction(-w @ residual, w, experiment.influence(narrow, w))


def bias_allowance(posterior: Posterior, gradient: Floats, found: Correction) -> Floats:
    """A variance for what the anchor still misses, as no row of Z reaches all of omega."""
    experiment, ensemble = posterior.experiment, posterior.ensemble
    narrow, omega = experiment.loadings(gradient)
    unreached = omega - found.w @ experiment.Z
    spread = np.einsum("ij,ij->i", unreached, unreached) / max(1, omega.shape[1])
    peak = np.max(unreached**2, axis=1, initial=0)
    hidden = _HIDDEN_SHARE * experiment.n_free * spread + _HIDDEN_T**2 * peak
    variance = ensemble.variance(unreached) + hidden * ensemble.background / ensemble.scale**2
    if posterior.confounding_slack:  # An effect's bias is at most the product of two fits' errors.
        errors = posterior.confounding_slack * ensemble.variance(experiment.Z).sum()
        variance += errors * np.sum(narrow**2, axis=1)
    return variance
