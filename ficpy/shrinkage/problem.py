"""A regression problem, checked once and standardised once."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from ficpy._arrays import Bools, Floats, Ints, ReadOnlyArrays, finite_floats, require_length
from ficpy.errors import DataError, OptionError
from ficpy.shrinkage.families import COX, GAUSSIAN, Family, find_family

if TYPE_CHECKING:
    from ficpy.hazards import RiskSets

_CONSTANT = 1e-14  # A spread this small beside the mean is rounding error.
_BLOCK = 256  # Rows transposed at a time, so that they stay in the cache.


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ReadOnlyArrays):
    """The input of every fit in this package. Build it with `make_problem`.

    Attributes
    ----------
    columns : ndarray of shape (1 + p, n)
        The standardised design, transposed. Its first row is the intercept's: ones, or zeros
        when there is none. A constant column is all zeros.
    center, scale : ndarray of shape (p,)
        Column j of the user's design is ``center[j] + scale[j] * columns[1 + j]``.
    y, weights, offset : ndarray of shape (n,)
        Only the rows of positive weight, which `used_rows` marks among the user's.
    protected : ndarray of bool, shape (p,)
    terms : ndarray of int, shape (p,)
        Each column's term, numbered from 0 in order of first appearance.
    risk_sets : RiskSets or None
        For "cox", of the same rows. `y` is then the event indicator.
    """

    family: Family
    columns: Floats
    center: Floats
    scale: Floats
    y: Floats
    weights: Floats
    offset: Floats
    used_rows: Bools
    intercept: bool
    protected: Bools
    terms: Ints
    risk_sets: "RiskSets | None" = None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_columns(self) -> int:
        return len(self.scale)

    @property
    def n_informative(self) -> int:
        """The rows or, as a partial likelihood has one factor for each, the events."""
        return self.n_rows if self.risk_sets is None else int(self.y.sum())

    @property
    def is_wide(self) -> bool:
        """Whether there are enough coefficients to fit the data exactly, or for Cox nearly so."""
        return self.n_columns + self.intercept >= self.n_informative

    @property
    def is_centred(self) -> bool:
        """Whether an intercept or a baseline hazard absorbs a shift in the columns."""
        return self.intercept or self.risk_sets is not None

    @property
    def sample_size(self) -> float:
        """Gaussian weights are precisions; the others count trials or repeated rows."""
        return float(self.n_rows if self.family.code == GAUSSIAN else self.weights.sum())

    @property
    def shares(self) -> Floats:
        """The weights, scaled to sum to 1."""
        return self.weights / self.weights.sum()

    def deviance(self, etas: Floats) -> Floats:
        """The residual deviance of each row of linear predictors, which include the offset."""
        if self.risk_sets is None:
            return self.family.deviance(self.y, etas) @ self.weights
        return self.risk_sets.residual_deviance(etas - self.offset)

    def residual(self, eta: Floats) -> Floats:
        """The score in the linear predictor, per unit of weight."""
        if self.risk_sets is None:
            return self.shares * (self.y - self.family.mean(eta))
        expected = self.risk_sets.expected_events(eta - self.offset)
        return self.shares * self.y - expected / self.weights.sum()

    def whiten(self, columns: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """`columns` and the residual, in coordinates where the information is the identity.

        Their products are the columns' information and score at `eta`, per unit of weight.
        """
        if self.risk_sets is None:
            variance = self.family.variance(self.family.mean(eta))
            root = np.sqrt(self.shares * np.maximum(variance, 1e-12))
            return columns * root, self.residual(eta) / root
        root, residual = self.risk_sets.whiten(columns.T, eta - self.offset)
        scale = np.sqrt(self.weights.sum())
        return root.T / scale, residual / scale

    def take_rows(self, rows: Bools) -> Self:
        """Some rows, standardised afresh. Its original scale is this problem's standard one."""
        weights, columns = self.weights[rows], self.columns.compress(rows, axis=1)
        center, scale = _standardize(columns[1:], weights, self.is_centred)
        return replace(
            self,
            columns=columns,
            center=center,
            scale=scale,
            y=self.y[rows],
            weights=weights,
            offset=self.offset[rows],
            used_rows=rows,
            risk_sets=None if self.risk_sets is None else self.risk_sets.take(rows),
        )

    def take_columns(self, chosen: Bools) -> Self:
        return replace(
            self,
            columns=self.columns[np.append(True, chosen)],
            center=self.center[chosen],
            scale=self.scale[chosen],
            protected=self.protected[chosen],
            terms=number_labels(self.terms[chosen]),
        )

    def to_original(self, standard: Floats) -> tuple[Floats, Floats]:
        """Intercepts and slopes for the user's design, from rows of coefficients of `columns`."""
        slopes = standard[:, 1:] / self.scale
        return standard[:, 0] - slopes @ self.center, slopes

    def to_standard(self, intercept: Floats, slopes: Floats) -> Floats:
        """The inverse of `to_original`."""
        return np.column_stack([intercept + slopes @ self.center, slopes * self.scale])


def make_problem(
    X: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "gaussian",
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    intercept: bool = True,
    protected: ArrayLike | None = None,
    terms: ArrayLike | None = None,
    risk_sets: "RiskSets | None" = None,
) -> Problem:
    """Check and standardise the data of a penalised fit or a screen.

    Columns are centred and scaled to weighted mean square 1. Without an intercept they are only
    scaled. A constant column gets the coefficient 0.

    Parameters
    ----------
    X : array of shape (n, p)
        The design, without a column for the intercept.
    y : array of shape (n,)
        For "binomial", 0 and 1, or proportions with the numbers of trials as `weights`.
        For "cox", the event indicator.
    family : {"gaussian", "binomial", "poisson", "cox"}
    weights, offset : array of shape (n,), optional
        Rows of weight 0 are ignored.
    protected : array of bool, shape (p,), optional
        Columns that are never penalised or screened out.
    terms : array of shape (p,), optional
        Columns with equal labels enter or leave together, in the group lasso and in screening.
    risk_sets : RiskSets
        For "cox". It holds the weights and the offset. There is no intercept, but the columns
        are centred.
    """
    response_family = find_family(family)
    design = finite_floats(X, "X")
    if design.ndim != 2:
        raise DataError(f"X has shape {design.shape}. Give a matrix with one column per covariate.")
    n_rows, n_columns = design.shape
    response = _row_values(y, "y", n_rows)
    if response_family.code == COX or risk_sets is not None:
        weights, offset = _from_risk_sets(risk_sets, response_family, response, weights, offset)
        intercept = False
    row_weights = np.ones(n_rows) if weights is None else _row_values(weights, "weights", n_rows)
    row_offset = np.zeros(n_rows) if offset is None else _row_values(offset, "offset", n_rows)
    if (row_weights < 0).any():
        raise DataError(f"weights holds {row_weights.min():g}. Weights must be 0 or more.")
    used = row_weights > 0
    if used.sum() < 2:
        raise DataError(f"A fit needs at least 2 rows of positive weight; there are {used.sum()}.")
    response, row_weights, row_offset = response[used], row_weights[used], row_offset[used]
    if risk_sets is None:
        _check_response(response_family, response, row_offset, intercept)
    elif not used.all():
        risk_sets = risk_sets.take(used)
    is_protected, term_numbers = _column_roles(protected, terms, n_columns)

    design = design if used.all() else design[used]
    columns = np.empty((1 + n_columns, len(design)))
    columns[0] = bool(intercept)
    for start in range(0, len(design), _BLOCK):
        columns[1:, start : start + _BLOCK] = design[start : start + _BLOCK].T
    center, scale = _standardize(columns[1:], row_weights, intercept or risk_sets is not None)
    return Problem(
        family=response_family,
        columns=columns,
        center=center,
        scale=scale,
        y=response,
        weights=row_weights,
        offset=row_offset,
        used_rows=used,
        intercept=bool(intercept),
        protected=is_protected,
        terms=term_numbers,
        risk_sets=risk_sets,
    )


def number_labels(labels: np.ndarray) -> Ints:
    """Replace labels by 0, 1, ... in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(x, len(numbers)) for x in labels.tolist()], dtype=np.int64)


def _row_values(values: ArrayLike, name: str, n_rows: int) -> Floats:
    array = finite_floats(values, name)
    require_length(array, name, n_rows, "row")
    return array


def _from_risk_sets(
    risk_sets: object, family: Family, y: Floats, weights: object, offset: object
) -> tuple[Floats, Floats]:
    """The weights and the offset."""
    from ficpy.hazards import RiskSets

    if family.code != COX or not isinstance(risk_sets, RiskSets):
        raise OptionError("family='cox' and risk_sets=RiskSets.of(time, event) go together.")
    if weights is not None or offset is not None:
        raise OptionError("Cox weights and offsets belong to the risk sets. Pass them to `of`.")
    if not np.array_equal(y, risk_sets.event):
        raise DataError("y is not the event indicator of risk_sets. Build both from the same rows.")
    return risk_sets.weights, risk_sets.offset


def _check_response(family: Family, y: Floats, offset: Floats, intercept: bool) -> None:
    low, high = family.bounds
    smallest, largest = y.min(), y.max()
    if smallest < low or largest > high:
        raise DataError(
            f"A {family.name} response must lie between {low:g} and {high:g}, but y runs from "
            f"{smallest:g} to {largest:g}. Recode it, or choose another family."
        )
    nothing_varies = np.ptp(offset) == 0 and (intercept or smallest == offset[0])
    if smallest == largest and (smallest in family.bounds or nothing_varies):
        raise DataError(f"The response is {smallest:g} in every row, so there is nothing to fit.")


def _column_roles(
    protected: ArrayLike | None, terms: ArrayLike | None, n_columns: int
) -> tuple[Bools, Ints]:
    is_protected = np.zeros(n_columns, bool) if protected is None else np.array(protected)
    if is_protected.dtype != bool:
        raise DataError("protected must be a mask of True and False, not column numbers or names.")
    require_length(is_protected, "protected", n_columns, "column")
    if is_protected.all():
        raise DataError("There is no column to penalise or screen. Leave at least one unprotected.")
    if terms is None:
        return is_protected, np.arange(n_columns, dtype=np.int64)
    labels = np.asarray(terms)
    require_length(labels, "terms", n_columns, "column")
    numbers = number_labels(labels)
    mixed = ~is_protected & np.isin(numbers, numbers[is_protected])
    if mixed.any():
        raise DataError(
            f"Term {labels[mixed].tolist()[0]!r} has both protected and unprotected columns. "
            "Protect all of them or none."
        )
    return is_protected, numbers


def _standardize(columns: Floats, weights: Floats, centred: bool) -> tuple[Floats, Floats]:
    """Standardise each row of `columns` in place; return the centres and scales."""
    shares = weights / weights.sum()
    center = np.zeros(len(columns))
    for _ in range(2 if centred else 0):  # A huge mean leaves a remainder after one pass.
        mean = columns @ shares
        columns -= mean[:, None]
        center += mean
    scale = np.sqrt(np.einsum("ji,ji,i->j", columns, columns, shares))
    if not np.isfinite(scale).all():
        column = np.argmin(np.isfinite(scale))
        raise DataError(f"Column {column} of X is too large to square. Use larger units for it.")
    constant = scale <= _CONSTANT * np.abs(center)
    scale[constant] = 1.0
    columns *= np.where(constant, 0.0, 1 / scale)[:, None]
    return center, scale
