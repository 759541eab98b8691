"""Averages of fits that are shrunk or searched for, and so have no error of their own to add up."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.averaging.adaptive import Adaptive
from ficpy.averaging.base import Weighting
from ficpy.averaging.mixtures import heaviest_first, weighted_values
from ficpy.core.layout import Subsets
from ficpy.focus.base import Target
from ficpy.study.fitted import Study


@dataclass(frozen=True, eq=False, kw_only=True)
class Members:
    """One row for each fit that has weight, heaviest first."""

    coefficients: Floats
    weights: Floats
    subsets: Subsets
    """The optional terms that each fit uses."""
    details: Mapping[str, np.ndarray]
    """What tells the fits apart, as columns of a table."""

    @classmethod
    def of(
        cls, study: Study, coefficients: Floats, weights: Floats, details: Mapping[str, np.ndarray]
    ) -> "Members":
        order, experiment = heaviest_first(weights), study.fit.experiment
        coefficients = coefficients[order]
        is_used = coefficients[:, experiment.optional] != 0
        member = np.logical_or.reduceat(is_used, experiment.layout.starts[:-1], axis=1)
        return cls(
            coefficients=coefficients,
            weights=weights[order],
            subsets=Subsets(np.arange(member.shape[1]), member),
            details={name: values[order] for name, values in details.items()},
        )


class Blend(Weighting):
    """The same weights serve every focus."""

    @property
    @abstractmethod
    def members(self) -> Members: ...

    def estimate(self, target: Target) -> Floats:
        return weighted_values(self.study, target, self.members.weights, self.members.coefficients)

    def rmse(self, target: Target, estimate: Floats) -> Floats:
        """The ensemble's expected squared error, which it can give for any estimate."""
        return Adaptive(self.study).rmse(target, estimate)

    def coefficients(self, targets: Sequence[Target]) -> Floats:
        return self.members.weights @ self.members.coefficients

    def importance(self, targets: Sequence[Target]) -> Floats:
        return np.minimum(self.members.weights @ self.members.subsets.member, 1)
