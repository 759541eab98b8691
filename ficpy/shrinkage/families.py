"""The response distributions of a penalised fit, each with its canonical link."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ficpy._arrays import Floats
from ficpy.errors import OptionError

GAUSSIAN, BINOMIAL, POISSON, COX = range(4)


@dataclass(frozen=True, kw_only=True)
class Family:
    """`mean` and `deviance` take linear predictors; `variance` takes means."""

    name: str
    code: int  # How the compiled solver names the loss.
    bounds: tuple[float, float]
    mean: Callable[[Floats], Floats]
    variance: Callable[[Floats], Floats]
    deviance: Callable[[Floats, Floats], Floats]


def _x_log_x(values: Floats) -> Floats:
    return values * np.log(np.where(values > 0, values, 1.0))


def _identity(values: Floats) -> Floats:
    return values


def _squared_error(y: Floats, eta: Floats) -> Floats:
    return (y - eta) ** 2


def _binomial_variance(mean: Floats) -> Floats:
    return mean * (1 - mean)


def _logistic(eta: Floats) -> Floats:
    return np.exp(-np.logaddexp(0.0, -eta))


def _binomial_deviance(y: Floats, eta: Floats) -> Floats:
    cumulant = np.maximum(eta, 0.0) + np.log1p(np.exp(-np.abs(eta)))
    return 2 * (cumulant - y * eta + _x_log_x(y) + _x_log_x(1 - y))


def _poisson_deviance(y: Floats, eta: Floats) -> Floats:
    with np.errstate(over="ignore"):  # A wild held-out prediction has infinite error.
        return 2 * (np.exp(eta) - y * eta + _x_log_x(y) - y)


_POISSON = Family(
    name="poisson",
    code=POISSON,
    bounds=(0.0, np.inf),
    mean=np.exp,
    variance=_identity,
    deviance=_poisson_deviance,
)
_FAMILIES = (
    Family(
        name="gaussian",
        code=GAUSSIAN,
        bounds=(-np.inf, np.inf),
        mean=_identity,
        variance=np.ones_like,
        deviance=_squared_error,
    ),
    Family(
        name="binomial",
        code=BINOMIAL,
        bounds=(0.0, 1.0),
        mean=_logistic,
        variance=_binomial_variance,
        deviance=_binomial_deviance,
    ),
    _POISSON,
    # Given the baseline, events are Poisson counts. `Problem` has the likelihood without it.
    replace(_POISSON, name="cox", code=COX, bounds=(0.0, 1.0)),
)


def find_family(name: str) -> Family:
    for family in _FAMILIES:
        if family.name == name:
            return family
    known = ", ".join(repr(family.name) for family in _FAMILIES)
    raise OptionError(f"Penalised fits have no family {name!r}. Use one of {known}.")
