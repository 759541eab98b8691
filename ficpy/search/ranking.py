"""Chooses a search, runs it and ranks what it found."""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.core.criterion import Criterion
from ficpy.core.layout import Subsets
from ficpy.errors import LimitError, NotIdentifiedError
from ficpy.search import tree
from ficpy.search.forward import forward

SEARCHES = ("auto", "exhaustive", "branch_and_bound", "forward")
MAX_EXHAUSTIVE_TERMS = 32
MAX_TERMS_FOR_ALL_ROWS = 22
_AUTO_EXHAUSTIVE_STEPS = 2**24
_AUTO_BOUND_STEPS = 4e7
_ASKED_BOUND_STEPS = 2e9


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranking:
    """Submodels, best first."""

    subsets: Subsets
    variance: Floats
    squared_bias: Floats
    """Not truncated at zero."""
    mse: Floats
    search: str
    n_proven: int
    """How many leading rows are certain to be the best of all submodels."""


def require_feasible(search: str, n_terms: int, top: int | None, full_rank: bool) -> None:
    """Refuse, before any work, a search that could not finish."""
    if (top is None or top > 2**MAX_TERMS_FOR_ALL_ROWS) and n_terms > MAX_TERMS_FOR_ALL_ROWS:
        raise LimitError(
            f"top={top} would list up to 2**{n_terms} submodels; the limit is "
            f"2**{MAX_TERMS_FOR_ALL_ROWS}. Ask for fewer rows, such as top=1000."
        )
    limits = {"exhaustive": MAX_EXHAUSTIVE_TERMS, "branch_and_bound": tree.MAX_TERMS}
    if n_terms > limits.get(search, n_terms):
        exact = search == "exhaustive" and n_terms <= tree.MAX_TERMS
        other = "'branch_and_bound', which is also exact" if exact else "'forward'"
        raise LimitError(
            f"search={search!r} takes at most {limits[search]} optional terms, and the formula "
            f"has {n_terms:,}. Use search={other}, or leave search at its default."
        )
    if search == "branch_and_bound" and not full_rank:
        raise NotIdentifiedError(
            "search='branch_and_bound' needs a wide model that can be fitted, and these data "
            "do not allow one. Leave search at its default."
        )


def rank(
    criterion: Criterion, *, search: str, top: int | None, full_rank: bool, n_foci: int = 1
) -> Ranking:
    """Rank for one of `n_foci` foci, which share the default's budget of work."""
    n_terms = len(criterion.layout)
    step_cost = 1 + (criterion.targets.size + sum(criterion.targets.shape) - 3) / 16
    max_steps = _ASKED_BOUND_STEPS / step_cost
    if search == "auto":
        max_steps = _AUTO_BOUND_STEPS / step_cost / np.sqrt(n_foci)
        if top is None or n_terms <= np.log2(_AUTO_EXHAUSTIVE_STEPS / step_cost / np.sqrt(n_foci)):
            search = "exhaustive"
        elif full_rank and n_terms <= (tree.MAX_TERMS if criterion.targets.size == 1 else 30):
            search = "branch_and_bound"
        else:
            search = "forward"

    if search == "exhaustive":
        subsets = tree.exhaustive(criterion, top)
        n_proven = len(subsets)
    else:
        top = top or 2**n_terms
        subsets, n_proven = forward(criterion, top), 0
        if full_rank and n_terms <= 2000:  # Forward steps can stall far from a good wide model.
            subsets = _union(subsets, Subsets.from_sets([range(n_terms)]))
        if search == "branch_and_bound":
            known = np.sort(criterion.ranking_scores(subsets))
            exact, n_proven = tree.branch_and_bound(criterion, top, known, max_steps)
            subsets = _union(subsets, exact)

    v, misfit = criterion.measure(subsets)
    mse = criterion.score(v, misfit)
    order = np.argsort(mse + criterion.tie_break * subsets.member.sum(axis=1), kind="stable")
    order = order[np.isfinite(mse[order])][:top]
    variance, squared_bias = criterion.parts(v[order], misfit[order])
    return Ranking(
        subsets=subsets[order],
        variance=variance,
        squared_bias=squared_bias,
        mse=np.maximum.accumulate(mse[order]),  # Ties differ by rounding, in any direction.
        search=search,
        n_proven=min(n_proven, len(order)),
    )


def _union(*found: Subsets) -> Subsets:
    sets = (tuple(subsets.terms[row].tolist()) for subsets in found for row in subsets.member)
    return Subsets.from_sets(dict.fromkeys(sets))
