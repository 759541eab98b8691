"""The fixed design of a search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy.core.layout import Layout

_NULL = 1e-9  # A singular value of unit columns that is this small is rounding.


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns of unit length, held as rows so that each is contiguous."""

    vectors: Floats
    """(p, n). Any rotation of the data's rows gives the same search."""
    norms: Floats
    """What each column was divided by."""
    layout: Layout

    @classmethod
    def of(cls, X: Floats, layout: Layout | None = None) -> "Columns":
        """Without a `layout`, each column is a term of its own."""
        vectors = np.array(X.T, dtype=float, order="C")
        norms = np.sqrt(np.einsum("ji,ji->j", vectors, vectors))
        vectors /= np.where(norms > 0, norms, 1)[:, None]
        return cls(
            vectors, norms, Layout(np.arange(len(norms) + 1), {}) if layout is None else layout
        )

    def __len__(self) -> int:
        return len(self.vectors)

    @cached_property
    def svd(self) -> tuple[Floats, Floats, Floats]:
        """U, d and V' with ``vectors = U diag(d) V'``, cut to the rank."""
        left, values, right = np.linalg.svd(self.vectors, full_matrices=False)
        kept = values > _NULL
        return left[:, kept], values[kept], right[kept]

    @cached_property
    def is_orthogonal(self) -> bool:
        count, n_rows = self.vectors.shape
        if count > n_rows or self.layout.parents:
            return False
        return bool(np.abs(self.vectors @ self.vectors.T - np.eye(count)).max() < 1e-8)

    @cached_property
    def term_bases(self) -> Floats:
        """`vectors` with the columns of each term made orthonormal."""
        several = np.flatnonzero(self.layout.widths > 1)
        bases = self.vectors.copy() if several.size else self.vectors
        for term in several:
            block = slice(self.layout.starts[term], self.layout.starts[term + 1])
            bases[block] = np.linalg.qr(bases[block].T).Q.T
        return bases

    @cached_property
    def needs(self) -> Ints:
        """One row (term, parent) for each term that another needs."""
        pairs = [(term, one) for term, parents in self.layout.parents.items() for one in parents]
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)
