"""One fit's working set: the few columns that it holds, and how they come and go."""

import math

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy._compile import kernel
from ficpy.hazards.kernel import Pools, new_pools, times_information
from ficpy.hazards.merges import Merges
from ficpy.shrinkage.families import COX
from ficpy.shrinkage.solver.cholesky import clear
from ficpy.shrinkage.solver.losses import evaluate_cox_loss, evaluate_loss
from ficpy.shrinkage.solver.quadratic import Quadratic, copy_members, new_quadratic
from ficpy.shrinkage.solver.state import Record, record
from ficpy.shrinkage.solver.vectors import add_multiple, assign, dot

_FIRST_CAPACITY = 72
_LEAST_DAMPING = 1e-13  # For Cox, lest rounding error move a column that only tells strata apart.


@record
class Data(Record):
    """What all the folds share."""

    family: int
    columns: Floats  # One row per column of the design.
    y: Floats
    offset: Floats
    merges: Merges  # Empty but for Cox.
    starts: Ints  # Term t is the columns from starts[t] up to starts[t + 1].
    factors: Floats  # By term.


@record
class Fit(Record):
    """The model for one set of row weights. It uses ``(column - center) * gain``."""

    weights: Floats
    center: Floats
    gain: Floats
    residual: Floats
    eta: Floats
    curvature: Floats
    gram_weights: Floats  # The curvature that the Hessian was built from, which may be old.
    pools: Pools  # For Cox, as are the next two, which are as old as `gram_weights`.
    gram_shares: Floats
    gram_curvature: Floats
    loss: float
    strength: Floats  # By term: the l1 below which it would enter, when last measured.
    is_member: Bools  # By term.
    entering: Ints
    columns: Floats  # By member, standardised.
    quad: Quadratic


@kernel
def new_fit(data: Data, weights: Floats, center: Floats, gain: Floats) -> Fit:
    """A fit at zero whose members are the unpenalised terms."""
    n_rows, n_terms = len(weights), len(data.factors)
    capacity = min(_FIRST_CAPACITY, len(gain))
    fit = Fit(
        weights,
        center,
        gain,
        np.empty(n_rows),
        np.empty(n_rows),
        np.empty(n_rows),
        np.empty(n_rows),
        new_pools(data.merges, n_rows if data.family == COX else 0),
        np.empty((len(data.merges.left), 2)),
        np.empty(len(data.merges.left)),
        0.0,
        np.empty(n_terms),
        np.empty(n_terms, np.bool_),
        np.empty(n_terms, np.int64),
        np.empty((capacity, n_rows)),
        new_quadratic(capacity),
    )
    update_loss(data, fit)
    rebuild_hessian(data, fit, 0.0)
    count = 0
    for term in range(n_terms):
        fit.strength[term], fit.is_member[term] = 0.0, False
        if data.factors[term] == 0.0 and gain[data.starts[term]] > 0.0:
            fit.entering[count] = term
            count += 1
    _admit(data, fit, fit.entering[:count])
    return fit


@kernel
def update_loss(data: Data, fit: Fit) -> None:
    """Recompute the linear predictor and the loss from the coefficients."""
    eta, beta, columns = fit.eta, fit.quad.beta, fit.columns
    assign(eta, data.offset)
    for j in range(fit.quad.size):
        if beta[j] != 0.0:
            add_multiple(eta, beta[j], columns[j])
    y, weights, residual, curvature = data.y, fit.weights, fit.residual, fit.curvature
    if data.family == COX:
        fit.loss = evaluate_cox_loss(data.merges, fit.pools, y, weights, eta, residual, curvature)
    else:
        fit.loss = evaluate_loss(data.family, y, weights, eta, residual, curvature)


@kernel
def update_scores(fit: Fit, first: int | np.int64) -> None:
    """Recompute the scores of the members from `first` on."""
    score, residual, columns = fit.quad.score, fit.residual, fit.columns
    for j in range(first, fit.quad.size):
        score[j] = dot(residual, columns[j])


@kernel
def rebuild_hessian(data: Data, fit: Fit, damping: float) -> None:
    """Take the Hessian at the current fit, with `damping` times the mean curvature added."""
    assign(fit.gram_weights, fit.curvature)
    if data.family == COX:
        fit.gram_weights[:], damping = 0.0, max(damping, _LEAST_DAMPING)
        assign(fit.gram_shares.ravel(), fit.pools.shares.ravel())
        assign(fit.gram_curvature, fit.pools.curvature)
    if damping > 0.0:
        total = 0.0
        for value in fit.curvature:
            total += value
        add_multiple(fit.gram_weights, damping * total, fit.weights)
    _fill_gram(data, fit, np.int64(0))  # A bare 0 would be compiled as a type of its own.
    clear(fit.quad.chol)


@kernel
def _fill_gram(data: Data, fit: Fit, first: int | np.int64) -> None:
    """Compute the Hessian's rows and columns for the members from `first` on."""
    size, gram, columns, weights = fit.quad.size, fit.quad.gram, fit.columns, fit.gram_weights
    if first == size:
        return
    weighted = np.empty((size - first, len(weights)))
    for j in range(first, size):
        for i in range(len(weights)):
            weighted[j - first, i] = weights[i] * columns[j, i]
    if data.family == COX:
        shares, curvature = fit.gram_shares, fit.gram_curvature
        times_information(data.merges, shares, curvature, columns[first:size], weighted)
    if len(weighted) < 4:  # BLAS would spend longer repacking the columns than multiplying.
        for i in range(size):
            for j in range(max(first, i), size):
                gram[i, j] = gram[j, i] = dot(weighted[j - first], columns[i])
        return
    block = np.dot(weighted, columns[:size].T)
    for j in range(first, size):
        assign(gram[j, :size], block[j - first])
    for i in range(first):
        for j in range(first, size):
            gram[i, j] = block[j - first, i]


@kernel
def admit_violators(data: Data, fit: Fit, cutoff: float, l1: float, tolerance: float) -> bool:
    """Measure again the outside terms stronger than `cutoff`; admit those that beat `l1`."""
    strength, is_member, entering = fit.strength, fit.is_member, fit.entering
    starts, factors, columns, residual = data.starts, data.factors, data.columns, fit.residual
    count, strongest = 0, 0.0
    for term in range(len(strength)):
        if strength[term] > cutoff and not is_member[term]:
            squares = 0.0
            for j in range(starts[term], starts[term + 1]):
                # No centring is needed: with an intercept or a baseline, the residuals sum to zero.
                squares += (dot(residual, columns[j]) * fit.gain[j]) ** 2
            strength[term] = math.sqrt(squares) / factors[term]
            if (strength[term] - l1) * factors[term] > tolerance:
                entering[count] = term
                count += 1
                strongest = max(strongest, strength[term])
    # After a long step in lambda most violators are false, so let in only the strongest.
    limit, bar = 16 + fit.quad.size // 2, l1
    while count > limit and l1 > 0.0 and bar < 0.999 * strongest:
        bar += 0.1 * (strongest - bar)
        candidates, count = entering[:count], 0
        for term in candidates:
            if strength[term] >= bar:
                entering[count] = term
                count += 1
    if count > 0:
        _admit(data, fit, entering[:count])
    return count > 0


@kernel
def _admit(data: Data, fit: Fit, terms: Ints) -> None:
    first = size = fit.quad.size
    for term in terms:
        size += data.starts[term + 1] - data.starts[term]
    if size > len(fit.columns):
        _grow(fit, min(2 * size, len(fit.gain)))
    quad = fit.quad
    for term in terms:
        fit.is_member[term] = True
        for j in range(data.starts[term], data.starts[term + 1]):
            member, center, gain = quad.size, fit.center[j], fit.gain[j]
            source, target = data.columns[j], fit.columns[member]
            for i in range(len(target)):
                target[i] = (source[i] - center) * gain
            quad.beta[member], quad.factor[member] = 0.0, data.factors[term]
            quad.term[member] = term
            quad.size += 1
    update_scores(fit, first)
    _fill_gram(data, fit, first)


@kernel
def _grow(fit: Fit, capacity: int) -> None:
    everyone = np.empty(fit.quad.size, np.int64)
    quad, columns = new_quadratic(capacity), np.empty((capacity, len(fit.weights)))
    for j in range(fit.quad.size):
        everyone[j] = j
        assign(columns[j], fit.columns[j])
    copy_members(fit.quad, everyone, quad)
    fit.quad, fit.columns = quad, columns


@kernel
def dismiss_idle(fit: Fit, cutoff: float) -> None:
    """Let go of the zero members weaker than `cutoff`, once there are enough to repay the copy."""
    quad, strength = fit.quad, fit.strength
    beta, term, shift = quad.beta, quad.term, quad.chol.shift
    if quad.size < 32:
        return
    kept, count = np.empty(quad.size, np.int64), 0
    for j in range(quad.size):
        if beta[j] != 0.0 or not strength[term[j]] < cutoff or not math.isnan(shift[j]):
            kept[count] = j
            count += 1
    if count > 0.88 * quad.size:
        return
    for j in range(quad.size):
        fit.is_member[term[j]] = False
    for j in range(count):
        fit.is_member[term[kept[j]]] = True
        assign(fit.columns[j], fit.columns[kept[j]])
    copy_members(quad, kept[:count], quad)
