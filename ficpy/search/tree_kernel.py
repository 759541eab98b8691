"""The compiled depth-first walk over subsets, with or without pruning.

A node is a subset; its children add one later term. Each depth holds a tableau
``[M | omega' | scores]`` with the node's columns swept out, of which only the rows of later
terms are kept up to date, so a subset costs O(1) amortised. Pruning keeps the mirror image:
``inverse(M) [I | omega' | scores]`` with the skipped terms swept out, which describes the
largest subset that a branch can reach. Without pruning, several foci can share one walk.
"""

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._compile import kernel

# The columns of the per-depth integer state.
NEXT_TERM, MASK, N_COLUMNS, MIRROR, SKIPPED_TO = range(5)
# The columns of each focus's constants.
VARIANCE, OFFSET, TIE_BREAK = range(3)
_SINGULAR = 1e-13


@kernel
def walk(
    tableaux: Floats,
    mirrors: Floats,
    misses: Floats,
    v: Floats,
    state: Ints,
    depth: int,
    starts: Ints,
    needs: Ints,
    max_columns: int,
    constants: Floats,
    slope: float,
    thresholds: Floats,
    max_steps: int,
    found_masks: Ints,
    found_scores: Floats,
    many_foci: bool | None,
    many_parts: bool | None,
) -> tuple[int, int, int]:
    """Walk on from `state`, recording subsets that score under any focus's threshold.

    Stops when the record is full or after `max_steps`. Returns the depth to resume at (-1 when
    done), the number of subsets recorded and the steps taken. Prunes if `mirrors` has a tableau.
    The last two arguments are None where `misses` has one focus, or one cell for each. numba
    compiles that case apart, without the loops.
    """
    n_terms, q, width = len(needs), tableaux.shape[1], tableaux.shape[2]
    n_foci = 1 if many_foci is None else misses.shape[1]
    n_points, n_responses = (1, 1) if many_parts is None else misses.shape[2:]
    first_score = q + n_foci * n_points
    prune = len(mirrors) > 0
    n_found = steps = 0
    while depth >= 0 and n_found < len(found_masks) and steps < max_steps:
        term = state[depth, NEXT_TERM]
        if term == n_terms:
            depth -= 1
            continue
        state[depth, NEXT_TERM] = term + 1
        first, stop = starts[term], starts[term + 1]
        n_columns = state[depth, N_COLUMNS] + stop - first
        if needs[term] & ~state[depth, MASK] or n_columns > max_columns:
            continue
        steps += 1

        if prune:
            base = constants[0, VARIANCE] + constants[0, TIE_BREAK] * (depth + 1)
            spare, added = thresholds[0] - base - v[depth, 0], 0.0
            for point in range(n_points):
                added += tableaux[depth, first, q + point] ** 2
            if added / tableaux[depth, first, first] >= spare:
                continue
            for column in range(state[depth, SKIPPED_TO], first):
                _sweep_out(mirrors, state[depth, MIRROR], depth, column)
                state[depth, MIRROR] = depth
            state[depth, SKIPPED_TO] = first
            mirror = state[depth, MIRROR]
            v_room = y_room = misfit = 0.0
            for row in range(first, q):
                for c in range(q, first_score):
                    v_room += tableaux[depth, row, c] * mirrors[mirror, row, c]
                for c in range(first_score, width):
                    y_room += tableaux[depth, row, c] * mirrors[mirror, row, c]
            for point in range(n_points):
                for h in range(n_responses):
                    misfit += misses[depth, 0, point, h] ** 2
            offset = constants[0, OFFSET] + slope * v[depth, 0]
            if not _can_gain(spare, offset, slope, misfit, v_room, y_room):
                depth -= 1  # Later terms leave even less room.
                continue

        source, child = depth, depth + 1
        regular, is_wanted = True, False
        for column in range(first, stop):
            pivot = tableaux[source, column, column]
            if not pivot > _SINGULAR * tableaux[0, column, column]:
                regular = False
                break
            # Unsigned indices spare numba's test for negative ones.
            s, t, j = np.uint64(source), np.uint64(child), np.uint64(column)
            inverse_pivot, place, is_wanted = 1 / pivot, np.uint64(q), False
            for focus in range(np.uint64(n_foci)):
                total, misfit = v[s, focus], 0.0
                for part in range(np.uint64(n_points)):
                    loading = tableaux[s, j, place + part] * inverse_pivot
                    total += loading * tableaux[s, j, place + part]
                    for e in range(np.uint64(n_responses)):
                        miss = misses[s, focus, part, e]
                        miss -= loading * tableaux[s, j, np.uint64(first_score) + e]
                        misses[t, focus, part, e] = miss
                        misfit += miss * miss
                place += np.uint64(n_points)
                v[t, focus] = total
                score = constants[focus, VARIANCE] + constants[focus, TIE_BREAK] * child + total
                score += max(0.0, constants[focus, OFFSET] + slope * total + misfit)
                found_scores[np.uint64(n_found), focus] = score
                is_wanted |= score < thresholds[focus]
            if column + 1 < q:
                _sweep_out(tableaux, source, child, column)
            source = child
        if not regular:
            continue

        mask = state[depth, MASK] | (1 << term)
        if is_wanted:
            found_masks[n_found] = mask
            n_found += 1
        if term + 1 < n_terms:
            state[child, NEXT_TERM], state[child, MASK] = term + 1, mask
            state[child, N_COLUMNS], state[child, SKIPPED_TO] = n_columns, stop
            state[child, MIRROR] = state[depth, MIRROR]
            depth = child
    return depth, n_found, steps


@kernel
def _sweep_out(stack: Floats, source: int, target: int, column: int) -> None:
    """Eliminate `column` from the later rows of one tableau (upper triangle), into another."""
    # Unsigned indices spare numba's test for negative ones, which would dominate these loops.
    s, t, j = np.uint64(source), np.uint64(target), np.uint64(column)
    inverse_pivot = 1 / stack[s, j, j]
    for i in range(np.uint64(column + 1), np.uint64(stack.shape[1])):
        factor = stack[s, j, i] * inverse_pivot
        for c in range(i, np.uint64(stack.shape[2])):
            stack[t, i, c] = stack[s, i, c] - factor * stack[s, j, c]


@kernel
def _can_gain(
    spare: float, offset: float, slope: float, misfit: float, v_room: float, y_room: float
) -> bool:
    """Can added terms bring added variance plus truncated squared bias under `spare`?

    Adding variance x moves the bias by at most ``sqrt(x * y_room)`` (Cauchy-Schwarz), and x is
    at most `v_room`. The bound is convex in ``sqrt(x)``, so its least value has a closed form.
    """
    distance, reach = np.sqrt(misfit), np.sqrt(max(y_room, 0.0) * (1 + 1e-6))
    best = distance * reach / (1 + slope + reach**2)
    root = min(best, np.sqrt(min(spare, max(v_room, 0.0) * (1 + 1e-6))))
    return offset + (1 + slope) * root**2 + (distance - root * reach) ** 2 < spare
