"""The compiled lasso homotopy, with drops."""

import numpy as np

from ficpy._arrays import Floats, Ints
from ficpy._compile import kernel
from ficpy._progress import DONE, STOP, Pulse
from ficpy.risk.qr_kernel import append, back_substitute, remove
from ficpy.shrinkage.solver.vectors import add_multiple, dot

_PARALLEL = 1e-10  # A correlation that falls this nearly in step with the threshold never meets it.


@kernel
def homotopy(
    vectors: Floats,
    y: Floats,
    floor: float,
    members: Ints,
    ols: Floats,
    pull: Floats,
    log: Floats,
    pulse: Pulse,
) -> int:
    """Follow argmin RSS / 2 + z |b|_1 down to z = `floor`, and count the segments.

    In each, ``b = ols - z * pull`` on the columns `members`. Its row of `log` gets the threshold
    where it ends, its size and the least-squares RSS. Returns -1 if the records are too short.
    """
    count, n_rows = vectors.shape
    most = members.shape[1]
    basis, root = np.empty((most, n_rows)), np.empty((most, most))
    active, signs = np.empty(most, np.int64), np.empty(most)
    is_out, is_barred = np.ones(count, np.bool_), np.zeros(count, np.bool_)
    residual, drift = np.empty(n_rows), np.empty(n_rows)
    size, step, threshold = 0, 0, np.inf
    while step < len(log) and not pulse[STOP]:
        pulse[DONE] = size / max(most, 1)
        fit, slope = ols[step, :size], pull[step, :size]
        for i in range(n_rows):
            residual[i], drift[i] = y[i], 0.0
        for i in range(size):
            members[step, i] = active[i]
            fit[i] = dot(basis[i], residual)
            slope[i] = (signs[i] - dot(slope[:i], root[i])) / root[i, i]
            add_multiple(residual, -fit[i], basis[i])
            add_multiple(drift, slope[i], basis[i])
        back_substitute(root, fit)
        back_substitute(root, slope)

        # The lasso's residual is residual + z * drift, so every event is the root of a line.
        next_threshold, entering, leaving, sign = floor, -1, -1, 0.0
        for j in range(count):
            if is_out[j] and not is_barred[j]:
                score = dot(vectors[j], residual)
                side = 1.0 if score > 0 else -1.0
                room = 1 - side * dot(vectors[j], drift)
                if room > _PARALLEL and abs(score) > next_threshold * room:
                    next_threshold, entering, sign = abs(score) / room, j, side
        for i in range(size):
            if signs[i] * fit[i] < 0 and fit[i] / slope[i] > next_threshold:
                next_threshold, entering, leaving = fit[i] / slope[i], -1, i
        if entering >= 0 and not append(basis, root, size, vectors[entering]):
            is_barred[entering] = True
            continue

        threshold = min(threshold, next_threshold)
        log[step, 0], log[step, 1], log[step, 2] = threshold, size, dot(residual, residual)
        step += 1
        if entering >= 0:
            active[size], signs[size], is_out[entering] = entering, sign, False
            size += 1
        elif leaving >= 0:
            remove(basis, root, size, leaving)
            is_out[active[leaving]], is_barred[:] = True, False
            size -= 1
            for i in range(leaving, size):
                active[i], signs[i] = active[i + 1], signs[i + 1]
        else:
            return step
    return -1
