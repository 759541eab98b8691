"""Turns rows of raw variables into design columns, the same way for the data and for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Bools, Floats, Ints
from ficpy._portable import Portable
from ficpy._text import listing, suggestion
from ficpy.design.formulaic_calls import Encoding, evaluate, inspect, require_known_levels
from ficpy.design.table import Table, clean, quoted
from ficpy.design.terms import Factor
from ficpy.errors import DataError


@dataclass(frozen=True, eq=False, kw_only=True)
class Encoder:
    """Bare numeric columns are copied; only the other terms go through formulaic."""

    names: tuple[str, ...]
    """Of the design columns."""
    intercept: bool
    bare: tuple[str, ...]
    bare_columns: Ints
    encoding: Encoding | None
    encoded_columns: Ints
    inputs: Mapping[str, tuple[Any, ...] | None]
    """The variables that coded terms and offsets read, with their levels if they are factors."""
    offsets: tuple[Factor, ...]
    strata: tuple[Factor, ...]
    context: Portable[Mapping[str, Any]]

    def encode(self, table: Table) -> tuple[Floats, Floats]:
        """The design matrix and the offset of new rows, none of which may be dropped."""
        frame = self.conform(table)
        coded = self.encoding.apply(frame, self.context.value) if self.encoding else None
        matrix = self.assemble(table, np.ones(len(table), dtype=bool), coded)
        require_finite(matrix, self.names, table.frame.index)
        return matrix, self.offset(frame, table.frame.index)

    def is_coded_by_level(self, name: str) -> bool:
        """Whether some term treats the variable as a factor, as ``C(name)`` does."""
        coded = self.encoding.categorical if self.encoding else ()
        calls = [code for code in coded if code not in self.inputs]
        return name in coded or any(
            inspect(code).arguments[:1] == (quoted(name),) for code in calls
        )

    def stratum_keys(self, frame: pd.DataFrame) -> list[tuple[Any, ...]]:
        """Each row's values of the stratifying variables."""
        columns = [evaluate(factor, frame, self.context.value).tolist() for factor in self.strata]
        return list(zip(*columns, strict=True)) if columns else [()] * len(frame)

    def conform(self, table: Table) -> pd.DataFrame:
        """Check new rows, and return their `inputs` in the form that the data had."""
        needed = dict.fromkeys([*self.bare, *self.inputs])
        if absent := [name for name in needed if name not in table.positions]:
            spare = [name for name in table.positions if name not in needed]
            raise DataError(
                f"The rows lack the column {listing(absent)}.{suggestion(absent[0], spare)} "
                "ficpy.datagrid fills columns that you do not want to set."
            )
        frame = pd.DataFrame(
            {name: _conforming(table, name, levels) for name, levels in self.inputs.items()},
            index=pd.RangeIndex(len(table)),
        )
        for name in self.bare:
            if not table.has_numeric_dtype(name):
                _conforming(table, name, None)
        return frame

    def assemble(self, table: Table, rows: Bools, coded: Floats | None) -> Floats:
        matrix = np.empty((rows.sum(), len(self.names)), order="F")
        matrix[:, : int(self.intercept)] = 1.0
        breaks = np.flatnonzero(np.diff(self.bare_columns) != 1) + 1
        for run in np.split(np.arange(len(self.bare)), breaks) if self.bare else ():
            first = self.bare_columns[run[0]]
            for names, block in table.numbers(self.bare[run[0] : run[-1] + 1]):
                matrix[:, first : first + len(names)] = block if rows.all() else block[rows]
                first += len(names)
        if coded is not None:
            matrix[:, self.encoded_columns] = coded
        return matrix

    def offset(self, frame: pd.DataFrame, labels: pd.Index) -> Floats:
        total = np.zeros(len(frame))
        for factor in self.offsets:
            values = evaluate(factor, frame, self.context.value)
            total += finite_numbers(values, f"offset({factor.text})", labels)
        return total


def finite_numbers(values: pd.Series, name: str, labels: pd.Index) -> Floats:
    column = clean(values, name)
    if column.dtype.kind != "f":
        raise DataError(
            f"{name!r} must hold numbers, but holds text or categories such as "
            f"{listing(column.dropna().unique().tolist()[:3])}. Convert it with pd.to_numeric."
        )
    numbers = column.to_numpy(dtype=float, copy=True)
    require_finite(numbers[:, None], [name], labels)
    return numbers


def require_finite(matrix: Floats, names: Sequence[str], labels: pd.Index) -> None:
    with np.errstate(all="ignore"):  # Squares must not overflow either.
        suspect = np.flatnonzero(~np.isfinite(np.einsum("ij,ij->j", matrix, matrix)))
    if suspect.size:
        column = matrix[:, suspect[0]]
        row = int(np.argmax(np.abs(column)))
        value = "missing or undefined" if np.isnan(column[row]) else column[row]
        raise DataError(
            f"{names[suspect[0]]!r} is {value} in row {labels[row : row + 1].tolist()[0]!r}. "
            "Correct or remove that row, and check for logs or roots of values below their range."
        )


def _conforming(table: Table, name: str, levels: tuple[Any, ...] | None) -> Any:
    """A column of new rows in the form that it had in the data."""
    column = table.column(name)
    if levels is None:
        return finite_numbers(column, name, table.frame.index)
    if column.isna().any():
        raise DataError(
            f"{name!r} is missing in row {table.frame.index[column.isna()].tolist()[0]!r}. "
            f"The known levels are {listing(levels, 20)}."
        )
    require_known_levels(name, column.unique().tolist(), levels)
    return pd.Categorical(column.astype(object), categories=pd.Index(levels, dtype=object))
