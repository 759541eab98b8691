"""The response distributions of a penalised fit, each with its canonical link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.errors import OptionError

GAUSSIAN, BINOMIAL, POISSON = range(3)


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


def _logistic(eta: Floats) -> Floats:
    return np.exp(-np.logaddexp(0.0, -eta))


def _binomial_deviance(y: Floats, eta: Floats) -> Floats:
    cumulant = np.maximum(eta, 0.0) + np.log1p(np.exp(-np.abs(eta)))
    return 2 * (cumulant - y * eta + _x_log_x(y) + _x_log_x(1 - y))


def _poisson_deviance(y: Floats, eta: Floats) -> Floats:
    with np.errstate(over="ignore"):  # A wild held-out prediction has infinite error.
        return 2 * (np.exp(eta) - y * eta + _x_log_x(y) - y)


_FAMILIES = (
    Family(
        name="gaussian",
        code=GAUSSIAN,
        bounds=(-np.inf, np.inf),
        mean=lambda eta: eta,
        variance=np.ones_like,
        deviance=lambda y, eta: (y - eta) ** 2,
    ),
    Family(
        name="binomial",
        code=BINOMIAL,
        bounds=(0.0, 1.0),
        mean=_logistic,
        variance=lambda mean: mean * (1 - mean),
        deviance=_binomial_deviance,
    ),
    Family(
        name="poisson",
        code=POISSON,
        bounds=(0.0, np.inf),
        mean=np.exp,
        variance=lambda mean: mean,
        deviance=_poisson_deviance,
    ),
)


def find_family(name: str) -> Family:
    for family in _FAMILIES:
        if family.name == name:
            return family
    known = ", ".join(repr(family.name) for family in _FAMILIES)
    raise OptionError(f"Penalised fits have no family {name!r}. Use one of {known}.")
