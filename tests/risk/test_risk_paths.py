import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.linear_model import LassoLars, Ridge

import ficpy
from ficpy.averaging.subset_weights import all_subsets
from ficpy.core.layout import Layout
from ficpy.risk.columns import Columns
from ficpy.risk.exponential import continuous_average
from ficpy.risk.procedure import METHODS, Procedure, default_thresholds

BARE = "y ~ 0 + (.)"


def sample(seed=0, n=40, p=8):
    """Unit columns that are correlated enough for the lasso to drop some."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    X /= np.linalg.norm(X, axis=0)
    return X, X[:, :3] @ [6, -5, 3] + rng.normal(size=n)


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def rss(X, y):
    return np.sum((y - X @ np.linalg.lstsq(X, y)[0]) ** 2)


def procedure_for(X, method):
    columns = Columns.of(X)
    grid = default_thresholds(columns, method, 1.0)
    return Procedure(columns=columns, method=method, sigma=1.0, thresholds=grid)


@pytest.mark.parametrize(
    ("method", "breakpoints", "jumps", "correction"),
    [
        ("lasso_ols", [3, 2, 0.5], [1, 1, 1], 0.176075),
        ("screening", [3, 2.6, 1], [1, 0.307692, -0.8], -1.063845),
    ],
)
def test_worked_example(method, breakpoints, jumps, correction):
    X, y = np.array([[1, 0, 0], [0.6, 0.8, 0], [0.6, 0, 0.8]]).T, np.array([3.0, 1, -1])
    steps = procedure_for(X, method).fit(y).steps
    assert_allclose([steps.breakpoints, steps.jumps], [breakpoints, jumps], atol=1e-6)
    row = ficpy.risk_path(BARE, frame(X, y), method=method, sigma=1, thresholds=[1]).tidy()
    assert row["size"].item() == 2
    assert row["df"].item() == pytest.approx(2 + correction, abs=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([(40, 8), (15, 14), (12, 40)]))
def test_lasso_family_matches_scikit_learn(seed, shape):
    X, y = sample(seed, *shape)
    fit = {
        method: ficpy.risk_path(BARE, frame(X, y), method=method, sigma=1, thresholds=[0.1, 0.5, 2])
        for method in ("lasso", "lasso_ols", "relaxed_lasso", "ridge")
    }
    for z in (0.1, 0.5, 2):
        lasso, ols = LassoLars(z / len(y), fit_intercept=False).fit(X, y).coef_, np.zeros(shape[1])
        support = np.abs(lasso) > 1e-10
        ols[support] = np.linalg.lstsq(X[:, support], y)[0]
        ridge = Ridge(z, fit_intercept=False).fit(X, y).coef_
        for path, beta in zip(fit.values(), (lasso, ols, (lasso + ols) / 2, ridge), strict=True):
            assert_allclose(path.path.loc[z], beta, atol=1e-5)
            own = path.tidy().set_index("threshold").loc[z, "rss"]
            assert own == pytest.approx(np.sum((y - X @ beta) ** 2), abs=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([30, 9, 6]))
def test_subset_searches_match_brute_force(seed, n):
    X, y = sample(seed, n)
    greedy = []
    for _ in range(min(n, 8)):
        greedy.append(min(set(range(8)) - set(greedy), key=lambda j: rss(X[:, [*greedy, j]], y)))
    pools = {
        "stepwise": [greedy[:size] for size in range(len(greedy) + 1)],
        "best_subset": [s for size in range(9) for s in itertools.combinations(range(8), size)],
    }
    for method, pool in pools.items():
        procedure = procedure_for(X, method)
        fit, price = procedure.fit(y), procedure.thresholds**2
        best = np.min([rss(X[:, list(s)], y) + price * len(s) for s in pool], axis=0)
        assert_allclose(fit.rss + price * fit.size, best, atol=1e-5)
        assert_allclose(np.sum((y - procedure.fitted(fit)) ** 2, axis=1), fit.rss, atol=1e-8)


@pytest.mark.parametrize("signal", [0, 1, 1e4])
@pytest.mark.parametrize("seed", range(4))
def test_best_subset_is_exact_among_whole_terms_with_their_parts(seed, signal):
    X, y = sample(seed, n=20, p=12)
    y += signal * X[:, 4:7].sum(axis=1)
    layout = Layout(np.array([0, 1, 2, 5, 6, 7, 8, 9, 10, 12]), {7: (0, 1), 8: (2, 3)})
    procedure = replace(procedure_for(X, "best_subset"), columns=Columns.of(X, layout))
    fit, price = procedure.fit(y), procedure.thresholds**2
    members = all_subsets(layout).by_column(layout)[1]
    best = np.min([rss(X[:, member], y) + price * member.sum() for member in members], axis=0)
    assert_allclose(fit.rss + price * fit.size, best, rtol=1e-8)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    data["g"] = rng.choice(list("uvw"), 60)
    return data.assign(y=data["a"] * data["b"] + (data["g"] == "v") + rng.normal(size=60))


@pytest.mark.parametrize("method", ["screening", "stepwise", "best_subset"])
def test_terms_enter_whole_and_after_their_parts(mixed, method):
    result = ficpy.risk_path("y ~ (a*b + c + g)", mixed, method=method)
    has = result.path.abs() > 1e-12
    assert has.filter(like="g[").nunique(axis=1).max() == 1
    assert has["a:b"].any()
    assert has.loc[has["a:b"], ["a", "b"]].all(axis=None)
    recoded = mixed.assign(g=mixed["g"].replace({"u": "z"}))
    other = ficpy.risk_path("y ~ (a*b + c + g)", recoded, method=method)
    assert_allclose(other.tidy()["criterion"], result.tidy()["criterion"])


def test_the_lasso_sees_the_columns_of_the_design(mixed):
    by_hand = mixed.assign(ab=mixed["a"] * mixed["b"], v=mixed["g"] == "v", w=mixed["g"] == "w")
    by_hand = by_hand.astype({"v": float, "w": float})
    coded = ficpy.risk_path("y ~ c + (a*b + g)", mixed)
    plain = ficpy.risk_path("y ~ c + (a + b + v + w + ab)", by_hand)
    assert_allclose(coded.tidy(), plain.tidy())
    assert_allclose(coded.average().predict(mixed), plain.average().predict(by_hand))


def test_screening_by_terms_has_the_jumps_of_its_definition(mixed):
    def steps(y):
        path = ficpy.risk_path("y ~ (a*b + c + g)", mixed.assign(y=y), method="screening")._path
        coefficients = path.study.design_coefficients(
            path.coefficients(path.fit.steps.coefficients)
        )
        return path.fit.steps, np.diff(coefficients @ path.study.design.matrix.T, axis=0)

    own, changes = steps(mixed["y"])
    for k, change in enumerate(changes):
        moved = steps(mixed["y"] + 1e-7 * change)[0].breakpoints[k]
        assert np.log(moved / own.breakpoints[k]) / 1e-7 == pytest.approx(own.jumps[k], abs=1e-4)


@pytest.mark.parametrize("p", [8, 60])
@pytest.mark.parametrize("method", METHODS)
def test_protected_terms_are_projected_out_and_counted(method, p):
    X, y = sample(1, p=12 if method == "best_subset" and p > 25 else p)
    age = np.random.default_rng(2).normal(size=len(y)) + X[:, 0]
    basis = np.linalg.qr(np.c_[np.ones(len(y)), age]).Q
    left = frame(*(a - basis @ (basis.T @ a) for a in (X, y)))
    data = frame(X * np.geomspace(1e-3, 1e3, X.shape[1]) + 5, y + 3 * age).assign(age=age)
    whole = ficpy.risk_path("y ~ age + (.)", data, method=method, sigma=1)
    part = ficpy.risk_path(BARE, left, method=method, sigma=1)
    same = ["threshold", "size", "rss"]
    assert_allclose(whole.tidy()[same], part.tidy()[same], rtol=1e-6, atol=1e-8)
    assert_allclose(whole.tidy()["df"], part.tidy()["df"] + 2, rtol=1e-6)
    assert whole.average().df == pytest.approx(part.average().df + 2)
    residuals = data["y"] - whole.average().predict(data)
    assert_allclose(residuals, left["y"] - part.average().predict(left), atol=1e-7)


def test_df_on_orthogonal_columns_matches_the_closed_form():
    mean, rng = np.r_[np.full(10, 5.0), np.zeros(40)], np.random.default_rng(0)
    procedure = procedure_for(np.eye(50), "stepwise")
    z = procedure.thresholds[:, None]
    exact = sum(norm.cdf(m - z) + z * norm.pdf(z - m) for m in (mean, -mean)).sum(axis=1)
    fits = [procedure.fit(mean + noise) for noise in rng.normal(size=(1500, 50))]
    assert procedure.identity_is_exact
    assert np.abs(np.mean([fit.df for fit in fits], axis=0) - exact).max() < 2.5
    assert np.abs(np.mean([fit.size for fit in fits], axis=0) - exact).max() > 15


@pytest.mark.parametrize("gamma", [0.0, 0.1, 0.5])
def test_divergence_of_the_average_matches_central_differences(gamma):
    X, y = sample(5, n=25, p=20)
    procedure, prior = procedure_for(X, "lasso_ols"), np.ones(85)

    def average(y):
        return continuous_average(procedure, procedure.fit(y).steps, gamma, prior)

    slopes = [(average(y + e)[0] - average(y - e)[0]) @ e / 2e-10 for e in 1e-5 * np.eye(25)]
    assert average(y)[1] == pytest.approx(sum(slopes), abs=1e-3)
    on_grid = ficpy.risk_path(BARE, frame(X, y), sigma=1).average(gamma)
    assert on_grid.df == pytest.approx(sum(slopes), abs=1e-3)
    assert_allclose(on_grid.predict(frame(X, y)), average(y)[0], atol=0.03)


def test_temperature_prior_and_foci():
    data = frame(*sample(2))
    path = ficpy.risk_path("y ~ (.)", data, method="stepwise")
    table = path.tidy()
    assert path.df_method == "perturbation"
    assert path.sigma**2 == pytest.approx(rss(np.c_[np.ones(40), data.iloc[:, :8]], data["y"]) / 31)
    assert_allclose(path.average(0).params, path.path.mean(), atol=1e-12)
    assert_allclose(path.average(np.inf).params, path.path.iloc[table["criterion"].argmin()])
    weights = np.exp(-0.2 * table["criterion"]) / table["threshold"]
    weights = weights.to_numpy() / weights.sum()
    average = pickle.loads(pickle.dumps(path.average(0.2, prior=lambda z: 1 / z)))
    assert_allclose(average.tidy()["weight"], weights)
    squared = ficpy.focus.function(lambda b: b["x0"] ** 2)
    estimate = average.estimate(squared).tidy()["estimate"].item()
    assert estimate == pytest.approx(weights @ path.path["x0"] ** 2)
    assert f"{average.risk:.4g}" in repr(average)
    assert "<table" in path._repr_html_()


def test_ridge_criteria_and_perturbation_agree_with_the_hat_matrix():
    X, y = sample(4)
    hat = X @ np.linalg.solve(X.T @ X + 0.5 * np.eye(8), X.T)
    df, misfit = np.trace(hat), np.sum((y - hat @ y) ** 2)
    options = {"method": "ridge", "sigma": 2, "thresholds": 0.5}
    row = ficpy.risk_path(BARE, frame(X, y), **options).tidy().iloc[0]
    expected = df, misfit + 8 * df - 160, misfit / 4 + 2 * df - 40, 40 * misfit / (40 - df) ** 2
    assert_allclose(row[["df", "risk", "cp", "gcv"]], expected)
    refitted = ficpy.risk_path(BARE, frame(X, y), df_method="perturbation", draws=2000, **options)
    assert refitted.tidy()["df"].item() == pytest.approx(df, abs=0.2)
    for estimator in (lambda X, y: hat @ y, Ridge(0.5, fit_intercept=False)):
        found = ficpy.estimator_risk(BARE, frame(X, y), estimator, sigma=2, draws=200)
        assert found.df == pytest.approx(df, abs=3 * found.df_error)
        assert found.risk == pytest.approx(misfit + 8 * found.df - 160)
        assert found.df_error < 0.25


def test_sigma_with_more_columns_than_rows():
    found = []
    for seed in range(12):
        X, y = sample(seed, n=80, p=120)
        with pytest.warns(ficpy.FicpyWarning, match="cross-validated lasso"):
            found.append(ficpy.risk_path("y ~ (.)", frame(X, 3 * y)).sigma)
    assert np.mean(found) == pytest.approx(3, rel=0.15)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "lars"},
        {"sigma": 0},
        {"thresholds": [1, -1]},
        {"thresholds": [np.nan]},
        {"relaxation": 0.5},
        {"draws": 1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ficpy.OptionError, match=next(iter(options))):
        ficpy.risk_path("y ~ (.)", frame(*sample()), **options)


def test_refusals():
    with pytest.raises(ficpy.LimitError, match=r"at most 40 .*'stepwise'"):
        ficpy.risk_path("y ~ (.)", frame(*sample(n=100, p=41)), method="best_subset")
    path = ficpy.risk_path("y ~ (.)", frame(*sample()))
    for options in ({"gamma": -1}, {"gamma": np.nan}, {"prior": [1, 2]}, {"prior": np.zeros(85)}):
        with pytest.raises(ficpy.OptionError, match=next(iter(options))):
            path.average(**options)
    with pytest.raises(ficpy.OptionError, match="each of the 40 rows"):
        ficpy.estimator_risk("y ~ (.)", frame(*sample()), lambda X, y: y[:3])


@pytest.mark.parametrize("method", METHODS)
def test_a_response_that_no_column_explains(method):
    data = frame(np.eye(6, 3), [0, 0, 0, 1.0, -1, 2])
    path = ficpy.risk_path(BARE, data, method=method, sigma=1)
    assert_allclose(path.tidy()["rss"], 6)
    assert_allclose(path.average().params, 0, atol=1e-12)
    assert np.isfinite(path.average().risk)
