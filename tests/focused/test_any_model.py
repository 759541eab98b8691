import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from brute_force import linear_data
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.tsa.ar_model import AutoReg

import ficpy
from ficpy import focus


def test_a_linear_fit_gives_the_formula_calls_table():
    data = linear_data(q=4)
    fit = smf.ols("y ~ z2 + z1 + z3 + z4", data).fit()
    found = ficpy.fic_from_model(fit, "z1 - z3", optional=["z2", "z3", "z4"])
    expected = ficpy.fic("y ~ z1 + (z2 + z3 + z4)", data, "z1 - z3")
    assert_frame_equal(found.tidy(), expected.tidy(), atol=1e-7)
    assert found.average("fic").tidy()["estimate"].item() == pytest.approx(
        expected.average("fic").tidy()["estimate"].item()
    )
    assert "80 observations" in found.summary()


def test_null_values_shift_the_narrow_model():
    data = linear_data(q=3)
    fit = smf.ols("y ~ z1 + z2 + z3", data).fit()
    found = ficpy.fic_from_estimates(
        fit.params,
        fit.cov_params().iloc[::-1, ::-1],
        "z1",
        optional={"z2": "z2", "z3": ["z3"]},
        gamma0={"z3": 1},
        n_obs=80,
    )
    expected = ficpy.fic("y ~ z1 + offset(z3) + (z2 + z3)", data, "z1")
    assert_frame_equal(found.tidy(), expected.tidy(), atol=1e-7)


def test_the_order_of_an_autoregression_for_a_forecast():
    rng, series = np.random.default_rng(0), np.zeros(400)
    for t in range(2, 400):
        series[t] = 0.5 * series[t - 1] + 0.35 * series[t - 2] + rng.normal()
    fit = AutoReg(pd.Series(series, name="y"), 5).fit()

    def forecast(b):
        recent = list(series[-5:])
        for _ in range(3):
            recent.append(b["const"] + b.iloc[1:] @ recent[:-6:-1])
        return recent[-1]

    lags = [f"y.L{lag}" for lag in range(2, 6)]
    table = ficpy.fic_from_model(fit, focus.function(forecast), optional=lags, nested=True).tidy()
    by_order = table.set_index("terms")["estimate"].to_dict()
    assert set(by_order) == {tuple(lags[:order]) for order in range(5)}
    for order in (2, 5):
        refit = AutoReg(series, order, hold_back=5).fit()
        assert by_order[tuple(lags[: order - 1])] == pytest.approx(refit.forecast(3)[-1])


def test_a_weibull_shape_from_lifelines():
    lifelines = pytest.importorskip("lifelines")
    data = ficpy.datasets.load("gbsg2")
    fit = lifelines.WeibullFitter().fit(data["time"], data["cens"])
    alive = focus.function(lambda b: np.exp(-((1000 / b["lambda_"]) ** b["rho_"])))
    table = ficpy.fic_from_model(fit, alive, optional="rho_", gamma0=1).tidy().set_index("terms")
    exponential = np.exp(-1000 * data["cens"].sum() / data["time"].sum())
    estimates = table["estimate"].to_dict()
    assert estimates["rho_",] == pytest.approx(fit.predict(1000))
    # The exponential model is far off here, so one step closes most of the gap, not all of it.
    assert abs(estimates[()] - exponential) < abs(fit.predict(1000) - exponential) / 2


@pytest.mark.r
def test_an_r_model():
    import ficpy_r_bridge

    ficpy_r_bridge.glm_fit(np.ones((3, 1)), [1.0, 2, 4])  # Starts R with the bridge's checks.
    from rpy2 import robjects

    model = robjects.r("lm(dist ~ speed + I(speed^2), cars)")
    table = ficpy.fic_from_model(model, "speed", optional="I(speed^2)").tidy()
    slopes = [
        robjects.r(f"coef(lm(dist ~ speed{more}, cars))")[1] for more in ("", " + I(speed^2)")
    ]
    assert_allclose(table.sort_values("std_error")["estimate"], slopes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optional": ["bb"]}, "Did you mean 'b'"),
        ({"covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"covariance": [1, 1]}, "shape"),
        ({"estimates": [1, 2]}, "names"),
        ({"gamma0": {"a": 1}}, "not optional"),
        ({"focus": focus.prediction({"a": 1, "b": 1})}, "focus.function"),
    ],
)
def test_mistakes_are_named(change, message):
    call = {"estimates": {"a": 1, "b": 2}, "covariance": np.eye(2), "focus": "a", "optional": ["b"]}
    with pytest.raises(ficpy.FicpyError, match=message):
        ficpy.fic_from_estimates(**(call | change), n_obs=50)
