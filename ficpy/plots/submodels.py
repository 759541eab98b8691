"""The FIC plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ficpy.plots.canvas import (
    ACCENT,
    GREY,
    INK,
    Axes,
    axes_for,
    legend_below,
    log_x,
    plain,
    set_title,
)

_MOST_VECTOR_POINTS = 2000
_CROWD = 5
_INSET = (0.42, 0.25)
_INSET_CORNERS = [(x, y) for y in np.linspace(0.64, 0.1, 28) for x in (0.55, 0.45, 0.35, 0.25)]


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
    ax, is_tied = axes_for(ax, 4.6), near_ties(ranking, tolerance)
    extremes = {name: row for name, row in extremes.items() if np.isfinite(row).all()}
    limits = [
        ax.axhline(average[limit], color=ACCENT, linestyle=(0, (4, 3)), linewidth=0.9)
        for limit in ("conf_low", "conf_high")
        if np.isfinite(average[limit])
    ]
    entries = _draw_marks(ax, ranking, extremes, average, tolerance)
    entries[1:1] = [(limit, f"Its {100 * level:g}% interval") for limit in limits[:1]]
    for name, row in extremes.items():
        _name_point(ax, name, row)
    # A badly biased narrow model would otherwise squeeze all the others into one edge.
    if ax.dataLim.x1 > 4 * ax.dataLim.x0 > 0:
        log_x(ax)
    ax.margins(0.08, 0.11)
    landmarks = pd.DataFrame([average, *extremes.values()])
    if (inset := _magnifier(ax, ranking[is_tied], ranking, landmarks, average)) is not None:
        _draw_marks(inset, ranking, extremes, average, tolerance)

    ax.set_xlabel(f"Estimated root MSE{' (log scale)' * (ax.get_xscale() == 'log')}")
    ax.set_ylabel("Estimate")
    label, chosen = plain(ranking["focus"].iloc[0], 46), _listed(ranking["terms"].iloc[0])
    set_title(ax, f"Focus: {label}{note}\nBest submodel: {chosen}")
    legend_below(ax, entries, 4 if len(entries) > 6 else 3)
    return ax


def _draw_marks(
    ax: Axes,
    ranking: pd.DataFrame,
    extremes: Mapping[str, pd.Series],
    average: pd.Series,
    tolerance: float,
) -> list[tuple[Any, str]]:
    def mark(rows: Any, marker: str, size: float, **style: Any) -> Any:
        many = np.size(rows["rmse"]) > _MOST_VECTOR_POINTS
        style = {"linestyle": "", "markersize": size, "rasterized": many, **style}
        return ax.plot(rows["rmse"], rows["estimate"], marker=marker, **style)[0]

    is_tied, best = near_ties(ranking, tolerance), ranking.iloc[0]
    line = ax.axhline(average["estimate"], color=ACCENT, linewidth=0.9)
    diamond = mark(average, "D", 7, color=ACCENT, markeredgecolor="white", zorder=4.2)
    star = mark(best, "*", 15, color=INK, markeredgecolor="white", zorder=4.4)
    entries: list[tuple[Any, str]] = [((line, diamond), "Average"), (star, "Best")]
    if len(tied := ranking[is_tied].iloc[1:]):
        dots = mark(tied, "o", 4, color=INK, alpha=0.5, markeredgewidth=0, zorder=3)
        if "loss" not in ranking:
            edge = (1 + tolerance) * best["rmse"]
            dots = (ax.axvspan(best["rmse"], edge, color="#ececec", linewidth=0, zorder=0), dots)
        entries.append((dots, f"Within {tolerance:.0%} of best ({len(tied):,})"))
    if len(others := ranking[~is_tied]):
        rings = mark(others, "o", 4, color=GREY, markerfacecolor="none", markeredgewidth=0.8)
        entries.append((rings, f"Others ranked ({len(others):,})"))
    for name, row in extremes.items():
        marker = "v" if name == "narrow" else "s"
        outline = mark(row, marker, 10, color=INK, markerfacecolor="none", zorder=4)
        entries.append((outline, name.capitalize()))
    return entries


def _magnifier(
    ax: Axes, tied: pd.DataFrame, ranking: pd.DataFrame, landmarks: pd.DataFrame, average: pd.Series
) -> Axes | None:
    """Empty axes over the near-ties' range, if they crowd together and there is room."""

    def places(rows: pd.DataFrame) -> np.ndarray:
        ax.autoscale_view()
        points = rows[["rmse", "estimate"]].to_numpy(dtype=float)
        return (ax.transScale + ax.transLimits).transform(points[np.isfinite(points).all(axis=1)])

    def covered(corner: tuple[float, float], points: np.ndarray) -> int:
        # The margins leave room for the inset's ticks and title, and for a landmark's name.
        low, high = np.subtract(corner, (0.1, 0.18)), np.add(corner, _INSET) + 0.06
        return int(np.all((points > low) & (points < high), axis=1).sum())

    tied = tied[np.isfinite(tied["estimate"])]
    if len(tied) < _CROWD or np.ptp(places(tied), axis=0).prod() > 0.01:
        return None
    obstacles = np.vstack([places(ranking), places(landmarks)])
    heights = average[["estimate", "conf_low", "conf_high"]]
    lines = places(pd.DataFrame({"rmse": average["rmse"], "estimate": heights}))[:, 1]
    # A line that ran behind the inset would seem to belong to it.
    clear = [(x, y) for x, y in _INSET_CORNERS if np.all(abs(lines - y - _INSET[1] / 2) > 0.18)]
    corner = next((corner for corner in clear if not covered(corner, obstacles)), None)
    spans = np.ptp(tied[["rmse", "estimate"]].to_numpy(), axis=0)
    if corner is None or not np.all(spans > 1e-9 * tied["rmse"].iloc[0]):
        return None
    inset = ax.inset_axes((*corner, *_INSET))
    for column, span, axis in zip(("rmse", "estimate"), spans, "xy", strict=True):
        limits = (tied[column].min() - 0.12 * span, tied[column].max() + 0.12 * span)
        inset.set(**{f"{axis}lim": limits})
    inset.locator_params(nbins=3)
    inset.ticklabel_format(useOffset=False)
    inset.tick_params(labelsize="x-small", length=2, pad=1.5)
    inset.spines[:].set_color(GREY)
    inset.set_title("Near-ties, magnified", fontsize="x-small", pad=3)
    return inset


def _name_point(ax: Axes, name: str, row: pd.Series) -> None:
    ax.annotate(
        name,
        (row["rmse"], row["estimate"]),
        xytext=(14, 16) if name == "wide" else (0, 16),
        textcoords="offset points",
        ha="left" if name == "wide" else "center",
        fontsize="small",
        arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.6, "shrinkA": 0, "shrinkB": 6},
    )


def _listed(terms: tuple[str, ...], width: int = 46) -> str:
    if not terms:
        return "no optional term"
    if len(whole := " + ".join(terms)) <= width or len(terms) == 1:
        return plain(whole, width)
    fitting = max(1, int(np.sum(np.cumsum([len(term) + 3 for term in terms]) <= width - 8)))
    return f"{plain(' + '.join(terms[:fitting]), width - 8)} + {len(terms) - fitting:,} more"
