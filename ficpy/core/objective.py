"""What a search minimises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.layout import Layout, Subsets


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """One entry for each submodel."""

    variance: Floats
    squared_bias: Floats
    """Not truncated at zero; infinite for a submodel that cannot be fitted."""
    other_loss: Floats | None = None
    lambdas: Floats | None = None
    """The best penalty, where submodels are penalised."""
    mean_bias: Floats | None = None
    """Submodel minus reference, where the objective has it at hand."""

    @property
    def mse(self) -> Floats:
        return self.variance + np.maximum(self.squared_bias, 0)

    @property
    def loss(self) -> Floats:
        return self.mse if self.other_loss is None else self.other_loss

    def __getitem__(self, rows: Ints | slice) -> "Assessment":
        return Assessment(**{k: v[rows] for k, v in vars(self).items() if v is not None})


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective(ABC):
    layout: Layout
    resolution: float = 0.0
    """Relative differences in the loss below this are the ensemble's sampling noise."""

    @abstractmethod
    def assess(self, subsets: Subsets) -> Assessment: ...

    @property
    @abstractmethod
    def tie_break(self) -> float:
        """The charge for each term, so that the smaller of two tied submodels wins."""

    def ranking_scores(self, subsets: Subsets) -> Floats:
        """The losses with their charge for size."""
        return self.assess(subsets).loss + self.tie_break * subsets.member.sum(axis=1)
