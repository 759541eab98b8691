"""The response and the case weights, as numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Bools, Floats, Ints
from ficpy._text import listing
from ficpy.core.response import Response
from ficpy.design.encoder import finite_numbers
from ficpy.design.formulaic_calls import evaluate, inspect
from ficpy.design.table import Table, clean
from ficpy.design.terms import Factor
from ficpy.errors import DataError, FormulaError


def read_response(
    factor: Factor, frame: pd.DataFrame, labels: pd.Index, context: Mapping[str, Any]
) -> Response:
    name = factor.text
    if is_survival(factor):
        return _read_survival(name, frame, labels, context)
    if factor.is_code and (call := inspect(name)).head == "cbind":
        if len(call.arguments) != 2:
            raise FormulaError("cbind takes two columns: cbind(successes, failures).")
        successes, failures = (
            finite_numbers(evaluate(Factor(code, True), frame, context), code, labels)
            for code in call.arguments
        )
        if min(successes.min(), failures.min()) < 0:
            raise DataError(f"{name} has a negative count. Give successes, then failures.")
        trials = successes + failures
        return Response(name, successes / np.where(trials > 0, trials, 1), trials=trials)
    column = clean(evaluate(factor, frame, context), name)
    if column.dtype.kind == "f":
        return Response(name, finite_numbers(column, name, labels))
    column = column.cat.remove_unused_categories()
    levels = tuple(column.cat.categories.tolist())
    if len(levels) > 2:
        raise DataError(
            f"The response {name!r} is text or categories with {len(levels):,} levels "
            f"({listing(levels, 4)}). Convert numbers with pd.to_numeric, or name one event, "
            f"as in I({name} == {levels[-1]!r})."
        )
    return Response(name, np.asarray(column.cat.codes, dtype=float), levels=levels)


def is_survival(response: Factor) -> bool:
    return response.is_code and inspect(response.text).head == "Surv"


def _read_survival(
    name: str, frame: pd.DataFrame, labels: pd.Index, context: Mapping[str, Any]
) -> Response:
    codes = inspect(name).arguments
    if len(codes) not in (2, 3):
        raise FormulaError("Write Surv(time, event), or Surv(entry, time, event).")
    *times, event = (clean(evaluate(Factor(code, True), frame, context), code) for code in codes)
    if event.dtype.kind != "f":
        words = {"no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0}
        event = event.astype(object).map(lambda level: words.get(str(level).casefold(), level))
    if others := event[~event.isin([0, 1])].unique().tolist():
        raise DataError(
            f"The event {codes[-1]!r} must be 0 or 1, but has the value {listing(others)}. Name "
            f"the value that marks an event, as in Surv({codes[-2]}, {codes[-1]} == {others[0]!r})."
        )
    *entries, exits = (
        finite_numbers(t, code, labels) for t, code in zip(times, codes, strict=False)
    )
    if np.any(wrong := exits <= entries[0] if entries else exits < 0):
        fault = f"not after {codes[0]!r}" if entries else "negative"
        raise DataError(
            f"The time {codes[-2]!r} is {fault} in row {labels[wrong].tolist()[0]!r}. Correct or "
            "remove such rows."
        )
    return Response(
        name, np.asarray(event, dtype=float), times=exits, entries=next(iter(entries), None)
    )


def per_row(values: Any, table: Table, option: str) -> pd.Series:
    """An option given as a column's name or as one value per row, by position in the data."""
    if isinstance(values, str):
        if values not in table.positions:
            raise DataError(f"{option}={values!r} is not a column of the data.")
        return table.column(values)
    if np.shape(values) != (len(table),):
        raise DataError(
            f"{option} must name a column or have one value for each of the {len(table):,} "
            f"rows, but its shape is {np.shape(values)}."
        )
    index = table.frame.index
    if not isinstance(values, pd.Series):
        values = pd.Series(np.asarray(values))
    elif not values.index.equals(index):
        if not (values.index.is_unique and index.isin(values.index).all()):
            raise DataError(
                f"The index of {option} differs from the data's. Pass {option}.to_numpy() to "
                "match by position."
            )
        values = values.loc[index]
    return clean(values, option)


def row_groups(values: Any, table: Table, option: str, kept: Bools) -> Ints:
    """The kept rows' labels, numbered from 0."""
    codes = pd.factorize(per_row(values, table, option)[kept])[0]
    if np.any(codes < 0):
        raise DataError(f"{option} has a missing label. Give every row one, or drop those rows.")
    return codes.astype(np.int64)


def read_weights(weights: Any, table: Table) -> Floats:
    """Case weights, with 0 for a row whose weight is missing."""
    column = per_row(weights, table, "weights")
    values = finite_numbers(
        column.fillna(0) if column.dtype.kind == "f" else column, "weights", table.frame.index
    )
    if np.any(values < 0):
        raise DataError(f"weights must not be negative, but the least is {values.min():g}.")
    return values
