"""One summary, as text for a terminal and as HTML for a notebook."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

Block = str | pd.DataFrame
_WIDTH = 96
_CELL_WIDTH = 56


class Summary(str):
    """Text that also displays as HTML. Each section is a list of sentences and tables."""

    sections: tuple[tuple[Block, ...], ...]

    def __new__(cls, sections: Sequence[Sequence[Block]]) -> "Summary":
        kept = tuple(tuple(section) for section in sections if section)
        text = "\n\n".join("\n".join(map(_text, section)) for section in kept)
        summary = super().__new__(cls, text)
        summary.sections = kept
        return summary

    def __reduce__(self) -> tuple[Any, ...]:
        return Summary, (self.sections,)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        blocks = "\n".join(_html(block) for section in self.sections for block in section)
        # These classes keep a notebook's MathJax from reading a $ in a name as mathematics.
        return f'<div class="ficpy tex2jax_ignore mathjax_ignore">\n{blocks}\n</div>'


class Displayed(ABC):
    """A result that shows its summary in a terminal and in a notebook."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def rounded(values: Any, errors: Any) -> list[str]:
    """Each value to the decimals that show three digits of its error."""
    shown = []
    for value, error in zip(values, errors, strict=True):
        decimals = 2 - int(np.floor(np.log10(error))) if 0 < error < np.inf else 99
        plain = -6 <= decimals <= 8 and abs(value) < 1e13
        shown.append(f"{value:z.{max(decimals, 0)}f}" if plain else f"{value:z.4g}")
    return shown


def _text(block: Block) -> str:
    if isinstance(block, str):
        return textwrap.fill(block, _WIDTH)
    columns = []
    for name in block:
        cells = [str(name), *(_shortened(str(cell)) for cell in block[name])]
        width = max(map(len, cells))
        is_label = name in ("scenario", "focus", "terms", "term", "method", "r_package", "status")
        columns.append([cell.ljust(width) if is_label else cell.rjust(width) for cell in cells])
    return "\n".join(("  " + "  ".join(row)).rstrip() for row in zip(*columns, strict=True))


def _shortened(cell: str) -> str:
    cell = " ".join(cell.splitlines())
    return cell if len(cell) <= _CELL_WIDTH else cell[: _CELL_WIDTH - 3] + "..."


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{html.escape(block)}</p>"
    return block.astype(str).to_html(index=False, border=0, escape=True)
