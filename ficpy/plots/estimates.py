"""Estimates with their intervals: of many foci, or of one focus under many methods."""

from typing import Any

import numpy as np
import pandas as pd

from ficpy.plots.canvas import (
    ACCENT,
    GREY,
    INK,
    Axes,
    axes_for,
    label_rows,
    legend_below,
    plain,
    rows_height,
    set_title,
)


def foci_plot(table: pd.DataFrame, *, level: float, ax: Any = None) -> Axes:
    ax = axes_for(ax, rows_height(len(table), 0.17))
    _intervals(ax, table, np.arange(len(table)), color=ACCENT, markersize=min(5, 300 / len(table)))
    label_rows(ax, table["focus"].tolist())
    ax.set_xlabel(f"Estimate and {100 * level:g}% interval")
    return ax


def methods_plot(table: pd.DataFrame, *, note: str = "", ax: Any = None) -> Axes:
    """One focus point's rows of a comparison."""
    ax = axes_for(ax, rows_height(len(table), 0.26) + 0.3)
    rows, ran = np.arange(len(table)), table["estimate"].notna().to_numpy()
    has_interval = table["conf_low"].notna().to_numpy()
    kinds = [
        (has_interval, "Estimate and interval", {"color": ACCENT}),
        (ran & ~has_interval, "No honest interval", {"color": INK, "markerfacecolor": "white"}),
    ]
    entries = [
        (_intervals(ax, table[chosen], rows[chosen], **style), label)
        for chosen, label, style in kinds
        if chosen.any()
    ]
    for row in rows[~ran]:
        place = ax.get_yaxis_transform()
        ax.text(0.02, row, "not run", transform=place, va="center", color=GREY, style="italic")
    label_rows(ax, table["method"].tolist())
    ax.set_xlabel("Estimate")
    set_title(ax, f"Focus: {plain(table['focus'].iloc[0], 40)}{note}")
    if len(entries) > 1:
        legend_below(ax, entries)
    return ax


def _intervals(ax: Axes, table: pd.DataFrame, rows: np.ndarray, **style: Any) -> Any:
    ax.grid(axis="x", linewidth=0.5, alpha=0.5)
    ax.set_axisbelow(True)
    points = ax.plot(table["estimate"], rows, "o", zorder=3, **style)[0]
    limits = table[["conf_low", "conf_high"]].to_numpy(dtype=float)
    if np.isnan(limits).all():
        return points
    # An unbounded interval runs past all that is finite, and ends in an arrowhead.
    known = np.append(limits, table["estimate"])
    known = known[np.isfinite(known)] if np.isfinite(known).any() else np.zeros(1)
    reach = 0.1 * (np.ptp(known) or 1.0)
    ends = np.clip(limits, known.min() - reach, known.max() + reach)
    for side, arrow in enumerate("<>"):
        unbounded = np.isinf(limits[:, side])
        ax.plot(ends[unbounded, side], rows[unbounded], arrow, color=style["color"])
    ax.hlines(rows, *ends.T, color=style["color"], linewidth=1.2)
    return points
