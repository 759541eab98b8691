"""A fitted formula: everything that does not depend on the focus."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ficpy._arrays import Floats, Ints
from ficpy.core.experiment import Expansion
from ficpy.design.build import Design
from ficpy.ensemble.levels import level_directions
from ficpy.ensemble.posterior import Effect, Posterior, fit_posterior
from ficpy.focus.base import Subject, Target
from ficpy.models.families.given import Given
from ficpy.models.fit import Fit
from ficpy.models.sandwich import Sandwich

_MAX_EFFECT_TERMS = 3
_MAX_WITH_INTERACTIONS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    design: Design
    fit: Fit
    reference: str
    """What the bias of a submodel is measured against: "wide" or "ensemble"."""
    seed: int
    notes: tuple[str, ...]
    given_seed: int | None = 0
    """The `rng` that gave `seed`; None if it was a generator."""
    screened: Ints | None = None
    """The design terms that a screen let through. The ensemble and the interval use all terms."""
    sandwich: Sandwich | None = None
    _posteriors: dict[bytes, Posterior] = field(default_factory=dict, repr=False)

    @cached_property
    def subject(self) -> Subject:
        fit = self.fit
        rough = self.design_coefficients(fit.narrow if fit.wide is None else fit.wide)
        fixed = None if fit.dispersion_is_free else fit.dispersion
        return Subject(
            self.design, fit.model.family, fit.model.sample, fit.basis.kept, rough, fixed
        )

    @cached_property
    def optional_terms(self) -> Ints:
        """The design terms that submodels choose among."""
        return self.fit.basis.terms[self.fit.n_protected :]

    @cached_property
    def candidates(self) -> Ints:
        """Which of the optional terms submodels may have."""
        if self.screened is None:
            return np.arange(len(self.optional_terms))
        passed = np.flatnonzero(np.isin(self.optional_terms, self.screened))
        return self.fit.experiment.layout.with_parents(passed.tolist())

    @cached_property
    def candidates_are_independent(self) -> bool:
        """Whether the submodel with all candidates has full rank and rows to spare."""
        if self.fit.wide is not None or self.screened is None:
            return self.fit.wide is not None
        experiment = self.fit.experiment
        Z = experiment.Z[:, experiment.layout.columns(self.candidates)]
        return bool(Z.shape[1] < experiment.n_free and np.linalg.cond(Z) < 1e6)

    def noise(self, expansion: Expansion) -> Floats | None:
        """Under a sandwich, a factor of the covariance of the expansion's response."""
        if self.sandwich is None:
            return None
        return np.asarray(
            (self._meat_root @ np.linalg.pinv(expansion.root, rtol=1e-10)).T, dtype=float
        )

    def noise_variance(self, influence: Floats, expansion: Expansion, dispersion: float) -> Floats:
        """Of ``influence @ expansion.response``."""
        noise = self.noise(expansion)
        errors = influence * np.sqrt(dispersion) if noise is None else influence @ noise
        return np.einsum("ij,ij->i", errors, errors)

    @cached_property
    def _meat_root(self) -> Floats:
        assert self.sandwich is not None
        fit, matrix = self.fit, self.fit.basis.working_rows(self.design.matrix)
        if fit.wide is not None:
            return self.sandwich.meat_root(fit, matrix, fit.wide)
        # The ensemble's residuals are too small, by as much as they fall short of its dispersion.
        posterior = self.posterior()
        residuals = posterior.experiment.y - posterior.experiment.Z @ posterior.ensemble.mean
        shortfall = posterior.dispersion * posterior.experiment.n_free / (residuals @ residuals)
        inflation = np.sqrt(np.maximum(1.0, shortfall)) if fit.model.is_quadratic else 1.0
        return self.sandwich.meat_root(fit, matrix, posterior.coefficients) * inflation

    @cached_property
    def bias_reduced(self) -> "Study | None":
        """The study whose wide model carries the interval, if it is not this one."""
        fit = self.fit.bias_reduced()
        return None if fit is None else replace(self, fit=fit, _posteriors={})

    def with_fit(self, fit: Fit) -> "Study":
        """For a redrawn response. The sandwich, which needs the real rows, is kept as it is."""
        study = replace(self, fit=fit, _posteriors={})
        if self.sandwich is not None:
            vars(study)["_meat_root"] = self._meat_root
        return study

    def design_coefficients(self, working: Floats) -> Floats:
        return self.fit.basis.design_coefficients(working)

    def gradient(self, target: Target, working: Floats) -> Floats:
        """Of the target's index, in and at working coefficients."""
        return self.fit.basis.working_gradient(target.gradient(self.design_coefficients(working)))

    def index(self, target: Target, working: Floats) -> Floats:
        return target.index(self.design_coefficients(working)[None])[0]

    def posterior(self, effect: Effect | None = None) -> Posterior:
        key = b"" if effect is None else effect.gradient.tobytes()
        if key not in self._posteriors:
            self._posteriors[key] = fit_posterior(self.fit, self.seed, self._levels, effect)
        return self._posteriors[key]

    @cached_property
    def _levels(self) -> sparse.csr_array | None:
        model = self.fit.model
        if isinstance(model.family, Given) or self.fit.layout.is_flat:
            return None
        return level_directions(self.fit.basis, self.design.matrix, model.sample.weights)

    def posteriors(self, target: Target) -> Iterator[tuple[Ints, Posterior]]:
        """The target's points, grouped by the ensemble that serves them."""
        effects = self.effects(target)
        if len(effects) < len(target.labels):
            yield np.delete(np.arange(len(target.labels)), list(effects)), self.posterior()
        for point, effect in effects.items():
            yield np.array([point]), self.posterior(effect)

    def effects(self, target: Target) -> dict[int, Effect]:
        """The points whose gradient has no part in the intercept and involves few terms."""
        fit, at = self.fit, self.subject.coefficients
        if fit.wide is None and not target.is_linear:  # The narrow fit has too many zeros.
            at = self.design_coefficients(self.posterior().coefficients)
        gradients = target.effect_gradient(at)
        if gradients is None:
            return {}
        level = np.abs(gradients @ fit.basis.constant)
        comparing = level <= 1e-7 * (np.abs(gradients) @ fit.basis.constant)
        effects = {}
        for point in np.flatnonzero(comparing).tolist():
            touched = {*fit.layout.term_of_column[gradients[point, fit.basis.kept] != 0].tolist()}
            main = [t for t in touched if touched.isdisjoint(fit.layout.parents.get(t, ()))]
            terms = fit.layout.with_parents(
                touched if len(touched) <= _MAX_WITH_INTERACTIONS else main
            )
            optional = terms[terms >= fit.n_protected]
            spare = fit.model.sample.n_obs - fit.layout.starts[fit.n_protected]
            is_small = fit.wide is not None or fit.layout.widths[optional].sum() < spare / 2
            if 0 < len(main) <= _MAX_EFFECT_TERMS and is_small:
                gradient = fit.basis.working_gradient(gradients[point, None])[0]
                effects[point] = Effect(gradient / gradient[np.argmax(abs(gradient))], optional)
        return effects
