"""Rows to predict at."""

from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from ficpy._text import suggestion
from ficpy.design.table import Table
from ficpy.errors import DataError, LimitError

MAX_CELLS = 10**8
_FEW_CODES = 10


def datagrid(data: Any, /, **values: Any) -> pd.DataFrame:
    """Every combination of the given values, with the other columns at a typical value.

    A numeric column is set to its mean; one with at most ten whole values, such as 0/1, to the
    observed value nearest the mean; any other column to its most common value.

    Parameters
    ----------
    data : pandas or polars DataFrame
    **values : scalar or list
        By column name. For a name with spaces, pass ``**{"birth weight": [2, 3]}``.

    Returns
    -------
    pandas.DataFrame
        Indexed by labels such as ``"age=20, smoke=1"``.

    Examples
    --------
    >>> datagrid(pd.DataFrame({"age": [20.5, 30.5], "site": "a"}), age=[25, 35])
            age site
    age=25   25    a
    age=35   35    a
    """
    table = Table(data)
    for name in values:
        if name not in table.positions:
            raise DataError(f"The data have no column {name!r}.{suggestion(name, table.positions)}")
    choices = {name: list(v) if pd.api.types.is_list_like(v) else [v] for name, v in values.items()}
    n_rows = prod(map(len, choices.values()))
    if not n_rows or not len(table):
        raise DataError("datagrid needs data with rows, and at least one value for each name.")
    if n_rows * max(100, len(table.positions)) > MAX_CELLS:
        raise LimitError(f"The grid would have {n_rows:,} rows, too many. Give fewer values.")

    numeric = [name for name in table.positions if table.has_numeric_dtype(name)]
    typical: dict[str, Any] = {}
    for names, block in table.numbers(numeric):
        typical |= zip(names, map(_typical_number, block.T), strict=True)
    for name in table.positions.keys() - typical.keys():
        typical[name] = _typical_value(table, name)
    combinations = list(product(*choices.values()))
    labels = [
        ", ".join(f"{name}={value}" for name, value in zip(choices, row, strict=True)) or "typical"
        for row in combinations
    ]
    given = dict(zip(choices, map(list, zip(*combinations, strict=True)), strict=True))
    return pd.DataFrame(
        {name: given.get(name, typical[name]) for name in table.positions}, index=labels
    )


def _typical_number(column: np.ndarray) -> float:
    column = column[np.isfinite(column)]
    if not column.size:
        return np.nan
    mean = float(column.mean())
    if column[0] % 1 or np.any(column % 1) or len(codes := np.unique(column)) > _FEW_CODES:
        return mean
    return float(codes[np.argmin(np.abs(codes - mean))])


def _typical_value(table: Table, name: str) -> Any:
    try:
        column = table.column(name)
    except DataError:  # No formula can use this column, so it needs no value.
        return None
    if column.dtype.kind == "f":
        return _typical_number(column.to_numpy())
    return next(iter(column.mode()), None)
