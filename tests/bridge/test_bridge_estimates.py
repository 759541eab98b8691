"""Sandwiches, the negative binomial, Cox paths, and models that the caller fitted in R."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import ficpy_r_bridge as bridge

pytestmark = pytest.mark.filterwarnings("error::ficpy_r_bridge.RWarning")


@pytest.fixture
def counts():
    rng = np.random.default_rng(3)
    x = np.c_[np.ones(120), rng.normal(size=(120, 2))]
    return x, rng.poisson(np.exp(x @ [1, 0.5, -0.3]) * rng.gamma(2, 0.5, 120))


@pytest.fixture
def r_object(r_eval):
    return lambda code: r_eval(f"list({code})")[0]


@pytest.mark.r("sandwich")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_sandwiches_follow_their_formulas(counts, family):
    x, y = counts
    coef = bridge.glm_fit(x, y, family=family).coef
    mean = np.exp(x @ coef) if family == "poisson" else x @ coef
    weight = mean if family == "poisson" else np.ones(120)
    bread = np.linalg.inv((x.T * weight) @ x)
    influence = x @ bread * (y - mean)[:, None]
    leverage = weight * np.einsum("ij,jk,ik->i", x, bread, x)
    grouped, clusters = influence.reshape(20, 6, 3).sum(axis=1), np.arange(120) // 6
    for options, root in [
        ({"cov_type": "HC0"}, influence),
        ({"cov_type": "HC1"}, influence * np.sqrt(120 / 117)),
        ({"cov_type": "HC3"}, influence / (1 - leverage[:, None])),
        ({"cov_type": "HC0", "clusters": clusters}, grouped * np.sqrt(20 / 19)),
        ({"clusters": clusters}, grouped * np.sqrt(20 / 19 * 119 / 117)),
    ]:
        fit = bridge.glm_fit(x, y, family=family, **options)
        assert_allclose(fit.covariance, root.T @ root, rtol=1e-8)


@pytest.mark.r("MASS", "sandwich")
def test_the_negative_binomial_matches_statsmodels(counts):
    x, y = counts
    offset = np.linspace(-0.3, 0.3, 120)
    fit = bridge.glm_fit(x, y, family="negative_binomial", offset=offset)
    theirs = sm.NegativeBinomial(y, x, offset=offset).fit(
        start_params=[1, 0.5, -0.3, 0.5], method="newton", disp=False
    )
    assert_allclose([*fit.coef, 1 / fit.theta], theirs.params, rtol=1e-6)
    mean = np.exp(x @ fit.coef + offset)
    damping = 1 / (1 + mean / fit.theta)
    assert_allclose(np.linalg.inv(fit.covariance), (x.T * mean * damping) @ x, rtol=1e-8)
    influence = x @ fit.covariance * (damping * (y - mean))[:, None]
    robust = bridge.glm_fit(x, y, family="negative_binomial", offset=offset, cov_type="HC0")
    assert_allclose(robust.covariance, influence.T @ influence, rtol=1e-8)


@pytest.mark.r("glmnet", "survival")
def test_a_cox_path_is_cv_glmnets_and_ends_at_coxph(counts, r_eval):
    x, event, time = counts[0][:, 1:], np.arange(120) % 3 > 0, counts[1] + 1.0
    folds, lambdas = 1 + np.arange(120) % 4, [0.2, 0.05, 0.0]
    options = {"family": "cox", "time": time, "ties": "breslow"}
    settings = r_eval("unlist(glmnet::glmnet.control())")
    path = bridge.glmnet_path(x, event, lambdas=lambdas, folds=folds, **options)
    assert r_eval("unlist(glmnet::glmnet.control())") == settings
    assert_allclose(path.coefs[-1], bridge.cox_fit(x, time, event, ties="breslow").coef, atol=1e-7)
    theirs = r_eval(
        """fit <- suppressWarnings(glmnet::cv.glmnet(
             matrix(x, 120), survival::Surv(time, event), family = "cox", lambda = l, foldid = f))
           # Version 4 divides by the events, and version 5 by the rows.
           c(fit$cvm, fit$cvsd) * if (packageVersion("glmnet") < "5") mean(event) else 1""",
        x=x.T.ravel(),
        time=time,
        event=event,
        l=lambdas,
        f=folds,
    )
    assert_allclose([*path.cv_error, *path.cv_std_error], theirs, atol=1e-3)


@pytest.mark.r("survival")
def test_survival_curves_are_steps_at_the_given_times():
    x, time, event = [[0], [1], [0], [1], [0]], [1e-9, 2e-9, 3e-9, 4e-9, 5e-9], [1, 1, 1, 0, 0]
    risk = np.exp(bridge.cox_fit(x, time, event).coef[0])
    curves = bridge.cox_survival(x, time, event, rows=[[0], [1]], times=[9, 0, 1e-9, 1.5e-9])
    jumps = 1 / np.array([3 + 2 * risk, 2 + 2 * risk, 2 + risk])
    expected = np.outer([1, risk], [jumps.sum(), 0, jumps[0], jumps[0]])
    assert_allclose(curves.cumulative_hazard, expected)


@pytest.mark.r("survival", "MASS")
@pytest.mark.parametrize(
    ("code", "names", "last", "n_obs"),
    [
        ("lm(mpg ~ wt, mtcars)", ("(Intercept)", "wt"), "coef(m)[2]", 32),
        ("survival::coxph(survival::Surv(mpg, am) ~ wt, mtcars)", ("wt",), "coef(m)", 32),
        (
            "survival::survreg(survival::Surv(mpg, am) ~ wt, mtcars)",
            ("(Intercept)", "wt", "Log(scale)"),
            "log(m$scale)",
            32,
        ),
        (
            "MASS::polr(factor(gear) ~ wt, mtcars, Hess = TRUE)",
            ("wt", "3|4", "4|5"),
            "m$zeta[2]",
            32,
        ),
        (
            "arima(lh, c(2, 0, 0), fixed = c(NA, 0, NA), transform.pars = FALSE)",
            ("ar1", "intercept"),
            "coef(m)[3]",
            48,
        ),
        ("stats4::mle(function(a = 0) (a - 2)^2)", ("a",), "2", None),
    ],
)
def test_estimates_of_any_model(r_object, r_eval, code, names, last, n_obs):
    model = r_object(code)
    assert bridge.is_r_object(model)
    found = bridge.model_estimates(model)
    assert (found.names, found.n_obs) == (names, n_obs)
    assert_allclose(found.coef[-1], r_eval(f"m <- {code}; {last}"))
    assert_allclose(found.covariance.ravel(), r_eval(f"c(stats4::vcov({code}))"))


@pytest.mark.r
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("lm(mpg ~ wt + I(2 * wt), mtcars)", r"could not estimate I\(2 \* wt\)"),
        ("lm(cbind(mpg, hp) ~ wt, mtcars)", "not one vector"),
        ("list(1)", "vcov"),
    ],
)
def test_unusable_models_are_refused(r_object, code, message):
    with pytest.raises(bridge.RError, match=message):
        bridge.model_estimates(r_object(code))


def test_other_objects_are_told_apart_without_rpy2(run_python):
    code = "import sys, ficpy_r_bridge as b; print(b.is_r_object([1]), 'rpy2' in sys.modules)"
    assert run_python(code).stdout.split() == ["False", "False"]
    with pytest.raises(bridge.RInputError, match="rpy2 object, not a dict"):
        bridge.model_estimates({})
