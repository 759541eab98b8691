"""Weights that aim at prediction in a linear model: Mallows', the jackknife's and Yang's."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Bools, Floats
from ficpy.averaging.mixtures import Mixture, mix
from ficpy.averaging.simplex import least_on_simplex
from ficpy.averaging.subset_weights import (
    MAX_LISTED_TERMS,
    CommonWeighting,
    all_subsets,
    require_wide,
)
from ficpy.core.compression import compress
from ficpy.core.layout import Subsets
from ficpy.errors import LimitError, OptionError
from ficpy.models.model import LinearModel
from ficpy.risk.columns import Columns
from ficpy.risk.searches import forward_order

MAX_COLUMNS = 300
_MAX_RESIDUALS = 2**24  # The jackknife holds one for each row and submodel.
_CELLS_PER_BATCH = 2**21
_SPLITS = 100
_FULL_LEVERAGE = 1 - 1e-8


@dataclass(frozen=True, eq=False)
class LinearWeighting(CommonWeighting):
    """Over all subsets, or past `MAX_LISTED_TERMS` terms, over the steps of forward selection."""

    def __post_init__(self) -> None:
        fit = self.study.fit
        if not (isinstance(fit.model, LinearModel) and fit.model.family.name == "gaussian"):
            raise OptionError(
                f"The {self.description} is defined only for least squares, which needs "
                "family='gaussian' with the identity link. Use weights='adaptive' or 'aic'."
            )
        require_wide(self.study, self.description)
        if len(fit.narrow) > MAX_COLUMNS:
            raise LimitError(
                f"The {self.description} takes at most {MAX_COLUMNS} coefficients, not "
                f"{len(fit.narrow):,}. Use weights='adaptive', the default."
            )

    @abstractmethod
    def weigh(self, subsets: Subsets) -> Floats: ...

    @property
    def lists_all(self) -> bool:
        return len(self.study.optional_terms) <= MAX_LISTED_TERMS

    @cached_property
    def mixture(self) -> Mixture:
        experiment = self.study.fit.experiment
        if self.lists_all:
            subsets = all_subsets(experiment.layout)
        else:
            order = forward_order(Columns.of(experiment.Z, experiment.layout), experiment.y, 0.0)
            subsets = Subsets.from_sets(order[:size] for size in range(len(order) + 1))
        return mix(self.study, subsets, self.weigh(subsets), experiment)

    def rows(self, subsets: Subsets) -> tuple[Floats, Floats, Bools]:
        """The weighted columns, the narrow model's residuals, and each submodel's columns."""
        fit, sample = self.study.fit, self.study.fit.model.sample
        columns, member = fit.experiment.all_columns(subsets)
        X, scale = fit.basis.working_rows(self.study.design.matrix), np.sqrt(sample.weights)
        residuals = sample.y - sample.offset - X @ fit.narrow
        return X[:, columns] * scale[:, None], residuals * scale, member


class Mallows(LinearWeighting):
    """Hansen (2007): least ``|y - fit|**2 + 2 sigma**2 (weighted number of coefficients)``."""

    description = "Mallows-weighted average"

    def weigh(self, subsets: Subsets) -> Floats:
        experiment, dispersion = self.study.fit.experiment, self.study.fit.dispersion
        columns, gamma = experiment.fit_subsets(subsets, experiment.y)
        # All submodels share the wide model's residual, so only the part in its span counts.
        basis, root = np.linalg.qr(experiment.Z[:, columns])
        sizes = subsets.by_column(experiment.layout)[1].sum(axis=1)
        return least_on_simplex(experiment.y @ basis - gamma @ root.T, dispersion * sizes)


class Jackknife(LinearWeighting):
    """Hansen and Racine (2012): least squared leave-one-out error of the average."""

    description = "jackknife-weighted average"

    @property
    def lists_all(self) -> bool:
        n_subsets = 2 ** min(len(self.study.optional_terms), 62)
        return super().lists_all and n_subsets * len(self.study.design.matrix) <= _MAX_RESIDUALS

    def weigh(self, subsets: Subsets) -> Floats:
        from ficpy.core.subset_solver import solve_subsets

        X, y, member = self.rows(subsets)
        gram = X.T @ X
        coefficients = solve_subsets(gram, (y @ X)[:, None], member)[0][:, :, 0]
        leverage = np.empty((len(member), len(y)))
        step = max(1, _CELLS_PER_BATCH // X.size)
        for rows in (slice(start, start + step) for start in range(0, len(member), step)):
            inverses = solve_subsets(gram, np.eye(len(gram)), member[rows])[0]
            leverage[rows] = np.einsum("sjn,nj->sn", inverses @ X.T, X)
        # A row that alone determines a coefficient cannot be predicted without itself. If that
        # holds in every submodel the row is passed over; otherwise those submodels are.
        judged = leverage.min(axis=0) < _FULL_LEVERAGE
        usable = leverage[:, judged].max(axis=1) < _FULL_LEVERAGE
        residuals = y[judged] - coefficients[usable] @ X[judged].T
        weights = np.zeros(len(member))
        weights[usable] = least_on_simplex(residuals / (1 - leverage[np.ix_(usable, judged)]))
        return weights


class Arm(LinearWeighting):
    """Yang (2001): each submodel's normal likelihood of one half, as fitted to the other."""

    description = "average by adaptive regression mixing"

    def __post_init__(self) -> None:
        super().__post_init__()
        n_rows, n_protected = (
            len(self.study.design.matrix),
            len(self.study.fit.experiment.protected),
        )
        if n_rows // 2 < n_protected + 2:
            raise LimitError(
                f"The {self.description} fits to half of the rows, so it needs at least "
                f"{2 * n_protected + 4}, not {n_rows}. Use weights='adaptive', the default."
            )

    def weigh(self, subsets: Subsets) -> Floats:
        from ficpy.core.subset_solver import solve_subsets

        X, y, member = self.rows(subsets)
        data, half = np.column_stack([X, y]), len(y) // 2
        spare = half - member.sum(axis=1)
        generator, total = np.random.default_rng(self.study.seed), np.zeros(len(member))
        for _ in range(_SPLITS):
            order = generator.permutation(len(y))
            first, second = _root(data[order[:half]]), _root(data[order[half:]])
            products = first.T @ first
            # A column that this half leaves undetermined gets the coefficient 0.
            fits = solve_subsets(products[:-1, :-1], products[:-1, -1:], member)[0][:, :, 0]
            own, held_out = (
                np.sum((root[:, -1] - fits @ root[:, :-1].T) ** 2, axis=1)
                for root in (first, second)
            )
            variance = np.maximum(own / np.maximum(spare, 1), 1e-30 * (y @ y))
            penalty = ((len(y) - half) * np.log(variance) + held_out / variance) / 2
            penalty[spare < 1] = np.inf
            weights = np.exp(penalty.min() - penalty)
            total += weights / weights.sum()
        return total


def _root(rows: Floats) -> Floats:
    return compress(len(rows), rows.shape[1], rows.__getitem__)
