"""Which terms matter for which focus."""

from typing import Any

import numpy as np
import pandas as pd

from ficpy.plots.canvas import (
    ACCENT,
    INK,
    PALE,
    Axes,
    axes_for,
    label_rows,
    legend_below,
    plain,
    rows_height,
    set_title,
)
from ficpy.plots.submodels import near_ties

_MOST_LABELS_ACROSS = 30


def terms_plot(
    ranking: pd.DataFrame, *, n_terms: int, tolerance: float, max_terms: int, ax: Any = None
) -> Axes:
    """For each focus point, the share of its near-best submodels that have each term."""
    # Labels may repeat, so a point starts wherever the rank starts again.
    points = [rows for _, rows in ranking.groupby((ranking["rank"] == 1).cumsum())]
    tied = [rows.loc[near_ties(rows, tolerance), "terms"] for rows in points]
    shares = pd.DataFrame([(each.explode().value_counts() / len(each)).to_dict() for each in tied])
    order = shares.sum().sort_values(ascending=False, kind="stable").index[:max_terms]
    terms, foci = order.tolist(), [rows["focus"].iloc[0] for rows in points]
    if not terms:
        ax = axes_for(ax, 1.2)
        ax.text(0.5, 0.5, "No near-best submodel has an optional term.", ha="center", va="center")
        ax.set_axis_off()
        return ax
    values = shares[terms].fillna(0.0).to_numpy()
    in_best = np.array([[term in each.iloc[0] for term in terms] for each in tied])
    title = f"Terms in the ranked submodels within {tolerance:.0%} of the best"
    if len(terms) < n_terms:
        title += f"\nThey use {shares.shape[1]:,} of {n_terms:,} terms"
        title += f"; the top {len(terms):,} are shown" * (len(terms) < shares.shape[1])
    if len(foci) == 1:
        ax = _term_bars(axes_for(ax, rows_height(len(terms)) + 0.5), terms, values[0], in_best[0])
    elif len(foci) > len(terms):  # The longer list goes down the side, where it reads level.
        ax = _term_grid(ax, foci, terms, values, in_best)
    else:
        ax = _term_grid(ax, terms, foci, values.T, in_best.T)
    set_title(ax, title)
    return ax


def _term_bars(ax: Axes, terms: list[str], shares: np.ndarray, in_best: np.ndarray) -> Axes:
    entries = [
        (ax.barh(np.flatnonzero(rows), shares[rows], height=0.65, color=colour), label)
        for rows, colour, label in [(in_best, ACCENT, "In the best"), (~in_best, PALE, "Not in it")]
        if rows.any()
    ]
    label_rows(ax, terms)
    ax.set(xlim=(0, 1), xlabel="Share of those submodels")
    legend_below(ax, entries)
    return ax


def _term_grid(
    ax: Any, down: list[Any], across: list[Any], shares: np.ndarray, in_best: np.ndarray
) -> Axes:
    step = -(-len(across) // _MOST_LABELS_ACROSS)
    labels = [plain(label, 24) for label in across[::step]]
    longest = max(map(len, labels))
    is_level = len(labels) * (longest + 2) <= 44
    ax = axes_for(ax, rows_height(len(down), 0.17) + 0.6 + (0 if is_level else 0.07 * longest))
    edges = (np.arange(len(across) + 1) - 0.5, np.arange(len(down) + 1) - 0.5)
    gap = 0.5 if len(down) <= 60 else 0
    cells = ax.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=1, ec="white", lw=gap)
    rows, columns = np.nonzero(in_best)
    size = min(5.0, 250 / len(down))
    ax.plot(columns, rows, "o", color="white", mec=INK, mew=size / 8, markersize=size)
    label_rows(ax, down)
    ax.set_xticks(range(0, len(across), step), labels, rotation=0 if is_level else 90)
    ax.tick_params(axis="x", length=0, labelsize="small")
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(
        cells, ax=ax, shrink=min(1, 20 / len(down) + 0.1), label="Share (dot: in the best)"
    )
    bar.ax.spines[:].set_visible(False)
    return ax
