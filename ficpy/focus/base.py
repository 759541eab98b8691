"""What a focus is: a question (`Focus`) that becomes labels, values and a Jacobian (`Target`)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from ficpy._arrays import Bools, Floats
from ficpy.design.build import Design
from ficpy.models.family import Family, Sample
from ficpy.models.links import LINKS, Link

ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Subject:
    """The model that a focus is asked of."""

    design: Design
    family: Family
    sample: Sample
    estimable: Bools
    """False for the design columns that were left out as redundant."""
    coefficients: Floats
    """A rough fit, at which a focus can be tried out."""
    fixed_dispersion: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(ABC):
    """One or more points, each ``link.mean(index)`` for a smooth index of the coefficients.

    Coefficients are those of the design's columns. Intervals are built on the index.
    """

    labels: tuple[Hashable, ...]
    description: str
    link: Link = LINKS["identity"]

    @abstractmethod
    def index(self, coefficients: Floats, points: slice = ALL) -> Floats:
        """(models, coefficients) to (models, points)."""

    @abstractmethod
    def gradient(self, coefficients: Floats) -> Floats:
        """Of the index, (points, coefficients)."""

    @property
    def is_linear(self) -> bool:
        """Whether the index has the same gradient everywhere."""
        return False

    def effect_gradient(self, coefficients: Floats) -> Floats | None:
        """The contrasts that may need the confounder step; None if no point can be an effect."""
        return self.gradient(coefficients)

    def nuisance(self, coefficients: Floats) -> Floats:
        """(points, independent sources): the index's error from a scale or a baseline."""
        return np.zeros((len(self.labels), 0))

    def at_dispersion(self, dispersion: float) -> "Target":
        """For coefficients that come with a dispersion, rather than from a submodel's own fit."""
        return self

    def ranked_nuisance(self, coefficients: Floats) -> Floats:
        """The variance that `nuisance` adds to each point's criterion."""
        slope = self.link.slope(self.index(coefficients[None])[0])
        return slope**2 * np.sum(self.nuisance(coefficients) ** 2, axis=1)

    def values(self, coefficients: Floats, points: slice = ALL) -> Floats:
        return self.link.mean(self.index(coefficients, points))

    def value_gradient(self, coefficients: Floats) -> Floats:
        return self.link.slope(self.index(coefficients[None])[0])[:, None] * self.gradient(
            coefficients
        )

    def ranked_gradients(self, coefficients: Floats) -> Floats:
        """(points, parts, coefficients): a point is ranked by its parts' summed squared error."""
        return self.value_gradient(coefficients)[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearTarget(Target):
    rows: Floats
    offset: Floats
    may_be_effect: bool

    def index(self, coefficients: Floats, points: slice = ALL) -> Floats:
        return coefficients @ self.rows[points].T + self.offset[points]

    def gradient(self, coefficients: Floats) -> Floats:
        return self.rows

    @property
    def is_linear(self) -> bool:
        return True

    def effect_gradient(self, coefficients: Floats) -> Floats | None:
        return self.rows if self.may_be_effect else None

    def select(self, points: slice) -> "LinearTarget":
        rows, offset = self.rows[points], self.offset[points]
        return replace(self, labels=self.labels[points], rows=rows, offset=offset)


class Focus(ABC):
    """A quantity of interest. Build one with the functions of ``ficpy.focus``."""

    @abstractmethod
    def bind(self, subject: Subject) -> Target:
        """Check the question against a model, and turn it into numbers."""


def point_labels(stem: Hashable, count: int) -> tuple[Hashable, ...]:
    return (stem,) if count == 1 else tuple(f"{stem}[{i}]" for i in np.arange(count))
