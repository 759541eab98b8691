"""Which focus point a plot of one point is about."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from ficpy._text import listing, suggestion
from ficpy.errors import OptionError


def find_point(labels: Sequence[Any], focus: Any) -> int:
    """The position of the first point with this label, or 0 if none is asked for."""
    if focus is None:
        return 0
    names = [str(label) for label in labels]
    if str(focus) not in names:
        hint = " It is a label, not a position." if isinstance(focus, Integral) else ""
        raise OptionError(
            f"focus={focus!r} is not among the labels {listing(labels)}."
            f"{hint or suggestion(str(focus), names)}"
        )
    return names.index(str(focus))


def position_note(point: int, n_points: int) -> str:
    return f" ({point + 1:,} of {n_points:,})" if n_points > 1 else ""
