"""A quadratic likelihood, and what is left of it once the protected columns are projected out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import qr, solve_triangular

from ficpy._arrays import Bools, Floats, Ints
from ficpy.core.layout import Layout, Subsets


@dataclass(frozen=True, eq=False, kw_only=True)
class Expansion:
    """The deviance near a point, as ``|response - root @ coefficients|**2``.

    Tall data are compressed to one row more than there are columns; that row holds the wide
    model's residual.
    """

    root: Floats
    response: Floats
    n_obs: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    """``y = Z @ gamma + noise``, with gamma the optional coefficients.

    ``Z'Z`` is their information and ``Z'y`` their score, both times the dispersion.
    """

    Z: Floats
    y: Floats
    n_free: float
    """Observations less protected columns."""
    layout: Layout
    """Of the columns of Z."""
    terms: Ints
    """Where the optional terms stand among all terms."""
    protected: Ints
    optional: Ints
    """Where the protected and the optional columns stand among all coefficients."""
    protected_basis: Floats
    protected_root: Floats
    cross: Floats
    protected_response: Floats

    @classmethod
    def of(cls, expansion: Expansion, layout: Layout, protected_terms: Ints) -> "Experiment":
        terms = np.delete(np.arange(len(layout)), protected_terms)
        protected, optional = layout.columns(protected_terms), layout.columns(terms)
        basis, protected_root = np.linalg.qr(expansion.root[:, protected])
        Z = expansion.root[:, optional]
        cross, protected_response = basis.T @ Z, basis.T @ expansion.response
        Z -= basis @ cross
        return cls(
            Z=Z,
            y=expansion.response - basis @ protected_response,
            n_free=expansion.n_obs - len(protected),
            layout=layout.select(terms),
            terms=terms,
            protected=protected,
            optional=optional,
            protected_basis=basis,
            protected_root=protected_root,
            cross=cross,
            protected_response=protected_response,
        )

    def loadings(self, gradient: Floats) -> tuple[Floats, Floats]:
        """For each row of `gradient`, the narrow model's influence vector and omega.

        The influence vector's squared length is tau**2 over the dispersion. A submodel's focus
        is the narrow model's minus ``omega @ gamma``.
        """
        narrow = gradient[:, self.protected] @ self._protected_inverse
        omega = gradient[:, self.optional]  # A copy by columns, which the product should match.
        return narrow, np.subtract((self.cross.T @ narrow.T).T, omega, out=omega)

    def influence(self, narrow: Floats, w: Floats) -> Floats:
        """What multiplies the expansion's response in the estimate ``narrow model's - w @ y``."""
        return narrow @ self.protected_basis.T - w

    def protected_fit(self, gamma: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """The best protected coefficients when these optional `columns` have `gamma`."""
        left = self.protected_response - gamma @ self.cross[:, columns].T
        return left @ self._protected_inverse.T

    def coefficients(self, gamma: Floats) -> Floats:
        """All coefficients, the protected ones fitted for this `gamma`."""
        full = np.empty(len(self.protected) + len(self.optional))
        full[self.protected], full[self.optional] = self.protected_fit(gamma), gamma
        return full

    def all_columns(self, subsets: Subsets) -> tuple[Ints, Bools]:
        """The coefficients that the subsets use, protected ones first, and which each one has."""
        columns, member = subsets.by_column(self.layout)
        always = np.ones((len(member), len(self.protected)), dtype=bool)
        return np.concatenate([self.protected, self.optional[columns]]), np.hstack([always, member])

    def fit_subsets(self, subsets: Subsets, y: Floats) -> tuple[Ints, Floats]:
        """The columns of Z that the subsets use, and each one's least-squares fit to `y`."""
        from ficpy.core.subset_solver import solve_subsets

        columns, member = subsets.by_column(self.layout)
        Z = self.Z[:, columns]
        return columns, solve_subsets(Z.T @ Z, (y @ Z)[:, None], member)[0][:, :, 0]

    def wide_influence(self, omega: Floats) -> Floats:
        """The rows w with ``w @ y = omega @ gamma_hat``. Z must have full column rank."""
        basis, root = self._wide_factors
        return solve_triangular(root, omega.T, trans="T", check_finite=False).T @ basis.T

    @cached_property
    def row_products(self) -> Floats:
        return self.Z @ self.Z.T

    @cached_property
    def _wide_factors(self) -> tuple[Floats, Floats]:
        basis, root = qr(self.Z, mode="economic", check_finite=False)
        return basis, root

    @cached_property
    def _protected_inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.protected_root), dtype=float)
