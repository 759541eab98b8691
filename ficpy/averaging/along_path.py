"""A search path joined to its study, and the exponential average along it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.averaging.blends import Blend, Members
from ficpy.risk.columns import Columns
from ficpy.risk.exponential import continuous_average, exponential_weights, has_divergence
from ficpy.risk.perturbation import Refits, refit_path
from ficpy.risk.procedure import PathFit, Procedure, estimated_risk
from ficpy.study.fitted import Study


def path_columns(study: Study, by_column: bool) -> tuple[Columns, list[tuple[Ints, Floats]]]:
    """The optional columns with the protected ones projected out, and the blocks that recode them.

    Working columns mix the columns of a term with each other and with its parts. A method that
    treats columns one by one must see the design's own. Each block then holds some working
    columns' places, and the matrix that takes their coefficients back from the design's.
    """
    experiment, basis = study.fit.experiment, study.fit.basis
    layout, Z = experiment.layout, experiment.Z
    if not by_column:
        return Columns.of(Z, layout), []
    compound = {*np.flatnonzero(layout.widths > 1).tolist(), *layout.parents}
    if not compound:
        return Columns.of(Z), []
    mixed = layout.columns(layout.with_parents(compound))
    working = experiment.optional[mixed]
    recode = np.linalg.inv(
        basis.transform[np.flatnonzero(basis.kept)[working]][:, working].toarray()
    )
    Z = Z.copy()
    Z[:, mixed] = Z[:, mixed] @ recode
    return Columns.of(Z), [(mixed, recode)]


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedPath:
    """Degrees of freedom here count the protected columns."""

    study: Study
    procedure: Procedure
    fit: PathFit
    recoding: list[tuple[Ints, Floats]]
    perturbs: bool
    """Whether the reported degrees of freedom come from refits rather than from the jumps."""
    draws: int

    @property
    def n_protected(self) -> int:
        return len(self.study.fit.experiment.protected)

    @property
    def n_obs(self) -> float:
        return self.study.fit.model.sample.n_obs

    @cached_property
    def refits(self) -> Refits:
        return refit_path(self.procedure, self.study.fit.experiment.y, self.study.seed, self.draws)

    @cached_property
    def df(self) -> Floats:
        return self.n_protected + (self.refits.df() if self.perturbs else self.fit.df)

    def risk(self, rss: Floats, df: Floats) -> Floats:
        return estimated_risk(rss, df, self.procedure.sigma, self.n_obs)

    def coefficients(self, unit: Floats) -> Floats:
        """All working coefficients, from rows of those of the path's unit columns."""
        experiment, used = self.study.fit.experiment, self.fit.used
        gamma = np.zeros((len(unit), len(experiment.optional)))
        gamma[:, used] = unit / self.procedure.columns.norms[used]
        for places, recode in self.recoding:
            gamma[:, places] = gamma[:, places] @ recode.T
        return np.hstack([experiment.protected_fit(gamma), gamma])


@dataclass(frozen=True, eq=False)
class PathWeighting(Blend):
    path: FittedPath
    gamma: float
    prior: Floats

    description = "exponentially weighted average along the path"

    @cached_property
    def weights(self) -> Floats:
        criterion = self.path.procedure.criterion(self.path.fit)
        return exponential_weights(criterion, self.gamma, self.prior)

    @cached_property
    def members(self) -> Members:
        coefficients = self.path.coefficients(self.path.fit.coefficients)
        details = {"threshold": self.path.procedure.thresholds}
        return Members.of(self.study, coefficients, self.weights, details)

    @property
    def perturbs(self) -> bool:
        path = self.path
        return path.perturbs or not has_divergence(path.procedure, self.gamma, self.prior)

    @cached_property
    def df(self) -> float:
        """It allows for the weights' own dependence on y, which the mean of the path's does not."""
        path = self.path
        if self.perturbs:
            weights = exponential_weights(path.refits.criterion, self.gamma, self.prior)
            return path.n_protected + float(path.refits.df(weights))
        assert path.fit.steps is not None
        divergence = continuous_average(path.procedure, path.fit.steps, self.gamma, self.prior)[1]
        return path.n_protected + divergence

    @property
    def risk(self) -> float:
        path = self.path
        residuals = self.study.fit.experiment.y - self.weights @ path.procedure.fitted(path.fit)
        return float(path.risk(residuals @ residuals, np.array(self.df)))
