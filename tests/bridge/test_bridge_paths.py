"""glmnet and ncvreg paths against recorded numbers, optimality conditions and scikit-learn."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import ElasticNet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ficpy_r_bridge import RError, RWarning, glmnet_path, ncvreg_path

needs_glmnet, needs_ncvreg = pytest.mark.r("glmnet"), pytest.mark.r("ncvreg")
MEAN = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}
LAMBDAS = np.array([0.3, 0.1, 0.03, 0.005])


def simulate(family, n=90, p=5, trials=1):
    rng = np.random.default_rng(3)
    z = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    eta = 0.4 + 0.7 * z[:, 0] - 0.5 * z[:, -1]
    draws = {
        "gaussian": 6 * (eta + rng.normal(size=n)),
        "binomial": rng.binomial(trials, expit(eta)) / trials,
        "poisson": rng.poisson(np.exp(eta)),
    }
    return (z + 0.5) * np.geomspace(0.1, 50, p), draws[family]


def optimality_gap(path, x, y, family, alpha, factors, weights, offset=0.0, intercept=True):
    """The largest breach of the elastic net's subgradient conditions along a path."""
    share = weights / weights.sum()
    scale = np.sqrt(share @ (x - intercept * (share @ x)) ** 2)
    gaps = []
    for lam, b0, coef in zip(path.lambdas, path.intercepts, path.coefs, strict=True):
        residual = share * (y - MEAN[family](offset + b0 + x @ coef))
        pull = residual @ x / scale - lam * factors * (1 - alpha) * coef * scale
        limit = lam * factors * alpha
        gaps += [*np.where(coef == 0, abs(pull) - limit, abs(pull - limit * np.sign(coef)))]
        gaps.append(abs(residual.sum() if intercept else b0))
    return np.max(gaps)


@pytest.fixture
def recorded(shared_reference, recorded_design):
    def read(file, name):
        case = shared_reference(file)["cases"][name]
        x, y = recorded_design(case)
        path = case["path"]
        arguments = {
            "x": x,
            "y": y,
            "family": case["family"],
            "lambdas": np.array([point["lambda"] for point in path]),
            "penalty_factors": 1.0 - x.columns.isin(case["protected_terms"]),
            "folds": np.arange(len(y)) % 10 if "cv" in case else None,
        }
        rows = [
            [point["intercept"], *((point["coef"] or {}).get(c, 0) for c in x)] for point in path
        ]
        return case, arguments, np.array(rows)

    return read


@needs_glmnet
@pytest.mark.parametrize(
    "name",
    [
        "prostate_lasso",
        "prostate_lasso_protected",
        "prostate_enet_protected",
        "birthwt_enet_protected",
        "riboflavin_lasso",
    ],
)
def test_glmnet_matches_its_record(recorded, name):
    case, arguments, expected = recorded("glmnet_paths", name)
    # The record is on glmnet's own scale.
    l1 = case["options"]["alpha"]
    l2 = (1 - l1) / (np.std(arguments["y"]) if case["family"] == "gaussian" else 1)
    arguments["lambdas"] *= (l1 + l2) / arguments["penalty_factors"].mean()

    path = glmnet_path(**arguments, alpha=l1 / (l1 + l2))

    assert_allclose(np.c_[path.intercepts, path.coefs], expected, atol=1e-6)
    if name != "prostate_enet_protected":  # There, each recorded fold has a penalty of its own.
        assert_allclose(path.cv_error, case["cv"]["cvm"], atol=1e-6)


@needs_ncvreg
@pytest.mark.parametrize("penalty", ["SCAD", "MCP"])
@pytest.mark.parametrize(
    "data", ["prostate", "prostate_protected", "birthwt", "birthwt_protected", "riboflavin"]
)
def test_ncvreg_matches_its_record(recorded, data, penalty):
    case, arguments, expected = recorded("ncvreg_paths", f"{data}_{penalty}")
    path = ncvreg_path(**arguments, penalty=penalty.lower())
    assert_allclose(np.c_[path.intercepts, path.coefs], expected, atol=1e-6)
    if "cv" in case:
        assert_allclose(path.cv_error, case["cv"]["cve"], atol=1e-6)
        assert_allclose(path.cv_std_error, case["cv"]["cvse"], atol=1e-6)


@needs_glmnet
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [1.0, 0.4, 0.0])
@pytest.mark.parametrize("family", MEAN)
def test_glmnet_solves_the_stated_problem(family, alpha, intercept):
    rng = np.random.default_rng(4)
    weights, offset = rng.integers(1, 6, 90), rng.normal(size=90) / 3
    x, y = simulate(family, trials=weights)
    weights[:3] = 0
    factors = np.array([0, 1, 2.5, 0.3, 4])
    if not intercept:
        x[:, 1] = 2.0

    path = glmnet_path(
        x,
        y,
        family=family,
        alpha=alpha,
        lambdas=LAMBDAS,
        penalty_factors=factors,
        weights=weights,
        offset=offset,
        intercept=intercept,
    )
    assert optimality_gap(path, x, y, family, alpha, factors, weights, offset, intercept) < 1e-7


@needs_glmnet
@pytest.mark.parametrize("factors", [[1.0], [3.0], [0.0], [0.0, 0.0], [0.0, 0.0, 2.0]])
@pytest.mark.parametrize("family", MEAN)
def test_glmnet_takes_one_penalised_column_or_none(family, factors):
    x, y = simulate(family, p=len(factors))
    path = glmnet_path(x, y, family=family, lambdas=LAMBDAS, penalty_factors=factors)
    assert optimality_gap(path, x, y, family, 1, np.array(factors), np.ones(90)) < 1e-7


@needs_glmnet
def test_glmnet_grid_comes_back_on_the_stated_scale():
    x, y = simulate("gaussian")
    factors = np.array([0, 1, 2, 3, 4])
    path = glmnet_path(x, y, alpha=0.5, penalty_factors=factors, folds=np.arange(90) % 3)
    assert optimality_gap(path, x, y, "gaussian", 0.5, factors, np.ones(90)) < 1e-7
    assert not path.coefs[0, 1:].round(9).any()
    assert path.coefs[1, 1:].any()
    assert np.isfinite(path.cv_error).all()


@needs_glmnet
def test_elastic_net_cross_validation_matches_scikit_learn():
    x, y = simulate("gaussian")
    folds = np.array(list("abc") * 30)
    loss = np.empty((90, len(LAMBDAS)))
    for column, lam in enumerate(LAMBDAS):
        model = make_pipeline(StandardScaler(), ElasticNet(lam, l1_ratio=0.3, tol=1e-13))
        for held in (folds == label for label in "abc"):
            loss[held, column] = (y[held] - model.fit(x[~held], y[~held]).predict(x[held])) ** 2

    path = glmnet_path(x, y, alpha=0.3, lambdas=LAMBDAS, folds=folds)

    assert_allclose(path.cv_error, loss.mean(axis=0), rtol=1e-8)
    assert_allclose(path.cv_std_error, loss.std(axis=0, ddof=1) / np.sqrt(90), rtol=1e-8)


@needs_glmnet
@pytest.mark.parametrize("family", MEAN)
def test_weighted_cross_validation_matches_cv_glmnet(family, r_eval):
    rng = np.random.default_rng(5)
    weights, offset, folds = rng.integers(1, 6, 90), rng.normal(size=90) / 3, np.arange(90) % 5 + 1
    x, y = simulate(family, trials=weights)
    expected = r_eval(
        """suppressWarnings(glmnet::cv.glmnet(
            matrix(x, 90), if (family == "binomial") cbind(1 - y, y) else y, family = family,
            weights = w, offset = o, lambda = l, foldid = f, thresh = 1e-20))$cvm""",
        x=x.ravel(order="F"),
        y=y,
        w=weights,
        o=offset,
        l=LAMBDAS,
        f=folds,
        family=family,
    )
    path = glmnet_path(
        x, y, family=family, lambdas=LAMBDAS, weights=weights, offset=offset, folds=folds
    )
    assert_allclose(path.cv_error, expected, rtol=1e-7)


@pytest.mark.r("glmnet", "ncvreg")
@pytest.mark.parametrize("family", MEAN)
def test_both_packages_share_one_lambda_scale(family):
    x, y = simulate(family)
    x[:, 4] *= 1e-9
    factors, folds = [1, 0, 2, np.inf, 0.5], np.arange(90) % 3
    options = {"family": family, "lambdas": LAMBDAS, "penalty_factors": factors, "folds": folds}
    first, second = glmnet_path(x, y, **options), ncvreg_path(x, y, penalty="lasso", **options)
    assert_allclose(first.coefs * x.std(axis=0), second.coefs * x.std(axis=0), atol=1e-7)
    assert_allclose(first.cv_error, second.cv_error, rtol=1e-7)
    assert first.coefs[-1, 4] != 0
    assert not first.coefs[:, 3].any()


@needs_glmnet
def test_lambdas_keep_the_order_given():
    x, y = simulate("gaussian")
    order = [2, 0, 3, 0, 1]
    shuffled = glmnet_path(x, y, lambdas=LAMBDAS[order])
    assert_array_equal(shuffled.lambdas, LAMBDAS[order])
    assert_array_equal(shuffled.coefs, glmnet_path(x, y, lambdas=LAMBDAS).coefs[order])


@pytest.mark.parametrize(
    "fit",
    [pytest.param(glmnet_path, marks=needs_glmnet), pytest.param(ncvreg_path, marks=needs_ncvreg)],
)
@pytest.mark.parametrize(("max_iterations", "any_reached"), [(1, False), (40, True)])
def test_lambdas_not_reached_are_flagged(fit, max_iterations, any_reached):
    x, y = simulate("binomial")
    options = {"family": "binomial", "lambdas": np.geomspace(0.1, 0.001, 20)}
    with pytest.warns(RWarning) as caught:
        path = fit(x, y, **options, folds=np.arange(90) % 5, max_iterations=max_iterations)
    assert len({str(warning.message) for warning in caught}) == len(caught)
    assert (path.reached[0], path.reached[-1]) == (any_reached, False)
    assert_array_equal(path.lambdas, options["lambdas"])
    assert_array_equal(path.coefs[path.reached], fit(x, y, **options).coefs[path.reached])
    assert np.isnan(path.coefs[~path.reached]).all()
    assert np.isnan(path.cv_error[~path.reached]).all()


@needs_ncvreg
def test_a_warning_from_every_fold_is_given_once():
    x, y = simulate("gaussian")
    with pytest.warns(RWarning, match="single values of lambda") as caught:
        ncvreg_path(x, y, lambdas=[0.1], folds=np.arange(90) % 5)
    assert len(caught) == 1


@needs_glmnet
def test_an_error_in_glmnet_is_raised():
    with pytest.raises(RError, match="y is constant"):
        glmnet_path(simulate("gaussian")[0], np.ones(90), lambdas=LAMBDAS)


@needs_glmnet
def test_inputs_are_untouched_and_results_frozen():
    x, y = simulate("gaussian")
    x, lambdas = np.asfortranarray(x), LAMBDAS.copy()
    before = x.copy()
    x.setflags(write=False)
    path = pickle.loads(pickle.dumps(glmnet_path(x, y, lambdas=lambdas)))
    assert_array_equal(x, before)
    assert lambdas.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        path.coefs[0, 0] = 1
