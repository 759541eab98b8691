"""Sure independence screening (Fan and Lv 2008) and its iterated form (Fan, Samworth, Wu 2009)."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ficpy._arrays import Bools, Floats, Ints, ReadOnlyArrays
from ficpy._options import require_count
from ficpy._text import require_choice
from ficpy.shrinkage.bases import RANK_TOLERANCE, TermBasis, orthonormal_span, orthonormal_terms
from ficpy.shrinkage.families import GAUSSIAN
from ficpy.shrinkage.paths import fit_path
from ficpy.shrinkage.penalties import Penalty, as_penalty
from ficpy.shrinkage.problem import Problem
from ficpy.shrinkage.tracing import unpenalized_fit
from ficpy.shrinkage.tuning import first_minimum, information_criterion

_ROWS_PER_TERM = {"gaussian": 1, "poisson": 2, "binomial": 4, "cox": 4}  # In units of log n.
_NO_INFORMATION = 1e-26


@dataclass(frozen=True, eq=False, kw_only=True)
class Screening(ReadOnlyArrays):
    """The outcome of a screen. Terms are numbered as in `Problem.terms`.

    Attributes
    ----------
    kept : ndarray of int
        The unprotected terms that pass: those carried over, then the last round's, best first.
    columns : ndarray of bool, shape (p,)
        The columns of the kept and the protected terms.
    utility : ndarray of shape (n_terms,)
        The first round's score statistic, on the scale of one degree of freedom. For a single
        gaussian column it is n times the squared partial correlation. NaN for a term that is
        protected, constant, or a repeat of the protected ones.
    rounds : tuple of tuple of int
        The candidate terms of each round; the last is `kept`.
    """

    kept: Ints
    columns: Bools
    utility: Floats
    rounds: tuple[tuple[int, ...], ...]


def screen_size(problem: Problem) -> int:
    """The default number of terms: n / log n; half for poisson, a quarter for binomial and Cox."""
    rows_per_term = _ROWS_PER_TERM[problem.family.name] * math.log(problem.n_rows)
    return max(int(problem.n_rows / rows_per_term), 1)


def screen_terms(
    problem: Problem,
    *,
    size: int | None = None,
    iterate: bool = False,
    penalty: Penalty | str = "scad",
    criterion: str = "ebic",
    max_rounds: int = 10,
) -> Screening:
    """Keep the `size` terms that add most to the protected ones.

    Terms are ranked by the score test for adding them one at a time. That is free of units and of
    a factor's coding, and needs no fit that separation could break. For a gaussian response it
    orders columns as the fall in the residual sum of squares does. A term that is constant, or
    that repeats the protected ones, is never kept.

    With `iterate`, the first round takes two thirds of `size`. The `penalty`, tuned by
    `criterion` ("bic" or "ebic"), then selects among the candidates, filling one to two thirds of
    the places where its path allows. The free places go to the terms that add most to those
    selected, which finds a term that matters only jointly. This repeats until a set of candidates
    recurs, or for `max_rounds`.
    """
    size = screen_size(problem) if size is None else size
    require_count("size", size, 1)
    require_count("max_rounds", max_rounds, 2)
    require_choice("criterion", criterion, ("bic", "ebic"))
    penalty = as_penalty(penalty)
    basis = orthonormal_terms(problem, np.ones(problem.n_columns))

    base_eta = unpenalized_fit(problem, np.where(problem.protected, 0.0, 1.0))
    utility = _utility(problem, basis, problem.protected, base_eta)
    rounds = [_best(utility, _two_thirds(size) if iterate else size)]
    while iterate and rounds[-1] and len(rounds) < max_rounds:
        selected, eta = _select(problem, rounds[-1], size, penalty, criterion)
        gains = _utility(problem, basis, _columns_of(problem, selected), eta)
        rounds.append(selected + _best(gains, size - len(selected)))
        if set(rounds[-1]) in map(set, rounds[:-1]):
            break
    return Screening(
        kept=np.array(rounds[-1], dtype=np.int64),
        columns=_columns_of(problem, rounds[-1]),
        utility=utility,
        rounds=tuple(rounds),
    )


def _two_thirds(size: int) -> int:
    return max(2 * size // 3, 1)


def _columns_of(problem: Problem, terms: tuple[int, ...]) -> Bools:
    return problem.protected | np.isin(problem.terms, terms)


def _best(utility: Floats, count: int) -> tuple[int, ...]:
    ranked = np.argsort(-utility, kind="stable")[:count]  # NaN sorts last.
    return tuple(ranked[~np.isnan(utility[ranked])].tolist())


def _select(
    problem: Problem, candidates: tuple[int, ...], size: int, penalty: Penalty, criterion: str
) -> tuple[tuple[int, ...], Floats]:
    """The candidates that a tuned penalised fit uses, and that fit's linear predictor."""
    chosen = _columns_of(problem, candidates)
    reduced = problem.take_columns(chosen)
    path = fit_path(reduced, replace(penalty, factors=penalty.column_factors(problem)[chosen]))
    n_candidates = int(np.count_nonzero(~problem.protected))
    values = information_criterion(reduced, path, criterion, n_candidates=n_candidates)
    used = (path.coef != 0) @ (problem.terms[chosen, None] == candidates)  # Lambdas by candidates.

    # Carrying too few terms repeats the round before; too many leaves no room for a newcomer.
    counts = used.sum(axis=1)
    excess = np.abs(counts - np.clip(counts, size // 3, _two_thirds(size)))
    nearest = excess == excess[np.isfinite(values)].min(initial=len(candidates) + size)
    best = first_minimum(np.where(nearest, values, np.nan))
    eta = reduced.to_standard(path.intercept, path.coef)[best] @ reduced.columns + problem.offset
    return tuple(compress(candidates, used[best])), eta


def _utility(problem: Problem, basis: TermBasis, given: Bools, eta: Floats) -> Floats:
    """Each term's score statistic beside the `given` columns; NaN if it adds no new direction."""
    held = problem.columns[np.append(True, given)]
    columns, residual = problem.whiten(np.vstack([held, basis.columns]), eta)
    squares = np.einsum("ji,ji->j", columns, columns)
    # All that is left of a column that only tells strata apart is rounding error.
    columns[squares < _NO_INFORMATION] = 0.0
    span, columns = orthonormal_span(columns[: len(held)]), columns[len(held) :]
    floors = RANK_TOLERANCE**2 * squares[len(held) :]
    residual -= residual @ span.T @ span
    if problem.family.code == GAUSSIAN:
        residual /= np.linalg.norm(residual) or 1.0
    residual *= math.sqrt(problem.sample_size)

    columns -= columns @ span.T @ span
    squares = np.einsum("ji,ji->j", columns, columns)
    single = (columns @ residual) ** 2 / np.where(squares > floors, squares, np.nan)
    utility = single[basis.starts[:-1]]
    for term in basis.rotations:
        rows = slice(basis.starts[term], basis.starts[term + 1])
        _, singular, directions = np.linalg.svd(columns[rows], full_matrices=False)
        directions = directions[singular**2 > floors[rows].max()]
        utility[term] = _on_one_degree(np.sum((directions @ residual) ** 2), len(directions))
    return utility[1:]


def _on_one_degree(statistic: float, df: int) -> float:
    """The chi-square with one degree of freedom and the same tail, so size gives no advantage."""
    from scipy import special

    if df <= 1:
        return statistic if df else math.nan
    tail = special.chdtrc(df, statistic)
    if tail > 1e-280:
        return float(special.ndtri(tail / 2) ** 2)
    # The tail underflows, so use the leading terms of its expansion.
    shape, half = df / 2 - 1, statistic / 2
    log_tail = shape * math.log(half) - half - math.lgamma(df / 2) - math.log1p(-shape / half)
    return float(special.ndtri_exp(log_tail - math.log(2)) ** 2)
