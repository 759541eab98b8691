"""The searches. Each follows its path down to the threshold `floor`, in units of y."""

from functools import partial

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._progress import watched
from ficpy.errors import LimitError, NotIdentifiedError
from ficpy.risk.columns import Columns
from ficpy.risk.steps import Steps

MAX_SUBSET_COLUMNS = 40
MAX_DEPENDENT_SUBSET_COLUMNS = 25  # Subsets that fit exactly bound nothing, so little is cut.
_MAX_NODES = 2 * 10**7
_RIDGE = 1e-8  # Makes X'X invertible where it is not. The winners are refitted without it.


def lasso_steps(columns: Columns, y: Floats, floor: float) -> Steps:
    """Least squares on each support of argmin RSS / 2 + z |b|_1."""
    from ficpy.risk.lasso_kernel import homotopy

    most = min(columns.vectors.shape)
    for room in (2 * most + 8, 8 * most + 64, 64 * most + 512):
        members, log = np.empty((room, most), dtype=np.int64), np.empty((room, 3))
        ols, pull = np.empty((2, room, most))
        path = partial(homotopy, columns.vectors, y, floor, members, ols, pull, log)
        count = watched(path, "Lasso path", columns.vectors.size)
        if count >= 0:
            break
    else:
        raise NotIdentifiedError(
            "The lasso's path does not end, because too many columns tie. Remove columns that "
            "repeat others, or use method='stepwise'."
        )
    size = log[:count, 1].astype(np.int64)
    filled = np.arange(most) < size[:, None]
    entries = members[:count][filled]
    is_used = np.bincount(entries, minlength=len(columns)) > 0
    cells = np.repeat(np.arange(count), size), (np.cumsum(is_used) - 1)[entries]
    coefficients, slopes = np.zeros((2, count, is_used.sum()))
    coefficients[cells], slopes[cells] = ols[:count][filled], pull[:count][filled]
    return Steps(
        breakpoints=log[: count - 1, 0],
        jumps=np.diff(size).astype(float),
        used=np.flatnonzero(is_used),
        coefficients=coefficients,
        size=size,
        rss=log[:count, 2],
        pull=slopes,
    )


def screening_steps(columns: Columns, y: Floats, floor: float) -> Steps:
    """Least squares on the terms whose root mean square score x'y is above z, and their parents."""
    layout, bases = columns.layout, columns.term_bases
    scores = bases @ y
    explained = np.add.reduceat(scores**2, layout.starts[:-1])
    strength = np.sqrt(explained / layout.widths)
    leader = np.arange(len(layout))  # The term whose score brings each one in.
    for term, parent in columns.needs.tolist():
        if strength[term] > strength[leader[parent]]:
            leader[parent] = term
    terms = np.lexsort((leader, -strength[leader]))
    terms = terms[strength[leader[terms]] > floor * 1e-6]  # J grows as z falls, so go further.
    used, coefficients, residuals, sizes = _nested(columns, y, terms)
    ends = np.flatnonzero(np.diff(leader[terms], append=-1))
    ends = ends[np.diff(sizes[ends], prepend=0) > 0]
    entering, size = leader[terms[ends]], np.append(0, sizes[ends])

    # J = <change in the fit, projection of y on the term> / |that projection|**2.
    own, widths = layout.columns(entering), layout.widths[entering]
    change = np.repeat(-np.diff(residuals[size], axis=0), widths, axis=0)
    shares = np.einsum("ji,ji->j", change, bases[own]) * scores[own]
    overlap = np.bincount(np.repeat(np.arange(len(entering)), widths), shares)
    return Steps(
        breakpoints=strength[entering],
        jumps=overlap / explained[entering],
        used=used,
        coefficients=coefficients[size],
        size=size,
        rss=np.einsum("ki,ki->k", residuals, residuals)[size],
    )


def forward_order(columns: Columns, y: Floats, floor: float) -> Ints:
    """Terms in the order of forward selection."""
    from ficpy.risk.subset_kernel import greedy_terms

    search = partial(greedy_terms, columns.vectors, y, columns.layout.starts, columns.needs, floor)
    return watched(search, "Forward selection", columns.vectors.size)


def stepwise_steps(columns: Columns, y: Floats, floor: float) -> Steps:
    """The step of forward selection that minimises RSS + z**2 size."""
    from ficpy.risk.subset_kernel import hull_sizes

    used, coefficients, residuals, sizes = _nested(columns, y, forward_order(columns, y, floor))
    rss, whole = np.full(len(residuals), np.inf), np.append(0, sizes)
    rss[whole] = np.einsum("ki,ki->k", residuals, residuals)[whole]
    size = hull_sizes(rss, floor)
    return _penalised_steps(used, coefficients[size], size, rss[size])


def best_subset_steps(columns: Columns, y: Floats, floor: float) -> Steps:
    """The subset that minimises RSS + z**2 size."""
    from ficpy.risk.subset_kernel import hull_sizes, improve_subsets, refit_by_rank

    require_searchable(columns)
    count, layout, (left, values, right) = len(columns), columns.layout, columns.svd
    ridge = _RIDGE * (len(values) < count)
    along, spectrum = right @ y, values**2 + ridge
    inverse = (left / spectrum) @ left.T
    if ridge:
        inverse += (np.eye(count) - left @ left.T) / ridge
    wide = left @ (along * values / spectrum)
    wide_rss = np.sum((y - along @ right) ** 2) + ridge * np.sum(along**2 / spectrum)

    bits = 1 << np.arange(count)
    term_bits = np.add.reduceat(bits, layout.starts[:-1])
    needs = term_bits.copy()
    np.bitwise_or.at(needs, columns.needs[:, 0], term_bits[columns.needs[:, 1]])
    rss, masks = np.full(count + 1, np.inf), np.zeros(count + 1, dtype=np.int64)
    start = stepwise_steps(columns, y, floor)
    rss[start.size] = start.rss
    masks[start.size] = np.append(0, np.cumsum(bits[start.used]))[start.size]
    needs = needs[layout.term_of_column]
    stacked = np.vstack([columns.vectors, y])
    products = stacked @ stacked.T + np.diag(np.append(np.full(count, ridge), 0))
    search = partial(
        improve_subsets, products, inverse, wide, wide_rss, needs, floor, _MAX_NODES, rss, masks
    )
    if not watched(search, "Best subset", 2**count >> 10):  # Bounds cut nearly all subsets.
        raise LimitError(
            f"Best subset gave up after {_MAX_NODES:,} subsets, as too many of them fit almost "
            "equally well. Use fewer optional terms, or method='stepwise'."
        )

    coefficients, exact = refit_by_rank(columns.vectors, y, masks[hull_sizes(rss, floor)])
    size = hull_sizes(exact, floor)
    return _penalised_steps(np.arange(count), coefficients[size], size, exact[size])


def is_searchable(columns: Columns) -> bool:
    """Whether best subset can take these columns."""
    count = len(columns)
    return count <= MAX_DEPENDENT_SUBSET_COLUMNS or (
        count <= MAX_SUBSET_COLUMNS and len(columns.svd[1]) == count
    )


def require_searchable(columns: Columns) -> None:
    if not is_searchable(columns):
        raise LimitError(
            f"Best subset takes at most {MAX_SUBSET_COLUMNS} optional columns, or "
            f"{MAX_DEPENDENT_SUBSET_COLUMNS} if they outnumber the rows, not {len(columns):,}. "
            "Use method='stepwise' or 'lasso_ols'."
        )


def _nested(columns: Columns, y: Floats, terms: Ints) -> tuple[Ints, Floats, Floats, Ints]:
    """The columns that add rank, the fits and residuals by rank, and the rank after each term."""
    from ficpy.risk.qr_kernel import nested_fits

    order = columns.layout.columns(terms)
    kept, coefficients, residuals = nested_fits(columns.vectors, y, order)
    sizes = np.cumsum(kept.astype(np.int64))[np.cumsum(columns.layout.widths[terms]) - 1]
    return order[kept], coefficients, residuals, sizes


def _penalised_steps(used: Ints, coefficients: Floats, size: Ints, rss: Floats) -> Steps:
    """The jump weight is the rise in size, which is exact only for orthogonal columns."""
    rise = np.diff(size).astype(float)
    return Steps(
        breakpoints=np.sqrt(-np.diff(rss) / rise),
        jumps=rise,
        used=used,
        coefficients=coefficients,
        size=size,
        rss=rss,
    )
