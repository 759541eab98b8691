"""Folds, cross-validation and the information criteria."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import comb, xlogy
from shrinkage_oracles import MEANS, simulate

from ficpy.errors import DataError, NotIdentifiedError
from ficpy.shrinkage import (
    PENALTIES,
    assign_folds,
    choose_by_criterion,
    choose_by_cv,
    cross_validate,
    fit_path,
    information_criterion,
    lambda_grid,
    make_problem,
)


def deviance(family, y, eta):
    mean = MEANS[family](eta)
    if family == "gaussian":
        return (y - mean) ** 2
    if family == "poisson":
        return 2 * (xlogy(y, y / mean) - y + mean)
    return -2 * np.log(np.where(y == 1, mean, 1 - mean))


@pytest.mark.parametrize(
    ("name", "family"),
    [(name, "gaussian") for name in PENALTIES]
    + [
        ("lasso", "binomial"),
        ("ridge", "binomial"),
        ("scad", "poisson"),
        ("group_lasso", "poisson"),
    ],
)
@pytest.mark.parametrize(("n", "p", "n_folds"), [(90, 6, 4), (30, 40, 15)])
@pytest.mark.parametrize("intercept", [True, False])
def test_cv_equals_refitting_each_training_set(name, family, n, p, n_folds, intercept):
    X, y = simulate(1, n, p, family)
    rng, folds = np.random.default_rng(2), np.arange(n) % n_folds
    X[:, 5] = np.where(folds == 1, X[:, 5], 0.0)  # Constant once fold 1 is held out.
    weights, offset = rng.uniform(0.5, 2, n), rng.normal(size=n) / 3
    shared = {"family": family, "intercept": intercept, "protected": np.arange(p) == 0}
    shared["terms"] = (np.arange(p) + 1) // 2

    def problem_on(rows):
        return make_problem(X[rows], y[rows], weights=weights[rows], offset=offset[rows], **shared)

    problem = problem_on(slice(None))
    lambdas = lambda_grid(problem, name, size=6, min_ratio=1e-4 if name == "ridge" else 0.3)
    losses = np.empty((n, 6))
    for fold in range(n_folds):
        out = folds == fold
        eta = fit_path(problem_on(~out), name, lambdas=lambdas).linear_predictor(X[out])
        losses[out] = deviance(family, y[out, None], eta + offset[out, None])
    cv = cross_validate(problem, name, lambdas=lambdas, folds=folds)
    assert_allclose(cv.error, np.average(losses, axis=0, weights=weights), rtol=1e-6)
    assert np.isfinite(cv.error).all()
    assert_allclose(cv.path.coef, fit_path(problem, name, lambdas=lambdas).coef, atol=1e-7)


def test_rows_of_weight_zero_are_ignored():
    X, y = simulate(3, 40, 5)
    used, labels = np.arange(40) % 7 > 0, np.resize(list("abcd"), 40)
    cv = cross_validate(make_problem(X, np.where(used, y, 1e9), weights=used), folds=labels)
    expected = cross_validate(make_problem(X[used], y[used]), folds=labels[used])
    assert_allclose(pickle.loads(pickle.dumps(cv)).error, expected.error)


def test_one_standard_error_rule_takes_the_largest_lambda_within_reach():
    cv = cross_validate(make_problem(*simulate(4, 50, 5)), lambdas=[5, 4, 3, 2, 1])
    error, std_error = np.array([3.0, 1.4, 1.0, 1.0, np.nan]), np.array([9, 9, 0.5, 9, np.nan])
    cv = dataclasses.replace(cv, error=error, std_error=std_error)
    assert (choose_by_cv(cv), choose_by_cv(cv, "1se")) == (2, 1)


def test_separated_lambdas_are_flagged_and_never_chosen():
    X, y = simulate(5, 60, 200, "binomial")
    problem = make_problem(X, y, family="binomial")
    cv = cross_validate(problem, "scad")
    failed = ~cv.path.converged
    assert failed[-1]
    assert np.isnan(cv.path.coef[failed]).all()
    assert not failed[[choose_by_cv(cv), choose_by_criterion(problem, cv.path)]].any()
    with pytest.raises(NotIdentifiedError, match="No lambda can be chosen"):
        choose_by_cv(cross_validate(problem, "scad", lambdas=cv.path.lambdas[-1:]))


def test_lasso_stays_finite_on_separable_data(shared_data):
    train, test = shared_data("leukemia_train.csv.gz"), shared_data("leukemia_test.csv.gz")
    cv = cross_validate(make_problem(train.drop(columns="y"), train["y"], family="binomial"))
    assert np.isfinite(cv.error).all()
    eta = cv.path.linear_predictor(test.drop(columns="y"))[:, choose_by_cv(cv)]
    assert np.mean((eta > 0) == test["y"]) > 0.8


def test_counted_folds_are_stratified_and_reproducible():
    X, _ = simulate(6, 95, 3)
    y = np.arange(95) < 20
    problem = make_problem(X, y, family="binomial")
    folds = assign_folds(problem)
    assert_array_equal(np.bincount(folds[y]), 2)
    assert set(np.bincount(folds)) == {9, 10}
    assert_array_equal(assign_folds(problem), folds)
    assert (assign_folds(problem, rng=1) != folds).any()


def test_too_few_events_are_refused_before_fitting():
    X, _ = simulate(7, 30, 4)
    with pytest.raises(DataError, match=r"of 2 events.*leaves 1.*BIC"):
        assign_folds(make_problem(X, np.arange(30) < 2, family="binomial"))
    with pytest.raises(DataError, match=r"of 6 non-events.*leaves 0"):
        assign_folds(make_problem(X, np.arange(30) > 5, family="binomial"), np.arange(30) // 6)
    cv = cross_validate(make_problem(X, np.arange(30) < 3, family="binomial"))
    assert np.isfinite(cv.error).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_criteria_match_their_definitions(family):
    X, y = simulate(8, 100, 12, family)
    problem = make_problem(X, y, family=family, protected=np.arange(12) < 2)
    path = fit_path(problem)
    fit = deviance(family, y[:, None], path.linear_predictor(X)).sum(axis=0)
    size = np.count_nonzero(path.coef[:, 2:], axis=1)
    bic = (100 * np.log(fit / 100) if family == "gaussian" else fit) + (size + 3) * np.log(100)
    assert_allclose(information_criterion(problem, path), bic)
    assert_allclose(information_criterion(problem, path, "ebic"), bic + 2 * np.log(comb(10, size)))


def test_ridge_spends_the_trace_of_its_hat_matrix():
    X, y = simulate(9, 40, 6)
    problem = make_problem(X, y, protected=np.arange(6) == 0)
    Z = np.column_stack([np.ones(40), (X - X.mean(axis=0)) / X.std(axis=0)])
    hat = Z @ np.linalg.solve(Z.T @ Z + 40 * 0.7 * np.diag([0, 0, 1, 1, 1, 1, 1]), Z.T)
    expected = 40 * np.log(np.mean((y - hat @ y) ** 2)) + np.trace(hat) * np.log(40)
    assert_allclose(
        information_criterion(problem, fit_path(problem, "ridge", lambdas=0.7)), expected
    )


@pytest.mark.parametrize("criterion", ["bic", "ebic"])
@pytest.mark.parametrize(("n", "p"), [(100, 10), (40, 200)])
def test_criteria_ignore_the_units_of_the_response(criterion, n, p):
    X, y = simulate(10, n, p)
    sizes, choices = set(), set()
    for unit in (1e-9, 1.0, 1e9):
        problem = make_problem(X, y * unit)
        path = fit_path(problem)
        best = choose_by_criterion(problem, path, criterion)
        choices.add(best)
        sizes.add(np.count_nonzero(path.coef[best]))
    assert len(choices) == len(sizes) == 1
    assert sizes.pop() < n / 2


def test_a_perfect_fit_selects_the_true_columns():
    X, _ = simulate(11, 50, 8)
    problem = make_problem(X, X[:, 0] - X[:, 3])
    path = fit_path(problem, "scad")
    assert_array_equal(np.flatnonzero(path.coef[choose_by_criterion(problem, path)]), [0, 3])
