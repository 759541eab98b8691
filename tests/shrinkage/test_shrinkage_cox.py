import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ficpy import shrinkage
from ficpy.errors import DataError, NotIdentifiedError, OptionError
from ficpy.hazards import RiskSets
from ficpy_r_bridge import RInputError, glmnet_path


def survival(n, p, *, rich=False, ties="efron", seed=0):
    """Columns in mixed units. Rich data have ties, strata, late entry, weights and an offset."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    time = rng.exponential(np.exp(-X[:, :3] @ [1.0, -0.8, 0.5]))
    extras = {}
    if rich:
        time = np.ceil(8 * time)
        extras = {
            "entry": np.floor(time * rng.random(n) ** 4),
            "strata": rng.integers(2, size=n),
            "weights": rng.uniform(0.5, 2, n),
            "offset": rng.normal(0, 0.2, n),
        }
    sets = RiskSets.of(time, rng.random(n) < 0.7, ties=ties, **extras)
    return X * rng.uniform(0.2, 5, p) + rng.normal(size=p), sets


def cox_problem(X, sets, **options):
    return shrinkage.make_problem(X, sets.event, family="cox", risk_sets=sets, **options)


def standard_scores(X, sets, path):
    """The mean scores and the coefficients of the standardised columns, where converged."""
    scale = np.sqrt(np.diag(np.cov(X.T, aweights=sets.weights, bias=True)))
    coef = path.coef[path.converged]
    return sets.derivatives(X, coef)[1] / scale / sets.weights.sum(), coef * scale


@pytest.mark.parametrize("name", ["lasso", "ridge", "elastic_net", "adaptive_lasso", "scad", "mcp"])
@pytest.mark.parametrize(("n", "p", "rich"), [(80, 8, False), (120, 8, True), (50, 70, True)])
def test_paths_are_stationary(name, n, p, rich):
    X, sets = survival(n, p, rich=rich)
    problem = cox_problem(X, sets, protected=np.arange(p) == 1)
    path = shrinkage.fit_path(problem, name)
    assert path.converged.sum() >= (20 if name in ("scad", "mcp") and p > n else 100)
    assert not path.intercept[path.converged].any()
    assert name == "ridge" or np.abs(np.delete(path.coef[0], 1)).max() < 1e-7

    score, beta = standard_scores(X, sets, path)
    level = path.lambdas[path.converged, None] * shrinkage.penalty_factors(problem, name)
    slope = l1 = path.penalty.alpha * level
    if name == "scad":
        slope = np.clip((3.7 * l1 - np.abs(beta)) / 2.7, 0, l1)
    elif name == "mcp":
        slope = np.maximum(l1 - np.abs(beta) / 3, 0)
    score -= (level - l1) * beta
    assert (
        np.where(beta == 0, np.abs(score) - l1, np.abs(score - np.sign(beta) * slope)).max() < 1e-8
    )


def test_the_group_lasso_is_stationary():
    X, sets = survival(120, 9, rich=True)
    problem = cox_problem(X, sets, terms=np.arange(9) // 3)
    path = shrinkage.fit_path(problem, "group_lasso")
    scores = sets.derivatives(X, path.coef)[1] / sets.weights.sum()
    for term in np.arange(9).reshape(3, 3):
        root = np.linalg.cholesky(np.cov(X[:, term].T, aweights=sets.weights, bias=True))
        score = np.linalg.solve(root, scores[:, term].T) / np.sqrt(3)
        beta, used = root.T @ path.coef[:, term].T, path.coef[:, term].any(axis=1)
        pull = path.lambdas[used] * beta[:, used] / np.linalg.norm(beta[:, used], axis=0)
        assert_allclose(score[:, used], pull, atol=1e-8)
        assert np.all(np.linalg.norm(score, axis=0) <= path.lambdas + 1e-8)


@pytest.mark.parametrize(("name", "count"), [("lasso", 14), ("scad", 3), ("adaptive_lasso", 4)])
def test_cv_error_is_what_each_fold_adds_to_the_deviance(name, count):
    X, sets = survival(100, 5, rich=True)
    problem, lambdas = pickle.loads(pickle.dumps(cox_problem(X, sets))), [0.2, 0.05, 0.01]
    cv = shrinkage.cross_validate(problem, name, lambdas=lambdas, folds=count)
    assert np.ptp(np.bincount(cv.folds, sets.event)) <= 1
    added = 0.0
    for fold in range(count):
        rows = cv.folds != fold
        part = sets.take(rows)
        coef = shrinkage.fit_path(cox_problem(X[rows], part), name, lambdas=lambdas).coef
        added += sets.derivatives(X, coef)[0] - part.derivatives(X[rows], coef)[0]
    assert_allclose(np.diff(cv.error), np.diff(added) / sets.weights.sum(), atol=1e-7)


@pytest.mark.r("glmnet", "survival")
@pytest.mark.parametrize(
    ("n", "p", "rich", "ties", "alpha"),
    [
        (90, 8, False, "efron", 1.0),
        (60, 100, False, "breslow", 0.5),
        (120, 8, True, "breslow", 1.0),
        (120, 8, True, "efron", 0.5),
    ],
)
def test_cross_validation_matches_glmnet(n, p, rich, ties, alpha):
    X, sets = survival(n, p, rich=rich, ties=ties)
    problem = cox_problem(X, sets, protected=np.arange(p) == 1)
    penalty = shrinkage.make_penalty("elastic_net", alpha=alpha)
    lambdas = shrinkage.lambda_grid(problem, penalty, size=8, min_ratio=0.1)
    cv = shrinkage.cross_validate(problem, penalty, lambdas=lambdas, folds=4)
    names = ("time", "ties", *(("entry", "strata", "weights", "offset") if rich else ()))
    try:
        theirs = glmnet_path(
            X,
            sets.event,
            family="cox",
            alpha=alpha,
            lambdas=lambdas,
            penalty_factors=~problem.protected,
            folds=cv.folds,
            threshold=1e-20 if p > n else None,
            **{name: getattr(sets, name) for name in names},
        )
    except RInputError as refusal:
        if "glmnet 5" not in str(refusal):
            raise
        pytest.skip(str(refusal))
    assert_allclose(cv.path.coef, theirs.coefs, atol=1e-6)
    assert_allclose(cv.error, theirs.cv_error, atol=1e-6)
    assert_allclose(cv.std_error, theirs.cv_std_error, atol=1e-6)


@pytest.mark.parametrize("name", ["lasso", "ridge"])
def test_bic_counts_events(name):
    X, sets = survival(150, 6)
    problem = cox_problem(X, sets)
    path = shrinkage.fit_path(problem, name, lambdas=[0.3, 0.1, 0.01])
    deviance, _, information = sets.derivatives(X, path.coef)
    df = np.count_nonzero(path.coef, axis=1)
    if name == "ridge":
        ridge = 150 * path.lambdas[:, None, None] * np.diag(X.var(axis=0))
        df = np.einsum("kii->k", np.linalg.solve(information + ridge, information))
    expected = deviance + df * np.log(sets.event.sum())
    assert_allclose(shrinkage.information_criterion(problem, path), expected)


@pytest.mark.parametrize("p", [10, 200])
def test_screening_ranks_by_the_score_test(p):
    X, sets = survival(150, p, rich=True)
    X[:, -1] = sets.strata
    problem = cox_problem(X, sets, protected=np.arange(p) == 0)
    narrow = shrinkage.fit_path(problem, lambdas=[100.0]).coef
    _, (score,), (information,) = sets.derivatives(X, narrow)
    variance = np.diag(information) - information[0] ** 2 / information[0, 0]
    utility = shrinkage.screen_terms(problem).utility
    assert_allclose(utility[1:-1], score[1:-1] ** 2 / variance[1:-1], rtol=1e-5, atol=1e-8)
    assert np.isnan(utility[[0, -1]]).all()
    assert {1, 2} <= set(shrinkage.screen_terms(problem, iterate=True).kept)


def test_weightless_rows_and_a_stratum_column_change_nothing():
    X, sets = survival(100, 4, rich=True)
    weights = np.arange(100) >= 10
    padded = RiskSets.of(sets.time, sets.event, strata=sets.strata, weights=weights)
    problem = cox_problem(np.c_[X, sets.strata], padded, protected=np.arange(5) == 4)
    path = shrinkage.fit_path(problem, "mcp")
    plain = shrinkage.fit_path(cox_problem(X[weights], padded.take(weights)), "mcp")
    assert_allclose(path.coef[:, :4], plain.coef, atol=1e-6)


def test_misuse_is_refused():
    X, sets = survival(30, 3)
    with pytest.raises(OptionError, match="go together"):
        shrinkage.make_problem(X, sets.event, family="cox")
    with pytest.raises(OptionError, match="go together"):
        shrinkage.make_problem(X, sets.event, risk_sets=sets)
    with pytest.raises(OptionError, match="belong to the risk sets"):
        cox_problem(X, sets, weights=np.ones(30))
    with pytest.raises(DataError, match="not the event indicator"):
        shrinkage.make_problem(X, ~sets.event, family="cox", risk_sets=sets)
    with pytest.raises(OptionError, match="Dantzig"):
        shrinkage.fit_path(cox_problem(X, sets), "dantzig")
    ordered = np.c_[sets.time.argsort().argsort(), X]
    with pytest.raises(NotIdentifiedError, match="events in order"):
        shrinkage.fit_path(cox_problem(ordered, sets, protected=np.arange(4) == 0))
