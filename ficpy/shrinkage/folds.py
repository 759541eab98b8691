"""Assign rows to the folds of a cross-validation."""

import numpy as np
from numpy.typing import ArrayLike

from ficpy._arrays import Bools, Floats, Ints, require_length
from ficpy._options import require_count
from ficpy.errors import DataError, OptionError
from ficpy.shrinkage.families import BINOMIAL, GAUSSIAN
from ficpy.shrinkage.problem import Problem, number_labels

Seed = np.random.Generator | np.random.SeedSequence | int | None

_MIN_TRAINING = 2  # Rows, and events and non-events, that must remain when a fold is held out.


def assign_folds(problem: Problem, folds: int | ArrayLike = 10, *, rng: Seed = None) -> Ints:
    """Number the fold of each of the problem's rows, from 0.

    Parameters
    ----------
    folds : int or array of shape (n,)
        One label per row of the user's data, or a count. Counted folds are random, equal in size
        to within one row, and stratified by the response unless it is gaussian.
    rng : Generator or int, optional
        Without it, the same problem always gets the same folds.
    """
    if np.ndim(folds) == 0:
        require_count("folds", folds, 2)
        numbers = _deal(problem, int(np.asarray(folds)), rng)
    else:
        labels = np.asarray(folds)
        require_length(labels, "folds", len(problem.used_rows), "row")
        labels = labels[problem.used_rows]
        if any(label is None or label != label for label in labels.tolist()):
            raise DataError("folds has a missing label. Give every row a fold.")
        numbers = number_labels(labels)
        if not numbers.any():
            raise OptionError("folds puts every row in the same fold. Use at least two labels.")
    _check_training_sets(problem, numbers)
    return numbers


def training_rows(folds: Ints) -> Bools:
    """One mask per fold, of the rows outside it."""
    return folds != np.arange(folds.max() + 1)[:, None]


def _deal(problem: Problem, count: int, rng: Seed) -> Ints:
    if count > problem.n_rows:
        raise OptionError(
            f"{problem.n_rows} rows cannot fill {count} folds. Use at most folds={problem.n_rows}."
        )
    try:
        generator = np.random.default_rng(0 if rng is None else rng)
    except (TypeError, ValueError) as cause:
        raise OptionError(f"rng must be a seed or a numpy Generator, not {rng!r}.") from cause
    order = generator.permutation(problem.n_rows)
    if problem.family.code != GAUSSIAN:
        order = order[np.argsort(problem.y[order], kind="stable")]
    numbers = np.empty(problem.n_rows, np.int64)
    numbers[order] = np.arange(problem.n_rows) % count
    return numbers


def _check_training_sets(problem: Problem, folds: Ints) -> None:
    needed = {"rows": np.ones(problem.n_rows)}
    if problem.family.code != GAUSSIAN:
        needed["events"] = _count(problem.y, problem.weights)
    if problem.family.code == BINOMIAL:
        needed["non-events"] = _count(1 - problem.y, problem.weights)
    for what, counts in needed.items():
        total = counts.sum()
        left = total - np.bincount(folds, counts).max()
        if left < _MIN_TRAINING:
            raise DataError(
                f"These data cannot be cross-validated in {folds.max() + 1} folds: of {total:g} "
                f"{what}, holding out one fold leaves {left:g}, and a fit needs {_MIN_TRAINING}. "
                f"Use folds that spread the {what} more thinly, or choose lambda by BIC."
            )


def _count(amount: Floats, weights: Floats) -> Floats:
    """Events per row. A row that has any counts for at least one, however small its weight."""
    return np.where(amount > 0, np.maximum(np.round(amount * weights), 1.0), 0.0)
