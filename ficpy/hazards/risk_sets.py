"""Who is at risk when, and the partial likelihood that follows."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from ficpy._arrays import Bools, Floats, Ints, ReadOnlyArrays, finite_floats, require_length
from ficpy._text import require_choice
from ficpy.core.compression import compress
from ficpy.errors import DataError

if TYPE_CHECKING:
    from ficpy.hazards.kernel import Pools
    from ficpy.hazards.merges import Merges

TIES = ("efron", "breslow")

_SAME_TIME = 1e-12  # Times this close, relative to their size, differ only by rounding.
_CELLS_PER_BLOCK = 2**20


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskSets(ReadOnlyArrays):
    """Right-censored times, with all that Cox's likelihood needs but the covariates.

    Build it with `of`. Rows keep the order in which they were given. Every method adds the
    offset to the linear predictor itself.
    """

    time: Floats
    event: Bools
    entry: Floats | None
    strata: Ints
    weights: Floats
    offset: Floats
    ties: str
    step_times: Floats
    """The distinct event times of each stratum in turn."""
    step_strata: Ints
    merges: "Merges"

    @classmethod
    def of(
        cls,
        time: ArrayLike,
        event: ArrayLike,
        *,
        entry: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        ties: str = "efron",
    ) -> Self:
        """Check the data and sort out the risk sets.

        Parameters
        ----------
        time, event : array of shape (n,)
            When each row leaves, and whether by an event (1) or by censoring (0).
        entry : array of shape (n,), optional
            A row is at risk after its entry, up to and including its time.
        strata : array of int, shape (n,), optional
            Codes from 0. Each stratum has its own baseline.
        weights, offset : array of shape (n,), optional
            Rows of weight 0 are ignored.
        ties : {"efron", "breslow"}
        """
        from ficpy.hazards.merges import plan_merges

        require_choice("ties", ties, TIES)
        time = np.array(finite_floats(time, "time"), ndmin=1)
        n_rows = len(time)
        require_length(time, "time", n_rows, "row")
        event, codes = _by_row(event, "event", n_rows, 0), _by_row(strata, "strata", n_rows, 0)
        weights = _by_row(weights, "weights", n_rows, 1)
        _refuse((event != 0) & (event != 1), "event is not 0 or 1", "Code events 1, censoring 0.")
        _refuse((codes < 0) | (codes % 1 != 0), "strata is not a code", "Number them from 0.")
        _refuse(weights < 0, "weights is negative", "Weights must be 0 or more.")
        dies, strata = (event == 1) & (weights > 0), codes.astype(np.int64)
        if not dies.any():
            raise DataError("There are no events, so there is no hazard to model. Check `event`.")

        entry = None if entry is None else _by_row(entry, "entry", n_rows, 0)
        ranks, distinct = _rank_times(time if entry is None else np.append(time, entry))
        opening = np.unique(strata, return_inverse=True)[1] * (len(distinct) + 1)
        leaves = opening + 1 + ranks[:n_rows]
        enters = opening if entry is None else opening + 1 + ranks[n_rows:]
        _refuse(enters >= leaves, "entry is not before time", "Drop rows with no time at risk.")
        steps, example = np.unique(leaves[dies], return_index=True)
        first, stop = np.searchsorted(steps, [enters, leaves], side="right")
        is_late, step_strata = first > np.searchsorted(steps, opening), strata[dies][example]
        opens = np.diff(step_strata, prepend=-1) > 0
        return cls(
            time=time,
            event=event == 1,
            entry=entry,
            strata=strata,
            weights=weights,
            offset=_by_row(offset, "offset", n_rows, 0),
            ties=ties,
            step_times=distinct[ranks[:n_rows][dies][example]],
            step_strata=step_strata,
            merges=plan_merges(first, stop, dies, is_late, opens, ties == "efron"),
        )

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Bools | Ints) -> Self:
        """The risk sets of some rows, which may repeat."""
        return self.of(
            self.time[rows],
            self.event[rows],
            entry=None if self.entry is None else self.entry[rows],
            strata=self.strata[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            ties=self.ties,
        )

    def derivatives(
        self, X: Floats, coefficients: Floats, member: Bools | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """The deviance, score and information at each row of `coefficients`, of shape (K, p).

        The deviance is -2 times the log partial likelihood. The derivatives are 0 off `member`.
        """
        from ficpy.hazards.kernel import fill_derivatives

        X, coefficients = self._checked(X, coefficients, 2)
        count, width = coefficients.shape
        member = (
            np.ones((count, width), bool) if member is None else np.array(member, bool, order="C")
        )
        if member.shape != coefficients.shape:
            raise DataError(f"member has shape {member.shape}. Give it shape {(count, width)}.")
        results = np.empty(count), np.zeros((count, width)), np.zeros((count, width, width))
        # Copies are writable, and numba would compile anew for read-only arrays.
        data = self.merges, self.weights.copy(), self.offset, X.T.copy()
        fill_derivatives(*data, coefficients, member, *results)
        return results

    def square_root(
        self, X: Floats, coefficients: Floats, reach: float = 1e14
    ) -> tuple[Floats, Floats]:
        """Least-squares data, of at most min(n, p + 1) rows, with this score and information.

        ``root.T @ root`` is the information and ``root.T @ (response - root @ coefficients)``
        the score. Curvature is added where a row's own Newton step would be longer than `reach`.
        """
        X, coefficients = self._checked(X, coefficients, 1)
        root, residual = self.whiten(X, X @ coefficients, reach)
        return root, residual + root @ coefficients

    def whiten(self, X: Floats, eta: Floats, reach: float = 1e14) -> tuple[Floats, Floats]:
        """As `square_root`, but at any linear predictor, and ``root.T @ residual`` is the score."""
        X = self._checked(X, np.empty(np.shape(X)[1:]), 1)[0]
        pools, n_rows = self._pools(_by_row(eta, "eta", len(self), 0)), len(self)
        kept = np.flatnonzero((pools.curvature > 0) | (np.abs(pools.pull) > 1e-280))
        if not kept.size:
            return np.zeros((1, X.shape[1])), np.zeros(1)
        # A hopeless prediction keeps its pull after its curvature has underflowed.
        scale = np.sqrt(np.maximum(pools.curvature[kept], np.abs(pools.pull[kept]) / reach))
        working = pools.pull[kept] / scale
        by_row = X.shape[1] >= n_rows and len(kept) > n_rows
        contrasts = self._average(pools, np.eye(n_rows) if by_row else X)[1]
        table = compress(
            len(kept),
            contrasts.shape[1] + 1,
            lambda rows: np.column_stack(
                [contrasts[kept[rows]] * scale[rows, None], working[rows]]
            ),
        )
        if len(table) > n_rows:  # In a triangle, the extra row holds nothing but residual.
            table = np.linalg.qr(table).R[:n_rows]
        return table[:, :-1] @ X if by_row else table[:, :-1], table[:, -1]

    def residual_deviance(self, etas: Floats, rows: Bools | None = None) -> Floats:
        """The deviance less the saturated model's, on some `rows`, for each row of `etas`."""
        from ficpy.hazards.kernel import fill_losses, saturated_loss

        require_length(etas[0], "A linear predictor", len(self), "row")
        weights, losses = self.weights * (1.0 if rows is None else rows), np.empty(len(etas))
        fill_losses(self.merges, weights, np.add(etas, self.offset, order="C"), losses)
        return 2 * (losses - saturated_loss(self.merges, weights))

    def expected_events(self, eta: Floats) -> Floats:
        """Each row's weighted cumulative hazard. The score in `eta` is the events less this."""
        return self._pools(_by_row(eta, "eta", len(self), 0)).expected[: len(self)]

    def row_information(self, eta: Floats) -> Floats:
        """The diagonal of the information in the linear predictor `eta`, given without offset."""
        from ficpy.hazards.kernel import hand_down

        pools = self._pools(_by_row(eta, "eta", len(self), 0))
        living, dying, to_living, to_dying, between = self._sides(pools)
        squares = np.zeros((len(pools.total), 1))
        np.add.at(squares, living, to_living - between)
        np.add.at(squares, dying, to_dying - between)
        hand_down(self.merges, pools.shares**2, squares)
        return np.maximum(pools.expected - squares[:, 0], 0.0)[: len(self)]

    def score_residuals(self, X: Floats, coefficients: Floats) -> Floats:
        """Each row's weighted part of the score. Their cross-products are a sandwich's meat."""
        from ficpy.hazards.kernel import hand_down

        X, coefficients = self._checked(X, coefficients, 1)
        pools, merges = self._pools(X @ coefficients), self.merges
        means, contrasts = self._average(pools, X)
        living, dying, to_living, to_dying, between = self._sides(pools)
        on_living, on_dying = to_living * means[living], to_dying * means[dying]
        shift, loads = between * contrasts[merges.tops], np.zeros_like(means)
        np.add.at(loads, living, on_living + shift)
        np.add.at(loads, dying, on_dying - shift)
        hand_down(merges, pools.shares, loads)
        residuals = loads[: len(self)] - pools.expected[: len(self), None] * X
        centers = (on_living + on_dying) / (to_living + to_dying)
        deaths, centers = merges.deaths, np.repeat(centers, np.diff(merges.bounds), axis=0)
        residuals[deaths] += self.weights[deaths, None] * (X[deaths] - centers)
        return residuals

    def event_times(self, stratum: int = 0) -> Floats:
        """The distinct times of the stratum's events, in increasing order."""
        return self.step_times[self._steps(stratum)]

    def baseline(self, X: Floats, coefficients: Floats, stratum: int = 0) -> Floats:
        """The cumulative hazard at `event_times` for x = 0 and offset 0, by row of coefficients."""
        from ficpy.hazards.kernel import fill_jumps

        X, coefficients = self._checked(X, coefficients, 2)
        steps, size = self._steps(stratum), max(_CELLS_PER_BLOCK // len(self), 1)
        jumps = np.empty((len(coefficients), steps.stop - steps.start))
        for models in (slice(i, i + size) for i in range(0, len(jumps), size)):
            etas = coefficients[models] @ X.T + self.offset
            fill_jumps(self.merges, self.weights.copy(), etas, steps.start, jumps[models])
        return np.cumsum(jumps, axis=1, out=jumps)

    def baseline_uncertainty(
        self, X: Floats, coefficients: Floats, stratum: int = 0
    ) -> tuple[Floats, Floats, Floats]:
        """The jumps of `baseline`, their variances at fixed coefficients, and their gradients.

        At fixed coefficients the jumps are uncorrelated with each other and with the estimate.
        So f(jumps, b) has the variance ``f_jumps**2 @ variances + g @ cov(b) @ g``, where
        ``g = f_b + f_jumps @ gradients``.
        """
        from ficpy.hazards.kernel import JUMP, JUMP_VARIANCE, LOG_RISK

        X, coefficients = self._checked(X, coefficients, 1)
        pools, steps = self._pools(X @ coefficients), self._steps(stratum)
        means, contrasts = self._average(pools, X)
        tops, table = self.merges.tops[steps], pools.steps[steps]
        inverse, on_living = np.exp(-table[:, LOG_RISK]), pools.shares[tops, 0]
        slopes = (on_living * table[:, JUMP_VARIANCE])[:, None] * contrasts[tops]
        slopes -= table[:, [JUMP]] * means[self.merges.right[tops]]
        variances = table[:, JUMP_VARIANCE] * inverse**2
        return table[:, JUMP] * inverse, variances, slopes * inverse[:, None]

    def _checked(self, X: Floats, coefficients: Floats, ndim: int) -> tuple[Floats, Floats]:
        """Shapes only, as the kernels check no bounds. NaN passes through, for Newton to see."""
        X, coefficients = np.asarray(X, float), np.array(coefficients, float, order="C")
        if coefficients.ndim != ndim or X.shape != (len(self), coefficients.shape[-1]):
            raise DataError(
                f"X has shape {X.shape} and coefficients {coefficients.shape}. Give them the "
                f"shapes ({len(self)}, p) and {'(p,)' if ndim == 1 else '(models, p)'}."
            )
        return X, coefficients

    def _steps(self, stratum: int) -> slice:
        if not isinstance(stratum, Integral) or stratum < 0:
            raise DataError(f"There is no stratum {stratum!r}. Give its code, counted from 0.")
        return slice(*np.searchsorted(self.step_strata, [stratum, stratum + 1]).tolist())

    def _pools(self, eta: Floats) -> "Pools":
        from ficpy.hazards.kernel import evaluate, new_pools

        pools = new_pools(self.merges, len(self))
        evaluate(self.merges, self.weights.copy(), eta + self.offset, pools)
        return pools

    def _average(self, pools: "Pools", X: Floats) -> tuple[Floats, Floats]:
        """Each node's risk-weighted mean of `X`, and each merge's contrast."""
        from ficpy.hazards.kernel import average

        means, contrasts = (np.empty((len(by), X.shape[1])) for by in (pools.total, pools.pull))
        means[: len(self)], means[len(self)] = X, 0.0
        average(self.merges, pools.shares, means, 0, contrasts)
        return means, contrasts

    def _sides(self, pools: "Pools") -> tuple[np.ndarray, np.ndarray, Floats, Floats, Floats]:
        """By step: the two sides' nodes, then as columns their expected events and curvature."""
        from ficpy.hazards.kernel import BETWEEN, EVENTS

        left, right, tops = self.merges.left, self.merges.right, self.merges.tops
        to_living = pools.pull[tops, None]
        to_dying = pools.steps[:, [EVENTS]] - to_living
        return left[tops], right[tops], to_living, to_dying, pools.steps[:, [BETWEEN]]


def _by_row(values: ArrayLike | None, name: str, n_rows: int, default: float) -> Floats:
    if values is None:
        return np.full(n_rows, float(default))
    array = finite_floats(values, name).copy()
    require_length(array, name, n_rows, "row")
    return array


def _refuse(wrong: Bools, fault: str, cure: str) -> None:
    if wrong.any():
        raise DataError(f"{fault} in {wrong.sum()} rows, first at {wrong.argmax()}. {cure}")


def _rank_times(times: Floats) -> tuple[Ints, Floats]:
    """Each time's place among the distinct ones, and those."""
    values, ranks = np.unique(times, return_inverse=True)
    is_new = np.append(True, np.diff(values) > _SAME_TIME * np.abs(values[1:]))
    return np.cumsum(is_new)[ranks] - 1, values[is_new]
