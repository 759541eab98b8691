"""The interval of a binary or Cox model whose wide fit is inflated by its many columns."""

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


def limits(data, **options):
    rows = focus.prediction(data.head(8), scale="link")
    table = ficpy.fic("y ~ (.)", data, rows, family="binomial", **options).average().tidy()
    is_widened = table[["conf_low", "conf_high"]].eq(table["estimate"], axis=0)
    assert is_widened.to_numpy().sum() < 3
    return table[["conf_low", "conf_high"]].mask(is_widened).to_numpy()


def assert_wald(found, X, coefficients, covariance):
    radius = stats.norm.ppf(0.975) * np.sqrt(np.sum(X[:8] @ covariance * X[:8], axis=1))
    expected = (X[:8] @ coefficients)[:, None] + np.outer(radius, [-1, 1])
    assert_allclose(found[~np.isnan(found)], expected[~np.isnan(found)], atol=2e-4)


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
