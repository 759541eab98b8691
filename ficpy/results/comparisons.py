"""The results of `ficpy.compare` and `ficpy.cross_check`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ficpy.plots.points import find_point, position_note
from ficpy.results.display import Block, Displayed, Summary, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FOCI_SHOWN = 4


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """One focus under several methods."""

    _table: pd.DataFrame
    _model: tuple[Block, ...]

    def tidy(self) -> pd.DataFrame:
        """One row for each focus point and method.

        Returns
        -------
        pandas.DataFrame
            ``focus``, ``method``, ``estimate``, ``conf_low``, ``conf_high``, ``size`` (optional
            terms used) and ``note``. A method that has no honest interval, or cannot run on these
            data, has NaN there; the note says why it cannot run.
        """
        return self._table.copy()

    def summary(self) -> Summary:
        """The table, rounded."""
        table = self._table.head(_FOCI_SHOWN * self._table["method"].nunique())
        ran = table.dropna(subset="estimate")
        widths = (
            (ran["conf_high"] - ran["conf_low"]).groupby(ran["focus"].map(str)).transform("min")
        )
        errors = (widths / 4).fillna(ran["estimate"].abs())
        low, high = rounded(ran["conf_low"], errors), rounded(ran["conf_high"], errors)
        shown = ran[["focus", "method"]].assign(
            estimate=rounded(ran["estimate"], errors),
            interval=["" if a == "nan" else f"[{a}, {b}]" for a, b in zip(low, high, strict=True)],
            size=["" if pd.isna(size) else f"{size:.0f}" for size in ran["size"]],
        )
        skipped = table[table["note"] != ""].drop_duplicates("method")
        lines = [
            f"Not run: {', '.join(skipped['method'])}. {note}" for note in skipped["note"][-1:]
        ]
        if len(table) < len(self._table):
            lines.append("More focus points are in tidy().")
        return Summary([["The focus under each method", shown, *lines], self._model])

    def plot(self, ax: "Axes | None" = None, *, focus: Any = None) -> "Axes":
        """Each method's estimate of one focus point, with its interval if it has one.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure's.
        focus : label, optional
            The focus point to draw, as `tidy` labels it. By default the first.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return self._plot_point(find_point(self._labels, focus), ax)

    def _plot_point(self, point: int, ax: Any) -> "Axes":
        from ficpy.plots.estimates import methods_plot

        rows = self._table[self._table.groupby("method").cumcount() == point]
        return methods_plot(rows, note=position_note(point, len(self._labels)), ax=ax)

    @property
    def _labels(self) -> list[Any]:
        return self._table["focus"].iloc[:: self._table["method"].nunique()].tolist()


@dataclass(frozen=True, eq=False, repr=False)
class CrossCheck(Displayed):
    """ficpy's numbers beside R's, on the user's own data."""

    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """One row for each check.

        Returns
        -------
        pandas.DataFrame
            ``method``, ``r_package``, ``max_abs_diff``, ``tolerance``, ``status`` ("agree",
            "differ" or "unavailable") and ``note``, which says what was compared and in which
            units, or why it could not be.
        """
        return self._table.copy()

    def summary(self) -> Summary:
        """The table, and what each row compared."""
        shown = self._table.drop(columns="note")
        for name in ("max_abs_diff", "tolerance"):
            shown[name] = ["" if pd.isna(value) else f"{value:.1e}" for value in shown[name]]
        by_note = self._table.groupby("note", sort=False)["method"]
        notes = [f"{', '.join(methods)}: {note}" for note, methods in by_note]
        return Summary([["Cross-check against R", shown], notes])
