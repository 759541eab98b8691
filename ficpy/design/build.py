"""Builds the wide model's design once, on one set of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Bools, Floats, Ints
from ficpy._portable import Portable
from ficpy._text import counted, listing, warned
from ficpy.core.layout import Layout
from ficpy.core.response import Response
from ficpy.design.encoder import Encoder, require_finite
from ficpy.design.formula import read_formula, variables
from ficpy.design.formulaic_calls import FACTOR_CALLS, Encoding, inspect
from ficpy.design.response import is_survival, read_response, read_weights
from ficpy.design.table import Table, quoted, require_real_factor
from ficpy.design.terms import Formula, Term, identity, label
from ficpy.errors import DataError, FormulaError, LimitError

MAX_CELLS = 2**30


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """The wide model. Terms run from the intercept through the protected to the optional ones."""

    formula: str
    matrix: Floats
    response: Response
    weights: Floats | None
    offset: Floats
    labels: tuple[str, ...]
    """Of the terms. Within each set, lower orders come first."""
    starts: Ints
    """Term i has the columns ``starts[i]:starts[i + 1]``."""
    n_protected_terms: int
    parents: Mapping[int, tuple[int, ...]]
    """For each interaction, the terms that it needs."""
    written_order: Ints
    """Sorting terms by this key gives the order of the formula."""
    kept_rows: Bools
    """Which rows of the user's data are used."""
    encoder: Encoder
    inputs: pd.DataFrame
    """The used rows of the variables that are not copied straight into `matrix`."""
    notes: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.encoder.names

    @property
    def layout(self) -> Layout:
        return Layout(self.starts, self.parents)

    def variable(self, name: str) -> pd.Series | None:
        """A raw variable in the used rows, if a term reads it."""
        if name in self.encoder.bare:
            return pd.Series(
                self.matrix[:, self.encoder.bare_columns[self.encoder.bare.index(name)]]
            )
        return self.inputs[name] if name in self.encoder.inputs else None

    def with_variable(self, name: str, values: Any) -> tuple[Ints, Floats, Floats]:
        """Were `name` set to `values`: the columns that could change, them, and the offset."""
        encoder, frame = self.encoder, self.inputs
        columns, blocks = np.empty(0, dtype=np.int64), np.empty((len(self.matrix), 0))
        if name in encoder.inputs:
            frame = frame.assign(**{name: values}).astype(frame.dtypes)
            if encoder.encoding:
                columns, blocks = (
                    encoder.encoded_columns,
                    encoder.encoding.apply(frame, encoder.context.value),
                )
        if name in encoder.bare:
            columns = np.append(columns, encoder.bare_columns[encoder.bare.index(name)])
            blocks = np.column_stack([blocks, np.broadcast_to(values, len(blocks))])
        labels = pd.Index(np.flatnonzero(self.kept_rows))
        require_finite(blocks, [self.names[j] for j in columns], labels)
        return columns, blocks, encoder.offset(frame, labels)

    def leading(self, n_terms: int) -> "Design":
        """The model with the first terms alone. It can be fitted, but cannot code new rows."""
        width = self.starts[n_terms]
        return replace(
            self,
            matrix=self.matrix[:, :width],
            labels=self.labels[:n_terms],
            starts=self.starts[: n_terms + 1],
            parents={term: found for term, found in self.parents.items() if term < n_terms},
            encoder=replace(self.encoder, names=self.names[:width]),
        )


def build_design(
    text: str,
    data: Any,
    *,
    weights: Any = None,
    hierarchy: bool = True,
    context: Mapping[str, Any] | None = None,
    reserved: Sequence[str] = (),
) -> Design:
    """`reserved` names columns that other options use, which a dot must leave alone."""
    table, context = data if isinstance(data, Table) else Table(data), dict(context or {})
    reserved = [*reserved, weights] if isinstance(weights, str) else reserved
    formula = read_formula(text, table.positions, reserved, context)
    terms, n_protected, written_order = _arrange(formula, hierarchy)
    _require_room(len(table), len(terms))

    # formulaic must see the parts of an interaction to code it at full rank.
    interacting = {factor for term in terms if len(term) > 1 for factor in term}
    bare = [
        not (term[0] in interacting or term[0].is_code) and _is_numeric(table, term[0].text)
        for term in terms
    ]
    coded = [term for term, is_bare in zip(terms, bare, strict=True) if not is_bare]
    bare_names = [term[0].text for term, is_bare in zip(terms, bare, strict=True) if is_bare]
    input_names = _variables([*chain(*coded), *formula.offsets, *formula.strata], table)
    response_names = _variables([formula.response], table)
    if (formula.response,) in terms:
        raise FormulaError(f"The response {formula.response.text!r} is also a term. Remove it.")

    frame = pd.DataFrame(
        {name: table.column(name) for name in dict.fromkeys(response_names + input_names)},
        index=pd.RangeIndex(len(table)),
    )
    case_weights = None if weights is None else read_weights(weights, table)
    kept, notes = _usable_rows(table, frame, bare_names, case_weights)
    frame, row_labels = _subset(frame, kept), table.frame.index[kept]
    _require_real_factors(coded, frame, table)

    # A baseline hazard takes the intercept's place, so factors are coded as if there were one.
    survival = is_survival(formula.response)
    if formula.strata and not survival:
        raise FormulaError(
            "strata(...) needs a Surv response. Elsewhere, write the factor as a term."
        )
    first = int(formula.intercept and not survival)
    if first and "Intercept" in bare_names:
        raise DataError(
            "Column 'Intercept' has the name of the model's own intercept. Rename it, or leave it "
            "out with (. - Intercept)."
        )
    encoding, coded_values = (
        Encoding.learn(coded, formula.intercept or survival, frame, context)
        if coded
        else (None, None)
    )
    coded_names = iter(encoding.names if encoding else ())
    column_names = [("Intercept",)] * first + [
        (term[0].text,) if is_bare else next(coded_names)
        for term, is_bare in zip(terms, bare, strict=True)
    ]
    starts = np.cumsum([0, *map(len, column_names)])
    is_bare_column = np.repeat([False] * first + bare, np.diff(starts))
    encoder = Encoder(
        names=tuple(chain(*column_names)),
        intercept=bool(first),
        bare=tuple(bare_names),
        bare_columns=np.flatnonzero(is_bare_column),
        encoding=encoding,
        encoded_columns=np.flatnonzero(~is_bare_column)[first:],
        inputs={
            name: None if frame[name].dtype.kind == "f" else tuple(frame[name].cat.categories)
            for name in input_names
        },
        offsets=formula.offsets,
        strata=formula.strata,
        context=Portable(context),
    )
    matrix = encoder.assemble(table, kept, coded_values)
    require_finite(matrix, encoder.names, row_labels)
    parents = _parents(terms) if hierarchy else {}
    response = read_response(formula.response, frame, row_labels, context)
    if formula.strata:
        response = replace(response, strata=pd.factorize(pd.Series(encoder.stratum_keys(frame)))[0])
    return Design(
        formula=text,
        matrix=matrix,
        response=response,
        weights=None if case_weights is None else case_weights[kept],
        offset=encoder.offset(frame, row_labels),
        labels=("Intercept",) * first + tuple(map(label, terms)),
        starts=starts,
        n_protected_terms=first + n_protected,
        parents={i + first: tuple(p + first for p in found) for i, found in parents.items()},
        written_order=np.array([-1] * first + written_order),
        kept_rows=kept,
        encoder=encoder,
        inputs=frame[input_names] if input_names else pd.DataFrame(index=frame.index),
        notes=notes + _row_number_notes(matrix, encoder, formula),
    )


def _arrange(formula: Formula, hierarchy: bool) -> tuple[list[Term], int, list[int]]:
    """Sort the terms. The parts of a protected interaction are in every model, so protected."""
    written = formula.protected + formula.optional
    protected = set(range(len(formula.protected)))
    if hierarchy and any(len(term) > 1 for term in formula.protected):
        parents = _parents(written)
        protected.update(*[parents.get(i, ()) for i in protected])
    if len(protected) == len(written):
        raise FormulaError(
            "The formula has no optional term. Put the terms that may be left out in "
            "parentheses of their own, as in 'y ~ x + (z1 + z2)' or 'y ~ x + (.)'. A term that "
            "is also outside the parentheses is protected."
        )
    sizes = list(map(len, written))
    order = sorted(
        sorted(range(len(written)), key=sizes.__getitem__), key=lambda i: i not in protected
    )
    return [written[i] for i in order], len(protected), order


def _parents(terms: Sequence[Term]) -> dict[int, tuple[int, ...]]:
    interactions = [i for i, term in enumerate(terms) if len(term) > 1]
    position = {identity(term): i for i, term in enumerate(terms)} if interactions else {}
    parents = {}
    for i in interactions:
        parts = chain(*(combinations(terms[i], size) for size in range(1, len(terms[i]))))
        if found := [position[key] for key in map(identity, parts) if key in position]:
            parents[i] = tuple(sorted(found))
    return parents


def _is_numeric(table: Table, name: str) -> bool:
    return table.has_numeric_dtype(name) or table.column(name).dtype.kind == "f"


def _variables(factors: Any, table: Table) -> list[str]:
    unique = dict.fromkeys(factors)
    return list(dict.fromkeys(chain(*(variables(f, table.positions) for f in unique))))


def _require_room(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise LimitError(
            f"The design would have {n_rows:,} rows and {n_columns:,} columns, past the limit of "
            f"{MAX_CELLS:,} cells. Use fewer terms, fewer factor levels or a sample of the rows."
        )


def _usable_rows(
    table: Table, frame: pd.DataFrame, bare: Sequence[str], weights: Floats | None
) -> tuple[Bools, tuple[str, ...]]:
    missing, gaps = table.missing(bare)
    for name, column in frame.items():
        if (absent := pd.isna(column.array)).any():
            missing, gaps[str(name)] = missing | absent, int(absent.sum())
    worst = sorted(gaps, key=lambda name: (-gaps[name], name))
    weightless = np.zeros_like(missing) if weights is None else (weights == 0) & ~missing
    notes = []
    if missing.any():
        dropped = counted(int(missing.sum()), "row")
        notes.append(f"{dropped} dropped for missing values in {listing(worst)}.")
    if weightless.any():
        notes.append(f"{counted(int(weightless.sum()), 'row')} dropped for having no weight.")
    kept = ~(missing | weightless)
    if kept.sum() < 3:
        raise DataError(
            " ".join([f"The data have {counted(int(kept.sum()), 'usable row')}.", *notes])
            + " Supply more rows, or leave out the columns with most missing values."
        )
    return kept, tuple(notes)


def _subset(frame: pd.DataFrame, kept: Bools) -> pd.DataFrame:
    if not kept.all():
        frame = frame.loc[kept].reset_index(drop=True)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = column.cat.remove_unused_categories()
    return frame


def _require_real_factors(coded: Sequence[Term], frame: pd.DataFrame, table: Table) -> None:
    """Check text that is used as it stands, and that coding the factors will fit in memory."""
    widths = {}
    for factor in dict.fromkeys(chain(*coded)):
        if factor.is_code and inspect(factor.text).head in FACTOR_CALLS:
            widths[factor] = prod(frame[_variables([factor], table)].nunique().tolist())
        elif not factor.is_code and frame[factor.text].dtype.kind != "f":
            column = frame[factor.text]
            require_real_factor(column, factor.text, declared=table.is_category(factor.text))
            widths[factor] = len(column.cat.categories)
    columns = sum(prod(widths.get(factor, 1) for factor in term) for term in coded)
    _require_room(len(frame), columns)


def _row_number_notes(matrix: Floats, encoder: Encoder, formula: Formula) -> tuple[str, ...]:
    """A numeric identifier may be a time trend, so it is used, but not in silence."""
    n_rows = len(matrix)
    if not formula.swept or n_rows < 20:
        return ()
    whole = encoder.bare_columns[matrix[0, encoder.bare_columns] % 1 == 0]
    counting = [
        encoder.names[j]
        for j in whole
        if encoder.names[j] in formula.swept
        and np.ptp(matrix[:, j]) == n_rows - 1
        and np.all(np.diff(np.sort(matrix[:, j])) == 1)
    ]
    return tuple(
        warned(
            f"Column {name!r} numbers the rows, so it looks like an identifier. "
            f"Leave it out with (. - {quoted(name)})."
        )
        for name in counting
    )
