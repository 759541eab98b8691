"""Chooses a search, runs it and ranks what it found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.criterion import Criterion, Panel
from ficpy.core.layout import Subsets
from ficpy.core.objective import Assessment, Objective
from ficpy.errors import LimitError, NotIdentifiedError, OptionError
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
    assessment: Assessment
    search: str
    n_proven: int
    """How many leading rows are certain to be the best of all submodels."""


def require_feasible(
    search: str, n_terms: int, top: int | None, *, full_rank: bool, is_plain: bool
) -> None:
    """Refuse, before any work, a search that could not finish."""
    most_rows = MAX_TERMS_FOR_ALL_ROWS
    if (top is None or top > 2**most_rows) and n_terms > most_rows:
        raise LimitError(
            f"top={top} would list up to 2**{n_terms} submodels; the limit is 2**{most_rows}. "
            "Ask for fewer rows, such as top=1000."
        )
    if search == "branch_and_bound" and not is_plain:
        raise OptionError(
            "search='branch_and_bound' has a bound only for the default criterion, loss and "
            "covariance. Leave search at its default."
        )
    limits = {
        "exhaustive": MAX_EXHAUSTIVE_TERMS if is_plain else most_rows,
        "branch_and_bound": tree.MAX_TERMS,
    }
    if n_terms > limits.get(search, n_terms):
        exact = is_plain and full_rank and search == "exhaustive" and n_terms <= tree.MAX_TERMS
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
    objectives: Sequence[Objective],
    terms: Ints,
    *,
    search: str,
    top: int | None,
    full_rank: bool,
    n_foci: int,
) -> Iterator[Ranking]:
    """Rank the subsets of `terms` for some of `n_foci` foci, which share the default's budget.

    The objectives must be `alike`.
    """
    plain = [each for each in objectives if isinstance(each, Criterion)]
    shape = plain[0].targets.shape if plain else None
    step_cost = 1 + (shape[0] * shape[1] + sum(shape) - 3) / 16 if shape else 1000
    max_steps = _ASKED_BOUND_STEPS / step_cost
    if search == "auto":
        share = step_cost * np.sqrt(n_foci)
        max_steps = _AUTO_BOUND_STEPS / share
        if top is None or len(terms) <= np.log2(_AUTO_EXHAUSTIVE_STEPS / share):
            search = "exhaustive"
        elif plain and full_rank and len(terms) <= (tree.MAX_TERMS if step_cost == 1 else 30):
            search = "branch_and_bound"
        else:
            search = "forward"

    if search == "exhaustive" and plain:
        panel = Panel(plain)
        subsets = tree.exhaustive(panel, terms, top)
        yield from _sorted(
            subsets, panel.assess(subsets), panel.tie_break, search, top, len(subsets)
        )
        return
    for objective in objectives:
        subsets, n_proven = _search_alone(objective, terms, search, top, full_rank, max_steps)
        tie_break = np.array([objective.tie_break])
        yield from _sorted(subsets, objective.assess(subsets), tie_break, search, top, n_proven)


def alike(first: Objective, second: Objective) -> bool:
    """Whether one walk can serve both."""
    return (
        isinstance(first, Criterion)
        and isinstance(second, Criterion)
        and first.Z is second.Z
        and first.responses is second.responses
        and len(first.layout) <= MAX_EXHAUSTIVE_TERMS
    )


def _search_alone(
    objective: Objective, terms: Ints, search: str, top: int | None, full_rank: bool, steps: float
) -> tuple[Subsets, int]:
    """The subsets found, and how many of the best are proven."""
    if search == "exhaustive":
        subsets = tree.one_by_one(objective, terms, top)
        return subsets, len(subsets)
    top = top or 2 ** len(terms)
    subsets = forward(objective, terms, top)
    if full_rank and len(terms) <= 2000:  # Forward steps can stall far from a good wide model.
        subsets = _union(subsets, Subsets.from_sets([terms]))
    if isinstance(objective, Criterion) and search == "branch_and_bound":
        known = np.sort(objective.ranking_scores(subsets))
        exact, n_proven = tree.branch_and_bound(objective, terms, top, known, steps)
        return _union(subsets, exact), n_proven
    return subsets, 0


def _sorted(
    subsets: Subsets,
    found: Assessment,
    tie_break: Floats,
    search: str,
    top: int | None,
    n_proven: int,
) -> Iterator[Ranking]:
    """Each focus, with its entry of `tie_break`, owns an equal run of the rows."""
    runs = np.arange(len(subsets)).reshape(len(tie_break), -1)
    scores = found.loss[runs] + tie_break[:, None] * subsets.member.sum(axis=1)[runs]
    orders = runs[:, :1] + np.argsort(scores, kind="stable")
    for order, n_fitted in zip(orders, np.isfinite(scores).sum(axis=1).tolist(), strict=True):
        rows = order[:n_fitted][:top]
        yield Ranking(
            subsets=subsets[rows],
            assessment=found[rows],
            search=search,
            n_proven=min(n_proven, len(rows)),
        )


def _union(*found: Subsets) -> Subsets:
    sets = (tuple(subsets.terms[row].tolist()) for subsets in found for row in subsets.member)
    return Subsets.from_sets(dict.fromkeys(sets))
