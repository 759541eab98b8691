"""Paths against optimality conditions, closed forms and other solvers."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from shrinkage_oracles import optimality_violation, residuals, simulate
from sklearn.linear_model import enet_path

from ficpy.shrinkage import (
    PENALTIES,
    fit_path,
    lambda_grid,
    make_penalty,
    make_problem,
    penalty_factors,
)

FAMILIES = ["gaussian", "binomial", "poisson"]
SEPARABLE = ["lasso", "ridge", "elastic_net", "scad", "mcp"]


def short_path(problem, penalty, size=12):
    return fit_path(problem, penalty, lambdas=lambda_grid(problem, penalty, size=size))


def standardize(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


@pytest.mark.parametrize("name", SEPARABLE)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "p"), [(120, 8), (50, 45), (40, 150)])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_fit_is_stationary(name, family, n, p, intercept):
    X, y = simulate(1, n, p, family)
    rng = np.random.default_rng(2)
    options = {
        "family": family,
        "weights": rng.uniform(0.3, 3, n),
        "offset": rng.normal(size=n) / 3,
        "intercept": intercept,
        "protected": np.arange(p) == 4,
    }
    penalty = make_penalty(name, factors=rng.uniform(0.5, 2, p))
    path = fit_path(make_problem(X, y, **options), penalty)
    may_separate = family == "binomial" and penalty.gamma is not None and n < 100
    assert path.converged[: 3 if may_separate else None].all()
    assert optimality_violation(X, y, path, **options) < 1e-7


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(6, 60),
    p=st.integers(1, 60),
    correlation=st.sampled_from([0.0, 0.9, 0.9999]),
    name=st.sampled_from(SEPARABLE),
    duplicate=st.booleans(),
)
def test_any_least_squares_path_is_stationary(seed, n, p, correlation, name, duplicate):
    X, y = simulate(seed, n, p, correlation=correlation)
    X = np.column_stack([X, -3 * X[:, 0]]) if duplicate else X
    path = fit_path(make_problem(X, y), name)
    assert path.converged.all()
    assert optimality_violation(X, y, path) < 1e-7


@pytest.mark.parametrize("name", ["lasso", "scad"])
def test_working_set_may_grow_and_shrink(name):
    X, y = simulate(3, 250, 1500)
    problem = make_problem(X, y)
    path = fit_path(problem, name, lambdas=lambda_grid(problem, name, min_ratio=0.003))
    assert path.converged.all()
    assert np.count_nonzero(path.coef[-1]) > 120
    assert optimality_violation(X, y, path) < 1e-7


def test_one_small_lambda_gives_the_end_of_the_path():
    problem = make_problem(*simulate(4, 40, 400))
    path = fit_path(problem)
    assert_allclose(fit_path(problem, lambdas=path.lambdas[-1]).coef[0], path.coef[-1], atol=1e-9)


@pytest.mark.parametrize("alpha", [1.0, 0.3])
@pytest.mark.parametrize(("n", "p"), [(100, 10), (30, 80)])
def test_elastic_net_matches_scikit_learn(alpha, n, p):
    X, y = simulate(5, n, p)
    path = short_path(make_problem(X, y), make_penalty("elastic_net", alpha=alpha))
    settings = {"alphas": path.lambdas.copy(), "l1_ratio": alpha, "tol": 1e-13, "max_iter": 10**6}
    expected = enet_path(standardize(X), y - y.mean(), **settings)[1]
    assert_allclose(path.coef * X.std(axis=0), expected.T, atol=1e-7)


@pytest.mark.parametrize(("n", "p"), [(100, 10), (30, 80)])
def test_ridge_matches_its_closed_form(n, p):
    X, y = simulate(6, n, p)
    Z, path = standardize(X), short_path(make_problem(X, y), "ridge")
    expected = [np.linalg.solve(Z.T @ Z / n + lam * np.eye(p), Z.T @ y / n) for lam in path.lambdas]
    assert_allclose(path.coef * X.std(axis=0), expected, atol=1e-7)


@pytest.mark.parametrize("name", sorted(set(PENALTIES) - {"dantzig"}))
@pytest.mark.parametrize("family", FAMILIES)
def test_no_penalty_gives_maximum_likelihood(name, family):
    X, y = simulate(7, 150, 5, family)
    offset = np.linspace(-0.5, 0.5, 150)
    model = getattr(sm.families, family.capitalize())()
    expected = sm.GLM(y, sm.add_constant(X), model, offset=offset).fit(tol=1e-12).params
    problem = make_problem(X, y, family=family, offset=offset, terms=[0, 0, 1, 2, 2])
    path = fit_path(problem, name, lambdas=[0.0])
    assert_allclose(np.append(path.intercept, path.coef), expected, atol=1e-6)


@pytest.mark.parametrize("name", sorted(set(PENALTIES) - {"ridge"}))
def test_default_grid_starts_where_the_first_term_enters(name):
    X, y = simulate(8, 60, 7)
    protected = np.arange(7) == 0
    path = fit_path(make_problem(X, y, protected=protected, terms=[0, 1, 1, 2, 3, 3, 3]), name)
    assert not path.coef[0, 1:].any()
    assert path.coef[1, 1:].any()
    assert_allclose([path.coef[0, 0], path.intercept[0]], np.polyfit(X[:, 0], y, 1))


def test_one_penalized_column_is_soft_thresholded():
    X, y = simulate(9, 50, 1)
    path = short_path(make_problem(X, y), "lasso")
    slope = standardize(X)[:, 0] @ y / 50
    expected = np.sign(slope) * np.maximum(abs(slope) - path.lambdas, 0) / X.std()
    assert_allclose(path.coef[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize(("n", "p"), [(200, 6), (30, 90)])
def test_adaptive_lasso_is_the_lasso_weighted_by_a_ridge_pilot(n, p):
    X, y = simulate(10, n, p)
    Z, problem = standardize(X), make_problem(X, y)
    factors = 1 / np.abs(np.linalg.solve(Z.T @ Z + p * np.eye(p), Z.T @ y))
    assert_allclose(penalty_factors(problem, "adaptive_lasso"), factors, rtol=1e-5)
    path = fit_path(problem, "adaptive_lasso")
    as_lasso = dataclasses.replace(path, penalty=make_penalty("lasso", factors=factors))
    assert optimality_violation(X, y, as_lasso) < 1e-6


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "p"), [(120, 12), (40, 90)])
def test_group_lasso_is_stationary(family, n, p):
    X, y = simulate(11, n, p, family, correlation=0.8)
    terms = np.arange(p) % (p // 3 + 1)  # Of mixed sizes, and not adjacent.
    path = fit_path(make_problem(X, y, family=family, terms=terms), "group_lasso")
    assert path.converged.all()
    errors, centred = residuals(X, y, path, family), X - X.mean(axis=0)
    for term in np.unique(terms):
        block = centred[:, terms == term]
        basis = np.linalg.qr(block).Q * np.sqrt(n)
        score, beta = errors.T @ basis / n, path.coef[:, terms == term] @ block.T @ basis / n
        length, level = np.linalg.norm(beta, axis=1), path.lambdas * np.sqrt(block.shape[1])
        on = length > 0
        assert_allclose(score[on], beta[on] * (level[on] / length[on])[:, None], atol=1e-7)
        assert np.all(np.linalg.norm(score[~on], axis=1) <= level[~on] + 1e-7)


def test_group_lasso_ignores_how_a_factor_is_coded():
    X, y = simulate(12, 90, 3)
    dummies = np.eye(4)[np.arange(90) % 4]
    y = y + dummies @ [0.0, 1.0, -1.0, 0.5]
    fits = []
    for coding in (dummies[:, 1:], dummies[:, :3] - dummies[:, 3:], dummies):
        design = np.column_stack([X, coding])
        terms = ["a", "b", "c"] + ["factor"] * coding.shape[1]
        path = short_path(make_problem(design, y, terms=terms), "group_lasso")
        fits.append(path.linear_predictor(design))
    assert_allclose(fits[1], fits[0], atol=1e-7)
    assert_allclose(fits[2], fits[0], atol=1e-7)


@pytest.mark.parametrize(("n", "p"), [(60, 12), (20, 45)])
def test_dantzig_matches_the_full_linear_programme(n, p):
    X, y = simulate(13, n, p)
    protected, factors = np.arange(p) == 1, np.linspace(0.5, 2, p)
    path = short_path(
        make_problem(X, y, protected=protected), make_penalty("dantzig", factors=factors)
    )
    Z, cost = standardize(X), np.where(protected, 0.0, factors)
    gram, products = np.hstack([Z.T @ Z, -Z.T @ Z]) / n, Z.T @ y / n
    for lam, coef in zip(path.lambdas, path.coef, strict=True):
        limits = np.append(lam * cost + products, lam * cost - products)
        parts = linprog(np.tile(cost, 2), np.vstack([gram, -gram]), limits).x
        assert_allclose(coef * X.std(axis=0), parts[:p] - parts[p:], atol=1e-6)


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize(("n", "p"), [(80, 6), (25, 40)])
def test_units_means_and_constant_columns_change_nothing(name, n, p):
    X, y = simulate(14, n, p)
    X = np.round(X * 64) / 64  # So that adding 1e9 loses no digits.
    units = np.resize([1e12, 1.0, 1e-12], p)
    odd = np.column_stack([X * units + 1e9 * (units == 1), np.full(n, 0.1), np.zeros(n)])
    plain = short_path(make_problem(X, y), name)
    path = fit_path(make_problem(odd, y + 1e6), name, lambdas=plain.lambdas)
    assert_allclose(path.coef[:, :p] * units, plain.coef, atol=1e-6)
    assert not path.coef[:, p:].any()


@pytest.mark.parametrize("name", PENALTIES)
def test_weights_count_rows(name):
    family = "gaussian" if name == "dantzig" else "poisson"
    X, y = simulate(15, 60, 6, family)
    counts, options = np.arange(60) % 4, {"family": family, "terms": [0, 0, 1, 2, 2, 2]}
    weighted = short_path(make_problem(X, y, weights=counts, **options), name)
    repeated = short_path(make_problem(X.repeat(counts, 0), y.repeat(counts), **options), name)
    assert_allclose(weighted.lambdas, repeated.lambdas, rtol=1e-6)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-6)


def test_proportions_with_trials_equal_the_single_trials():
    X, _ = simulate(16, 30, 5)
    outcomes = np.random.default_rng(0).random((30, 6)) < 1 / (1 + np.exp(-X[:, :1]))
    grouped = make_problem(X, outcomes.mean(axis=1), family="binomial", weights=np.full(30, 6))
    single = make_problem(X.repeat(6, axis=0), outcomes.ravel(), family="binomial")
    assert_allclose(fit_path(grouped).coef, fit_path(single).coef, atol=1e-6)


def test_large_counts_converge():
    X, y = simulate(17, 80, 6, "poisson")
    path = fit_path(make_problem(X, y * 1e6, family="poisson"))
    assert_allclose(path.coef, fit_path(make_problem(X, y, family="poisson")).coef, atol=1e-6)


def test_inputs_are_left_alone_and_results_are_frozen():
    X, y = simulate(18, 30, 8)
    inputs = {"X": np.asfortranarray(X), "y": y, "weights": np.ones(30), "offset": np.ones(30)}
    before = {name: values.copy() for name, values in inputs.items()}
    lambdas = np.array([0.01, 0.3, 0.3, 0.1])
    path = pickle.loads(pickle.dumps(fit_path(make_problem(**inputs), lambdas=lambdas)))
    assert_array_equal(path.lambdas, [0.3, 0.1, 0.01])
    assert_array_equal(lambdas, [0.01, 0.3, 0.3, 0.1])
    for name, values in inputs.items():
        assert_array_equal(values, before[name])
        assert values.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        path.coef[0, 0] = 1.0


def test_import_loads_no_compiler():
    code = "import sys, ficpy.shrinkage; sys.exit(bool({'numba', 'highspy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_a_large_support_is_stationary_under_a_reused_factor(family):
    X, y = simulate(5, 30, 500, family)
    path = fit_path(make_problem(X, y, family=family), make_penalty("elastic_net", alpha=0.02))
    assert path.converged.all()
    assert np.count_nonzero(path.coef[-1]) > 200
    assert optimality_violation(X, y, path, family=family) < 1e-7
