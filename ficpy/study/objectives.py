"""What the submodels of each focus point are ranked by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.claeskens import PenalisedCriterion
from ficpy.core.layout import Subsets
from ficpy.core.objective import Assessment, Objective
from ficpy.core.other_objectives import OtherLoss, absolute_error, error_rate
from ficpy.errors import OptionError
from ficpy.focus.base import Target
from ficpy.models.fit import Fit
from ficpy.models.smooth_penalty import EPSILON, penalised_fit
from ficpy.study.fitted import Study
from ficpy.study.refits import refit_criteria
from ficpy.study.risks import Risk, point_loadings, risks

CRITERIA = ("fic", "refit", "claeskens")
LOSSES = ("squared", "absolute", "error_rate")
_GRID = np.geomspace(1.25, 0.02, 7)  # Times the lambda at which the wide fit is all but zero.
_SHORTLIST = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """How to rank."""

    search: str = "auto"
    top: int | None = 100
    criterion: str = "fic"
    loss: str = "squared"
    lambdas: Floats | None = None


@dataclass(frozen=True, eq=False)
class Goal:
    objective: Objective
    terms: Ints
    """The optional terms to search among."""
    risk: Risk | None
    """None where the objective gives the bias itself."""


def goals(study: Study, target: Target, selection: Selection) -> Iterator[Goal]:
    if selection.criterion == "claeskens":
        yield from _penalised_goals(study, target, selection.lambdas)
        return
    if selection.criterion == "refit":
        criteria = refit_criteria(study, target, [risk.criterion for risk in risks(study, target)])
        yield from (Goal(criterion, study.candidates, None) for criterion in criteria)
        return
    pending = risks(study, target)[::-1]
    while pending:
        risk = pending.pop()  # Each criterion caches arrays as large as Z, so let it go.
        yield Goal(_with_loss(risk, selection.loss), study.candidates, risk)


def require_focus_fits(selection: Selection, study: Study, target: Target) -> None:
    loss = selection.loss
    option = "criterion='refit'" if selection.criterion == "refit" else f"loss={loss!r}"
    is_single = loss != "squared" or selection.criterion == "refit"
    if is_single and target.ranked_gradients(study.subject.coefficients).shape[1] > 1:
        raise OptionError(f"{option} ranks single points, so it cannot take focus.pooled.")
    is_probability = target.link.name in ("logit", "probit", "cloglog")
    if loss == "error_rate" and not (is_probability and study.subject.family.is_binomial):
        raise OptionError(
            "loss='error_rate' is for focus.prediction(rows) in a binomial model, on the scale "
            "of the response."
        )


def _with_loss(risk: Risk, name: str) -> Objective:
    inner = risk.objective
    if name == "squared":
        return inner

    def loss(subsets: Subsets, found: Assessment) -> Floats:
        sd = np.sqrt(found.variance)
        if name == "absolute":
            return absolute_error(np.sqrt(np.maximum(found.squared_bias, 0)), sd)
        return error_rate(risk.margin, risk.raw_bias(subsets), sd)

    # Error rates can all be minute, and then any charge for size would decide alone.
    scale = float(np.sqrt(1e11 * inner.tie_break)) if name == "absolute" else 1e-290
    return OtherLoss(
        layout=inner.layout, resolution=inner.resolution / 2, inner=inner, loss=loss, scale=scale
    )


def penalty_scale(fit: Fit) -> tuple[float, float]:
    """The dispersion that the paper's criterion uses, and the unit of a penalised coefficient."""
    dispersion = fit.dispersion or fit.model.pearson(fit.narrow) / fit.experiment.n_free
    unit = np.sqrt(dispersion * fit.model.sample.n_obs / fit.model.column_information(fit.narrow))
    return dispersion, float(unit) if fit.model.family.link.has_units else 1.0


def _penalised_goals(study: Study, target: Target, lambdas: Floats | None) -> Iterator[Goal]:
    """Lambda is on the scale of the paper's (4), for standardised columns and unit noise."""
    fit, experiment = study.fit, study.fit.experiment
    dispersion, unit = penalty_scale(fit)
    Z, scores = experiment.Z * unit / np.sqrt(dispersion), experiment.y @ experiment.Z
    if lambdas is None:
        lambdas = _GRID * np.abs(scores).max() * unit / dispersion
    point, gammas = fit.narrow, []
    for level in lambdas:
        point = penalised_fit(fit, np.arange(Z.shape[1]), level, dispersion, unit, point)
        gammas.append(point[experiment.optional] / unit)
    at = fit.narrow if fit.wide is None else fit.wide
    found = point_loadings(study, target.at_dispersion(dispersion), experiment, at, slice(None))
    for omega, variance in zip(
        found.omega, found.narrow_variance(np.sqrt(dispersion)), strict=True
    ):
        criterion = PenalisedCriterion(
            layout=experiment.layout,
            Z=Z,
            omega=omega * unit,
            narrow_variance=variance,
            lambdas=lambdas,
            gammas=np.array(gammas),
            epsilon=EPSILON / fit.model.sample.n_obs,
            full_rank=fit.wide is not None,
        )
        promise = np.bincount(
            experiment.layout.term_of_column, np.sum(omega**2, axis=0) * scores**2
        )
        best = study.candidates[np.argsort(-promise[study.candidates], kind="stable")[:_SHORTLIST]]
        yield Goal(criterion, experiment.layout.with_parents(best.tolist()), None)
