"""The estimated mean squared error of a focus, as a function of the submodel."""

from collections.abc import Iterator, Sequence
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
        return _assessment(self.narrow_variance, self.bias_offset, self.bias_slope, v, misfit).mse

    def assess(self, subsets: Subsets) -> Assessment:
        return Panel([self]).assess(subsets)

    def added_variance(self, subsets: Subsets) -> Floats:
        """Each subset's v."""
        return np.concatenate([v for _, _, v, _ in self.solutions(subsets)])

    def solutions(
        self, subsets: Subsets, extra_cells: int = 0
    ) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """In batches of bounded size: the rows, their a, v and misfit (infinite if no fit)."""
        found = self.solve_for(self.omega[None], self.targets[None], subsets, extra_cells)
        return (batch[:4] for batch in found)

    def solve_for(
        self, omega: Floats, targets: Floats, subsets: Subsets, extra_cells: int = 0
    ) -> Iterator[tuple[slice, Floats, Floats, Floats, Floats]]:
        """`solutions` and the misses, for a stack of foci that each own an equal run of rows."""
        from ficpy.core.subset_solver import solve_subsets

        columns, member = subsets.by_column(self.layout)
        Z, omega, scores = self.Z[:, columns], omega[:, :, columns].mT, self.scores[columns]
        gram, owners = Z.T @ Z, np.arange(len(omega)).repeat(len(subsets) // len(omega))
        step = max(1, _CELLS_PER_BATCH // (omega[0].size + targets[0].size + extra_cells))
        for rows in (slice(start, start + step) for start in range(0, len(subsets), step)):
            own = owners[rows] if len(omega) > 1 else slice(None)
            sides = omega[own]
            a, singular = solve_subsets(gram, sides, member[rows])
            v = np.maximum(np.einsum("...jl,...jl->...", a, sides), 0)
            reached = a.mT.reshape(len(a) * a.shape[2], -1) @ scores
            misses = targets[own] - reached.reshape(len(a), *targets.shape[1:])
            unfit = singular | (member[rows].sum(axis=1) > self.max_columns)
            distance = np.where(unfit, np.inf, np.einsum("slh,slh->s", misses, misses))
            yield rows, a, v, distance, misses


class Panel:
    """The criteria of foci with the same Z and responses, stacked for one pass to serve all."""

    def __init__(self, criteria: Sequence[Criterion]) -> None:
        self.criteria, self.first = criteria, criteria[0]
        self.omega = np.array([each.omega for each in criteria])
        self.targets = np.array([each.targets for each in criteria])
        self.narrow_variance = np.array([each.narrow_variance for each in criteria])
        self.bias_offset = np.array([each.bias_offset for each in criteria])

    @cached_property
    def tie_break(self) -> Floats:
        return np.array([each.tie_break for each in self.criteria])

    def narrow_scores(self) -> Floats:
        misfit, v = np.sum(self.targets**2, axis=(1, 2)), np.zeros(1)
        return _assessment(self.narrow_variance, self.bias_offset, 0.0, v, misfit).mse

    def assess(self, subsets: Subsets) -> Assessment:
        """Each focus, in turn, owns an equal run of the rows."""
        v, misfit, bias = np.empty((3, len(subsets)))
        for rows, _, added, distance, misses in self.first.solve_for(
            self.omega, self.targets, subsets
        ):
            v[rows], misfit[rows], bias[rows] = added, distance, misses[:, 0, 0]
        run = len(subsets) // len(self.criteria)
        constants = self.narrow_variance.repeat(run), self.bias_offset.repeat(run)
        is_pooled = self.omega.shape[1] > 1
        return _assessment(
            *constants, self.first.bias_slope, v, misfit, None if is_pooled else bias
        )


def _assessment(
    narrow_variance: float | Floats,
    offset: float | Floats,
    slope: float,
    v: Floats,
    misfit: Floats,
    bias: Floats | None = None,
) -> Assessment:
    return Assessment(
        variance=narrow_variance + v, squared_bias=offset + slope * v + misfit, mean_bias=bias
    )
