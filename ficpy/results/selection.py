"""The result of `ficpy.fic`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ficpy._options import require_count, require_level, seed_from
from ficpy._progress import progress_bar
from ficpy._text import counted
from ficpy.averaging.adaptive import Adaptive
from ficpy.averaging.registry import weighting_for
from ficpy.focus.base import Target
from ficpy.focus.binding import FocusLike, bind_all
from ficpy.results.average import Average
from ficpy.results.display import Displayed, Summary
from ficpy.results.wording import MAX_POINTS_SHOWN, answer_section, model_section, ranking_section
from ficpy.search.ranking import require_feasible
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection, require_loss_fits
from ficpy.study.resampling import winning_frequencies
from ficpy.study.tables import RankedPoint, rank_points, ranking_table


@dataclass(frozen=True, eq=False, repr=False)
class FicResult(Displayed):
    """A fitted formula and its focus. The ranking and the averages are computed on first use."""

    _study: Study
    _targets: tuple[Target, ...]
    _selection: Selection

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
        return self._table[self._table["rank"] == 1].copy()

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
        draws = progress_bar(range(replicates))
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
    return FicResult(study, targets, selection)
