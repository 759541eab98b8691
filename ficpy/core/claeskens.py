"""Criterion (7) of Claeskens (2010), with the sign of its penalty term corrected.

In the data's own scale, with ``M`` the information, ``Q`` its inverse and ``a_S`` the vector
``inverse(M_SS) omega_S`` padded with zeros, a submodel fitted under the smooth penalty has bias
``e' gamma``, where ``e = omega - M a_S + pull * a_S`` and ``pull_j = lambda / psi(gamma_j)``.
Its square is estimated by ``(e' gamma_hat)**2 - e' Q e``.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy.core.layout import Subsets
from ficpy.core.objective import Assessment, Objective

_CELLS_PER_BATCH = 2**19


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedCriterion(Objective):
    """Each submodel is scored at its best lambda. The noise in Z has variance 1."""

    Z: Floats
    omega: Floats
    narrow_variance: float
    lambdas: Floats
    gammas: Floats
    """The penalised wide fit at each lambda."""
    epsilon: float
    """In ``psi(gamma) = sqrt(gamma**2 + epsilon)``."""
    full_rank: bool
    """If not, Q is the pseudo-inverse of M's Nystrom approximation from the submodel's columns."""

    @property
    def tie_break(self) -> float:
        return 1e-11 * (self.narrow_variance + float(np.sum(self.omega**2) / np.sum(self.Z**2)))

    def assess(self, subsets: Subsets) -> Assessment:
        from ficpy.core.subset_solver import solve_subsets

        columns, member = subsets.by_column(self.layout)
        information = self.Z[:, columns].T @ self.Z
        variance, squared_bias, lambdas, mean_bias = np.empty((4, len(subsets)))
        width = len(self.lambdas) * len(self.omega) + member.sum(axis=1).max()
        step = max(1, _CELLS_PER_BATCH // (width * self.Z.shape[1]))
        for rows in (slice(start, start + step) for start in range(0, len(member), step)):
            a, singular = solve_subsets(
                information[:, columns], self.omega.T[columns], member[rows]
            )
            a = a.transpose(0, 2, 1)
            root = (
                self._wide_root
                if self.full_rank
                else self._nystrom_root(information, columns, member[rows], singular)
            )
            squares = np.maximum(self.gammas**2 - np.sum(root**2, axis=2)[:, None], 0)
            pull = self.lambdas[:, None] / np.sqrt(squares[:, :, columns] + self.epsilon)
            # Axes: submodel, lambda, pooled point, column.
            e = np.repeat((self.omega - a @ information)[:, None], len(self.lambdas), axis=1)
            e[..., columns] += pull[:, :, None] * a[:, None]
            seen = np.einsum("sklj,kj->skl", e, self.gammas)
            noise = e.reshape(len(e), -1, e.shape[-1]) @ root
            by_lambda = np.sum(seen**2, axis=2) - np.sum(
                noise.reshape(*seen.shape[:2], -1) ** 2, axis=2
            )
            best = np.argmin(np.maximum(by_lambda, 0), axis=1)
            variance[rows] = self.narrow_variance + np.sum(a * self.omega[:, columns], axis=(1, 2))
            squared_bias[rows] = np.where(singular, np.inf, by_lambda[np.arange(len(a)), best])
            lambdas[rows], mean_bias[rows] = (
                self.lambdas[best],
                seen[np.arange(len(a)), best].sum(1),
            )
        return Assessment(
            variance=variance, squared_bias=squared_bias, lambdas=lambdas, mean_bias=mean_bias
        )

    @cached_property
    def _wide_root(self) -> Floats:
        """``Q = root @ root.T``, with a leading axis for the submodels."""
        return np.asarray(np.linalg.inv(np.linalg.qr(self.Z).R)[None], dtype=float)

    def _nystrom_root(
        self, information: Floats, columns: Ints, member: Bools, singular: Bools
    ) -> Floats:
        """The approximation ``M_.S inverse(M_SS) M_S.`` is CC', so its inverse has root C/(C'C)."""
        member = member & ~singular[:, None]
        size = max(1, int(member.sum(axis=1).max()))
        places = np.argsort(~member, axis=1, kind="stable")[:, :size]
        if not places.size:
            return np.zeros((len(member), self.Z.shape[1], 1))
        used = np.take_along_axis(member, places, axis=1)
        rows = information[places] * used[:, :, None]
        padding = np.eye(size) * ~used[:, None]
        own = np.take_along_axis(rows, columns[places][:, None], axis=2) * used[:, None] + padding
        C = np.linalg.solve(np.linalg.cholesky(own), rows)
        return np.asarray(np.linalg.solve(C @ C.mT + padding, C).mT, dtype=float)
