"""A compiled Markov chain over the members of the ensemble.

Coefficients and the noise level are integrated out, so a state is only the set S and its
variances, and no random number ever meets a column. That is what makes the result
independent of how the columns are signed, scaled or coded.
"""

from typing import NamedTuple

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy._compile import kernel
from ficpy._progress import DONE, STOP, Pulse
from ficpy.ensemble.factor_kernel import Factor, append, fill_residual, remove, row_dot, unexplained
from ficpy.ensemble.prior import Prior

_BURN_IN = 0.25
# A large set forms slowly once the dense part has taken the signal, but dissolves quickly. So
# the chain starts with no dense part and with a generous prior on the set.
_SPARSE_START = 0.08
_MAX_VARIANCE = 1e13
_HOPELESS = 9.0  # A swap is not offered to a column that falls this far short of the best.


class Trace(NamedTuple):
    """Sums over all kept states, and a thinned sample of whole states."""

    sparse_sum: Floats
    dual_sum: Floats
    """The dense part of the coefficients is ``portions * (Z' @ dual)``."""
    kept_sum: Floats
    """The share of each column's own least-squares effect that the prior lets through."""
    totals: Floats
    """The number of states, and the sum of their dispersions."""
    columns: Ints
    variances: Floats
    dense: Floats
    dispersions: Floats


@kernel
def _dispersion(rss: float, noise: tuple[float, float, float]) -> float:
    n_free, least, most = noise
    return min(max(rss / n_free, least), most)


@kernel
def _fit(rss: float, noise: tuple[float, float, float]) -> float:
    """The log likelihood, at the best dispersion in its allowed range."""
    dispersion = _dispersion(rss, noise)
    return -(max(rss, 0.0) / dispersion + noise[0] * np.log(dispersion)) / 2


@kernel
def _logistic_density(x: float, spread: float) -> float:
    """On the log scale, up to a constant."""
    x = abs(x) / spread
    return -x - 2 * np.log1p(np.exp(-x))


@kernel
def _odds_of_one_more(size: int, n_choices: int, decay: float) -> float:
    """On the log scale."""
    return np.log((size + 1) / max(1, n_choices - size)) - decay * np.log1p(1 / (size + 1))


@kernel
def _swap(
    state: Factor,
    k: int,
    Zt: Floats,
    y: Floats,
    total: float,
    noise: tuple[float, float, float],
    place: int,
    is_free: Bools,
    rng: np.random.Generator,
) -> int:
    """Offer the set's column at `place` to any free one, and return the column that now has it.

    Flips alone pass between two strong, correlated columns only through a set that has both.
    """
    old, variance = state.columns[place], state.variances[place]
    remove(state, k, place)
    k -= 1
    residual, promise = np.empty(len(y)), np.zeros(len(Zt))
    fill_residual(state, k, Zt, y, np.empty(k), residual)
    rss, weights = unexplained(state, k, total), state.weights
    left, dispersion, most = max(0.2, 1 - k / noise[0]), _dispersion(rss, noise), 0.0
    for column in range(len(Zt)):
        if is_free[column] or column == old:
            score = length = 0.0
            for i in range(len(y)):
                score += Zt[column, i] * residual[i]
                length += Zt[column, i] ** 2 * weights[i]
            promise[column] = score**2 / (2 * dispersion * (left * length + 1 / variance))
            most = max(most, promise[column])
    # The greatest promise after Gumbel noise is a draw in proportion to exp(promise).
    new, best = old, -np.inf
    for column in range(len(Zt)):
        if (is_free[column] or column == old) and promise[column] > most - _HOPELESS:
            noisy = promise[column] - np.log(rng.standard_exponential())
            if noisy > best:
                new, best = column, noisy
    determinant, explained, _ = append(state, k, Zt, y, old, old + 1, variance)
    if new == old or promise[old] <= most - _HOPELESS:
        return old
    before = _fit(rss - explained, noise) - determinant / 2 - promise[old]
    determinant, explained, _ = append(state, k, Zt, y, new, new + 1, variance)
    after = _fit(rss - explained, noise) - determinant / 2 - promise[new]
    if after - before > -rng.standard_exponential():
        return new
    append(state, k, Zt, y, old, old + 1, variance)
    return old


@kernel
def run_chain(
    Zt: Floats,
    y: Floats,
    spectrum: Floats,
    portions: Floats,
    starts: Ints,
    is_level: Bools,
    n_forced: int,
    noise: tuple[float, float, float],
    n_cases: float,
    prior: Prior,
    length: tuple[int, int, float],
    exact_tries: float,
    rng: np.random.Generator,
    state: Factor,
    spare: Factor,
    trace: Trace,
    pulse: Pulse,
) -> None:
    """Fill `trace`. The first `n_forced` terms are in every set.

    `portions` multiply t for each column. Single levels are counted apart from the other terms.
    `noise` is the free rows and the range of the dispersion. `length` is the least and the most
    sweeps, and the arithmetic at which to stop between the two.
    """
    q, r = Zt.shape
    n_terms, max_columns = len(starts) - 1, len(state.columns)
    min_sweeps, max_sweeps, max_work = length
    inside, local = np.zeros(n_terms, np.bool_), np.zeros(n_terms)
    term_of = np.repeat(np.arange(n_terms), np.diff(starts))
    may_swap = (np.diff(starts)[term_of] == 1) & (term_of >= n_forced) & ~is_level[term_of]
    coefficients, residual = np.empty(max_columns), np.empty(r)
    center = np.log(prior.slab_center) + prior.slab_growth * np.log(n_cases)
    least_log_chance = min(0.0, np.log(exact_tries / n_terms))
    n_listed, n_levels = portions.sum(), is_level.sum()
    n_counted = n_terms - n_forced - n_levels
    log_signal, log_slab = -5.0, center
    t = total = typical = 0.0
    k = size = levels_in = n_stored = sweep = 0
    work = progress = 0.0

    while progress < 1 and not pulse[STOP]:
        pulse[DONE] = progress
        # Move the two shared variances. Move 0 only refreshes the factor and its score.
        current = 0.0
        for move in range(4):
            signal, slab = log_signal, log_slab
            step = rng.standard_normal() * (0.3 if rng.random() < 0.5 else 1.5)
            if move == 1 and sweep % 2:
                signal += step
            elif move == 1:  # From the prior, so that the chain can leave "no dense signal".
                signal = np.log(rng.standard_gamma(prior.dense_a) + 1e-300)
                signal -= np.log(rng.standard_gamma(prior.dense_b))
            elif move > 1:
                slab += step
                signal += step if move == 3 else 0.0  # Together they trade against the noise.
            if progress < _SPARSE_START:
                signal = log_signal
            new_t, stretch = np.exp(signal) * n_cases / n_listed, np.exp(slab - log_slab)
            if new_t * n_listed > _MAX_VARIANCE or np.exp(slab) > _MAX_VARIANCE:
                continue
            determinant = new_total = new_typical = 0.0
            product = 1.0
            for i in range(r):
                spare.weights[i] = 1 / (1 + new_t * spectrum[i])
                new_total += spare.weights[i] * y[i] ** 2
                new_typical += spare.weights[i] * spectrum[i] / n_listed
                product *= spare.weights[i]
                if product < 1e-250 or i == r - 1:
                    determinant, product = determinant - np.log(product), 1.0
            for a in range(k):
                column = state.columns[a]
                variance = state.variances[a] * stretch
                determinant += append(spare, a, Zt, y, column, column + 1, variance)[0]
            score = _fit(unexplained(spare, k, new_total), noise) - determinant / 2
            ratio = score - current + _logistic_density(slab - center, prior.slab_spread)
            ratio -= _logistic_density(log_slab - center, prior.slab_spread)
            if move != 1 or sweep % 2:
                growth = np.log1p(np.exp(signal)) - np.log1p(np.exp(log_signal))
                ratio += prior.dense_a * (signal - log_signal)
                ratio -= (prior.dense_a + prior.dense_b) * growth
            if move == 0 or ratio > -rng.standard_exponential():
                state, spare = spare, state
                log_signal, log_slab, current = signal, slab, score
                t, total, typical = new_t, new_total, new_typical

        # Offer each term a flip. A cheap estimate of its odds screens the exact ones: it is
        # added with chance min(cheap, exact) and dropped with min(1, cheap / exact).
        stale, changed = True, True
        rss = fit = term_prior = level_prior = gain = occam = 0.0
        for term in range(n_terms):
            first, stop = starts[term], starts[term + 1]
            is_counted = term >= n_forced and not is_level[term]
            if inside[term]:
                place = 0
                while state.columns[place] != first:
                    place += 1
                for _ in range(first, stop):
                    remove(state, k, place)
                    k -= 1
                size, levels_in = size - is_counted, levels_in - is_level[term]
                changed = True
            elif k + stop - first > max_columns:
                continue
            if changed:
                rss = unexplained(state, k, total)
                fit = _fit(rss, noise)
                term_prior = _odds_of_one_more(size, n_counted, prior.size_decay)
                if n_levels:
                    level_prior = _odds_of_one_more(levels_in, n_levels, prior.level_decay)
                if progress < _SPARSE_START and k < noise[0] / 4:
                    term_prior = max(term_prior, np.log(min(1.0, noise[0] / (4 * n_terms))))
                reach = typical * max(0.2, 1 - k / noise[0]) + np.exp(-log_slab)
                gain = 0.6 / (reach * _dispersion(rss, noise))
                occam = min(0.0, 1 - (np.log(reach) + log_slab) / 2)
                changed = False
            log_u = -rng.standard_exponential() if term >= n_forced else -np.inf
            log_prior = level_prior if is_level[term] else term_prior
            cheap = log_prior + occam * (stop - first)

            if not inside[term]:
                if log_u >= least_log_chance:
                    if stale:
                        fill_residual(state, k, Zt, y, coefficients, residual)
                        stale = False
                    for column in range(first, stop):
                        cheap += gain * row_dot(Zt, column, residual) ** 2
                    if log_u >= cheap:
                        continue
                local[term] = rng.logistic(0.0, prior.local_spread)
            variance = np.exp(log_slab + local[term])
            determinant, explained, squared_score = append(state, k, Zt, y, first, stop, variance)
            odds = log_prior + _fit(rss - explained, noise) - fit - determinant / 2
            work += (stop - first) * (k + 4) * (r + k)

            if not inside[term]:
                inside[term] = log_u < odds
                stale |= inside[term]
            elif term >= n_forced and log_u + odds < max(
                least_log_chance, min(0.0, cheap + gain * squared_score)
            ):
                inside[term], stale = False, True
            elif sweep % 2:
                moved = local[term] + 1.5 * rng.standard_normal()
                new_variance = np.exp(log_slab + moved)
                determinant, explained, _ = append(state, k, Zt, y, first, stop, new_variance)
                ratio = log_prior + _fit(rss - explained, noise) - fit - determinant / 2 - odds
                ratio += _logistic_density(moved, prior.local_spread)
                ratio -= _logistic_density(local[term], prior.local_spread)
                if ratio > -rng.standard_exponential():
                    local[term], stale = moved, True
                else:
                    append(state, k, Zt, y, first, stop, variance)
            if inside[term]:
                k, changed = k + stop - first, True
                size, levels_in = size + is_counted, levels_in + is_level[term]

        place = int(rng.integers(0, max(k, 1)))
        if k and may_swap[state.columns[place]]:
            term = term_of[state.columns[place]]
            is_free = may_swap & ~inside[term_of]
            taker = term_of[_swap(state, k, Zt, y, total, noise, place, is_free, rng)]
            inside[term], local[taker] = False, local[term]
            inside[taker] = True
            work += q * r

        sweep += 1
        work += q * (r + 40) + 4 * k * k * (r + k)
        progress = max(sweep / max_sweeps, min(work / max_work, sweep / min_sweeps))
        if progress > _BURN_IN:
            fill_residual(state, k, Zt, y, coefficients, residual)
            dispersion = _dispersion(unexplained(state, k, total), noise)
            for column in range(q):
                trace.kept_sum[column] += 1 - 1 / (1 + t * portions[column])
            for a in range(k):
                column = state.columns[a]
                outside = 1 + t * portions[column]
                trace.sparse_sum[column] += coefficients[a]
                trace.kept_sum[column] += 1 / outside - 1 / (outside + state.variances[a])
            for i in range(r):
                trace.dual_sum[i] += t * residual[i]
            trace.totals[0] += 1
            trace.totals[1] += dispersion
            while n_stored < min(1.0, (progress - _BURN_IN) / (1 - _BURN_IN)) * len(trace.dense):
                for a in range(k):
                    trace.columns[n_stored, a] = state.columns[a]
                    trace.variances[n_stored, a] = state.variances[a]
                trace.dense[n_stored], trace.dispersions[n_stored] = t, dispersion
                n_stored += 1
