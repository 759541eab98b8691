"""The narrow and the wide fit, the dispersion, and refits of submodels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from ficpy._arrays import Floats, Ints
from ficpy.core.compression import compress
from ficpy.core.experiment import Expansion, Experiment
from ficpy.core.layout import Layout, Subsets
from ficpy.errors import NotIdentifiedError
from ficpy.models.basis import Basis, centering, find_basis
from ficpy.models.family import Family, Sample
from ficpy.models.model import LinearModel, Model
from ficpy.models.newton import Fits

_EVENTS_PER_COLUMN = 5
# Short of these the inflation is slight, and the wide model's limits stay those that R prints.
_INFLATED_COLUMNS, _INFLATED_SHARE = 15, 0.01
_SHAPE_SHARE = 0.05  # Columns for each row. A shape fitted with more understates the noise.
_CLEAR_BIAS = 0.3  # Standard errors. It costs a 95% interval one point of coverage.
_MAX_CALIBRATIONS = 50
_OVERDISPERSION_LEVEL = 0.01
_LEAST_OVERDISPERSION = 1.1


class SeparationError(NotIdentifiedError):
    """The likelihood of the protected terms has no maximum."""

    direction: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """Coefficients are those of the basis's working columns."""

    model: Model
    basis: Basis
    n_protected: int
    """Terms, which lead the layout."""
    narrow: Floats
    wide: Floats | None
    """None if there are too few rows, or if the likelihood has no maximum."""
    runaway: Floats | None
    """Where the wide fit was heading, if it has no maximum."""
    dispersion: float | None
    """Given, fixed by the family or estimated in the wide model; None if none of these."""
    dispersion_is_estimated: bool

    @property
    def dispersion_is_free(self) -> bool:
        """Whether each submodel has a dispersion of its own, as a parameter of the family."""
        is_given = self.dispersion is not None and not self.dispersion_is_estimated
        return self.model.family.has_dispersion and not is_given

    @property
    def layout(self) -> Layout:
        return self.basis.layout

    @property
    def residual_df(self) -> float:
        return self.model.sample.n_obs - len(self.narrow)

    @property
    def is_well_determined(self) -> bool:
        events = self.model.family.events(self.model.sample)
        return self.wide is not None and events >= _EVENTS_PER_COLUMN * len(self.narrow)

    def bias_reduced(self) -> "Fit | None":
        """For a fit with enough columns to be clearly biased."""
        fit, wide, dispersion = self, self.wide, self.dispersion or 1.0
        if wide is None:
            return None
        if self.model.family.has_shape and len(wide) > _SHAPE_SHARE * self.model.sample.n_obs:
            model = self.model.calibrated(wide, adjusted=True)
            fit = replace(self, model=model, dispersion_is_estimated=True)
        elif not self._is_biased(wide, dispersion):
            return None
        return replace(fit, wide=fit.model.bias_reduced(wide, dispersion))

    def _is_biased(self, wide: Floats, dispersion: float) -> bool:
        model, family = self.model, self.model.family
        if family.counts_events:
            events = family.events(model.sample)
            return len(wide) >= max(_INFLATED_COLUMNS, _INFLATED_SHARE * events)
        if model.is_quadratic or family.link.name != "log":
            return False
        # Each column lowers the log mean at the centre by half of its variance.
        return len(wide) / 2 * np.sqrt(dispersion / model.column_information(wide)) > _CLEAR_BIAS

    @cached_property
    def expansion(self) -> Expansion:
        """At the wide fit, or failing that at the narrow one."""
        return self.model.expand(self.narrow if self.wide is None else self.wide)

    @cached_property
    def experiment(self) -> Experiment:
        return Experiment.of(self.expansion, self.layout, np.arange(self.n_protected))

    def wide_influence(self, gradient: Floats) -> Floats:
        """What multiplies the expansion's response in the wide estimate of each row."""
        narrow, omega = self.experiment.loadings(gradient)
        return self.experiment.influence(narrow, self.experiment.wide_influence(omega))

    def local_fits(self, experiment: Experiment, subsets: Subsets) -> tuple[Ints, Floats]:
        """The columns that the submodels use, and their coefficients in the quadratic model."""
        optional, gamma = experiment.fit_subsets(subsets, experiment.y)
        columns = np.concatenate([experiment.protected, experiment.optional[optional]])
        return columns, np.hstack([experiment.protected_fit(gamma, optional), gamma])

    def refit(self, experiment: Experiment, subsets: Subsets) -> Fits:
        """Exact fits, with a coefficient for every working column."""
        columns, start = self.local_fits(experiment, subsets)
        member = experiment.all_columns(subsets)[1]
        fits = self.model.refine(columns, member, start, self.narrow[columns])
        coefficients = np.zeros((len(subsets), len(self.narrow)))
        coefficients[:, columns] = fits.coefficients
        return Fits(coefficients, fits.deviance, fits.converged)


def build_model(
    matrix: Floats, sample: Sample, family: Family, layout: Layout, n_protected: int
) -> tuple[Model, Basis]:
    n_rows, n_columns = matrix.shape
    matrix, center, constant = centering(matrix, sample, layout, n_protected)
    scale, response = np.sqrt(sample.weights), sample.y - sample.offset

    def block(rows: slice) -> Floats:
        centred = np.empty((len(scale[rows]), n_columns + 1), order="F")
        np.subtract(matrix[rows], center, out=centred[:, :-1])
        centred[:, -1] = response[rows]
        centred *= scale[rows, None]
        return centred

    root = compress(n_rows, n_columns + 1, block)
    total_weight, n_used = float(sample.weights.sum()), int(np.count_nonzero(sample.weights))
    basis = find_basis(root[:, :-1], center, constant, total_weight, layout, n_protected, n_used)
    if family.is_linear:
        working = root[:, :-1] @ basis.transform
        expansion = Expansion(root=working, response=root[:, -1].copy(), n_obs=sample.n_obs)
        model = LinearModel(
            family=family, sample=sample, expansion=expansion, total_weight=total_weight
        )
        return model, basis
    working = basis.working_rows(matrix)
    # Working columns are orthonormal within the constant's term, and centred outside it.
    level = sample.weights @ working / total_weight * (constant[basis.kept] != 0)
    return family.model(sample, working, level), basis


def fit_model(model: Model, basis: Basis, n_protected: int, dispersion: float | None) -> Fit:
    """`n_protected` counts the basis's terms."""
    sample = model.sample
    n_columns, n_first = basis.layout.starts[-1], basis.layout.starts[n_protected]
    narrow = np.zeros(n_columns)
    model, first = _calibrated_fit(model, n_first, n_columns)
    narrow[:n_first], family = first.coefficients[0], model.family
    if not first.converged[0]:
        error = SeparationError("The model with the protected terms alone has no finite fit.")
        error.direction = narrow
        raise error

    wide = runaway = None
    is_known = dispersion is not None or not (family.has_dispersion or family.is_quasi)
    spare = np.count_nonzero(sample.weights) - n_columns
    if spare > 0 or (spare == 0 and is_known):
        calibrated, fits = _calibrated_fit(model, n_columns, n_columns, narrow)
        if fits.converged[0]:
            wide = fits.coefficients[0]
            if calibrated is not model:
                model = calibrated
                narrow[:n_first] = model.fit(np.arange(n_first), narrow[:n_first]).coefficients[0]
        else:
            runaway = fits.coefficients[0]

    is_estimated = False
    is_open = family.has_dispersion or family.is_quasi or family.can_be_overdispersed(sample)
    if dispersion is None and not is_open and (wide is not None or family.least_dispersion == 1):
        dispersion = 1.0
    elif dispersion is None and wide is not None:
        dispersion, is_estimated = _wide_dispersion(model, wide)
    return Fit(
        model=model,
        basis=basis,
        n_protected=n_protected,
        narrow=narrow,
        wide=wide,
        runaway=runaway,
        dispersion=dispersion,
        dispersion_is_estimated=is_estimated,
    )


def _calibrated_fit(
    model: Model, n_used: int, n_columns: int, start: Floats | None = None
) -> tuple[Model, Fits]:
    """Fit the first columns, by turns with the family's shape parameter if it has one."""
    fits = model.fit(np.arange(n_used), start)
    for _ in range(_MAX_CALIBRATIONS):
        previous = fits.coefficients[0]
        if not fits.converged[0]:
            break
        if (calibrated := model.calibrated(np.pad(previous, (0, n_columns - n_used)))) is model:
            break
        model, fits = calibrated, calibrated.fit(np.arange(n_used), previous)
        if np.abs(fits.coefficients[0] - previous).max(initial=0) < 1e-8:
            break
    return model, fits


def _wide_dispersion(model: Model, wide: Floats) -> tuple[float, bool]:
    df = model.sample.n_obs - len(wide)
    estimate = model.pearson(wide) / max(df, 1)
    if model.family.has_dispersion or model.family.is_quasi:
        return estimate, True
    is_clear = (
        df > 0
        and estimate > _LEAST_OVERDISPERSION
        and chdtrc(df, max(model.overdispersion_statistic(wide), 0)) < _OVERDISPERSION_LEVEL
    )
    return (estimate, True) if is_clear else (1.0, False)
