"""The results of `ficpy.risk_path` and `ficpy.estimator_risk`."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._options import require_level
from ficpy._text import require_choice
from ficpy.averaging.along_path import FittedPath, PathWeighting
from ficpy.errors import OptionError
from ficpy.focus.binding import FocusLike, bind_all
from ficpy.results.average import Average
from ficpy.results.display import Block, Displayed, Summary
from ficpy.results.wording import model_section
from ficpy.risk.procedure import CONTINUOUS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_SHOWN = 8
_NAMES = {
    "lasso_ols": "least squares on the lasso's support",
    "relaxed_lasso": "the relaxed lasso",
    "screening": "marginal screening",
    "stepwise": "forward stepwise selection",
    "best_subset": "best subset selection",
    "lasso": "the lasso",
    "ridge": "ridge regression",
}


@dataclass(frozen=True, eq=False, repr=False)
class RiskPath(Displayed):
    """An estimator at each threshold, with a risk that allows for its search."""

    _path: FittedPath

    def tidy(self) -> pd.DataFrame:
        """One row for each threshold, smallest first.

        Returns
        -------
        pandas.DataFrame
            ``threshold``; ``size``, the number of optional columns in the fit; ``df``, the degrees
            of freedom, protected columns included; ``risk``, the estimate of E |fit - mean|**2
            summed over the rows; ``rss``; and ``criterion``, which sets the weights of `average`.
            The searches add ``aic`` and ``naive_risk``, which ignore the search. Lasso and ridge,
            whose risk is Stein's estimate (SURE), add Mallows' ``cp`` and ``gcv``.

        Notes
        -----
        The least of these risks is not the risk of choosing that row, but well below it. That one
        is ``average(gamma=float("inf")).risk``.
        """
        return self._table.copy()

    def average(self, gamma: float = 0.1, *, prior: Any = None) -> "PathAverage":
        """Average the path's fits with weights ``prior * exp(-gamma * criterion)``.

        Parameters
        ----------
        gamma : float
            0 gives the prior itself, 0.5 is the Bayes case, and infinity selects one threshold.
        prior : array or callable, optional
            One weight for each row of `tidy`, or a function from the thresholds to those weights.
            By default they are equal.

        Returns
        -------
        PathAverage
        """
        if isinstance(gamma, bool) or not (isinstance(gamma, Real) and float(gamma) >= 0):
            raise OptionError(f"gamma must be a number from 0 to infinity, not {gamma!r}.")
        path = self._path
        masses = _checked_prior(prior, path.procedure.thresholds)
        return PathAverage(PathWeighting(path.study, path, float(gamma), masses))

    def plot(self, ax: "Axes | None" = None, *, quantity: str = "risk") -> "Axes":
        """The refined estimate at each threshold, beside the naive one that ignores the search.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.
        quantity : {"risk", "df"}

        Returns
        -------
        matplotlib.axes.Axes
        """
        from ficpy.plots.paths import risk_plot

        require_choice("quantity", quantity, ("risk", "df"))
        naive_df = self._path.fit.divergence + self._path.n_protected
        return risk_plot(self._table.assign(naive_df=naive_df), quantity=quantity, ax=ax)

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients on the data's own scale, indexed by threshold."""
        path, study = self._path, self._path.study
        values = study.design_coefficients(path.coefficients(path.fit.coefficients))
        index = pd.Index(path.procedure.thresholds, name="threshold", copy=True)
        return pd.DataFrame(values, index=index, columns=pd.Index(study.design.names))

    @property
    def method(self) -> str:
        """The estimator."""
        return self._path.procedure.method

    @property
    def df_method(self) -> str:
        """Where the degrees of freedom come from: "jumps", "perturbation" or "stein"."""
        if self._path.perturbs:
            return "perturbation"
        return "stein" if self.method in CONTINUOUS else "jumps"

    @property
    def sigma(self) -> float:
        """The noise's standard deviation, given or estimated."""
        return self._path.procedure.sigma

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return len(self._path.study.design.matrix)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done about missing values, redundant columns and an unknown sigma."""
        return self._path.study.notes

    def summary(self) -> Summary:
        """The risk at a few thresholds, and the model."""
        table = self._table.drop(columns=["criterion", "aic"], errors="ignore")
        rows = np.unique(np.linspace(0, len(table) - 1, _ROWS_SHOWN).round().astype(int))
        source = {
            "jumps": "The degrees of freedom add the smoothed jumps of the path to the size.",
            "perturbation": f"Degrees of freedom come from {self._path.draws} perturbed refits.",
            "stein": "The risk is Stein's unbiased estimate.",
        }[self.df_method]
        section: list[Block] = [
            f"Risk of {_NAMES[self.method]}, at {len(rows)} of {len(table):,} thresholds",
            _printed(table.iloc[rows]),
            f"{source} The least risk in the table flatters its row: predict with average(), "
            "which has a risk of its own.",
        ]
        return Summary([section, model_section(self._path.study)])

    @cached_property
    def _table(self) -> pd.DataFrame:
        path, fit, n = self._path, self._path.fit, self._path.n_obs
        misfit = fit.rss / self.sigma**2
        table = {
            "threshold": path.procedure.thresholds,
            "size": fit.size,
            "df": path.df,
            "risk": path.risk(fit.rss, path.df),
            "rss": fit.rss,
            "criterion": path.procedure.criterion(fit) + 2 * path.n_protected,
        }
        counted = fit.divergence + path.n_protected
        if self.method in CONTINUOUS:
            spare = np.where(counted < n, 1 - counted / n, np.nan)
            gcv = np.nan_to_num(fit.rss / n / spare**2, nan=np.inf)
            return pd.DataFrame(table | {"cp": misfit + 2 * counted - n, "gcv": gcv})
        naive = {"aic": misfit + 2 * counted, "naive_risk": path.risk(fit.rss, counted)}
        return pd.DataFrame(table | naive)


@dataclass(frozen=True, eq=False, repr=False)
class PathAverage(Displayed):
    """The exponentially weighted average along a path, from `RiskPath.average`."""

    _weighting: PathWeighting

    def predict(self, newdata: Any) -> pd.Series:
        """The averaged fit at new rows.

        Parameters
        ----------
        newdata : pandas or polars DataFrame

        Returns
        -------
        pandas.Series
            With the index of `newdata`.
        """
        return self._average.predict(newdata)

    def estimate(self, focus: FocusLike, *, level: float = 0.95) -> Average:
        """A focus under these weights, with an interval that holds after the search.

        Parameters
        ----------
        focus : str or Focus, or a list or dict of them
        level : float
            Of the interval, between 0 and 1.

        Returns
        -------
        Average
        """
        require_level(level)
        return Average(self._weighting, bind_all(focus, self._weighting.study.subject), level)

    def tidy(self) -> pd.DataFrame:
        """One row for each threshold, with its ``size`` and its ``weight``."""
        path, weights = self._weighting.path, self._weighting.weights
        return pd.DataFrame(
            {"threshold": path.procedure.thresholds, "size": path.fit.size, "weight": weights}
        )

    @property
    def params(self) -> pd.Series:
        """The averaged coefficients, shrunk for prediction."""
        return self._average.params

    @property
    def importance(self) -> pd.Series:
        """For each optional term, the weight of the fits that have it."""
        return self._average.importance

    @property
    def gamma(self) -> float:
        """The temperature."""
        return self._weighting.gamma

    @property
    def df(self) -> float:
        """The average's own degrees of freedom, protected columns included."""
        return self._weighting.df

    @property
    def risk(self) -> float:
        """The estimate of the average's own E |fit - mean|**2, summed over the rows."""
        return self._weighting.risk

    def summary(self) -> Summary:
        """The average's risk, its weightiest terms, and the model."""
        path, terms = self._weighting.path, self.importance.nlargest(_ROWS_SHOWN)
        refits = f"{path.draws} perturbed refits"
        section: list[Block] = [
            f"Average along the path of {_NAMES[path.procedure.method]} (gamma {self.gamma:g})",
            _printed(pd.DataFrame({"df": [self.df], "risk": [self.risk]})),
            f"From {refits if self._weighting.perturbs else 'its divergence in closed form'}.",
        ]
        weightiest: list[Block] = ["Weightiest terms", _printed(terms.reset_index())]
        return Summary([section, weightiest, model_section(path.study)])

    @property
    def _average(self) -> Average:
        return Average(self._weighting, (), 0.95)


@dataclass(frozen=True, repr=False, kw_only=True)
class EstimatorRisk(Displayed):
    """The degrees of freedom and risk of a user's estimator, from `ficpy.estimator_risk`.

    Attributes
    ----------
    df : float
    df_error : float
        The standard error of `df` that more draws would remove.
    risk : float
        The estimate of E |fit - mean|**2, summed over the rows.
    rss, sigma : float
    n_obs, draws : int
    notes : tuple of str
    """

    df: float
    df_error: float
    risk: float
    rss: float
    sigma: float
    n_obs: int
    draws: int
    notes: tuple[str, ...]

    def tidy(self) -> pd.DataFrame:
        """One row: ``df``, ``df_error``, ``risk``, ``rss`` and ``sigma``."""
        names = ("df", "df_error", "risk", "rss", "sigma")
        return pd.DataFrame({name: [getattr(self, name)] for name in names})

    def summary(self) -> Summary:
        """The figures, and how they were had."""
        title = f"Risk of the estimator on {self.n_obs:,} rows, from {self.draws} perturbed refits"
        return Summary([[title, _printed(self.tidy())], self.notes])


def _checked_prior(prior: Any, thresholds: Floats) -> Floats:
    if prior is None:
        return np.ones(len(thresholds))
    given = prior(thresholds.copy()) if callable(prior) else prior
    try:
        masses = np.array(given, dtype=float)
    except (TypeError, ValueError):
        masses = np.empty(0)
    if masses.shape != thresholds.shape or not (masses.min() >= 0 and 0 < masses.max() < np.inf):
        raise OptionError(
            f"prior must give one finite weight for each of the {len(thresholds)} thresholds, "
            "none negative and not all 0."
        )
    return masses / masses.max()


def _printed(table: pd.DataFrame) -> pd.DataFrame:
    return table.map(lambda value: f"{value:z.4g}" if isinstance(value, float) else value)
