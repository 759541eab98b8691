"""Ranked submodels as a table, with their refitted estimates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

import numpy as np
import pandas as pd

from ficpy._arrays import Bools, Floats
from ficpy._progress import with_progress
from ficpy.core.experiment import Experiment
from ficpy.core.layout import Subsets
from ficpy.focus.base import Target
from ficpy.models.smooth_penalty import penalised_fit
from ficpy.search.ranking import Ranking, rank
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection, goals, penalty_scale

_CELLS_PER_REFIT = 2**22


@dataclass(frozen=True, eq=False)
class RankedPoint:
    target: Target
    point: int
    ranking: Ranking
    raw_bias: Floats
    experiment: Experiment


def rank_points(study: Study, targets: Sequence[Target], selection: Selection) -> list[RankedPoint]:
    ranked, n_foci = [], sum(len(target.labels) for target in targets)
    for target in targets:
        for point, goal in enumerate(
            with_progress(goals(study, target, selection), "Focus points", len(target.labels))
        ):
            found = rank(
                goal.objective,
                goal.terms,
                search=selection.search,
                top=selection.top,
                full_rank=study.candidates_are_independent,
                n_foci=n_foci,
            )
            if goal.risk is None:
                bias, experiment = found.assessment.mean_bias, study.fit.experiment
            else:
                bias, experiment = goal.risk.raw_bias(found.subsets), goal.risk.experiment
            ranked.append(RankedPoint(target, point, found, np.asarray(bias), experiment))
    return ranked


def ranking_table(
    study: Study, ranked: Sequence[RankedPoint], rows: int | None = None
) -> tuple[pd.DataFrame, int]:
    """The first `rows` of each ranking, and how many of their refits have no finite maximum."""
    shown = [point.ranking.subsets[:rows] for point in ranked]
    found = [point.ranking.assessment[:rows] for point in ranked]
    extra = {}
    if found[0].lambdas is None:
        estimates, n_unbounded = _refitted(study, ranked, shown)
    else:
        estimates, n_unbounded = [_penalised_refits(study, point, rows) for point in ranked], 0
        extra["lambda"] = np.concatenate([np.asarray(each.lambdas) for each in found])
    # Tied submodels differ by rounding, in any direction.
    losses = np.concatenate([np.maximum.accumulate(each.loss) for each in found])
    mse = losses
    if found[0].other_loss is not None:
        mse, extra["loss"] = np.concatenate([each.mse for each in found]), losses
    size = np.sqrt(np.maximum(np.concatenate([each.squared_bias for each in found]), 0))
    labels = pd.Series([point.target.labels[point.point] for point in ranked])
    table = pd.DataFrame(
        {
            "focus": labels.repeat(list(map(len, shown))).reset_index(drop=True),
            "terms": [terms for subsets in shown for terms in term_labels(study, subsets)],
            "estimate": np.concatenate(estimates),
            "bias": np.copysign(size, np.concatenate([p.raw_bias[:rows] for p in ranked])) + 0.0,
            "std_error": np.sqrt(np.concatenate([each.variance for each in found])),
            "rmse": np.sqrt(mse),
            "rank": np.concatenate([np.arange(1, len(subsets) + 1) for subsets in shown]),
            **extra,
        }
    )
    return table, n_unbounded


def extreme_rows(study: Study, selection: Selection, ranked: RankedPoint) -> dict[str, pd.Series]:
    """The rows that the narrow and wide models would have in `tidy`, however far down."""
    rows = {}
    goal = next(islice(goals(study, ranked.target, selection), ranked.point, None))
    terms = np.arange(len(study.optional_terms))
    sets = {"narrow": terms[:0]} | ({} if study.fit.wide is None else {"wide": terms})
    for name, kept in sets.items():
        subsets = Subsets.from_sets([kept])
        found = goal.objective.assess(subsets)
        alone = Ranking(subsets=subsets, assessment=found, search=ranked.ranking.search, n_proven=0)
        point = replace(ranked, ranking=alone, raw_bias=np.zeros(1))
        rows[name] = ranking_table(study, [point])[0].iloc[0][["estimate", "rmse"]]
    return {name: row.astype(float) for name, row in rows.items()}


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
    step = _CELLS_PER_REFIT // len(study.design.names)
    if not study.fit.model.is_quadratic:  # About a second's work, so that progress can show.
        step = min(step, max(16, 4 * _CELLS_PER_REFIT // len(study.design.matrix)))
    n_unbounded = 0
    for group in groups.values():
        distinct, places = _distinct_rows(np.vstack([shown[i].member for i in group]))
        places_by_point = np.split(places, np.cumsum([len(shown[i]) for i in group])[:-1])
        starts = range(0, len(distinct), step)
        for start in with_progress(starts, "Refits", len(starts)):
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


def _penalised_refits(study: Study, ranked: RankedPoint, rows: int | None) -> Floats:
    fit, subsets = study.fit, ranked.ranking.subsets[:rows]
    columns, member = subsets.by_column(fit.experiment.layout)
    levels, scale = np.asarray(ranked.ranking.assessment.lambdas), penalty_scale(fit)
    fits = [
        penalised_fit(fit, columns[has], level, *scale, fit.narrow)
        for has, level in zip(member, levels, strict=False)
    ]
    point = slice(ranked.point, ranked.point + 1)
    return ranked.target.values(study.design_coefficients(np.array(fits)), point)[:, 0]


def _distinct_rows(member: Bools) -> tuple[Bools, np.ndarray]:
    packed = np.packbits(np.column_stack([member, np.ones(len(member), dtype=bool)]), axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return member[first], places
