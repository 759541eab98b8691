"""Averages of refitted submodels under smoothed FIC, AIC, AICc and BIC weights."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ficpy._arrays import Floats
from ficpy.averaging.base import Weighting
from ficpy.averaging.mixtures import Mixture, mix_all_subsets
from ficpy.core.criterion import Criterion
from ficpy.core.layout import Layout, Subsets
from ficpy.errors import LimitError, NotIdentifiedError
from ficpy.focus.base import ALL, Target
from ficpy.study.fitted import Study
from ficpy.study.preparation import why_no_wide_fit
from ficpy.study.risks import Risk, risks

MAX_TERMS = 28
MAX_LISTED_TERMS = 12  # For weightings that hold all subsets at once.


class SubsetWeighting(Weighting):
    """A weighting of submodels that are each fitted by maximum likelihood."""

    @abstractmethod
    def mixtures(self, target: Target) -> Iterator[tuple[slice, Mixture]]:
        """The target's points in order, grouped by the mixture that serves them."""

    def estimate(self, target: Target) -> Floats:
        return np.concatenate(
            [mix.estimate(target, points) for points, mix in self.mixtures(target)]
        )

    def rmse(self, target: Target, estimate: Floats) -> Floats:
        groups = self.mixtures(target)
        return np.concatenate(
            [mix.rmse(target, estimate[points], points) for points, mix in groups]
        )

    def coefficients(self, targets: Sequence[Target]) -> Floats:
        return np.mean([mix.coefficients for t in targets for _, mix in self.mixtures(t)], axis=0)

    def importance(self, targets: Sequence[Target]) -> Floats:
        return np.mean([mix.importance for t in targets for _, mix in self.mixtures(t)], axis=0)


class CommonWeighting(SubsetWeighting):
    """The same weights serve every focus."""

    @cached_property
    @abstractmethod
    def mixture(self) -> Mixture: ...

    def mixtures(self, target: Target) -> Iterator[tuple[slice, Mixture]]:
        yield ALL, self.mixture


def all_subsets(layout: Layout) -> Subsets:
    """Those in which each term has its parents."""
    subsets = Subsets.from_masks(np.arange(2 ** len(layout)), np.arange(len(layout)))
    for term, parents in layout.parents.items():
        subsets = subsets[~subsets.member[:, term] | subsets.member[:, parents].all(axis=1)]
    return subsets


def require_wide(study: Study, description: str) -> None:
    if study.fit.wide is None:
        raise NotIdentifiedError(
            f"The {description} needs the wide model. {why_no_wide_fit(study.design, study.fit)} "
            "Use weights='adaptive', the default."
        )


def require_all_subsets(study: Study, description: str) -> None:
    if not study.candidates_are_independent:
        require_wide(study, description)
    if (n_terms := len(study.candidates)) > MAX_TERMS:
        raise LimitError(
            f"The {description} visits every submodel, so it takes at most {MAX_TERMS} optional "
            f"terms, not {n_terms:,}. Use weights='adaptive', the default, or screen=."
        )


@dataclass(frozen=True, eq=False)
class SmoothedFic(SubsetWeighting):
    """Weights ``exp(-mse / (2 v_wide))``, which differ from one focus point to the next."""

    _latest: dict[Target, list[Mixture]] = field(default_factory=dict, repr=False)

    description = "FIC-weighted average"

    def __post_init__(self) -> None:
        require_all_subsets(self.study, self.description)

    def mixtures(self, target: Target) -> Iterator[tuple[slice, Mixture]]:
        found = self._latest.get(target) or map(self._mix, risks(self.study, target))
        if len(target.labels) <= 16:  # More would hold too many refits.
            found = list(found)
            self._latest.clear()
            self._latest[target] = found
        return ((slice(point, point + 1), mixture) for point, mixture in enumerate(found))

    def _mix(self, risk: Risk) -> Mixture:
        criterion, widest = risk.criterion, Subsets.from_sets([self.study.candidates])
        v_wide = float(criterion.added_variance(widest)[0])
        if self.study.sandwich is not None:
            v_wide *= risk.objective.assess(widest).variance[0] / (
                criterion.narrow_variance + v_wide
            )
        scale = 2 * max(v_wide, 1e-6 * criterion.narrow_variance, 1e-300)
        return mix_all_subsets(
            self.study,
            criterion,
            lambda subsets, scores: (
                (scores - criterion.tie_break * subsets.member.sum(axis=1)) / scale
            ),
            lambda subsets, _: risk.objective.assess(subsets).mse / scale,
        )


@dataclass(frozen=True, eq=False)
class InformationWeighting(CommonWeighting):
    """Weights ``exp(-criterion / 2)``. An overdispersed deviance is scaled first, as in QAIC."""

    def __post_init__(self) -> None:
        require_all_subsets(self.study, self.description)

    @abstractmethod
    def charge(self, n_parameters: Floats, n_obs: float) -> Floats: ...

    @cached_property
    def mixture(self) -> Mixture:
        fit, experiment = self.study.fit, self.study.fit.experiment
        score = experiment.y[None] @ experiment.Z
        # With the score for omega and no bias, the criterion is the fall in the deviance.
        explained = Criterion(
            Z=experiment.Z,
            layout=experiment.layout,
            omega=score,
            responses=np.zeros((len(experiment.y), 1)),
            targets=np.zeros((1, 1)),
            narrow_variance=0.0,
            bias_offset=0.0,
            bias_slope=0.0,
            max_columns=score.size,
        )
        widest = Subsets.from_sets([self.study.candidates])
        most, least = explained.added_variance(widest), fit.refit(experiment, widest).deviance
        return mix_all_subsets(
            self.study,
            explained,
            lambda subsets, fall: self._penalty(subsets, least + np.maximum(most - fall, 0)),
            lambda subsets, fits: self._penalty(subsets, fits.deviance),
        )

    def _penalty(self, subsets: Subsets, deviance: Floats) -> Floats:
        fit, model = self.study.fit, self.study.fit.model
        n_parameters = subsets.member @ fit.experiment.layout.widths[subsets.terms].astype(float)
        n_parameters += len(fit.experiment.protected) + fit.dispersion_is_estimated
        if fit.dispersion_is_free:
            misfit = -2 * model.family.log_likelihood(deviance, model.sample)
        else:
            misfit = deviance / (fit.dispersion or self.study.posterior().dispersion)
        return (misfit + self.charge(n_parameters, model.family.criterion_size(model.sample))) / 2


class Aic(InformationWeighting):
    description = "AIC-weighted average"

    def charge(self, n_parameters: Floats, n_obs: float) -> Floats:
        return 2 * n_parameters


class Aicc(InformationWeighting):
    description = "AICc-weighted average"

    def charge(self, n_parameters: Floats, n_obs: float) -> Floats:
        return 2 * n_parameters * n_obs / np.maximum(n_obs - n_parameters - 1, 1e-9)


class Bic(InformationWeighting):
    description = "BIC-weighted average"

    def charge(self, n_parameters: Floats, n_obs: float) -> Floats:
        return n_parameters * np.log(n_obs)
