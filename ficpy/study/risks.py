"""The criterion of each focus point, against the wide fit or against the ensemble."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats
from ficpy.core.criterion import Criterion
from ficpy.core.experiment import Experiment
from ficpy.core.layout import Subsets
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
    mean_omega: Floats
    """Of the focus itself, which for pooled points is their mean."""
    gamma: Floats
    """The reference's optional coefficients."""

    def raw_bias(self, subsets: Subsets) -> Floats:
        """Submodel minus reference, to first order."""
        columns, gamma = self.experiment.fit_subsets(subsets, self.experiment.Z @ self.gamma)
        return self.mean_omega @ self.gamma - gamma @ self.mean_omega[columns]


def risks(study: Study, target: Target) -> list[Risk]:
    fit = study.fit
    if study.reference == "wide":
        assert fit.wide is not None
        assert fit.dispersion is not None
        return list(_against_wide(study, target, fit.wide, fit.dispersion))
    found: dict[int, Risk] = {}
    for points, posterior in study.posteriors(target):
        found |= zip(
            points.tolist(), _against_ensemble(study, target, points, posterior), strict=True
        )
    return [found[point] for point in range(len(target.labels))]


def _loadings(
    study: Study, target: Target, experiment: Experiment, at: Floats, points: np.ndarray | slice
) -> tuple[Floats, Floats, Floats]:
    """By point: tau**2 over the dispersion, the omega of each part, and the mean omega."""
    basis, coefficients = study.fit.basis, study.design_coefficients(at)
    gradients = target.ranked_gradients(coefficients)[points]
    n_points, n_parts, width = gradients.shape
    narrow, omega = experiment.loadings(basis.working_gradient(gradients.reshape(-1, width)))
    omega = omega.reshape(n_points, n_parts, -1)
    mean_omega = omega[:, 0]
    if n_parts > 1:
        mean = basis.working_gradient(target.value_gradient(coefficients)[points])
        mean_omega = experiment.loadings(mean)[1]
    if n_parts > omega.shape[2]:  # The criterion sees only the parts' cross-products.
        omega = np.linalg.qr(omega).R
    return np.sum(narrow.reshape(n_points, -1) ** 2, axis=1), omega, mean_omega


def _against_wide(study: Study, target: Target, wide: Floats, dispersion: float) -> Iterator[Risk]:
    experiment, sigma = study.fit.experiment, np.sqrt(dispersion)
    narrow_variance, omega, mean_omega = _loadings(study, target, experiment, wide, slice(None))
    influence = experiment.wide_influence(omega.reshape(-1, omega.shape[2]))
    for point, w in enumerate(influence.reshape(*omega.shape[:2], -1)):
        criterion = Criterion(
            Z=experiment.Z,
            layout=experiment.layout,
            omega=sigma * omega[point],
            responses=experiment.y[:, None] / sigma,
            targets=w @ experiment.y[:, None],
            narrow_variance=dispersion * narrow_variance[point],
            bias_offset=-dispersion * float(np.sum(w**2)),
            bias_slope=1.0,
            max_columns=experiment.Z.shape[1],
        )
        gamma = wide[experiment.optional]
        yield Risk(
            experiment=experiment, criterion=criterion, mean_omega=mean_omega[point], gamma=gamma
        )


def _against_ensemble(
    study: Study, target: Target, points: np.ndarray, posterior: Posterior
) -> Iterator[Risk]:
    """The bias is linear in (Z gamma, omega'gamma), so their second moments give its square."""
    fit, experiment = study.fit, posterior.experiment
    if len(experiment.terms) != len(study.optional_terms):
        experiment = Experiment.of(posterior.expansion, fit.layout, np.arange(fit.n_protected))
    Z, sigma = experiment.Z, np.sqrt(posterior.dispersion)
    r, q = Z.shape
    gamma = posterior.coefficients[experiment.optional]
    narrow_variance, omega, mean_omega = _loadings(
        study, target, experiment, posterior.coefficients, points
    )
    n_parts = omega.shape[1]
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
                narrow_variance=posterior.dispersion * narrow_variance[point],
                bias_offset=max(0.0, float(variances[i] - np.sum(shared[i] ** 2))),
                bias_slope=0.0,
                resolution=_ENSEMBLE_RESOLUTION,
                max_columns=q if fit.wide is not None else int(min(experiment.n_free - 1, r)),
            )
            yield Risk(
                experiment=experiment,
                criterion=criterion,
                mean_omega=mean_omega[point],
                gamma=gamma,
            )
