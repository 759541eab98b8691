"""Quadratic programmes over weights that are not negative and sum to 1."""

import numpy as np

from ficpy._arrays import Floats

_STIFFNESS = 1e-2  # Of the proximal term: smaller converges faster and loses more digits.
_MAX_ROUNDS = 30


def least_on_simplex(points: Floats, costs: Floats | None = None) -> Floats:
    """The w that minimises ``|w @ points|**2 + 2 * w @ costs``.

    Candidates far outnumber their dimensions, so the Hessian is singular and is never formed.
    """
    if points.shape[1] > len(points):
        points = np.asarray(np.linalg.qr(points.T, mode="r")).T
    spread = 0.0 if costs is None else float(np.ptp(costs))
    if costs is None or spread <= 1e-14 * np.einsum("sd,sd->s", points, points).min():
        return _nearest(points)
    # One more coordinate squares to the linear term, a constant, and a slight pull towards the
    # last round's cost. That pull vanishes as the rounds settle.
    level = costs[np.argmin(np.einsum("sd,sd->s", points, points) + 2 * costs)]
    pull = _STIFFNESS / np.sqrt(spread)
    for _ in range(_MAX_ROUNDS):
        weights = _nearest(np.column_stack([points, pull * (costs - level) + 1 / pull]))
        level, previous = weights @ costs, level
        if abs(level - previous) <= 1e-7 * spread:
            break
    return weights


def _nearest(points: Floats) -> Floats:
    """Non-negative least squares with a row for the sum gives these weights times a constant."""
    from scipy.optimize import lsq_linear, nnls

    lengths = np.sqrt(np.einsum("sd,sd->s", points, points))
    if lengths.min() == 0:
        return (np.arange(len(points)) == np.argmin(lengths)).astype(float)
    system = np.vstack([points.T / lengths.min(), np.ones(len(points))])
    wanted = np.append(np.zeros(points.shape[1]), 1.0)
    try:
        weights = nnls(system, wanted, maxiter=100 * (len(system) + 10))[0]
    except RuntimeError:  # SciPy 1.13's solver squares the condition number, and can cycle.
        weights = lsq_linear(system, wanted, (0, np.inf), method="bvls", tol=1e-15).x
    weights[weights < 1e-12 * weights.max()] = 0
    return weights / weights.sum()
