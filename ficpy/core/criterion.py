"""The estimated mean squared error of a focus, as a function of the submodel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Floats
from ficpy.core.layout import Layout, Subsets

_CELLS_PER_BATCH = 2**21


@dataclass(frozen=True, eq=False, kw_only=True)
class Criterion:
    """With ``M = Z'Z`` and ``a = inverse(M[S, S]) @ omega[:, S].T``, a subset S has

        variance = narrow_variance + v,   v = trace(omega[:, S] @ a)
        bias**2  = bias_offset + bias_slope * v + |targets - a' Z[:, S]' responses|**2

    and its score is ``variance + max(0, bias**2)``. The rows of `omega` are the pooled focus
    points. Against the wide fit, `responses` is y and the offset and slope remove the noise
    in the squared bias. Against the ensemble, `responses` factors its second moments.
    """

    Z: Floats
    layout: Layout
    omega: Floats
    responses: Floats
    targets: Floats
    narrow_variance: float
    bias_offset: float
    bias_slope: float
    max_columns: int
    """Of Z, that a submodel may have."""
    resolution: float = 0.0
    """Relative differences in the score below this are the ensemble's sampling noise."""

    @cached_property
    def scores(self) -> Floats:
        """``Z' responses``."""
        return self.Z.T @ self.responses

    @cached_property
    def tie_break(self) -> float:
        """The charge for each term, so that the smaller of two tied submodels wins."""
        return 1e-11 * (self.narrow_variance + float(np.sum(self.omega**2) / np.sum(self.Z**2)))

    def parts(self, v: Floats, misfit: Floats) -> tuple[Floats, Floats]:
        """The variance and the untruncated squared bias."""
        return self.narrow_variance + v, self.bias_offset + self.bias_slope * v + misfit

    def score(self, v: Floats, misfit: Floats) -> Floats:
        variance, squared_bias = self.parts(v, misfit)
        return variance + np.maximum(squared_bias, 0)

    def ranking_scores(self, subsets: Subsets) -> Floats:
        """The scores with their charge for size."""
        return self.score(*self.measure(subsets)) + self.tie_break * subsets.member.sum(axis=1)

    def measure(self, subsets: Subsets) -> tuple[Floats, Floats]:
        """Each subset's v and squared distance from the targets (infinite if it has no fit)."""
        from ficpy.core.subset_solver import solve_subsets

        columns, member = subsets.by_column(self.layout)
        Z, omega, scores = self.Z[:, columns], self.omega[:, columns].T, self.scores[columns]
        gram = Z.T @ Z
        v, misfit = np.empty((2, len(subsets)))
        step = max(1, _CELLS_PER_BATCH // (omega.size + self.targets.size))
        for start in range(0, len(subsets), step):
            rows = slice(start, start + step)
            a, singular = solve_subsets(gram, omega, member[rows])
            v[rows] = a.reshape(len(a), omega.size) @ omega.ravel()
            misses = self.targets - np.tensordot(a, scores, axes=(1, 0))
            unfit = singular | (member[rows].sum(axis=1) > self.max_columns)
            misfit[rows] = np.where(unfit, np.inf, np.einsum("slh,slh->s", misses, misses))
        return np.maximum(v, 0), misfit
