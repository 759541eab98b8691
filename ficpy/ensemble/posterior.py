"""The ensemble over all coefficients of a fitted model, with the confounder step for effects."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ficpy._arrays import Floats, Ints
from ficpy._progress import with_progress
from ficpy.core.experiment import Expansion, Experiment
from ficpy.ensemble.members import Ensemble, Settings, sample_ensemble
from ficpy.ensemble.prior import prior_for
from ficpy.ensemble.propagation import Sites
from ficpy.models.fit import Fit
from ficpy.models.glm import GeneralisedModel
from ficpy.models.model import FAR

_MAX_EXPANSIONS = 10
_SETTLED = 0.15  # Root mean square move of the linear predictor.
_PILOT_EFFORT = 0.25
_REACH = 2.5  # The furthest that one row may pull its own log mean.
_PROPAGATIONS = 8
_LEAST_CONFOUNDING = 0.05


@dataclass(frozen=True, eq=False)
class Effect:
    """A focus that compares rather than predicts."""

    gradient: Floats
    terms: Ints
    """The optional terms that it involves, which the ensemble must not shrink."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior:
    """Gradients are in the working coefficients, one row for each quantity."""

    expansion: Expansion
    experiment: Experiment
    steady: Experiment
    """The same columns under weights that do not follow the response."""
    ensemble: Ensemble
    coefficients: Floats
    confounding_slack: float
    """How much of an effect's regressor may be misassigned, over the square of what is left."""
    attenuation: float = 1.0

    @property
    def for_prediction(self) -> Floats:
        """Coefficients whose probabilities allow for the doubt about a new row's predictor."""
        return self.coefficients * self.attenuation

    @property
    def dispersion(self) -> float:
        return self.ensemble.dispersion

    def variance(self, gradient: Floats) -> Floats:
        narrow, omega = self.experiment.loadings(gradient)
        return self.dispersion * np.sum(narrow**2, axis=1) + self.ensemble.variance(omega)

    def covariance(self, gradient: Floats) -> Floats:
        narrow, omega = self.experiment.loadings(gradient)
        return self.dispersion * narrow @ narrow.T + self.ensemble.covariance(omega)


def fit_posterior(
    fit: Fit, seed: int, levels: sparse.csr_array | None, effect: Effect | None = None
) -> Posterior:
    """A model that is not linear is expanded again at the ensemble's mean until that settles."""
    model, protected = fit.model, np.arange(fit.n_protected)
    if effect is not None:
        wanted = np.union1d(protected, effect.terms)
        columns = fit.layout.columns(wanted)
        if fit.wide is not None or model.fit(columns, fit.narrow[columns]).converged[0]:
            protected = wanted
    n_optional = len(fit.layout) - fit.n_protected
    settings = Settings(
        column_information=model.column_information(fit.narrow),
        n_cases=model.family.cases(model.sample),
        dispersion_range=_dispersion_range(fit),
        seed=seed,
        shares_dense=effect is None,  # A factor that confounds needs all its levels adjusted for.
        prior=prior_for(
            n_optional,
            counts_events=model.family.counts_events,
            predicts_linearly=model.is_quadratic and effect is None,
        ),
    )

    # Weights that follow the response would tie the confounders' fit, and the anchor, to its noise.
    if model.is_quadratic or fit.is_well_determined:
        steady = Experiment.of(fit.expansion, fit.layout, protected)
    else:
        steady = Experiment.of(model.steady_expansion(fit.narrow), fit.layout, protected)
    if levels is not None:
        levels = levels[steady.optional]
        levels = levels[:, np.unique(levels.indices)] if levels.nnz else None
    direction, slack = _confounding(steady, effect, settings, levels)

    def run(expansion: Expansion, effort: float) -> Posterior:
        experiment = (
            steady if model.is_quadratic else Experiment.of(expansion, fit.layout, protected)
        )
        tuned = replace(settings, effort=effort)
        ensemble = sample_ensemble(
            experiment.Z,
            experiment.y,
            experiment.n_free,
            experiment.layout,
            tuned,
            levels,
            direction,
        )
        return Posterior(
            expansion=expansion,
            experiment=experiment,
            steady=steady,
            ensemble=ensemble,
            coefficients=experiment.coefficients(ensemble.mean),
            confounding_slack=slack * model.family.confounding_margin,
        )

    if model.is_quadratic:
        return run(fit.expansion, 1.0)
    is_binary = model.family.is_binomial and model.sample.is_binary
    if isinstance(model, GeneralisedModel) and is_binary and not fit.is_well_determined:
        sites = Sites(model, *model.local_sites(fit.narrow))
        for _ in with_progress(range(_PROPAGATIONS), "Expansions", _PROPAGATIONS):
            pilot = run(sites.expansion, _PILOT_EFFORT)
            sites = sites.refined(
                pilot.coefficients, pilot.variance(model.matrix), pilot.dispersion
            )
        final = run(sites.expansion, 1.0)
        return final if effect else replace(final, attenuation=sites.attenuation)
    point = fit.wide if fit.wide is not None and fit.is_well_determined else fit.narrow
    reach = FAR if fit.is_well_determined else _REACH
    for _ in with_progress(range(_MAX_EXPANSIONS), "Expansions"):
        pilot = run(model.expand(point, reach), _PILOT_EFFORT)
        point, distance = model.step_towards(point, pilot.coefficients)
        if distance < _SETTLED:
            break
    final = run(model.expand(point, reach), 1.0)
    return replace(final, coefficients=model.step_towards(point, final.coefficients)[0])


def _dispersion_range(fit: Fit) -> tuple[float, float]:
    if fit.dispersion_is_free:
        return 0.0, np.inf
    if fit.dispersion is None:
        return fit.model.family.least_dispersion, np.inf
    return fit.dispersion, fit.dispersion


def _confounding(
    experiment: Experiment,
    effect: Effect | None,
    settings: Settings,
    levels: sparse.csr_array | None,
) -> tuple[Floats | None, float]:
    """The optional coefficients that predict the effect's regressor, if any do, and their slack.

    Small effects along this direction add up to bias, so members get it as a term of its own.
    The regressor is the narrow model's influence vector. It was projected out of Z, and its
    products with the optional columns are omega over tau, so one more row restores it.
    """
    if effect is None:
        return None, 0.0
    narrow, omega = experiment.loadings(effect.gradient[None])
    if not narrow.any() or not omega.size:
        return None, 0.0
    Z = np.vstack([experiment.Z, omega / np.linalg.norm(narrow)])
    regressor = np.zeros(len(Z))
    regressor[-1] = 1.0
    unknown_noise = replace(settings, dispersion_range=(0.0, np.inf))
    found = sample_ensemble(
        Z, regressor, experiment.n_free + 1, experiment.layout, unknown_noise, levels
    )
    fitted = Z @ found.mean
    slack = float(found.variance(Z).sum() / (1 - fitted[-1]) ** 2)
    if np.linalg.norm(fitted) < _LEAST_CONFOUNDING:
        return None, slack
    # Sized so that a typical move along it is as large as the noise, times the share explained.
    typical = settings.prior.slab_center * settings.n_cases**settings.prior.slab_growth
    return found.mean * np.sqrt(settings.column_information * settings.n_cases / typical), slack
