"""Cox's proportional hazards model."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from ficpy._arrays import Bools, Floats, Ints
from ficpy.core.compression import compress
from ficpy.core.experiment import Expansion
from ficpy.core.response import Response
from ficpy.errors import DataError
from ficpy.hazards import RiskSets
from ficpy.hazards.redraw import redraw
from ficpy.models.family import Family, Sample
from ficpy.models.model import FAR, Model, limited_step
from ficpy.models.newton import Fits, newton, newton_with_rescue

# Coefficients are too large by this much for each column per event, by simulation. It varies
# little with the strength of the signal.
_INFLATION = 0.65


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalSample(Sample):
    """Its y marks the events."""

    risk_sets: RiskSets


@dataclass(frozen=True)
class Cox(Family):
    ties: str = "efron"

    name, links, counts_events = "cox", ("log",), True
    confounding_margin = 0.5

    @property
    def description(self) -> str:
        return f"Cox model, {self.ties.capitalize()} ties"

    def sample(self, response: Response, weights: Floats | None, offset: Floats) -> Sample:
        if response.times is None:
            raise DataError(
                f"family='cox' needs a response such as Surv(time, event), not {response.name!r}."
            )
        ones = np.ones(len(offset))
        risk_sets = RiskSets.of(
            response.times,
            response.values,
            entry=response.entries,
            strata=response.strata,
            weights=weights,
            offset=offset,
            ties=self.ties,
        )
        return SurvivalSample(
            y=response.values,
            weights=risk_sets.weights,
            offset=offset,
            frequencies=ones,
            trials=ones,
            strata=risk_sets.strata,
            risk_sets=risk_sets,
        )

    def model(self, sample: Sample, matrix: Floats, constant: Floats) -> Model:
        assert isinstance(sample, SurvivalSample)
        return CoxModel(family=self, sample=sample, matrix=matrix, risk_sets=sample.risk_sets)

    def log_likelihood(self, deviance: Floats, sample: Sample) -> Floats:
        return -deviance / 2

    def draw(self, eta: Floats, dispersion: float, sample: Sample, rng: Generator) -> Floats:
        assert isinstance(sample, SurvivalSample)
        return redraw(sample.risk_sets, eta, rng)

    def criterion_size(self, sample: Sample) -> float:
        return self.events(sample)

    def cases(self, sample: Sample) -> float:
        return self.events(sample)

    def events(self, sample: Sample) -> float:
        return float(sample.y.sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxModel(Model):
    matrix: Floats
    risk_sets: RiskSets

    is_quadratic = False

    def expand(self, coefficients: Floats, reach: float = FAR) -> Expansion:
        root, response = self.risk_sets.square_root(self.matrix, coefficients, reach)
        return Expansion(root=root, response=response, n_obs=self.sample.n_obs)

    def steady_expansion(self, narrow: Floats) -> Expansion:
        """A row's observed information grows with its survival time, so all get the mean one."""
        weights = self.sample.weights
        scale = np.sqrt(weights * self.column_information(narrow) / weights.sum())
        root = compress(len(scale), len(narrow), lambda rows: self.matrix[rows] * scale[rows, None])
        return Expansion(root=root, response=np.zeros(len(root)), n_obs=self.sample.n_obs)

    def bias_reduced(self, wide: Floats, dispersion: float) -> Floats:
        return wide * max(0.5, 1 - _INFLATION * len(wide) / self.family.events(self.sample))

    def fit(self, columns: Ints, start: Floats | None = None) -> Fits:
        start = np.zeros(len(columns)) if start is None else start
        derivatives = partial(self.risk_sets.derivatives, self.matrix[:, columns])
        return newton(derivatives, start[None], start, np.ones((1, len(columns)), dtype=bool), 1.0)

    def refine(self, columns: Ints, member: Bools, start: Floats, safe: Floats) -> Fits:
        derivatives = partial(self.risk_sets.derivatives, self.matrix[:, columns])
        return newton_with_rescue(derivatives, start, safe, member)

    def information(self, columns: Ints, coefficients: Floats) -> Floats:
        return self.risk_sets.derivatives(self.matrix[:, columns], coefficients)[2]

    def pearson(self, coefficients: Floats) -> float:
        """A partial likelihood has no dispersion to measure; this is what 1 would give."""
        return self.sample.n_obs - np.count_nonzero(coefficients)

    def column_information(self, coefficients: Floats) -> float:
        return float(self.risk_sets.row_information(self.matrix @ coefficients).sum())

    def row_scores(self, matrix: Floats, coefficients: Floats) -> tuple[Floats, Floats | None]:
        return self.risk_sets.score_residuals(self.matrix, coefficients), None

    def step_towards(self, start: Floats, goal: Floats) -> tuple[Floats, float]:
        return limited_step(start, goal, self.matrix @ (goal - start), self.sample.weights, 4.0)
