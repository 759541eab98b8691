"""Exact search: every subset, or branch and bound."""

from collections.abc import Iterator

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._progress import with_progress
from ficpy.core.criterion import Criterion, Panel
from ficpy.core.layout import Subsets
from ficpy.core.objective import Objective

MAX_TERMS = 62  # A subset is the bits of one integer.
_BLOCK = 2**14
_STEPS_PER_CALL = 2**20  # Python regains control, and sees Ctrl-C, this often.


class Walk:
    """A depth-first walk that yields masks, and each focus's scores, in blocks of bounded size.

    Only subsets under one of the `thresholds` are yielded; the consumer may lower them between
    blocks. Pruning is for a single focus.
    """

    def __init__(self, panel: Panel, order: Ints, *, prune: bool, block: int) -> None:
        self.panel, self.order, self.prune, self.block = panel, order, prune, block
        self.thresholds = np.full(len(panel.omega), np.inf)
        self.steps = 0

    def __iter__(self) -> Iterator[tuple[Ints, Floats]]:
        return with_progress(self._blocks(), "Blocks of submodels")

    def _blocks(self) -> Iterator[tuple[Ints, Floats]]:
        from ficpy.search.tree_kernel import walk

        panel, first, n_foci = self.panel, self.panel.first, len(self.thresholds)
        layout, columns = first.layout.select(self.order), first.layout.columns(self.order)
        Z, omega = first.Z[:, columns], np.concatenate(panel.omega[:, :, columns])
        root = np.concatenate([Z.T @ Z, omega.T, first.scores[columns]], axis=1)
        depths = len(layout) + 1
        tableaux = np.empty((depths, *root.shape))
        mirrors = np.empty((depths if self.prune else 0, *root.shape))
        misses = np.empty((depths, *panel.targets.shape))
        tableaux[0], misses[0] = root, panel.targets
        if self.prune:
            q = len(root)
            mirrors[0] = np.linalg.solve(root[:, :q], np.hstack([np.eye(q), root[:, q:]]))
        v, state = np.zeros((depths, n_foci)), np.zeros((depths, 5), dtype=np.int64)
        needs = np.zeros(len(layout), dtype=np.int64)
        for term, parents in layout.parents.items():
            needs[term] = sum(1 << parent for parent in parents)
        constants = np.column_stack([panel.narrow_variance, panel.bias_offset, panel.tie_break])

        yield np.zeros(1, np.int64), panel.narrow_scores()[:, None]
        depth, max_steps = 0, _STEPS_PER_CALL // n_foci
        room = min(self.block, max_steps)
        while depth >= 0:
            masks, scores = np.empty(room, np.int64), np.empty((room, n_foci))
            depth, n_found, steps = walk(
                tableaux, mirrors, misses, v, state, depth, layout.starts, needs,
                first.max_columns, constants, float(first.bias_slope), self.thresholds,
                max_steps, masks, scores, n_foci > 1 or None,
                panel.targets[0].size > 1 or None,
            )  # fmt: skip
            self.steps += steps
            yield masks[:n_found], scores[:n_found].T


class Leaders:
    """The `top` least scores seen so far, or all of them. Scores may have a row for each focus."""

    def __init__(self, top: int | None) -> None:
        self.top = top
        self._masks: list[Ints] = []
        self._scores: list[Floats] = []
        self.worst: float | Floats = np.inf

    @property
    def masks(self) -> Ints:
        return np.concatenate(self._masks, axis=-1)

    @property
    def scores(self) -> Floats:
        return np.concatenate(self._scores, axis=-1)

    def offer(self, masks: Ints, scores: Floats) -> None:
        self._masks.append(np.broadcast_to(masks, scores.shape))
        self._scores.append(scores)
        if self.top is not None and sum(each.shape[-1] for each in self._scores) >= self.top:
            scores = self.scores
            kept = np.argpartition(scores, self.top - 1)[..., : self.top]
            self._masks = [np.take_along_axis(self.masks, kept, -1)]
            self._scores = [np.take_along_axis(scores, kept, -1)]
            self.worst = self._scores[0][..., -1]


def exhaustive(panel: Panel, order: Ints, top: int | None) -> Subsets:
    """The `top` best subsets of each focus in turn."""
    walk = Walk(panel, order, prune=False, block=max(4096, 4 * (top or _BLOCK)))
    leaders = Leaders(top)
    for block in walk:
        leaders.offer(*block)
        walk.thresholds[:] = leaders.worst
    return Subsets.from_masks(leaders.masks.ravel(), order)


def one_by_one(objective: Objective, terms: Ints, top: int | None) -> Subsets:
    """Every subset, for an objective that the sweep cannot carry."""
    leaders, parents = Leaders(top), objective.layout.select(terms).parents
    starts = range(0, 2 ** len(terms), _BLOCK)
    for start in with_progress(starts, "Blocks of submodels", len(starts)):
        masks = np.arange(start, min(start + _BLOCK, 2 ** len(terms)))
        for term, needed in parents.items():
            needs = sum(1 << parent for parent in needed)
            masks = masks[(masks >> term & 1 == 0) | (masks & needs == needs)]
        if masks.size:
            leaders.offer(masks, objective.ranking_scores(Subsets.from_masks(masks, terms)))
    return Subsets.from_masks(leaders.masks, terms)


def branch_and_bound(
    criterion: Criterion, terms: Ints, top: int, known: Floats, max_steps: float
) -> tuple[Subsets, int]:
    """The best subsets found within `max_steps`, and how many leading ones are proven.

    `known` holds the sorted scores of distinct subsets found by other means.
    """
    order = _branching_order(criterion, terms)
    walk = Walk(Panel([criterion]), order, prune=True, block=max(64, top))
    leaders, proven = Leaders(top), top
    best = known[0]
    cutoff = known[top - 1] if len(known) >= top else np.inf
    for masks, (scores,) in walk:
        leaders.offer(masks, scores)
        best = min(best, scores.min(initial=np.inf))
        if walk.steps > max_steps:
            proven = 0
            break
        if walk.steps > max_steps / 3:  # Save the rest of the budget for proving the winner.
            proven = 1
        walk.thresholds[0] = best if proven == 1 else np.minimum(cutoff, leaders.worst)
    return Subsets.from_masks(leaders.masks, order), proven


def _branching_order(criterion: Criterion, terms: Ints) -> Ints:
    """Terms that can move the bias or the variance most come first, each after its parents."""
    layout, columns = criterion.layout.select(terms), criterion.layout.columns(terms)
    inverse = np.linalg.inv(criterion.Z[:, columns].T @ criterion.Z[:, columns])
    priority = np.zeros(len(inverse))
    for sides in (criterion.omega.T[columns], criterion.scores[columns]):
        loss_if_dropped = np.sum((inverse @ sides) ** 2, axis=1) / np.diag(inverse)
        priority += loss_if_dropped / (loss_if_dropped.sum() or 1.0)
    ranked = np.argsort(-np.add.reduceat(priority, layout.starts[:-1]), kind="stable")
    order = dict.fromkeys(t for term in ranked.tolist() for t in layout.with_parents([term]))
    return terms[np.fromiter(order, dtype=np.int64)]
