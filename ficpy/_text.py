"""Small pieces of wording shared by messages and summaries."""

import sys
import traceback
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice

from ficpy.errors import FicpyWarning, OptionError


def listing(items: Collection[object], most: int = 8) -> str:
    """Quote the first few items and count the rest."""
    shown = ", ".join(repr(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold()[:200], by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        hint = suggestion(value, choices) if isinstance(value, str) else ""
        raise OptionError(f"{option}={value!r} is not one of {listing(choices, 20)}.{hint}")


def warned(message: str) -> str:
    """Warn from the user's own line, and return the message so that a summary can repeat it."""
    frames = enumerate(traceback.walk_stack(sys._getframe()), start=1)
    outside = (
        level
        for level, (frame, _) in frames
        if not frame.f_globals.get("__name__", "").startswith(("ficpy.", "functools"))
    )
    warnings.warn(message, FicpyWarning, stacklevel=next(outside, 1))
    return message
