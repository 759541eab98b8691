import itertools
import math

import numpy as np
import pandas as pd
import pytest
from brute_force import correlated, glm, linear_data
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

import ficpy
from ficpy import focus
from ficpy.core.layout import Layout
from ficpy.ensemble import members
from ficpy.ensemble.prior import Prior


def importance_sampled_moments(Z, y, layout, levels, prior, shares_dense, rng, draws=6000):
    """Every set, at variances drawn from the prior, by the dense n x n formulas."""
    n, q = Z.shape
    n_terms, total, first, second = len(layout), 0.0, np.zeros(q), np.zeros((q, q))
    own = [np.diag(layout.term_of_column == term) * 1.0 for term in range(n_terms)]
    blocks = np.array(own + [np.outer(level, level) for level in levels.T])
    shared = sum(block / block.sum() for block in own) / n_terms if shares_dense else np.eye(q) / q
    n_levels, center = levels.shape[1], np.log(prior.slab_center * n**prior.slab_growth)
    for inside in itertools.product([0, 1], repeat=len(blocks)):
        size, levels_in = sum(inside[:n_terms]), sum(inside[n_terms:])
        mass = (size + 1.0) ** -prior.size_decay / math.comb(n_terms, size)
        mass *= (levels_in + 1.0) ** -prior.level_decay / math.comb(n_levels, levels_in)
        t = rng.gamma(prior.dense_a, size=draws) / rng.gamma(prior.dense_b, size=draws) * n
        slab = rng.logistic(center, prior.slab_spread, (draws, 1))
        local = rng.logistic(0, prior.local_spread, (draws, len(blocks)))
        variances = np.tensordot(np.minimum(np.exp(slab + local), 1e9) * inside, blocks, 1)
        variances += np.minimum(t, 1e9)[:, None, None] * shared
        K = np.eye(n) + Z @ variances @ Z.T
        inverse = np.linalg.inv(K)
        rss = y @ inverse @ y
        weight = mass * np.exp(-np.linalg.slogdet(K)[1] / 2 - n / 2 * np.log(rss))
        gain = variances @ Z.T @ inverse
        mean = gain @ y
        spread = (np.eye(q) - gain @ Z) @ variances * (rss / n)[:, None, None]
        total, first = total + weight.sum(), first + weight @ mean
        second += np.tensordot(weight, spread + mean[:, :, None] * mean[:, None], 1)
    return first / total, second / total - np.outer(first, first) / total**2


@pytest.mark.parametrize(
    ("exact_tries", "n_levels", "shares_dense"),
    [(True, 0, False), (False, 0, True), (True, 3, True)],
)
def test_chain_reaches_the_exact_posterior(monkeypatch, exact_tries, n_levels, shares_dense):
    """With no exact tries, every move rests on the cheap screening odds."""
    rng = np.random.default_rng(1)
    Z = correlated(rng, 12, 5).to_numpy()
    Z = Z / np.linalg.norm(Z, axis=0)
    y = Z @ [6, n_levels, 0, -3, 0] + rng.normal(size=12)
    layout, prior = Layout(np.array([0, 1, 3, 4, 5]), {}), Prior(dense_a=0.4, size_decay=1.0)
    levels, angles = np.zeros((5, n_levels)), 2.1 * np.arange(n_levels)
    levels[1:3] = np.cos(angles), np.sin(angles)
    mean, covariance = importance_sampled_moments(Z, y, layout, levels, prior, shares_dense, rng)
    monkeypatch.setattr(members, "_STORED_MEMBERS", 5000)
    if not exact_tries:
        monkeypatch.setattr(members, "_EXACT_TRIES", 1e-3)
    settings = members.Settings(
        column_information=1.0,
        n_cases=12,
        dispersion_range=(0.0, np.inf),
        seed=0,
        effort=60,
        shares_dense=shares_dense,
        prior=prior,
    )
    given = sparse.csr_array(levels) if n_levels else None
    found = members.sample_ensemble(Z, y, 12, layout, settings, given)
    sd = np.sqrt(np.diag(covariance))
    assert_allclose((found.mean - mean) / sd, 0, atol=0.04)
    assert_allclose((found.covariance(np.eye(5)) - covariance) / np.outer(sd, sd), 0, atol=0.08)
    assert_allclose(found.variance(np.eye(5)), np.diag(found.covariance(np.eye(5))))


def test_riboflavin_ignores_order_and_units(shared_data):
    data, rng = shared_data("riboflavin.csv.gz"), np.random.default_rng(0)
    genes = data.drop(columns="y")
    changed = genes * rng.choice([-1e4, 1e-3, 7], genes.shape[1]) + 50
    changed = pd.concat([changed.iloc[:, rng.permutation(genes.shape[1])], data["y"]], axis=1)
    first, second = (
        ficpy.fic("y ~ (.)", frame.iloc[order], focus.prediction(frame.head(3)))
        for frame, order in [(data, np.arange(3, 71)), (changed, rng.permutation(np.arange(3, 71)))]
    )
    table = first.average().tidy()
    assert_frame_equal(second.average().tidy(), table, rtol=1e-8)
    assert second.best["terms"].map(set).tolist() == first.best["terms"].map(set).tolist()
    assert (table["conf_low"] < table["estimate"]).all()
    assert (table["estimate"] < table["conf_high"]).all()
    assert first.reference == "ensemble"
    assert "cannot be fitted" in " ".join(first.summary().split())


def test_factor_coding_does_not_matter():
    data = linear_data(n=40, q=50).assign(g=np.resize(list("abcd"), 40))
    data["y"] += (data["g"] == "c") * (2 + data["z1"])
    recoded = data.assign(g=pd.Categorical(data["g"], categories=list("dbca")), z1=data["z1"] + 30)
    first, second = (
        ficpy.fic("y ~ (. + z1:g)", frame, focus.prediction(frame.head(3))).average().tidy()
        for frame in (data, recoded)
    )
    assert_frame_equal(first, second, rtol=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("odd", ["a", "k"])
def test_one_odd_level_is_set_apart_whatever_the_coding(odd, family):
    rng = np.random.default_rng(0)
    data = correlated(rng, 320, 3).assign(g=np.resize(list("abcdefghijklmnop"), 320))
    eta = 1.0 + (data["g"] == odd) * 1.5
    data["y"] = rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta)
    rows = focus.prediction(data.head(16).assign(z1=0, z2=0, z3=0), scale="link")
    first, *others = (
        ficpy.fic(f"y ~ (z1 + z2 + z3 + {term})", frame, rows, family=family).average()
        for term, frame in [
            ("g", data),
            ("C(g, contr.sum)", data[::-1]),
            ("C(g, contr.poly)", data),
        ]
    )
    for other in others:
        assert_frame_equal(other.tidy(), first.tidy(), rtol=1e-6)
    means = data.groupby("g")["y"].mean()
    unshrunk = np.log(means) if family == "poisson" else means
    estimates = first.tidy()["estimate"].set_axis(means.index)
    assert estimates[odd] == pytest.approx(unshrunk[odd], abs=0.2)
    assert estimates.drop(odd).std() < 0.6 * unshrunk.drop(odd).std()
    assert first.importance["g"] > 1 / 20


def test_an_idle_factor_with_many_levels_does_not_shrink_the_other_terms():
    kept = {"y ~ (. - g)": [], "y ~ (.)": []}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = correlated(rng, 300, 4, rho=0)
        data = data.assign(y=0.1 * data.sum(axis=1) + rng.normal(size=300))
        data["g"] = pd.Categorical(np.arange(300) % 30)
        for formula, slopes in kept.items():
            params = ficpy.fic(formula, data, "Intercept").average().params
            slopes.append(params[["z1", "z2", "z3", "z4"]].mean())
    alone, beside = map(np.mean, kept.values())
    assert beside == pytest.approx(alone, rel=0.2)


def test_several_idle_factors_are_shrunk_away():
    kept = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({f"g{k}": rng.permutation(120) % k for k in (4, 5, 6, 8)})
        data = data.astype("category").assign(y=rng.normal(size=120))
        fitted = ficpy.fic("y ~ (.)", data, "Intercept").average().predict(data)
        kept.append(np.var(fitted) * 120)
    assert np.mean(kept) < 2  # Least squares keeps 19, one for each column.


def test_same_call_same_numbers_and_a_seed_moves_them_little():
    data = linear_data(n=40, q=60, signal=1)
    first, again, other = (
        ficpy.fic("y ~ (.)", data, focus.prediction(data.head(5)), rng=rng).average().tidy()
        for rng in (None, None, np.random.default_rng(5))
    )
    assert_frame_equal(first, again, check_exact=True)
    assert 0 < np.max(abs(other["estimate"] - first["estimate"]) / first["rmse"]) < 0.3


@pytest.mark.parametrize(("n", "q", "noise"), [(60, 10, 1e-5), (60, 200, 1e-3), (20000, 10, 1)])
def test_clear_data_give_least_squares_on_the_terms_that_matter(n, q, noise):
    rng = np.random.default_rng(2)
    data = correlated(rng, n, q)
    data["y"] = data.iloc[:, :3].to_numpy() @ [3, -2, 1] + noise * rng.normal(size=n)
    oracle = glm(data["y"], np.c_[np.ones(n), data.iloc[:, :3]])
    average = ficpy.fic("y ~ (.)", data, focus.prediction(data.head(1))).average()
    assert_allclose((average.params[:4] - oracle.params) / oracle.bse, 0, atol=0.7)
    assert average.importance[:3].min() > 0.99


def test_pure_noise_is_shrunk_away():
    data = linear_data(n=30, q=20, signal=0)
    rows = correlated(np.random.default_rng(9), 200, 20)
    predicted = ficpy.fic("y ~ (.)", data, "z1").average().predict(rows)
    wide = np.c_[np.ones(200), rows] @ glm(data["y"], np.c_[np.ones(30), data.iloc[:, :20]]).params
    assert np.mean(predicted**2) < 0.1 * np.mean(wide**2)


def test_a_term_that_dominates_the_focus_gets_back_a_third_of_its_shrinkage():
    """With orthogonal columns, what the ensemble leaves of a term is its least-squares excess."""
    rng = np.random.default_rng(4)
    Z = np.linalg.qr(np.c_[np.ones(100), rng.normal(size=(100, 25))]).Q[:, 1:]
    data = pd.DataFrame(Z).add_prefix("z").assign(y=2 * Z[:, 0] + rng.normal(size=100))
    rows = pd.DataFrame(np.eye(25), columns=data.columns[:-1])
    result = ficpy.fic("y ~ (.)", data, focus.prediction(rows), reference="ensemble")
    params = result.average().params.to_numpy()
    excess, tolerated = data["y"].to_numpy() @ Z - params[1:], 0.5 * np.sqrt(result.dispersion)
    returned = np.sign(excess) * np.maximum(abs(excess) - tolerated, 0) / 3
    assert 5 < np.count_nonzero(returned) < 25
    assert_allclose(result.average().tidy()["estimate"], params[0] + params[1:] + returned)


def test_a_short_list_of_terms_is_shrunk_less_than_the_same_terms_among_noise():
    kept = {6: [], 24: []}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = correlated(rng, 100, 24, rho=0)
        data.insert(0, "y", 0.15 * data.iloc[:, :6].sum(axis=1) + rng.normal(size=100))
        for q, shares in kept.items():
            params = ficpy.fic("y ~ (.)", data.iloc[:, : q + 1], "Intercept").average().params
            shares.append(params[1:7].mean() / 0.15)
    assert 2 * np.mean(kept[24]) < np.mean(kept[6]) < 1


def test_the_estimate_stays_near_the_wide_one():
    """Many small effects line up with the focus, where shrinkage alone would miss by far."""
    rng = np.random.default_rng(3)
    data = correlated(rng, 200, 30, rho=0)
    data["y"] = 0.06 * data.sum(axis=1) + rng.normal(size=200)
    row = pd.DataFrame(5.0, index=[0], columns=data.columns[:-1])
    result = ficpy.fic("y ~ (.)", data, focus.prediction(row))
    wide, x = glm(data["y"], np.c_[np.ones(200), data.iloc[:, :30]]), np.r_[1, row.iloc[0]]
    se = np.sqrt(x @ wide.cov_params() @ x)
    assert abs(x @ result.average().params - x @ wide.params) > 3 * se
    assert abs(result.average().tidy()["estimate"].item() - x @ wide.params) < 3.2 * se


def confounded(seed, q):
    rng = np.random.default_rng(seed)
    data, w = correlated(rng, 100, q, rho=0), 1 / np.arange(1, q + 1) ** 2
    index = data.to_numpy() @ (w / np.linalg.norm(w))
    d = 2 * index + rng.normal(size=100)
    return data.assign(d=d, y=0.5 * d + 0.5 * index + rng.normal(size=100))


@pytest.mark.parametrize("q", [40, 150])
def test_a_confounded_effect_is_nearly_unbiased_and_covered(q):
    table = pd.concat(
        ficpy.fic("y ~ d + (.)", confounded(seed, q), "d").average().tidy() for seed in range(30)
    )
    assert abs(table["estimate"].mean() - 0.5) < 0.08  # Ignoring the confounders gives 0.2.
    assert table.eval("conf_low < 0.5 < conf_high").sum() >= 26


def test_an_effect_is_known_by_its_gradient_not_its_spelling():
    data = confounded(0, 150)
    expected = ficpy.fic("y ~ d + (.)", data, "d").average().tidy().drop(columns="focus")
    for formula, question in [("y ~ d + (.)", focus.function(lambda b: b["d"])), ("y ~ (.)", "d")]:
        found = ficpy.fic(formula, data, question).average().tidy().drop(columns="focus")
        assert_frame_equal(found, expected, rtol=1e-7)


def test_table_holds_the_expected_squared_bias_under_the_ensemble():
    data = linear_data(n=25, q=40, signal=1)
    result = ficpy.fic("y ~ (.)", data, focus.prediction(data.head(1) + 1), top=10)
    study = result._study
    posterior, X = study.posterior(), np.c_[np.ones(25), data.iloc[:, :40]]
    for row in result.tidy().itertuples():
        kept = [0, *(data.columns.get_loc(term) + 1 for term in row.terms)]
        x = np.r_[1, X[0, 1:] + 1]
        on_y = x[kept] @ np.linalg.pinv(X[:, kept])
        miss = study.fit.basis.working_gradient((on_y @ X - x)[None])
        squared_bias = (miss @ posterior.coefficients) ** 2 + posterior.variance(miss)
        assert row.estimate == pytest.approx(on_y @ data["y"])
        assert row.std_error**2 == pytest.approx(result.dispersion * on_y @ on_y)
        assert row.bias**2 == pytest.approx(squared_bias.item(), rel=1e-6)


def test_separable_leukemia_gives_sensible_probabilities(shared_data):
    train, test = (shared_data(f"leukemia_{part}.csv.gz") for part in ("train", "test"))
    result = ficpy.fic("y ~ (.)", train, focus.prediction(test.iloc[[0, -1]]), family="binomial")
    chance = result.average().predict(test)
    assert -np.log(abs(1 - test["y"] - chance)).mean() < 0.35  # The class shares alone give 0.71.
    assert result.average().tidy().eval("0 <= conf_low < estimate < conf_high <= 1").all()
    assert result.tidy()["rmse"].between(1e-3, 1).all()


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "negative_binomial"])
def test_other_families_find_a_sparse_signal_among_more_columns_than_rows(family):
    rng = np.random.default_rng(4)
    data = correlated(rng, 70, 120, rho=0.2)
    mean = np.exp(1 + 0.8 * data["z1"] - 0.8 * data["z2"])
    y = {
        "binomial": rng.binomial(40, mean / (1 + mean)) / 40,
        "gamma": rng.gamma(5, mean / 5),
    }.get(family, rng.poisson(rng.gamma(10, mean / 10)))
    weights = np.full(70, 40) if family == "binomial" else None
    average = ficpy.fic("y ~ (.)", data.assign(y=y), "z1", family=family, weights=weights).average()
    assert_allclose(average.params[["z1", "z2"]], [0.8, -0.8], atol=0.25)
    assert average.tidy().eval("0 < conf_low and abs(estimate - 0.8) < 3.5 * rmse").item()
