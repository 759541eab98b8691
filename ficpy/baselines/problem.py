"""A design as the penalised solver wants it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ficpy import shrinkage
from ficpy._arrays import Floats, Ints
from ficpy.design.build import Design
from ficpy.errors import OptionError
from ficpy.focus.base import Subject
from ficpy.models.basis import find_copies
from ficpy.models.families.cox import SurvivalSample
from ficpy.models.family import Family, Sample
from ficpy.study.preparation import redundancy_notes, require_narrow_fit, response_sample

FAMILIES = ("gaussian", "binomial", "poisson", "cox")


@dataclass(frozen=True, eq=False, kw_only=True)
class Baseline:
    design: Design
    family: Family
    sample: Sample
    problem: shrinkage.Problem
    columns: Ints
    """The design columns that the problem has: all but the intercept, constants and copies."""
    notes: tuple[str, ...]

    @property
    def terms(self) -> Ints:
        """The design term behind each of the problem's."""
        return np.unique(self.design.layout.term_of_column[self.columns])

    def coefficients(self, path: shrinkage.Path) -> Floats:
        """(lambdas, design columns); NaN in the rows that did not converge."""
        first, width = int(self.design.encoder.intercept), len(self.design.names)
        full = np.zeros((len(path.lambdas), width))
        whole = len(self.columns) == width - first
        full[:, slice(first, None) if whole else self.columns] = path.coef
        full[:, :first] = path.intercept[:, None]
        full[~path.converged] = np.nan
        return full

    def subject(self, coefficients: Floats) -> Subject:
        estimable = np.isin(np.arange(len(coefficients)), self.columns)
        estimable[: int(self.design.encoder.intercept)] = True
        return Subject(self.design, self.family, self.sample, estimable, coefficients)


def has_baselines(family: Family) -> bool:
    return family.name in FAMILIES and family.link.name == family.links[0]


def make_baseline(design: Design, family: Family) -> Baseline:
    if not has_baselines(family):
        raise OptionError(
            f"Penalised fits and screening take the families {', '.join(FAMILIES)} with their "
            f"default links, not {family.name} with the {family.link.name} link."
        )
    sample, layout = response_sample(design, family), design.layout
    basis = find_copies(design.matrix, sample, layout, design.n_protected_terms)
    notes = redundancy_notes(design, basis)
    require_narrow_fit(design, family, sample)
    first = int(design.encoder.intercept)
    columns = np.flatnonzero(basis.kept)[first:]
    by_row: dict[str, Any] = (
        {"risk_sets": sample.risk_sets}
        if isinstance(sample, SurvivalSample)
        else {"weights": sample.weights, "offset": sample.offset, "intercept": bool(first)}
    )
    problem = shrinkage.make_problem(
        design.matrix[:, slice(first, None) if basis.kept.all() else columns],
        sample.y,
        family=family.name,
        protected=columns < design.starts[design.n_protected_terms],
        terms=None if layout.widths.max() == 1 else layout.term_of_column[columns],
        **by_row,
    )
    return Baseline(
        design=design,
        family=family,
        sample=sample,
        problem=problem,
        columns=columns,
        notes=(*design.notes, *notes),
    )
