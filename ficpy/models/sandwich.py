"""Robust and clustered covariances, with the small-sample factors of R's sandwich package."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ficpy._arrays import Floats, Ints
from ficpy.core.compression import compress
from ficpy.models.fit import Fit

_LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
COV_TYPES = ("model", "robust", *_LEVERAGE_POWERS, "cluster")


@dataclass(frozen=True, eq=False)
class Sandwich:
    kind: str
    clusters: Ints | None = None

    @property
    def n_clusters(self) -> int:
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    def meat_root(self, fit: Fit, matrix: Floats, coefficients: Floats) -> Floats:
        """Rows whose cross-products estimate the covariance of the score."""
        scores, leverage_weights = fit.model.row_scores(matrix, coefficients)
        n_rows, n_columns = scores.shape
        if fit.wide is not None and leverage_weights is not None:
            if power := _LEVERAGE_POWERS.get(self.kind):
                solved = matrix @ np.linalg.pinv(fit.expansion.root)
                leverage = leverage_weights * np.einsum("ij,ij->i", solved, solved)
                # A row that decides its own fit has no residual to inflate.
                scores *= np.where(leverage < 1 - 1e-9, 1 - leverage, 1.0)[:, None] ** -power
            elif self.kind == "HC1" or (self.kind == "cluster" and fit.model.is_quadratic):
                scores *= np.sqrt((n_rows - (self.kind == "cluster")) / max(1, n_rows - n_columns))
        if self.clusters is not None:
            count = self.n_clusters
            totals = (
                sparse.csr_array((np.ones(n_rows), (self.clusters, np.arange(n_rows)))) @ scores
            )
            # As R's coxph does, a model with no leverages gets no small-sample factor.
            scores = totals * (1.0 if leverage_weights is None else np.sqrt(count / (count - 1)))
        return compress(len(scores), n_columns, lambda rows: scores[rows])
