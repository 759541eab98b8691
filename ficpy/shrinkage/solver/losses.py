"""The losses, as functions of the linear predictor."""

import math

from ficpy._arrays import Floats
from ficpy._compile import kernel
from ficpy.hazards.kernel import Pools, evaluate
from ficpy.hazards.merges import Merges
from ficpy.shrinkage.families import BINOMIAL, GAUSSIAN


@kernel
def evaluate_loss(
    family: int, y: Floats, weights: Floats, eta: Floats, residual: Floats, curvature: Floats
) -> float:
    """Minus the weighted log-likelihood, up to a constant.

    Fills `residual` with minus its first derivative in `eta`, and `curvature` with its second.
    The solver tolerates a curvature that is only roughly right.
    """
    loss = 0.0
    if family == GAUSSIAN:
        for i in range(len(y)):
            residual[i] = weights[i] * (y[i] - eta[i])
            curvature[i] = weights[i]
            loss += 0.5 * residual[i] * (y[i] - eta[i])
        return loss
    for i in range(len(y)):
        if weights[i] == 0.0:  # A held-out row, whose prediction is free to overflow.
            residual[i] = curvature[i] = 0.0
            continue
        if family == BINOMIAL:
            odds = math.exp(-abs(eta[i]))
            likelier = 1.0 / (1.0 + odds)
            mean = likelier if eta[i] > 0.0 else odds * likelier
            variance = odds * likelier * likelier
            cumulant = max(eta[i], 0.0) - math.log(likelier)
        else:
            mean = variance = cumulant = math.exp(eta[i])
        residual[i] = weights[i] * (y[i] - mean)
        curvature[i] = weights[i] * variance
        loss += weights[i] * (cumulant - y[i] * eta[i])
    return loss


@kernel
def evaluate_cox_loss(
    merges: Merges,
    pools: Pools,
    y: Floats,
    weights: Floats,
    eta: Floats,
    residual: Floats,
    curvature: Floats,
) -> float:
    """As `evaluate_loss`. The Hessian is not diagonal: `curvature` bounds it, `pools` holds it."""
    loss, expected = evaluate(merges, weights, eta, pools), pools.expected
    for i in range(len(y)):
        residual[i], curvature[i] = weights[i] * y[i] - expected[i], expected[i]
    return loss
