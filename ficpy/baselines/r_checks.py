"""Runs the same problems here and in R, and measures the differences free of units."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import ficpy_r_bridge as bridge
from ficpy import shrinkage
from ficpy._arrays import Floats
from ficpy.baselines.problem import has_baselines, make_baseline
from ficpy.baselines.r_engine import r_path, survival_arguments
from ficpy.design.build import Design
from ficpy.focus.base import LinearTarget
from ficpy.models.families.cox import SurvivalSample
from ficpy.models.family import Family
from ficpy.models.fit import Fit
from ficpy.shrinkage.tracing import response_spread
from ficpy.study.fitted import Study
from ficpy.study.objectives import Selection
from ficpy.study.preparation import fit_design
from ficpy.study.tables import rank_points, ranking_table

_SUBMODELS = 32
_SCAD_GAMMA = 3.7
_MAX_FIC_COLUMNS = 100


class NotComparable(Exception):
    """R has nothing that solves this problem."""


@dataclass(frozen=True, eq=False)
class Case:
    design: Design
    family: Family


Difference = tuple[float, str]


@dataclass(frozen=True)
class Check:
    method: str
    r_package: str
    tolerance: float
    run: Callable[[Case], Difference]


def _fittable(case: Case, max_columns: float = np.inf) -> tuple[Design, Fit, str]:
    """The wide model or, where it has no fit, the model with as many first terms as has one."""
    design, first = case.design, case.design.n_protected_terms
    n_terms = len(design.labels)
    while n_terms > first:
        part = design.leading(n_terms)
        width = len(part.names)
        if n_terms == first + 1 or width <= min(max_columns, len(design.matrix) - 2):
            # R holds the dispersion of counts at 1.
            fit = fit_design(part, case.family, None if case.family.has_dispersion else 1.0)[0]
            if fit.wide is not None:
                note = f"Uses the first {n_terms - first} optional terms only. "
                return part, fit, "" if n_terms == len(design.labels) else note
        n_terms = first + min(10, (n_terms - first) // 2)
    raise NotComparable("No model with an optional term has a finite fit.")


def _scaled_columns(design: Design, fit: Fit) -> tuple[Floats, Floats]:
    """The design centred and scaled for R, and the map from its coefficients to the design's."""
    basis = fit.basis
    centred = (design.matrix - basis.center)[:, basis.kept]
    scale = np.sqrt(np.mean(centred**2, axis=0))
    to_design = (np.eye(len(basis.kept)) - np.outer(basis.constant, basis.center))[:, basis.kept]
    return centred / scale, to_design / scale


def _model_options(fit: Fit) -> dict[str, Any]:
    family, sample = fit.model.family, fit.model.sample
    return {
        "family": family.name.removeprefix("quasi"),
        "link": family.link.name,
        "weights": sample.weights,
        "offset": sample.offset,
    }


def _wide_fit(case: Case) -> Difference:
    design, fit, note = _fittable(case)
    assert fit.wide is not None
    x, to_design = _scaled_columns(design, fit)
    sample = fit.model.sample
    theirs = (
        bridge.cox_fit(x, event=sample.y, **survival_arguments(sample.risk_sets))
        if isinstance(sample, SurvivalSample)
        else bridge.glm_fit(x, sample.y, **_model_options(fit))
    )
    kept = fit.basis.kept
    their_se = np.sqrt(np.einsum("ij,jk,ik->i", to_design, theirs.covariance, to_design))[kept]
    influence = fit.wide_influence(fit.basis.working_gradient(np.eye(len(kept))[kept]))
    our_se = np.sqrt(np.sum(influence**2, axis=1) * (fit.dispersion or 1.0))
    misses = (fit.basis.design_coefficients(fit.wide) - to_design @ theirs.coef)[kept]
    worst = np.max(np.abs([misses, our_se - their_se]) / their_se)
    return float(worst), f"{note}Coefficients and their errors, in standard errors."


def _problem(case: Case) -> shrinkage.Problem:
    if not has_baselines(case.family):
        raise NotComparable("There is no penalised fit for this family and link.")
    return make_baseline(case.design, case.family).problem


def _lasso(case: Case) -> Difference:
    problem, penalty = _problem(case), shrinkage.make_penalty("lasso")
    grid = shrinkage.lambda_grid(problem, penalty, size=25, min_ratio=0.05)
    ours = shrinkage.fit_path(problem, penalty, lambdas=grid)
    theirs = r_path(problem, penalty, grid, None)[0]
    both = ours.converged & theirs.converged
    # Collinear columns can share a coefficient in many ways, but the fitted values are unique.
    change = problem.to_standard(ours.intercept - theirs.intercept, ours.coef - theirs.coef)
    worst = np.max(np.abs(change[both] @ problem.columns))
    scale = response_spread(problem) if problem.family.name == "gaussian" else 1.0
    return float(worst / scale), f"Linear predictors at {both.sum()} lambdas."


def _as_sis_sees_it(case: Case) -> tuple[shrinkage.Problem, str]:
    """SIS cannot protect, weight or offset, and outside least squares it solves other equations."""
    problem = _problem(case)
    if problem.risk_sets is not None:
        raise NotComparable("This comparison is by least squares, which censored times rule out.")
    y = (problem.y - problem.y.mean()) / problem.y.std()
    if problem.n_columns < 2:
        raise NotComparable("SIS needs two columns.")
    note = "Like with like: every column penalised, by unweighted least squares."
    return shrinkage.make_problem(problem.columns[1:].T, y), note


def _scad(case: Case) -> Difference:
    problem, note = _as_sis_sees_it(case)
    x = problem.columns[1:].T
    theirs = bridge.sis_tune_fit(x, problem.y, tune="aic")
    grid = theirs.lambdas[theirs.lambdas >= theirs.lambda_]
    ours = shrinkage.fit_path(problem, "scad", lambdas=grid).coef[-1]
    worst = float(np.max(np.abs(x @ (ours - theirs.coef))))
    if worst <= SCAD_TOLERANCE:
        return worst, f"{note} Fitted values at SIS's lambda."
    breach = max(_scad_breach(x, problem.y, coef, theirs.lambda_) for coef in (ours, theirs.coef))
    return breach, (
        f"{note} SCAD is not convex and the fits differ by {worst:.2g}, so this is how far "
        "either is from a stationary point."
    )


def _scad_breach(x: Floats, y: Floats, coef: Floats, level: float) -> float:
    gamma = _SCAD_GAMMA
    score = x.T @ (y - x @ coef) / len(y)
    slope = np.clip((gamma * level - np.abs(coef)) / (gamma - 1), 0, level)
    return float(
        np.max(np.where(coef, np.abs(score - np.sign(coef) * slope), np.abs(score) - level))
    )


def _screening(case: Case) -> Difference:
    problem, note = _as_sis_sees_it(case)
    size = min(shrinkage.screen_size(problem), problem.n_columns)
    ours = shrinkage.screen_terms(problem, size=size)
    theirs = bridge.sis_screen(problem.columns[1:].T, problem.y, size=size).first_round
    correlation = np.sqrt(ours.utility / problem.n_rows)
    worst = np.max(np.abs(correlation[ours.kept] - correlation[theirs]))
    return float(worst), f"{note} Correlations, rank by rank, of the {size} columns kept."


def _fic_table(case: Case) -> Difference:
    if case.family.name in ("cox", "negative_binomial"):
        raise NotComparable(
            "R's fic is a sound peer for gaussian, binomial, poisson and gamma only."
        )
    design, fit, note = _fittable(case, _MAX_FIC_COLUMNS)
    if not fit.n_protected:
        raise NotComparable("R's fic needs an intercept or a protected term.")
    options, (x, _) = _model_options(fit), _scaled_columns(design, fit)
    study = Study(design=design, fit=fit, reference="wide", seed=0, notes=())
    target = LinearTarget(
        labels=(0,),
        description="",
        link=case.family.link,
        rows=design.matrix[:1],
        offset=design.offset[:1],
        may_be_effect=False,
    )
    ranked = rank_points(study, [target], Selection(top=_SUBMODELS))
    ours, subsets = ranking_table(study, ranked)[0], ranked[0].ranking.subsets
    columns, member = fit.experiment.all_columns(subsets)
    submodels = np.zeros((len(subsets), x.shape[1]), dtype=bool)
    submodels[:, columns] = member
    theirs = bridge.fic_table(
        x,
        fit.model.sample.y,
        protected=np.arange(x.shape[1]) < len(fit.experiment.protected),
        submodels=submodels,
        rows=x[:1],
        row_offset=design.offset[:1],
        **options,
    )
    found = np.hstack([theirs.estimate, theirs.std_error, theirs.rmse])
    misses = np.abs(found - ours[["estimate", "std_error", "rmse"]].to_numpy())
    misses[~subsets.member.any(axis=1), 2] = 0
    return float(np.max(misses / ours[["rmse"]].to_numpy())), (
        f"{note}The best {len(subsets)} submodels for the first row, in their own rmse. The narrow "
        "model's rmse is skipped, as R's fic leaves its squared bias uncorrected."
    )


SCAD_TOLERANCE = 5e-3  # SIS stops at a loose tolerance that cannot be set.
CHECKS = (
    Check("wide_fit", "stats", 1e-5, _wide_fit),
    Check("lasso", "glmnet", 1e-5, _lasso),
    Check("scad", "SIS", SCAD_TOLERANCE, _scad),
    Check("screening", "SIS", 1e-9, _screening),
    Check("fic_table", "fic", 1e-5, _fic_table),
)


def run_check(check: Check, case: Case) -> tuple[float, str, str]:
    """The difference, the status and a note. What R cannot run is never a pass."""
    try:
        with warnings.catch_warnings(action="ignore"):  # The call has already warned once.
            difference, note = check.run(case)
    except (bridge.RBridgeError, NotComparable) as error:
        return np.nan, "unavailable", str(error)
    return difference, "agree" if difference <= check.tolerance else "differ", note
