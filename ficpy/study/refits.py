"""Exact fits of submodels, and the criterion that measures bias by them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ficpy._arrays import Bools, Floats
from ficpy._progress import with_progress
from ficpy.core.criterion import Criterion
from ficpy.core.experiment import Experiment
from ficpy.core.layout import Subsets
from ficpy.core.objective import Assessment, Objective
from ficpy.focus.base import Target
from ficpy.study.fitted import Study

_CELLS_PER_REFIT = 2**22


def refit_batches(
    study: Study, experiment: Experiment, subsets: Subsets
) -> Iterator[tuple[int, Floats, Bools]]:
    """Each batch's first row, its design coefficients, and which fits have a finite maximum."""
    step = _CELLS_PER_REFIT // len(study.design.names)
    if not study.fit.model.is_quadratic:  # About a second's work, so that progress can show.
        step = min(step, max(16, 4 * _CELLS_PER_REFIT // len(study.design.matrix)))
    starts = range(0, len(subsets), step)
    for start in with_progress(starts, "Refits", len(starts)):
        fits = study.fit.refit(experiment, subsets[start : start + step])
        yield start, study.design_coefficients(fits.coefficients), fits.converged


@dataclass(eq=False)
class SharedRefits:
    """Keeps the largest batch so far, since an exhaustive search asks for it at every point."""

    study: Study
    _subsets: Subsets | None = None
    _coefficients: Floats = field(default_factory=lambda: np.empty(0))

    def coefficients(self, subsets: Subsets) -> Floats:
        kept, study = self._subsets, self.study
        if (
            kept
            and np.array_equal(kept.terms, subsets.terms)
            and np.array_equal(kept.member, subsets.member)
        ):
            return self._coefficients
        found = np.vstack(
            [fits for _, fits, _ in refit_batches(study, study.fit.experiment, subsets)]
        )
        if len(found) > len(self._coefficients):
            self._subsets, self._coefficients = subsets, found
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class RefitCriterion(Objective):
    """The mean squared error of one point, with no straight line standing in for the focus.

    With e for an estimate's error and D for a refitted submodel's estimate minus the wide one,
    ``E e_S**2 = E D**2 + 2 E(e_S e_wide) - E e_wide**2``. The middle term is their covariance,
    which is the submodel's variance at the link's slope there, plus the product of their biases.
    """

    first_order: Criterion
    refits: SharedRefits
    target: Target
    point: int
    wide_index: Floats
    wide_variance: float
    wide_bias: float

    @property
    def tie_break(self) -> float:
        return self.first_order.tie_break

    def assess(self, subsets: Subsets) -> Assessment:
        link, wide, points = self.target.link, self.wide_index, slice(self.point, self.point + 1)
        variance, slope = self.first_order.assess(subsets).variance, link.slope(wide)
        index = self.target.index(self.refits.coefficients(subsets), points)[:, 0]
        with np.errstate(all="ignore"):  # A saturated link has no slope.
            gap, ratio = link.mean(index) - link.mean(wide), link.slope(index) / slope
            shared = np.where(np.isfinite(ratio), ratio, 1) * variance + gap * self.wide_bias
            squared_bias = gap**2 + 2 * shared - self.wide_variance - variance
        return Assessment(
            variance=variance,
            squared_bias=np.where(np.isfinite(squared_bias), squared_bias, np.inf),
            mean_bias=gap,
        )


def refit_criteria(study: Study, target: Target, criteria: list[Criterion]) -> Iterator[Objective]:
    """From each point's first-order criterion against the wide fit."""
    fit, link = study.fit, target.link
    assert fit.wide is not None
    refits, index = SharedRefits(study), study.index(target, fit.wide)
    reduced = study.index(target, fit.model.bias_reduced(fit.wide, fit.dispersion or 1.0))
    variance = np.array([each.narrow_variance - each.bias_offset for each in criteria])
    # The wide estimate is biased by the link's curvature, and by the bias of its coefficients.
    with np.errstate(all="ignore"):
        curved = link.bend(index) / link.slope(index) * variance / 2
        bias = np.nan_to_num(curved + link.mean(index) - link.mean(reduced), posinf=0, neginf=0)
    for point, criterion in enumerate(criteria):
        yield RefitCriterion(
            layout=criterion.layout,
            first_order=criterion,
            refits=refits,
            target=target,
            point=point,
            wide_index=index[point : point + 1],
            wide_variance=variance[point],
            wide_bias=bias[point],
        )
