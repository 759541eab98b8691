"""Transductive regression: predictions made for the given new rows alone (Claeskens, 5.4).

Both estimators standardise the columns over all rows, centre y, and give each new row a
pseudo-target: the mean of nearby responses under Gaussian weights. Their two costs, of missing
one response and one pseudo-target, are the paper's lambda_1 / n and lambda_2 / n_0. By default
they are chosen by five-fold cross-validation, with the held-out rows as the new ones.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from ficpy._arrays import Floats
from ficpy._options import require_positive
from ficpy._text import require_choice
from ficpy.errors import DataError, LimitError

MAX_ROWS = 4000
_TUNING_ROWS = 200
_FOLDS = 5
_COSTS = [(c, c * share) for c, share in product(np.geomspace(0.01, 100, 7), (0.01, 0.1, 1.0))]
_WIDTHS = np.geomspace(0.02, 5, 9)  # Squared, over the typical squared distance.

# From a similarity of all rows, their targets and their costs, to the fit at all rows.
Solver = Callable[[Floats, Floats, Floats], Floats]


def local_transductive(
    X: Floats,
    y: Floats,
    X_new: Floats,
    *,
    kernel: str = "linear",
    costs: tuple[float, float] | None = None,
    rng: int | np.random.Generator = 0,
) -> Floats:
    """At `X_new`, the h that minimises ``|h|_K**2 + sum(cost * (h(x) - target)**2)``.

    The kernel is "linear", x'x over the number of columns, or "gaussian".
    """
    require_choice("kernel", kernel, ("linear", "gaussian"))
    inner, distances = _geometry(X, y, X_new)
    similarity = inner if kernel == "linear" else np.exp(-distances)
    return _predict(_kernel_ridge, similarity, distances, y, costs, rng)


def regularised_transductive(
    X: Floats,
    y: Floats,
    X_new: Floats,
    *,
    costs: tuple[float, float] | None = None,
    rng: int | np.random.Generator = 0,
) -> Floats:
    """At `X_new`, the h that minimises ``h'Qh + sum(cost * (h - target)**2)``.

    Q is the Laplacian of the rows' Gaussian similarities, over their mean degree.
    """
    distances = _geometry(X, y, X_new)[1]
    return _predict(_graph_ridge, np.exp(-4 * distances), distances, y, costs, rng)


def pseudo_targets(distances: Floats, y: Floats) -> Floats:
    """For the rows after those of y. The width has the least leave-one-out error."""
    n = len(y)

    def smoothed(block: Floats, width: float) -> Floats:
        weights = np.exp((block.min(axis=1, keepdims=True) - block) / width)
        return weights @ y / weights.sum(axis=1)

    others = distances[:n, :n] + np.diag(np.full(n, np.inf))
    width = min(_WIDTHS, key=lambda width: np.sum((smoothed(others, width) - y) ** 2))
    return smoothed(distances[n:, :n], width)


def _geometry(X: Floats, y: Floats, X_new: Floats) -> tuple[Floats, Floats]:
    """Mean products of all rows, and their squared distances over the mean one."""
    if X.ndim != 2 or X_new.shape[1:] != X.shape[1:] or y.shape != (len(X),) or len(y) < 3:
        raise DataError(
            f"X {X.shape}, y {y.shape} and X_new {X_new.shape} do not fit together. Give at "
            "least 3 rows with a response each, and new rows with the same columns."
        )
    if len(X) + len(X_new) > MAX_ROWS:
        raise LimitError(
            f"Transductive regression takes at most {MAX_ROWS:,} rows, old and new together, not "
            f"{len(X) + len(X_new):,}. Use a sample of them."
        )
    rows = np.vstack([X, X_new])
    varies = np.ptp(rows, axis=0) > 0
    rows = (rows - X.mean(axis=0))[:, varies] / rows.std(axis=0)[varies]
    inner = rows @ rows.T / max(rows.shape[1], 1)
    return inner, np.maximum(np.add.outer(np.diag(inner), np.diag(inner)) / 2 - inner, 0)


def _kernel_ridge(kernel: Floats, targets: Floats, costs: Floats) -> Floats:
    return kernel @ np.linalg.solve(kernel + np.diag(1 / costs), targets)


def _graph_ridge(similarity: Floats, targets: Floats, costs: Floats) -> Floats:
    laplacian = np.diag(similarity.sum(axis=1)) - similarity
    laplacian /= np.diag(laplacian).mean() or 1.0
    return np.asarray(np.linalg.solve(laplacian + np.diag(costs), costs * targets), dtype=float)


def _fits(
    solve: Solver, similarity: Floats, distances: Floats, y: Floats, grid: list[tuple[float, float]]
) -> Floats:
    """At the rows after those of y, for each pair of costs."""
    targets, counts = np.append(y, pseudo_targets(distances, y)), [len(y), len(distances) - len(y)]
    fits = [solve(similarity, targets - y.mean(), np.repeat(pair, counts)) for pair in grid]
    return y.mean() + np.array(fits)[:, len(y) :]


def _predict(
    solve: Solver,
    similarity: Floats,
    distances: Floats,
    y: Floats,
    costs: tuple[float, float] | None,
    rng: int | np.random.Generator,
) -> Floats:
    if costs is None:
        rows = np.random.default_rng(rng).permutation(len(y))[:_TUNING_ROWS]
        errors = np.zeros(len(_COSTS))
        for held in np.array_split(rows, min(_FOLDS, len(rows))):
            kept = np.setdiff1d(rows, held)
            block = np.ix_(*[np.append(kept, held)] * 2)
            fits = _fits(solve, similarity[block], distances[block], y[kept], _COSTS)
            errors += np.sum((fits - y[held]) ** 2, axis=1)
        costs = _COSTS[int(np.argmin(errors))]
    for cost in costs:
        require_positive("Each of costs", cost)
    return _fits(solve, similarity, distances, y, [costs])[0]
