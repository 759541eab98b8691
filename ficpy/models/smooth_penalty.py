"""Fits under the paper's penalty (4): ``lambda * sum(sqrt(gamma**2 + epsilon))``."""

import numpy as np
from scipy.linalg.lapack import dposv

from ficpy._arrays import Floats, Ints
from ficpy.core.experiment import Experiment
from ficpy.models.fit import Fit

EPSILON = 1e-10
_MAX_STEPS = 200
_MAX_EXPANSIONS = 50


def smooth_lasso(Z: Floats, y: Floats, level: float, epsilon: float, start: Floats) -> Floats:
    """Minimise ``|y - Z gamma|**2 / 2 + level * sum(sqrt(gamma**2 + epsilon))``.

    Plain Newton steps crawl when epsilon is tiny. Carrying the penalty's slope as a variable of
    its own (Chan, Golub and Mulet 1999) needs a dozen or two, whatever epsilon is.
    """
    r, q = Z.shape
    gram = Z.T @ Z if q <= r else None
    floor = 1e-9 * np.einsum("ij,ij->", Z, Z) / max(q, 1)
    gamma, slope = start, np.zeros(q)

    def objective(point: Floats) -> float:
        return float(np.sum((y - Z @ point) ** 2) / 2 + level * np.sqrt(point**2 + epsilon).sum())

    value, tolerance = objective(gamma), 1e-9 * np.abs(y @ Z).max(initial=0)
    for _ in range(_MAX_STEPS):
        psi = np.sqrt(gamma**2 + epsilon)
        descent = (y - Z @ gamma) @ Z - level * gamma / psi
        if np.abs(descent).max(initial=0) <= tolerance:
            break
        give = (1 - slope * gamma / psi) / psi
        curvature = level * give + floor
        if gram is None:  # Woodbury's identity keeps the system as small as the rows.
            scaled = Z / curvature
            inner = dposv(scaled @ Z.T + np.eye(r), scaled @ descent)[1]
            step = descent / curvature - inner @ scaled
        else:
            step = dposv(gram + np.diag(curvature), descent)[1]
        slope = np.clip(gamma / psi + give * step, -1, 1)
        length = 1.0
        while (trial := objective(gamma + length * step)) > value * (1 + 1e-14) and length > 1e-9:
            length /= 2
        gamma, value = gamma + length * step, trial
    return gamma


def penalised_fit(
    fit: Fit, columns: Ints, level: float, dispersion: float, unit: float, start: Floats
) -> Floats:
    """All working coefficients, with only these optional `columns` free to leave zero.

    The penalty is on ``gamma / unit``, and is taken from the log likelihood.
    """
    point, experiment = start, fit.experiment
    for _ in range(_MAX_EXPANSIONS):
        if not fit.model.is_quadratic:
            experiment = Experiment.of(
                fit.model.expand(point), fit.layout, np.arange(fit.n_protected)
            )
        gamma = np.zeros(len(experiment.optional))
        gamma[columns] = smooth_lasso(
            experiment.Z[:, columns],
            experiment.y,
            level * dispersion / unit,
            EPSILON * unit**2,
            point[experiment.optional[columns]],
        )
        point, distance = fit.model.step_towards(point, experiment.coefficients(gamma))
        if distance < 1e-7:
            break
    return point
