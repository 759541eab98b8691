"""Objectives that need more than two numbers per submodel, so no sweep or bound serves them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from ficpy._arrays import Floats
from ficpy.core.criterion import Criterion
from ficpy.core.layout import Subsets
from ficpy.core.objective import Assessment, Objective


@dataclass(frozen=True, eq=False, kw_only=True)
class SandwichCriterion(Objective):
    """The mean squared error when the noise has covariance ``noise @ noise.T``.

    A submodel's error is ``narrow - w @ noise`` with ``w = Z_S inverse(M_SS) omega_S``. Its
    variance no longer grows with the subset.
    """

    plain: Criterion
    noise: Floats
    narrow: Floats
    """(parts, sources of noise), like `wide`."""
    wide: Floats | None
    """The wide model's ``w @ noise``, if the bias is measured against it."""
    nuisance_variance: float

    @property
    def tie_break(self) -> float:
        return self.plain.tie_break

    def assess(self, subsets: Subsets) -> Assessment:
        plain = self.plain
        columns = plain.layout.columns(subsets.terms)
        scores = plain.Z[:, columns].T @ self.noise
        variance, squared_bias = np.empty((2, len(subsets)))
        for rows, a, _, misfit in plain.solutions(subsets, extra_cells=self.narrow.size):
            errors = np.tensordot(a, scores, axes=(1, 0))
            variance[rows] = np.sum((self.narrow - errors) ** 2, axis=(1, 2))
            squared_bias[rows] = misfit + (
                plain.bias_offset
                if self.wide is None
                else -np.sum((self.wide - errors) ** 2, axis=(1, 2))
            )
        return Assessment(variance=variance + self.nuisance_variance, squared_bias=squared_bias)


@dataclass(frozen=True, eq=False, kw_only=True)
class OtherLoss(Objective):
    """A loss that follows from the normal limit of each submodel's error."""

    inner: Objective
    loss: Callable[[Subsets, Assessment], Floats]
    scale: float

    @property
    def tie_break(self) -> float:
        return 1e-11 * self.scale

    def assess(self, subsets: Subsets) -> Assessment:
        found = self.inner.assess(subsets)
        with np.errstate(all="ignore"):
            loss = np.where(np.isfinite(found.squared_bias), self.loss(subsets, found), np.inf)
        return replace(found, other_loss=loss)


def absolute_error(bias: Floats, sd: Floats) -> Floats:
    """``E|N(bias, sd**2)|``."""
    z = np.abs(bias) / np.maximum(sd, 1e-300)
    return np.abs(bias) * (2 * ndtr(z) - 1) + sd * np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2)


def error_rate(margin: float, bias: Floats, sd: Floats) -> Floats:
    """The chance that ``N(margin + bias, sd**2)`` has another sign than `margin`.

    This is the criterion of Claeskens, Croux and Van Kerckhoven (2006).
    """
    return ndtr(-np.copysign(1, margin) * (margin + bias) / np.maximum(sd, 1e-300))
