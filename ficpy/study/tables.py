"""Ranked submodels as a table, with their refitted estimates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice

import numpy as np
import pandas as pd

from ficpy._arrays import Bools, Floats, Ints
from ficpy._progress import with_progress
from ficpy.core.experiment import Experiment
from ficpy.core.layout import Subsets
from ficpy.focus.base import Target
from ficpy.models.smooth_penalty import penalised_fit
from ficpy.search.ranking import Ranking, alike, rank
from ficpy.study.fitted import Study
from ficpy.study.objectives import Goal, Selection, goals, penalty_scale
from ficpy.study.refits import refit_batches

_POINTS_PER_WALK, _ROWS_PER_WALK = 32, 2**20


@dataclass(frozen=True, eq=False)
class RankedPoint:
    target: Target
    point: int
    ranking: Ranking
    raw_bias: Floats
    experiment: Experiment


def rank_points(study: Study, targets: Sequence[Target], selection: Selection) -> list[RankedPoint]:
    n_foci = sum(len(target.labels) for target in targets)
    n_rows = selection.top or 2 ** len(study.candidates)
    size = min(_POINTS_PER_WALK, _ROWS_PER_WALK // n_rows)

    def ranked(batch: list[Goal]) -> Iterator[tuple[Ranking, Floats, Experiment]]:
        rankings = rank(
            [goal.objective for goal in batch],
            batch[0].terms,
            search=selection.search,
            top=selection.top,
            full_rank=study.candidates_are_independent,
            n_foci=n_foci,
        )
        for goal, found in zip(batch, rankings, strict=True):
            bias, risk = found.assessment.mean_bias, goal.risk
            if bias is None and risk is not None:
                bias = risk.raw_bias(found.subsets)
            yield found, np.asarray(bias), (risk or study.fit).experiment

    points = (
        RankedPoint(target, point, *found)
        for target in targets
        for point, found in enumerate(
            chain.from_iterable(map(ranked, _batches(goals(study, target, selection), size)))
        )
    )
    return list(with_progress(points, "Focus points", n_foci))


def _batches(pending: Iterator[Goal], size: int) -> Iterator[list[Goal]]:
    """Runs of goals that can share a search."""
    batch: list[Goal] = []
    for goal in pending:
        if batch and (len(batch) >= size or not alike(batch[0].objective, goal.objective)):
            yield batch
            batch = []
        batch.append(goal)
    yield batch


def ranking_table(
    study: Study, ranked: Sequence[RankedPoint], rows: int | None = None
) -> tuple[pd.DataFrame, int]:
    """The first `rows` of each ranking, and how many of their refits have no finite maximum."""
    shown = [point.ranking.subsets[:rows] for point in ranked]
    found = [point.ranking.assessment[:rows] for point in ranked]
    estimates = [np.empty(len(subsets)) for subsets in shown]
    terms: dict[int, np.ndarray] = {}
    extra, n_unbounded = {}, 0
    for distinct, places in _distinct(shown):
        named = np.fromiter(term_labels(study, distinct), dtype=object)
        terms |= {i: named[wanted] for i, wanted in places.items()}
        if found[0].lambdas is None:
            n_unbounded += _refit(study, ranked, distinct, places, estimates)
    if found[0].lambdas is not None:
        estimates = [_penalised_refits(study, point, rows) for point in ranked]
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
            "terms": np.concatenate([terms[i] for i in range(len(shown))]),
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


def _distinct(shown: Sequence[Subsets]) -> Iterator[tuple[Subsets, dict[int, Ints]]]:
    """Each submodel once, however many points list it, and where each point's rows stand."""
    groups = defaultdict(list)
    for i, subsets in enumerate(shown):
        groups[subsets.terms.tobytes()].append(i)
    for group in groups.values():
        distinct, places = _distinct_rows(np.vstack([shown[i].member for i in group]))
        by_point = np.split(places, np.cumsum([len(shown[i]) for i in group])[:-1])
        yield Subsets(shown[group[0]].terms, distinct), dict(zip(group, by_point, strict=True))


def _refit(
    study: Study,
    ranked: Sequence[RankedPoint],
    distinct: Subsets,
    places: dict[int, Ints],
    estimates: list[Floats],
) -> int:
    """Fill in these points' `estimates`, and count the submodels with no finite maximum."""
    n_unbounded, experiment = 0, ranked[min(places)].experiment
    for start, coefficients, converged in refit_batches(study, experiment, distinct):
        n_unbounded += int(np.sum(~converged))
        for i, wanted in places.items():
            here = (wanted >= start) & (wanted < start + len(coefficients))
            if here.any():
                point = slice(ranked[i].point, ranked[i].point + 1)
                values = ranked[i].target.values(coefficients[wanted[here] - start], point)
                estimates[i][here] = values[:, 0]
    return n_unbounded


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
