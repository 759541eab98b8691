"""Link functions: ``eta = link(mean)``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ficpy._arrays import Floats

Map = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Link:
    name: str
    eta: Map
    mean: Map
    slope: Map
    """Of the mean in eta."""
    has_units: bool = False
    """Whether eta changes scale with the response's units."""
    ceiling: float = np.inf

    def bend(self, eta: Floats) -> Floats:
        """The mean's second derivative over its first."""
        if self.name == "log":
            return np.ones_like(eta)
        h = 1e-4 * (np.abs(eta) + 1e-300 if self.has_units else 1.0)
        above, below = self.slope(eta + h) + 1e-300, self.slope(eta - h) + 1e-300
        return np.log(above / below) / (2 * h)

    def mean_range(self, eta: Floats, radius: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest mean within `radius` of `eta`."""
        if self.name != "inverse":
            ends = self.mean(eta - radius), self.mean(eta + radius)
            return np.minimum(*ends), np.maximum(*ends)
        with np.errstate(divide="ignore"):  # The mean falls with eta, and has a pole at zero.
            return 1 / np.maximum(eta + radius, 0), 1 / np.maximum(eta - radius, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return (_named, (self.name,)) if self.name in LINKS else (share_of, (self.ceiling,))


def _named(name: str) -> Link:
    return LINKS[name]


def share_of(ceiling: float) -> Link:
    """The logit of a mean between 0 and `ceiling`."""
    logit = LINKS["logit"]
    return Link(
        "scaled logit",
        lambda mean: logit.eta(mean / ceiling),
        lambda eta: ceiling * logit.mean(eta),
        lambda eta: ceiling * logit.slope(eta),
        ceiling=ceiling,
    )


def _exp(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, 700.0))


def _expit(eta: Floats) -> Floats:
    return 1 / (1 + _exp(-eta))  # Several times as fast as scipy's.


LINKS = {
    link.name: link
    for link in (
        Link("identity", np.asarray, np.asarray, np.ones_like, has_units=True),
        Link("log", np.log, _exp, _exp),
        Link("inverse", np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2, has_units=True),
        Link(
            "logit", lambda p: np.log(p / (1 - p)), _expit, lambda eta: _expit(eta) * _expit(-eta)
        ),
        Link(
            "log cumulative hazard",
            lambda survival: np.log(-np.log(survival)),
            lambda eta: np.exp(-_exp(eta)),
            lambda eta: -_exp(eta - _exp(eta)),
        ),
        Link("probit", ndtri, ndtr, lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
        Link(
            "cloglog",
            lambda p: np.log(-np.log1p(-p)),
            lambda eta: -np.expm1(-_exp(eta)),
            lambda eta: _exp(eta - _exp(eta)),
        ),
    )
}
