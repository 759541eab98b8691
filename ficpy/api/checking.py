"""``ficpy.cross_check``."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ficpy.baselines.r_checks import CHECKS, Case, run_check
from ficpy.design.build import build_design
from ficpy.models.families import named_family
from ficpy.results.comparisons import CrossCheck
from ficpy.study.preparation import fit_design

_WIDE_FITTERS = {"cox": "survival", "negative_binomial": "MASS"}


def cross_check(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    link: str | None = None,
    ties: str | None = None,
    weights: Any = None,
    context: Mapping[str, Any] | None = None,
) -> CrossCheck:
    """Check ficpy's numbers against R's, on your own formula and data.

    The wide fit is compared with ``lm``, ``glm`` or ``coxph``, the lasso with glmnet, SCAD and
    screening with SIS, and the FIC table with fic. A check that R cannot run is "unavailable",
    never a pass.

    Parameters
    ----------
    formula : str
    data : pandas or polars DataFrame
    family, link, ties, weights, context
        As in `fic`.

    Returns
    -------
    CrossCheck
    """
    distribution = named_family(family, link, ties)
    case = Case(build_design(formula, data, weights=weights, context=context), distribution)
    fit_design(case.design, distribution, None)  # Bad data must fail, or warn, with or without R.
    rows = []
    for check in CHECKS:
        difference, status, note = run_check(check, case)
        package = (
            _WIDE_FITTERS.get(family, "stats") if check.r_package == "stats" else check.r_package
        )
        rows.append((check.method, package, difference, check.tolerance, status, note))
    columns = ["method", "r_package", "max_abs_diff", "tolerance", "status", "note"]
    return CrossCheck(pd.DataFrame(rows, columns=columns))
