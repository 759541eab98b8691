"""The result of `ficpy.fic`."""

import copy
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ficpy._options import require_count, require_level, seed_from
from ficpy._progress import with_progress
from ficpy._text import counted, listing
from ficpy.averaging.adaptive import Adaptive
from ficpy.averaging.registry import weighting_for
from ficpy.errors import OptionError
from ficpy.focus.base import Target
from ficpy.focus.binding import FocusLike, bind_all
from ficpy.plots.points import find_point, position_note
from ficpy.results.average import Average
from ficpy.results.comparisons import Comparison, CrossCheck
from ficpy.results.display import Displayed, Summary
from ficpy.results.wording import (
    MAX_POINTS_SHOWN,
    NEAR_TIE,
    answer_section,
    model_section,
    ranking_section,
)
from ficpy.search.ranking import require_feasible
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection, require_focus_fits
from ficpy.study.resampling import winning_frequencies
from ficpy.study.tables import RankedPoint, extreme_rows, rank_points, ranking_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class FicResult(Displayed):
    """A fitted formula and its focus. The ranking and the averages are computed on first use."""

    _study: Study
    _targets: tuple[Target, ...]
    _selection: Selection
    _focus: FocusLike

    def tidy(self) -> pd.DataFrame:
        """The best submodels of each focus point.

        Returns
        -------
        pandas.DataFrame
            ``focus``; ``terms``, a tuple of the optional terms; ``estimate``, from the refitted
            submodel; ``bias``, the signed root of the truncated squared bias; ``std_error``;
            ``rmse``; and ``rank``. All are on the focus's own scale. The paper's criterion adds
            ``lambda``, and another loss adds ``loss``.
        """
        return self._table.copy()

    @property
    def best(self) -> pd.DataFrame:
        """The rank-1 rows of `tidy`."""
        if "_table" in vars(self):
            return self._table[self._table["rank"] == 1].copy()
        starts = np.cumsum([0, *(len(point.ranking.subsets) for point in self._ranked[:-1])])
        return ranking_table(self._study, self._ranked, 1)[0].set_axis(starts)  # Only these refits.

    def average(self, weights: Any = "adaptive", *, level: float = 0.95) -> Average:
        """Average over submodels. This, not the best submodel, gives the number to report.

        Parameters
        ----------
        weights : str, list, dict, DataFrame or callable
            "adaptive", "optimal" and "penalties" work at any size. "fic", "aic", "aicc", "bic" and
            "wals" need a wide model that can be fitted; "mallows", "jackknife" and "arm" need a
            linear one. A list such as ``["lasso", "mcp"]`` averages across those penalties. Your
            own weights are a dict from tuples of optional terms to numbers, a table with the
            columns ``terms`` and ``weight``, or a function from the table of all submodels
            (``terms``, ``size``, ``deviance``) to their weights.
        level : float
            Of the interval, between 0 and 1.

        Returns
        -------
        Average
        """
        require_level(level)
        return Average(weighting_for(self._study, weights), self._targets, float(level))

    def refocus(self, focus: FocusLike) -> "FicResult":
        """Ask another question of the same fit.

        Parameters
        ----------
        focus : str or Focus, or a list or dict of them

        Returns
        -------
        FicResult
        """
        return focused(self._study, focus, self._selection)

    def bootstrap(self, replicates: int = 200, *, rng: Any = None) -> pd.DataFrame:
        """How sure the ranking is: how often each submodel wins when the data are drawn again.

        Parameters
        ----------
        replicates : int
            Draws from the normal approximation at the reference.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        pandas.DataFrame
            ``focus``, ``terms`` and ``frequency``, the most frequent winner first.
        """
        require_count("replicates", replicates)
        draws = with_progress(range(replicates), "Bootstrap", replicates)
        return winning_frequencies(
            self._study, self._targets, self._selection, draws, seed_from(rng)
        )

    def summary(self, *, level: float = 0.95) -> Summary:
        """The number to report and its interval, then the best submodels, then the model.

        Parameters
        ----------
        level : float
            Of the interval.

        Returns
        -------
        Summary
            A string that a notebook shows as HTML.
        """
        study, average = self._study, self.average(level=level)
        method = Adaptive.description
        ranked = self._ranked[:MAX_POINTS_SHOWN]
        table, n_unbounded = ranking_table(study, ranked, max(1, min(5, 12 // len(ranked))))
        ranking = ranking_section(study, self._selection, ranked, table)
        if n_unbounded:
            ranking.append(
                f"{counted(n_unbounded, 'submodel')} listed had no finite fit and got a weak ridge."
            )
        answer = answer_section(study, self._targets, method, average.tidy(), level)
        return Summary([answer, ranking, model_section(study)])

    def plot(self, ax: "Axes | None" = None, *, focus: Any = None, level: float = 0.95) -> "Axes":
        """The FIC plot: each ranked submodel's estimate against its root MSE.

        It marks the narrow, wide and best submodels, the near-ties, and the average.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.
        focus : label, optional
            The focus point to draw, as `tidy` labels it. By default the first.
        level : float
            Of the average's interval.

        Returns
        -------
        matplotlib.axes.Axes
        """
        labels = [label for target in self._targets for label in target.labels]
        return self._plot_point(self.average(level=level), find_point(labels, focus), ax)

    def plot_terms(self, ax: "Axes | None" = None, *, max_terms: int = 20) -> "Axes":
        """Which terms matter for which focus: the share of near-best submodels that have each.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.
        max_terms : int
            How many of the most used terms to show.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from ficpy.plots.terms import terms_plot

        require_count("max_terms", max_terms)
        n_terms = len(self._study.optional_terms)
        return terms_plot(
            self._table, n_terms=n_terms, tolerance=NEAR_TIE, max_terms=max_terms, ax=ax
        )

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str = "Focused model selection",
        level: float = 0.95,
        baselines: Comparison | None = None,
        cross_check: CrossCheck | None = None,
    ) -> Path:
        """Write the analysis as one HTML file. The same inputs give the same bytes.

        Parameters
        ----------
        path : str or path
            Ends in ``.html``. An earlier file is replaced only once the new one is whole.
        title : str
        level : float
            Of the intervals.
        baselines : Comparison, optional
            From `ficpy.compare`, for the same focus.
        cross_check : CrossCheck, optional
            From `ficpy.cross_check`.

        Returns
        -------
        pathlib.Path
            The file written.
        """
        from ficpy.reports.analysis import Analysis, write_report
        from ficpy.reports.page import destination
        from ficpy.results.provenance import data_used, repeating_call

        target, average = destination(path), self.average(level=level)
        if not isinstance(baselines, Comparison | None):
            raise OptionError("baselines= takes what ficpy.compare(formula, data, focus) returns.")
        if not isinstance(cross_check, CrossCheck | None):
            raise OptionError("cross_check= takes what ficpy.cross_check(formula, data) returns.")
        if baselines and baselines._labels != average.tidy()["focus"].tolist():
            raise OptionError(
                f"baselines= is about {listing(baselines._labels)}, not this result's focus. "
                "Give ficpy.compare the same one."
            )
        answer, ranking, model = self.summary(level=level).sections
        analysis = Analysis(
            title=str(title),
            questions=list(dict.fromkeys(each.description for each in self._targets)),
            answer=answer,
            ranking=ranking,
            model=model,
            estimates=average.tidy(),
            submodels=self._table,
            draw_estimates=average.plot,
            draw_submodels=lambda point, ax: self._plot_point(average, point, ax),
            draw_terms=self.plot_terms,
            baselines=baselines.summary().sections[0] if baselines else (),
            draw_baselines=baselines._plot_point if baselines else None,
            cross_check=sum(cross_check.summary().sections, ()) if cross_check else (),
            call=repeating_call(self._study, self._selection, self._focus),
            seed=self._study.seed,
            data=data_used(self._study),
            kept_rows=self._study.design.kept_rows,
        )
        write_report(analysis, target)
        return target

    @property
    def reference(self) -> str:
        """What bias is measured against: ``"wide"`` or ``"ensemble"``."""
        return self._study.reference

    @property
    def search(self) -> str:
        """The search that ran: ``"exhaustive"``, ``"branch_and_bound"`` or ``"forward"``."""
        return self._ranked[0].ranking.search

    @property
    def proven(self) -> bool:
        """Whether, for every focus point, no submodel at all beats the one ranked first."""
        return self.n_proven > 0

    @property
    def n_proven(self) -> int:
        """How many leading rows of every focus point's ranking are proven."""
        return min(point.ranking.n_proven for point in self._ranked)

    @property
    def dispersion(self) -> float:
        """The one in use: sigma squared in a linear model, 1 in a plain binomial or Poisson."""
        known = self._study.fit.dispersion if self.reference == "wide" else None
        return float(self._study.posterior().dispersion if known is None else known)

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return len(self._study.design.matrix)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done about missing values, redundant columns and separation."""
        return self._study.notes

    def _plot_point(self, average: Average, point: int, ax: Any) -> "Axes":
        from ficpy.plots.submodels import fic_plot

        return fic_plot(
            self._table[(self._table["rank"] == 1).cumsum() == point + 1],
            extreme_rows(self._study, self._selection, self._ranked[point]),
            average.tidy().iloc[point],
            level=average.level,
            tolerance=NEAR_TIE,
            note=position_note(point, len(self._ranked)),
            ax=ax,
        )

    @cached_property
    def _ranked(self) -> list[RankedPoint]:
        return rank_points(self._study, self._targets, self._selection)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return ranking_table(self._study, self._ranked)[0]


def focused(study: Study, focus: FocusLike, selection: Selection) -> FicResult:
    require_feasible(
        selection.search,
        len(study.candidates),
        selection.top,
        full_rank=study.candidates_are_independent,
        is_plain=(selection.criterion, selection.loss, study.sandwich) == ("fic", "squared", None),
    )
    targets = bind_all(focus, study.subject)
    for target in targets:
        require_focus_fits(selection, study, target)
    return FicResult(study, targets, selection, copy.copy(focus))
