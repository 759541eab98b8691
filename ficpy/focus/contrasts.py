"""Coefficients and linear contrasts, read from text. The text is parsed, never run."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy._text import listing, suggestion
from ficpy.errors import FocusError, LimitError
from ficpy.focus.base import Focus, LinearTarget, Subject, Target

MAX_CHARACTERS = 5_000
_ALIAS = "_coefficient_"


@dataclass(frozen=True)
class Contrast(Focus):
    text: str

    def bind(self, subject: Subject) -> Target:
        design, name = subject.design, self.text.strip()
        columns = {
            label: range(design.starts[term], design.starts[term + 1])
            for term, label in enumerate(design.labels)
            if label in self.text
        }
        columns |= {
            label: range(j, j + 1) for j, label in enumerate(design.names) if label in self.text
        }
        named = columns.get(self.text) or columns.get(name) or columns.get(name.strip("`"))
        if named:
            rows = np.zeros((len(named), len(design.names)))
            rows[np.arange(len(named)), named] = 1
            labels = (self.text,) if len(named) == 1 else tuple(design.names[j] for j in named)
            offset, description = np.zeros(len(named)), f"the coefficient of {name}"
        else:
            vector = _Reader(self.text, columns, design.names).read()
            rows, offset = vector[None, :-1], vector[-1:]
            labels, description = (self.text,), f"the contrast {name}"
        if lost := np.flatnonzero(rows.any(axis=0) & ~subject.estimable).tolist():
            raise FocusError(
                f"The coefficient of {listing([design.names[j] for j in lost])} cannot be "
                "estimated: the column is constant or repeats other columns. Remove one of them."
            )
        return LinearTarget(
            labels=labels, description=description, rows=rows, offset=offset, may_be_effect=True
        )


class _Reader:
    """Evaluates an expression to its weights on the coefficients, then its constant."""

    def __init__(self, text: str, columns: Mapping[str, range], names: tuple[str, ...]) -> None:
        self.text, self.columns, self.names = text, columns, names
        self.mentioned: list[str] = []

    def read(self) -> Floats:
        if len(self.text) > MAX_CHARACTERS:
            raise LimitError(
                f"A contrast may have {MAX_CHARACTERS:,} characters. Use focus.function."
            )
        # Names such as race[T.other] are not Python, so each is swapped for one that is.
        names = sorted((n for n in self.columns if not re.fullmatch(r"[\d.]*", n)), key=len)
        bare = "|".join([*map(re.escape, reversed(names)), r"(?!)"])
        code = re.sub(rf"`([^`]+)`|(?<![\w.])({bare})(?![\w.\[])", self._alias, self.text)
        try:
            with np.errstate(all="ignore"):
                vector = self._evaluate(ast.parse(code.strip(), mode="eval").body)
        except (SyntaxError, OverflowError, RecursionError, MemoryError, ValueError) as error:
            raise error if isinstance(error, FocusError) else self._unreadable() from None
        if not np.all(np.isfinite(vector)) or not vector[:-1].any():
            raise FocusError(f"The focus {self.text!r} is constant or not finite.")
        return vector

    def _alias(self, match: re.Match[str]) -> str:
        self.mentioned.append(match[1] or match[2])
        return f" {_ALIAS}{len(self.mentioned) - 1} "

    def _evaluate(self, node: ast.expr) -> Floats:
        vector = np.zeros(len(self.names) + 1)
        match node:
            case ast.Constant(value=int() | float() as value):
                vector[-1] = value
                return vector
            case ast.Name(id=name):
                vector[self._column(name)] = 1
                return vector
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self._evaluate(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator):
                return self._combine(
                    operator, self._evaluate(node.left), self._evaluate(node.right)
                )
        raise self._unreadable()

    def _combine(self, operator: ast.operator, left: Floats, right: Floats) -> Floats:
        if isinstance(operator, ast.Add | ast.Sub):
            return left + right if isinstance(operator, ast.Add) else left - right
        if not right[:-1].any():
            return left * right[-1] if isinstance(operator, ast.Mult) else left / right[-1]
        if isinstance(operator, ast.Mult) and not left[:-1].any():
            return right * left[-1]
        raise FocusError(
            f"The focus {self.text!r} is not linear in the coefficients. Use focus.function, "
            "as in focus.function(lambda b: b['x1'] / b['x2'])."
        )

    def _column(self, name: str) -> int:
        aliases = {f"{_ALIAS}{i}": found for i, found in enumerate(self.mentioned)}
        name = aliases.get(name, name)
        found = self.columns.get(name)
        if found is None:
            raise FocusError(
                f"The model has no coefficient {name!r}.{suggestion(name, self.names)} "
                f"Its coefficients are {listing(self.names)}."
            )
        if len(found) != 1:
            raise FocusError(
                f"{name!r} has {len(found)} coefficients, so a contrast must name one: "
                f"{listing([self.names[j] for j in found])}."
            )
        return found[0]

    def _unreadable(self) -> FocusError:
        return FocusError(
            f"The focus {self.text[:200]!r} is not a coefficient or a contrast such as 'x1 - x2'."
            f"{suggestion(self.text, self.names)} The coefficients are {listing(self.names)}."
        )
