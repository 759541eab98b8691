"""Generalised linear models, fitted by Fisher scoring."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy.core.experiment import Expansion
from ficpy.models.basis import compress
from ficpy.models.model import Model
from ficpy.models.newton import Fits, newton

_CELLS_IN_CACHE = 2**14
_CELLS_OF_PRODUCTS = 2**18
# A prior sd of 2.5 on the link scale for each standardised column, where no maximum exists.
_RESCUE_PRECISION = 1 / 2.5**2


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneralisedModel(Model):
    matrix: Floats
    constant: Floats
    """The coefficients that add 1 to every row; zeros if there are none."""

    is_quadratic = False

    def expand(self, coefficients: Floats) -> Expansion:
        linear = self.matrix @ coefficients
        _, score, weight = self._row_terms(linear, slice(None))
        scale = np.sqrt(np.maximum(weight, 1e-14 * weight.max()))
        working = (scale * linear + score / scale)[:, None]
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
        return newton(partial(self._derivatives, matrix), start[None], safe, member, self._unit)

    def refine(self, columns: Ints, member: Bools, start: Floats, safe: Floats) -> Fits:
        derivatives = partial(self._derivatives, self.matrix[:, columns])
        fits = newton(derivatives, start, safe, member, self._unit)
        failed = ~fits.converged
        if failed.any() and not self.family.link.has_units:
            precision = _RESCUE_PRECISION * (safe == 0)

            def penalised(coefficients: Floats) -> tuple[Floats, Floats, Floats]:
                deviance, score, information = derivatives(coefficients)
                return (
                    deviance + coefficients**2 @ precision,
                    score - coefficients * precision,
                    information + np.diag(precision),
                )

            again = np.tile(safe, (failed.sum(), 1))
            fits.coefficients[failed] = newton(
                penalised, again, safe, member[failed], 1
            ).coefficients
        return fits

    def information(self, columns: Ints, coefficients: Floats) -> Floats:
        return self._derivatives(self.matrix[:, columns], coefficients)[2]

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

    def row_scores(self, matrix: Floats, coefficients: Floats) -> tuple[Floats, Floats | None]:
        _, score, weight = self._row_terms(matrix @ coefficients, slice(None))
        return matrix * score[:, None], weight

    def step_towards(self, start: Floats, goal: Floats) -> tuple[Floats, float]:
        before, change = self.matrix @ start, self.matrix @ (goal - start)
        weight = self._row_terms(before, slice(None))[2]
        relative = change / (before + self.sample.offset) if self.family.link.has_units else change
        # Far beyond the last expansion the quadratic says nothing, and a mean may turn negative.
        limit = 0.7 if self.family.link.has_units else 4.0
        fraction = min(1.0, limit / max(float(np.abs(relative).max()), 1e-300))
        distance = float(np.sqrt(np.average(relative**2, weights=weight)))
        return start + fraction * (goal - start), distance

    @property
    def _unit(self) -> float:
        return 1e-300 if self.family.link.has_units else 1.0

    @cached_property
    def _saturated(self) -> float:
        return float(self.sample.weights @ self.family.saturated_loss(self.sample.y))

    @cached_property
    def _is_plain(self) -> bool:
        return not self.sample.offset.any() and bool(np.all(self.sample.weights == 1))

    def _mean(self, coefficients: Floats) -> Floats:
        return self.family.mean(self.matrix @ coefficients + self.sample.offset)

    def _row_terms(self, linear: Floats, rows: slice) -> tuple[Floats, Floats, Floats]:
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
            if not self._is_plain:
                score, weight = score * sample.weights[rows], weight * sample.weights[rows]
        return loss, score, weight

    def _derivatives(self, matrix: Floats, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Models share the products of columns, so all their informations are one product."""
        n_models, width = coefficients.shape
        first, second = np.tril_indices(width)
        share = n_models > 4
        loss, score = np.zeros(n_models), np.zeros((n_models, width))
        information = np.zeros((n_models, len(first) if share else width * width))
        n_rows = max(64, _CELLS_OF_PRODUCTS // max(1, len(first) if share else width))
        for start in range(0, len(matrix), n_rows):
            rows = slice(start, start + n_rows)
            block = np.ascontiguousarray(matrix[rows].T)
            products = (block[first] * block[second]).T if share else block
            step = max(16, _CELLS_IN_CACHE // block.shape[1])
            for models in (slice(i, i + step) for i in range(0, n_models, step)):
                part, row_score, weight = self._row_terms(coefficients[models] @ block, rows)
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
