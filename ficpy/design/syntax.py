"""Reads the text of a formula into a tree that keeps its parentheses."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ficpy.design.formulaic_calls import Token, tokens
from ficpy.design.terms import Factor
from ficpy.errors import FormulaError, LimitError

MAX_TERMS = 200_000
MAX_NESTING = 30
MAX_CHARACTERS = 5_000_000


class Sum(NamedTuple):
    """Signed summands. Below the top of the tree, a sum stood in parentheses."""

    summands: tuple[tuple[str, "Node"], ...]


class Product(NamedTuple):
    """Operands joined from left to right; there is one operator fewer than operands."""

    operators: tuple[str, ...]
    operands: tuple["Node", ...]


class Power(NamedTuple):
    base: "Node"
    exponent: int


# A string is ".", "0" or "1".
Node = Sum | Product | Power | Factor | str

_ELLIPSIS = Token("operator", "…")
_END = Token("end", "the end of the formula")
_OPERATOR = re.compile(r"\*\*|in|.", re.DOTALL)
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})(\D*)", re.DOTALL)


def parse(formula: str) -> tuple[Factor, Sum]:
    """Return the response and the right-hand side."""
    if not isinstance(formula, str):
        raise FormulaError(
            f"The formula must be a string such as 'y ~ x + (z1 + z2)', "
            f"not a {type(formula).__name__}."
        )
    if len(formula) > MAX_CHARACTERS:
        raise LimitError(
            f"The formula is longer than {MAX_CHARACTERS:,} characters. Use (.) or a range."
        )
    reader = _Reader(formula)
    response = reader.take()
    if response.kind not in ("name", "python") or not reader.accept("~"):
        raise FormulaError(
            "A formula starts with one response and a tilde, as in 'y ~ x + (z1 + z2)'. "
            "Put a name with spaces in backticks, and arithmetic in I(...)."
        )
    right = reader.sum(depth=0)
    if reader.next != _END:
        raise reader.unexpected()
    return Factor(response.text, response.kind == "python"), right


def _single_operators(formula: str) -> Iterator[Token]:
    for token in tokens(formula):
        if token.kind == "operator":  # The tokenizer glues neighbours, as in "+…+" or "~-".
            yield from (Token("operator", text) for text in _OPERATOR.findall(token.text))
        else:
            yield _ELLIPSIS if token == ("value", "...") else token


class _Reader:
    def __init__(self, formula: str) -> None:
        self._tokens = _single_operators(formula)
        self._ranged = 0
        self.next = next(self._tokens, _END)

    def take(self) -> Token:
        token, self.next = self.next, next(self._tokens, _END)
        return token

    def accept(self, *texts: str) -> str | None:
        if self.next.kind in ("operator", "context") and self.next.text in texts:
            return self.take().text
        return None

    def unexpected(self) -> FormulaError:
        if self.next == _END:
            return FormulaError("The formula ends early: a term or a ')' is missing.")
        return FormulaError(
            f"The formula has an unexpected {self.next.text[:80]!r}. Join terms with +, match "
            "every parenthesis, and put names with spaces or symbols in backticks."
        )

    def sum(self, depth: int) -> Sum:
        if depth > MAX_NESTING:
            raise LimitError(
                f"The formula nests parentheses more than {MAX_NESTING} deep. One pair is "
                "enough to make terms optional."
            )
        summands: list[tuple[str, Node]] = []
        sign: str | None = self.accept("+", "-") or "+"
        while sign:
            if self.accept(_ELLIPSIS.text):
                first = summands[-1] if summands else None
                last = (sign, self.atom(depth)) if self.accept(sign) else None
                summands += [(sign, factor) for factor in self.range_after(first, last)]
            else:
                summands.append((sign, self.product(depth, ("*", "/", "in"))))
            sign = self.accept("+", "-")
            if sign == "+" and self.accept("-"):
                sign = "-"
        return Sum(tuple(summands))

    def product(self, depth: int, joins: tuple[str, ...]) -> Node:
        operators: list[str] = []
        operands: list[Node] = []
        while True:
            operands.append(self.power(depth) if ":" in joins else self.product(depth, (":",)))
            if not (operator := self.accept(*joins)):
                return Product(tuple(operators), tuple(operands)) if operators else operands[0]
            operators.append(operator)

    def power(self, depth: int) -> Node:
        base = self.atom(depth)
        if not self.accept("**", "^"):
            return base
        exponent = self.take()
        if exponent.kind != "value" or not re.fullmatch("[1-9][0-9]?", exponent.text):
            raise FormulaError(
                "A power of terms needs a whole number from 1 to 99, as in (a + b)**2."
            )
        if isinstance(base, Factor):
            raise FormulaError(
                f"In a formula, {base.text}**{exponent.text} would mean {base.text} itself. "
                f"Write I({base.text}**{exponent.text}) for the power."
            )
        return Power(base, int(exponent.text))

    def atom(self, depth: int) -> Node:
        if self.accept("("):
            inner = self.sum(depth + 1)
            if not self.accept(")"):
                raise self.unexpected()
            return inner
        if self.next.kind in ("name", "python"):
            token = self.take()
            return Factor(token.text, token.kind == "python")
        if self.next.kind == "value" and self.next.text in (".", "0", "1"):
            return self.take().text
        raise self.unexpected()

    def range_after(
        self, first: tuple[str, Node] | None, last: tuple[str, Node] | None
    ) -> list[Factor]:
        """The names that follow `first`, up to and including `last`."""
        start, stop = (
            _NUMBERED.fullmatch(end[1].text[:500])
            if end and isinstance(end[1], Factor) and not end[1].is_code
            else None
            for end in (first, last)
        )
        if not (start and stop and start.group(1, 3) == stop.group(1, 3)) or (
            int(start[2]) >= int(stop[2])
        ):
            raise FormulaError(
                "A range runs upwards between two names that differ only in their number, "
                "as in z1 + ... + z20."
            )
        self._ranged += int(stop[2]) - int(start[2])
        if self._ranged > MAX_TERMS:
            raise LimitError(
                f"The range {start[0]} + ... + {stop[0]} passes the limit of {MAX_TERMS:,} "
                "terms. Check its last name, or screen the columns first."
            )
        numbers = range(int(start[2]) + 1, int(stop[2]) + 1)
        return [Factor(f"{start[1]}{n:0{len(start[2])}d}{start[3]}") for n in numbers]
