"""From a design to a fit, with every problem on the way named in the user's terms."""

import numpy as np

from ficpy._arrays import Floats
from ficpy._text import counted, listing, warned
from ficpy.design.build import Design
from ficpy.errors import NotIdentifiedError
from ficpy.models.basis import Basis
from ficpy.models.exponential import ExponentialFamily
from ficpy.models.family import Family, Sample
from ficpy.models.fit import Fit, SeparationError, build_model, fit_model
from ficpy.models.model import LinearModel, Model


def response_sample(design: Design, family: Family) -> Sample:
    sample = family.sample(design.response, design.weights, design.offset)
    _require_rows(design, sample)
    return sample


def fit_design(design: Design, family: Family, dispersion: float | None) -> tuple[Fit, list[str]]:
    """The fit, and notes on what was done about awkward columns."""
    sample = response_sample(design, family)
    model, basis = build_model(
        design.matrix, sample, family, design.layout, design.n_protected_terms
    )
    notes = redundancy_notes(design, basis)
    fit = _fit(design, model, basis, dispersion)
    if fit.dispersion_is_free and _fits_exactly(fit):
        exact = (
            f"The terms fit {design.response.name!r} exactly, so there is no noise to trade "
            "against bias. Look for a term that is computed from the response, and remove it."
        )
        if fit.wide is None or not isinstance(model, LinearModel):
            raise NotIdentifiedError(exact)
        fit = _fit(design, model.with_least_noise(), basis, dispersion)
        notes.append(warned(exact))
    if fit.runaway is not None:
        notes.append(why_no_wide_fit(design, fit))
    return fit, notes


def require_narrow_fit(design: Design, family: Family, sample: Sample) -> None:
    """For methods that fit the protected terms unpenalised, but never the wide model."""
    n_terms = design.n_protected_terms
    if not family.has_dispersion and n_terms > design.encoder.intercept:
        narrow = design.leading(n_terms)
        _fit(narrow, *build_model(narrow.matrix, sample, family, narrow.layout, n_terms), 1.0)


def _fit(design: Design, model: Model, basis: Basis, dispersion: float | None) -> Fit:
    n_protected = int(np.sum(basis.terms < design.n_protected_terms))
    try:
        return fit_model(model, basis, n_protected, dispersion)
    except SeparationError as error:
        raise NotIdentifiedError(
            f"{error} {_separation(design, basis, model.family, error.direction)} Make that term "
            "optional, or merge its rare levels."
        ) from None


def why_no_wide_fit(design: Design, fit: Fit) -> str:
    if fit.runaway is not None:
        cause = _separation(design, fit.basis, fit.model.family, fit.runaway)
        return f"The wide model has no finite fit. {cause}"
    return (
        f"The wide model has {len(fit.narrow):,} coefficients but only "
        f"{counted(len(design.matrix), 'row')}, so it cannot be fitted."
    )


def _fits_exactly(fit: Fit) -> bool:
    """Whether the residuals are no more than rounding."""
    model, closest = fit.model, fit.narrow if fit.wide is None else fit.wide
    y = model.sample.y
    assert isinstance(model.family, ExponentialFamily)
    size = model.sample.weights @ (y**2 / model.family.variance(y))
    return bool(model.pearson(closest) <= 1e-28 * size * max(10, int(np.count_nonzero(closest))))


def _require_rows(design: Design, sample: Sample) -> None:
    n_columns = design.starts[design.n_protected_terms]
    if n_columns >= min(len(sample.y), sample.n_obs - 1):
        raise NotIdentifiedError(
            f"The protected terms have {n_columns:,} coefficients, too many for "
            f"{counted(len(sample.y), 'row')}. Move some of them into the parentheses."
        )


def redundancy_notes(design: Design, basis: Basis) -> list[str]:
    """Warn of the columns that the basis leaves out; refuse if no optional one is left."""
    names = design.names
    constant = [names[j] for j, sources in sorted(basis.twins.items()) if not sources]
    constant += [design.labels[term] for term in np.flatnonzero(np.diff(design.starts) == 0)]
    repeats = [
        f"{names[j]!r} (with {listing([names[i] for i in sources], 4)})"
        for j, sources in sorted(basis.twins.items())
        if sources
    ]
    notes = [f"Left out as constant: {listing(constant)}."] if constant else []
    if repeats:
        more = f" and {len(repeats) - 5:,} more" if len(repeats) > 5 else ""
        notes.append(f"Left out as duplicated or collinear: {'; '.join(repeats[:5])}{more}.")
    if not np.any(basis.terms >= design.n_protected_terms):
        raise NotIdentifiedError(" ".join(["No optional term is left to choose.", *notes]))
    return [warned(note) for note in notes]


def _separation(design: Design, basis: Basis, family: Family, direction: Floats) -> str:
    """Name the terms whose coefficients were running off."""
    is_slope = basis.constant[basis.kept] == 0
    sizes = np.bincount(basis.layout.term_of_column, (direction * is_slope) ** 2)
    order = np.argsort(-sizes, kind="stable")
    terms = listing([design.labels[basis.terms[t]] for t in order if sizes[t] >= 0.2 * sizes.max()])
    if family.link.has_units:
        return f"Under the {family.link.name} link, {terms} push the mean out of range; try 'log'."
    return (
        f"There is separation: {terms} can predict {design.response.name!r} perfectly in some "
        "rows, as when a level has no events."
    )
