"""Rank-one updates of the criterion, for every column at once."""

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.criterion import Criterion


class ColumnUpdates:
    def __init__(self, criterion: Criterion) -> None:
        self.criterion = criterion
        self._norms = np.einsum("ij,ij->j", criterion.Z, criterion.Z)
        self._score_norms = np.einsum("jh,jh->j", criterion.scores, criterion.scores)
        self._products = np.empty((0, criterion.Z.shape[1]))

    def scores(self, columns: Ints) -> tuple[float, Floats]:
        """The score of these columns, and of adding each other one (infinite if it cannot be)."""
        criterion = self.criterion
        Z, responses = criterion.Z, criterion.responses
        basis, root = np.linalg.qr(Z[:, columns])
        influence = np.linalg.solve(root.T, criterion.omega[:, columns].T).T
        projected = basis.T @ responses
        misses = criterion.targets - influence @ projected
        v, misfit = np.sum(influence**2), np.sum(misses**2)
        own = float(criterion.score(v, misfit))
        if len(columns) >= criterion.max_columns:
            return own, np.full(Z.shape[1], np.inf)

        # Each column's residual on the subset enters only through these few products with Z.
        k, n_points = len(columns), len(misses)
        left = responses - basis @ projected
        shared = (projected @ projected.T) @ basis.T - 2 * projected @ responses.T
        probes = np.vstack([basis.T, shared, misses @ left.T, influence @ basis.T])
        products = np.matmul(probes, Z, out=self._workspace(len(probes)))
        along, shared, pull, explained = np.split(products, [k, 2 * k, 2 * k + n_points])
        norms = self._norms - np.einsum("kj,kj->j", along, along)
        score_norms = self._score_norms + np.einsum("kj,kj->j", along, shared)
        usable = norms > 1e-9 * self._norms
        omega = criterion.omega - explained
        step = omega / np.where(usable, norms, np.inf)
        new_misfit = misfit + np.sum(step * (step * score_norms - 2 * pull), axis=0)
        scores = criterion.score(v + np.sum(step * omega, axis=0), np.maximum(new_misfit, 0))
        return own, np.where(usable, scores, np.inf)

    def _workspace(self, n_rows: int) -> Floats:
        """Reused, as fresh memory of this size costs more than the product that fills it."""
        if n_rows > len(self._products):
            self._products = np.empty((2 * n_rows, self._products.shape[1]))
        return self._products[:n_rows]
