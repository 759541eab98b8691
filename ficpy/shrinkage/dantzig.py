"""The Dantzig selector (Candes and Tao 2007) as a sequence of warm-started linear programmes."""

import highspy
import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._progress import with_progress
from ficpy.shrinkage.bases import orthonormal_span
from ficpy.shrinkage.problem import Problem

_TOLERANCE = 1e-9
_BATCH = 10  # Columns admitted at a time.


def trace_dantzig(problem: Problem, factors: Floats, lambdas: Floats) -> Floats:
    """Coefficients of `Problem.columns` by lambda, NaN where the programme was not solved."""
    factors, root = np.append(0.0, factors), np.sqrt(problem.shares)
    shrunk = factors > 0
    free, penalized = problem.columns[~shrunk] * root, problem.columns[shrunk] * root
    response = problem.y - problem.offset
    mean = problem.intercept * (problem.shares @ response)
    response = (response - mean) * root

    # Unpenalised columns must be orthogonal to the residual, so project them out.
    basis = orthonormal_span(free)
    residual = response - response @ basis.T @ basis
    unit = float(np.linalg.norm(residual)) or 1.0  # HiGHS's tolerances are absolute.
    columns = (penalized - penalized @ basis.T @ basis) / factors[shrunk, None]
    programme = _Programme(columns, residual / unit)
    bounds = with_progress(lambdas / unit, "Penalised path", len(lambdas))
    slopes = np.array([programme.solve(bound) for bound in bounds])

    coef = np.empty((len(lambdas), len(factors)))
    coef[:, shrunk] = slopes * unit / factors[shrunk]
    coef[:, ~shrunk] = (response - coef[:, shrunk] @ penalized) @ np.linalg.pinv(free, rtol=1e-7)
    coef[:, 0] += mean
    return coef


class _Programme:
    """Minimise the sum of |b| subject to ``|columns @ (response - b @ columns)| <= bound``.

    The full programme has p² entries. HiGHS holds only the members' constraints and variables;
    others join when the solution breaks their constraint, or its dual shows that they would help.
    """

    def __init__(self, columns: Floats, response: Floats) -> None:
        self.columns, self.response = columns, response
        self.members = np.empty(0, np.int64)
        self.highs = highspy.Highs()
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("presolve", "off")
        self.highs.setOptionValue("primal_feasibility_tolerance", _TOLERANCE)
        self.highs.setOptionValue("dual_feasibility_tolerance", _TOLERANCE)
        self.highs.setOptionValue("small_matrix_value", 1e-12)

    def solve(self, bound: float) -> Floats:
        coef = np.zeros(len(self.columns))
        while True:
            held = self.columns[self.members]
            dual = np.zeros(len(held))
            if len(held):
                products, rows = held @ self.response, np.arange(len(held), dtype=np.int32)
                self.highs.changeRowsBounds(len(held), rows, products - bound, products + bound)
                self.highs.run()
                if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                    return np.full_like(coef, np.nan)
                solution = self.highs.getSolution()
                parts, dual = np.array(solution.col_value), np.array(solution.row_dual)
                coef[self.members] = parts[0::2] - parts[1::2]
            excess = np.maximum(
                np.abs(self.columns @ (self.response - coef[self.members] @ held)) - bound,
                (np.abs(self.columns @ (dual @ held)) - 1) * max(bound, 1e-3),
            )
            excess[self.members] = 0.0
            violators = np.flatnonzero(excess > _TOLERANCE)
            if not len(violators):
                return np.where(np.abs(coef) > _TOLERANCE * 1e-3, coef, 0.0)
            self._admit(violators[np.argsort(-excess[violators])[:_BATCH]])

    def _admit(self, new: Ints) -> None:
        """Give each new column a constraint, and variables for its positive and negative parts."""
        n_old, n_new = len(self.members), len(new)
        self.members = np.append(self.members, new)
        gram = self.columns[new] @ self.columns[self.members].T
        zeros, ones = np.zeros(2 * n_new), np.ones(2 * n_new)
        rows = _both_signs(gram[:, :n_old].T).T
        self.highs.addRows(n_new, zeros[:n_new], zeros[:n_new], *_packed(rows))
        self.highs.addCols(2 * n_new, ones, zeros, ones * np.inf, *_packed(_both_signs(gram)))


def _both_signs(matrix: Floats) -> Floats:
    """Follow each row by its negative."""
    return np.stack([matrix, -matrix], axis=1).reshape(2 * len(matrix), matrix.shape[1])


def _packed(matrix: Floats) -> tuple[int, np.ndarray, np.ndarray, Floats]:
    """The rows of a dense matrix in HiGHS's sparse format."""
    count, width = matrix.shape
    starts = np.arange(count, dtype=np.int32) * width
    return matrix.size, starts, np.tile(np.arange(width, dtype=np.int32), count), matrix.ravel()
