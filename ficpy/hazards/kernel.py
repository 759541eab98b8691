"""The passes up and down a list of `Merges`.

Only `evaluate` sees the size of a risk. The rest works with each side's share of a merge, which
lies between 0 and 1 however large the linear predictor is.
"""

import math
from typing import NamedTuple

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy._compile import kernel
from ficpy.hazards.merges import Merges

_BAND = 256.0  # A risk is kept as total * exp(level), with the level a multiple of this.
_CHUNK = 1024


class Pools(NamedTuple):
    """The likelihood at one linear predictor.

    A merge's *contrast* is the risk-weighted mean of its right side less that of its left. Over
    the merges, the score is the sum of ``pull * contrast``, and the information that of
    ``curvature * contrast**2``.
    """

    total: Floats  # By node, as are the next two.
    level: Floats
    expected: Floats  # The number of events.
    shares: Floats  # By merge: of the left side and of the right.
    pull: Floats
    curvature: Floats
    steps: Floats  # By step; the columns are named below.


# The log of the total risk; the weight of the events; their curvature in the top merge; and the
# baseline's jump and its variance, for a total risk of 1.
LOG_RISK, EVENTS, BETWEEN, JUMP, JUMP_VARIANCE = range(5)


@kernel
def new_pools(merges: Merges, n_rows: int) -> Pools:
    n_merges = len(merges.left)
    n_nodes = n_rows + 1 + n_merges
    return Pools(
        np.empty(n_nodes),
        np.empty(n_nodes),
        np.empty(n_nodes),
        np.empty((n_merges, 2)),
        np.empty(n_merges),
        np.empty(n_merges),
        np.empty((len(merges.tops), 5)),
    )


@kernel
def evaluate(merges: Merges, weights: Floats, eta: Floats, pools: Pools) -> float:
    """Fill `pools`, and return minus the log partial likelihood. Rows of weight 0 are absent."""
    _pool_risks(merges, weights, eta, pools)
    loss = _count_events(merges, weights, eta, pools)
    left, right, base = merges.left, merges.right, len(eta) + 1
    expected, merged, shares = pools.expected, pools.expected[base:], pools.shares
    curvature = pools.curvature
    for back in range(len(left)):
        k = np.uint64(len(left) - 1 - back)
        to_left, to_right = merged[k] * shares[k, 0], merged[k] * shares[k, 1]
        expected[left[k]] += to_left
        expected[right[k]] += to_right
        curvature[k] += to_left * shares[k, 1]
    return loss


@kernel
def _pool_risks(merges: Merges, weights: Floats, eta: Floats, pools: Pools) -> None:
    left, right, n_rows = merges.left, merges.right, len(eta)
    total, level, shares = pools.total, pools.level, pools.shares
    for i in range(n_rows):
        if weights[i] > 0.0:
            level[i] = _BAND * np.rint(eta[i] / _BAND)
            total[i] = weights[i] * math.exp(eta[i] - level[i])
        else:
            total[i], level[i] = 0.0, -math.inf
    total[n_rows], level[n_rows] = 0.0, -math.inf
    new_total, new_level = total[n_rows + 1 :], level[n_rows + 1 :]
    for k in range(len(left)):
        a, b, a_level, b_level = total[left[k]], total[right[k]], level[left[k]], level[right[k]]
        if a_level < b_level:
            a, a_level = a * math.exp(a_level - b_level) if a > 0.0 else a, b_level
        elif b_level < a_level and b > 0.0:
            b *= math.exp(b_level - a_level)
        new_total[k], new_level[k] = a + b, a_level
        inverse = 0.0 if a + b == 0.0 else 1.0 / (a + b)
        shares[k, 0], shares[k, 1] = a * inverse, b * inverse


@kernel
def _count_events(merges: Merges, weights: Floats, eta: Floats, pools: Pools) -> float:
    """Share out each step's events between the two sides of its risk set."""
    left, right, tops, deaths, bounds, efron = merges
    expected, shares, pull, curvature = pools.expected, pools.shares, pools.pull, pools.curvature
    total, level, steps = pools.total[len(eta) + 1 :], pools.level[len(eta) + 1 :], pools.steps
    expected[:], pull[:], curvature[:] = 0.0, 0.0, 0.0
    loss = 0.0
    for step in range(len(tops)):
        top, start, stop = tops[step], bounds[step], bounds[step + 1]
        log_risk = math.log(total[top]) + level[top]
        events, count = 0.0, 0
        for position in range(start, stop):
            row = deaths[position]
            if position > start:
                k = top + position - stop
                pull[k] = shares[k, 0] * weights[row] - shares[k, 1] * events
            if weights[row] > 0.0:
                events, count = events + weights[row], count + 1
                loss += weights[row] * (log_risk - eta[row])

        # Efron lets the tied rows fade from the risk set in equal parts; Breslow keeps them all.
        parts = count if efron and count > 1 else 1
        part, living, dying = events / parts, shares[top, 0], shares[top, 1]
        to_left, to_right, between = part * living, part * dying, part * living * dying
        jump = variance = part
        for gone in range(1, parts):
            fading = dying * (parts - gone) / parts
            inverse = 1.0 / (living + fading)
            loss -= part * math.log(inverse)
            to_left += part * living * inverse
            to_right += part * fading * inverse
            between += part * living * fading * inverse**2
            jump += part * inverse
            variance += part * inverse**2
        expected[left[top]] += to_left
        expected[right[top]] += to_right
        pull[top], curvature[top] = to_left, between
        steps[step, LOG_RISK], steps[step, EVENTS], steps[step, BETWEEN] = log_risk, events, between
        steps[step, JUMP], steps[step, JUMP_VARIANCE] = jump, variance
    return loss


@kernel
def average(
    merges: Merges, shares: Floats, means: Floats, first: int | np.int64, contrasts: Floats
) -> None:
    """Fill `contrasts`, and `means` (by node), for the merges from `first` on.

    The means of all earlier nodes must be in place, with zeros for the empty one.
    """
    left, right, shares = merges.left[first:], merges.right[first:], shares[first:]
    merged = means[len(means) - len(left) :]
    for k in range(len(contrasts)):
        a, b, a_share, b_share = left[k], right[k], shares[k, 0], shares[k, 1]
        for j in range(means.shape[1]):
            a_mean, b_mean = means[a, j], means[b, j]
            merged[k, j], contrasts[k, j] = a_share * a_mean + b_share * b_mean, b_mean - a_mean


@kernel
def hand_down(merges: Merges, shares: Floats, loads: Floats) -> None:
    """Pass each node's load to its two sides, by their shares, until the rows hold it all."""
    left, right = merges.left, merges.right
    merged = loads[len(loads) - len(left) :]
    for back in range(len(left)):
        k = np.uint64(len(left) - 1 - back)
        a, b, a_share, b_share = left[k], right[k], shares[k, 0], shares[k, 1]
        for j in range(loads.shape[1]):
            load = merged[k, j]
            loads[a, j] += a_share * load
            loads[b, j] += b_share * load


@kernel
def times_information(
    merges: Merges, shares: Floats, curvature: Floats, columns: Floats, out: Floats
) -> None:
    """Add to each row of `out` the information in eta times that row of `columns`."""
    left, right, (width, n_rows) = merges.left, merges.right, columns.shape
    nodes, contrasts = np.empty((n_rows + 1 + len(left), width)), np.empty((len(left), width))
    _place_rows(columns, np.arange(width), nodes)
    average(merges, shares, nodes, np.int64(0), contrasts)
    nodes[:] = 0.0
    for k in range(len(left)):
        a, b = left[k], right[k]
        for j in range(width):
            load = curvature[k] * contrasts[k, j]
            nodes[a, j] -= load
            nodes[b, j] += load
    hand_down(merges, shares, nodes)
    for j in range(width):
        for i in range(n_rows):
            out[j, i] += nodes[i, j]


@kernel
def _place_rows(columns: Floats, chosen: Ints, means: Floats) -> None:
    """Start `means` off with the `chosen` rows of the transposed design, and the empty node."""
    for j in range(len(chosen)):
        column = columns[chosen[j]]
        for i in range(len(column)):
            means[i, j] = column[i]
        means[len(column), j] = 0.0


@kernel
def saturated_loss(merges: Merges, weights: Floats) -> float:
    """The limit of the loss as each step's events, at equal risks, outgrow all the other rows."""
    deaths, bounds, loss = merges.deaths, merges.bounds, 0.0
    for step in range(len(merges.tops)):
        events, count = 0.0, 0
        for position in range(bounds[step], bounds[step + 1]):
            events += weights[deaths[position]]
            count += weights[deaths[position]] > 0.0
        for gone in range(count):
            loss += events / count * math.log(events * (1.0 - merges.efron * gone / count))
    return loss


@kernel
def fill_losses(merges: Merges, weights: Floats, etas: Floats, losses: Floats) -> None:
    pools = new_pools(merges, len(weights))
    for model in range(len(etas)):
        _pool_risks(merges, weights, etas[model], pools)
        losses[model] = _count_events(merges, weights, etas[model], pools)


@kernel
def fill_derivatives(
    merges: Merges,
    weights: Floats,
    offset: Floats,
    columns: Floats,
    coefficients: Floats,
    member: Bools,
    deviance: Floats,
    score: Floats,
    information: Floats,
) -> None:
    """Write each model's derivatives in its `member` rows of `columns`, the transposed design."""
    n_rows, n_merges, eta = len(weights), len(merges.left), np.empty(len(weights))
    pools, chosen = new_pools(merges, n_rows), np.empty(len(columns), np.int64)
    n_nodes, curvature, pull = len(pools.total), pools.curvature, pools.pull
    for model in range(len(coefficients)):
        width = 0
        for i in range(n_rows):
            eta[i] = offset[i]
        for j in range(len(columns)):
            coefficient, column = coefficients[model, j], columns[j]
            if coefficient != 0.0:
                for i in range(n_rows):
                    eta[i] += coefficient * column[i]
            if member[model, j]:
                chosen[width] = j
                width += 1
        deviance[model] = 2.0 * evaluate(merges, weights, eta, pools)
        if width == 0:
            continue

        means = np.empty((n_nodes, width))
        _place_rows(columns, chosen[:width], means)
        for first in range(0, n_merges, _CHUNK):
            size = min(_CHUNK, n_merges - first)
            contrasts, weighted = np.empty((size, width)), np.empty((width + 1, size))
            average(merges, pools.shares, means, first, contrasts)
            chunk_curvature, chunk_pull = curvature[first:], pull[first:]
            for j in range(width):
                for k in range(size):
                    weighted[j, k] = chunk_curvature[k] * contrasts[k, j]
            for k in range(size):
                weighted[width, k] = chunk_pull[k]
            products = np.dot(weighted, contrasts)
            for j in range(width):
                score[model, chosen[j]] += products[width, j]
                for i in range(width):
                    information[model, chosen[j], chosen[i]] += products[max(i, j), min(i, j)]


@kernel
def fill_jumps(merges: Merges, weights: Floats, etas: Floats, first: int, jumps: Floats) -> None:
    """Write the baseline's jumps from step `first` on, for each row of `etas`."""
    pools = new_pools(merges, len(weights))
    steps = pools.steps[first:]
    for model in range(len(etas)):
        _pool_risks(merges, weights, etas[model], pools)
        _count_events(merges, weights, etas[model], pools)
        for j in range(jumps.shape[1]):
            jumps[model, j] = steps[j, JUMP] * math.exp(-steps[j, LOG_RISK])
