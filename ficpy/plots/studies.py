"""The results of a simulation."""

from typing import Any

import numpy as np
import pandas as pd

from ficpy.plots.canvas import (
    GREY,
    Axes,
    axes_for,
    label_rows,
    legend_below,
    log_x,
    plain,
    rows_height,
    series_styles,
)

MEASURES = {
    "mse": "Mean squared error",
    "bias": "Bias",
    "coverage": "Coverage",
    "width": "Median width of the interval",
}


def simulation_plot(
    table: pd.DataFrame, *, measure: str, label: str, target: float | None, ax: Any = None
) -> Axes:
    """A row for each scenario and focus, with a marker for each method and a line at `target`."""
    keys = [key for key in ("scenario", "focus") if table[key].nunique() > 1] or ["focus"]
    rows = table.groupby(keys, sort=False).ngroup().to_numpy()
    cells = table[keys].drop_duplicates().to_numpy().tolist()
    ran = table[measure].notna()
    methods = table.loc[ran, "method"].unique()
    ax = axes_for(
        ax, rows_height(len(cells), max(0.18 * len(keys), 0.1 + 0.07 * len(methods))) + 0.4
    )
    shifts = 0.8 * ((np.arange(len(methods)) + 0.5) / max(len(methods), 1) - 0.5)
    # A method keeps its marker from one measure to the next, even where another drops out.
    styles = dict(zip(table["method"].unique(), series_styles(), strict=False))
    entries = []
    for method, shift in zip(methods, shifts, strict=True):
        own = (ran & (table["method"] == method)).to_numpy()
        drawn = ax.errorbar(
            table.loc[own, measure],
            rows[own] + shift,
            xerr=table.loc[own, f"{measure}_se"].fillna(0),
            linestyle="",
            markersize=4.5 if len(cells) <= 25 else 3,
            elinewidth=0.9,
            **styles[method],
        )
        entries.append((drawn[0], plain(method, 18)))
    for row in range(0, len(cells), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
    if target is not None:
        ax.axvline(target, color=GREY, linestyle="--", linewidth=0.9, zorder=1)
    if table[measure].max() > 10 * table[measure].min() > 0 and measure != "coverage":
        log_x(ax)
    label_rows(ax, cells)
    ax.set_xlabel(f"{plain(label, 40)} ± 1 s.e.{' (log scale)' * (ax.get_xscale() == 'log')}")
    if entries:
        legend_below(ax, entries, max(2, 64 // (4 + max(len(name) for _, name in entries))))
    return ax
