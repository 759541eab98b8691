"""Forward selection with swaps, for more terms than an exact search can take."""

import heapq

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.criterion import Criterion
from ficpy.core.layout import Subsets
from ficpy.core.objective import Objective
from ficpy.search.extensions import ColumnUpdates

_PATIENCE = 3  # Additions to try past the best subset so far.
_SWAP_FLOPS = 2e10
_BATCH = 128

Subset = frozenset[int]


def forward(criterion: Objective, terms: Ints, top: int) -> Subsets:
    """The `top` best subsets met on the way to a local minimum.

    A term must gain more than the criterion's resolution, or the search would chase noise
    with ever larger subsets.
    """
    search = _Search(criterion, terms, top)
    best, best_score = search.grow(frozenset(), np.inf)
    search.flops = 0.0
    while search.flops < _SWAP_FLOPS:
        start, start_score = best, best_score
        for term in search.weakest_first(start):
            if term in best and search.flops < _SWAP_FLOPS and search.can_drop(best, term):
                for subset, score in search.visit(best - {term}):
                    if score < best_score - criterion.tie_break / 2:
                        best, best_score = subset, score
        best, best_score = search.grow(best, best_score)
        if best_score >= start_score * (1 - criterion.resolution):
            break
    return Subsets.from_sets(heapq.nsmallest(top, search.seen, key=search.seen.__getitem__))


class _Search:
    def __init__(self, criterion: Objective, terms: Ints, top: int) -> None:
        self.criterion, self.top, self.layout = criterion, top, criterion.layout
        self.seen: dict[Subset, float] = {}
        self.flops = 0.0
        self._allowed = np.isin(np.arange(len(self.layout)), terms)
        self._updates = ColumnUpdates(criterion) if isinstance(criterion, Criterion) else None
        self._visits: dict[Subset, list[tuple[Subset, float]]] = {}

    def grow(self, subset: Subset, best_score: float) -> tuple[Subset, float]:
        best, resolution, idle = subset, self.criterion.resolution, 0
        while idle < (1 if resolution else _PATIENCE):
            reached = self.visit(subset)
            idle += 1
            for candidate, score in reached:
                if score < best_score * (1 - resolution):
                    best, best_score, idle = candidate, score, 0
            if len(reached) == 1:
                break
            subset = reached[1][0]
        return best, best_score

    def weakest_first(self, subset: Subset) -> list[int]:
        """Its terms by what dropping each would cost, which their order in the data cannot sway."""
        terms = np.array(sorted(subset), dtype=np.int64)
        if not terms.size:
            return []
        costs = self.criterion.ranking_scores(Subsets(terms, ~np.eye(len(terms), dtype=bool)))
        return list(terms[np.argsort(costs, kind="stable")].tolist())

    def can_drop(self, subset: Subset, term: int) -> bool:
        return all(term not in self.layout.parents.get(other, ()) for other in subset)

    def visit(self, subset: Subset) -> list[tuple[Subset, float]]:
        """Score `subset` and all its extensions; return it and, if there is one, the best."""
        if subset not in self._visits:
            own, scores = self._extensions(subset)
            self.seen[subset] = own
            count = min(self.top, len(scores))
            leaders = np.argpartition(scores, count - 1)[:count]
            leaders = leaders[np.argsort(scores[leaders], kind="stable")]
            reached = [
                (self._extended(subset, term), float(scores[term]))
                for term in leaders[np.isfinite(scores[leaders])].tolist()
            ]
            self.seen.update(reached)
            self._visits[subset] = [(subset, own), *reached[:1]]
        return self._visits[subset]

    def _extended(self, subset: Subset, term: int) -> Subset:
        return subset.union((term,), self.layout.parents.get(term, ()))

    def _extensions(self, subset: Subset) -> tuple[float, Floats]:
        """The score of `subset`, and of its extension by each term (infinite if not allowed)."""
        criterion, layout = self.criterion, self.layout
        terms = np.array(sorted(subset), dtype=np.int64)
        is_open, scores = self._allowed.copy(), np.full(len(layout), np.inf)
        is_open[terms] = False
        singly = is_open.copy()  # Those that no rank-one update covers.
        if self._updates is None:
            own = float(criterion.ranking_scores(Subsets.from_sets([subset]))[0])
        else:
            own, by_column = self._updates.scores(layout.columns(terms))
            own += criterion.tie_break * len(subset)
            scores[is_open] = by_column[layout.starts[:-1]][is_open]
            scores += criterion.tie_break * (len(subset) + 1)
            lacking = [t for t, parents in layout.parents.items() if not subset.issuperset(parents)]
            singly &= (layout.widths > 1) | np.isin(np.arange(len(layout)), lacking)
            self.flops += 4.0 * self._updates.criterion.Z.size * (len(terms) + 1)
        pending = np.flatnonzero(singly).tolist()
        for batch in (pending[start : start + _BATCH] for start in range(0, len(pending), _BATCH)):
            subsets = Subsets.from_sets(self._extended(subset, term) for term in batch)
            scores[batch] = criterion.ranking_scores(subsets)
        self.flops += len(pending) * (1e5 + 10.0 * len(terms) ** 3)
        return own, scores
