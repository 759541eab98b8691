"""Read-only access to a user's data frame, with every column as floats or as a factor."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Bools, Floats
from ficpy._text import listing
from ficpy.errors import DataError

_NUMBER = re.compile(r"\s*[-+$€£]?\d*[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?\s*")
_MISSING_MARKS = frozenset({"", ".", "-", "?", "na", "n/a", "#n/a", "nan", "null", "missing"})
_NUMERIC_OBJECTS = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")
_TIMES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")
_CELLS_PER_COPY = 2**21
_SMALL = 2**21  # Cells. Up to here, or for many columns, all numbers are read at once.
_MANY_COLUMNS = 200


class Table:
    """A pandas or polars frame, a Series taken as one row, or a mapping of columns."""

    def __init__(self, data: Any) -> None:
        self.frame = _as_pandas(data)
        names = [str(name) for name in self.frame.columns.tolist()]
        self.positions = dict(zip(names, range(len(names)), strict=True))
        self._repeated = (
            {name for name, count in Counter(names).items() if count > 1}
            if len(self.positions) < len(names)
            else set()
        )
        self._dtypes = self.frame.dtypes.tolist()
        self._is_numeric = [dtype.kind in "biuf" for dtype in self._dtypes]

    def __len__(self) -> int:
        return len(self.frame)

    def position(self, name: str) -> int:
        if name in self._repeated:
            raise DataError(f"More than one column is named {name!r}. Rename or drop one.")
        return self.positions[name]

    def has_numeric_dtype(self, name: str) -> bool:
        return self._is_numeric[self.position(name)]

    def is_category(self, name: str) -> bool:
        return isinstance(self._dtypes[self.position(name)], pd.CategoricalDtype)

    def column(self, name: str) -> pd.Series:
        """Floats or an unordered categorical, indexed by position, with missing cells kept."""
        return clean(self.frame.iloc[:, self.position(name)], name)

    def numbers(self, names: Sequence[str]) -> Iterator[tuple[Sequence[str], Floats]]:
        """Numeric columns as floats, a few at a time so that the data are never held twice."""
        step = max(1, _CELLS_PER_COPY // max(1, len(self)))
        for start in range(0, len(names), step):
            some = names[start : start + step]
            positions = [self.position(name) for name in some]
            if not all(map(self._is_numeric.__getitem__, positions)):
                yield some, np.column_stack([self.column(name).to_numpy() for name in some])
            elif len(names) > _MANY_COLUMNS or (
                self.frame.size < _SMALL and 2 * len(names) > len(self._dtypes)
            ):
                yield some, self._all_numbers[:, np.cumsum(self._is_numeric)[positions] - 1]
            else:
                yield some, self._floats(positions)

    def snapshot(self) -> pd.DataFrame:
        """A copy that later edits of the user's frame cannot reach."""
        is_numeric, frame = np.array(self._is_numeric, dtype=bool), self.frame
        numbers = pd.DataFrame(self._all_numbers, columns=frame.columns[is_numeric], copy=True)
        if is_numeric.all():
            return numbers.set_axis(frame.index)
        others = frame.iloc[:, np.flatnonzero(~is_numeric)].reset_index(drop=True)
        return pd.concat([numbers, others.copy()], axis=1).set_axis(frame.index)

    @cached_property
    def _all_numbers(self) -> Floats:
        """Read once, as pandas spends microseconds on each column every time it is asked."""
        return self._floats(np.flatnonzero(self._is_numeric).tolist())

    def _floats(self, positions: list[int]) -> Floats:
        whole = positions == list(range(len(self._dtypes)))
        frame = self.frame if whole else self.frame.take(positions, axis=1)
        if all(isinstance(self._dtypes[i], np.dtype) for i in positions):
            return frame.to_numpy(dtype=float)
        return frame.to_numpy(dtype=float, na_value=np.nan)

    def missing(self, names: Sequence[str]) -> tuple[Bools, dict[str, int]]:
        """The rows where any of these numeric columns has a gap, and the gaps in each column."""
        rows, gaps = np.zeros(len(self), dtype=bool), {}
        for some, block in self.numbers(names):
            absent = np.isnan(block)
            if absent.any():
                rows |= absent.any(axis=1)
                counts = absent.sum(axis=0)
                gaps.update({some[j]: int(counts[j]) for j in np.flatnonzero(counts).tolist()})
        return rows, gaps


def clean(series: pd.Series, name: str) -> pd.Series:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return pd.Series(series.cat.as_unordered().array)
    if series.dtype.kind in "biuf":
        return pd.Series(series.to_numpy(dtype=float, na_value=np.nan))
    values = series.to_numpy(dtype=object, copy=True)
    values[pd.isna(values)] = None
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind in _NUMERIC_OBJECTS:
        return pd.Series(values.astype(float))
    if kind in _TIMES:
        raise DataError(
            f"Column {name!r} holds dates or times. Convert it to a number, such as days since "
            f"a start, or leave it out with (. - {quoted(name)})."
        )
    if kind != "string":
        examples = {type(value).__name__: value for value in values if value is not None}
        raise DataError(
            f"Column {name!r} holds values such as {listing(list(examples.values()))}, which are "
            "neither all real numbers nor all text. Convert it, for example with pd.to_numeric."
        )
    levels = sorted(set(values) - {None}, key=lambda level: (level.casefold(), level))
    return pd.Series(pd.Categorical(values, categories=pd.Index(levels, dtype=object)))


def require_real_factor(column: pd.Series, name: str, *, declared: bool) -> None:
    """Refuse text that is really numbers or an identifier. A `declared` category may be digits."""
    levels = [str(level) for level in column.cat.categories]
    as_factor = f"write C({quoted(name)}) if it really is a factor"
    numbers = [level for level in levels if _NUMBER.fullmatch(level)]
    words = [
        level
        for level in levels
        if not _NUMBER.fullmatch(level) and level.strip().casefold() not in _MISSING_MARKS
    ]
    mostly_numbers = len(numbers) > max(5, 4 * len(words))
    if not declared and len(levels) > 2 and numbers and (mostly_numbers or not words):
        odd = [level for level in levels if not re.fullmatch(r"-?[0-9]*\.?[0-9]+", level)]
        raise DataError(
            f"Column {name!r} holds numbers as text, such as {listing((odd or levels)[:3])}. "
            f"Convert it with pd.to_numeric, or {as_factor}."
        )
    if len(levels) > max(len(column) / 2, min(10, len(column) - 1)):
        raise DataError(
            f"Column {name!r} has {len(levels):,} different values in {len(column):,} rows, such "
            f"as {listing(levels[:2])}, so it looks like an identifier or a date. Leave it out "
            f"with (. - {quoted(name)}), or {as_factor}."
        )
    spellings = Counter(level.strip() for level in levels)
    if twins := [level for level in levels if spellings[level.strip()] > 1]:
        raise DataError(
            f"Column {name!r} has levels that differ only in spaces: {listing(twins)}. "
            f"Trim them with .str.strip(), or {as_factor}."
        )


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame().T.infer_objects()
    if type(data).__module__.startswith("polars.") and hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data.get_columns()})
    if isinstance(data, Mapping):
        try:
            one_row = all(np.ndim(values) == 0 for values in data.values())
            return pd.DataFrame([data] if one_row else dict(data))
        except ValueError as error:
            raise DataError(f"The mapping cannot be read as columns: {error}") from error
    raise DataError(
        f"Expected a pandas or polars DataFrame, not a {type(data).__name__}. "
        "Wrap arrays in pd.DataFrame with column names, and collect a lazy frame."
    )


def _from_polars(column: Any) -> Any:
    # polars' own to_pandas needs pyarrow. Only an Enum has an order of levels worth keeping.
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_list(), categories=column.dtype.categories.to_list())
    values = column.to_numpy()
    return values if values.ndim == 1 else column.to_list()
