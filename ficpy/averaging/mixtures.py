"""Weighted sets of refitted submodels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.criterion import Criterion, Panel
from ficpy.core.experiment import Experiment
from ficpy.core.layout import Subsets
from ficpy.errors import FocusError
from ficpy.focus.base import ALL, Target
from ficpy.models.newton import Fits
from ficpy.search.tree import Leaders, Walk
from ficpy.study.fitted import Study

MAX_REFITS = 2**14
_CELLS_PER_BATCH = 2**21
_NEGLIGIBLE = 1e-15  # Of the largest weight.


@dataclass(frozen=True, eq=False, kw_only=True)
class Remainder:
    """The submodels too light to refit, as one: their weight, and their mean local fit."""

    weight: float
    coefficients: Floats
    importance: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Mixture:
    study: Study
    subsets: Subsets
    fits: Fits
    weights: Floats
    """With the remainder's, they sum to 1."""
    remainder: Remainder | None = None

    @property
    def coefficients(self) -> Floats:
        weights, coefficients = self._weighted()
        return weights @ coefficients

    @property
    def importance(self) -> Floats:
        total = np.zeros(len(self.study.optional_terms))
        total[self.subsets.terms] = self.weights @ self.subsets.member
        rest = self.remainder
        return np.minimum(total + rest.weight * rest.importance if rest else total, 1)

    def estimate(self, target: Target, points: slice = ALL) -> Floats:
        return weighted_values(self.study, target, *self._weighted(), points)

    def rmse(self, target: Target, estimate: Floats, points: slice = ALL) -> Floats:
        """``sqrt(sum w (se**2 + (value - estimate)**2))``, each submodel giving its own se."""
        gradient = self.study.gradient(target, self.coefficients)[points]
        total = np.zeros(len(gradient))
        for rows, variances in self.own_variances(gradient):
            coefficients = self.study.design_coefficients(self.fits.coefficients[rows])
            index = target.index(coefficients, points)
            errors = variances * target.link.slope(index) ** 2
            total += self.weights[rows] @ (errors + (target.link.mean(index) - estimate) ** 2)
        return np.sqrt(total / self.weights.sum())

    def coefficient_table(self, conditional: bool) -> tuple[Floats, Floats]:
        """Design coefficients and their errors as in `rmse`, over all submodels or their own."""
        study = self.study
        values = study.design_coefficients(self.fits.coefficients)
        gradient = study.fit.basis.working_gradient(np.eye(values.shape[1]))
        variances = np.vstack([part for _, part in self.own_variances(gradient)])
        estimate, weights = study.design_coefficients(self.coefficients), self.weights[:, None]
        if conditional:
            weights = weights * (variances > 0)
            estimate = np.sum(weights * values, axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
        spread = np.sum(weights * (variances + (values - estimate) ** 2), axis=0)
        return estimate, np.sqrt(spread / np.maximum(weights.sum(axis=0), 1e-300))

    def own_variances(self, gradient: Floats) -> Iterator[tuple[slice, Floats]]:
        """In batches of submodels, the variance that each would report for each gradient row."""
        from ficpy.core.subset_solver import solve_subsets

        fit, sample = self.study.fit, self.study.fit.model.sample
        columns, member = fit.experiment.all_columns(self.subsets)
        sides = gradient[:, columns].T
        known = self.study.posterior().dispersion if fit.dispersion is None else fit.dispersion
        dispersion = np.full(len(member), known)
        if fit.dispersion_is_free and fit.model.is_quadratic:
            dispersion = self.fits.deviance / (sample.n_obs - member.sum(axis=1))
        step = max(1, _CELLS_PER_BATCH // (1 + sides.size + len(columns) ** 2))
        for rows in (slice(start, start + step) for start in range(0, len(member), step)):
            information = fit.model.information(columns, self.fits.coefficients[rows][:, columns])
            solved = solve_subsets(information, sides, member[rows])[0]
            yield rows, np.einsum("sjp,jp->sp", solved, sides) * dispersion[rows, None]

    def _weighted(self) -> tuple[Floats, Floats]:
        if self.remainder is None:
            return self.weights, self.fits.coefficients
        return (
            np.append(self.weights, self.remainder.weight),
            np.vstack([self.fits.coefficients, self.remainder.coefficients]),
        )


def weighted_values(
    study: Study, target: Target, weights: Floats, working: Floats, points: slice = ALL
) -> Floats:
    """The weighted mean of the focus over fits, on its own scale."""
    total = np.zeros(len(target.labels))[points]
    step = max(1, _CELLS_PER_BATCH // len(total))
    for rows in (slice(start, start + step) for start in range(0, len(weights), step)):
        values = target.values(study.design_coefficients(working[rows]), points)
        if not np.all(np.isfinite(values)):
            raise FocusError(
                "The focus is undefined in a submodel that has weight, as when it divides by "
                "an optional coefficient. Protect that term, or use weights='adaptive'."
            )
        total += weights[rows] @ values
    return total


def heaviest_first(weights: Floats) -> Ints:
    """The places of the positive weights."""
    return np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]


def mix(study: Study, subsets: Subsets, weights: Floats, experiment: Experiment) -> Mixture:
    """Refit the submodels that have weight."""
    order = heaviest_first(weights)
    fits = study.fit.refit(experiment, subsets[order])
    return Mixture(
        study=study, subsets=subsets[order], fits=fits, weights=weights[order] / weights.sum()
    )


def mix_all_subsets(
    study: Study,
    criterion: Criterion,
    local_penalty: Callable[[Subsets, Floats], Floats],
    exact_penalty: Callable[[Subsets, Fits], Floats],
) -> Mixture:
    """Weight every subset of the study's candidates by ``exp(-penalty)``, in bounded memory.

    `local_penalty` works from the criterion's scores and picks the heaviest `MAX_REFITS`
    subsets, which are refitted and weighted by `exact_penalty`. The others form the remainder.
    """
    fit, terms = study.fit, study.candidates

    def blocks() -> Iterator[tuple[Ints, Floats]]:
        for masks, (scores,) in Walk(Panel([criterion]), terms, prune=False, block=2**16):
            yield masks, local_penalty(Subsets.from_masks(masks, terms), scores)

    leaders, count = Leaders(MAX_REFITS), 0
    for masks, penalties in blocks():
        close = penalties < leaders.worst
        leaders.offer(masks[close], penalties[close])
        count += len(masks)
    heavy, local = leaders.masks, leaders.scores
    least = local.min()

    weight, coefficients, importance = (
        0.0,
        np.zeros(len(fit.narrow)),
        np.zeros(len(criterion.layout)),
    )
    for masks, penalties in blocks() if count > MAX_REFITS else ():
        weights = np.exp(least - penalties)
        light = (weights > _NEGLIGIBLE / count) & (penalties >= leaders.worst)
        light[light] = ~np.isin(masks[light], heavy[local == leaders.worst])
        subsets = Subsets.from_masks(masks[light], terms)
        columns, local_fits = fit.local_fits(fit.experiment, subsets)
        weight += weights[light].sum()
        coefficients[columns] += weights[light] @ local_fits
        importance[terms] += weights[light] @ subsets.member
    share = weight / (weight + np.exp(least - local).sum())

    subsets = Subsets.from_masks(heavy, terms)
    fits = fit.refit(fit.experiment, subsets)
    exact = exact_penalty(subsets, fits)
    weights = np.exp(exact.min() - exact)
    order = heaviest_first(weights)
    return Mixture(
        study=study,
        subsets=subsets[order],
        fits=Fits(fits.coefficients[order], fits.deviance[order], fits.converged[order]),
        weights=weights[order] * (1 - share) / weights.sum(),
        remainder=Remainder(
            weight=share, coefficients=coefficients / weight, importance=importance / weight
        )
        if weight
        else None,
    )
