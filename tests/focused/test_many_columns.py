"""Wide fits with many columns: that they converge, and that the interval allows for their bias."""

import numpy as np
import pandas as pd
import pytest
from brute_force import correlated, glm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ficpy
from ficpy import focus


def binary_data(q, n=160):
    rng = np.random.default_rng(0)
    data = correlated(rng, n, q)
    return data.assign(y=(1.5 * data["z1"] - data["z4"] - 0.5 > rng.logistic(size=n)) * 1)


def limits(data, family="binomial", **options):
    rows = focus.prediction(data.head(8), scale="link")
    table = ficpy.fic("y ~ (.)", data, rows, family=family, **options).average().tidy()
    is_widened = table[["conf_low", "conf_high"]].eq(table["estimate"], axis=0)
    assert is_widened.to_numpy().sum() < 3
    return table[["conf_low", "conf_high"]].mask(is_widened).to_numpy()


def assert_wald(found, X, coefficients, covariance, df=np.inf, atol=2e-4):
    radius = stats.t.ppf(0.975, df) * np.sqrt(np.sum(X[:8] @ covariance * X[:8], axis=1))
    expected = (X[:8] @ coefficients)[:, None] + np.outer(radius, [-1, 1])
    assert_allclose(found[~np.isnan(found)], expected[~np.isnan(found)], atol=atol)


def test_a_logistic_interval_is_that_of_the_fit_under_jeffreys_prior():
    data = binary_data(20)
    X, y = np.c_[np.ones(len(data)), data.iloc[:, :-1]], data["y"].to_numpy()

    def information(b):
        return X.T * stats.logistic.pdf(X @ b) @ X

    def loss(b):
        return (
            -special.log_expit((2 * y - 1) * (X @ b)).sum()
            - np.linalg.slogdet(information(b))[1] / 2
        )

    firth = optimize.minimize(loss, np.zeros(21), jac="3-point", tol=1e-8).x
    assert_wald(limits(data), X, firth, np.linalg.inv(information(firth)))


def test_a_probit_interval_solves_its_own_adjusted_score():
    data = binary_data(20)
    X, y = np.c_[np.ones(len(data)), data.iloc[:, :-1]], data["y"].to_numpy()

    def parts(b):
        eta = X @ b
        ratio = stats.norm.pdf(eta) / (stats.norm.cdf(eta) * stats.norm.sf(eta))
        weight = ratio * stats.norm.pdf(eta)
        covariance = np.linalg.inv(X.T * weight @ X)
        leverage = weight * np.sum(X @ covariance * X, axis=1)
        return (ratio * (y - stats.norm.cdf(eta)) - leverage * eta / 2) @ X, covariance

    root = optimize.fsolve(lambda b: parts(b)[0], np.zeros(21))
    assert_wald(limits(data, link="probit"), X, root, parts(root)[1])


def test_a_negative_binomial_interval_takes_theta_from_the_adjusted_likelihood():
    rng = np.random.default_rng(0)
    data = correlated(rng, 100, 20)
    data["y"] = rng.poisson(rng.gamma(3, np.exp(1 + 0.4 * data["z1"]) / 3))
    X, y = np.c_[np.ones(100), data.iloc[:, :-1]], data["y"].to_numpy()

    def loss(b, theta):
        return -stats.nbinom.logpmf(y, theta, theta / (theta + np.exp(X @ b))).sum()

    def information(b, theta):
        return X.T / (np.exp(-X @ b) + 1 / theta) @ X

    def adjusted_score(b):
        weight = 1 / (np.exp(-X @ b) + 1 / theta)
        leverage = weight * np.sum(X @ np.linalg.inv(information(b, theta)) * X, axis=1)
        return (weight * (y * np.exp(-X @ b) - 1) + leverage / 2) @ X

    joint = optimize.minimize(lambda p: loss(p[1:], np.exp(p[0])), np.zeros(22), jac="3-point").x
    theta = optimize.minimize_scalar(
        lambda t: loss(joint[1:], t) + np.linalg.slogdet(information(joint[1:], t))[1] / 2,
        bounds=(0.1, 50),
    ).x
    assert theta < 0.8 * np.exp(joint[0])
    root = optimize.fsolve(adjusted_score, joint[1:])
    covariance = np.linalg.inv(information(root, theta))
    # The leverages are those of the plain fit, so theta is near the optimum and not on it.
    assert_wald(limits(data, "negative_binomial"), X, root, covariance, df=79, atol=0.01)


@pytest.mark.parametrize("family", ["poisson", "gamma", "negative_binomial"])
def test_a_log_mean_at_the_centre_is_not_biased_by_many_columns(family):
    centres = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("z")
        mean = np.ones(200) if family == "poisson" else rng.gamma(2, 1 / 2, 200)
        data["y"] = mean if family == "gamma" else rng.poisson(mean)
        result = ficpy.fic("y ~ . + (z0)", data, "Intercept", family=family)
        centres.append(result.average("aic").tidy().iloc[0][["conf_low", "conf_high"]].mean())
    assert abs(np.mean(centres)) < 0.035  # The plain fit's bias is -0.05 to -0.15.


@pytest.mark.parametrize("seed", range(4))
def test_a_gamma_fit_converges_under_very_skewed_noise(seed):
    rng = np.random.default_rng(seed)
    data = correlated(rng, 100, 20)
    X, y = np.c_[np.ones(100), data], rng.gamma(0.4, np.exp(0.5 * data["z1"]) / 0.4)
    best = optimize.minimize(
        lambda b: np.sum(y * np.exp(-X @ b) + X @ b),
        np.zeros(21),
        jac=lambda b: (1 - y * np.exp(-X @ b)) @ X,
        tol=1e-9,
    )
    result = ficpy.fic("y ~ . + (z2)", data.assign(y=y), "z1", family="gamma")
    wide = result.tidy().loc[lambda table: table["terms"].map(len) == 1]
    assert wide["estimate"].item() == pytest.approx(best.x[1], abs=1e-6)


def test_gamma_fits_converge_under_the_identity_link():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        data = correlated(rng, 200, 40)
        data["y"] = rng.gamma(2, 4, 200)
        result = ficpy.fic("y ~ . + (z2)", data, "z1", family="gamma", link="identity")
        assert (result.average("aic").predict(data) > 0).all()
        assert "separation" not in result.summary()


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("seed", range(4))
def test_real_separation_is_still_found(link, seed):
    rng = np.random.default_rng(seed)
    data = correlated(rng, 60, 3).assign(rare=(np.arange(60) < 5) * 1.0)
    partly = np.where(data["rare"], seed % 2, rng.integers(2, size=60))
    for y in (partly, (data["z1"] > 0) * 1):
        with pytest.raises(ficpy.NotIdentifiedError, match="separation"):
            ficpy.fic("y ~ z1 + rare + (z2)", data.assign(y=y), "z1", family="binomial", link=link)


def test_few_columns_keep_the_plain_interval():
    data = binary_data(13)
    X = np.c_[np.ones(len(data)), data.iloc[:, :-1]]
    wide = glm(data["y"], X, "binomial", "logit")
    assert_wald(limits(data), X, np.asarray(wide.params), np.asarray(wide.cov_params()))


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_a_strong_coefficient_is_covered(family):
    centres, covered = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(300, 50))).add_prefix("z")
        eta = 1.5 * data["z0"] + data["z1"]
        if family == "cox":
            left, data = "Surv(t, e)", data.assign(t=rng.exponential(np.exp(-eta)), e=1)
        else:
            left, data = "y", data.assign(y=eta > rng.logistic(size=300))
        result = ficpy.fic(f"{left} ~ . + (z2)", data, "z0", family=family)
        low, high = result.average("aic").tidy().iloc[0][["conf_low", "conf_high"]]
        centres.append((low + high) / 2)
        covered.append(low < 1.5 < high)
    assert np.mean(covered) > 0.87
    assert abs(np.mean(centres) - 1.5) < 0.1
