"""One ranking for many points: the averaged FIC of Claeskens and Hjort (2008)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._text import listing
from ficpy.errors import FocusError
from ficpy.focus.base import ALL, Focus, Subject, Target
from ficpy.focus.binding import FocusLike, bind_all
from ficpy.models.links import LINKS


def pooled(f: FocusLike, weights: Any = None, *, label: str = "pooled") -> Focus:
    """Rank submodels by their weighted mean squared error over all points of a focus.

    The estimate, and its interval, are those of the weighted mean of the points.

    Parameters
    ----------
    f : focus, or a list of them
        The points to pool.
    weights : array, or dict or Series by the points' labels, optional
        Not negative; they are scaled to sum to 1. By default, equal.
    label : str
        The name of the result.

    Returns
    -------
    Focus
    """
    if isinstance(weights, Mapping | pd.Series):
        weights = pd.Series(weights, copy=True)
    elif weights is not None:
        weights = np.array(weights, dtype=object)
    return Pooled(f, weights, label)


@dataclass(frozen=True, eq=False)
class Pooled(Focus):
    inner: FocusLike
    weights: Any
    label: str

    def bind(self, subject: Subject) -> Target:
        parts = bind_all(self.inner, subject)
        labels = [label for part in parts for label in part.labels]
        links = {part.link for part in parts}
        return PooledTarget(
            labels=(self.label,),
            description=f"{parts[0].description}, pooled over {len(labels):,} points",
            link=links.pop() if len(links) == 1 else LINKS["identity"],
            parts=parts,
            weights=self._shares(labels),
        )

    def _shares(self, labels: list[Hashable]) -> Floats:
        weights = np.ones(len(labels)) if self.weights is None else self.weights
        if isinstance(weights, pd.Series) and weights.index.tolist() != labels:
            if not weights.index.is_unique or set(weights.index) != set(labels):
                raise FocusError(
                    f"The pooling weights are labelled {listing(weights.index.tolist())}, but "
                    f"the points {listing(labels)}. Pass an array to match by position."
                )
            weights = weights.reindex(labels)
        shares = np.asarray(pd.to_numeric(np.ravel(weights), errors="coerce"), dtype=float)
        if len(shares) != len(labels) or not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
            raise FocusError(
                f"Pooling needs {len(labels):,} finite weights, one for each point, none "
                f"negative and not all zero; got {listing(np.ravel(weights).tolist())}."
            )
        return shares / shares.sum()


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledTarget(Target):
    parts: tuple[Target, ...]
    weights: Floats

    def values(self, coefficients: Floats, points: slice = ALL) -> Floats:
        step = max(1, 2**22 // len(self.weights))
        means = [
            np.hstack([part.values(coefficients[start : start + step]) for part in self.parts])
            @ self.weights
            for start in range(0, len(coefficients), step)
        ]
        return np.concatenate(means)[:, None]

    def index(self, coefficients: Floats, points: slice = ALL) -> Floats:
        return self.link.eta(self.values(coefficients))

    def gradient(self, coefficients: Floats) -> Floats:
        slope = self.link.slope(self.index(coefficients[None]))
        return self.weights @ self._part_gradients(coefficients) / slope

    def effect_gradient(self, coefficients: Floats) -> Floats | None:
        if any(part.effect_gradient(coefficients) is None for part in self.parts):
            return None
        return self.gradient(coefficients)

    def ranked_gradients(self, coefficients: Floats) -> Floats:
        return (np.sqrt(self.weights)[:, None] * self._part_gradients(coefficients))[None]

    def nuisance(self, coefficients: Floats) -> Floats:
        """The parts may share their sources, so their errors are added as if they did."""
        total, first = 0.0, 0
        for part in self.parts:
            slope = part.link.slope(part.index(coefficients[None])[0])
            shares = self.weights[first : first + len(slope)]
            total += float(np.linalg.norm(shares * slope @ part.nuisance(coefficients)))
            first += len(slope)
        return total / self.link.slope(self.index(coefficients[None]))

    def at_dispersion(self, dispersion: float) -> Target:
        return replace(self, parts=tuple(part.at_dispersion(dispersion) for part in self.parts))

    def ranked_nuisance(self, coefficients: Floats) -> Floats:
        variances = np.concatenate([part.ranked_nuisance(coefficients) for part in self.parts])
        return np.array([self.weights @ variances])

    def _part_gradients(self, coefficients: Floats) -> Floats:
        return np.vstack([part.value_gradient(coefficients) for part in self.parts])
