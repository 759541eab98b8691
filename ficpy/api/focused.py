"""``ficpy.fic``."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ficpy._arrays import Ints, finite_floats
from ficpy._options import given_seed, require_count, require_positive, seed_from
from ficpy._text import listing, require_choice
from ficpy.baselines.problem import make_baseline
from ficpy.baselines.screens import run_screen
from ficpy.design.build import Design, build_design
from ficpy.design.response import row_groups
from ficpy.design.table import Table
from ficpy.errors import DataError, FicpyWarning, NotIdentifiedError, OptionError
from ficpy.focus.binding import FocusLike
from ficpy.models.families import named_family
from ficpy.models.family import Family
from ficpy.models.fit import Fit
from ficpy.models.sandwich import COV_TYPES, Sandwich
from ficpy.results.penalised import ScreenResult
from ficpy.results.selection import FicResult, focused
from ficpy.search.ranking import SEARCHES
from ficpy.study.fitted import Study
from ficpy.study.objectives import CRITERIA, LOSSES, Selection
from ficpy.study.preparation import fit_design, why_no_wide_fit


def fic(
    formula: str,
    data: Any,
    focus: FocusLike,
    *,
    family: str = "gaussian",
    link: str | None = None,
    ties: str | None = None,
    criterion: str = "fic",
    reference: str = "auto",
    search: str = "auto",
    top: int | None = 100,
    dispersion: float | None = None,
    weights: Any = None,
    cov_type: str | None = None,
    cluster: Any = None,
    loss: str = "squared",
    screen: Any = None,
    lambdas: Any = None,
    hierarchy: bool = True,
    context: Mapping[str, Any] | None = None,
    rng: Any = None,
) -> FicResult:
    """Rank submodels by how well they estimate a focus, and average them.

    Parameters
    ----------
    formula : str
        ``"y ~ x + (z1 + z2)"``: terms in parentheses are optional, the others protected.
    data : pandas or polars DataFrame
        Rows with a missing value in a used column are dropped, and counted in the summary.
    focus : str or Focus, or a list or dict of them
        A coefficient, a contrast such as ``"x1 - x2"``, or anything from `ficpy.focus`.
    family : str
        "gaussian", "binomial", "poisson", "gamma", "negative_binomial", "quasibinomial",
        "quasipoisson", or "cox" for a ``Surv(time, event)`` response.
    link : str, optional
        By default identity for gaussian, logit for binomial (or "probit", "cloglog"), else log.
    ties : {"efron", "breslow"}, optional
        For Cox models; Efron by default.
    criterion : {"fic", "refit", "claeskens"}
        "fic" is the focus's estimated mean squared error, with the squared bias truncated at zero.
        "refit" measures the bias by refitting each submodel. That is slower, and more exact for a
        focus that curves, such as a hazard ratio. It needs a wide model that can be fitted.
        "claeskens" is the penalised criterion of Claeskens (2010), here to reproduce that paper.
    reference : {"auto", "wide", "ensemble"}
        What bias is measured against. By default the wide model, if it has at least five rows
        or events for each column and no separation, and otherwise the ensemble.
    search : {"auto", "exhaustive", "branch_and_bound", "forward"}
        By default an exact one, if it can finish in seconds. See `FicResult.proven`.
    top : int or None
        Submodels to list for each focus point. None lists all.
    dispersion : float, optional
        Fixes the dispersion (sigma squared for gaussian). By default it is estimated, for counts
        only where they are clearly overdispersed.
    weights : str or array, optional
        Case weights as in R's ``lm`` and ``glm``: a column's name, or one for each row.
    cov_type : {"model", "robust", "HC0", "HC1", "HC2", "HC3", "cluster"}, optional
        The covariance behind the ranking and the interval. "robust" is HC3.
    cluster : str or array, optional
        A column of group labels, or one for each row. It implies ``cov_type="cluster"``.
    loss : {"squared", "absolute", "error_rate"}
        What the ranking minimises. "error_rate" is for binary predictions.
    screen : bool, int, {"sis", "isis"} or ScreenResult, optional
        Rank only the terms that pass a screen, or this many. The adaptive average and the interval
        still use every term, which keeps them honest.
    lambdas : array, optional
        The grid of ``criterion="claeskens"``.
    hierarchy : bool
        Whether a submodel with an interaction must also have its parts.
    context : dict, optional
        Your own functions and constants, for use in the formula.
    rng : int or numpy.random.Generator, optional
        Seeds the ensemble. With none, the same call gives the same numbers.

    Returns
    -------
    FicResult

    Examples
    --------
    >>> import ficpy
    >>> data = ficpy.datasets.load("breast_cancer")
    >>> result = ficpy.fic("malignant ~ mean_radius + (mean_texture + mean_symmetry)", data,
    ...                    "mean_radius", family="binomial")
    >>> result.best["terms"].tolist()
    [('mean_texture', 'mean_symmetry')]
    """
    distribution, seed, table = named_family(family, link, ties), seed_from(rng), Table(data)
    selection = read_selection(search, top, criterion, loss, lambdas)
    if dispersion is not None:
        require_positive("dispersion", dispersion)
    reserved = [cluster] if isinstance(cluster, str) else []
    design = build_design(
        formula, table, weights=weights, hierarchy=hierarchy, context=context, reserved=reserved
    )
    sandwich = _sandwich(cov_type, cluster, table, design)
    if sandwich and criterion != "fic":
        raise OptionError(
            f"criterion={criterion!r} has no sandwich form. Drop cov_type and cluster."
        )
    fit, notes = fit_design(design, distribution, None if dispersion is None else float(dispersion))
    study = Study(
        design=design,
        fit=fit,
        reference=read_reference(reference, criterion, design, fit),
        seed=seed,
        given_seed=given_seed(rng),
        notes=(*design.notes, *notes),
        screened=_screened(screen, design, distribution),
        sandwich=sandwich,
    )
    return focused(study, focus, selection)


def read_selection(
    search: str, top: int | None, criterion: str, loss: str, lambdas: Any
) -> Selection:
    require_choice("search", search, SEARCHES)
    require_choice("criterion", criterion, CRITERIA)
    require_choice("loss", loss, LOSSES)
    if top is not None:
        require_count("top", top)
    if criterion != "fic" and loss != "squared":
        raise OptionError(f"criterion={criterion!r} is defined for squared loss only. Drop loss=.")
    if lambdas is not None:
        if criterion != "claeskens":
            raise OptionError(
                "lambdas= is the grid of criterion='claeskens'. Set that, or drop it."
            )
        lambdas = np.unique(finite_floats(lambdas, "lambdas", OptionError))[::-1]
        if not lambdas.size or lambdas[-1] < 0:
            raise OptionError("lambdas must hold at least one value, and none below 0.")
    return Selection(search=search, top=top, criterion=criterion, loss=loss, lambdas=lambdas)


def read_reference(reference: str, criterion: str, design: Design, fit: Fit) -> str:
    require_choice("reference", reference, ("auto", "wide", "ensemble"))
    option = "reference='wide'"
    if criterion == "refit":
        if reference == "ensemble":
            raise OptionError("criterion='refit' measures against the wide model. Drop reference=.")
        reference, option = "wide", "criterion='refit'"
    if reference == "wide" and fit.wide is None:
        raise NotIdentifiedError(
            f"{why_no_wide_fit(design, fit)} Drop {option}, or use fewer optional terms."
        )
    if reference == "auto":
        return "wide" if fit.is_well_determined else "ensemble"
    return reference


def _sandwich(cov_type: str | None, cluster: Any, table: Table, design: Design) -> Sandwich | None:
    cov_type = cov_type or ("model" if cluster is None else "cluster")
    require_choice("cov_type", cov_type, COV_TYPES)
    if (cov_type == "cluster") != (cluster is not None):
        raise OptionError("cov_type='cluster' goes with cluster=, a column or one label per row.")
    if cluster is None:
        return (
            None if cov_type == "model" else Sandwich("HC3" if cov_type == "robust" else cov_type)
        )
    groups = row_groups(cluster, table, "cluster", design.kept_rows)
    if not groups.any():
        raise DataError("cluster puts every row in one group. A covariance needs at least two.")
    return Sandwich(cov_type, groups)


def _screened(screen: Any, design: Design, family: Family) -> Ints | None:
    if screen is None or screen is False:
        return None
    if isinstance(screen, ScreenResult):
        positions = {label: term for term, label in enumerate(design.labels)}
        if unknown := [label for label in screen.terms if label not in positions]:
            raise OptionError(f"The screen kept {listing(unknown)}, which the formula lacks.")
        return np.array([positions[label] for label in screen.terms], dtype=np.int64)
    size = None
    if isinstance(screen, str):
        require_choice("screen", screen, ("sis", "isis"))
    elif screen is not True:
        require_count("screen", size := screen)
    with warnings.catch_warnings(action="ignore", category=FicpyWarning):  # The fit has warned.
        baseline = make_baseline(design, named_family(family.screened_as or family.name))
    return run_screen(baseline, size=size, iterate=screen == "isis", engine="native").kept
