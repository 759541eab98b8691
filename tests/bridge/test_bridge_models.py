"""lm, glm and fic against recorded numbers, statsmodels and the FIC formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from ficpy_r_bridge import RError, RWarning, fic_table, glm_fit

pytestmark = pytest.mark.r

links = sm.families.links
FAMILIES = {
    ("gaussian", "identity"): lambda: sm.families.Gaussian(),
    ("binomial", "logit"): lambda: sm.families.Binomial(),
    ("binomial", "probit"): lambda: sm.families.Binomial(links.Probit()),
    ("binomial", "cloglog"): lambda: sm.families.Binomial(links.CLogLog()),
    ("poisson", "log"): lambda: sm.families.Poisson(),
    ("gamma", "log"): lambda: sm.families.Gamma(links.Log()),
    ("gamma", "inverse"): lambda: sm.families.Gamma(),
    ("gamma", "identity"): lambda: sm.families.Gamma(links.Identity()),
}
each_model = pytest.mark.parametrize(("family", "link"), FAMILIES)
each_record = pytest.mark.parametrize(
    "name", ["fic_birthwt_logistic", "fic_mtcars_linear", "fic_quine_poisson"]
)
allow_unsafe_links = pytest.mark.filterwarnings("ignore:The .* link function does not respect")


def simulate(family, link):
    rng, n = np.random.default_rng(11), 120
    x = np.c_[np.ones(n), rng.uniform(-1, 1, (n, 3))]
    weights, offset = rng.integers(1, 5, n), rng.uniform(0, 0.2, n)
    mean = FAMILIES[family, link]().link.inverse(x @ [0.9, 0.4, -0.25, 0.05] + offset)
    draw = {
        "gaussian": lambda: rng.normal(mean),
        "binomial": lambda: rng.binomial(weights, mean) / weights,
        "poisson": lambda: rng.poisson(mean),
        "gamma": lambda: rng.gamma(8, mean / 8),
    }
    return x, draw[family](), {"weights": weights, "offset": offset}


def statsmodels_fit(x, y, family, link, weights, offset):
    model = sm.GLM(y, x, FAMILIES[family, link](), var_weights=weights, offset=offset)
    return model.fit(tol=1e-13, tol_criterion="params")


@pytest.fixture
def recorded(shared_reference, shared_data):
    def read(name):
        case = shared_reference(name)
        data = shared_data(case["data_file"])
        x = pd.get_dummies(data, prefix_sep="").assign(**{"(Intercept)": 1})[case["wide"]["names"]]
        return case, x.astype(float), data[case["response"]]

    return read


@each_record
def test_wide_fit_matches_its_record(recorded, name):
    case, x, y = recorded(name)
    fit = glm_fit(x, y, family=case["family"])
    assert_allclose(fit.coef, case["wide"]["coef"], rtol=1e-9)
    assert_allclose(fit.covariance, case["wide"]["vcov"], rtol=1e-6)
    assert_allclose(fit.dispersion, case["wide"]["dispersion"], rtol=1e-9)


@allow_unsafe_links
@each_model
def test_fit_matches_statsmodels(family, link):
    x, y, extras = simulate(family, link)
    fit = glm_fit(x, y, family=family, link=link, **extras)
    expected = statsmodels_fit(x, y, family, link, **extras)
    assert_allclose(fit.coef, expected.params, rtol=1e-9)
    assert_allclose(fit.covariance, expected.cov_params(), rtol=1e-8)
    assert_allclose([fit.dispersion, fit.deviance], [expected.scale, expected.deviance], rtol=1e-9)


def test_rows_of_no_weight_do_not_count():
    x, y, _ = simulate("gamma", "log")
    weighted = glm_fit(x, y, family="gamma", weights=np.arange(120) >= 20)
    assert_allclose(weighted.covariance, glm_fit(x[20:], y[20:], family="gamma").covariance)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_dependent_columns_are_an_error(family):
    x, y, _ = simulate("poisson", "log")
    with pytest.raises(RError, match="linearly dependent"):
        glm_fit(np.c_[x, x[:, 1] - x[:, 2]], y, family=family)


def test_separation_warns_once_although_r_warns_at_every_restart():
    x, _, _ = simulate("binomial", "logit")
    with pytest.warns(RWarning) as caught:
        glm_fit(x, x[:, 1] > 0, family="binomial")
    assert sum("numerically 0 or 1" in str(warning.message) for warning in caught) == 1


@pytest.mark.r("fic")
@each_record
def test_fic_table_matches_its_record(recorded, name):
    case, x, y = recorded(name)
    focus = case["foci"][0]
    kept = {key: np.array(model["coef"]) != 0 for key, model in case["submodels"].items()}
    table = fic_table(
        x,
        y,
        family=case["family"],
        protected=kept["(none)"],
        submodels=list(kept.values()),
        rows=list(focus["design_rows"].values()),
    )
    columns = {"estimate": "focus", "bias": "bias", "std_error": "se", "rmse": "rmse.adj"}
    for ours, theirs in columns.items():
        expected = [
            [focus["results"][key]["fic"][point][theirs] for point in focus["design_rows"]]
            for key in kept
        ]
        assert_allclose(getattr(table, ours), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.r("fic")
@allow_unsafe_links
@each_model
def test_fic_table_matches_the_formulas_with_weights_and_offset(family, link):
    x, y, extras = simulate(family, link)
    row, keep = np.array([1, 0.3, 0.9, 0.5]), np.array([True, True, False, True])
    wide = statsmodels_fit(x, y, family, link, **extras)
    refit = statsmodels_fit(x[:, keep], y, family, link, **extras)
    covariance, mean = wide.cov_params(), wide.family.link
    information, gradient = (
        np.linalg.inv(covariance),
        row * mean.inverse_deriv(row @ wide.params + 0.1),
    )
    loading = np.linalg.solve(information[np.ix_(keep, keep)], gradient[keep])
    error = information[:, keep] @ loading - gradient
    variance = gradient[keep] @ loading
    squared_bias = max((error @ wide.params) ** 2 - error @ covariance @ error, 0)

    units = np.array([1, 1e-7, 1e7, 1])
    table = fic_table(
        x * units,
        y,
        family=family,
        link=link,
        protected=[1, 1, 0, 0],
        submodels=[keep],
        rows=[row * units],
        row_offset=[0.1],
        **extras,
    )

    assert_allclose(table.estimate, [[mean.inverse(row[keep] @ refit.params + 0.1)]], rtol=1e-8)
    assert_allclose(table.std_error**2, [[variance]], rtol=1e-7)
    assert_allclose(table.rmse**2, [[squared_bias + variance]], rtol=1e-7)
