"""``ficpy.fic_from_estimates`` and ``ficpy.fic_from_model``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import ficpy_r_bridge as bridge
from ficpy._arrays import Floats, finite_floats
from ficpy._options import given_seed, require_positive, seed_from
from ficpy._text import listing, suggestion
from ficpy.api.focused import read_reference, read_selection
from ficpy.baselines.r_engine import r_errors
from ficpy.design.given import design_from_information
from ficpy.errors import DataError, NotIdentifiedError, OptionError
from ficpy.focus.binding import FocusLike
from ficpy.models.families.given import Given
from ficpy.models.links import LINKS
from ficpy.results.selection import FicResult, focused
from ficpy.study.fitted import Study
from ficpy.study.preparation import fit_design


def fic_from_estimates(
    estimates: Any,
    covariance: Any,
    focus: FocusLike,
    *,
    optional: Sequence[str] | Mapping[str, Sequence[str]],
    n_obs: float,
    gamma0: Any = None,
    nested: bool = False,
    reference: str = "wide",
    search: str = "auto",
    top: int | None = 100,
    loss: str = "squared",
    rng: Any = None,
) -> FicResult:
    """Focused selection and averaging for any model, from its wide fit alone.

    Submodels are not refitted: their estimates are those of the normal approximation.

    Parameters
    ----------
    estimates : Series or dict
        The wide model's parameters, by name.
    covariance : DataFrame or array
        Theirs. A frame is matched by name, an array by position.
    focus : str or Focus, or a list or dict of them
        A parameter, a contrast or a `focus.function`.
    optional : list or dict
        The parameters that a submodel may fix. A dict names groups that enter or leave together.
    n_obs : int
        The sample size, for the ensemble's prior and for BIC.
    gamma0 : dict, or one value for each optional parameter, optional
        The values at which they are fixed; 0 by default.
    nested : bool
        Whether each optional term needs all those listed before it, as the lags of a series do.
    reference, search, top, loss, rng
        As in `fic`.

    Returns
    -------
    FicResult

    Examples
    --------
    >>> import ficpy
    >>> result = ficpy.fic_from_estimates(
    ...     {"scale": 2.0, "shape": 1.05}, [[0.04, 0.01], [0.01, 0.02]], "scale",
    ...     optional=["shape"], gamma0={"shape": 1}, n_obs=100)
    >>> result.best[["terms", "estimate"]].to_numpy().tolist()
    [[(), 1.975]]
    """
    selection, seed = read_selection(search, top, "fic", loss, None), seed_from(rng)
    require_positive("n_obs", n_obs)
    if not isinstance(estimates, Mapping | pd.Series):
        raise DataError("estimates must be a Series or a dict, so that the parameters have names.")
    estimates = pd.Series(estimates)
    names = _names(estimates.index)
    groups = _groups(optional, names)
    chosen = [name for group in groups.values() for name in group]
    order = [names.index(name) for name in [n for n in names if n not in chosen] + chosen]
    if n_obs <= len(names):
        raise OptionError(f"n_obs is {n_obs}, but it must exceed the {len(names)} parameters.")

    origin = np.append(np.zeros(len(names) - len(chosen)), _null_values(gamma0, chosen))
    root = _information_root(covariance, estimates.index, order)
    departure = finite_floats(estimates, "estimates")[order] - origin
    design = design_from_information(root, departure, [names[i] for i in order], groups, nested)
    fit, notes = fit_design(design, Given(LINKS["identity"], float(n_obs)), None)
    fit = replace(fit, basis=replace(fit.basis, origin=origin))
    reference = read_reference(reference, "fic", design, fit)
    study = Study(
        design=design,
        fit=fit,
        reference=reference,
        seed=seed,
        given_seed=given_seed(rng),
        notes=tuple(notes),
    )
    return focused(study, focus, selection)


def fic_from_model(model: Any, focus: FocusLike, **options: Any) -> FicResult:
    """`fic_from_estimates` for a fitted statsmodels result, lifelines fitter or R model.

    Parameters
    ----------
    model : object
        The wide fit. An R model is an rpy2 object that has ``coef`` and ``vcov``. Where lifelines
        names a parameter by a pair, write ``"rho_:Intercept"``.
    focus : str or Focus, or a list or dict of them
    **options
        As in `fic_from_estimates`; ``optional`` is required, and ``n_obs`` is read from the model.

    Returns
    -------
    FicResult
    """
    names: Any
    if bridge.is_r_object(model):
        with r_errors():
            names, values, covariance, n_obs = bridge.model_estimates(model)
    elif hasattr(model, "cov_params"):
        values, covariance, n_obs = model.params, model.cov_params(), len(model.model.endog)
        names = getattr(model, "param_names", None) or model.model.data.param_names
        names = values.index if isinstance(values, pd.Series) else names
    elif hasattr(model, "variance_matrix_"):
        values, covariance, n_obs = model.params_, model.variance_matrix_, len(model.event_observed)
        names = values.index if isinstance(values, pd.Series) else covariance.index
    else:
        raise DataError(
            f"A {type(model).__name__} is not a fitted statsmodels, lifelines or R model. Fit it "
            "first, or pass its numbers to fic_from_estimates."
        )
    estimates = pd.Series(np.asarray(values), index=_names(pd.Index(names)))
    return fic_from_estimates(
        estimates, np.asarray(covariance), focus, **{"n_obs": n_obs, **options}
    )


def _names(index: pd.Index) -> list[str]:
    names = [":".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in index]
    if len(set(names)) < len(names):
        raise DataError(f"The parameters need distinct names, but are {listing(names)}.")
    return names


def _groups(optional: Any, names: list[str]) -> dict[str, list[str]]:
    if not isinstance(optional, Mapping):
        optional = {name: name for name in ([optional] if isinstance(optional, str) else optional)}
    groups = {
        str(label): [members] if isinstance(members, str) else list(members)
        for label, members in optional.items()
    }
    chosen = [name for group in groups.values() for name in group]
    if unknown := [name for name in chosen if name not in names]:
        raise OptionError(
            f"The model has no parameter {unknown[0]!r}.{suggestion(str(unknown[0]), names)} "
            f"It has {listing(names, 20)}."
        )
    if not groups or not all(groups.values()) or len(set(chosen)) < len(chosen):
        raise OptionError("optional must name at least one parameter, and each only once.")
    return groups


def _null_values(gamma0: Any, chosen: list[str]) -> Floats:
    if isinstance(gamma0, Mapping | pd.Series):
        if unknown := [name for name in gamma0.keys() if name not in chosen]:  # noqa: SIM118
            raise OptionError(f"gamma0 names {listing(unknown)}, which is not optional.")
        gamma0 = [gamma0.get(name, 0.0) for name in chosen]
    values = finite_floats(0.0 if gamma0 is None else gamma0, "gamma0", OptionError)
    if values.shape not in ((), (len(chosen),)):
        raise OptionError(f"gamma0 needs one value for each of {listing(chosen)}.")
    return np.broadcast_to(values, len(chosen))


def _information_root(covariance: Any, index: pd.Index, order: list[int]) -> Floats:
    if isinstance(covariance, pd.DataFrame) and set(covariance.index) == set(
        covariance.columns
    ) == set(index):
        covariance = covariance.loc[index, index]
    matrix = finite_floats(covariance, "covariance")
    if matrix.shape != (len(index), len(index)):
        raise DataError(f"covariance has shape {matrix.shape} for {len(index)} parameters.")
    with np.errstate(all="ignore"):
        sd = np.sqrt(np.diag(matrix))
        correlation = (matrix / np.outer(sd, sd))[np.ix_(order, order)]
    is_symmetric = np.all(np.abs(correlation - correlation.T) < 1e-5)
    if not is_symmetric or np.linalg.eigvalsh(correlation)[0] < 1e-13:
        raise NotIdentifiedError(
            "The covariance is not symmetric and positive definite. Check that the wide model "
            "converged, and that it has no redundant parameter."
        )
    return np.asarray(np.linalg.inv(np.linalg.cholesky(correlation)) / sd[order], dtype=float)
