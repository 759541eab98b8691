import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.linalg import hadamard
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.linear_model import Lasso

import ficpy
from ficpy import focus, shrinkage
from ficpy.averaging.simplex import least_on_simplex

NAMES = ["z0", "z1", "z2", "z3"]
SUBSETS = [s for size in range(5) for s in itertools.combinations(range(4), size)]
NEW = ["optimal", "mallows", "jackknife", "wals", "arm", "penalties"]


def sample(seed=0, n=40, q=4, signal=0.4):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, q)) + 0.7 * rng.normal(size=(n, 1))
    y = Z @ (signal / np.arange(1, q + 1)) + rng.normal(size=n)
    return pd.DataFrame(Z).add_prefix("z").assign(y=y)


def designs(data):
    """Each subset's matrix, with zeros for the columns that it lacks."""
    X = np.c_[np.ones(len(data)), data[NAMES]]
    return [X * np.isin(range(5), [0, *(j + 1 for j in s)]) for s in SUBSETS]


def at_first_row(data, weights, **options):
    return ficpy.fic("y ~ (.)", data, focus.prediction(data.head(1)), **options).average(weights)


def listed_weights(average):
    table = average.submodels()
    found = dict(zip(table["terms"], table["weight"], strict=True))
    return np.array([found.get(tuple(NAMES[j] for j in s), 0.0) for s in SUBSETS])


def least(*objectives, count=16):
    """The least value on the simplex of the largest of these, by a general optimiser."""
    start = np.full(count, 1 / count)
    rules = [{"type": "ineq", "fun": lambda x, f=f: x[-1] - f(x[:-1])} for f in objectives]
    found = minimize(
        lambda x: x[-1],
        np.append(start, max(f(start) for f in objectives)),
        bounds=[(0, 1)] * count + [(None, None)],
        constraints=[{"type": "eq", "fun": lambda x: x[:-1].sum() - 1}, *rules],
        method="SLSQP",
        options={"ftol": 1e-12, "maxiter": 500},
    )
    weights = np.maximum(found.x[:-1], 0)
    return max(f(weights / weights.sum()) for f in objectives)


@given(st.integers(0, 10**6), st.sampled_from([1e-8, 1.0, 1e8]), st.sampled_from([1e-4, 1, 1e3]))
def test_simplex_weights_meet_the_optimality_conditions(seed, unit, price):
    rng = np.random.default_rng(seed)
    points, costs = rng.normal(size=(50, 4)) + 0.5, price * rng.random(50)
    weights = least_on_simplex(unit * points, unit**2 * costs)
    gradient = points @ (weights @ points) + costs
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert weights @ gradient - gradient.min() < 1e-6 * max(1, price)


@pytest.mark.parametrize(("seed", "signal"), [(0, 0.0), (1, 0.4), (2, 0.4), (3, 1.0), (4, 30.0)])
def test_optimal_weights_minimise_the_estimated_error(seed, signal):
    data = sample(seed, signal=signal)
    y, Xs = data["y"].to_numpy(), designs(data)
    rows = np.array([Xs[-1][0] @ np.linalg.pinv(X) for X in Xs])
    s2 = np.linalg.lstsq(Xs[-1], y)[1].item() / 35

    def variance(w):
        return s2 * np.sum((w @ rows) ** 2)

    def with_bias(w):
        gap = w @ rows - rows[-1]
        return variance(w) + (gap @ y) ** 2 - s2 * gap @ gap

    average = at_first_row(data, "optimal")
    weights, row = listed_weights(average), average.tidy().iloc[0]
    assert row["estimate"] == pytest.approx(weights @ rows @ y)
    assert row["rmse"] ** 2 == pytest.approx(max(variance(weights), with_bias(weights)))
    assert row["rmse"] ** 2 == pytest.approx(least(variance, with_bias), rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"reference": "ensemble"}])
@pytest.mark.parametrize(("n", "q"), [(60, 5), (120, 15), (25, 40)])
def test_optimal_is_no_worse_than_the_best_submodel(n, q, options):
    data = sample(1, n, q)
    foci = [focus.prediction(data.head(1)), focus.pooled(focus.prediction(data.head(3)))]
    result = ficpy.fic("y ~ (.)", data, foci, **options)
    own = result.average("optimal").tidy()["rmse"].to_numpy()
    assert np.all(own <= result.best["rmse"].to_numpy() * (1 + 1e-7))


@pytest.mark.parametrize("signal", [0.0, 0.4, 50.0])
def test_mallows_weights_match_a_general_optimiser(signal):
    data = sample(1, signal=signal)
    y = data["y"].to_numpy()
    residuals = np.array([y - X @ np.linalg.pinv(X) @ y for X in designs(data)])
    costs = 2 * np.sum(residuals[-1] ** 2) / 35 * np.array([len(s) + 1 for s in SUBSETS])

    def criterion(w):
        return (np.sum((w @ residuals) ** 2) + w @ costs) / 40

    own = criterion(listed_weights(at_first_row(data, "mallows")))
    assert own == pytest.approx(least(criterion), rel=1e-5)


def test_jackknife_weights_match_explicit_refits_under_case_weights():
    data, cases = sample(2), np.linspace(0.5, 2, 40)
    y, root = data["y"].to_numpy() * np.sqrt(cases), np.sqrt(cases)[:, None]
    errors = np.array(
        [
            [y[i] - X[i] @ np.linalg.pinv(np.delete(X, i, 0)) @ np.delete(y, i) for i in range(40)]
            for X in (X * root for X in designs(data))
        ]
    )
    own = listed_weights(ficpy.fic("y ~ (.)", data, "z0", weights=cases).average("jackknife"))
    best = least(lambda w: np.mean((w @ errors) ** 2))
    assert np.mean((own @ errors) ** 2) == pytest.approx(best, rel=1e-6)


def test_jackknife_passes_over_a_term_that_one_row_determines():
    average = at_first_row(sample().assign(lone=np.eye(40)[3]), "jackknife")
    assert average.importance["lone"] == 0
    assert average.importance["z0"] > 0.5


def test_arm_matches_explicit_splits():
    data, rng, total = sample(3), np.random.default_rng(1), np.zeros(16)
    y, Xs = data["y"].to_numpy(), designs(data)
    for _ in range(400):
        first, second = np.split(rng.permutation(40), 2)
        likelihood = np.empty(16)
        for i, X in enumerate(Xs):
            errors = y - X @ np.linalg.lstsq(X[first], y[first])[0]
            sd = np.sqrt(errors[first] @ errors[first] / (19 - len(SUBSETS[i])))
            likelihood[i] = np.exp(-np.sum((errors[second] / sd) ** 2) / 2) / sd**20
        total += likelihood / likelihood.sum() / 400
    assert_allclose(listed_weights(at_first_row(data, "arm")), total, atol=0.05)


def laplace_moments(t):
    def integral(power):
        def f(theta):
            return theta**power * norm.pdf(t - theta) * 2 ** -abs(theta)

        return quad(f, -30, 0)[0] + quad(f, 0, 30)[0]

    mean = integral(1) / integral(0)
    return mean, integral(2) / integral(0) - mean**2


def test_wals_matches_numerical_integration():
    data = sample(4)
    y, Z = data["y"] - data["y"].mean(), (data[NAMES] - data[NAMES].mean()).to_numpy()
    sigma, norms = np.sqrt(np.linalg.lstsq(Z, y)[1].item() / 35), np.linalg.norm(Z, axis=0)
    values, axes = np.linalg.eigh(np.corrcoef(Z.T))
    transform = axes / np.sqrt(values) / norms[:, None]
    mean, variance = np.transpose([laplace_moments(t) for t in y @ Z @ transform / sigma])
    table = ficpy.fic("y ~ (.)", data, NAMES).average("wals").tidy()
    assert_allclose(table["estimate"], sigma * transform @ mean, rtol=1e-6)
    assert_allclose(table["rmse"], sigma * np.sqrt(transform**2 @ variance), rtol=1e-6)


def test_wals_shrinks_each_column_of_a_balanced_design_alone():
    Z = hadamard(16)[:, 1:5]
    y = Z @ [1, 0.5, 0, 0] + np.random.default_rng(0).normal(size=16)
    data = pd.DataFrame(Z, columns=NAMES).assign(y=y)
    params = ficpy.fic("y ~ (.)", data, "z0", dispersion=1).average("wals").params
    assert_allclose(params[NAMES], [laplace_moments(t)[0] / 4 for t in y @ Z / 4], rtol=1e-6)


def test_bic_probabilities_approach_the_integrated_likelihood():
    data = sample(5, n=2000, q=1, signal=0.06)
    z, y = (data[name] - data[name].mean() for name in ("z0", "y"))
    score, information = z @ y, z @ z
    factor = quad(
        lambda b: np.exp(b * score - b * b * information / 2) * norm.pdf(b, scale=1 / z.std()),
        -0.3,
        0.3,
    )[0]
    average = ficpy.fic("y ~ (z0)", data, "z0", dispersion=1).average("bic")
    probability = average.inclusion_probabilities()["z0"]
    assert probability / (1 - probability) == pytest.approx(factor, rel=0.02)
    models = average.model_probabilities()
    assert dict(models.to_numpy().tolist()) == pytest.approx(
        {("z0",): probability, (): 1 - probability}
    )
    assert "posterior probabilities" in average.summary()
    with pytest.raises(ficpy.OptionError, match="'bic'"):
        at_first_row(data, "aic").model_probabilities()


def test_stacking_matches_scikit_learn_refits(monkeypatch):
    data, folds = sample(6), np.arange(40) % 4
    monkeypatch.setattr(shrinkage, "assign_folds", lambda *_, **__: folds)
    Z, y = (data[NAMES] - data[NAMES].mean()).to_numpy(), data["y"].to_numpy()

    def fitted(rows, level):
        scaled = Z / np.sqrt(np.mean(Z[rows] ** 2, axis=0))
        return Lasso(level, tol=1e-12).fit(scaled[rows], y[rows]).predict(scaled)

    grid = np.max(np.abs(y @ Z) / Z.std(axis=0)) / 40 * np.geomspace(1, 1e-3, 25)
    errors = (
        np.array([np.choose(folds, [fitted(folds != k, g) for k in range(4)]) for g in grid]) - y
    )
    average = at_first_row(data, ["lasso"])
    table = average.submodels()
    places = [np.argmin(np.abs(grid - level)) for level in table["lambda"]]
    best = least(lambda w: np.mean((w @ errors) ** 2), count=25)
    assert np.mean((table["weight"] @ errors[places]) ** 2) == pytest.approx(best, rel=1e-4)
    expected = table["weight"] @ [fitted(folds >= 0, level)[0] for level in table["lambda"]]
    assert average.tidy()["estimate"].item() == pytest.approx(expected, abs=1e-4)


def test_own_weights_in_each_form():
    data = sample()
    own = [(X @ np.linalg.pinv(X) @ data["y"])[0] for X in designs(data)]
    given = at_first_row(data, {(): 1, "z1": 1, ("z3", "z0"): 2}).tidy()["estimate"].item()
    assert given == pytest.approx((own[0] + own[2] + 2 * own[SUBSETS.index((0, 3))]) / 4)
    aic = at_first_row(data, "aic")
    for weights in (aic.submodels(), lambda t: t["deviance"] ** -20 * np.exp(-t["size"])):
        assert_allclose(listed_weights(at_first_row(data, weights)), listed_weights(aic))
    empty = ficpy.fic("y ~ 0 + (.)", data, "z0").average({(): 1})
    assert empty.tidy()["estimate"].item() == 0
    wide = sample(n=10, q=20)
    assert at_first_row(wide, {(): 1}).tidy()["estimate"].item() == pytest.approx(wide["y"].mean())
    with pytest.raises(ficpy.NotIdentifiedError, match="fewer terms"):
        at_first_row(wide, {tuple(wide.columns[:12]): 1})


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"z9": 1}, "not an optional term"),
        ({"z0": -1, "z1": 2}, "none negative"),
        ({}, "none negative"),
        ({"z0:z1": 1}, "without its part"),
        (lambda table: [1, 2], "5 submodels"),
        (["lasso", "aic"], "penalty='aic'"),
        (0.5, "cannot be this float"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ficpy.OptionError, match=message):
        ficpy.fic("y ~ (z0*z1)", sample(), "z0").average(weights)


@pytest.mark.parametrize("q", [4, 14])
@pytest.mark.parametrize("weights", NEW)
def test_units_do_not_matter_and_results_pickle(weights, q):
    data = sample(7, n=80, q=q)
    scaled = data.assign(z0=data["z0"] * 1e6 + 1e8, y=data["y"] * 1e-4)
    average = pickle.loads(pickle.dumps(at_first_row(data, weights)))
    estimate = average.tidy()["estimate"].item()
    assert at_first_row(scaled, weights).tidy()["estimate"].item() == pytest.approx(
        1e-4 * estimate, rel=1e-4
    )
    assert average.predict(data.head(1)).item() == pytest.approx(estimate)
    assert average.importance.between(0, 1).all()


@pytest.mark.parametrize("weights", NEW)
def test_a_binary_response_is_averaged_or_refused(weights):
    data = sample(8, n=600).assign(y=lambda d: d["y"] > 0)
    if weights in ("mallows", "jackknife", "arm"):
        with pytest.raises(ficpy.OptionError, match="only for least squares"):
            at_first_row(data, weights, family="binomial")
        return
    own, aic = (at_first_row(data, w, family="binomial").tidy().iloc[0] for w in (weights, "aic"))
    assert own["estimate"] == pytest.approx(aic["estimate"], abs=1.5 * aic["rmse"])
