"""Checks of options that several calls share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ficpy.errors import OptionError


def seed_from(rng: Any) -> int:
    """One seed for a whole result, so that it never draws from the user's generator again."""
    try:
        return int(np.random.default_rng(0 if rng is None else rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"rng must be a whole number from 0 or a numpy Generator, not {rng!r}."
        ) from error


def given_seed(rng: Any) -> int | None:
    """`rng` as a number that could be passed again, if it is one."""
    return int(rng or 0) if isinstance(rng, Integral | None) else None


def require_count(option: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{option} must be a whole number from {least}, not {value!r}.")


def require_level(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise OptionError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def require_positive(option: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise OptionError(f"{option} must be a positive number, not {value!r}.")
