"""The result of `ficpy.fic`."""

import copy
import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ficpy._options import require_count, require_level, seed_from
from ficpy._progress import with_progress
from ficpy._text import counted, listing
from ficpy.averaging.adaptive import Adaptive
from ficpy.averaging.registry import weighting_for
from ficpy.core.layout import Subsets
from ficpy.errors import OptionError
from ficpy.focus.base import Target
from ficpy.focus.binding import FocusLike, bind_all
from ficpy.models.families.given import Given
from ficpy.plots.points import find_point, position_note
from ficpy.results.average import Average
from ficpy.results.comparisons import Comparison, CrossCheck
from ficpy.results.display import Displayed, Summary
from ficpy.results.wording import (
    _NEAR_TIE,
    MAX_POINTS_SHOWN,
    answer_section,
    model_section,
    ranking_section,
)
from ficpy.search.ranking import Ranking, require_feasible
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection, goals, require_loss_fits
from ficpy.study.resampling import winning_frequencies
from ficpy.study.tables import RankedPoint, rank_points, ranking_table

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
            self._table, n_terms=n_terms, tolerance=_NEAR_TIE, max_terms=max_terms, ax=ax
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
            call=self._call,
            seed=self._study.seed,
            data=self._data_used,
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
            self._extremes(self._ranked[point]),
            average.tidy().iloc[point],
            level=average.level,
            tolerance=_NEAR_TIE,
            note=position_note(point, len(self._ranked)),
            ax=ax,
        )

    def _extremes(self, ranked: RankedPoint) -> dict[str, pd.Series]:
        """The rows that the narrow and wide models would have in `tidy`, however far down."""
        study, rows = self._study, {}
        goal = next(islice(goals(study, ranked.target, self._selection), ranked.point, None))
        terms = np.arange(len(study.optional_terms))
        sets = {"narrow": terms[:0]} | ({} if study.fit.wide is None else {"wide": terms})
        for name, kept in sets.items():
            subsets = Subsets.from_sets([kept])
            found = goal.objective.assess(subsets)
            alone = Ranking(subsets=subsets, assessment=found, search=self.search, n_proven=0)
            point = replace(ranked, ranking=alone, raw_bias=np.zeros(1))
            rows[name] = ranking_table(study, [point])[0].iloc[0][["estimate", "rmse"]]
        return {name: row.astype(float) for name, row in rows.items()}

    @property
    def _data_used(self) -> pd.DataFrame:
        """Raw variables, not design columns, whose last digits can depend on the machine."""
        study, design = self._study, self._study.design
        bare = design.matrix[:, design.encoder.bare_columns]
        response, sandwich = design.response, study.sandwich
        others = {name: design.inputs[name].array for name in design.encoder.inputs} | {
            f"<{name}>": values
            for name, values in [
                ("response", response.values),
                ("trials", response.trials),
                ("times", response.times),
                ("entries", response.entries),
                ("weights", design.weights),
                ("cluster", sandwich.clusters if sandwich else None),
            ]
            if values is not None
        }
        return pd.DataFrame(dict(zip(design.encoder.bare, bare.T, strict=True)) | others)

    @property
    def _call(self) -> str:
        from ficpy.reports.call import Supplied, call_source

        study, design, fit = self._study, self._study.design, self._study.fit
        family, sandwich = fit.model.family, study.sandwich
        variables = {*design.encoder.bare, *design.encoder.inputs}
        seeded = Supplied("rng", f"the seed or generator that drew {study.seed}")
        options: dict[str, Any] = {
            "reference": study.reference,
            "search": self._selection.search,
            "top": self._selection.top or 2 ** len(study.candidates),
            "loss": self._selection.loss,
            "rng": 0 if study.seed == seed_from(0) else seeded,
        }
        if isinstance(family, Given):
            given = [Supplied(name, "of the wide model") for name in ("estimates", "covariance")]
            optional = design.labels[design.n_protected_terms :]
            groups = {
                label: design.names[design.starts[term] : design.starts[term + 1]]
                for term, label in enumerate(optional, design.n_protected_terms)
            }
            first = design.starts[design.n_protected_terms]
            options |= {
                "optional": groups,
                "n_obs": fit.model.sample.n_obs,
                "gamma0": study.design_coefficients(0 * fit.narrow)[first:],
                "nested": any(
                    max(p) >= design.n_protected_terms for p in design.parents.values() if p
                ),
            }
            return call_source("fic_from_estimates", [*given, self._focus], options, variables)
        could_vary = family.has_dispersion or family.can_be_overdispersed(fit.model.sample)
        is_fixed = not fit.dispersion_is_estimated and (could_vary or fit.dispersion != 1)
        has_interactions = any(":" in label for label in design.labels)
        model = {
            "family": family.name,
            "link": family.link.name,
            "ties": getattr(family, "ties", None),
            "dispersion": fit.dispersion if is_fixed else None,
            "cov_type": sandwich.kind if sandwich else None,
            "hierarchy": False if has_interactions and not design.parents else None,
            "criterion": self._selection.criterion,
            "lambdas": self._selection.lambdas,
        }
        if design.weights is not None:
            model["weights"] = Supplied("weights", "your case weights")
        if sandwich and sandwich.n_clusters:
            model["cluster"] = Supplied("cluster", f"your {sandwich.n_clusters:,} groups")
        if study.screened is not None:
            passed = [design.labels[term] for term in study.screened]
            model["screen"] = Supplied("screen", f"the one that kept {listing(passed, 100)}")
        if context := design.encoder.context.value:
            model["context"] = Supplied("context", f"your {listing(context)}")
        data = Supplied("data", "your data frame")
        return call_source("fic", [design.formula, data, self._focus], model | options, variables)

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
        require_loss_fits(selection.loss, study, target)
    return FicResult(study, targets, selection, copy.copy(focus))
