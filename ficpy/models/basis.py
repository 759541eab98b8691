"""Working columns that span the same submodels as the design's, free of units and codings.

Columns are centred and scaled. A term with several columns is orthonormalised, and an
interaction is first made orthogonal to its parts. Redundant columns are left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from ficpy._arrays import Bools, Floats, Ints
from ficpy.core.layout import Layout
from ficpy.models.family import Sample

_COLLINEAR = 1e-6  # Searches square this, so it must stay well above 1e-8.
_ROUNDING = 2e-14


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis:
    center: Floats
    constant: Floats
    """The design coefficients that add 1 to every row; zeros if there are none."""
    transform: sparse.csr_array
    """``working columns = (design columns - center) @ transform``."""
    layout: Layout
    terms: Ints
    """The design terms that keep a column."""
    kept: Bools
    """The design columns that are kept."""
    twins: dict[int, tuple[int, ...]]
    """For each column left out, the columns that it depends on (none if it is constant)."""
    origin: Floats | float = 0.0
    """The design coefficients that working ones of zero stand for."""

    def working_rows(self, rows: Floats) -> Floats:
        return (rows - self.center) @ self.transform

    def working_gradient(self, gradient: Floats) -> Floats:
        """From a gradient in the design's coefficients."""
        return (gradient - np.outer(gradient @ self.constant, self.center)) @ self.transform

    def design_coefficients(self, working: Floats) -> Floats:
        slopes = working @ self.transform.T
        return slopes - np.multiply.outer(slopes @ self.center, self.constant) + self.origin


def centering(
    matrix: Floats, sample: Sample, layout: Layout, n_protected: int
) -> tuple[Floats, Floats, Floats]:
    """The matrix, the center and the constant. Only a model that can absorb a shift is centred.

    Strata absorb a shift each, so their means are made equal first.
    """
    constant, weights = np.zeros(matrix.shape[1]), sample.weights
    means = weights @ matrix / weights.sum()
    if sample.strata is not None:
        if sample.strata.any():
            sums = sparse.csr_array((weights, (sample.strata, np.arange(len(weights)))))
            matrix = matrix - (sums @ matrix / sums.sum(axis=1)[:, None] - means)[sample.strata]
        return matrix, means, constant
    for term in range(n_protected):
        columns = slice(layout.starts[term], layout.starts[term + 1])
        if np.all(matrix[:, columns].sum(axis=1) == 1):
            constant[columns] = 1
            return matrix, np.where(constant, 0, means), constant
    return matrix, constant, constant


def find_basis(
    root: Floats,
    center: Floats,
    constant: Floats,
    total_weight: float,
    layout: Layout,
    n_protected: int,
    n_rows: int,
) -> Basis:
    """`root` has the weighted cross-products of the centred design columns.

    With more columns than `n_rows` all are collinear, so only copies are left out.
    """
    norms = np.sqrt(np.einsum("ij,ij->j", root, root))
    noise = _ROUNDING * np.hypot(norms, center * np.sqrt(total_weight))
    kept = norms > noise
    twins: dict[int, tuple[int, ...]] = dict.fromkeys(np.flatnonzero(~kept).tolist(), ())
    while True:
        transform = _orthonormalising(root, norms, noise, layout, kept, twins)
        columns = np.flatnonzero(kept)
        transform = transform[:, columns]
        tolerance = np.maximum(_COLLINEAR, noise @ abs(transform))
        n_first = int(kept[: layout.starts[n_protected]].sum())
        redundant = _redundant(root @ transform, tolerance, n_first, n_rows)
        if not redundant:
            break
        for column, sources in redundant.items():
            kept[columns[column]] = False
            twins[int(columns[column])] = tuple(columns[list(sources)].tolist())

    widths = np.bincount(layout.term_of_column[kept], minlength=len(layout))
    terms = np.flatnonzero(widths)
    narrowed = Layout(np.concatenate([[0], np.cumsum(widths)]), layout.parents)
    return Basis(
        center=center,
        constant=constant,
        transform=sparse.csr_array(transform * np.sqrt(total_weight)),
        layout=narrowed.select(terms),
        terms=terms,
        kept=kept,
        twins=twins,
    )


def find_copies(matrix: Floats, sample: Sample, layout: Layout, n_protected: int) -> Basis:
    """Only the constant and the copied columns, for methods that do not mind collinearity.

    A few random combinations of the rows keep every exact dependence, and cost far less.
    """
    matrix, center, constant = centering(matrix, sample, layout, n_protected)
    weights = sample.weights
    widest = max(
        (layout.widths[[term, *needed]].sum() for term, needed in layout.parents.items()), default=0
    )
    size = layout.starts[n_protected] + max(widest, layout.widths.max()) + 8
    if 2 * size < len(matrix):
        mixing = np.random.default_rng(0).standard_normal((size, len(matrix)))
        mixing *= np.sqrt(weights / size)
        root = mixing @ matrix - np.outer(mixing.sum(axis=1), center)
    else:
        root = (matrix - center) * np.sqrt(weights)[:, None]
    return find_basis(root, center, constant, float(weights.sum()), layout, n_protected, 0)


def _orthonormalising(
    root: Floats,
    norms: Floats,
    noise: Floats,
    layout: Layout,
    kept: Bools,
    twins: dict[int, tuple[int, ...]],
) -> sparse.csc_array:
    """The square transform to unit columns. Marks what a term's own parts make redundant."""
    compound = sorted({*np.flatnonzero(layout.widths > 1).tolist(), *layout.parents})
    plain = np.flatnonzero(kept & ~np.isin(layout.term_of_column, compound))
    entries = [(plain, plain, 1 / norms[plain])]
    for term in compound:
        columns = layout.columns(layout.with_parents([term]))
        columns = columns[kept[columns]]
        own = layout.term_of_column[columns] == term
        tolerance = np.maximum(noise[columns] / norms[columns], 1e-13)
        redundant = _dependent_in_order(root[:, columns] / norms[columns], tolerance)
        for place, sources in redundant.items():
            if own[place]:
                kept[columns[place]] = False
                twins[int(columns[place])] = tuple(columns[list(sources)].tolist())
        columns, own = (np.delete(a, list(redundant)) for a in (columns, own))
        block = np.linalg.inv(np.linalg.qr(root[:, columns], mode="r"))[:, own]
        entries.append(
            (np.repeat(columns, own.sum()), np.tile(columns[own], len(columns)), block.ravel())
        )
    rows, targets, values = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csc_array((values, (rows, targets)), shape=(len(kept), len(kept)))


def _redundant(
    unit: Floats, tolerance: Floats, n_protected: int, n_rows: int
) -> dict[int, tuple[int, ...]]:
    if unit.shape[1] <= n_rows:
        return _dependent_in_order(unit, tolerance)
    if found := _dependent_in_order(unit[:, :n_protected], tolerance):
        return found
    basis, root = np.linalg.qr(unit[:, :n_protected])
    along = basis.T @ unit
    left = unit - basis @ along
    norms = np.sqrt(np.einsum("ij,ij->j", left, left))
    spanned = norms <= tolerance
    for column in np.flatnonzero(spanned)[n_protected:].tolist():
        found[column] = _sources(np.linalg.solve(root, along[:, column]), np.arange(n_protected))
    if len(unit) - n_protected > 1:
        found |= _copies(left, np.where(spanned, np.nan, norms), tolerance)
    return found


def _copies(columns: Floats, norms: Floats, tolerance: Floats) -> dict[int, tuple[int, ...]]:
    """Columns proportional to an earlier one. Random projections bring copies side by side."""
    probes = np.random.default_rng(0).standard_normal((3, len(columns)))
    signatures = np.abs(probes @ columns) / norms
    order = np.argsort(signatures[0])
    gap = 5 * tolerance.max()
    close = np.diff(signatures[0, order]) < gap
    edges = np.flatnonzero(np.diff(close, prepend=False, append=False)).reshape(-1, 2)
    found: dict[int, tuple[int, ...]] = {}
    for start, stop in edges.tolist():
        run = np.sort(order[start : stop + 1])
        while len(run) > 1:
            first, run = run[0], run[1:]
            near = run[np.all(abs(signatures[:, run].T - signatures[:, first]) < gap, axis=1)]
            if near.size:
                unit, others = columns[:, first] / norms[first], columns[:, near] / norms[near]
                misses = np.linalg.norm(others - np.outer(unit, unit @ others), axis=0)
                same = near[misses <= np.maximum(tolerance[near], tolerance[first])]
                found |= dict.fromkeys(same.tolist(), (int(first),))
                run = np.setdiff1d(run, same)
    return found


def _dependent_in_order(unit: Floats, tolerance: Floats) -> dict[int, tuple[int, ...]]:
    """The unit columns that earlier ones span, each with the columns that it depends on."""
    n_columns = unit.shape[1]
    diagonal = np.abs(np.diag(np.linalg.qr(unit, mode="r")))
    if len(diagonal) == n_columns and np.all(diagonal > tolerance[:n_columns]):
        return {}
    # Past the first dependent column an unpivoted QR means nothing, so go one by one.
    basis, root = np.zeros((n_columns, len(unit))), np.zeros((n_columns, n_columns))
    kept: list[int] = []
    found = {}
    for j, column in enumerate(unit.T):
        k, left, along = len(kept), column, np.zeros(len(kept))
        for _ in range(2):
            overlap = basis[:k] @ left
            left, along = left - overlap @ basis[:k], along + overlap
        norm = np.linalg.norm(left)
        if norm > tolerance[j]:
            basis[k], root[:k, k], root[k, k] = left / norm, along, norm
            kept.append(j)
        else:
            found[j] = _sources(solve_triangular(root[:k, :k], along), np.array(kept))
    return found


def _sources(coefficients: Floats, columns: Ints) -> tuple[int, ...]:
    return tuple(columns[np.abs(coefficients) > 1e-4].tolist())
