"""The ensemble's mean and spread for the optional coefficients of one linear experiment."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ficpy._arrays import Floats, Ints
from ficpy._progress import watched
from ficpy.core.layout import Layout
from ficpy.ensemble.prior import Prior

_MAX_SET_COLUMNS = 256
_STORED_MEMBERS = 96
_MIN_SWEEPS, _MAX_SWEEPS, _MAX_WORK = 200, 1500, 2.5e8
_EXACT_TRIES = 24.0  # Terms that a sweep tries exactly, however unpromising they look.
_CELLS_PER_BATCH = 2**22


@dataclass(frozen=True, kw_only=True)
class Settings:
    column_information: float
    """The squared length of a typical column, before protected ones were projected out."""
    n_cases: float
    dispersion_range: tuple[float, float]
    seed: int
    effort: float = 1.0
    shares_dense: bool = True
    """Whether a term's columns share the dense variance t, or each has it whole."""
    prior: Prior = field(default_factory=Prior)


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble:
    mean: Floats
    dispersion: float
    importance: Floats
    """For each term, the mean share of its least-squares effect that members keep."""
    directions: sparse.csr_array | None
    """Sums of columns that stand, as extra columns, before those of Z."""
    portions: Floats
    """Each column's part of the dense variance. A single level has none."""
    spectrum: Floats
    """The eigenvalues of ``Z diag(portions) Z' / scale**2``, whose eigenvectors are `rotation`."""
    scale: float
    n_free: float
    rotated: Floats
    """``Z' @ rotation / scale``."""
    rotated_y: Floats
    columns: Ints
    variances: Floats
    """Of a sample of members, one row each, padded with zeros."""
    dense: Floats
    dispersions: Floats

    @property
    def background(self) -> float:
        """The variance per row that the sets leave: noise, and the dense part."""
        return float(
            np.mean(self.dispersions * (1 + self.dense * self.spectrum.sum() / self.n_free))
        )

    def covariance(self, rows: Floats) -> Floats:
        """Of ``rows @ gamma``."""
        rows = self._extended(rows)
        factor, along, level, loss = self._spread(rows)
        dense = level * (rows * self.portions) @ rows.T - (along * loss) @ along.T
        return factor @ factor.T + dense

    def variance(self, rows: Floats) -> Floats:
        """The diagonal of `covariance`."""
        step = max(1, _CELLS_PER_BATCH // (self.variances.size + 4 * _STORED_MEMBERS))
        variance = np.empty(len(rows))
        for start in range(0, len(rows), step):
            some = self._extended(rows[start : start + step])
            factor, along, level, loss = self._spread(some)
            dense = level * np.einsum("ij,ij,j->i", some, some, self.portions) - along**2 @ loss
            variance[start : start + step] = np.sum(factor**2, axis=1) + np.maximum(dense, 0)
        return variance

    def _extended(self, rows: Floats) -> Floats:
        return rows if self.directions is None else np.hstack([rows @ self.directions, rows])

    def _spread(self, rows: Floats) -> tuple[Floats, Floats, float, Floats]:
        """A factor for the spread within and between sets, and the parts of the dense spread."""
        weights, pulled, inverse_roots, coefficients = self._members
        n_members = len(weights)
        along = (rows * self.portions) @ self.rotated
        # A change in a set's coefficients is partly undone by the dense part's response to it.
        loads = rows.T[self.columns] - pulled @ along.T
        means = np.einsum("mk,mkp->mp", coefficients, loads)
        means += (self.dense[:, None] * weights * self.rotated_y) @ along.T
        within = inverse_roots @ loads * np.sqrt(self.dispersions)[:, None, None]
        factor = np.vstack([means - means.mean(axis=0), within.reshape(-1, len(rows))]).T
        level = self.dispersions * self.dense / (n_members * self.scale**2)
        factor /= np.sqrt(n_members) * self.scale
        return factor, along, float(level.sum()), (level * self.dense) @ weights

    @cached_property
    def _members(self) -> tuple[Floats, Floats, Floats, Floats]:
        weights = 1 / (1 + np.outer(self.dense, self.spectrum))
        root_variances = np.sqrt(self.variances)
        sets = self.rotated[self.columns]
        scaled = sets * root_variances[:, :, None]
        gram = (scaled * weights[:, None]) @ scaled.transpose(0, 2, 1)
        diagonal = np.arange(gram.shape[1])
        gram[:, diagonal, diagonal] = gram[:, diagonal, diagonal] * (1 + 1e-13) + 1
        inverse_roots = np.linalg.inv(np.linalg.cholesky(gram)) * root_variances[:, None]
        solved = inverse_roots @ (sets @ (weights * self.rotated_y)[:, :, None])
        coefficients = np.einsum("mkj,mk->mj", inverse_roots, solved[:, :, 0])
        return weights, sets * (self.dense[:, None] * weights)[:, None], inverse_roots, coefficients


def sample_ensemble(
    Z: Floats,
    y: Floats,
    n_free: float,
    layout: Layout,
    settings: Settings,
    levels: sparse.csr_array | None = None,
    direction: Floats | None = None,
) -> Ensemble:
    """A set may have columns of `levels` as terms. Every member may move along `direction`."""
    from ficpy.ensemble.chain_kernel import Trace, run_chain
    from ficpy.ensemble.factor_kernel import Factor

    directions, n_forced, own = levels, int(direction is not None), layout
    if direction is not None:
        forced = sparse.csr_array(direction[:, None])
        directions = forced if levels is None else sparse.hstack([forced, levels], format="csr")
    n_extra = 0
    if directions is not None:
        Z, n_extra = np.hstack([Z @ directions, Z]), directions.shape[1]
        layout = Layout(np.concatenate([np.arange(n_extra), layout.starts + n_extra]), {})
    r, q = Z.shape
    scale = np.sqrt(settings.column_information)
    sharers = own.widths[own.term_of_column] if settings.shares_dense else np.ones(q - n_extra)
    portions = np.concatenate([np.ones(n_forced), np.zeros(n_extra - n_forced), 1 / sharers])
    rooted = Z if own.is_flat else Z * np.sqrt(portions)  # Spares a copy if all are 1.
    spectrum, rotation = np.linalg.eigh(rooted @ rooted.T / scale**2)
    spectrum = np.maximum(spectrum, 0)
    rotated, rotated_y = Z.T @ (rotation / scale), y @ rotation
    terms = _canonical_order(rotated, rotated_y, spectrum, layout)
    terms = np.concatenate([np.arange(n_forced), terms[terms >= n_forced]])
    order = layout.columns(terms)

    width = min(q, _MAX_SET_COLUMNS, r)
    state, spare = (
        Factor(
            *(np.zeros(width, np.int64), np.zeros(width), np.zeros((width, width))),
            *(np.zeros(width), np.zeros(r), np.zeros(r)),
        )
        for _ in range(2)
    )
    stored = (_STORED_MEMBERS, width)
    trace = Trace(
        *(np.zeros(q), np.zeros(r), np.zeros(q), np.zeros(2)),
        *(np.zeros(stored, np.int64), np.zeros(stored), np.zeros(stored[0]), np.zeros(stored[0])),
    )
    least, most = settings.dispersion_range
    least = max(least, 1e-12 * float(y @ y) / n_free, 1e-300)  # Below this lies only rounding.
    effort = settings.effort
    if q:
        chain = partial(
            run_chain,
            rotated[order],
            rotated_y,
            spectrum,
            portions[order],
            layout.select(terms).starts,
            (n_forced <= terms) & (terms < n_extra),
            n_forced,
            (float(n_free), least, max(least, most)),
            float(settings.n_cases),
            settings.prior,
            (int(_MIN_SWEEPS * effort), int(_MAX_SWEEPS * effort), _MAX_WORK * effort),
            _EXACT_TRIES,
            np.random.default_rng(settings.seed),
            state,
            spare,
            trace,
        )
        watched(chain, "Ensemble", Z.size)
    else:
        trace.totals[:] = 1, np.clip(y @ y / n_free, least, most)

    n_states, dispersion_sum = trace.totals
    mean, kept = portions * (rotated @ trace.dual_sum), np.empty(q)
    mean[order] += trace.sparse_sum
    kept[order] = trace.kept_sum / n_states
    importance = kept[layout.starts[n_extra:-1]]
    if directions is not None:
        mean = mean[n_extra:] + directions @ mean[:n_extra]
    if levels is not None:  # Each level in the set frees one of its factor's columns.
        freed = np.bincount(own.term_of_column, levels**2 @ kept[n_forced:n_extra]) / own.widths
        importance += (1 - importance) * np.minimum(freed, 1)
    used = np.count_nonzero(trace.variances, axis=1).max()
    return Ensemble(
        mean=mean / (n_states * scale),
        dispersion=dispersion_sum / n_states,
        importance=importance,
        directions=directions,
        portions=portions,
        spectrum=spectrum,
        scale=scale,
        n_free=n_free,
        rotated=rotated,
        rotated_y=rotated_y,
        columns=order[trace.columns[:, :used]],
        variances=trace.variances[:, :used].copy(),
        dense=trace.dense,
        dispersions=trace.dispersions,
    )


def _canonical_order(rotated: Floats, y: Floats, spectrum: Floats, layout: Layout) -> Ints:
    """Terms by their own evidence, so that the chain never sees the user's order of columns."""
    evidence = (rotated @ y) ** 2 / max(float(y @ y), 1e-300)
    # Discrete data tie often. How a term overlaps with the others tells them apart.
    overlap = np.einsum("ji,ji,i->j", rotated, rotated, spectrum / max(spectrum.max(), 1e-300))
    key = np.bincount(layout.term_of_column, evidence + 0.01 * overlap)
    return np.argsort(-key, kind="stable")
