"""Any smooth function of the coefficients."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats, Ints
from ficpy._portable import Portable
from ficpy._text import listing, suggestion
from ficpy.errors import FocusError
from ficpy.focus.base import ALL, Focus, Subject, Target, point_labels

UserFunction = Callable[[pd.Series], Any]


def function(
    fn: UserFunction, gradient: UserFunction | None = None, *, label: str | None = None
) -> Focus:
    """Any smooth function of the coefficients.

    Parameters
    ----------
    fn : callable
        Takes the wide model's coefficients as a Series, with zeros for those that a submodel
        leaves out. Returns a number, or several as an array, a Series or a dict.
    gradient : callable, optional
        Takes the same Series. Returns the derivatives as an array in its order, or as a dict or
        Series by name. By default, central differences.
    label : str, optional
        By default, the function's name.

    Returns
    -------
    Focus
    """
    if not callable(fn) or not (gradient is None or callable(gradient)):
        raise FocusError("focus.function takes callables, as in lambda b: b['x1'] / b['x2'].")
    name = getattr(fn, "__name__", "")
    return Function(
        Portable((fn, gradient)), label or (name if name.isidentifier() else "function")
    )


@dataclass(frozen=True)
class Function(Focus):
    callables: Portable[tuple[UserFunction, UserFunction | None]]
    label: str

    def bind(self, subject: Subject) -> Target:
        design, link = subject.design, subject.family.link
        names = pd.Index(design.names)
        unit = float(np.std(link.eta(design.response.values))) if link.has_units else 1.0
        sizes = np.sqrt(np.einsum("ij,ij->j", design.matrix, design.matrix) / len(design.matrix))
        typical = unit / np.where(sizes > 0, sizes, 1)
        probe = _call(self.callables.value[0], pd.Series(subject.coefficients, index=names))
        labels: tuple[Hashable, ...] = (
            tuple(probe.keys())
            if isinstance(probe, pd.Series | Mapping)
            else point_labels(self.label, _numbers(probe).size)
        )
        return FunctionTarget(
            labels=labels,
            description="a function of the coefficients",
            callables=self.callables,
            names=names,
            typical=typical,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionTarget(Target):
    callables: Portable[tuple[UserFunction, UserFunction | None]]
    names: pd.Index
    typical: Floats
    """For each coefficient, a change that moves the linear predictor by its usual spread."""

    def index(self, coefficients: Floats, points: slice = ALL) -> Floats:
        return np.array([self._at(row)[points] for row in coefficients])

    def gradient(self, coefficients: Floats) -> Floats:
        exact = self.callables.value[1]
        jacobian = (
            self._differences(coefficients) if exact is None else self._given(exact, coefficients)
        )
        if not np.all(np.isfinite(jacobian)):
            raise FocusError(
                "The focus function, or its gradient, is not finite at the fitted coefficients. "
                "Check it for a division by zero or a log of a negative number."
            )
        if not jacobian.any(axis=1).all():
            raise FocusError(
                "The focus function does not change with the coefficients, so no submodel "
                "estimates it better than another. It must be smooth, not a step or a constant."
            )
        return jacobian

    def _at(self, coefficients: Floats) -> Floats:
        return _numbers(_call(self.callables.value[0], pd.Series(coefficients.copy(), self.names)))

    def _given(self, exact: UserFunction, coefficients: Floats) -> Floats:
        found = _call(exact, pd.Series(coefficients.copy(), self.names))
        if isinstance(found, Mapping | pd.Series | pd.DataFrame):
            found = found if isinstance(found, pd.DataFrame) else pd.DataFrame([dict(found)])
            if unknown := found.columns.difference(self.names).tolist():
                raise FocusError(f"The gradient names {listing(unknown)}, not a coefficient.")
            found = found.reindex(columns=self.names, fill_value=0.0)
        jacobian = _numbers(found)
        if jacobian.size != len(self.labels) * len(self.names):
            raise FocusError(
                f"The gradient has {jacobian.size} entries; it needs one for each of "
                f"{listing(self.names.tolist())}, for each value of the focus."
            )
        return jacobian.reshape(len(self.labels), -1)

    def _differences(self, coefficients: Floats) -> Floats:
        """Halving the set of moved coefficients skips the thousands that play no part."""
        steps = np.maximum(1e-6 * self.typical, 1e-7 * np.abs(coefficients))
        steps *= np.random.default_rng(0).uniform(1, 2, len(steps))  # So that no moves cancel.
        jacobian = np.zeros((len(self.labels), len(steps)))
        pending: list[Ints] = [np.arange(len(steps))]
        while pending:
            moved = pending.pop()
            up, down = coefficients.copy(), coefficients.copy()
            up[moved] += steps[moved]
            down[moved] -= steps[moved]
            change = self._at(up) - self._at(down)
            if len(moved) == 1:
                jacobian[:, moved[0]] = change / (up - down)[moved[0]]
            elif np.any(change != 0):
                pending += np.array_split(moved, min(8, len(moved)))
        return jacobian


def _call(user: UserFunction, coefficients: pd.Series) -> Any:
    try:
        with np.errstate(all="ignore"):
            return user(coefficients)
    except KeyError as error:
        names = coefficients.index.tolist()
        raise FocusError(
            f"The focus function asks for the coefficient {error}, which the model lacks."
            f"{suggestion(str(error).strip(chr(39)), names)} It has {listing(names)}."
        ) from error
    except Exception as error:  # The user's code may raise anything.
        raise FocusError(f"The focus function raised {type(error).__name__}: {error}") from error


def _numbers(result: Any) -> Floats:
    try:
        numbers = np.asarray(list(result.values()) if isinstance(result, Mapping) else result)
    except ValueError:
        numbers = np.empty(0)
    if numbers.dtype.kind not in "biuf" or not numbers.size:
        raise FocusError(f"The focus function must return real numbers, not {result!r:.80}.")
    return numbers.astype(float).ravel()
