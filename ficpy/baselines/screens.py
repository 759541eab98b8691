"""Sure independence screening of a design's terms, in either engine."""

from dataclasses import dataclass

import numpy as np

import ficpy_r_bridge as bridge
from ficpy import shrinkage
from ficpy._arrays import Floats, Ints
from ficpy.baselines.problem import Baseline
from ficpy.baselines.r_engine import r_errors, require_unprotected


@dataclass(frozen=True, eq=False)
class Screen:
    """Terms are the design's."""

    kept: Ints
    """The optional terms that pass, best first."""
    terms: Ints
    utility: Floats
    """For each of `terms`, the score statistic for adding it to the protected ones."""


def run_screen(baseline: Baseline, *, size: int | None, iterate: bool, engine: str) -> Screen:
    problem, terms = baseline.problem, baseline.terms
    found = shrinkage.screen_terms(problem, size=size, iterate=iterate and engine == "native")
    kept = found.kept
    if engine == "r":
        require_unprotected(problem)
        # SIS's gaussian BIC takes the noise variance to be 1, so give it a response without units.
        y = problem.y / problem.y.std() if problem.family.name == "gaussian" else problem.y
        size = min(size or shrinkage.screen_size(problem), problem.n_columns)
        with r_errors():
            theirs = bridge.sis_screen(
                problem.columns[1:].T, y, family=problem.family.name, iterate=iterate, size=size
            )
        columns = theirs.selected if iterate else theirs.first_round
        kept = np.array(list(dict.fromkeys(problem.terms[columns].tolist())), dtype=np.int64)
    is_optional = terms >= baseline.design.n_protected_terms
    return Screen(terms[kept], terms[is_optional], found.utility[is_optional])
