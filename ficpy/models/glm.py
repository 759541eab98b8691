"""Generalised linear models, fitted by Newton's method."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy.core.compression import compress
from ficpy.core.experiment import Expansion
from ficpy.models.model import FAR, Model, limited_step
from ficpy.models.newton import Derivatives, Fits, newton, newton_with_rescue

if TYPE_CHECKING:
    from ficpy.models.exponential import ExponentialFamily

_CELLS_IN_CACHE = 2**14
_CELLS_OF_PRODUCTS = 2**18
_MAX_FIRTH_STEPS = 100
_LEAST_OBSERVED = 0.02  # Of the expected information, so that a far start takes no wild step.


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneralisedModel(Model):
    family: "ExponentialFamily"
    matrix: Floats
    constant: Floats
    """The coefficients that add 1 to every row; zeros if there are none."""

    is_quadratic = False

    def expand(self, coefficients: Floats, reach: float = FAR) -> Expansion:
        return self.weighted_expansion(*self.local_sites(coefficients, reach))

    def local_sites(self, coefficients: Floats, reach: float = FAR) -> tuple[Floats, Floats]:
        """Each row's weight in the Taylor expansion, and that times its working response."""
        linear = self.matrix @ coefficients
        _, score, weight = self._row_terms(linear, slice(None))
        if self.family.link.name == "log":
            weight = np.maximum(weight, np.abs(score) / reach)
        return weight, weight * linear + score

    def row_losses(self, linear: Floats) -> Floats:
        """Minus the log likelihood of each row, the rows running along the last axis."""
        sample = self.sample
        mean = self.family.mean(linear + sample.offset)
        return self.family.loss(mean, sample.y, sample.is_binary) * sample.weights

    def weighted_expansion(self, weight: Floats, pull: Floats) -> Expansion:
        """Least squares with these weights, on the response ``pull / weight``."""
        scale = np.sqrt(np.maximum(weight, 1e-14 * weight.max()))
        working = (pull / scale)[:, None]
        n_rows, n_columns = self.matrix.shape
        root = compress(
            n_rows,
            n_columns + 1,
            lambda rows: np.hstack([self.matrix[rows] * scale[rows, None], working[rows]]),
        )
        return Expansion(root=root[:, :-1], response=root[:, -1], n_obs=self.sample.n_obs)

    def fit(self, columns: Ints, start: Floats | None = None) -> Fits:
        matrix, sample, link = self.matrix[:, columns], self.sample, self.family.link
        if start is not None:
            safe = start
        else:
            with np.errstate(all="ignore"):
                level = link.eta(np.average(sample.y, weights=sample.weights, keepdims=True))
                eta = link.eta(self.family.first_mean(sample))
            safe = self.constant[columns] * np.nan_to_num(level - sample.offset.mean())
            eta = np.where(np.isfinite(eta), eta, np.nan_to_num(level))
            start = np.asarray(np.linalg.lstsq(matrix, eta - sample.offset)[0], dtype=float)
        member = np.ones((1, len(columns)), dtype=bool)
        return self._newton(partial(self._derivatives, matrix), start[None], safe, member)

    def refine(self, columns: Ints, member: Bools, start: Floats, safe: Floats) -> Fits:
        derivatives = partial(self._derivatives, self.matrix[:, columns])
        if self.family.link.has_units:
            return self._newton(derivatives, start, safe, member)
        return newton_with_rescue(derivatives, start, safe, member)

    def information(self, columns: Ints, coefficients: Floats) -> Floats:
        return self._derivatives(self.matrix[:, columns], coefficients, observed=False)[2]

    def pearson(self, coefficients: Floats) -> float:
        mean = self._mean(coefficients)
        return float(
            self.sample.weights @ ((self.sample.y - mean) ** 2 / self.family.variance(mean))
        )

    def overdispersion_statistic(self, coefficients: Floats) -> float:
        """Pearson's statistic less its regression on the residuals, which small counts inflate."""
        mean, family = self._mean(coefficients), self.family
        skew = family.variance_slope(mean) * (self.sample.y - mean) / family.variance(mean)
        return self.pearson(coefficients) - float(self.sample.frequencies @ skew)

    def column_information(self, coefficients: Floats) -> float:
        return float(self._row_terms(self.matrix @ coefficients, slice(None))[2].sum())

    def bias_reduced(self, wide: Floats, dispersion: float) -> Floats:
        """Firth's (1993) fit, whose score gains each row's leverage times the link's curvature."""
        # An inflated binary fit can lie where the likelihood is too flat for a first step.
        point = wide * (1 - self.family.is_binomial * len(wide) / self.sample.n_obs)
        for _ in range(_MAX_FIRTH_STEPS):
            linear = self.matrix @ point
            _, score, weight = self._row_terms(linear, slice(None))
            solved, leverage = self._leverage(weight)
            bend = self.family.link.bend(linear + self.sample.offset)
            pull = score + dispersion * leverage * bend / 2
            # The added score has a curvature of its own, which a full step would overshoot.
            step = pull @ solved / (1 + np.average(leverage, weights=leverage))
            point, distance = self.step_towards(point, point + step)
            if distance < 1e-6:
                break
        return point

    def calibrated(self, coefficients: Floats, adjusted: bool = False) -> Model:
        linear = self.matrix @ coefficients
        leverage = self._leverage(self._row_terms(linear, slice(None))[2])[1] if adjusted else 0.0
        family = self.family.calibrated(linear + self.sample.offset, self.sample, leverage)
        return (
            self if family is self.family else family.model(self.sample, self.matrix, self.constant)
        )

    def row_scores(self, matrix: Floats, coefficients: Floats) -> tuple[Floats, Floats | None]:
        _, score, weight = self._row_terms(matrix @ coefficients, slice(None))
        return matrix * score[:, None], weight

    def step_towards(self, start: Floats, goal: Floats) -> tuple[Floats, float]:
        before, change = self.matrix @ start, self.matrix @ (goal - start)
        weight = self._row_terms(before, slice(None))[2]
        relative = change / (before + self.sample.offset) if self.family.link.has_units else change
        # Far beyond the last expansion the quadratic says nothing, and a mean may turn negative.
        limit = 0.7 if self.family.link.has_units else 4.0
        return limited_step(start, goal, relative, weight, limit)

    def _newton(self, derivatives: Derivatives, start: Floats, safe: Floats, member: Bools) -> Fits:
        if self.family.link.has_units:  # Rows whose loss is not convex shorten the steps.
            return newton(derivatives, start, safe, member, 1e-300, patience=5)
        return newton(derivatives, start, safe, member, 1.0)

    @cached_property
    def _saturated(self) -> float:
        return float(self.sample.weights @ self.family.saturated_loss(self.sample.y))

    @cached_property
    def _is_plain(self) -> bool:
        return not self.sample.offset.any() and bool(np.all(self.sample.weights == 1))

    def _leverage(self, weight: Floats) -> tuple[Floats, Floats]:
        """The rows times the inverse information, and each row's leverage."""
        solved = self.matrix @ np.linalg.inv((self.matrix.T * weight) @ self.matrix)
        return solved, weight * np.einsum("ij,ij->i", solved, self.matrix)

    def _mean(self, coefficients: Floats) -> Floats:
        return self.family.mean(self.matrix @ coefficients + self.sample.offset)

    def _row_terms(
        self, linear: Floats, rows: slice, observed: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """The summed loss, and each row's score and weight. Rows run along the last axis."""
        family, sample, y = self.family, self.sample, self.sample.y[rows]
        eta = linear if self._is_plain else linear + sample.offset[rows]
        with np.errstate(all="ignore"):  # An impossible mean gives NaN, and Newton steps back.
            mean = family.mean(eta)
            loss = family.loss(mean, y, sample.is_binary) @ sample.weights[rows]
            score, weight = y - mean, family.variance(mean)
            if family.link.name != family.canonical_link:
                slope = family.link.slope(eta)
                ratio = slope / weight
                score, weight = score * ratio, slope * ratio
                if observed:  # Under skewed noise, the expected weights swing about the maximum.
                    turn = family.link.bend(eta) - ratio * family.variance_slope(mean)
                    weight = np.maximum(weight - score * turn, _LEAST_OBSERVED * weight)
            if not self._is_plain:
                score, weight = score * sample.weights[rows], weight * sample.weights[rows]
        return loss, score, weight

    def _derivatives(
        self,
        matrix: Floats,
        coefficients: Floats,
        member: Bools | None = None,
        observed: bool = True,
    ) -> tuple[Floats, Floats, Floats]:
        """Models share the products of columns, so all their informations are one product."""
        n_models, width = coefficients.shape
        share = n_models > 4
        first, second = np.tril_indices(width) if share else np.empty((2, 0), dtype=np.int64)
        loss, score = np.zeros(n_models), np.zeros((n_models, width))
        information = np.zeros((n_models, len(first) if share else width * width))
        n_rows = max(64, _CELLS_OF_PRODUCTS // max(1, len(first) if share else width))
        for start in range(0, len(matrix), n_rows):
            rows = slice(start, start + n_rows)
            block = np.ascontiguousarray(matrix[rows].T)
            products = (block[first] * block[second]).T if share else block
            step = max(16, _CELLS_IN_CACHE // block.shape[1])
            for models in (slice(i, i + step) for i in range(0, n_models, step)):
                part, row_score, weight = self._row_terms(
                    coefficients[models] @ block, rows, observed
                )
                loss[models] += part
                with np.errstate(all="ignore"):
                    score[models] += row_score @ block.T
                    information[models] += (
                        weight @ products
                        if share
                        else ((weight[:, None] * block) @ block.T).reshape(len(weight), -1)
                    )
        if share:
            place = np.empty((width, width), dtype=np.int64)
            place[first, second] = place[second, first] = np.arange(len(first))
            information = information.take(place.ravel(), axis=1)
        return 2 * (loss - self._saturated), score, information.reshape(n_models, width, width)
