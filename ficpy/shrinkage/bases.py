"""Penalties that the solver meets in another basis: the group lasso, and ridge on wide data."""

from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.shrinkage.problem import Problem
from ficpy.shrinkage.tracing import trace_in_basis

RANK_TOLERANCE = 1e-7  # Singular values this far below the largest count as zero.


@dataclass(frozen=True, eq=False, kw_only=True)
class TermBasis:
    """The rows of `Problem.columns`, made orthonormal within each term.

    Term t is ``columns[starts[t]:starts[t + 1]]``; the intercept is term 0. A term of r
    independent columns keeps r rows, and a constant term one row of zeros.
    """

    columns: Floats
    starts: Ints
    factors: Floats  # By term, including the square root of its rank.
    members: list[Ints]  # By term, its rows in `Problem.columns`.
    rotations: dict[int, Floats]  # For each term of several columns, new rows from old.


def orthonormal_terms(problem: Problem, factors: Floats) -> TermBasis:
    terms = np.append(0, problem.terms + 1)
    sizes = np.bincount(terms)
    members = np.split(np.argsort(terms, kind="stable"), np.cumsum(sizes)[:-1])
    blocks = [problem.columns[rows] for rows in members]
    rotations, root = {}, np.sqrt(problem.shares)
    for term in np.flatnonzero(sizes > 1).tolist():
        left, singular, _ = np.linalg.svd(blocks[term] * root, full_matrices=False)
        kept = singular > RANK_TOLERANCE * singular[0]
        rotation = (left[:, kept] / singular[kept]).T if kept.any() else np.zeros((1, sizes[term]))
        rotations[term] = rotation * blocks[term].any(axis=1)
        blocks[term] = rotation @ blocks[term]
    ranks = np.array([len(block) for block in blocks])
    return TermBasis(
        columns=np.vstack(blocks),
        starts=np.append(0, np.cumsum(ranks)),
        factors=np.bincount(terms, np.append(0.0, factors)) / sizes * np.sqrt(ranks),
        members=members,
        rotations=rotations,
    )


def trace_group_lasso(problem: Problem, factors: Floats, shapes: Floats) -> Floats:
    basis = orthonormal_terms(problem, factors)
    rotated = trace_in_basis(problem, basis.columns, basis.starts, basis.factors, shapes)
    coef = np.empty((len(shapes), len(problem.columns)))
    for term, rows in enumerate(basis.members):
        block = rotated[:, basis.starts[term] : basis.starts[term + 1]]
        coef[:, rows] = block @ basis.rotations[term] if term in basis.rotations else block
    return coef


def trace_wide_ridge(problem: Problem, factors: Floats, shapes: Floats) -> Floats:
    """Ridge coefficients lie in the span of the rows, so n principal components carry the fit."""
    factors = np.append(0.0, factors)
    shrunk = factors > 0
    n_free, root = np.count_nonzero(~shrunk), np.sqrt(problem.shares)
    stretch = 1 / np.sqrt(factors[shrunk])[:, None]
    block = problem.columns[shrunk] * stretch * root
    spectrum, vectors = np.linalg.eigh(block.T @ block)
    kept = spectrum > 1e-12 * spectrum[-1]  # Smaller eigenvalues are rounding error.
    singular, vectors = np.sqrt(spectrum[kept]), vectors[:, kept]

    columns = np.vstack([problem.columns[~shrunk], (vectors * singular).T / root])
    unit_factors = (np.arange(len(columns)) >= n_free).astype(np.float64)
    rotated = trace_in_basis(problem, columns, np.arange(len(columns) + 1), unit_factors, shapes)
    coef = np.empty((len(shapes), len(factors)))
    coef[:, ~shrunk] = rotated[:, :n_free]
    coef[:, shrunk] = (rotated[:, n_free:] / singular) @ vectors.T @ block.T * stretch.T
    return coef


def orthonormal_span(matrix: Floats) -> Floats:
    """Orthonormal rows that span the rows of `matrix`."""
    _, singular, right = np.linalg.svd(matrix, full_matrices=False)
    return right[singular > RANK_TOLERANCE * singular.max(initial=0.0)]
