"""Every use of formulaic: its tokenizer, and its encoding of factors and transforms."""

import ast
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.materializers import PandasMaterializer
from formulaic.parser import types as parsed
from formulaic.parser.algos import tokenize
from formulaic.transforms import TRANSFORMS, C
from formulaic.utils.code import sanitize_variable_names

from ficpy._arrays import Floats
from ficpy._text import listing
from ficpy.design.terms import Factor, Term, label
from ficpy.errors import DataError, FormulaError


class Token(NamedTuple):
    kind: str  # "name", "python", "value", "operator" or "context"
    text: str


def tokens(formula: str) -> Iterator[Token]:
    try:
        for token in tokenize(formula):
            yield Token(token.kind.value, token.token)
    except Exception as error:  # formulaic's own message carries terminal colour codes.
        raise FormulaError(
            "The formula has a quote, backtick or bracket that is misplaced or never closed."
        ) from error


class Expression(NamedTuple):
    """What a Python factor refers to."""

    values: tuple[str, ...]
    functions: tuple[str, ...]
    head: str | None
    """The function, if the whole expression is one call."""
    arguments: tuple[str, ...]


def inspect(code: str) -> Expression:
    aliases: dict[str, str] = {}
    try:
        tree = ast.parse(sanitize_variable_names(code, {}, aliases).strip(), mode="eval").body
        call = tree if isinstance(tree, ast.Call) else None
        for_humans = {alias: f"`{name}`" for alias, name in aliases.items()}
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        called = {node.func for node in calls}
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        values = [aliases.get(node.id, node.id) for node in names if node not in called]
        values += [
            str(ast.literal_eval(node.args[0]))
            for node in calls
            if ast.unparse(node.func) == "Q" and node.args
        ]
        functions = [node.id for node in names if node in called]
        for node in names:
            node.id = for_humans.get(node.id, node.id)
        return Expression(
            tuple(dict.fromkeys(values)),
            tuple(functions),
            ast.unparse(call.func) if call else None,
            tuple(
                ast.unparse(argument)
                for argument in [*call.args, *(k.value for k in call.keywords)]
            )
            if call
            else (),
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise FormulaError(
            f"{code[:80]!r} is not a valid Python expression. Put a column name that has "
            "spaces, dots or a Python keyword in backticks."
        ) from error


def _categorical(values: Any, *args: Any, **kwargs: Any) -> Any:
    """``C()``, naming whole numbers as 6 rather than 6.0, whatever their dtype was."""
    values = pd.Series(values)
    if values.dtype.kind == "f" and np.all((values % 1 == 0) & (values.abs() < 2**53)):
        values = values.astype(np.int64)
    return C(values, *args, **kwargs)


_FUNCTIONS = {"C": _categorical, "factor": _categorical, "sqrt": np.sqrt, "log1p": np.log1p}
BUILT_IN_NAMES = frozenset({*TRANSFORMS, *_FUNCTIONS, "abs", "float", "int", "str", "round"})
FACTOR_CALLS = frozenset({"C", "factor"})


@dataclass(frozen=True)
class Encoding:
    """Replays the coding of some terms on new rows."""

    spec: ModelSpec
    names: tuple[tuple[str, ...], ...]
    """The column names of each term."""

    @classmethod
    def learn(
        cls, terms: Sequence[Term], intercept: bool, frame: pd.DataFrame, context: Mapping[str, Any]
    ) -> tuple["Encoding", Floats]:
        """Code `terms` on `frame`, factors by full-rank contrasts. No intercept is returned."""
        one = [parsed.Term([parsed.Factor("1", eval_method="literal")])] if intercept else []
        formula = SimpleFormula(
            one + [parsed.Term([_factor(f) for f in term]) for term in terms], _ordering="none"
        )
        spec = ModelSpec(formula=formula, na_action="ignore", output="numpy")
        matrix, _ = _materialise(spec, frame, context)
        structure = matrix.model_spec.structure[len(one) :]
        encoding = cls(matrix.model_spec, tuple(tuple(row.columns) for row in structure))
        return encoding, encoding._numbers(matrix)

    def apply(self, frame: pd.DataFrame, context: Mapping[str, Any]) -> Floats:
        matrix, evaluated = _materialise(self.spec, frame, context)
        for factor, (_, state) in self.spec.encoder_state.items():
            if "categories" in state:  # formulaic would code an unseen level as the baseline.
                seen = pd.Series(evaluated[factor].values.__wrapped__).unique().tolist()
                require_known_levels(factor, seen, state["categories"])
        return self._numbers(matrix)

    @property
    def categorical(self) -> frozenset[str]:
        """The factors that were coded by levels."""
        states = self.spec.encoder_state.items()
        return frozenset(factor for factor, (_, state) in states if "categories" in state)

    def _numbers(self, matrix: Any) -> Floats:
        width = sum(map(len, self.names))
        try:
            values = np.asarray(matrix.__wrapped__, dtype=float)
        except (TypeError, ValueError) as error:
            raise FormulaError(
                f"A term gives values that are not numbers ({error}). Wrap it in C()."
            ) from error
        return values[:, values.shape[1] - width :]


def require_known_levels(name: str, values: Sequence[Any], levels: Sequence[Any]) -> None:
    known = set(levels)
    if unseen := [value for value in values if value not in known]:
        raise DataError(
            f"{name!r} has the value {listing(unseen)}, which the data do not have. "
            f"The known levels are {listing(list(levels), 20)}."
        )


def evaluate(factor: Factor, frame: pd.DataFrame, context: Mapping[str, Any]) -> pd.Series:
    """The values of one expression, such as a response or an offset, without any coding."""
    if not factor.is_code:
        return frame[factor.text]
    formula = SimpleFormula([parsed.Term([_factor(factor)])])
    _, evaluated = _materialise(ModelSpec(formula=formula, na_action="ignore"), frame, context)
    values = evaluated[factor.text].values.__wrapped__
    if np.shape(values) != (len(frame),):
        raise FormulaError(f"{label((factor,))!r} must give one value for each row.")
    return pd.Series(values)


def _factor(factor: Factor) -> Any:
    return parsed.Factor(factor.text, eval_method="python" if factor.is_code else "lookup")


def _materialise(spec: Any, frame: pd.DataFrame, context: Mapping[str, Any]) -> tuple[Any, Any]:
    materializer = PandasMaterializer(frame, context={**_FUNCTIONS, **context})
    # The callers check levels and finiteness themselves, and raise where these only warn.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return materializer.get_model_matrix(spec), materializer.factor_cache
        except Exception as error:  # The formula runs the user's code, which may raise anything.
            raise FormulaError(f"A term of the formula failed: {error}") from error
