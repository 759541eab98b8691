"""Turns sections into one HTML file that needs nothing else."""

import base64
import io
import os
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ficpy._extras import extra
from ficpy.errors import OptionError

with extra("report"):
    import jinja2
    from matplotlib import style
    from matplotlib.figure import Figure

_TEXT_COLUMNS = ("focus", "terms", "term", "method", "r_package", "status", "note")


@dataclass(frozen=True)
class Picture:
    caption: str
    draw: Callable[..., Any]
    """Takes an empty figure as ``ax``."""


@dataclass(frozen=True, eq=False)
class Folded:
    """A long table, shown on request."""

    caption: str
    table: pd.DataFrame


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[str | pd.DataFrame | Picture | Folded]


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ficpy.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg_address"] = _svg_address
    environment.tests["text_column"] = _TEXT_COLUMNS.__contains__
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    environment.tests["folded"] = lambda block: isinstance(block, Folded)
    return environment


def _svg_address(picture: Picture) -> str:
    # The user's style, the date and random ids would each change the bytes.
    settings = {"svg.hashsalt": "ficpy", "svg.fonttype": "none"}
    with style.context(["default", settings]), warnings.catch_warnings():
        # The browser draws the text, so it can show scripts that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure, drawing = Figure(), io.BytesIO()
        picture.draw(ax=figure)
        figure.savefig(drawing, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"


def destination(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"path must name a file, such as 'analysis.html', not {path!r}.")
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise OptionError(
            f"A report is HTML, so end {str(path)!r} with .html. For a PDF, print it from a "
            "browser; for a table, use tidy().to_csv()."
        )
    if not target.parent.is_dir():
        raise OptionError(f"There is no folder {str(target.parent)!r}. Make it, or name another.")
    return target


def write_whole(target: Path, text: str) -> None:
    """An earlier file is replaced only once the new one is complete."""
    target = target.resolve()
    draft = target.with_name(f".ficpy-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(text.encode("utf-8", errors="replace"))
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OptionError(
            f"Could not write {str(target)!r}: {error.strerror}. Any earlier file there is "
            "unchanged. Check the disk and your permissions, or name another path."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
