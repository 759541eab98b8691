"""A nearly unbiased estimate that holds the average in check and carries its interval."""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.ensemble.posterior import Posterior

_RIDGE = 0.1  # Times the number of columns, on columns of unit mean square.


@dataclass(frozen=True, eq=False)
class Correction:
    """Undoes the ensemble's shrinkage in every direction that the data reach."""

    shift: Floats
    """From the ensemble's estimate to the anchor."""
    shift_sd: Floats
    influence: Floats


def correction(posterior: Posterior, gradient: Floats) -> Correction:
    """With ``w = inverse(ZZ' + ridge) Z omega``, the shift is ``-w'(y - Z gamma)``."""
    experiment, ensemble = posterior.experiment, posterior.ensemble
    omega = experiment.loadings(gradient)[1]
    n_forced = ensemble.directions.shape[1]
    ridge = _RIDGE * max(1, omega.shape[1]) / experiment.n_free
    rotated = ensemble.rotated[n_forced:]
    gram = rotated.T @ rotated if n_forced else np.diag(ensemble.spectrum)
    solved = np.linalg.solve(gram + ridge * np.eye(len(gram)), (omega @ rotated).T).T
    influence = solved @ ensemble.rotation.T / ensemble.scale
    residual = experiment.y - experiment.Z @ ensemble.mean
    sd = np.sqrt(posterior.dispersion * np.einsum("ij,ij->i", influence, influence))
    return Correction(-influence @ residual, sd, influence)


def anchor_variance(posterior: Posterior, gradient: Floats, found: Correction) -> Floats:
    """The anchor's noise, and an allowance for the part of omega that no row of Z reaches."""
    experiment, ensemble = posterior.experiment, posterior.ensemble
    narrow, omega = experiment.loadings(gradient)
    unreached = omega - found.influence @ experiment.Z
    # As if twice all the variation in y were signal, spread evenly over the columns.
    level = 2 * (experiment.y @ experiment.y) / (max(1, omega.shape[1]) * ensemble.scale**2)
    even = level * np.einsum("ij,ij->i", unreached, unreached)
    noise = posterior.dispersion * np.sum(narrow**2, axis=1) + found.shift_sd**2
    return noise + np.maximum(even, ensemble.variance(unreached))
