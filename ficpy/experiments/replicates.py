"""One simulated data set, and what each method made of it."""

import warnings
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ficpy._arrays import Floats
from ficpy._text import listing
from ficpy.errors import OptionError
from ficpy.experiments.methods import Method, Trial
from ficpy.risk.measures import best_subset, efficiency, excess_risk

Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class LinearTruth:
    """The linear model that made a replicate.

    Attributes
    ----------
    coefficients : array
        One for each column of the design, in the order of ``params``.
    sigma : float
        The standard deviation of the noise.
    second_moments : array, optional
        E[x x'] for a new row of the design. By default, that of the data's own rows.
    """

    coefficients: Any
    sigma: float
    second_moments: Any = None

    def scorer(self, trial: Trial) -> Callable[[Floats], Record]:
        """The function that scores fitted coefficients on this trial's design."""
        design = trial.study.design
        X, truth = design.matrix, np.asarray(self.coefficients, dtype=float)
        if truth.shape != (X.shape[1],):
            raise OptionError(
                f"linear_truth needs a coefficient for each of {listing(design.names)}."
            )
        moments = X.T @ X / len(X) if self.second_moments is None else self.second_moments
        first = int(design.starts[design.n_protected_terms])
        best = best_subset(X, X @ truth, self.sigma, n_protected=first)
        return lambda found: {
            "persistency": excess_risk(found, truth, np.asarray(moments)),
            "efficiency": efficiency(X @ found, X @ truth, best),
        }


@dataclass(frozen=True, eq=False)
class Replicate:
    """What a scenario returns: a call to `fic`, and its right answer.

    Attributes
    ----------
    formula : str
    data : pandas or polars DataFrame
    focus : str or Focus, or a list or dict of them
    truth : float or array
        The true value of each focus point.
    options : dict
        Passed on to `fic`, as in ``{"family": "binomial"}``.
    linear_truth : LinearTruth, optional
        Needed for persistency and efficiency.
    """

    formula: str
    data: Any
    focus: Any
    truth: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    linear_truth: LinearTruth | None = None


Scenario = Callable[[np.random.Generator], Replicate]


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    methods: Mapping[str, Method]
    seed: int
    overall: bool
    prepare: Callable[[Replicate, int], Trial]

    def draw(self, name: str, scenario: Scenario, number: int) -> tuple[Replicate, int]:
        """A replicate and its methods' seed. Neither depends on what else is run, or where."""
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode()), number])
        seed = int(rng.integers(2**63))
        replicate = scenario(rng)
        if not isinstance(replicate, Replicate):
            raise OptionError(
                f"The scenario {name!r} returned a {type(replicate).__name__}. It must return "
                "ficpy.scenarios.Replicate(formula, data, focus, truth)."
            )
        if self.overall and replicate.linear_truth is None:
            raise OptionError(f"overall=True needs the scenario {name!r} to give linear_truth.")
        return replicate, seed

    def run(self, name: str, scenario: Scenario, numbers: Sequence[int]) -> list[Record]:
        from threadpoolctl import threadpool_limits

        # One thread, since the order of BLAS's sums would otherwise depend on the worker.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            return [
                {"scenario": name, "replicate": number, **self._run_one(name, scenario, number)}
                for number in numbers
            ]

    def _run_one(self, name: str, scenario: Scenario, number: int) -> Record:
        """Any error is a result of the study, so it is recorded rather than raised."""
        try:
            replicate, seed = self.draw(name, scenario, number)
            trial = self.prepare(replicate, seed)
            truth = np.ravel(replicate.truth).astype(float)
            if len(truth) != len(trial.labels):
                raise OptionError(f"truth has {len(truth)} values for {len(trial.labels)} foci.")
            known = replicate.linear_truth if self.overall else None
            score = known.scorer(trial) if known else None
        except Exception as error:
            failure = {"error": _described(error)}
            return {"foci": [], "truth": [], "methods": dict.fromkeys(self.methods, failure)}
        results: dict[str, Record] = {}
        for label, method in self.methods.items():
            try:
                found = method(trial)
                if not np.all(np.isfinite(found.estimate)):
                    raise FloatingPointError("The estimate is not finite.")
                results[label] = {
                    column: np.broadcast_to(getattr(found, column), truth.shape).tolist()
                    for column in ("estimate", "conf_low", "conf_high")
                }
                if score and found.coefficients:
                    results[label] |= score(found.coefficients())
            except Exception as error:
                results[label] = {"error": _described(error)}
        return {"foci": list(map(str, trial.labels)), "truth": truth.tolist(), "methods": results}


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
