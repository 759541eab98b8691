import pickle

import numpy as np
import pytest
from hazard_oracles import FEATURES, brute_force, survival_data
from numpy.testing import assert_allclose

from ficpy.errors import DataError, OptionError
from ficpy.hazards import TIES, RiskSets

BETA = np.array([0.6, -0.4, 0.1])

every_design = pytest.mark.parametrize("features", FEATURES, ids="+".join)
both_ties = pytest.mark.parametrize("ties", TIES)


@every_design
@both_ties
@pytest.mark.parametrize("size", [1, 2000], ids=["plain", "overflowing"])
def test_derivatives_match_brute_force(features, ties, size):
    X, data = survival_data(features)
    member = np.array([[1, 1, 1], [1, 0, 1], [0, 0, 0]], bool)
    coefficients = size * BETA * member
    found = RiskSets.of(**data, ties=ties).derivatives(X, coefficients, member)
    for k, kept in enumerate(member):
        deviance, score, information = brute_force(X, coefficients[k], **data, ties=ties)
        assert_allclose(found[0][k], deviance, rtol=1e-12)
        assert_allclose(found[1][k], score * kept, atol=1e-9)
        assert_allclose(found[2][k], information * np.outer(kept, kept), atol=1e-9)


def test_many_rows_and_no_columns():
    X, data = survival_data(("entry",), n=700)
    sets = RiskSets.of(**data)
    expected = brute_force(X, BETA, **data, ties="efron")
    for found, truth in zip(sets.derivatives(X, BETA[None]), expected, strict=True):
        assert_allclose(found[0], truth, rtol=1e-10)
    deviance, _, information = sets.derivatives(X[:, :0], np.empty((1, 0)))
    assert_allclose(deviance, brute_force(X, 0 * BETA, **data, ties="efron")[0])
    assert information.shape == (1, 0, 0)


def test_a_huge_late_risk_does_not_cancel_the_early_ones():
    X, data = survival_data(("entry",))
    data["offset"] = np.where(data["entry"] > np.median(data["time"]), 60.0, 0.0)
    assert data["offset"].any()
    expected = brute_force(X, BETA, **data, ties="efron")
    for found, truth in zip(RiskSets.of(**data).derivatives(X, BETA[None]), expected, strict=True):
        assert_allclose(found[0], truth, rtol=1e-10)


def test_newton_steps_do_not_die_out_under_separation():
    x = -np.arange(6.0)[:, None]
    _, score, information = RiskSets.of(-x[:, 0], np.ones(6)).derivatives(x, np.array([[80.0]]))
    assert_allclose(score[0] / information[0, 0], 1)


@every_design
@both_ties
@pytest.mark.parametrize("p", [3, 90])
def test_square_root_and_row_information(features, ties, p):
    X, data = survival_data(features, p=p)
    X[:, 2] = X[:, 1]
    sets, beta = RiskSets.of(**data, ties=ties), np.resize(BETA, p) / np.sqrt(p)
    _, score, information = brute_force(X, beta, **data, ties=ties)
    root, response = sets.square_root(X, beta)
    assert len(root) <= min(len(X), p + 1)
    assert_allclose(root.T @ root, information, atol=1e-10)
    assert_allclose(root.T @ (response - root @ beta), score, atol=1e-10)
    in_eta = brute_force(np.eye(len(X)), X @ beta, **data, ties=ties)[2]
    assert_allclose(sets.row_information(X @ beta), np.diag(in_eta), atol=1e-12)


def test_small_awkward_designs():
    """Weightless rows, lone rows, empty strata and short stays, tall and wide."""
    for seed in range(300):
        rng = np.random.default_rng(seed)
        n, p = rng.integers(1, 14), rng.choice([2, 15])
        X, beta, time = rng.normal(size=(n, p)), rng.normal(size=p), rng.integers(1, 7, n)
        data = {
            "time": time,
            "event": np.append(True, rng.random(n - 1) < 0.7),
            "entry": time - rng.integers(1, 7, n),
            "strata": 2 * (rng.random(n) < 0.2),
            "weights": np.append(1, rng.integers(0, 5, n - 1)),
            "ties": TIES[seed % 2],
        }
        _, score, information = brute_force(X, beta, **data)
        root, response = RiskSets.of(**data).square_root(X, beta)
        assert len(root) <= min(n, p + 1)
        assert_allclose(root.T @ root, information, atol=1e-9)
        assert_allclose(root.T @ (response - root @ beta), score, atol=1e-7)


@both_ties
def test_order_units_pickling_and_weightless_rows_change_nothing(ties):
    X, data = survival_data(FEATURES[-1])
    data["weights"][:9] = 0
    rows = 9 + np.random.default_rng(1).permutation(len(X) - 9)
    other = {name: values[rows] for name, values in data.items()}
    other["time"], other["entry"] = (other["time"] * 0.1 + 0.7) - 0.7, other["entry"] / 10
    sets = RiskSets.of(**data, ties=ties)
    twin = pickle.loads(pickle.dumps(RiskSets.of(**other, ties=ties)))
    assert not twin.weights.flags.writeable
    for method, arguments in [("derivatives", [BETA[None]]), ("baseline_uncertainty", [BETA, 2])]:
        ours, theirs = (
            getattr(sets, method)(X, *arguments),
            getattr(twin, method)(X[rows], *arguments),
        )
        for found, expected in zip(ours, theirs, strict=True):
            assert_allclose(found, expected, atol=1e-11)
    assert_allclose(sets.event_times(1), 10 * twin.event_times(1))
    residuals = sets.score_residuals(X, BETA)
    assert_allclose(residuals[rows], twin.score_residuals(X[rows], BETA), atol=1e-12)
    assert_allclose(residuals.sum(axis=0), sets.derivatives(X, BETA[None])[1][0])


@both_ties
def test_jump_gradients_are_the_slopes_of_the_baseline(ties):
    X, data = survival_data(FEATURES[-1])
    sets, steps = RiskSets.of(**data, ties=ties), 1e-6 * np.eye(3)
    jumps, _, gradients = sets.baseline_uncertainty(X, BETA, 1)
    assert_allclose(jumps.cumsum(), sets.baseline(X, BETA[None], 1)[0])
    slopes = (sets.baseline(X, BETA + steps, 1) - sets.baseline(X, BETA - steps, 1)) / 2e-6
    assert_allclose(gradients.cumsum(axis=0), slopes.T, atol=1e-7)


def test_a_stratum_without_events_has_no_jumps():
    sets, x = RiskSets.of([1, 2, 3, 4], [1, 1, 0, 0], strata=[0, 0, 1, 1]), np.eye(4)[:, :1]
    assert sets.baseline(x, np.ones((2, 1)), 1).shape == (2, 0)
    assert sets.baseline_uncertainty(x, np.ones(1), 1)[2].shape == (0, 1)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"event": [1, 2, 1]}, DataError, "not 0 or 1"),
        ({"event": [0, 0, 0]}, DataError, "no events"),
        ({"time": [1, np.nan, 3]}, DataError, "missing"),
        ({"entry": [0, 2, 0]}, DataError, "not before time"),
        ({"weights": [1, -1, 1]}, DataError, "negative"),
        ({"strata": [0, 0.5, 1]}, DataError, "not a code"),
        ({"offset": [0, 1]}, DataError, "one value per row"),
        ({"ties": "exact"}, OptionError, "'efron', 'breslow'"),
    ],
)
def test_bad_input_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        RiskSets.of(**{"time": [1, 2, 3], "event": [1, 0, 1]} | change)
