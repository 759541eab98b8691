"""The methods that `compare` and `simulate` know by name."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

import ficpy_r_bridge as bridge
from ficpy import shrinkage
from ficpy._arrays import Floats
from ficpy._text import require_choice
from ficpy.averaging.interval import interval
from ficpy.averaging.registry import WEIGHTINGS
from ficpy.baselines.fitting import tuned_path
from ficpy.baselines.problem import Baseline, make_baseline
from ficpy.baselines.r_engine import r_errors
from ficpy.errors import FicpyWarning, NotIdentifiedError, OptionError
from ficpy.focus.base import LinearTarget, Target
from ficpy.risk.transductive import local_transductive, regularised_transductive
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection
from ficpy.study.preparation import why_no_wide_fit
from ficpy.study.tables import rank_points, ranking_table


@dataclass(frozen=True, eq=False)
class Estimates:
    """One entry for each focus point, or one for all; NaN where a method has none."""

    estimate: Floats
    conf_low: Floats | float = np.nan
    conf_high: Floats | float = np.nan
    size: Floats | float = np.nan
    coefficients: Callable[[], Floats] | None = None
    """Of the design's columns, if one set of them serves every focus."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    """One data set and its focus, fitted once for all methods."""

    formula: str
    data: Any
    focus: Any
    study: Study
    targets: tuple[Target, ...]
    selection: Selection
    engine: str
    level: float
    scad_by_sis: bool = False

    @cached_property
    def baseline(self) -> Baseline:
        with warnings.catch_warnings(action="ignore", category=FicpyWarning):  # The fit has warned.
            return make_baseline(self.study.design, self.study.fit.model.family)

    @property
    def labels(self) -> list[Any]:
        return [label for target in self.targets for label in target.labels]

    def plug_in(self, coefficients: Floats) -> Estimates:
        design = self.study.design
        used = np.unique(design.layout.term_of_column[coefficients != 0])
        return Estimates(
            np.concatenate([target.values(coefficients[None])[0] for target in self.targets]),
            size=float(np.sum(used >= design.n_protected_terms)),
            coefficients=lambda: coefficients,
        )

    def with_interval(self, found: Estimates, reduce_bias: bool = True) -> Estimates:
        ends = np.cumsum([len(target.labels) for target in self.targets])[:-1]
        pairs = zip(self.targets, np.split(found.estimate, ends), strict=True)
        low, high = np.hstack(
            [interval(self.study, *pair, self.level, reduce_bias) for pair in pairs]
        )
        return replace(found, conf_low=low, conf_high=high)


Method = Callable[[Trial], Estimates]


def _selected(criterion: str, trial: Trial) -> Estimates:
    is_refit = (criterion, trial.selection.criterion) == ("fic", "refit")
    selection = replace(trial.selection, top=1, criterion="refit" if is_refit else criterion)
    best = ranking_table(trial.study, rank_points(trial.study, trial.targets, selection))[0]
    found = Estimates(best["estimate"].to_numpy(), size=best["terms"].map(len).to_numpy(float))
    return trial.with_interval(found) if criterion == "fic" else found


def _averaged(weights: str, trial: Trial) -> Estimates:
    weighting, study = WEIGHTINGS[weights](trial.study), trial.study
    found = Estimates(
        np.concatenate([weighting.estimate(target) for target in trial.targets]),
        coefficients=lambda: study.design_coefficients(weighting.coefficients(trial.targets)),
    )
    return trial.with_interval(found)


def _narrow(trial: Trial) -> Estimates:
    return trial.plug_in(trial.study.design_coefficients(trial.study.fit.narrow))


def _wide(trial: Trial) -> Estimates:
    study = trial.study
    if study.fit.wide is None:
        raise NotIdentifiedError(why_no_wide_fit(study.design, study.fit))
    found = trial.plug_in(study.design_coefficients(study.fit.wide))
    return trial.with_interval(found, reduce_bias=False)


def _penalised(name: str, trial: Trial) -> Estimates:
    baseline, seed = trial.baseline, trial.study.seed
    problem, penalty = baseline.problem, shrinkage.make_penalty(name)
    if name == "scad" and trial.scad_by_sis and trial.engine == "r" and _suits_sis(problem):
        with r_errors():
            found = bridge.sis_tune_fit(
                problem.columns[1:].T, problem.y, family=problem.family.name, seed=seed % 2**31
            )
        intercept, coef = problem.to_original(np.append(found.intercept, found.coef)[None])
        path = shrinkage.Path(
            penalty=penalty,
            lambdas=np.array([found.lambda_]),
            intercept=intercept,
            coef=coef,
            converged=np.array([True]),
        )
        return trial.plug_in(baseline.coefficients(path)[0])
    folds = min(10, problem.n_rows)
    tuned = tuned_path(baseline, penalty, folds=folds, engine=trial.engine, seed=seed)
    return trial.plug_in(baseline.coefficients(tuned.path)[tuned.chosen])


def _suits_sis(problem: shrinkage.Problem) -> bool:
    is_plain = not (np.ptp(problem.weights) or problem.offset.any() or problem.protected.any())
    return is_plain and problem.intercept


def _transductive(predict: Callable[..., Floats], trial: Trial) -> Estimates:
    design, sample = trial.study.design, trial.study.fit.model.sample
    asked = [t for t in trial.targets if isinstance(t, LinearTarget) and not t.may_be_effect]
    if len(asked) < len(trial.targets) or not trial.study.fit.model.family.is_linear:
        raise OptionError("Transductive regression takes only predictions in a linear model.")
    if design.weights is not None:
        raise OptionError("Transductive regression takes no case weights.")
    first = int(design.encoder.intercept)
    rows, offset = np.vstack([t.rows for t in asked]), np.hstack([t.offset for t in asked])
    X, y = design.matrix[:, first:], sample.y - sample.offset
    return Estimates(predict(X, y, rows[:, first:], rng=trial.study.seed) + offset)


def _users(function: Callable[..., Any], trial: Trial) -> Estimates:
    result = function(trial.formula, trial.data, trial.focus)
    result = result.tidy() if hasattr(result, "tidy") else result
    table = (
        result if isinstance(result, pd.DataFrame) else pd.DataFrame({"estimate": np.ravel(result)})
    )
    if "estimate" not in table or len(table) != len(trial.labels):
        raise OptionError(
            f"A method must return {len(trial.labels)} estimates, one for each focus point, or a "
            "frame with the column 'estimate' and, if it has them, 'conf_low' and 'conf_high'."
        )
    return Estimates(
        *table.reindex(columns=["estimate", "conf_low", "conf_high"]).to_numpy(float).T
    )


METHODS: dict[str, Method] = {
    "fic": partial(_selected, "fic"),
    "claeskens": partial(_selected, "claeskens"),
    **{("smoothed_fic" if w == "fic" else w): partial(_averaged, w) for w in WEIGHTINGS},
    "narrow": _narrow,
    "wide": _wide,
    **{name: partial(_penalised, name) for name in shrinkage.PENALTIES},
    "local_transductive": partial(_transductive, local_transductive),
    "regularised_transductive": partial(_transductive, regularised_transductive),
}


def read_methods(methods: Any) -> dict[str, Method]:
    """From a name, a list of names and functions, or a dict of them by label."""
    if isinstance(methods, str) or callable(methods):
        methods = [methods]
    if not isinstance(methods, Mapping | Sequence) or not methods:
        raise OptionError("methods must be a list or dict of names or functions, and not empty.")
    if not isinstance(methods, Mapping):
        labels = [getattr(method, "__name__", method) for method in methods]
        if len(set(map(str, labels))) < len(labels):
            raise OptionError("Two methods have the same name. Pass a dict, to label them.")
        methods = dict(zip(labels, methods, strict=True))
    for method in methods.values():
        if not callable(method):
            require_choice("method", method, METHODS)
    return {
        str(label): partial(_users, method) if callable(method) else METHODS[method]
        for label, method in methods.items()
    }
