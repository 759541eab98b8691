"""The weights with the least estimated mean squared error for the focus."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ficpy._arrays import Floats
from ficpy.averaging.mixtures import Mixture, mix
from ficpy.averaging.simplex import least_on_simplex
from ficpy.averaging.subset_weights import MAX_LISTED_TERMS, SubsetWeighting
from ficpy.core.criterion import Criterion, Panel
from ficpy.core.layout import Subsets
from ficpy.errors import OptionError
from ficpy.focus.base import Target
from ficpy.search.ranking import rank
from ficpy.search.tree import exhaustive
from ficpy.study.risks import risks

_LEADERS = 256
_MAX_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Optimal(SubsetWeighting):
    _latest: dict[Target, list[tuple[Mixture, float]]] = field(default_factory=dict, repr=False)

    description = "average with the least estimated error"

    def __post_init__(self) -> None:
        if self.study.sandwich is not None:
            raise OptionError(
                f"The {self.description} needs the model's own covariance, not a sandwich. Use "
                "weights='adaptive', the default."
            )

    def mixtures(self, target: Target) -> Iterator[tuple[slice, Mixture]]:
        solved = self._solved(target)
        return ((slice(point, point + 1), mixture) for point, (mixture, _) in enumerate(solved))

    def rmse(self, target: Target, estimate: Floats) -> Floats:
        return np.sqrt([mse for _, mse in self._solved(target)])

    def _solved(self, target: Target) -> list[tuple[Mixture, float]]:
        if (solved := self._latest.get(target)) is None:
            solved = []
            for risk in risks(self.study, target):
                subsets = self._candidates(risk.criterion, len(target.labels))
                weights, mse = optimal_weights(risk.criterion, subsets)
                solved.append((mix(self.study, subsets, weights, risk.experiment), mse))
            self._latest.clear()
            self._latest[target] = solved
        return solved

    def _candidates(self, criterion: Criterion, n_foci: int) -> Subsets:
        """All subsets, or else the criterion's leaders with the narrow and the wide model."""
        terms, full_rank = self.study.candidates, self.study.candidates_are_independent
        cells = len(criterion.omega) * len(criterion.Z)
        if len(terms) <= MAX_LISTED_TERMS and cells * 2 ** len(terms) <= _MAX_CELLS:
            return exhaustive(Panel([criterion]), terms, None)
        top = int(np.clip(_MAX_CELLS // cells, 8, _LEADERS))
        (found,) = rank(
            [criterion], terms, search="auto", top=top, full_rank=full_rank, n_foci=n_foci
        )
        sets = [tuple(found.subsets.terms[row].tolist()) for row in found.subsets.member]
        ends = [(), tuple(terms.tolist())] if full_rank else [()]
        return Subsets.from_sets(dict.fromkeys([*sets, *ends]))


def optimal_weights(criterion: Criterion, subsets: Subsets) -> tuple[Floats, float]:
    """Minimise the criterion over averages of `subsets`; return the weights and that least value.

    An average's influence vector a is the average of the submodels' own, so its variance |a|**2
    holds their covariances. Against the wide fit the noise in the squared bias is |a - a_wide|**2,
    which is ``|a|**2 - 2 w @ v + v_wide``. The score is thus the larger of two convex quadratics
    in w: the variance, and the variance plus the untruncated squared bias.
    """
    from scipy.optimize import brentq

    from ficpy.core.subset_solver import solve_subsets

    columns, member = subsets.by_column(criterion.layout)
    basis, Z = np.linalg.qr(criterion.Z[:, columns])
    loadings = solve_subsets(Z.T @ Z, criterion.omega[:, columns].T, member)[0]
    influence = loadings.transpose(0, 2, 1) @ Z.T
    misses = criterion.targets - influence @ (basis.T @ criterion.responses)
    influence, misses = (a.reshape(len(subsets), -1) for a in (influence, misses))
    v, slope = np.einsum("sd,sd->s", influence, influence), criterion.bias_slope

    def solve(share: float) -> Floats:
        """Count this `share` of the squared bias."""
        points = np.hstack([np.sqrt(1 - share * slope) * influence, np.sqrt(share) * misses])
        return least_on_simplex(points, share * slope * v)

    def squared_bias(weights: Floats) -> float:
        noise = slope * (2 * weights @ v - np.sum((weights @ influence) ** 2))
        return float(criterion.bias_offset + noise + np.sum((weights @ misses) ** 2))

    # By duality the least of the larger is the largest, over the share, of the least of the mix.
    tried: list[Floats] = []

    def bias_at(share: float) -> float:
        tried.append(solve(share))
        return squared_bias(tried[-1])

    share = 1 - 1e-9 * slope  # A trace of the variance picks among weights that tie without it.
    if slope and bias_at(0.0) > 0 and bias_at(share) < 0:
        brentq(bias_at, 0.0, share, xtol=1e-12, rtol=1e-9, disp=False)
    elif not slope:
        bias_at(share)
    scores = [np.sum((w @ influence) ** 2) + max(squared_bias(w), 0) for w in tried]
    return tried[int(np.argmin(scores))], criterion.narrow_variance + float(min(scores))
