"""The results of `ficpy.penalized` and `ficpy.screen`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._options import require_count
from ficpy._text import counted, require_choice
from ficpy.baselines.fitting import TunedPath
from ficpy.baselines.problem import Baseline
from ficpy.baselines.screens import Screen
from ficpy.design.table import Table
from ficpy.focus.predictions import Prediction
from ficpy.results.display import Block, Displayed, Summary
from ficpy.results.wording import design_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class PenalizedFit(Displayed):
    """A penalised path and the fit chosen from it.

    Attributes
    ----------
    engine : {"native", "r"}
    """

    _baseline: Baseline
    _tuned: TunedPath
    engine: str

    @property
    def penalty(self) -> str:
        """The penalty's name."""
        return self._tuned.path.penalty.name

    @property
    def lambda_(self) -> float:
        """The chosen lambda: loss over n, standardised columns, penalty factors not rescaled."""
        return float(self._tuned.path.lambdas[self._tuned.chosen])

    @property
    def params(self) -> pd.Series:
        """The coefficients at `lambda_`, on the original scale."""
        values = self._coefficients[self._tuned.chosen].copy()
        return pd.Series(values, index=pd.Index(self._baseline.design.names), name="params")

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients, indexed by decreasing lambda. NaN where a fit did not converge."""
        index = pd.Index(self._tuned.path.lambdas, name="lambda")
        names = pd.Index(self._baseline.design.names)
        return pd.DataFrame(self._coefficients, index=index, columns=names, copy=True)

    @property
    def terms(self) -> tuple[str, ...]:
        """The optional terms that have a coefficient other than zero."""
        design = self._baseline.design
        used = (
            np.flatnonzero(self._optional_terms_used[self._tuned.chosen]) + design.n_protected_terms
        )
        return tuple(design.labels[t] for t in used[np.argsort(design.written_order[used])])

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return len(self._baseline.design.matrix)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done about missing values, redundant columns and fits that failed."""
        failed = int(np.sum(~self._tuned.path.converged))
        note = (
            f"At the {counted(failed, 'smallest lambda')} the fit separates the data or does not "
            "converge; these could not be chosen."
        )
        return (*self._baseline.notes, *([note] if failed else []))

    def tidy(self) -> pd.DataFrame:
        """One row for each lambda.

        Returns
        -------
        pandas.DataFrame
            ``lambda``, ``size`` (optional terms in use), ``cv_error`` and ``cv_std_error`` (or
            ``bic`` or ``ebic``), ``converged`` and ``chosen``.
        """
        path = self._tuned.path
        return pd.DataFrame(
            {
                "lambda": path.lambdas,
                "size": np.where(path.converged, self._optional_terms_used.sum(axis=1), np.nan),
                **self._tuned.scores,
                "converged": path.converged,
                "chosen": np.arange(len(path.lambdas)) == self._tuned.chosen,
            }
        )

    def predict(self, newdata: Any, *, scale: str = "response") -> pd.Series:
        """Predict at `lambda_`.

        Parameters
        ----------
        newdata : pandas or polars DataFrame
        scale : {"response", "link"}

        Returns
        -------
        pandas.Series
            With the index of `newdata`.
        """
        require_choice("scale", scale, ("response", "link"))
        frame, chosen = Table(newdata).frame, self._coefficients[self._tuned.chosen]
        target = Prediction(frame, scale).bind(self._baseline.subject(chosen))
        return pd.Series(target.values(chosen[None])[0], index=frame.index, name="prediction")

    def summary(self) -> Summary:
        """The chosen lambda and the coefficients that are not zero."""
        tuned, design, params = self._tuned, self._baseline.design, self.params
        how = {
            None: "as given",
            "cv": f"with the least {tuned.n_folds}-fold cross-validated error",
            "cv_1se": f"within one standard error of the least {tuned.n_folds}-fold error",
            "bic": "with the least BIC",
            "ebic": "with the least extended BIC",
        }[tuned.tune]
        used = params[params != 0]
        shown = used.head(_ROWS_SHOWN)
        n_optional = len(design.labels) - design.n_protected_terms
        fit: list[Block] = [
            f"Penalty {self.penalty}, {self.engine} engine: lambda = {self.lambda_:.4g}, {how}. "
            f"It keeps {len(self.terms):,} of {counted(n_optional, 'optional term')}.",
            pd.DataFrame({"term": shown.index, "coefficient": [f"{value:.4g}" for value in shown]}),
        ]
        if len(used) > len(shown):
            fit.append(f"... and {len(used) - len(shown):,} more in params.")
        return Summary([fit, [*design_lines(design, self._baseline.family), *self.notes]])

    def plot(self, ax: "Axes | None" = None, *, max_terms: int = 7) -> "Axes":
        """The penalised coefficients against lambda, each times its column's standard deviation.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.
        max_terms : int
            How many to name: those that are largest at `lambda_`. The rest are grey.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from ficpy.plots.paths import coefficient_plot

        require_count("max_terms", max_terms, 0)
        design = self._baseline.design
        first = design.starts[design.n_protected_terms]
        path = self.path.iloc[:, first:] * design.matrix[:, first:].std(axis=0)
        return coefficient_plot(
            path, chosen=self.lambda_, penalty=self.penalty, max_terms=max_terms, ax=ax
        )

    def plot_tuning(self, ax: "Axes | None" = None) -> "Axes":
        """The cross-validated error, or the criterion that chose lambda, against lambda.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from ficpy.plots.paths import tuning_plot

        return tuning_plot(self.tidy(), ax=ax)

    @cached_property
    def _coefficients(self) -> Floats:
        return self._baseline.coefficients(self._tuned.path)

    @cached_property
    def _optional_terms_used(self) -> np.ndarray:
        design = self._baseline.design
        counts = np.cumsum(self._coefficients != 0, axis=1)
        ends = np.column_stack([np.zeros(len(counts)), counts])[:, design.starts]
        return np.diff(ends, axis=1)[:, design.n_protected_terms :] > 0


@dataclass(frozen=True, eq=False, repr=False)
class ScreenResult(Displayed):
    """The optional terms that pass a screen.

    Attributes
    ----------
    iterate : bool
    engine : {"native", "r"}
    """

    _baseline: Baseline
    _screen: Screen
    iterate: bool
    engine: str

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms that pass, best first."""
        return tuple(self._baseline.design.labels[term] for term in self._screen.kept)

    def tidy(self) -> pd.DataFrame:
        """One row for each optional term, those that pass first.

        Returns
        -------
        pandas.DataFrame
            ``term``; ``utility``, the score statistic for adding it alone to the protected terms;
            ``rank``; and ``kept``.
        """
        screen = self._screen
        passed = np.searchsorted(screen.terms, screen.kept)
        others = np.argsort(-screen.utility, kind="stable")
        order = np.concatenate([passed, others[~np.isin(others, passed)]])
        return pd.DataFrame(
            {
                "term": [self._baseline.design.labels[term] for term in screen.terms[order]],
                "utility": screen.utility[order],
                "rank": np.arange(1, len(order) + 1),
                "kept": np.arange(len(order)) < len(passed),
            }
        )

    def summary(self) -> Summary:
        """The terms that pass."""
        baseline, kept = self._baseline, self.tidy().query("kept")
        shown = kept.head(_ROWS_SHOWN)
        passed: list[Block] = [
            f"{'Iterated sure' if self.iterate else 'Sure'} independence screening, {self.engine} "
            f"engine, keeps {len(kept):,} of {counted(len(self._screen.terms), 'optional term')}.",
            pd.DataFrame({"term": shown["term"], "utility": shown["utility"].map("{:.3g}".format)}),
        ]
        if len(kept) > len(shown):
            passed.append(f"... and {len(kept) - len(shown):,} more in terms.")
        return Summary([passed, [*design_lines(baseline.design, baseline.family), *baseline.notes]])
