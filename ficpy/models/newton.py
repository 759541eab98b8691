"""Newton's method with step halving, for many submodels at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ficpy._arrays import Bools, Floats

# From coefficients (models, p), and which are free, to the deviance, minus half its gradient,
# and the information.
Derivatives = Callable[[Floats, Bools], tuple[Floats, Floats, Floats]]

_MAX_ITERATIONS = 60
_TOLERANCE = 1e-8
# A prior sd of 2.5 on the link scale for each standardised column, where no maximum exists.
_RESCUE_PRECISION = 1 / 2.5**2


@dataclass(frozen=True, eq=False)
class Fits:
    """One row for each model."""

    coefficients: Floats
    deviance: Floats
    converged: Bools


def newton(
    derivatives: Derivatives,
    start: Floats,
    safe: Floats,
    member: Bools,
    unit: float,
    patience: int = 1,
) -> Fits:
    """Minimise the deviance over the `member` columns of each row of `start`.

    A start that does worse than `safe`, which every model contains, retreats towards it.
    Convergence is judged on the coefficients, relative to their size plus `unit`: under
    separation the deviance settles while they run off. `patience` multiplies the steps allowed.
    """
    from ficpy.core.subset_solver import solve_subsets

    trial, accepted = start.copy(), np.tile(safe, (len(start), 1))
    ceiling = np.nan_to_num(
        derivatives(safe[None], np.zeros((1, len(safe)), dtype=bool))[0][0],
        nan=np.inf,
        posinf=np.inf,
    )
    slack = 1e-9 * abs(ceiling) if np.isfinite(ceiling) else 0.0
    deviance, last_size = np.full(len(start), ceiling), np.zeros(len(start))
    converged = np.zeros(len(start), dtype=bool)
    active = np.arange(len(start))
    for _ in range(patience * _MAX_ITERATIONS):
        if not active.size:
            break
        value, score, information = derivatives(trial[active], member[active])
        better = value <= deviance[active] + slack
        retreating, moving = active[~better], active[better]
        trial[retreating] = (trial[retreating] + accepted[retreating]) / 2
        last_size[retreating] = 0
        if retreating.size:
            value, score, information = value[better], score[better], information[better]

        steps, singular = solve_subsets(information, score[:, :, None], member[moving])
        step = steps[:, :, 0]
        accepted[moving], deviance[moving] = trial[moving], value
        trial[moving] += step
        scale = np.abs(accepted[moving]).max(axis=1, initial=0) + unit
        size = np.abs(step).max(axis=1, initial=0) / scale
        # What is left after this step, were the steps to keep shrinking at the same rate.
        left = size * size / np.maximum(last_size[moving] - size, size + 1e-300)
        last_size[moving] = size
        done = (left < _TOLERANCE) & ~singular
        finished = moving[done]
        converged[finished], accepted[finished] = True, trial[finished]
        deviance[finished] -= np.einsum("ij,ij->i", step[done], score[done])
        active = np.sort(np.concatenate([retreating, moving[~(done | singular)]]))
    return Fits(accepted, deviance, converged)


def newton_with_rescue(
    derivatives: Derivatives, start: Floats, safe: Floats, member: Bools
) -> Fits:
    """Models with no maximum stay flagged, but get the finite coefficients of a weak ridge."""
    fits = newton(derivatives, start, safe, member, 1.0)
    failed, precision = ~fits.converged, _RESCUE_PRECISION * (safe == 0)

    def penalised(coefficients: Floats, free: Bools) -> tuple[Floats, Floats, Floats]:
        deviance, score, information = derivatives(coefficients, free)
        return (
            deviance + coefficients**2 @ precision,
            score - coefficients * precision,
            information + np.diag(precision),
        )

    if failed.any():
        again = np.tile(safe, (failed.sum(), 1))
        fits.coefficients[failed] = newton(penalised, again, safe, member[failed], 1.0).coefficients
    return fits
