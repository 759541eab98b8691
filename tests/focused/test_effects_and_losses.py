import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from brute_force import correlated, glm, linear_data
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime

import ficpy
from ficpy import focus


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    data = correlated(rng, 400, 2).assign(d=rng.integers(0, 2, 400), g=rng.choice(list("abc"), 400))
    return data.assign(y=(data.eval("d * (1 + z1) - z1**2 / 3") > rng.logistic(size=400)) * 1)


def wide_row(result):
    table = result.tidy()
    return table[table["terms"].map(len) == table["terms"].map(len).max()].iloc[-1]


@pytest.mark.parametrize(
    ("question", "low", "high", "combine"),
    [
        (focus.avg_comparison("d"), {"d": 0}, {"d": 1}, lambda a, b: b - a),
        (focus.avg_comparison("d", "ratio"), {"d": 0}, {"d": 1}, lambda a, b: b / a),
        (
            focus.avg_comparison("d", "odds_ratio"),
            {"d": 0},
            {"d": 1},
            lambda a, b: b / (1 - b) * (1 - a) / a,
        ),
        (focus.avg_comparison("g"), {"g": "a"}, {"g": "c"}, lambda a, b: b - a),
        (focus.avg_comparison("z1", values=(-1, 2)), {"z1": -1}, {"z1": 2}, lambda a, b: b - a),
        (focus.avg_comparison("z2"), {}, {"z2": lambda d: d.z2 + 1}, lambda a, b: b - a),
        (
            focus.avg_slope("z1"),
            {"z1": lambda d: d.z1 - 1e-3},
            {"z1": lambda d: d.z1 + 1e-3},
            lambda a, b: (b - a) / 2e-3,
        ),
    ],
)
def test_average_effects_match_standardisation_by_hand(trial, question, low, high, combine):
    fit = smf.logit("y ~ d*z1 + I(z1**2) + z2 + g", trial).fit(disp=0, tol=1e-12)
    both = pd.concat([trial.assign(**low), trial.assign(**high), trial])
    X = np.split(smf.ols("y ~ d*z1 + I(z1**2) + z2 + g", both).exog, 3)[:2]

    def value(b):
        return combine(*(stats.logistic.cdf(x @ b).mean() for x in X))

    g = approx_fprime(fit.params.to_numpy(), value, centered=True)
    row = wide_row(
        ficpy.fic("y ~ d + (d*z1 + I(z1**2) + z2 + g)", trial, question, family="binomial")
    )
    assert_allclose(
        [row.estimate, row.std_error],
        [value(fit.params), np.sqrt(g @ fit.cov_params() @ g)],
        rtol=1e-4,
    )


def test_in_a_linear_model_an_average_effect_is_the_coefficient():
    data = linear_data(n=50, q=80).assign(d=lambda d: (d["z1"] + np.resize([1, -1], 50) > 0) * 1)
    result = ficpy.fic("y ~ d + (.)", data, "d")
    for question in (focus.avg_comparison("d"), focus.avg_slope("d")):
        assert_frame_equal(
            result.refocus(question).average().tidy(), result.average().tidy(), rtol=1e-6
        )


def test_a_gamma_quantile():
    rng = np.random.default_rng(1)
    data = correlated(rng, 200, 2).assign(y=lambda d: rng.gamma(3, np.exp(d["z1"] / 2)))
    fit = glm(data["y"], np.c_[np.ones(200), data[["z1", "z2"]]], "gamma", "log")
    result = ficpy.fic("y ~ (z1 + z2)", data, focus.quantile(0.9, data.head(1)), family="gamma")
    expected = stats.gamma.ppf(0.9, 1 / fit.scale, scale=fit.mu[0] * fit.scale)
    assert wide_row(result).estimate == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (focus.avg_comparison("dd"), "Did you mean 'd'"),
        (focus.avg_comparison("g", values=("a", "x")), "takes values such as"),
        (focus.avg_slope("g"), "no slope"),
        (focus.quantile(0.5, {"d": 1, "g": "a"}), "gaussian or gamma"),
    ],
)
def test_mistakes_are_named(trial, question, message):
    with pytest.raises(ficpy.FocusError, match=message):
        ficpy.fic("y ~ d + (g)", trial, question, family="binomial")


def test_absolute_loss_is_the_mean_of_a_folded_normal():
    data = linear_data()
    call = ("y ~ (.)", data, focus.prediction(data.head(1)))
    table = ficpy.fic(*call, loss="absolute").tidy()
    expected = stats.foldnorm.mean(
        abs(table["bias"]) / table["std_error"], scale=table["std_error"]
    )
    assert_allclose(table["loss"], expected)
    assert table["loss"].is_monotonic_increasing
    assert_allclose(np.sort(table["rmse"]), ficpy.fic(*call).tidy()["rmse"])


def test_error_rate_is_the_chance_of_the_wrong_sign(trial):
    X = np.c_[np.ones(400), trial[["d", "z1", "z2"]]]
    wide, x = glm(trial["y"], X, "binomial", "logit"), X[4]
    J, eta = np.linalg.inv(wide.cov_params()), x @ wide.params
    result = ficpy.fic(
        "y ~ (d + z1 + z2)",
        trial,
        focus.prediction(trial.iloc[[4]]),
        family="binomial",
        loss="error_rate",
    )
    for row in result.tidy().itertuples():
        kept = [0, *(["", "d", "z1", "z2"].index(term) for term in row.terms)]
        a = np.linalg.solve(J[np.ix_(kept, kept)], x[kept])
        expected = stats.norm.cdf(
            -np.sign(eta) * (a @ J[kept] @ wide.params) / np.sqrt(a @ x[kept])
        )
        assert row.loss == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ficpy.OptionError, match="error_rate"):
        result.refocus("d")


def test_bootstrap_frequency_of_a_two_way_choice():
    """With one optional term, the narrow model wins when its squared z-statistic is under 2."""
    data = linear_data(q=4)
    z = glm(data["y"], np.c_[np.ones(80), data[["z1", "z2"]]]).tvalues[2]
    result = ficpy.fic("y ~ z1 + (z2)", data, "z1")
    table = result.bootstrap(600, rng=1).set_index("terms")["frequency"].to_dict()
    assert table[()] == pytest.approx(stats.ncx2.cdf(2, 1, z**2), abs=0.06)
    assert sum(table.values()) == pytest.approx(1)


def test_bootstrap_and_near_ties_with_more_columns_than_rows():
    data = linear_data(n=40, q=60, signal=3)
    result = ficpy.fic("y ~ (.)", data, focus.pooled(focus.prediction(data)))
    assert result.bootstrap(10)["terms"][0] == ("z1", "z2", "z3")
    assert "Near-ties" in ficpy.fic("y ~ z1 + (.)", linear_data(signal=0), "Intercept").summary()
