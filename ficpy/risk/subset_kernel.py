"""Compiled searches for subsets with a small residual sum of squares."""

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._compile import kernel
from ficpy._progress import DONE, STOP, Pulse
from ficpy.risk.qr_kernel import DEPENDENT, append, nested_fits
from ficpy.shrinkage.solver.vectors import add_multiple, dot


@kernel
def greedy_terms(
    vectors: Floats, y: Floats, starts: Ints, needs: Ints, floor: float, pulse: Pulse
) -> Ints:
    """Terms in the order of forward selection, by the fall in RSS for each column added.

    A term waits for its parents in `needs`. The search ends when the RSS is under `floor`**2.
    """
    n_terms, n_rows = len(starts) - 1, len(y)
    left, residual = vectors.copy(), y.copy()
    widest, waiting = 1, np.zeros(n_terms, np.int64)
    for term in range(n_terms):
        widest = max(widest, starts[term + 1] - starts[term])
    for pair in range(len(needs)):
        waiting[needs[pair, 0]] += 1
    basis, root = np.empty((widest, n_rows)), np.empty((widest, widest))
    latest, n_latest = np.empty((widest, n_rows)), 0
    order, n_chosen = np.empty(n_terms, np.int64), 0
    while dot(residual, residual) > floor**2 and not pulse[STOP]:
        pulse[DONE] = n_chosen / max(1, min(n_terms, n_rows))
        best, best_gain = -1, 0.0
        for term in range(n_terms):
            if waiting[term] < 0:
                continue
            first, stop = starts[term], starts[term + 1]
            for j in range(first, stop):
                for i in range(n_latest):
                    add_multiple(left[j], -dot(latest[i], left[j]), latest[i])
            gain, rank = 0.0, 0
            if stop - first == 1:
                length = dot(left[first], left[first])
                if length > DEPENDENT**2:
                    gain, rank = dot(left[first], residual) ** 2 / length, 1
            else:
                for j in range(first, stop):
                    if append(basis, root, rank, left[j]):
                        gain += dot(basis[rank], residual) ** 2
                        rank += 1
            if rank and waiting[term] == 0 and (best < 0 or gain > best_gain * rank):
                best, best_gain = term, gain / rank
        if best < 0:
            break
        n_latest = 0
        for j in range(starts[best], starts[best + 1]):
            if append(latest, root, n_latest, left[j]):
                add_multiple(residual, -dot(latest[n_latest], residual), latest[n_latest])
                n_latest += 1
        order[n_chosen], waiting[best] = best, -1
        n_chosen += 1
        for pair in range(len(needs)):
            if needs[pair, 1] == best:
                waiting[needs[pair, 0]] -= 1
    return order[:n_chosen]


@kernel
def hull_sizes(rss: Floats, floor: float) -> Ints:
    """The sizes d that minimise ``rss[d] + z**2 * d`` for some z above `floor`."""
    sizes, count = np.zeros(len(rss), np.int64), 1
    while True:
        last, best, steepest = sizes[count - 1], -1, floor**2
        for size in range(last + 1, len(rss)):
            fall = (rss[last] - rss[size]) / (size - last)
            if fall > steepest:
                best, steepest = size, fall
        if best < 0:
            return sizes[:count]
        sizes[count] = best
        count += 1


@kernel
def refit_by_rank(vectors: Floats, y: Floats, masks: Ints) -> tuple[Floats, Floats]:
    """For each rank, the coefficients and the RSS of the best of these subsets that has it."""
    p = len(vectors)
    coefficients, rss = np.zeros((p + 1, p)), np.full(p + 1, np.inf)
    for mask in masks:
        chosen = np.flatnonzero((mask >> np.arange(p)) & 1)
        kept, fits, residuals = nested_fits(vectors, y, chosen)
        rank, used = len(fits) - 1, chosen[kept]
        value = dot(residuals[rank], residuals[rank])
        if value < rss[rank]:
            coefficients[rank], rss[rank] = 0.0, value
            for a in range(rank):
                coefficients[rank, used[a]] = fits[rank, a]
    return coefficients, rss


@kernel
def _set_bar(rss: Floats, floor: float, bar: Floats) -> None:
    """The RSS that a subset of each size must beat to win at some threshold."""
    sizes = hull_sizes(rss, floor)
    for i in range(len(sizes)):
        first, stop, fall = sizes[i], len(rss), floor**2
        if i + 1 < len(sizes):
            stop = sizes[i + 1]
            fall = (rss[first] - rss[stop]) / (stop - first)
        for size in range(first, stop):
            bar[size] = rss[first] - fall * (size - first)


@kernel
def _record(
    value: float,
    size: int,
    subset: int,
    needs: Ints,
    floor: float,
    rss: Floats,
    masks: Ints,
    bar: Floats,
) -> None:
    required = 0
    for j in range(len(needs)):
        required |= needs[j] * (subset >> j & 1)
    if required & ~subset == 0:
        rss[size], masks[size] = value, subset
        _set_bar(rss, floor, bar)


@kernel
def _fix_column(
    products: Floats, factor: Floats, lengths: Floats, scores: Floats, at: int, column: int
) -> None:
    """One more row of the Cholesky factor of [X y], and what it leaves of every column."""
    # Unsigned indices spare numba's test for negative ones, and let these loops vectorise.
    k, c, width = np.uint64(at), np.uint64(column), np.uint64(len(products))
    for j in range(width):
        factor[k, j] = products[c, j]
    for earlier in range(k):
        weight = factor[earlier, c]
        for j in range(width):
            factor[k, j] -= weight * factor[earlier, j]
    scale = 1 / np.sqrt(lengths[k, c])
    along, after = scores[k, c] * scale, np.uint64(at + 1)
    for j in range(width):
        entry = factor[k, j] * scale
        factor[k, j] = entry
        lengths[after, j] = lengths[k, j] - entry * entry
        scores[after, j] = scores[k, j] - entry * along


@kernel
def improve_subsets(
    products: Floats,
    inverse: Floats,
    wide: Floats,
    wide_rss: float,
    needs: Ints,
    floor: float,
    max_nodes: int,
    rss: Floats,
    masks: Ints,
    pulse: Pulse,
) -> bool:
    """Branch and bound down from the wide fit, until `rss` and `masks` are exact on their hull.

    A node is a subset with some columns fixed and the rest free, sorted so that the costliest to
    drop comes first. Child i drops free column i and fixes those before it, so the large branches
    lack the best columns and are cut at once. A branch's smallest subsets, which bound it
    worst, are tried directly. `products` is [X y]'[X y], `inverse` is that of X'X, and the bits of
    ``needs[j]`` are the columns that j needs. Returns False if `max_nodes` was too few.
    """
    p = len(wide)
    covariance, beta = np.empty((p + 2, p + 1, p + 1)), np.empty((p + 2, p + 1))
    cost, column = np.empty((p + 2, p + 1)), np.empty((p + 2, p + 1), np.int64)
    needed = np.zeros((p + 2, p + 2), np.int64)  # By the columns that each child fixes.
    level, state = np.empty(p + 2), np.empty((p + 2, 5), np.int64)
    bar, place, trial = np.full(p + 3, -np.inf), np.empty(p, np.int64), np.empty(p)
    _set_bar(rss, floor, bar)
    factor, lengths, scores = (
        np.empty((p, p + 1)),
        np.empty((p + 1, p + 1)),
        np.empty((p + 1, p + 1)),
    )
    factored, fixed_mask, n_factored = np.empty(p, np.int64), np.zeros(p + 1, np.int64), 0
    for a in range(p + 1):
        lengths[0, a], scores[0, a] = products[a, a], products[p, a]

    # The root holds one dummy column, whose dropping gives the wide model as an ordinary child.
    covariance[0], beta[0, 0], cost[0, 0], column[0, 0] = 0.0, 0.0, 0.0, p
    covariance[0, 0, 0], level[0] = 1.0, wide_rss
    for a in range(p):
        beta[0, a + 1], column[0, a + 1] = wide[a], a
        for b in range(p):
            covariance[0, a + 1, b + 1] = inverse[a, b]
    child, last_child, n_free, n_fixed, mask = 0, 1, 2, 3, 4
    state[0, child], state[0, last_child], state[0, n_free] = 0, 0, p + 1
    state[0, n_fixed], state[0, mask] = 0, (1 << (p + 1)) - 1
    depth = nodes = 0
    while depth >= 0:
        i = state[depth, child]
        if i < state[depth, last_child]:
            depth -= 1
            continue
        state[depth, child] = i - 1
        value, fixed = level[depth] + cost[depth, i], state[depth, n_fixed] + i
        bit = 1 << column[depth, i]
        if value >= bar[fixed + (0 if i > 0 or depth == 0 else 2)] or needed[depth, i] & bit:
            continue
        nodes += 1
        if nodes > max_nodes or pulse[STOP]:
            return False
        pulse[DONE] = nodes / max_nodes
        subset, free = state[depth, mask] ^ bit, state[depth, n_free] - i - 1
        if i > 0 or depth == 0:  # Otherwise the parent has tried these.
            for a in range(i):
                at = fixed - i + a
                if at >= n_factored or factored[at] != column[depth, a]:
                    _fix_column(products, factor, lengths, scores, at, column[depth, a])
                    factored[at], n_factored = column[depth, a], at + 1
                    fixed_mask[at + 1] = fixed_mask[at] | 1 << column[depth, a]
            least, kept = lengths[fixed, p], fixed_mask[fixed]
            if least < bar[fixed]:
                _record(least, fixed, kept, needs, floor, rss, masks, bar)
            for a in range(i + 1, i + 1 + free):
                j = column[depth, a]
                if scores[fixed, j] ** 2 > (least - bar[fixed + 1]) * lengths[fixed, j]:
                    larger = least - scores[fixed, j] ** 2 / lengths[fixed, j]
                    _record(larger, fixed + 1, kept | 1 << j, needs, floor, rss, masks, bar)
        if free < 2 or value >= bar[fixed + 2]:
            continue
        if value < bar[fixed + free]:
            _record(value, fixed + free, subset, needs, floor, rss, masks, bar)

        below, own = depth + 1, covariance[depth]
        scale = 1 / own[i, i]
        for a in range(free):
            j = i + 1 + a
            ratio = own[i, j] * scale
            trial[a] = beta[depth, j] - ratio * beta[depth, i]
            price, slot = trial[a] ** 2 / (own[j, j] - ratio * own[i, j]), a
            while slot > 0 and cost[below, slot - 1] < price:
                cost[below, slot], place[slot] = cost[below, slot - 1], place[slot - 1]
                slot -= 1
            cost[below, slot], place[slot] = price, j
        first = int(value + cost[below, 0] >= bar[fixed + 2])
        while first < free and value + cost[below, first] >= bar[fixed + first]:
            first += 1
        if first == free:
            continue
        needed[below, 0] = needed[depth, i]
        for a in range(free):
            column[below, a], beta[below, a] = column[depth, place[a]], trial[place[a] - i - 1]
            needed[below, a + 1] = needed[below, a] | needs[column[below, a]]
        for a in range(first, free):  # Earlier rows belong to branches that are already cut.
            ratio = own[i, place[a]] * scale
            for b in range(a, free):
                entry = own[place[a], place[b]] - ratio * own[i, place[b]]
                covariance[below, a, b] = covariance[below, b, a] = entry
        state[below, child], state[below, last_child], state[below, n_free] = free - 1, first, free
        state[below, n_fixed], state[below, mask], level[below] = fixed, subset, value
        depth = below
    return True
