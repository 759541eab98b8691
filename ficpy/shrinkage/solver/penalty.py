"""One piecewise quadratic penalty, with the lasso, ridge, SCAD and MCP as special cases.

In the size t = |b| of a coefficient its slope is ``l1`` up to ``t = knee * l1``, then falls at the
rate ``concavity`` until it is zero; ``l2 * t`` is added throughout.
"""

import math
from typing import NamedTuple

from ficpy._compile import kernel


class Shape(NamedTuple):
    """The penalty at one lambda. A column's penalty factor multiplies `l1` and `l2`."""

    l1: float
    l2: float
    knee: float
    concavity: float


@kernel
def penalty_value(shape: Shape, factor: float, size: float) -> float:
    l1 = shape.l1 * factor
    ridge = 0.5 * shape.l2 * factor * size * size
    knee = shape.knee * l1
    if shape.concavity == 0.0 or size <= knee:
        return l1 * size + ridge
    bent = min(size - knee, l1 / shape.concavity)
    return l1 * (knee + bent) - 0.5 * shape.concavity * bent * bent + ridge


@kernel
def penalty_slope(shape: Shape, factor: float, size: float) -> float:
    l1 = shape.l1 * factor
    relief = shape.concavity * max(size - shape.knee * l1, 0.0)
    return max(l1 - relief, 0.0) + shape.l2 * factor * size


@kernel
def penalty_piece(shape: Shape, factor: float, size: float) -> tuple[float, float, float]:
    """The ends of the quadratic piece that holds `size`, and the second derivative on it."""
    l1, l2 = shape.l1 * factor, shape.l2 * factor
    if l1 == 0.0:
        return -math.inf, math.inf, l2
    if shape.concavity == 0.0:
        return 0.0, math.inf, l2
    knee = shape.knee * l1
    flat = knee + l1 / shape.concavity
    if size <= knee:
        return 0.0, knee, l2
    if size <= flat:
        return knee, flat, l2 - shape.concavity
    return flat, math.inf, l2


@kernel
def shrink(shape: Shape, factor: float, target: float, curvature: float) -> float:
    """Minimise ``curvature * b**2 / 2 - target * b`` plus the penalty, if that sum is convex."""
    l1 = shape.l1 * factor
    excess = abs(target) - l1
    if excess <= 0.0:
        return 0.0
    curvature += shape.l2 * factor
    size = excess / curvature
    if size > shape.knee * l1:
        bent = (excess - shape.concavity * shape.knee * l1) / (curvature - shape.concavity)
        size = min(bent, abs(target) / curvature)
    return math.copysign(size, target)
