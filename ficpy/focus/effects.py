"""Average effects of a variable on the mean, over the rows of the data."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats, Ints
from ficpy._text import listing, require_choice, suggestion
from ficpy.errors import DataError, FocusError, FormulaError
from ficpy.focus.base import ALL, Focus, LinearTarget, Subject, Target
from ficpy.models.families.given import Given
from ficpy.models.links import LINKS, Link

# Each comparison is a difference of the two averages on this scale.
_SCALES = {"difference": "identity", "ratio": "log", "odds_ratio": "logit"}
_CELLS_PER_BATCH = 2**20


def avg_comparison(
    variable: str, comparison: str = "difference", *, values: Sequence[Any] | None = None
) -> Focus:
    """The average treatment effect: the mean response with `variable` set one way, against another.

    Both means are over the rows of the data, which the interval takes as fixed.

    Parameters
    ----------
    variable : str
        A raw variable. It may enter through any terms, interactions included.
    comparison : {"difference", "ratio", "odds_ratio"}
    values : pair, optional
        The reference value, then the treated one. By default each other level of a factor against
        its first, the higher of two values against the lower, and otherwise an increase of 1.

    Returns
    -------
    Focus
    """
    comparison = comparison.replace(" ", "_") if isinstance(comparison, str) else comparison
    require_choice("comparison", comparison, _SCALES)
    if values is not None and np.shape(values) != (2,):
        raise FocusError(f"values must be a pair, the reference first, not {values!r}.")
    return AverageComparison(variable, comparison, None if values is None else tuple(values))


def avg_slope(variable: str) -> Focus:
    """The average marginal effect: the derivative of the mean response, averaged over the rows.

    Parameters
    ----------
    variable : str
        A numeric raw variable. It may enter through any terms.

    Returns
    -------
    Focus
    """
    return AverageSlope(variable)


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """How the design's rows change when a variable is set, and the weight of each in a mean."""

    columns: Ints
    change: Floats
    offset: Floats
    shares: Floats

    @classmethod
    def of(cls, subject: Subject, name: str, values: Any, shares: Floats) -> "Counterfactual":
        try:
            columns, changed, offset = subject.design.with_variable(name, values)
        except (DataError, FormulaError) as error:
            raise FocusError(
                f"The model cannot be evaluated with {name!r} changed. {error}"
            ) from None
        return cls(columns, changed - subject.design.matrix[:, columns], offset, shares)

    def eta(self, observed: Floats, coefficients: Floats) -> Floats:
        return observed + coefficients[..., self.columns] @ self.change.T + self.offset

    def weighted_row(self, matrix: Floats, weights: Floats) -> Floats:
        row = weights @ matrix
        row[self.columns] += weights @ self.change
        return row


@dataclass(frozen=True, eq=False, kw_only=True)
class EffectTarget(Target):
    """Each point is the difference, on `scale`, between the weighted means of two worlds."""

    matrix: Floats
    pairs: tuple[tuple[Counterfactual, Counterfactual], ...]
    model_link: Link
    scale: Link

    def index(self, coefficients: Floats, points: slice = ALL) -> Floats:
        step, parts = max(1, _CELLS_PER_BATCH // len(self.matrix)), []
        for some in (coefficients[i : i + step] for i in range(0, len(coefficients), step)):
            observed = some @ self.matrix.T
            means = [
                [self.model_link.mean(world.eta(observed, some)) @ world.shares for world in pair]
                for pair in self.pairs[points]
            ]
            with np.errstate(all="ignore"):
                parts.append(np.diff(self.scale.eta(np.array(means)), axis=1)[:, 0].T)
        return np.vstack(parts)

    def gradient(self, coefficients: Floats) -> Floats:
        observed = self.matrix @ coefficients

        def of(world: Counterfactual) -> Floats:
            eta = world.eta(observed, coefficients)
            with np.errstate(all="ignore"):
                level = self.scale.eta(self.model_link.mean(eta) @ world.shares)
            weights = world.shares * self.model_link.slope(eta) / self.scale.slope(level)
            return world.weighted_row(self.matrix, weights)

        jacobian = np.array([of(treated) - of(control) for control, treated in self.pairs])
        if not np.all(np.isfinite(jacobian)):
            raise FocusError("A ratio needs positive means. Use comparison='difference'.")
        return jacobian

    def effect_gradient(self, coefficients: Floats) -> Floats:
        """The mean change in the linear predictor."""
        rows = np.zeros((len(self.pairs), self.matrix.shape[1]))
        for row, (control, treated) in zip(rows, self.pairs, strict=True):
            row[treated.columns] = treated.shares @ (treated.change - control.change)
        return rows


def _target(
    subject: Subject,
    name: str,
    pairs: dict[Hashable, tuple[Any, Any]],
    shares: Floats,
    comparison: str,
    description: str,
) -> Target:
    worlds = tuple(
        (
            Counterfactual.of(subject, name, low, shares),
            Counterfactual.of(subject, name, high, shares),
        )
        for low, high in pairs.values()
    )
    target = EffectTarget(
        labels=tuple(pairs),
        description=description,
        link=LINKS["identity" if comparison == "difference" else "log"],
        matrix=subject.design.matrix,
        pairs=worlds,
        model_link=subject.family.link,
        scale=LINKS[_SCALES[comparison]],
    )
    rows = target.effect_gradient(subject.coefficients)
    if not rows[:, subject.estimable].any(axis=1).all():
        raise FocusError(f"Changing {name!r} in this way changes no term that can be estimated.")
    if comparison != "difference" or subject.family.link.name != "identity":
        return target
    offset = np.array([shares @ (treated.offset - control.offset) for control, treated in worlds])
    return LinearTarget(
        labels=target.labels, description=description, rows=rows, offset=offset, may_be_effect=True
    )


def _observed(subject: Subject, name: str) -> tuple[pd.Series, Floats]:
    """The variable, and each row's share in an average."""
    design = subject.design
    if design.response.times is not None or isinstance(subject.family, Given):
        raise FocusError(
            "Average effects need a model of the mean. Use focus.hazard_ratio in a Cox model, "
            "or focus.function."
        )
    column = design.variable(name) if isinstance(name, str) else None
    if column is None:
        known = [*design.encoder.bare, *design.encoder.inputs]
        raise FocusError(
            f"The formula has no variable {name!r}.{suggestion(str(name), known)} "
            f"It has {listing(known)}."
        )
    return column, subject.sample.weights / subject.sample.weights.sum()


@dataclass(frozen=True)
class AverageComparison(Focus):
    variable: str
    comparison: str
    values: tuple[Any, ...] | None

    def bind(self, subject: Subject) -> Target:
        name, (column, shares) = self.variable, _observed(subject, self.variable)
        if self.comparison == "odds_ratio" and not subject.family.is_binomial:
            raise FocusError("An odds ratio needs family='binomial'. Use comparison='ratio'.")
        is_numeric, levels = (
            column.dtype.kind == "f",
            column.drop_duplicates().sort_values().tolist(),
        )
        pairs: dict[Hashable, tuple[Any, Any]]
        if self.values is not None:
            if not all(isinstance(v, Real) if is_numeric else v in levels for v in self.values):
                raise FocusError(
                    f"{name!r} takes values such as {listing(levels)}, not {self.values}."
                )
            pairs, change = (
                {name: (self.values[0], self.values[1])},
                f"{self.values[1]!r} against {self.values[0]!r}",
            )
        elif len(levels) == 2:
            pairs, change = {name: (levels[0], levels[1])}, f"{levels[1]!r} against {levels[0]!r}"
        elif is_numeric and not subject.design.encoder.is_coded_by_level(name):
            pairs, change = {name: (column, column + 1)}, "an increase of 1"
        else:
            pairs = {f"{name}: {_plain(level)}": (levels[0], level) for level in levels[1:]}
            change = f"each level against {levels[0]!r}"
        description = f"the average effect of {name}, {change}, as a {self.comparison}"
        description = description.replace("a odds_", "an odds ")
        return _target(subject, name, pairs, shares, self.comparison, description)


def _plain(level: Any) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)


@dataclass(frozen=True)
class AverageSlope(Focus):
    variable: str

    def bind(self, subject: Subject) -> Target:
        name, (column, shares) = self.variable, _observed(subject, self.variable)
        if column.dtype.kind != "f" or subject.design.encoder.is_coded_by_level(name):
            raise FocusError(f"{name!r} is a factor, so it has no slope. Use focus.avg_comparison.")
        x = column.to_numpy()
        step = max(1e-6 * x.std(), 1e-12 * np.abs(x).max(), 1e-300)
        # Splines are undefined outside the data's range, so the ends get one-sided differences.
        low, high = np.maximum(x - step, x.min()), np.minimum(x + step, x.max())
        shares = shares / np.where(high > low, high - low, np.inf)
        return _target(
            subject, name, {name: (low, high)}, shares, "difference", f"the average slope in {name}"
        )
