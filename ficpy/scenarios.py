"""Scenarios for `ficpy.simulate`. A scenario is any function from a Generator to a `Replicate`."""

from typing import Any

import numpy as np
import pandas as pd

from ficpy._options import require_count, require_positive
from ficpy.api.focused import fic
from ficpy.design.formula import variables
from ficpy.design.syntax import parse
from ficpy.design.table import Table
from ficpy.errors import OptionError
from ficpy.experiments.replicates import LinearTruth, Replicate, Scenario
from ficpy.focus import prediction
from ficpy.focus.binding import FocusLike

__all__ = ["LinearTruth", "Replicate", "paper", "resampled"]

_RESPONSE = "simulated response"
_SURV = ("simulated entry", "simulated time", "simulated event")
_MAX_MOMENT_COLUMNS = 2000


def paper(setting: int | str, *, n: int = 25, q: int = 20, signal: float = 1.0) -> Scenario:
    """A setting of Claeskens (2010, section 4), with its three foci redrawn in each replicate.

    Parameters
    ----------
    setting : {1, 2, 3, 4, "dense"}
        Times ``signal / sqrt(n)``, the coefficients are 1, -1/2, 1/3, ... in settings 1 and 2, and
        1, -1, 1, -1, 1, 0, ... in 3 and 4. Settings 2 and 4 have covariates of correlation 0.5.
        "dense" is not the paper's: it draws the coefficients from N(0, 5 / q).
    n, q : int
        Rows and optional terms. The paper has (25, 20), (25, 100) and (100, 20).
    signal : float
        The paper's is 1.

    Returns
    -------
    callable
    """
    if setting not in (1, 2, 3, 4, "dense"):
        raise OptionError(f"setting must be 1, 2, 3, 4 or 'dense', not {setting!r}.")
    require_count("n", n, 4)
    require_count("q", q, 5)
    require_positive("signal", signal)
    place, names = np.arange(q), pd.Index([f"z{j + 1}" for j in range(q)])
    sizes = 1 / (place + 1) if setting in (1, 2) else place < 5
    moments = np.eye(q + 1) if q <= _MAX_MOMENT_COLUMNS else None
    if moments is not None and setting in (2, 4):
        moments[1:, 1:] = (np.eye(q) + 1) / 2

    def draw(rng: np.random.Generator) -> Replicate:
        beta = rng.normal(0, np.sqrt(5 / q), q) if setting == "dense" else (-1.0) ** place * sizes
        beta = beta * signal / np.sqrt(n)
        X = rng.standard_normal((n, q))
        if setting in (2, 4):
            X = (X + rng.standard_normal((n, 1))) / np.sqrt(2)
        points = np.tile(rng.uniform(-1, 1, q), (3, 1))
        points[1, 3:], points[2, :3] = rng.uniform(4, 8, q - 3), rng.uniform(4, 8, 3)
        y = X @ beta + rng.standard_normal(n)
        data = pd.DataFrame(np.column_stack([y, X]), columns=names.insert(0, "y"))
        rows = pd.DataFrame(points, columns=names, index=["mu1", "mu2", "mu3"])
        known = LinearTruth(np.append(0.0, beta), 1.0, moments)
        return Replicate("y ~ (.)", data, prediction(rows), points @ beta, linear_truth=known)

    draw.__name__ = f"setting {setting}, n={n}, q={q}, signal={signal:g}"
    return draw


def resampled(formula: str, data: Any, focus: FocusLike, **options: Any) -> Scenario:
    """Redraw the response of your own data from a fit to them, keeping the covariates.

    The truth is the wide fit where `fic` would take that as its reference, and otherwise the
    ensemble's mean. The first overstates the signal and the second understates it, so try both
    with ``reference=``. A Cox model keeps its fitted baseline, and the data's entry times and
    pattern of censoring.

    Parameters
    ----------
    formula, data, focus, **options
        As in `fic`.

    Returns
    -------
    callable
    """
    result = fic(formula, data, focus, **options)
    study, dispersion = result._study, result.dispersion
    design, model = study.design, study.fit.model
    working = study.fit.wide if study.reference == "wide" else study.posterior().coefficients
    coefficients = study.design_coefficients(np.asarray(working))
    truth = [t.at_dispersion(dispersion).values(coefficients[None])[0] for t in result._targets]
    eta = design.matrix @ coefficients + design.offset

    table = Table(data)
    frame, response = table.frame.loc[design.kept_rows], parse(formula)[0]
    right = formula[formula.index("~", formula.index(response.text) + len(response.text)) :]
    unused = "".join(f" - `{name}`" for name in variables(response, table.positions))
    for name in ("weights", "cluster"):
        if np.ndim(options.get(name, 0)):
            raise OptionError(f"To resample, give {name} as the name of a column.")
    if design.response.trials is not None:
        unused += f" - `{options['weights']}`" if options.get("weights") else ""
        options = options | {"weights": model.sample.weights}
    options = {name: value for name, value in options.items() if name != "reference"}
    known = (
        LinearTruth(coefficients, np.sqrt(dispersion))
        if model.family.is_linear and design.weights is None
        else None
    )

    def resampled_fit(rng: np.random.Generator) -> Replicate:
        y = model.family.draw(eta, dispersion, model.sample, rng)
        if y.ndim == 1:
            columns, left = {_RESPONSE: y}, f"`{_RESPONSE}`"
        else:
            columns = dict(zip(_SURV[-y.shape[1] :], y.T, strict=True))
            left = "Surv(" + ", ".join(f"`{name}`" for name in columns) + ")"
        call = f"{left} {right}{unused}"
        return Replicate(call, frame.assign(**columns), focus, np.hstack(truth), options, known)

    return resampled_fit
