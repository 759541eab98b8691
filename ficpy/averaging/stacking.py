"""An average across penalties and their strengths, weighted to predict held-out rows best."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Floats
from ficpy.averaging.blends import Blend, Members
from ficpy.averaging.simplex import least_on_simplex
from ficpy.errors import OptionError
from ficpy.models.glm import GeneralisedModel
from ficpy.models.model import LinearModel

DEFAULT_PENALTIES = ("lasso", "ridge", "scad")
_CANONICAL = (("gaussian", "identity"), ("binomial", "logit"), ("poisson", "log"))
_FOLDS = 10
_LAMBDAS = 25


@dataclass(frozen=True, eq=False)
class Stacking(Blend):
    penalties: tuple[str, ...] = DEFAULT_PENALTIES

    description = "stacked average of penalised fits"

    def __post_init__(self) -> None:
        model = self.study.fit.model
        is_glm = isinstance(model, LinearModel | GeneralisedModel)
        if not (is_glm and (model.family.name, model.family.link.name) in _CANONICAL):
            raise OptionError(
                f"The {self.description} needs family='gaussian', 'binomial' or 'poisson' with "
                "its default link. Use weights='adaptive', which also averages penalised fits."
            )

    @cached_property
    def members(self) -> Members:
        coefficients, held_out, details = self.candidates()
        sample = self.study.fit.model.sample
        weights = least_on_simplex((held_out - sample.y) * np.sqrt(sample.weights))
        return Members.of(self.study, coefficients, weights, details)

    def candidates(self) -> tuple[Floats, Floats, dict[str, np.ndarray]]:
        """By penalty and lambda: the coefficients, each row's held-out mean, and the labels."""
        from ficpy import shrinkage

        fit, sample = self.study.fit, self.study.fit.model.sample
        problem = shrinkage.make_problem(
            fit.basis.working_rows(self.study.design.matrix),
            sample.y,
            family=fit.model.family.name,
            weights=sample.weights,
            offset=sample.offset,
            intercept=False,  # Any intercept is among the protected working columns.
            protected=fit.layout.term_of_column < fit.n_protected,
            terms=fit.layout.term_of_column,
        )
        folds = shrinkage.assign_folds(problem, min(_FOLDS, problem.n_rows), rng=self.study.seed)
        grids = [shrinkage.lambda_grid(problem, name, size=_LAMBDAS) for name in self.penalties]

        def fitted(part: shrinkage.Problem) -> Floats:
            pairs = zip(self.penalties, grids, strict=True)
            return np.vstack([shrinkage.fit_path(part, name, lambdas=g).coef for name, g in pairs])

        coefficients = fitted(problem)
        eta = np.empty((len(coefficients), problem.n_rows))
        for fold in range(folds.max() + 1):
            held = folds == fold
            eta[:, held] = fitted(problem.take_rows(~held)) @ problem.columns[1:, held]
        with np.errstate(all="ignore"):  # A fit that did not converge is NaN, and is left out.
            held_out = problem.family.mean(eta + problem.offset)
            usable = np.isfinite(np.sum(held_out**2, axis=1) + coefficients.sum(axis=1))
        details = {
            "penalty": np.repeat(self.penalties, _LAMBDAS)[usable],
            "lambda": np.concatenate(grids)[usable],
        }
        return coefficients[usable], held_out[usable], details
