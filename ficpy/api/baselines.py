"""``ficpy.penalized`` and ``ficpy.screen``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ficpy import shrinkage
from ficpy._options import require_count, seed_from
from ficpy._text import listing, require_choice
from ficpy.baselines.fitting import TUNINGS, tuned_path
from ficpy.baselines.problem import Baseline, make_baseline
from ficpy.baselines.r_engine import ENGINES
from ficpy.baselines.screens import run_screen
from ficpy.design.build import build_design
from ficpy.design.response import row_groups
from ficpy.design.table import Table
from ficpy.errors import OptionError
from ficpy.models.families import named_family
from ficpy.results.penalised import PenalizedFit, ScreenResult


def penalized(
    formula: str,
    data: Any,
    *,
    penalty: str = "lasso",
    family: str = "gaussian",
    ties: str | None = None,
    lambdas: Any = None,
    folds: Any = 10,
    tune: str = "cv",
    alpha: float | None = None,
    gamma: float | None = None,
    penalty_factors: Mapping[str, float] | None = None,
    engine: str = "native",
    weights: Any = None,
    context: Mapping[str, Any] | None = None,
    rng: Any = None,
) -> PenalizedFit:
    """Fit a penalised regression. Protected terms are never penalised.

    Parameters
    ----------
    formula : str
        ``"y ~ x + (z1 + z2)"``: the terms in parentheses are penalised.
    data : pandas or polars DataFrame
    penalty : str
        "lasso", "ridge", "elastic_net", "adaptive_lasso", "group_lasso" (each term is a group),
        "scad", "mcp" or "dantzig" (gaussian only).
    family : {"gaussian", "binomial", "poisson", "cox"}
    ties : {"efron", "breslow"}, optional
        For Cox models; Efron by default.
    lambdas : float or array, optional
        On ncvreg's scale: loss over n, standardised columns, penalty factors not rescaled. By
        default 100 values, down from where the first term enters.
    folds : int, str or array
        A count (stratified, unless gaussian), or one label for each row, or a column of labels.
    tune : {"cv", "cv_1se", "bic", "ebic"}
        The least cross-validated error, the one-standard-error rule, or a criterion.
    alpha : float, optional
        The elastic net's lasso share, by default 0.5. SCAD and MCP take it too.
    gamma : float, optional
        By default 3.7 for SCAD and 3 for MCP.
    penalty_factors : dict, optional
        Multiplies lambda for the named optional terms.
    engine : {"native", "r"}
        "r" calls glmnet (lasso, ridge, elastic net) or ncvreg (SCAD, MCP).
    weights : str or array, optional
        Case weights: a column's name, or one for each row.
    context : dict, optional
        Your own functions and constants, for use in the formula.
    rng : int or numpy.random.Generator, optional
        Draws the folds. With none, the same call gives the same numbers.

    Returns
    -------
    PenalizedFit

    Examples
    --------
    >>> import ficpy
    >>> data = ficpy.datasets.load("nhefs")
    >>> ficpy.penalized("wt82_71 ~ qsmk + (age + wt71 + race)", data, tune="bic").terms
    ('age', 'wt71')
    """
    require_choice("tune", tune, TUNINGS)
    require_choice("engine", engine, ENGINES)
    distribution, seed, table = named_family(family, ties=ties), seed_from(rng), Table(data)
    reserved = [folds] if isinstance(folds, str) else []
    design = build_design(formula, table, weights=weights, context=context, reserved=reserved)
    baseline = make_baseline(design, distribution)
    if reserved or np.ndim(folds):
        folds = row_groups(folds, table, "folds", design.kept_rows)
    factors = None if penalty_factors is None else _column_factors(baseline, penalty_factors)
    tuned = tuned_path(
        baseline,
        shrinkage.make_penalty(penalty, alpha=alpha, gamma=gamma, factors=factors),
        lambdas=lambdas,
        folds=folds,
        tune=tune,
        engine=engine,
        seed=seed,
    )
    return PenalizedFit(baseline, tuned, engine)


def screen(
    formula: str,
    data: Any,
    *,
    iterate: bool = False,
    engine: str = "native",
    family: str = "gaussian",
    size: int | None = None,
    weights: Any = None,
    context: Mapping[str, Any] | None = None,
) -> ScreenResult:
    """Sure independence screening of the optional terms, given the protected ones.

    Parameters
    ----------
    formula : str
    data : pandas or polars DataFrame
    iterate : bool
        Alternate screening with a SCAD fit, which finds terms that matter only jointly.
    engine : {"native", "r"}
        "r" calls SIS, which takes no protected term, weights or offset.
    family : {"gaussian", "binomial", "poisson", "cox"}
    size : int, optional
        Terms to keep. By default n / log n, halved for poisson and quartered for binomial.
    weights : str or array, optional
    context : dict, optional

    Returns
    -------
    ScreenResult

    Examples
    --------
    >>> import ficpy
    >>> ficpy.screen("malignant ~ (.)", ficpy.datasets.load("breast_cancer"), size=2).terms
    ('worst_concave_points', 'worst_perimeter')
    """
    require_choice("engine", engine, ENGINES)
    if size is not None:
        require_count("size", size)
    distribution = named_family(family)
    baseline = make_baseline(
        build_design(formula, data, weights=weights, context=context), distribution
    )
    found = run_screen(baseline, size=size, iterate=bool(iterate), engine=engine)
    return ScreenResult(baseline, found, bool(iterate), engine)


def _column_factors(baseline: Baseline, by_term: Mapping[str, float]) -> list[float]:
    design = baseline.design
    optional = design.labels[design.n_protected_terms :]
    if not isinstance(by_term, Mapping | pd.Series) or set(by_term.keys()) - set(optional):
        raise OptionError(
            f"penalty_factors must be a dict whose keys are among {listing(optional)}."
        )
    terms = design.layout.term_of_column[baseline.columns]
    return [by_term.get(design.labels[term], 1.0) for term in terms]
