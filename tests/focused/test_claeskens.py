import numpy as np
import pytest
from brute_force import correlated, linear_data
from numpy.testing import assert_allclose
from scipy import optimize, special

import ficpy
from ficpy import focus
from ficpy.models.smooth_penalty import smooth_lasso


def standardised(data):
    Z = data.drop(columns="y")
    return ((Z - Z.mean()) / Z.std(ddof=0)).assign(y=data["y"])


def dense_criterion(Z, y, x, kept, level, sigma, nystrom):
    """The paper's (7) in its own symbols, the sign of the penalty term corrected."""
    n, q = Z.shape
    delta = np.sqrt(n) * smooth_lasso(Z, (y - y.mean()) / sigma, level, 1e-10, np.zeros(q))
    information, omega, pi = Z.T @ Z / n, -x, np.eye(q)[kept]
    J11_S0 = pi.T @ np.linalg.inv(pi @ information @ pi.T) @ pi
    J11 = np.linalg.pinv(information @ J11_S0 @ information if nystrom else information, rtol=1e-10)
    a = level / np.sqrt(n) / np.sqrt(np.maximum(0, delta**2 - np.diag(J11)) + 1e-10)
    component = np.eye(q) - J11_S0 @ information + J11_S0 * a
    squared_bias = omega @ component @ (np.outer(delta, delta) - J11) @ component.T @ omega
    return sigma**2 * (1 + omega @ J11_S0 @ omega + max(0, squared_bias)) / n


@pytest.mark.parametrize(("n", "q"), [(60, 5), (12, 25)])
def test_table_matches_the_dense_formulas(n, q):
    data, levels = standardised(linear_data(n=n, q=q, signal=1)), [0.5, 3.0]
    Z, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    residuals = y - y.mean() - (Z @ np.linalg.lstsq(Z, y)[0] if q < n else 0)
    sigma = np.sqrt(residuals @ residuals / (n - 1 - q * (q < n)))
    result = ficpy.fic(
        "y ~ (.)", data, focus.prediction(data.head(1)), criterion="claeskens", lambdas=levels
    )
    table = result.tidy()
    assert len(table) >= 32
    for terms, rmse, level, estimate in table[["terms", "rmse", "lambda", "estimate"]].to_numpy():
        kept = [data.columns.get_loc(term) for term in terms]
        scores = {at: dense_criterion(Z, y, Z[0], kept, at, sigma, q > n) for at in levels}
        assert_allclose([rmse**2, scores[level]], min(scores.values()), rtol=1e-4)
        gamma = smooth_lasso(Z[:, kept], y / sigma, level, 1e-10, np.zeros(len(kept)))
        assert estimate == pytest.approx(y.mean() + sigma * Z[0, kept] @ gamma, abs=1e-6)


@pytest.mark.parametrize(("n", "q"), [(40, 6), (10, 30)])
@pytest.mark.parametrize("epsilon", [1e-2, 1e-10])
def test_smooth_fit_is_stationary(n, q, epsilon):
    data = linear_data(n=n, q=q, signal=1)
    Z, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    gamma = smooth_lasso(Z, y, 2.0, epsilon, np.zeros(q))
    assert_allclose(Z.T @ (y - Z @ gamma), 2 * gamma / np.sqrt(gamma**2 + epsilon), atol=1e-6)


def test_a_logistic_submodel_is_fitted_for_real():
    data = standardised(linear_data(n=150, q=3, signal=1.5)).assign(y=lambda d: d["y"] > 0)
    X = np.c_[np.ones(150), data.iloc[:, :3]]

    def objective(b):
        loss = -special.log_expit(np.where(data["y"], 1, -1) * (X @ b)).sum()
        return loss + 2 * np.sqrt(b[1:] ** 2 + 1e-10).sum()

    expected = optimize.minimize(objective, [0, 1, -1, 1], tol=1e-12).x[1]
    table = ficpy.fic(
        "y ~ (.)", data, "z1", family="binomial", criterion="claeskens", lambdas=2
    ).tidy()
    assert table.set_index("terms")["estimate"].to_dict()["z1", "z2", "z3"] == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(("delta", "holds"), [([12.0, -15, 3], True), ([0.5, -0.5, 3], False)])
def test_theorem_one_needs_delta_far_above_lambda(delta, holds):
    rng, n, level, delta = np.random.default_rng(0), 100, 2.0, np.array(delta)
    Z = correlated(rng, n, 3, rho=0.3).to_numpy()
    omega, information = np.array([-1.0, 0.5, 2]), Z.T @ Z / n
    Q_S = np.pad(np.linalg.inv(information[:2, :2]), (0, 1))
    mean = omega @ (delta - Q_S @ information @ delta + Q_S @ (level * np.sign(delta)))
    errors = []
    for _ in range(600):
        y = Z @ delta / np.sqrt(n) + rng.normal(size=n)
        gamma = smooth_lasso(Z[:, :2], y, level * np.sqrt(n), 1e-10, np.zeros(2))
        errors.append(omega @ (delta - np.sqrt(n) * np.append(gamma, 0)))
    assert (abs(np.mean(errors) - mean) < 0.2) == holds
    assert (abs(np.var(errors) / (omega @ Q_S @ omega) - 1) < 0.15) == holds


@pytest.mark.parametrize("q", [6, 120])
def test_the_default_grid_collapses_to_the_narrow_model(q):
    data = linear_data(n=100, q=q, signal=3)
    call = ("y ~ (.)", data, focus.prediction(data.head(1)))
    assert ficpy.fic(*call, criterion="claeskens", top=1).best["terms"].item() == ()
    assert ficpy.fic(*call, top=1).best["terms"].item() != ()
