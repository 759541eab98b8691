"""What every plot shares: its axes, its inks, and labels that stay plain text."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from ficpy._extras import extra
from ficpy.errors import OptionError

with extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

__all__ = ["Axes", "Figure"]

INK, ACCENT, GREY, PALE = "#1a1a1a", "#0b5cad", "#8a8a8a", "#d9d9d9"
_WIDTH = 6.2  # Inches: the text width of a journal page.
_COLOURS = (ACCENT, "#c4500a", INK, "#1b8a6b", "#9a4f96", "#8a6d00", "#5aa0d8")
_MARKERS = "os^DvP<X>*h"


def axes_for(ax: Any, height: float = 4.0) -> Axes:
    """The user's axes as they are, or new ones on a figure that is sized for the plot."""
    if isinstance(ax, Axes):
        return ax
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure()
    if not isinstance(ax, Figure):
        raise OptionError(
            f"ax must be one matplotlib Axes, not a {type(ax).__name__}. From a grid of subplots, "
            "pick one, such as axes[0]."
        )
    ax.set_size_inches(_WIDTH, height)
    ax.set_layout_engine("constrained")
    axes = ax.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def plain(label: object, width: int = 32) -> str:
    """One line that is never read as mathematics. Long names often differ only at the end."""
    text = "".join(filter(str.isprintable, " ".join(str(label).split())))
    if len(text) > width:
        tail = width // 3
        text = f"{text[: width - tail - 1]}…{text[-tail:]}"
    return text.replace("$", r"\$")


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize="medium")


def label_rows(ax: Axes, labels: Sequence[object], most: int = 60) -> None:
    """Name the rows at 0, 1, ... from the top down; past `most`, only every few.

    A label that is a list takes several lines.
    """
    step = -(-len(labels) // most)
    ax.set_yticks(range(0, len(labels), step), [_lines(label) for label in labels[::step]])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0, labelsize="small" if len(labels) > 15 else None)


def _lines(label: object) -> str:
    return "\n".join(plain(line, 34) for line in label) if isinstance(label, list) else plain(label)


def rows_height(n_rows: int, per_row: float = 0.2) -> float:
    return min(1.4 + per_row * n_rows, 11.0)


def log_x(ax: Axes) -> None:
    """A log scale with ticks that read as ordinary numbers."""
    ax.set_xscale("log")
    decades = np.log10(ax.dataLim.x1 / ax.dataLim.minposx)
    steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
    ax.xaxis.set_major_locator(LogLocator(subs=steps))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def series_styles() -> Iterable[dict[str, Any]]:
    return (
        {"color": colour, "marker": marker}
        for colour, marker in zip(cycle(_COLOURS), cycle(_MARKERS))
    )


def legend_below(ax: Axes, entries: Sequence[tuple[Any, str]], columns: int = 3) -> None:
    """Under the axis label, where it can hide no point."""
    handles, labels = zip(*entries, strict=True)
    ax.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.2,
        ncols=columns,
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
        handletextpad=0.5,
    )
