"""The parts of a formula."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple


class Factor(NamedTuple):
    """A column name, or a Python expression such as ``log(x)``, as the user wrote it."""

    text: str
    is_code: bool = False


Term = tuple[Factor, ...]


def label(term: Term) -> str:
    return term[0].text if len(term) == 1 else ":".join([factor.text for factor in term])


def identity(term: Term) -> Hashable:
    """Equal for ``a:b`` and ``b:a``, and for expressions that differ in spacing alone."""
    if len(term) == 1 and not term[0].is_code:
        return term[0].text
    return frozenset(
        [Factor("".join(f.text.split()), True) if f.is_code else f for f in term],
    )


@dataclass(frozen=True, kw_only=True)
class Formula:
    """A formula with its dots, ranges and products written out, in the order of writing."""

    response: Factor
    intercept: bool
    protected: tuple[Term, ...]
    optional: tuple[Term, ...]
    offsets: tuple[Factor, ...]
    strata: tuple[Factor, ...]
    swept: frozenset[str]
    """The columns that a dot brought in."""
