"""Ranked submodels as a table, with their refitted estimates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from ficpy._arrays import Bools, Floats
from ficpy.core.experiment import Experiment
from ficpy.core.layout import Subsets
from ficpy.focus.base import Target
from ficpy.search.ranking import Ranking, rank
from ficpy.study.fitted import Study
from ficpy.study.risks import Risk, risks

_CELLS_PER_REFIT = 2**22


@dataclass(frozen=True, eq=False)
class RankedPoint:
    target: Target
    point: int
    ranking: Ranking
    raw_bias: Floats
    experiment: Experiment


def rank_points(
    study: Study, targets: Sequence[Target], search: str, top: int | None
) -> list[RankedPoint]:
    n_foci, full_rank = sum(len(t.labels) for t in targets), study.fit.wide is not None
    ranked = []
    for target in targets:
        pending: list[Risk] = risks(study, target)[::-1]
        for point in range(len(pending)):
            risk = pending.pop()  # Each criterion caches arrays as large as Z, so let it go.
            found = rank(risk.criterion, search=search, top=top, full_rank=full_rank, n_foci=n_foci)
            bias = risk.raw_bias(found.subsets)
            ranked.append(RankedPoint(target, point, found, bias, risk.experiment))
    return ranked


def ranking_table(
    study: Study, ranked: Sequence[RankedPoint], rows: int | None = None
) -> tuple[pd.DataFrame, int]:
    """The first `rows` of each ranking, and how many of their refits have no finite maximum."""
    shown = [point.ranking.subsets[:rows] for point in ranked]
    estimates, n_unbounded = _refitted(study, ranked, shown)

    def stacked(arrays: list[Floats]) -> Floats:
        return np.concatenate([array[:rows] for array in arrays])

    squared_bias = np.maximum(stacked([point.ranking.squared_bias for point in ranked]), 0)
    labels = pd.Series([point.target.labels[point.point] for point in ranked])
    table = pd.DataFrame(
        {
            "focus": labels.repeat(list(map(len, shown))).reset_index(drop=True),
            "terms": [terms for subsets in shown for terms in term_labels(study, subsets)],
            "estimate": np.concatenate(estimates),
            "bias": np.copysign(np.sqrt(squared_bias), stacked([p.raw_bias for p in ranked])) + 0.0,
            "std_error": np.sqrt(stacked([point.ranking.variance for point in ranked])),
            "rmse": np.sqrt(stacked([point.ranking.mse for point in ranked])),
            "rank": np.concatenate([np.arange(1, len(subsets) + 1) for subsets in shown]),
        }
    )
    return table, n_unbounded


def term_labels(study: Study, subsets: Subsets) -> list[tuple[str, ...]]:
    """Each submodel's optional terms, as and in the order written."""
    terms = study.optional_terms[subsets.terms]
    order = np.argsort(study.design.written_order[terms])
    labels = [study.design.labels[term] for term in terms[order]]
    return [tuple(compress(labels, row)) for row in subsets.member[:, order].tolist()]


def _refitted(
    study: Study, ranked: Sequence[RankedPoint], shown: Sequence[Subsets]
) -> tuple[list[Floats], int]:
    """A submodel that several points list is fitted once."""
    groups = defaultdict(list)
    for i, subsets in enumerate(shown):
        groups[subsets.terms.tobytes()].append(i)
    estimates = [np.empty(len(subsets)) for subsets in shown]
    n_unbounded, step = 0, max(1, _CELLS_PER_REFIT // len(study.design.names))
    for group in groups.values():
        distinct, places = _distinct_rows(np.vstack([shown[i].member for i in group]))
        places_by_point = np.split(places, np.cumsum([len(shown[i]) for i in group])[:-1])
        for start in range(0, len(distinct), step):
            subsets = Subsets(shown[group[0]].terms, distinct[start : start + step])
            fits = study.fit.refit(ranked[group[0]].experiment, subsets)
            n_unbounded += int(np.sum(~fits.converged))
            coefficients = study.design_coefficients(fits.coefficients)
            for i, wanted in zip(group, places_by_point, strict=True):
                here = (wanted >= start) & (wanted < start + step)
                if here.any():
                    point = slice(ranked[i].point, ranked[i].point + 1)
                    values = ranked[i].target.values(coefficients[wanted[here] - start], point)
                    estimates[i][here] = values[:, 0]
    return estimates, n_unbounded


def _distinct_rows(member: Bools) -> tuple[Bools, np.ndarray]:
    packed = np.packbits(np.column_stack([member, np.ones(len(member), dtype=bool)]), axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return member[first], places
