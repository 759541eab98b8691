"""Expectation propagation (Minka 2001) for binary rows, with the ensemble as the prior.

Near separation a binary likelihood is flat on one side, which no expansion at a point can
express. So each row gets the quadratic that leaves its linear predictor the same mean and
variance as its likelihood would.
"""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.core.experiment import Expansion
from ficpy.models.glm import GeneralisedModel

_NODES = 32
_LEAST_LEFT = 0.1  # A mixture can be wider than its own sites allow, which needs this floor.
_DAMPING = 0.6


@dataclass(frozen=True, eq=False)
class Sites:
    """Each row's quadratic: its weight, and that times its working response."""

    model: GeneralisedModel
    weight: Floats
    pull: Floats
    new_row_variance: float = 0.0
    """Of a typical row's linear predictor, given only the other rows."""

    @property
    def expansion(self) -> Expansion:
        return self.model.weighted_expansion(self.weight, self.pull)

    @property
    def attenuation(self) -> float:
        """How much averaging over normal doubt flattens the link's curve (MacKay 1992)."""
        link = self.model.family.link
        steepness = 2 * np.pi * link.slope(link.eta(np.array(0.5))) ** 2
        return float(1 / np.sqrt(1 + steepness * self.new_row_variance))

    def refined(self, coefficients: Floats, variance: Floats, dispersion: float) -> "Sites":
        """Given the mean coefficients, and each linear predictor's variance, under these sites."""
        model, own = self.model, self.weight / dispersion
        mean = model.matrix @ coefficients
        left_out = variance / np.maximum(1 - own * variance, _LEAST_LEFT) + 1e-12
        center = mean + left_out * (own * mean - self.pull / dispersion)

        nodes, masses = np.polynomial.hermite_e.hermegauss(_NODES)
        grid = center + np.sqrt(left_out) * nodes[:, None]
        losses = model.row_losses(grid) / dispersion
        tilted = masses[:, None] * np.exp(losses.min(axis=0) - losses)
        tilted /= tilted.sum(axis=0)
        first = np.sum(tilted * grid, axis=0)
        second = np.sum(tilted * (grid - first) ** 2, axis=0) + 1e-300

        cases = model.sample.weights
        weight = np.clip((1 / second - 1 / left_out) * dispersion, 1e-4 * cases, cases)
        pull = weight * first + (first - center) / left_out * dispersion
        return Sites(
            model,
            self.weight + _DAMPING * (weight - self.weight),
            self.pull + _DAMPING * (pull - self.pull),
            float(np.median(left_out)),
        )
