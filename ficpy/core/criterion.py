"""The estimated mean squared error of a focus, as a function of the submodel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Floats
from ficpy.core.layout import Subsets
from ficpy.core.objective import Assessment, Objective

_CELLS_PER_BATCH = 2**21


@dataclass(frozen=True, eq=False, kw_only=True)
class Criterion(Objective):
    """With ``M = Z'Z`` and ``a = inverse(M[S, S]) @ omega[:, S].T``, a subset S has

        variance = narrow_variance + v,   v = trace(omega[:, S] @ a)
        bias**2  = bias_offset + bias_slope * v + |targets - a' Z[:, S]' responses|**2

    and its score is ``variance + max(0, bias**2)``. The rows of `omega` are the pooled focus
    points. Against the wide fit, `responses` is y and the offset and slope remove the noise
    in the squared bias. Against the ensemble, `responses` factors its second moments.
    """

    Z: Floats
    omega: Floats
    responses: Floats
    targets: Floats
    narrow_variance: float
    bias_offset: float
    bias_slope: float
    max_columns: int
    """Of Z, that a submodel may have."""

    @cached_property
    def scores(self) -> Floats:
        """``Z' responses``."""
        return self.Z.T @ self.responses

    @cached_property
    def tie_break(self) -> float:
        return 1e-11 * (
            self.narrow_variance
            + float(np.vdot(self.omega, self.omega) / np.einsum("ij,ij->", self.Z, self.Z))
        )

    def score(self, v: Floats, misfit: Floats) -> Floats:
        return self._assessment(v, misfit).mse

    def assess(self, subsets: Subsets) -> Assessment:
        return self._assessment(*self.measure(subsets))

    def measure(self, subsets: Subsets) -> tuple[Floats, Floats]:
        """Each subset's v and squared distance from the targets (infinite if it has no fit)."""
        v, misfit = np.empty((2, len(subsets)))
        for rows, _, added, distance in self.solutions(subsets):
            v[rows], misfit[rows] = added, distance
        return v, misfit

    def solutions(
        self, subsets: Subsets, extra_cells: int = 0
    ) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """In batches of bounded size: the rows, their a, v and squared distance."""
        from ficpy.core.subset_solver import solve_subsets

        columns, member = subsets.by_column(self.layout)
        Z, omega, scores = self.Z[:, columns], self.omega[:, columns].T, self.scores[columns]
        gram = Z.T @ Z
        step = max(1, _CELLS_PER_BATCH // (omega.size + self.targets.size + extra_cells))
        for rows in (slice(start, start + step) for start in range(0, len(subsets), step)):
            a, singular = solve_subsets(gram, omega, member[rows])
            v = np.maximum(a.reshape(len(a), omega.size) @ omega.ravel(), 0)
            misses = self.targets - (a.mT.reshape(len(a) * len(self.omega), -1) @ scores).reshape(
                len(a), *self.targets.shape
            )
            unfit = singular | (member[rows].sum(axis=1) > self.max_columns)
            yield rows, a, v, np.where(unfit, np.inf, np.einsum("slh,slh->s", misses, misses))

    def _assessment(self, v: Floats, misfit: Floats) -> Assessment:
        squared_bias = self.bias_offset + self.bias_slope * v + misfit
        return Assessment(variance=self.narrow_variance + v, squared_bias=squared_bias)
