"""Choose lambda. Nothing here fits a model, so it serves any engine's path."""

import math

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy._text import require_choice
from ficpy.errors import NotIdentifiedError, OptionError
from ficpy.shrinkage.families import GAUSSIAN
from ficpy.shrinkage.problem import Problem
from ficpy.shrinkage.results import CrossValidation, Path

_TIE = 1e-10  # SCAD repeats one fit over a range of lambdas, equal but for rounding.
_PERFECT_FIT = 1e-16  # A residual sum of squares below this share of the total is noise.


def held_out_error(problem: Problem, eta: Floats) -> tuple[Floats, Floats]:
    """Mean deviance and its standard error, from held-out linear predictors of shape (m, n)."""
    if problem.risk_sets is not None:
        raise OptionError("A partial likelihood has no error for each row. Use `cross_validate`.")
    shares = problem.shares
    with np.errstate(invalid="ignore", over="ignore"):
        deviance = problem.family.deviance(problem.y, eta)
        error = deviance @ shares
        deviance -= error[:, None]
        return error, np.sqrt(deviance**2 @ shares / (problem.n_rows - 1))


def fold_deviance(problem: Problem, training: Bools, eta: Floats) -> Floats:
    """What the held-out rows add to a Cox deviance (Verweij and van Houwelingen 1993).

    `eta`, of shape (m, n), is the training set's path at every row. Unlike the deviance of the
    held-out rows alone, this stays informative when a fold has few events.
    """
    assert problem.risk_sets is not None
    return problem.deviance(eta) - problem.risk_sets.residual_deviance(
        eta - problem.offset, training
    )


def partial_likelihood_error(
    problem: Problem, folds: Ints, deviances: Floats
) -> tuple[Floats, Floats]:
    """The sum of each `fold_deviance` per unit of weight, and its standard error over folds."""
    sizes = np.bincount(folds, problem.weights)
    error = deviances.sum(axis=0) / sizes.sum()
    variance = sizes @ (deviances / sizes[:, None] - error) ** 2 / sizes.sum()
    return error, np.sqrt(variance / (len(sizes) - 1))


def choose_by_cv(cv: CrossValidation, rule: str = "min") -> int:
    """The index of the lambda of least error, or ("1se") the largest within its standard error."""
    require_choice("rule", rule, ("min", "1se"))
    error = np.where(cv.path.converged, cv.error, np.nan)
    best = first_minimum(error)
    return best if rule == "min" else int(np.argmax(error <= error[best] + cv.std_error[best]))


def choose_by_criterion(problem: Problem, path: Path, criterion: str = "bic") -> int:
    """The index of the lambda with the least `information_criterion`."""
    return first_minimum(information_criterion(problem, path, criterion))


def information_criterion(
    problem: Problem, path: Path, criterion: str = "bic", *, n_candidates: int | None = None
) -> Floats:
    """BIC or extended BIC at each lambda; NaN where that lambda must not be chosen.

    BIC is ``fit + df log n``. The fit is the deviance, or ``n log(RSS / n)`` for a gaussian
    response, so the choice does not depend on its units. "ebic" (Chen and Chen 2008) adds twice
    the log of the number of models of the same size among `n_candidates` columns, by default
    the unprotected ones. Where the columns could fit the rows exactly, both would always prefer
    to, so fits that spend over half of the rows' degrees of freedom are ruled out.
    For Cox, events take the place of rows throughout.
    """
    require_choice("criterion", criterion, ("bic", "ebic"))
    n, n_protected = problem.sample_size, int(problem.protected.sum())
    eta = problem.to_standard(path.intercept, path.coef) @ problem.columns + problem.offset
    fit = problem.deviance(eta)
    if problem.risk_sets is not None:
        n = float(problem.weights @ problem.y)
    if problem.family.code == GAUSSIAN:
        total = np.var(problem.y - problem.offset) * problem.weights.sum()
        fit = n * np.log(np.maximum(fit, _PERFECT_FIT * total) / n)
    df = _degrees_of_freedom(problem, path, eta)
    values = fit + df * math.log(n)

    spent = np.maximum(df - n_protected - problem.intercept, 0.0)
    if criterion == "ebic":
        candidates = problem.n_columns - n_protected if n_candidates is None else n_candidates
        values += [2 * _log_binomial(candidates, min(size, candidates)) for size in spent]
    if problem.is_wide:
        values[spent > max(problem.n_informative - n_protected - problem.intercept, 0) / 2] = np.nan
    return np.where(path.converged, values, np.nan)


def _degrees_of_freedom(problem: Problem, path: Path, eta: Floats) -> Floats:
    """The number of non-zero coefficients or, under a ridge term, the hat matrix's trace."""
    active = np.column_stack([np.full(len(eta), problem.intercept), path.coef != 0])
    df = active.sum(axis=1, dtype=np.float64)
    if path.penalty.alpha == 1:
        return df
    factors = np.append(0.0, path.penalty.column_factors(problem))
    for i in np.flatnonzero(path.converged):
        columns, used = problem.whiten(problem.columns[active[i]], eta[i])[0], factors[active[i]]
        free = used == 0
        basis = np.linalg.qr(columns[free].T).Q
        block = columns[~free] / np.sqrt(used[~free])[:, None]
        block -= block @ basis @ basis.T
        gram = block @ block.T if len(block) < problem.n_rows else block.T @ block
        spectrum = np.linalg.eigvalsh(gram)
        spectrum = spectrum[spectrum > 1e-12 * spectrum.max(initial=0.0)]
        ridge = path.lambdas[i] * (1 - path.penalty.alpha)
        df[i] = free.sum() + np.sum(spectrum / (spectrum + ridge))
    return df


def _log_binomial(total: float, size: float) -> float:
    return math.lgamma(total + 1) - math.lgamma(size + 1) - math.lgamma(total - size + 1)


def first_minimum(values: Floats) -> int:
    """The index of the least finite value. Ties go to the larger lambda."""
    usable = np.isfinite(values)
    if not usable.any():
        raise NotIdentifiedError(
            "No lambda can be chosen: each fit failed to converge, or came too close to fitting "
            "the data exactly. Use larger lambdas or, if the classes separate, the lasso."
        )
    least = values[usable].min()
    return int(np.argmax(usable & (values <= least + _TIE * abs(least))))
