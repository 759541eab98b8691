"""The sections of a summary."""

from collections.abc import Sequence

import pandas as pd

from ficpy._text import counted
from ficpy.averaging.interval import assumption
from ficpy.focus.base import Target
from ficpy.results.display import Block, rounded
from ficpy.study.fitted import Study
from ficpy.study.tables import RankedPoint

MAX_POINTS_SHOWN = 12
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
    study: Study, ranked: Sequence[RankedPoint], table: pd.DataFrame
) -> list[Block]:
    shown = table[["focus", "rank"]].copy()
    shown["terms"] = [" + ".join(terms) or "(none)" for terms in table["terms"]]
    for name in ("estimate", "bias", "std_error", "rmse"):
        shown[name] = rounded(table[name], table["rmse"])
    searches = " and ".join(dict.fromkeys(_SEARCHES[point.ranking.search] for point in ranked))
    proven = all(point.ranking.n_proven for point in ranked)
    verdict = "rank 1 is proven best" if proven else "rank 1 is the best found, not proven best"
    if study.reference == "wide":
        reference = "the wide model"
    elif study.fit.is_well_determined:
        reference = "the ensemble"
    else:
        problem = "cannot be fitted" if study.fit.wide is None else "is too noisy"
        reference = f"the ensemble, as the wide model {problem}"
    return [
        "Best submodels by the focused information criterion",
        shown.drop(columns="focus") if len(ranked) == 1 else shown,
        f"From {searches} over {counted(len(study.optional_terms), 'optional term')}: {verdict}. "
        f"Bias is measured against {reference}.",
    ]


def model_section(study: Study) -> list[Block]:
    design, fit, family = study.design, study.fit, study.fit.model.family
    formula = " ".join(design.formula.split())
    facts = [
        f"{family.name} family, {family.link.name} link",
        counted(len(design.matrix), "row"),
    ]
    if family.name == "binomial":
        facts.append(f"the event is {design.response.event}")
    lines = [
        f"Model: {formula if len(formula) <= 160 else formula[:157] + '...'}",
        f"{'; '.join(facts)}.",
    ]
    if not family.has_dispersion and fit.dispersion_is_estimated:
        lines.append(
            f"The counts are overdispersed (dispersion {fit.dispersion:.3g}); the ranking, the "
            "weights and the interval allow for it."
        )
    elif not family.has_dispersion and fit.dispersion is None:
        lines.append("Overdispersion, if any, is estimated by the ensemble and allowed for.")
    elif not fit.dispersion_is_free and (fit.dispersion != 1 or family.has_dispersion):
        lines.append(f"The dispersion is fixed at {fit.dispersion:.4g}.")
    return [*lines, *study.notes]
