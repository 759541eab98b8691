"""What the rest of ficpy needs from a model class, and the linear model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy.core.experiment import Expansion
from ficpy.models.family import Family, Sample
from ficpy.models.newton import Fits

FAR = 1e14


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A deviance over the working columns."""

    family: Family
    sample: Sample

    is_quadratic: ClassVar[bool]

    @abstractmethod
    def expand(self, coefficients: Floats, reach: float = FAR) -> Expansion:
        """The score is exact. A row that pulls its log mean further than `reach` is given more
        curvature, as the quadratic would otherwise promise a far better fit than it can give."""

    @abstractmethod
    def fit(self, columns: Ints, start: Floats | None = None) -> Fits:
        """One model on these columns. Coefficients, here and below, cover `columns` only."""

    @abstractmethod
    def refine(self, columns: Ints, member: Bools, start: Floats, safe: Floats) -> Fits:
        """Exact fits of submodels, from their fits in an expansion. All contain `safe`."""

    @abstractmethod
    def information(self, columns: Ints, coefficients: Floats) -> Floats:
        """At each row of `coefficients`; a single matrix if it does not depend on them."""

    @abstractmethod
    def pearson(self, coefficients: Floats) -> float: ...

    @abstractmethod
    def column_information(self, coefficients: Floats) -> float:
        """The information in a typical working column."""

    @abstractmethod
    def row_scores(self, matrix: Floats, coefficients: Floats) -> tuple[Floats, Floats | None]:
        """Each row's part of the score, and its weight in the information if it has one."""

    def overdispersion_statistic(self, coefficients: Floats) -> float:
        """Chi-squared on the residual degrees of freedom if the dispersion is 1."""
        return self.pearson(coefficients)

    def steady_expansion(self, narrow: Floats) -> Expansion:
        """One whose information owes next to nothing to the response."""
        return self.expand(narrow)

    def bias_reduced(self, wide: Floats, dispersion: float) -> Floats:
        """The wide fit, less the bias that grows with its number of columns."""
        return wide

    def calibrated(self, coefficients: Floats, adjusted: bool = False) -> "Model":
        """With the family's own shape parameter, if it has one, estimated at these coefficients.

        If `adjusted`, it allows for their having been fitted to the same rows.
        """
        return self

    def step_towards(self, start: Floats, goal: Floats) -> tuple[Floats, float]:
        """The next point to expand at, and how far the expansion has to move."""
        return goal, 0.0


def limited_step(
    start: Floats, goal: Floats, change: Floats, weights: Floats, limit: float
) -> tuple[Floats, float]:
    """Go only so far that no row's `change` passes `limit`. Also give its root mean square."""
    fraction = min(1.0, limit / max(float(np.abs(change).max()), 1e-300))
    return start + fraction * (goal - start), float(np.sqrt(np.average(change**2, weights=weights)))


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearModel(Model):
    """Least squares. It keeps the compressed data alone, so its size does not grow with n."""

    expansion: Expansion
    total_weight: float

    is_quadratic = True

    def expand(self, coefficients: Floats, reach: float = FAR) -> Expansion:
        return self.expansion

    def fit(self, columns: Ints, start: Floats | None = None) -> Fits:
        basis, root = np.linalg.qr(self.expansion.root[:, columns])
        return self._fits(columns, np.linalg.solve(root, basis.T @ self.expansion.response)[None])

    def refine(self, columns: Ints, member: Bools, start: Floats, safe: Floats) -> Fits:
        return self._fits(columns, start)

    def information(self, columns: Ints, coefficients: Floats) -> Floats:
        root = self.expansion.root[:, columns]
        return root.T @ root

    def pearson(self, coefficients: Floats) -> float:
        return float(self._fits(slice(None), coefficients[None]).deviance[0])

    def column_information(self, coefficients: Floats) -> float:
        return self.total_weight

    def row_scores(self, matrix: Floats, coefficients: Floats) -> tuple[Floats, Floats | None]:
        sample = self.sample
        residuals = sample.y - sample.offset - matrix @ coefficients
        return matrix * (sample.weights * residuals)[:, None], sample.weights

    def with_least_noise(self) -> "LinearModel":
        """For an exact fit: a residual just above rounding, so that risks and weights exist."""
        root, response = self.expansion.root, self.expansion.response
        response = np.append(response, 1e-11 * np.linalg.norm(response))
        padded = replace(self.expansion, root=np.pad(root, ((0, 1), (0, 0))), response=response)
        return replace(self, expansion=padded)

    def _fits(self, columns: Ints | slice, coefficients: Floats) -> Fits:
        residuals = self.expansion.response - coefficients @ self.expansion.root[:, columns].T
        deviance = np.einsum("ij,ij->i", residuals, residuals)
        return Fits(coefficients, deviance, np.ones(len(coefficients), dtype=bool))
