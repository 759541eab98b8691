"""Write all the risk sets as one list of merges. A *step* is an event time within a stratum."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ficpy._arrays import Bools, Ints
from ficpy._compile import kernel

Nodes = NDArray[np.uint32]  # Unsigned, so that numba does not test each index for wrapping.


class Merges(NamedTuple):
    """Nodes 0 to n - 1 are the rows and node n is empty. Node ``n + 1 + k`` is merge k.

    Step j has the d rows ``deaths[bounds[j]:bounds[j + 1]]``. Merge ``tops[j]`` is its risk set,
    with those who outlive it on the left and those rows on the right. The d - 1 merges just
    before it pool those rows, in order.
    """

    left: Nodes
    right: Nodes
    tops: Nodes
    deaths: Nodes
    bounds: Nodes
    efron: bool


def no_merges() -> Merges:
    """For compiled code that must hold one whether or not the model is Cox's."""
    none = np.zeros(0, np.uint32)
    return Merges(none, none, none, none, none, False)


def plan_merges(
    first: Ints, stop: Ints, dies: Bools, is_late: Bools, opens: Bools, efron: bool
) -> Merges:
    """Row i is at risk from step `first[i]` up to `stop[i]`; if it `dies`, at the last of them.

    A row `is_late` if it misses the start of its stratum, and `opens` marks those starts. There
    are at most n merges without late rows, and O(n log n) with them.
    """
    n_steps, last = len(opens), stop - 1 - dies
    deaths = np.flatnonzero(dies)
    deaths = deaths[np.argsort(stop[deaths], kind="stable")]
    bounds = np.searchsorted(stop[deaths], np.arange(n_steps + 1), side="right")
    early = np.flatnonzero(~is_late & ~dies & (first <= last))
    early = early[np.argsort(last[early], kind="stable")]

    # A late row's steps straddle the middle of just one aligned block, of 2**level steps.
    late = np.flatnonzero(is_late & (first <= last))
    levels = np.frexp(first[late] ^ last[late])[1]
    distinct = np.unique(levels).tolist()
    pairs = np.empty((2, 2 * len(first) + (2 * len(distinct) + 2) * n_steps), np.uint32)
    cursor, waiting = np.array([0, len(first)]), np.full(n_steps, len(first))
    for level in distinct:
        rows, half = late[levels == level], 2 ** max(level - 1, 0)
        for ends, direction in ((first, 1), (last, -1))[: 2 if level else 1]:
            ordered = rows[np.argsort(direction * ends[rows], kind="stable")]
            _sweep_halves(pairs, cursor, waiting, ordered, ends, direction, half)
    tops = _sweep_strata(pairs, cursor, waiting, early, last, deaths, bounds, is_late, opens)
    left, right = pairs[:, : cursor[0]].copy()
    return Merges(left, right, tops, deaths.astype(np.uint32), bounds.astype(np.uint32), efron)


@kernel
def _append(pairs: Nodes, cursor: Ints, left: int, right: int) -> int:
    """`cursor` holds the number of merges so far, and the empty node."""
    pairs[0, cursor[0]], pairs[1, cursor[0]] = left, right
    cursor[0] += 1
    return cursor[0] + cursor[1]


@kernel
def _join(pairs: Nodes, cursor: Ints, left: int, right: int) -> int:
    if left == cursor[1] or right == cursor[1]:
        return left + right - cursor[1]
    return _append(pairs, cursor, left, right)


@kernel
def _sweep_halves(
    pairs: Nodes, cursor: Ints, waiting: Ints, rows: Ints, ends: Ints, direction: int, half: int
) -> None:
    """Add each row to `waiting`, at the steps from its end to the middle of its block."""
    position, running, block = 0, cursor[1], -1
    for count in range(len(waiting)):
        step = count if direction > 0 else len(waiting) - 1 - count
        if step // half != block:
            running, block = cursor[1], step // half
        while position < len(rows) and ends[rows[position]] == step:
            running = _join(pairs, cursor, running, rows[position])
            position += 1
        waiting[step] = _join(pairs, cursor, waiting[step], running)


@kernel
def _sweep_strata(
    pairs: Nodes,
    cursor: Ints,
    waiting: Ints,
    early: Ints,
    last: Ints,
    deaths: Ints,
    bounds: Ints,
    is_late: Bools,
    opens: Bools,
) -> Nodes:
    """Go back in time, gathering the rows that were there from the start."""
    empty, tops = cursor[1], np.empty(len(opens), np.uint32)
    position, running = len(early) - 1, empty
    for step in range(len(opens) - 1, -1, -1):
        while position >= 0 and last[early[position]] == step:
            running = _join(pairs, cursor, running, early[position])
            position -= 1
        survivors = _join(pairs, cursor, running, waiting[step])
        dying, any_late = empty, waiting[step] != empty
        for row in deaths[bounds[step] : bounds[step + 1]]:
            dying = _join(pairs, cursor, dying, row)
            any_late |= is_late[row]
        tops[step] = cursor[0]
        everyone = _append(pairs, cursor, survivors, dying)
        if opens[step]:
            running = empty
        elif not any_late:
            running = everyone
        else:
            for row in deaths[bounds[step] : bounds[step + 1]]:
                running = _join(pairs, cursor, running, empty if is_late[row] else row)
    return tops
