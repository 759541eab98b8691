"""Exponential weights along a path, and the Stein divergence of lasso-OLS's average."""

import numpy as np

from ficpy._arrays import Floats
from ficpy.risk.procedure import Procedure
from ficpy.risk.steps import Steps

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(3)
# Past these, the average on the grid is no longer close to the one under a continuous prior.
_MAX_LOG_SPACING = 0.05
_MAX_GAMMA = 0.5


def exponential_weights(criterion: Floats, gamma: float, prior: Floats) -> Floats:
    """``prior * exp(-gamma * criterion)``, summing to 1 over the last axis.

    An infinite `gamma` selects, and of tied thresholds takes the last.
    """
    allowed = np.where(prior > 0, criterion, np.inf)
    if gamma == np.inf:
        last = len(prior) - 1 - np.argmin(allowed[..., ::-1], axis=-1, keepdims=True)
        return (np.arange(len(prior)) == last).astype(float)
    excess = np.maximum(criterion - allowed.min(axis=-1, keepdims=True), 0)
    weights = prior * np.exp(-gamma * excess)
    return weights / weights.sum(axis=-1, keepdims=True)


def has_divergence(procedure: Procedure, gamma: float, prior: Floats) -> bool:
    """Whether `continuous_average` stands in for the average on the procedure's grid."""
    spacing = np.diff(np.log(procedure.thresholds))
    is_fine = np.count_nonzero(prior) >= 20 and spacing.max() <= _MAX_LOG_SPACING
    return procedure.method == "lasso_ols" and gamma <= _MAX_GAMMA and bool(is_fine)


def continuous_average(
    procedure: Procedure, steps: Steps, gamma: float, prior: Floats
) -> tuple[Floats, float]:
    """Lasso-OLS's average and its divergence in y, each threshold's prior spread over its cell.

    That prior makes the average continuous in y, so by Stein's lemma the divergence is unbiased
    for its degrees of freedom. The thresholds must rise.
    """
    sigma, bandwidth = procedure.sigma, procedure.bandwidth * procedure.sigma
    grid, at = np.log(procedure.thresholds), np.log(steps.breakpoints)
    middles = (grid[1:] + grid[:-1]) / 2
    cells = np.concatenate([[2 * grid[0] - middles[0]], middles, [2 * grid[-1] - middles[-1]]])
    inside = np.flatnonzero((at > cells[0]) & (at < cells[-1]))
    edges = np.union1d(cells, at[inside])
    half = np.diff(edges)[:, None] / 2
    nodes = (edges[:-1, None] + half * (1 + _NODES)).ravel()

    # The weight's density is needed at the nodes, and just above and below each breakpoint.
    t = np.concatenate([nodes, at[inside], at[inside]])
    segment = np.concatenate([np.searchsorted(-at, -nodes), inside, inside + 1])
    criterion = (steps.rss / sigma**2 + 2 * steps.size)[segment]
    criterion += 2 * steps.correction(np.exp(t), bandwidth)
    cell = np.clip(np.searchsorted(cells, t) - 1, 0, len(grid) - 1)
    density = exponential_weights(criterion, gamma, (prior / np.diff(cells))[cell])
    mass = density[: len(nodes)] * (half * _NODE_WEIGHTS).ravel()
    mass, (above, below) = mass / mass.sum(), density[len(nodes) :].reshape(2, -1) / mass.sum()
    segment = segment[: len(nodes)]

    fitted = steps.coefficients @ procedure.columns.vectors[steps.used] / sigma
    share = np.bincount(segment, mass, minlength=len(fitted))
    average, change = share @ fitted, np.diff(fitted, axis=0)
    gradients = change * (steps.jumps / np.einsum("ki,ki->k", change, change))[:, None]
    deviations = fitted - average
    moves = deviations @ gradients.T  # Each fit's deviation along each log breakpoint's gradient.
    slopes = steps.correction_slopes(np.exp(nodes), bandwidth)
    divergence = (
        share @ (steps.size + 2 * gamma * np.einsum("ki,ki->k", deviations, deviations))
        - 2 * gamma * mass @ np.einsum("tk,tk->t", slopes, moves[segment])
        + below @ moves[inside + 1, inside]
        - above @ moves[inside, inside]
    )
    return sigma * average, float(divergence)
