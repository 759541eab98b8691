"""The report of one focused analysis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Bools
from ficpy._text import counted, listing
from ficpy.reports.page import Folded, Picture, Section, templates, write_whole
from ficpy.reports.provenance import fingerprint, python_versions, r_versions

Blocks = Sequence[str | pd.DataFrame]
Draw = Callable[..., Any]

_POINTS_PLOTTED = 3
_MOST_RANKED_ROWS = 500
_RANKS_LISTED = 20
_TERMS_LISTED = 25
_DROPPED_LISTED = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    """What a result hands over. The `draw` functions take ``ax``, and some a ``point``."""

    title: str
    questions: Sequence[str]
    answer: Blocks
    ranking: Blocks
    model: Blocks
    estimates: pd.DataFrame
    submodels: pd.DataFrame
    draw_estimates: Draw
    draw_submodels: Draw
    draw_terms: Draw
    baselines: Blocks = ()
    draw_baselines: Draw | None = None
    cross_check: Blocks = ()
    call: str
    seed: int
    data: pd.DataFrame
    """The rows and columns used."""
    kept_rows: Bools


def write_report(analysis: Analysis, target: Path) -> None:
    sections = [
        _answer(analysis),
        _ranking(analysis),
        _baselines(analysis),
        Section("Cross-check against R", analysis.cross_check),
        Section("Model and data", [*analysis.model, *_dropped(analysis.kept_rows)]),
    ]
    n_rows, n_columns = analysis.data.shape
    may_have_used_r = bool(analysis.baselines or analysis.cross_check)
    facts = {
        "Data used": f"{counted(n_rows, 'row')} of {counted(n_columns, 'column')}",
        "Their SHA-256": fingerprint(analysis.data),
        "Seed drawn from rng": str(analysis.seed),
        "Python": python_versions(),
        "R": r_versions() if may_have_used_r else "Not used",
    }
    page = templates().get_template("analysis.html")
    text = page.render(
        title=analysis.title,
        questions=analysis.questions,
        sections=[section for section in sections if section.blocks],
        call=analysis.call,
        facts=facts,
    )
    write_whole(target, text)


def _answer(analysis: Analysis) -> Section:
    if (n_points := len(analysis.estimates)) == 1:
        return Section("Answer", analysis.answer)
    picture = Picture("The averaged estimate of each focus point.", analysis.draw_estimates)
    table = Folded(f"All {n_points:,} estimates, to more digits", _printed(analysis.estimates))
    return Section("Answer", [*analysis.answer, picture, table])


def _ranking(analysis: Analysis) -> Section:
    n_points = len(analysis.estimates)
    depth = int(np.clip(_MOST_RANKED_ROWS // n_points, 1, _RANKS_LISTED))
    listed = analysis.submodels.query(f"rank <= {depth}").head(_MOST_RANKED_ROWS)
    listed = listed[["focus", "rank", *listed.columns.drop(["focus", "rank"])]]
    listed = listed.assign(terms=listed["terms"].map(_joined))
    plots = _for_first_points(
        analysis,
        "FIC plot for {}. Each mark is a submodel; the further left, the smaller its estimated "
        "error.",
        analysis.draw_submodels,
    )
    terms = Picture("The terms that the near-best submodels use.", analysis.draw_terms)
    table = Folded(f"The ranking, down to rank {listed['rank'].max()}", _printed(listed))
    return Section("Ranking of submodels", [*analysis.ranking, table, *plots, terms])


def _baselines(analysis: Analysis) -> Section:
    draw, caption = analysis.draw_baselines, "{} under each method."
    plots = _for_first_points(analysis, caption, draw) if draw else []
    return Section("Other methods", [*analysis.baselines, *plots])


def _for_first_points(analysis: Analysis, caption: str, draw: Draw) -> list[Picture]:
    labels = analysis.estimates["focus"].head(_POINTS_PLOTTED)
    return [
        Picture(caption.format(f"“{label}”"), partial(draw, point=point))
        for point, label in enumerate(labels)
    ]


def _dropped(kept_rows: Bools) -> list[str]:
    if not (dropped := np.flatnonzero(~kept_rows).tolist()):
        return ["No rows were dropped."]
    return [f"Rows dropped, by position from 0: {listing(dropped, _DROPPED_LISTED)}."]


def _joined(terms: tuple[str, ...]) -> str:
    hidden = len(terms) - _TERMS_LISTED
    return (" + ".join(terms[:_TERMS_LISTED]) or "(none)") + f" + {hidden:,} more" * (hidden > 0)


def _printed(table: pd.DataFrame) -> pd.DataFrame:
    numbers = table.select_dtypes("float").columns.difference(["focus"])
    return table.assign(**{name: table[name].map("{:z.5g}".format) for name in numbers})
