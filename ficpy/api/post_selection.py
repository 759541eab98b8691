"""``ficpy.risk_path`` and ``ficpy.estimator_risk``."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._options import require_count, require_positive, seed_from
from ficpy._text import counted, require_choice, warned
from ficpy.averaging.along_path import FittedPath, path_columns
from ficpy.design.build import Design, build_design
from ficpy.errors import NotIdentifiedError, OptionError
from ficpy.models.families import named_family
from ficpy.results.post_selection import EstimatorRisk, RiskPath
from ficpy.risk.noise import lasso_sigma
from ficpy.risk.perturbation import ALPHA, DRAWS, perturbation_terms
from ficpy.risk.procedure import (
    BANDWIDTH,
    BY_COLUMN,
    METHODS,
    RELAXATION,
    Procedure,
    default_thresholds,
    estimated_risk,
)
from ficpy.study.fitted import Study
from ficpy.study.preparation import fit_design

_FEW_RESIDUAL_DF = 10


def risk_path(
    formula: str,
    data: Any,
    *,
    method: str = "lasso_ols",
    sigma: float | None = None,
    thresholds: Any = None,
    df_method: str = "auto",
    relaxation: float | None = None,
    bandwidth: float = BANDWIDTH,
    draws: int = DRAWS,
    weights: Any = None,
    hierarchy: bool = True,
    context: Mapping[str, Any] | None = None,
    rng: Any = None,
) -> RiskPath:
    """Degrees of freedom and risk along a search in a linear model, allowing for the search.

    Follows Hansen, Mikkelsen and Sokol (2020). The intercept and the protected terms are
    projected out, and the optional columns are then scaled to unit length.

    Parameters
    ----------
    formula : str
        ``"y ~ x + (z1 + z2)"``: the search is over the terms in parentheses.
    data : pandas or polars DataFrame
    method : {"lasso_ols", "relaxed_lasso", "screening", "stepwise", "best_subset", "lasso", \
"ridge"}
        At threshold z the lasso minimises RSS / 2 + z sum |b|, and lasso-OLS refits its support.
        Screening refits the columns with |x'y| > z. Stepwise and best subset minimise
        RSS + z**2 size. Ridge minimises RSS + z sum b**2.
    sigma : float, optional
        The noise's standard deviation. By default from the wide model, or with too few rows for
        that, from the cross-validated lasso.
    thresholds : array, optional
        Positive, in the response's units. By default 85, log-spaced from 0.71 to 8 sigma; ridge's
        have no units, and run from nearly no shrinkage to nearly no fit.
    df_method : {"auto", "jumps", "perturbation"}
        By default the path's jumps where they are exact, and otherwise perturbed refits: that is,
        for stepwise and best subset on columns that are not orthogonal.
    relaxation : float, optional
        The lasso's share in the relaxed lasso, from 0 to 1. By default 0.5.
    bandwidth : float
        Of the smoother of the jumps, in units of sigma. Less gives less bias and more noise.
    draws : int
        The number of perturbed refits.
    weights : str or array, optional
        Case weights as in R's ``lm``. The risk is then weighted too.
    hierarchy : bool
        Whether screening, stepwise and best subset take an interaction only with its parts.
    context : dict, optional
        Your own functions and constants, for use in the formula.
    rng : int or numpy.random.Generator, optional
        Seeds the perturbations and the folds. With none, the same call gives the same numbers.

    Returns
    -------
    RiskPath

    Examples
    --------
    >>> import ficpy
    >>> data = ficpy.datasets.load("nhefs")
    >>> path = ficpy.risk_path("wt82_71 ~ qsmk + (. - death)", data)
    >>> list(path.tidy().columns[:4])
    ['threshold', 'size', 'df', 'risk']
    >>> len(path.average().predict(data.head(3)))
    3
    """
    require_choice("method", method, METHODS)
    require_choice("df_method", df_method, ("auto", "jumps", "perturbation"))
    require_positive("bandwidth", bandwidth)
    require_count("draws", draws, 2)
    share = _checked_relaxation(relaxation, method)
    grid = None if thresholds is None else _checked_thresholds(thresholds)
    seed = seed_from(rng)

    design = build_design(formula, data, weights=weights, hierarchy=hierarchy, context=context)
    study, sigma = _linear_study(design, sigma, seed)
    columns, recoding = path_columns(study, by_column=method in BY_COLUMN)
    if recoding and method != "ridge":
        note = "The lasso takes the columns of a factor, spline or interaction one by one."
        study = replace(study, notes=(*study.notes, note))
    procedure = Procedure(
        columns=columns,
        method=method,
        sigma=sigma,
        thresholds=default_thresholds(columns, method, sigma) if grid is None else grid,
        relaxation=share,
        bandwidth=float(bandwidth),
    )
    is_needed = df_method == "auto" and not procedure.identity_is_exact
    path = FittedPath(
        study=study,
        procedure=procedure,
        fit=procedure.fit(study.fit.experiment.y),
        recoding=recoding,
        perturbs=is_needed or df_method == "perturbation",
        draws=int(draws),
    )
    return RiskPath(path)


def estimator_risk(
    formula: str,
    data: Any,
    estimator: Any,
    *,
    sigma: float | None = None,
    draws: int = DRAWS,
    alpha: float = ALPHA,
    context: Mapping[str, Any] | None = None,
    rng: Any = None,
) -> EstimatorRisk:
    """Degrees of freedom and risk of any estimator of a mean, by refitting it under added noise.

    Parameters
    ----------
    formula : str
        As for `risk_path`, such as ``"y ~ (.)"``. The estimator gets every term.
    data : pandas or polars DataFrame
    estimator : callable or object
        ``estimator(X, y)`` returns the fitted values; or an object with scikit-learn's ``fit``
        and ``predict``, which is copied for each fit. X is a DataFrame of the design's columns,
        without the intercept, and y an array, less any offset. Put all tuning inside it.
    sigma : float, optional
        The noise's standard deviation. By default as in `risk_path`, from a linear model.
    draws : int
        The number of refits.
    alpha : float
        The added noise's variance, over sigma squared. Less gives less bias and more noise.
    context : dict, optional
        Your own functions and constants, for use in the formula.
    rng : int or numpy.random.Generator, optional
        Seeds the added noise. With none, the same call gives the same numbers.

    Returns
    -------
    EstimatorRisk

    Examples
    --------
    >>> import numpy as np, ficpy
    >>> data = ficpy.datasets.load("nhefs")
    >>> mean = lambda X, y: np.full(len(y), y.mean())
    >>> round(ficpy.estimator_risk("wt82_71 ~ (age + sex)", data, mean, draws=500).df)
    1
    """
    if not (callable(estimator) or (hasattr(estimator, "fit") and hasattr(estimator, "predict"))):
        raise OptionError(
            f"A {type(estimator).__name__} is not an estimator. Give a function from X and y to "
            "the fitted values, or an object with fit and predict."
        )
    require_count("draws", draws, 3)
    require_positive("alpha", alpha)
    seed = seed_from(rng)

    design = build_design(formula, data, context=context)
    study, sigma = _linear_study(design, sigma, seed)
    first, sample = int(design.encoder.intercept), study.fit.model.sample
    X = pd.DataFrame(design.matrix[:, first:], columns=pd.Index(design.names[first:]))
    y, step = sample.y - sample.offset, float(np.sqrt(alpha)) * sigma
    noise = np.random.default_rng(seed).standard_normal((draws, len(y)))
    rss = np.sum((y - _fitted(estimator, X, y.copy())) ** 2)
    refits = np.array([_fitted(estimator, X, y + step * draw) for draw in noise])
    terms = perturbation_terms(refits, noise, step)
    return EstimatorRisk(
        df=float(terms.mean()),
        df_error=float(terms.std(ddof=1) / np.sqrt(draws)),
        risk=float(estimated_risk(np.array(rss), terms.mean(), sigma, len(y))),
        rss=float(rss),
        sigma=sigma,
        n_obs=len(y),
        draws=int(draws),
        notes=study.notes,
    )


def _linear_study(design: Design, sigma: float | None, seed: int) -> tuple[Study, float]:
    if sigma is not None:
        require_positive("sigma", sigma)
    dispersion = None if sigma is None else float(sigma) ** 2
    fit, notes = fit_design(design, named_family("gaussian"), dispersion)
    if sigma is None and fit.dispersion is not None:
        sigma, spare = fit.dispersion**0.5, int(fit.residual_df)
        notes.append(f"Sigma is {sigma:.4g}, from the wide model's {counted(spare, 'spare row')}.")
        if spare < _FEW_RESIDUAL_DF:
            notes[-1] = warned(f"{notes[-1]} That is rough, so give sigma if you know it.")
    elif sigma is None:
        protected = np.arange(len(fit.narrow)) < len(fit.experiment.protected)
        if fit.experiment.n_free < 5:
            raise NotIdentifiedError("There are too few rows to estimate sigma. Give sigma.")
        sigma = lasso_sigma(fit.expansion.root, fit.expansion.response, protected, seed)
        notes.append(
            warned(
                f"Sigma is {sigma:.4g}, from the cross-validated lasso, as there are too few rows "
                "for the wide model. That is rough, so give sigma if you know it."
            )
        )
    reference = "wide" if fit.is_well_determined else "ensemble"
    study = Study(
        design=design, fit=fit, reference=reference, seed=seed, notes=(*design.notes, *notes)
    )
    return study, float(sigma)


def _fitted(estimator: Any, X: pd.DataFrame, y: Floats) -> Floats:
    if hasattr(estimator, "fit") and hasattr(estimator, "predict"):
        model = copy.deepcopy(estimator)
        model.fit(X.copy(), y)
        returned = model.predict(X.copy())
    else:
        returned = estimator(X.copy(), y)
    try:
        fitted = np.array(returned, dtype=float).squeeze()
    except (TypeError, ValueError):
        fitted = np.empty(0)
    if fitted.shape != y.shape or not np.isfinite(fitted).all():
        raise OptionError(
            f"The estimator must return one finite fitted value for each of the {len(y):,} rows, "
            f"but returned a {type(returned).__name__} with "
            f"{counted(int(np.isfinite(fitted).sum()), 'finite number')}."
        )
    return fitted


def _checked_relaxation(relaxation: Any, method: str) -> float:
    if relaxation is None:
        return RELAXATION
    if method != "relaxed_lasso":
        raise OptionError(f"method={method!r} has no relaxation. Drop it, or use 'relaxed_lasso'.")
    if not (isinstance(relaxation, Real) and 0 <= float(relaxation) <= 1):
        raise OptionError(f"relaxation must lie from 0 to 1 (the lasso), not {relaxation!r}.")
    return float(relaxation)


def _checked_thresholds(thresholds: Any) -> Floats:
    try:
        grid = np.unique(np.array(thresholds, dtype=float))
    except (TypeError, ValueError):
        grid = np.empty(0)
    if not (grid.size and grid[0] > 0 and np.isfinite(grid[-1])):
        raise OptionError("thresholds must be one or more positive, finite numbers.")
    return grid
