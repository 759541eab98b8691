"""The ensemble over all coefficients of a fitted model, with the confounder step for effects."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.experiment import Expansion, Experiment
from ficpy.ensemble.members import Ensemble, Settings, sample_ensemble
from ficpy.ensemble.prior import EVENT_PRIOR, Prior
from ficpy.models.fit import Fit
from ficpy.models.glm import GeneralisedModel
from ficpy.models.model import FAR

_MAX_EXPANSIONS = 10
_SETTLED = 0.15  # Root mean square move of the linear predictor.
_PILOT_EFFORT = 0.25
_REACH = 2.5
_NODES = 32
_PROPAGATIONS = 8
_LEAST_LEFT = 0.1
_DAMPING = 0.6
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


def fit_posterior(fit: Fit, seed: int, effect: Effect | None = None) -> Posterior:
    """A model that is not linear is expanded again at the ensemble's mean until that settles."""
    model, protected = fit.model, np.arange(fit.n_protected)
    if effect is not None:
        wanted = np.union1d(protected, effect.terms)
        columns = fit.layout.columns(wanted)
        if fit.wide is not None or model.fit(columns, fit.narrow[columns]).converged[0]:
            protected = wanted
    settings = Settings(
        column_information=model.column_information(fit.narrow),
        n_cases=model.family.cases(model.sample),
        dispersion_range=_dispersion_range(fit),
        seed=seed,
        prior=EVENT_PRIOR if model.family.counts_events else Prior(),
    )

    # Weights that follow the response would tie the confounders' fit, and the anchor, to its noise.
    if model.is_quadratic or fit.is_well_determined:
        steady = Experiment.of(fit.expansion, fit.layout, protected)
    else:
        steady = Experiment.of(model.steady_expansion(fit.narrow), fit.layout, protected)
    direction, slack = _confounding(steady, effect, settings)

    def run(expansion: Expansion, effort: float) -> Posterior:
        experiment = (
            steady if model.is_quadratic else Experiment.of(expansion, fit.layout, protected)
        )
        tuned = replace(settings, effort=effort)
        ensemble = sample_ensemble(
            experiment.Z, experiment.y, experiment.n_free, experiment.layout, tuned, direction
        )
        return Posterior(
            expansion=expansion,
            experiment=experiment,
            steady=steady,
            ensemble=ensemble,
            coefficients=experiment.coefficients(ensemble.mean),
            confounding_slack=slack,
        )

    if model.is_quadratic:
        return run(fit.expansion, 1.0)
    if (
        isinstance(model, GeneralisedModel)
        and model.family.is_binomial
        and not fit.is_well_determined
    ):
        found = _propagated(model, fit.narrow, run)
        return found if effect is None else replace(found, attenuation=1.0)
    point = fit.wide if fit.wide is not None and fit.is_well_determined else fit.narrow
    reach = FAR if fit.is_well_determined else _REACH
    for _ in range(_MAX_EXPANSIONS):
        pilot = run(model.expand(point, reach), _PILOT_EFFORT)
        point, distance = model.step_towards(point, pilot.coefficients)
        if distance < _SETTLED:
            break
    final = run(model.expand(point, reach), 1.0)
    return replace(final, coefficients=model.step_towards(point, final.coefficients)[0])


def _propagated(
    model: GeneralisedModel, narrow: Floats, run: Callable[[Expansion, float], Posterior]
) -> Posterior:
    """Expectation propagation (Minka 2001), with the ensemble as the prior.

    Near separation a binary likelihood is flat on one side, which no expansion at a point can
    express. So each row gets the quadratic that leaves its linear predictor the same mean and
    variance as its likelihood would.
    """
    weight, pull = model.local_sites(narrow)
    nodes, masses = np.polynomial.hermite_e.hermegauss(_NODES)
    for _ in range(_PROPAGATIONS):
        pilot = run(model.weighted_expansion(weight, pull), _PILOT_EFFORT)
        mean, variance = model.matrix @ pilot.coefficients, pilot.variance(model.matrix)
        own = weight / pilot.dispersion
        # What the other rows say. A mixture can be wider than its own sites allow, hence the floor.
        left_out = variance / np.maximum(1 - own * variance, _LEAST_LEFT)
        center = mean + left_out * (own * mean - pull / pilot.dispersion)
        grid = center + np.sqrt(left_out) * nodes[:, None]
        losses = model.row_losses(grid) / pilot.dispersion
        tilted = masses[:, None] * np.exp(losses.min(axis=0) - losses)
        tilted /= tilted.sum(axis=0)
        first = np.sum(tilted * grid, axis=0)
        second = np.sum(tilted * (grid - first) ** 2, axis=0)
        new_weight = np.clip(
            (1 / second - 1 / left_out) * pilot.dispersion,
            1e-4 * model.sample.weights,
            model.sample.weights,
        )
        new_pull = new_weight * first + (first - center) / left_out * pilot.dispersion
        weight, pull = (
            weight + _DAMPING * (new_weight - weight),
            pull + _DAMPING * (new_pull - pull),
        )
    # Averaging a logistic curve over normal doubt flattens it (MacKay 1992); a probit's is steeper.
    steepness = 2 * np.pi * model.family.link.slope(model.family.link.eta(np.array(0.5))) ** 2
    attenuation = 1 / np.sqrt(1 + steepness * np.median(left_out))
    return replace(run(model.weighted_expansion(weight, pull), 1.0), attenuation=float(attenuation))


def _dispersion_range(fit: Fit) -> tuple[float, float]:
    if fit.dispersion_is_free:
        return 0.0, np.inf
    return (1.0, np.inf) if fit.dispersion is None else (fit.dispersion, fit.dispersion)


def _confounding(
    experiment: Experiment, effect: Effect | None, settings: Settings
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
    found = sample_ensemble(Z, regressor, experiment.n_free + 1, experiment.layout, unknown_noise)
    fitted = Z @ found.mean
    slack = float(found.variance(Z).sum() / (1 - fitted[-1]) ** 2)
    if np.linalg.norm(fitted) < _LEAST_CONFOUNDING:
        return None, slack
    # Sized so that a typical move along it is as large as the noise, times the share explained.
    typical = settings.prior.slab_center * settings.n_cases**settings.prior.slab_growth
    return found.mean * np.sqrt(settings.column_information * settings.n_cases / typical), slack
