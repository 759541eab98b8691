"""An estimator on a grid of thresholds, as a function of the response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.risk import searches
from ficpy.risk.columns import Columns
from ficpy.risk.steps import Steps

BANDWIDTH = 0.3  # Of the smoother, in units of sigma.
RELAXATION = 0.5
_GRID = np.geomspace(np.sqrt(0.5), 8, 85)
_FLOOR = 0.02  # In units of sigma. Breakpoints below it have no weight in the smoother.

SEARCHES: dict[str, Callable[[Columns, Floats, float], Steps]] = {
    "lasso_ols": searches.lasso_steps,
    "relaxed_lasso": searches.lasso_steps,
    "screening": searches.screening_steps,
    "stepwise": searches.stepwise_steps,
    "best_subset": searches.best_subset_steps,
    "lasso": searches.lasso_steps,
}
METHODS = (*SEARCHES, "ridge")
CONTINUOUS = ("lasso", "ridge")
"""Their fits have no jumps, so Stein's estimate is unbiased as it stands."""
BY_COLUMN = ("lasso_ols", "relaxed_lasso", *CONTINUOUS)
"""They know nothing of terms."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PathFit:
    """One row for each threshold."""

    used: Ints
    coefficients: Floats
    """Of the `used` unit columns."""
    size: Ints
    rss: Floats
    divergence: Floats
    """The degrees of freedom if the search is ignored."""
    df: Floats
    """With the smoothed jumps."""
    steps: Steps | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Procedure:
    columns: Columns
    method: str
    sigma: float
    thresholds: Floats
    relaxation: float = RELAXATION
    """The lasso's share in the relaxed lasso."""
    bandwidth: float = BANDWIDTH

    @property
    def identity_is_exact(self) -> bool:
        """Whether every jump of the fit moves with the threshold, so that the path shows it."""
        return self.method not in ("stepwise", "best_subset") or self.columns.is_orthogonal

    def fit(self, y: Floats) -> PathFit:
        y, z = np.ascontiguousarray(y), self.thresholds
        if self.method == "ridge":
            return self._ridge(y)
        steps = SEARCHES[self.method](self.columns, y, min(_FLOOR * self.sigma, z.min() / 2))
        segments = steps.segments(z)
        coefficients, rss = steps.coefficients[segments], steps.rss[segments]
        size = steps.size[segments]
        shrinkage = {"lasso": 1.0, "relaxed_lasso": self.relaxation}.get(self.method, 0.0)
        if shrinkage:
            assert steps.pull is not None
            coefficients -= shrinkage * z[:, None] * steps.pull[segments]
            drift = steps.pull @ self.columns.vectors[steps.used]
            rss += (shrinkage * z) ** 2 * np.einsum("ki,ki->k", drift, drift)[segments]
        divergence = df = size.astype(float)
        if shrinkage < 1:
            df = df + (1 - shrinkage) * steps.correction(z, self.bandwidth * self.sigma)
        return PathFit(
            used=steps.used,
            coefficients=coefficients,
            size=size,
            rss=rss,
            divergence=divergence,
            df=df,
            steps=steps,
        )

    def criterion(self, fit: PathFit) -> Floats:
        """The refined information criterion."""
        return fit.rss / self.sigma**2 + 2 * fit.df

    def fitted(self, fit: PathFit) -> Floats:
        """(thresholds, n)."""
        return fit.coefficients @ self.columns.vectors[fit.used]

    def _ridge(self, y: Floats) -> PathFit:
        left, values, right = self.columns.svd
        along = right @ y
        kept = values**2 / (values**2 + self.thresholds[:, None])
        return PathFit(
            used=np.arange(len(left)),
            coefficients=(kept * (along / values)) @ left.T,
            size=np.full(len(kept), len(left)),
            rss=np.sum((y - along @ right) ** 2) + (1 - kept) ** 2 @ along**2,
            divergence=kept.sum(axis=1),
            df=kept.sum(axis=1),
            steps=None,
        )


def default_thresholds(columns: Columns, method: str, sigma: float) -> Floats:
    """Rising and log-spaced. Ridge's run from nearly no shrinkage to nearly no fit."""
    if method != "ridge":
        return sigma * _GRID
    spectrum = columns.svd[1] ** 2
    return np.geomspace(1e-3 * np.median(spectrum), 100 * spectrum.max(), len(_GRID))


def estimated_risk(rss: Floats, df: Floats, sigma: float, n_obs: float) -> Floats:
    """Of E |fit - mean|**2, summed over the rows."""
    return rss + sigma**2 * (2 * df - n_obs)
