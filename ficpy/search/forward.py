"""Forward selection with swaps, for more terms than an exact search can take."""

import heapq

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.criterion import Criterion
from ficpy.core.layout import Subsets

_PATIENCE = 3  # Additions to try past the best subset so far.
_SWAP_FLOPS = 2e10
_BATCH = 64

Subset = frozenset[int]


def forward(criterion: Criterion, top: int) -> Subsets:
    """The `top` best subsets met on the way to a local minimum.

    A term must gain more than the criterion's resolution, or the search would chase noise
    with ever larger subsets.
    """
    search = _Search(criterion, top)
    best, best_score = search.grow(frozenset(), np.inf)
    search.flops = 0.0
    while search.flops < _SWAP_FLOPS:
        start, start_score = best, best_score
        for term in search.canonical(start):
            if term in best and search.flops < _SWAP_FLOPS and search.can_drop(best, term):
                for subset, score in search.visit(best - {term}):
                    if score < best_score - criterion.tie_break / 2:
                        best, best_score = subset, score
        best, best_score = search.grow(best, best_score)
        if best_score >= start_score * (1 - criterion.resolution):
            break
    return Subsets.from_sets(heapq.nsmallest(top, search.seen, key=search.seen.__getitem__))


class _Search:
    def __init__(self, criterion: Criterion, top: int) -> None:
        self.criterion, self.top, self.layout = criterion, top, criterion.layout
        self.seen: dict[Subset, float] = {}
        self.flops = 0.0
        self._norms = np.einsum("ij,ij->j", criterion.Z, criterion.Z)
        self._score_norms = np.einsum("jh,jh->j", criterion.scores, criterion.scores)
        self._products = np.empty((0, criterion.Z.shape[1]))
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

    def canonical(self, subset: Subset) -> list[int]:
        """Its terms in an order that does not depend on the order of the user's columns."""
        first = self.layout.starts
        return sorted(subset, key=lambda t: self._score_norms[first[t] : first[t + 1]].sum())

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
        own, by_column = self._one_more_column(layout.columns(terms))
        charge = criterion.tie_break * len(subset)
        scores = by_column[layout.starts[:-1]] + charge + criterion.tie_break
        several = {*np.flatnonzero(layout.widths > 1).tolist()}
        several.update(t for t, parents in layout.parents.items() if not subset.issuperset(parents))
        compound = sorted(several - subset)
        for start in range(0, len(compound), _BATCH):
            batch = compound[start : start + _BATCH]
            subsets = Subsets.from_sets(self._extended(subset, term) for term in batch)
            scores[batch] = criterion.ranking_scores(subsets)
        scores[terms] = np.inf
        return own + charge, scores

    def _one_more_column(self, columns: Ints) -> tuple[float, Floats]:
        """Rank-one updates of the criterion for every column at once."""
        criterion = self.criterion
        Z, responses = criterion.Z, criterion.responses
        basis, root = np.linalg.qr(Z[:, columns])
        influence = np.linalg.solve(root.T, criterion.omega[:, columns].T).T
        projected = basis.T @ responses
        misses = criterion.targets - influence @ projected
        v, misfit = np.sum(influence**2), np.sum(misses**2)
        own = float(criterion.score(v, misfit))
        if len(columns) >= criterion.max_columns:
            return own, np.full(Z.shape[1], np.inf)

        # Each column's residual on the subset enters only through these few products with Z.
        k, n_points = len(columns), len(misses)
        left = responses - basis @ projected
        shared = (projected @ projected.T) @ basis.T - 2 * projected @ responses.T
        probes = np.vstack([basis.T, shared, misses @ left.T, influence @ basis.T])
        products = np.matmul(probes, Z, out=self._workspace(len(probes)))
        along, shared, pull, explained = np.split(products, [k, 2 * k, 2 * k + n_points])
        norms = self._norms - np.einsum("kj,kj->j", along, along)
        score_norms = self._score_norms + np.einsum("kj,kj->j", along, shared)
        usable = norms > 1e-9 * self._norms
        omega = criterion.omega - explained
        step = omega / np.where(usable, norms, np.inf)
        new_misfit = misfit + np.sum(step * (step * score_norms - 2 * pull), axis=0)
        scores = criterion.score(v + np.sum(step * omega, axis=0), np.maximum(new_misfit, 0))
        self.flops += 4.0 * Z.size * (len(columns) + len(omega))
        return own, np.where(usable, scores, np.inf)

    def _workspace(self, n_rows: int) -> Floats:
        """Reused, as fresh memory of this size costs more than the product that fills it."""
        if n_rows > len(self._products):
            self._products = np.empty((2 * n_rows, self._products.shape[1]))
        return self._products[:n_rows]
