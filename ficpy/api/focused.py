"""``ficpy.fic``."""

from collections.abc import Mapping
from typing import Any

from ficpy._text import require_choice
from ficpy.api.options import require_count, require_positive, seed_from
from ficpy.design.build import build_design
from ficpy.errors import NotIdentifiedError
from ficpy.focus.binding import FocusLike, bind_all
from ficpy.models.families import named_family
from ficpy.results.selection import FicResult
from ficpy.search.ranking import SEARCHES, require_feasible
from ficpy.study.fitted import Study
from ficpy.study.preparation import fit_design, why_no_wide_fit


def fic(
    formula: str,
    data: Any,
    focus: FocusLike,
    *,
    family: str = "gaussian",
    link: str | None = None,
    criterion: str = "fic",
    reference: str = "auto",
    search: str = "auto",
    top: int | None = 100,
    dispersion: float | None = None,
    weights: Any = None,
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
    family : {"gaussian", "binomial", "poisson", "gamma"}
    link : str, optional
        By default identity, logit, log and log. Binomial also takes "probit" and "cloglog".
    criterion : {"fic"}
        The estimated mean squared error of the focus, with the squared bias truncated at zero.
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
    distribution = named_family(family, link)
    require_choice("criterion", criterion, ("fic",))
    require_choice("reference", reference, ("auto", "wide", "ensemble"))
    require_choice("search", search, SEARCHES)
    if top is not None:
        require_count("top", top)
    if dispersion is not None:
        require_positive("dispersion", dispersion)
    seed = seed_from(rng)

    design = build_design(formula, data, weights=weights, hierarchy=hierarchy, context=context)
    fit, notes = fit_design(design, distribution, None if dispersion is None else float(dispersion))
    if reference == "wide" and fit.wide is None:
        raise NotIdentifiedError(
            f"{why_no_wide_fit(design, fit)} Drop reference='wide', or use fewer optional terms."
        )
    if reference == "auto":
        reference = "wide" if fit.is_well_determined else "ensemble"
    study = Study(
        design=design, fit=fit, reference=reference, seed=seed, notes=(*design.notes, *notes)
    )
    require_feasible(search, len(study.optional_terms), top, fit.wide is not None)
    return FicResult(study, bind_all(focus, study.subject), search, top)
