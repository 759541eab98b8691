"""The sections of a summary."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ficpy._text import counted
from ficpy.averaging.interval import assumption
from ficpy.design.build import Design
from ficpy.focus.base import Target
from ficpy.models.families.given import Given
from ficpy.models.family import Family
from ficpy.results.display import Block, rounded
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection
from ficpy.study.tables import RankedPoint

MAX_POINTS_SHOWN = 12
NEAR_TIE = 0.05
_CRITERIA = {
    ("fic", "squared"): "the focused information criterion",
    ("fic", "absolute"): "expected absolute error",
    ("fic", "error_rate"): "the chance of predicting another class than the true model",
    ("refit", "squared"): "the focused information criterion with refitted bias",
    ("claeskens", "squared"): "the penalised criterion of Claeskens (2010)",
}
_SEARCHES = {
    "exhaustive": "an exhaustive search",
    "branch_and_bound": "branch and bound",
    "forward": "a forward search with swaps",
}


def answer_section(
    study: Study, targets: Sequence[Target], method: str, table: pd.DataFrame, level: float
) -> list[Block]:
    shown = table.head(MAX_POINTS_SHOWN)
    low, high = (rounded(shown[limit], shown["rmse"]) for limit in ("conf_low", "conf_high"))
    answers = pd.DataFrame(
        {
            "focus": shown["focus"],
            "estimate": rounded(shown["estimate"], shown["rmse"]),
            f"{100 * level:g}% interval": [f"[{a}, {b}]" for a, b in zip(low, high, strict=True)],
            "rmse": rounded(shown["rmse"], shown["rmse"]),
        }
    )
    questions = list(dict.fromkeys(target.description for target in targets))
    question = "; ".join(questions) if len(questions) <= 3 else f"{len(table):,} quantities"
    hidden = len(table) - len(shown)
    return [
        f"Estimate of {question} ({method})",
        answers,
        *([f"... and {hidden:,} more in average().tidy()."] if hidden else []),
        assumption(study),
    ]


def ranking_section(
    study: Study, selection: Selection, ranked: Sequence[RankedPoint], table: pd.DataFrame
) -> list[Block]:
    shown = table[["focus", "rank"]].copy()
    shown["terms"] = [" + ".join(terms) or "(none)" for terms in table["terms"]]
    for name in ("estimate", "bias", "std_error", "rmse"):
        shown[name] = rounded(table[name], table["rmse"])
    for name in table.columns.intersection(["lambda", "loss"]):
        shown[name] = table[name].map("{:.3g}".format)
    searches = " and ".join(dict.fromkeys(_SEARCHES[point.ranking.search] for point in ranked))
    among = counted(len(study.optional_terms), "optional term")
    if study.screened is not None:
        among = f"the {len(study.candidates):,} of {among} that passed the screen"
    proven = all(point.ranking.n_proven for point in ranked)
    verdict = "rank 1 is proven best" if proven else "rank 1 is the best found, not proven best"
    return [
        f"Best submodels by {_CRITERIA[selection.criterion, selection.loss]}",
        shown.drop(columns="focus") if len(ranked) == 1 else shown,
        f"From {searches} over {among}: {verdict}. {_reference(study, selection)}",
        *_near_ties(ranked, selection.top),
    ]


def _reference(study: Study, selection: Selection) -> str:
    if selection.criterion == "claeskens":
        return "This criterion favours the narrow model however strong the signal."
    if study.reference == "wide":
        return "Bias is measured against the wide model."
    if study.fit.is_well_determined:
        return "Bias is measured against the ensemble."
    problem = "cannot be fitted" if study.fit.wide is None else "is too noisy"
    return f"Bias is measured against the ensemble, as the wide model {problem}."


def _near_ties(ranked: Sequence[RankedPoint], top: int | None) -> list[str]:
    counts = []
    for point in ranked:
        found = point.ranking.assessment
        error = np.sqrt(found.mse) if found.other_loss is None else found.other_loss
        counts.append(int(np.sum(error <= (1 + NEAR_TIE) * error[0])) - 1)
    if not max(counts):
        return []
    most = f"{max(counts):,}{' or more' * (max(counts) + 1 == top)}"
    how_many = most if min(counts) == max(counts) else f"{min(counts):,} to {most}"
    return [
        f"Near-ties: {how_many} other submodel{'s are' if max(counts) > 1 else ' is'} within "
        f"{NEAR_TIE:.0%} of rank 1. bootstrap() shows how often each would win."
    ]


def design_lines(design: Design, family: Family) -> list[str]:
    formula = " ".join(design.formula.split())
    facts = [
        family.description,
        counted(len(design.matrix), "row"),
    ]
    if isinstance(family, Given):
        del facts[1]
    if design.response.times is not None:
        facts.append(counted(int(design.response.values.sum()), "event"))
    if family.is_binomial:
        facts.append(f"the event is {design.response.event}")
    return [
        f"Model: {formula if len(formula) <= 160 else formula[:157] + '...'}",
        f"{'; '.join(facts)}.",
    ]


def model_section(study: Study) -> list[Block]:
    fit, family = study.fit, study.fit.model.family
    lines = design_lines(study.design, family)
    if not family.has_dispersion and fit.dispersion_is_estimated:
        lines.append(
            f"The counts are {'over' if (fit.dispersion or 0) > 1 else 'under'}dispersed "
            f"(dispersion {fit.dispersion:.3g}); the ranking, the "
            "weights and the interval allow for it."
        )
    elif not family.has_dispersion and fit.dispersion is None:
        lines.append("Overdispersion, if any, is estimated by the ensemble and allowed for.")
    elif not fit.dispersion_is_free and (fit.dispersion != 1 or family.has_dispersion):
        lines.append(f"The dispersion is fixed at {fit.dispersion:.4g}.")
    if (sandwich := study.sandwich) is not None:
        kind = (
            f"clustered on {sandwich.n_clusters:,} groups" if sandwich.n_clusters else sandwich.kind
        )
        lines.append(f"The ranking and the interval use a sandwich covariance ({kind}).")
    return [*lines, *study.notes]
