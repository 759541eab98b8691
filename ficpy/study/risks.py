"""The criterion of each focus point, against the wide fit or against the ensemble."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.criterion import Criterion
from ficpy.core.experiment import Experiment
from ficpy.core.layout import Subsets
from ficpy.core.objective import Objective
from ficpy.core.other_objectives import SandwichCriterion
from ficpy.ensemble.posterior import Posterior
from ficpy.focus.base import Target
from ficpy.study.fitted import Study

_ROWS_PER_COVARIANCE = 256
_ENSEMBLE_RESOLUTION = 0.02


@dataclass(frozen=True, eq=False, kw_only=True)
class Risk:
    """One focus point's criterion, and what it takes to report on its submodels."""

    experiment: Experiment
    criterion: Criterion
    """Under the model's own covariance."""
    objective: Objective
    """The same, unless a sandwich covariance was asked for."""
    mean_omega: Floats
    """Of the focus itself, which for pooled points is their mean."""
    gamma: Floats
    """The reference's optional coefficients."""
    margin: float
    """For a probability, how far the reference puts it from one half, to first order."""

    def raw_bias(self, subsets: Subsets) -> Floats:
        """Submodel minus reference, to first order."""
        columns, gamma = self.experiment.fit_subsets(subsets, self.experiment.Z @ self.gamma)
        return self.mean_omega @ self.gamma - gamma @ self.mean_omega[columns]


@dataclass(frozen=True, eq=False, kw_only=True)
class Loadings:
    """On the focus's own scale, with a first axis for the points."""

    narrow: Floats
    omega: Floats
    """Like `narrow`, with a second axis for the parts of a pooled point."""
    mean_omega: Floats
    nuisance: Floats
    """The variance that every submodel has from parameters other than the coefficients."""
    margin: Floats

    def narrow_variance(self, sigma: float) -> Floats:
        return sigma**2 * np.sum(self.narrow**2, axis=(1, 2)) + self.nuisance


def risks(study: Study, target: Target) -> list[Risk]:
    if study.reference == "wide":
        return list(_against_wide(study, target))
    found: dict[int, Risk] = {}
    for points, posterior in study.posteriors(target):
        own = _against_ensemble(
            study, target.at_dispersion(posterior.dispersion), points, posterior
        )
        found |= zip(points.tolist(), own, strict=True)
    return [found[point] for point in range(len(target.labels))]


def point_loadings(
    study: Study, target: Target, experiment: Experiment, at: Floats, points: Ints | slice
) -> Loadings:
    basis, coefficients = study.fit.basis, study.design_coefficients(at)
    gradients = target.ranked_gradients(coefficients)[points]
    n_points, n_parts, width = gradients.shape
    both = np.hstack(experiment.loadings(basis.working_gradient(gradients.reshape(-1, width))))
    both, first = both.reshape(n_points, n_parts, -1), len(experiment.protected)
    mean_omega = both[:, 0, first:]
    if n_parts > 1:
        mean = basis.working_gradient(target.value_gradient(coefficients)[points])
        mean_omega = experiment.loadings(mean)[1]
    if n_parts > both.shape[2]:  # The criterion sees only the parts' cross-products.
        both = np.linalg.qr(both).R
    index = target.index(coefficients[None])[0, points]
    half = target.link.eta(np.array(0.5)) if study.fit.model.family.is_binomial else 0.0
    return Loadings(
        narrow=both[:, :, :first],
        omega=both[:, :, first:],
        mean_omega=mean_omega,
        nuisance=target.ranked_nuisance(coefficients)[points],
        margin=(index - half) * target.link.slope(index),
    )


def _risk(
    experiment: Experiment,
    criterion: Criterion,
    found: Loadings,
    point: int,
    gamma: Floats,
    noise: Floats | None,
    sigma: float,
    wide: Floats | None = None,
) -> Risk:
    objective: Objective = criterion
    if noise is not None:
        objective = SandwichCriterion(
            layout=criterion.layout,
            resolution=criterion.resolution,
            plain=criterion,
            noise=noise / sigma,
            narrow=found.narrow[point] @ (experiment.protected_basis.T @ noise),
            wide=None if wide is None else wide @ noise,
            nuisance_variance=found.nuisance[point],
        )
    return Risk(
        experiment=experiment,
        criterion=criterion,
        objective=objective,
        mean_omega=found.mean_omega[point],
        gamma=gamma,
        margin=float(found.margin[point]),
    )


def _against_wide(study: Study, target: Target) -> Iterator[Risk]:
    fit, experiment = study.fit, study.fit.experiment
    assert fit.wide is not None
    assert fit.dispersion is not None
    sigma, noise = np.sqrt(fit.dispersion), study.noise(fit.expansion)
    found = point_loadings(study, target, experiment, fit.wide, slice(None))
    influence = experiment.wide_influence(found.omega.reshape(-1, found.omega.shape[2]))
    influence = influence.reshape(*found.omega.shape[:2], -1)
    responses, gamma = experiment.y[:, None] / sigma, fit.wide[experiment.optional]
    omega, targets = sigma * found.omega, influence @ experiment.y[:, None]
    narrow_variance = found.narrow_variance(sigma)
    wide_noise = sigma**2 * np.sum(influence**2, axis=(1, 2))
    for point, w in enumerate(influence):
        criterion = Criterion(
            Z=experiment.Z,
            layout=experiment.layout,
            omega=omega[point],
            responses=responses,
            targets=targets[point],
            narrow_variance=narrow_variance[point],
            bias_offset=-wide_noise[point],
            bias_slope=1.0,
            max_columns=experiment.Z.shape[1],
        )
        yield _risk(experiment, criterion, found, point, gamma, noise, sigma, w)


def _against_ensemble(
    study: Study, target: Target, points: Ints, posterior: Posterior
) -> Iterator[Risk]:
    """The bias is linear in (Z gamma, omega'gamma), so their second moments give its square."""
    fit, experiment = study.fit, posterior.experiment
    if len(experiment.terms) != len(study.optional_terms):
        experiment = Experiment.of(posterior.expansion, fit.layout, np.arange(fit.n_protected))
    Z, sigma = experiment.Z, np.sqrt(posterior.dispersion)
    r, q = Z.shape
    gamma = posterior.coefficients[experiment.optional]
    found = point_loadings(study, target, experiment, posterior.coefficients, points)
    omega, noise = found.omega, study.noise(posterior.expansion)
    n_parts, narrow_variance = omega.shape[1], found.narrow_variance(sigma)
    step = max(1, _ROWS_PER_COVARIANCE // n_parts)
    for start in range(0, len(omega), step):
        some = omega[start : start + step]
        rows = np.zeros((r + len(some) * n_parts, len(fit.narrow)))
        rows[:r, experiment.optional], rows[r:, experiment.optional] = Z, some.reshape(-1, q)
        covariance = posterior.covariance(rows)
        spread, axes = np.linalg.eigh(covariance[:r, :r])
        used = spread > 1e-10 * spread.max()
        sd, axes = np.sqrt(spread[used]), axes[:, used]
        responses = np.column_stack([Z @ gamma, axes * sd]) / sigma
        shared = (covariance[r:, :r] @ axes / sd).reshape(len(some), n_parts, -1)
        variances = np.diag(covariance)[r:].reshape(len(some), -1).sum(axis=1)
        for i, point in enumerate(range(start, start + len(some))):
            criterion = Criterion(
                Z=Z,
                layout=experiment.layout,
                omega=sigma * some[i],
                responses=responses,
                targets=np.column_stack([some[i] @ gamma, shared[i]]),
                narrow_variance=narrow_variance[point],
                bias_offset=max(0.0, float(variances[i] - np.sum(shared[i] ** 2))),
                bias_slope=0.0,
                resolution=_ENSEMBLE_RESOLUTION,
                max_columns=q if fit.wide is not None else int(min(experiment.n_free - 1, r)),
            )
            yield _risk(experiment, criterion, found, point, gamma, noise, sigma)
