import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import ficpy
from ficpy.risk import measures, transductive


def sample(n=20, p=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 5, p))
    mean = 2 + X[:, :3] @ [1, -0.5, 0.2]
    return X, mean, mean[:n] + 0.5 * rng.normal(size=n)


def test_transductive_estimators_minimise_their_objectives():
    X, _, y = sample()
    rows, costs = (X - X[:20].mean(axis=0)) / X.std(axis=0), np.repeat([2.0, 0.5], [20, 5])
    distances = cdist(rows, rows, "sqeuclidean") / 6
    targets = np.append(y, transductive.pseudo_targets(distances, y)) - y.mean()

    ridge = Ridge(3, fit_intercept=False).fit(rows, targets, sample_weight=costs)
    own = transductive.local_transductive(X[:20], y, X[20:], costs=(2, 0.5))
    assert_allclose(own, y.mean() + ridge.predict(rows[20:]))

    similarity = np.exp(-4 * distances) - np.eye(25)
    similarity /= similarity.sum(axis=1).mean()
    best = minimize(
        lambda h: (
            np.sum(similarity * np.subtract.outer(h, h) ** 2) / 2 + costs @ (h - targets) ** 2
        ),
        targets,
    )
    own = transductive.regularised_transductive(X[:20], y, X[20:], costs=(2, 0.5))
    assert_allclose(own, y.mean() + best.x[20:], atol=1e-4)


@pytest.mark.parametrize(
    "estimator", [transductive.local_transductive, transductive.regularised_transductive]
)
def test_tuned_transduction_beats_the_mean(estimator):
    X, mean, y = sample(n=150)
    error = np.mean((estimator(X[:150], y, X[150:]) - mean[150:]) ** 2)
    assert error < 0.3 * np.mean((y.mean() - mean[150:]) ** 2)
    with pytest.raises(ficpy.LimitError, match="4,000 rows"):
        estimator(X[:150], y, np.zeros((4000, 3)))


def test_excess_risk_is_the_rise_in_prediction_error():
    rng = np.random.default_rng(1)
    root, (truth, estimate) = rng.normal(size=(3, 3)), rng.normal(size=(2, 3))
    X = rng.normal(size=(200_000, 3)) @ root
    y = X @ truth + rng.normal(size=len(X))
    rise = np.mean((y - X @ estimate) ** 2 - (y - X @ truth) ** 2)
    assert measures.excess_risk(estimate, truth, root.T @ root) == pytest.approx(rise, rel=0.02)


def test_the_best_subset_has_the_least_risk_and_efficiency_one():
    Z, mean, _ = sample(p=6)
    X = np.c_[np.ones(25), Z]
    subsets = [[0, *s] for k in range(7) for s in itertools.combinations(range(1, 7), k)]
    risks = [measures.subset_risk(X[:, s], mean, 1.5) for s in subsets]
    best = measures.best_subset(X, mean, 1.5, n_protected=1)
    assert best.is_exact
    assert best.columns.tolist() == subsets[np.argmin(risks)]
    hat = X[:, best.columns] @ np.linalg.pinv(X[:, best.columns])
    responses = mean + 1.5 * np.random.default_rng(2).normal(size=(4000, 25))
    ratios = [measures.efficiency(hat @ y, mean, best) for y in responses]
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)


def test_a_wide_design_is_searched_on_a_shortlist():
    Z, mean, _ = sample(p=100)
    best = measures.best_subset(np.c_[np.ones(25), Z], mean, 0.1, n_protected=1)
    assert not best.is_exact
    assert best.columns.tolist() == [0, 1, 2, 3]
