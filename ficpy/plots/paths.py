"""Plots along a penalty or a threshold."""

from typing import Any

import numpy as np
import pandas as pd

from ficpy.errors import OptionError
from ficpy.plots.canvas import (
    ACCENT,
    GREY,
    INK,
    PALE,
    Axes,
    axes_for,
    legend_below,
    log_x,
    plain,
    series_styles,
    set_title,
)

_SCORES = {"cv_error": "Cross-validated error", "bic": "BIC", "ebic": "Extended BIC"}
_SIZE_TICKS = 9


def coefficient_plot(
    path: pd.DataFrame, *, chosen: float, penalty: str, max_terms: int, ax: Any = None
) -> Axes:
    """`path` has the standardised penalised coefficients, indexed by decreasing lambda."""
    path = path.dropna()
    _require_path(path.index.to_numpy())
    ax, lambdas = axes_for(ax, 4.4), path.index.to_numpy()
    sizes = pd.DataFrame({"chosen": path.loc[chosen].abs(), "ever": path.abs().max()})
    sizes = sizes.reset_index(drop=True).query("ever > 0")
    order = sizes.sort_values(["chosen", "ever"], ascending=False, kind="stable").index
    values, entries = path.to_numpy(), []
    for place, (column, style) in enumerate(zip(order[:max_terms], series_styles(), strict=False)):
        marks = {"markevery": (place / 50, 0.15), "markersize": 4.5, "zorder": 3}
        line = ax.plot(lambdas, values[:, column], linewidth=1.2, **marks, **style)[0]
        entries.append((line, plain(path.columns[column], 22)))
    if len(rest := order[max_terms:]):
        # One line with gaps draws thousands of paths far faster than thousands of lines.
        joined = np.vstack([values[:, rest], np.full(len(rest), np.nan)]).T.ravel()
        across = np.tile(np.append(lambdas, np.nan), len(rest))
        line = ax.plot(across, joined, color="#bdbdbd", lw=0.6, rasterized=len(rest) > 300)[0]
        entries.append((line, f"{len(rest):,} more"))
    ax.axhline(0, color=GREY, linewidth=0.6)
    entries.append(_lambda_axis(ax, lambdas, chosen))
    ax.set_ylabel("Coefficient per standard deviation")
    set_title(ax, f"Path of the penalised coefficients ({penalty})")
    legend_below(ax, entries)
    return ax


def tuning_plot(table: pd.DataFrame, *, ax: Any = None) -> Axes:
    """`table` is a penalised fit's tidy()."""
    table = table[table["converged"]]
    lambdas = table["lambda"].to_numpy()
    _require_path(lambdas)
    ax, name = axes_for(ax), next(name for name in _SCORES if name in table)
    score = table[name].where(np.isfinite(table[name]))
    entries: list[tuple[Any, str]] = [(ax.plot(lambdas, score, color=ACCENT)[0], _SCORES[name])]
    if "cv_std_error" in table:
        error = table["cv_std_error"]
        band = ax.fill_between(lambdas, score - error, score + error, color=PALE, linewidth=0)
        entries.append((band, "± 1 standard error"))
    entries.append(_lambda_axis(ax, lambdas, table.loc[table["chosen"], "lambda"].iloc[0]))
    ax.set_ylabel(_SCORES[name])
    _sizes_on_top(ax, lambdas, table["size"].to_numpy(), "Optional terms in use")
    legend_below(ax, entries)
    return ax


def risk_plot(table: pd.DataFrame, *, quantity: str, ax: Any = None) -> Axes:
    """`table` is a risk path's tidy(), and `quantity` is "risk" or "df"."""
    ax, thresholds = axes_for(ax), table["threshold"].to_numpy()
    style: dict[str, Any] = {"marker": "o" if len(table) < 15 else "", "markersize": 4}
    is_search = "naive_risk" in table
    line = ax.plot(thresholds, table[quantity], color=ACCENT, linewidth=2, zorder=3, **style)[0]
    entries = [(line, "Refined: allows for the search" if is_search else "Stein's estimate")]
    if is_search:
        naive = ax.plot(thresholds, table[f"naive_{quantity}"], "--", color=INK, lw=1.1, **style)
        entries.append((naive[0], "Naive: ignores the search"))
    log_x(ax)
    ax.set_xlabel("Threshold (log scale)")
    ax.set_ylabel("Estimated risk" if quantity == "risk" else "Degrees of freedom")
    _sizes_on_top(ax, thresholds, table["size"].to_numpy(), "Optional columns in the fit")
    legend_below(ax, entries)
    return ax


def _require_path(lambdas: np.ndarray) -> None:
    if len(lambdas) < 2:
        raise OptionError(
            "This fit has one lambda, so there is no path to draw. Give several in lambdas=, or "
            "leave that at its default."
        )


def _lambda_axis(ax: Axes, lambdas: np.ndarray, chosen: float) -> tuple[Any, str]:
    if lambdas.min() > 0:
        log_x(ax)
    ax.set_xlabel(f"λ{' (log scale)' * (ax.get_xscale() == 'log')}")
    return ax.axvline(chosen, color=INK, linestyle=":", linewidth=1.2), f"Chosen λ = {chosen:.3g}"


def _sizes_on_top(ax: Axes, places: np.ndarray, sizes: np.ndarray, label: str) -> None:
    rows = np.unique(np.linspace(0, len(places) - 1, _SIZE_TICKS).round().astype(int))
    top = ax.secondary_xaxis("top")
    top.set_xticks(places[rows], [f"{size:,.0f}" for size in sizes[rows]], fontsize="small")
    top.set_xticks([], minor=True)
    top.set_xlabel(label, fontsize="small")
