"""The FIC plot, and which terms matter for which focus."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ficpy.plots.canvas import (
    ACCENT,
    GREY,
    INK,
    PALE,
    Axes,
    axes_for,
    label_rows,
    legend_below,
    log_x,
    plain,
    rows_height,
    set_title,
)

_MOST_VECTOR_POINTS = 2000
_MOST_LABELS_ACROSS = 30


def near_ties(ranking: pd.DataFrame, tolerance: float) -> pd.Series:
    """Which rows of one focus point's ranking are about as good as the first."""
    error = ranking["loss" if "loss" in ranking else "rmse"]
    return error <= (1 + tolerance) * error.iloc[0]


def fic_plot(
    ranking: pd.DataFrame,
    extremes: Mapping[str, pd.Series],
    average: pd.Series,
    *,
    level: float,
    tolerance: float,
    note: str = "",
    ax: Any = None,
) -> Axes:
    """One focus point's submodels. `extremes` has the rows of "narrow" and, if it fits, "wide"."""
    ax = axes_for(ax, 4.4)
    is_tied, best = near_ties(ranking, tolerance), ranking.iloc[0]

    def mark(rows: Any, marker: str, size: float, **style: Any) -> Any:
        many = np.size(rows["rmse"]) > _MOST_VECTOR_POINTS
        style = {"linestyle": "", "markersize": size, "rasterized": many, **style}
        return ax.plot(rows["rmse"], rows["estimate"], marker=marker, **style)[0]

    limits = [
        ax.axhline(average[limit], color=ACCENT, linestyle=(0, (4, 3)), linewidth=0.9)
        for limit in ("conf_low", "conf_high")
        if np.isfinite(average[limit])
    ]
    line = ax.axhline(average["estimate"], color=ACCENT, linewidth=0.9)
    diamond = mark(average, "D", 7, color=ACCENT, markeredgecolor="white", zorder=6)
    entries: list[tuple[Any, str]] = [((line, diamond), "Average")]
    entries += [(limit, f"Its {100 * level:g}% interval") for limit in limits[:1]]
    entries.append((mark(best, "*", 14, color=INK, markeredgecolor="white", zorder=5), "Best"))
    if len(tied := ranking[is_tied].iloc[1:]):
        dots = mark(tied, "o", 4, color=INK, alpha=0.6, markeredgewidth=0, zorder=3)
        if "loss" not in ranking:
            edge = (1 + tolerance) * best["rmse"]
            dots = (ax.axvspan(best["rmse"], edge, color=PALE, alpha=0.6, linewidth=0), dots)
        entries.append((dots, f"Within {tolerance:.0%} of best ({len(tied):,})"))
    if len(others := ranking[~is_tied]):
        rings = mark(others, "o", 4, color=GREY, markerfacecolor="none", markeredgewidth=0.8)
        entries.append((rings, f"Others ranked ({len(others):,})"))
    for (name, row), marker in zip(extremes.items(), "vs", strict=False):
        if np.isfinite([row["rmse"], row["estimate"]]).all():
            outline = mark(row, marker, 10, color=INK, markerfacecolor="none", zorder=4)
            entries.append((outline, name.capitalize()))
            _name_point(ax, name, row)

    # A badly biased narrow model would otherwise squeeze all the others into one edge.
    if ax.dataLim.x1 > 4 * ax.dataLim.x0 > 0:
        log_x(ax)
    ax.margins(0.08)
    ax.set_xlabel(f"Estimated root MSE{' (log scale)' * (ax.get_xscale() == 'log')}")
    ax.set_ylabel("Estimate")
    chosen = _listed(best["terms"])
    set_title(ax, f"Focus: {plain(average['focus'], 46)}{note}\nBest submodel: {chosen}")
    legend_below(ax, entries, 4)
    return ax


def _name_point(ax: Axes, name: str, row: pd.Series) -> None:
    ax.annotate(
        name,
        (row["rmse"], row["estimate"]),
        xytext=(0, 8),
        textcoords="offset points",
        ha="center",
        fontsize="small",
    )


def _listed(terms: tuple[str, ...], width: int = 46) -> str:
    if not terms:
        return "no optional term"
    if len(whole := " + ".join(terms)) <= width or len(terms) == 1:
        return plain(whole, width)
    fitting = max(1, int(np.sum(np.cumsum([len(term) + 3 for term in terms]) <= width - 8)))
    return f"{plain(' + '.join(terms[:fitting]), width - 8)} + {len(terms) - fitting:,} more"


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
    title = f"Terms in the submodels within {tolerance:.0%} of the best"
    if len(terms) < n_terms:
        title += f"\nThe {len(terms):,} most used of {n_terms:,}"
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
