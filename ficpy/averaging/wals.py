"""Weighted-average least squares, of Magnus, Powell and Pruefer (2010).

The optional columns are rotated to be orthogonal, and each t-ratio is replaced by its posterior
mean under a Laplace prior. Outside the linear model the data are the wide fit's working data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.special import log_ndtr

from ficpy._arrays import Floats
from ficpy.averaging.base import Weighting
from ficpy.averaging.subset_weights import require_wide
from ficpy.focus.base import Target

_RATE = np.log(2)  # The prior median of |t| is then 1, where a term neither helps nor harms.
_TIED = 1e-8


@dataclass(frozen=True, eq=False, kw_only=True)
class _Shrinkage:
    coefficients: Floats
    spread: Floats
    """A factor of the optional coefficients' posterior covariance."""
    kept: Floats
    """For each optional column, the share of it that is kept."""


@dataclass(frozen=True, eq=False)
class Wals(Weighting):
    description = "weighted-average least squares"

    def __post_init__(self) -> None:
        require_wide(self.study, self.description)

    def estimate(self, target: Target) -> Floats:
        return target.link.mean(self.study.index(target, self._shrinkage.coefficients))

    def rmse(self, target: Target, estimate: Floats) -> Floats:
        study, at = self.study, self._shrinkage.coefficients
        narrow, omega = study.fit.experiment.loadings(study.gradient(target, at))
        variance = study.fit.dispersion * np.sum(narrow**2, axis=1)
        variance += np.sum((omega @ self._shrinkage.spread) ** 2, axis=1)
        return np.abs(target.link.slope(study.index(target, at))) * np.sqrt(variance)

    def coefficients(self, targets: Sequence[Target]) -> Floats:
        return self._shrinkage.coefficients

    def importance(self, targets: Sequence[Target]) -> Floats:
        layout = self.study.fit.experiment.layout
        return np.add.reduceat(self._shrinkage.kept, layout.starts[:-1]) / layout.widths

    @cached_property
    def _shrinkage(self) -> _Shrinkage:
        experiment, dispersion = self.study.fit.experiment, self.study.fit.dispersion
        assert dispersion is not None
        Z, starts, sigma = experiment.Z, experiment.layout.starts, np.sqrt(dispersion)
        # Each term is first made orthonormal, so that neither units nor codings matter.
        scaling = np.zeros((Z.shape[1], Z.shape[1]))
        for block in map(slice, starts[:-1], starts[1:]):
            scaling[block, block] = np.linalg.inv(np.linalg.qr(Z[:, block], mode="r"))
        values, axes = _principal_axes(Z @ scaling)
        transform = scaling @ (axes / values)
        ratios = experiment.y @ Z @ transform / sigma
        mean, variance = laplace_posterior(ratios)
        share = np.divide(mean, ratios, out=variance.copy(), where=np.abs(ratios) > 1e-6)
        return _Shrinkage(
            coefficients=experiment.coefficients(sigma * transform @ mean),
            spread=sigma * transform * np.sqrt(variance),
            kept=axes**2 @ share,
        )


def laplace_posterior(x: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of theta, given ``x ~ N(theta, 1)`` and the Laplace prior."""
    size = np.abs(x)
    log_above = log_ndtr(size - _RATE)
    balance = np.tanh((log_above - log_ndtr(-size - _RATE)) / 2 - _RATE * size)
    hazard = np.exp(-((size - _RATE) ** 2) / 2 - log_above) / np.sqrt(2 * np.pi)
    variance = 1 + _RATE**2 * (1 - balance**2) - _RATE * (1 + balance) * hazard
    return np.sign(x) * (size - _RATE * balance), variance


def _principal_axes(Z: Floats) -> tuple[Floats, Floats]:
    """Where singular values tie, as in a balanced design, take the axes nearest the columns."""
    _, values, rows = np.linalg.svd(Z, full_matrices=False)
    for tied in np.split(np.arange(len(values)), np.flatnonzero(-np.diff(values) > _TIED) + 1):
        if len(tied) > 1:
            rows[tied] = qr(rows[tied], mode="economic", pivoting=True)[0].T @ rows[tied]
    return values, rows.T
