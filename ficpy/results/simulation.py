"""The result of `ficpy.simulate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ficpy._text import counted, require_choice
from ficpy.errors import OptionError
from ficpy.results.display import Block, Displayed, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELL = ["scenario", "focus", "method"]
_OVERALL = ("persistency", "efficiency")
_ROWS_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Displayed):
    """A Monte Carlo comparison of methods.

    Attributes
    ----------
    level : float
        The nominal level of the intervals.
    """

    _records: tuple[Mapping[str, Any], ...]
    level: float

    def tidy(self) -> pd.DataFrame:
        """One row for each scenario, focus point and method.

        Returns
        -------
        pandas.DataFrame
            ``mse``, ``bias``, ``coverage`` and ``width`` (the median), each with its Monte Carlo
            standard error as ``mse_se`` and so on; ``n``, the replicates behind them; and
            ``n_failed``, those on which the method raised an error. With ``overall=True``, also
            ``persistency``, the excess risk at a new row, and ``efficiency``, the loss over the
            best subset's risk, for the methods that have one set of coefficients.
        """
        return self._table.copy()

    def replicates(self) -> pd.DataFrame:
        """Every estimate, with its limits and the truth. A failed method's are NaN."""
        return self._raw.copy()

    def failures(self) -> pd.DataFrame:
        """The ``scenario``, ``replicate``, ``method`` and ``error`` of every failure."""
        rows = [
            (record["scenario"], record["replicate"], method, result["error"])
            for record in self._records
            for method, result in record["methods"].items()
            if "error" in result
        ]
        return pd.DataFrame(rows, columns=["scenario", "replicate", "method", "error"])

    def relative_to(self, method: str) -> pd.DataFrame:
        """Each method's MSE over that of `method`, on the replicates where both ran.

        Parameters
        ----------
        method : str

        Returns
        -------
        pandas.DataFrame
            ``scenario``, ``focus``, ``method``, ``ratio`` and ``ratio_se``.
        """
        require_choice("method", method, self._raw["method"].unique().tolist())
        raw = self._raw.assign(own=lambda d: (d["estimate"] - d["truth"]) ** 2)
        raw["point"] = raw.groupby([*_CELL, "replicate"]).cumcount()  # Labels may repeat.
        keys = ["scenario", "focus", "replicate", "point"]
        base = raw.loc[raw["method"] == method, [*keys, "own"]].rename(columns={"own": "base"})
        pairs = raw.merge(base, on=keys).dropna(subset=["own", "base"])
        rows = []
        for cell, pair in pairs.groupby(_CELL, sort=False):
            ratio = pair["own"].mean() / pair["base"].mean()
            error = (pair["own"] - ratio * pair["base"]).sem() / pair["base"].mean()
            rows.append((*cell, ratio, error))
        return pd.DataFrame(rows, columns=[*_CELL, "ratio", "ratio_se"])

    def summary(self) -> Summary:
        """The table, rounded, and any failures."""
        table = self._table.head(_ROWS_SHOWN)
        shown = table[_CELL].copy()
        for name in table.columns.intersection(["mse", "bias", "coverage", "width", *_OVERALL]):
            pairs = zip(table[name], table[f"{name}_se"], strict=True)
            shown[name] = [
                "" if np.isnan(value) else f"{value:.3g} ({se:.2g})" for value, se in pairs
            ]
        results: list[Block] = [
            f"{counted(len(self._records), 'replicate')} in all; Monte Carlo errors in brackets; "
            f"intervals at {100 * self.level:g}%",
            shown.drop(columns="scenario") if self._table["scenario"].nunique() == 1 else shown,
        ]
        if len(table) < len(self._table):
            results.append(f"... and {len(self._table) - len(table):,} more rows in tidy().")
        failed = [
            f"{method} failed on {counted(len(rows), 'replicate')}: {rows['error'].iloc[0]}"
            for method, rows in self.failures().groupby("method", sort=False)
        ]
        return Summary([results, failed])

    def plot(
        self, ax: "Axes | None" = None, *, measure: str = "mse", relative_to: str | None = None
    ) -> "Axes":
        """One measure for each scenario, focus point and method, with its Monte Carlo error.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.
        measure : {"mse", "bias", "coverage", "width"}
        relative_to : str, optional
            A method whose MSE the others' are divided by.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from ficpy.plots.studies import MEASURES, simulation_plot

        require_choice("measure", measure, MEASURES)
        if relative_to is None:
            target = {"bias": 0.0, "coverage": self.level}.get(measure)
            label = MEASURES[measure]
            return simulation_plot(self._table, measure=measure, label=label, target=target, ax=ax)
        if measure != "mse":
            raise OptionError(f"relative_to= compares MSEs. Drop it, or drop measure={measure!r}.")
        ratios, label = self.relative_to(relative_to), f"MSE over that of {relative_to}"
        return simulation_plot(ratios, measure="ratio", label=label, target=1.0, ax=ax)

    @cached_property
    def _raw(self) -> pd.DataFrame:
        # A replicate that failed as a whole is charged to the foci that its scenario has.
        known = {record["scenario"]: record["foci"] for record in self._records if record["foci"]}
        values, rows = ["estimate", "conf_low", "conf_high"], []
        for record in self._records:
            foci = record["foci"] or known.get(record["scenario"], [""])
            blank = [np.nan] * len(foci)
            for point, label in enumerate(foci):
                truth = (record["truth"] or blank)[point]
                for method, result in record["methods"].items():
                    found = [result.get(name, blank)[point] for name in values]
                    found += [result.get(name, np.nan) for name in _OVERALL]
                    rows.append(
                        (record["scenario"], label, method, record["replicate"], truth, *found)
                    )
        raw = pd.DataFrame(rows, columns=[*_CELL, "replicate", "truth", *values, *_OVERALL])
        return raw.drop(columns=[name for name in _OVERALL if raw[name].isna().all()])

    @cached_property
    def _table(self) -> pd.DataFrame:
        cells = self._raw.groupby(_CELL, sort=False)
        return pd.DataFrame(
            [dict(zip(_CELL, cell, strict=True)) | _measures(rows) for cell, rows in cells]
        )


def _measures(rows: pd.DataFrame) -> dict[str, Any]:
    error = (rows["estimate"] - rows["truth"]).dropna()
    limited = rows.dropna(subset=["conf_low", "conf_high"])
    covered = limited["truth"].between(limited["conf_low"], limited["conf_high"]).astype(float)
    width = limited["conf_high"] - limited["conf_low"]
    # The order statistics one standard error of rank from the median.
    margin = 0.5 / np.sqrt(max(len(width), 1))
    with np.errstate(invalid="ignore"):
        width_se = (width.quantile(0.5 + margin) - width.quantile(0.5 - margin)) / 2
    overall: dict[str, Any] = {}
    for name in rows.columns.intersection(list(_OVERALL)):
        overall |= {name: rows[name].mean(), f"{name}_se": rows[name].sem()}
    return {
        "mse": (error**2).mean(),
        "mse_se": (error**2).sem(),
        "bias": error.mean(),
        "bias_se": error.sem(),
        "coverage": covered.mean(),
        "coverage_se": covered.sem(),
        "width": width.median(),
        "width_se": width_se,
        **overall,
        "n": len(error),
        "n_failed": len(rows) - len(error),
    }
