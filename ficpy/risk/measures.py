"""How far a fit is from the best prediction, when the truth is known (Claeskens, 5.2 and 5.3)."""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.risk.columns import Columns
from ficpy.risk.searches import MAX_DEPENDENT_SUBSET_COLUMNS as _SHORTLIST
from ficpy.risk.searches import best_subset_steps, is_searchable, stepwise_steps


@dataclass(frozen=True, eq=False, kw_only=True)
class BestSubset:
    """The fixed subset whose least-squares fit has the least risk."""

    columns: Ints
    risk: float
    is_exact: bool
    """False if the columns were too many to search; `risk` is then an upper bound."""


def excess_risk(coefficients: Floats, truth: Floats, second_moments: Floats) -> float:
    """L(coefficients) - L(truth) at a random new row. An estimator is persistent if it tends to 0.

    `second_moments` is E[x x'], with a row and a column for any intercept.
    """
    error = coefficients - truth
    return float(error @ second_moments @ error)


def subset_risk(X: Floats, mean: Floats, sigma: float) -> float:
    """E |fit - mean|**2 for least squares on all the columns of X, held fixed."""
    coefficients, _, rank, _ = np.linalg.lstsq(X, mean)
    return float(np.sum((mean - X @ coefficients) ** 2) + sigma**2 * rank)


def best_subset(X: Floats, mean: Floats, sigma: float, *, n_protected: int = 0) -> BestSubset:
    """The first `n_protected` columns of X, any intercept among them, are in every subset."""
    basis = np.linalg.qr(X[:, :n_protected]).Q
    Z, left = (a - basis @ (basis.T @ a) for a in (X[:, n_protected:], mean))
    columns, shortlist = Columns.of(Z), np.arange(Z.shape[1])
    if not (is_exact := is_searchable(columns)):
        greedy = stepwise_steps(columns, left, sigma)
        chosen = greedy.used[: greedy.size[-1]]
        rivals = np.argsort(-np.abs(columns.vectors @ left), kind="stable")
        shortlist = np.append(chosen, rivals[~np.isin(rivals, chosen)])[
            : max(_SHORTLIST, len(chosen))
        ]
        columns = Columns.of(Z[:, shortlist])
    if is_searchable(columns):
        # The risk is the noiseless RSS plus sigma**2 for each column: the path's last step.
        shortlist = shortlist[best_subset_steps(columns, left, sigma).coefficients[-1] != 0]
    best = np.append(np.arange(n_protected), n_protected + np.sort(shortlist))
    return BestSubset(columns=best, risk=subset_risk(X[:, best], mean, sigma), is_exact=is_exact)


def efficiency(fitted: Floats, mean: Floats, best: BestSubset) -> float:
    """The loss of any fit over the best subset's risk. Shrinkage can take it below 1.

    The paper's ratio for a selected subset S is ``subset_risk(X[:, S], mean, sigma) / best.risk``.
    """
    return float(np.sum((fitted - mean) ** 2) / best.risk)
