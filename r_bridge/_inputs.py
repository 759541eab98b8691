"""Argument checks. R would recycle, recode or drop most of these mistakes without a word."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import RInputError

Floats = NDArray[np.float64]

PENALISED_FAMILIES = ("gaussian", "binomial", "poisson")
R_PENALTY_NAMES = {"scad": "SCAD", "mcp": "MCP", "lasso": "lasso"}
_LARGEST_R_INTEGER = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked data, one entry per row of `x`."""

    x: Floats
    y: Floats
    weights: Floats
    offset: Floats

    def take(self, rows: NDArray[np.bool_]) -> Self:
        arrays = {name: value[rows] for name, value in vars(self).items() if value is not None}
        return replace(self, **arrays)

    def weighted_rows(self) -> Self:
        """Without the rows of weight 0, which R would let decide whether a column is constant."""
        return self.take(self.weights > 0)

    def column_sizes(self) -> Floats:
        """The weighted root mean square of each column, or 1 for a column of zeros."""
        sizes = np.sqrt(np.average(self.x**2, axis=0, weights=self.weights))
        return np.where(sizes > 0, sizes, 1.0)


@dataclass(frozen=True, eq=False)
class SurvivalSample(Sample):
    """`y` is the event indicator."""

    time: Floats
    entry: Floats | None
    strata: Floats | None


def require(condition: object, message: str) -> None:
    if not condition:
        raise RInputError(message)


def choice(name: str, value: str, allowed: Collection[str]) -> str:
    require(value in allowed, f"{name} must be one of {', '.join(allowed)}; got {value!r}.")
    return value


def whole_number(name: str, value: int, low: int, high: int = _LARGEST_R_INTEGER) -> int:
    require(
        isinstance(value, Integral) and low <= value <= high,
        f"{name} must be a whole number from {low} to {high}; got {value!r}.",
    )
    return value


def numbers(name: str, value: ArrayLike, *shape: int | None, finite: bool = True) -> Floats:
    """Return `value` as non-empty floats of this shape, in which None stands for any length."""
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise RInputError(f"{name} must hold numbers: {error}") from error
    wanted = " x ".join("any" if length is None else str(length) for length in shape)
    require(
        array.ndim == len(shape)
        and all(length in (None, got) for length, got in zip(shape, array.shape, strict=True)),
        f"{name} must have shape {wanted}; got {array.shape}.",
    )
    require(array.size, f"{name} is empty.")
    require(not np.isnan(array).any(), f"{name} has missing values.")
    require(not (finite and np.isinf(array).any()), f"{name} has infinite values.")
    return array


def flags(name: str, value: ArrayLike, *shape: int | None) -> NDArray[np.bool_]:
    array = numbers(name, value, *shape)
    require(np.isin(array, (0, 1)).all(), f"{name} must hold only 0 and 1, or False and True.")
    return array == 1


def sample(
    x: ArrayLike,
    y: ArrayLike,
    family: str,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Sample:
    x = numbers("x", x, None, None)
    n = len(x)
    y = numbers("y", y, n)
    weights = np.ones(n) if weights is None else numbers("weights", weights, n)
    offset = np.zeros(n) if offset is None else numbers("offset", offset, n)
    require(weights.min() >= 0 and weights.any(), "weights must be at least 0, and not all 0.")
    if family == "binomial":
        require(y.min() >= 0 and y.max() <= 1, "A binomial y must lie between 0 and 1.")
    elif family in ("poisson", "negative_binomial"):
        require(y.min() >= 0, f"A {family} y cannot be negative.")
    elif family == "gamma":
        require(y.min() > 0, "A gamma y must be positive.")
    return Sample(x, y, weights, offset)


def cluster_codes(clusters: ArrayLike | None, weights: Floats) -> Floats | None:
    """Number the clusters of the rows of positive weight."""
    if clusters is None:
        return None
    labels = np.asarray(clusters)
    require(labels.shape == weights.shape, f"clusters must be {len(weights)} labels, one per row.")
    kept = labels[weights > 0].tolist()
    codes: dict[object, int] = {}
    require(all(x is not None and x == x for x in kept), "clusters has missing values.")
    numbered = np.array([codes.setdefault(label, len(codes)) for label in kept], dtype=np.float64)
    require(len(codes) > 1, "A clustered covariance needs at least two clusters.")
    return numbered


def unweighted_sample(x: ArrayLike, y: ArrayLike, family: str) -> Sample:
    """Data for ncvreg and SIS, which would turn any two values of a binomial y into 0 and 1."""
    data = sample(x, y, choice("family", family, PENALISED_FAMILIES))
    if family == "binomial":
        flags("For ncvreg and SIS, a binomial y", data.y, None)
    return data
