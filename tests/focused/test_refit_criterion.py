import numpy as np
import pandas as pd
import pytest
from brute_force import correlated, glm, linear_data
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.optimize import fsolve

import ficpy
from ficpy import focus


def counts(n=200, q=4):
    rng = np.random.default_rng(0)
    data = correlated(rng, n, q)
    return data.assign(y=rng.poisson(np.exp(0.5 * data["z1"] + 0.3 * data["z3"])))


@pytest.mark.parametrize("search", ["exhaustive", "forward"])
def test_it_is_the_default_where_nothing_curves(search):
    data = linear_data(1, n=150, q=6)
    call = ("y ~ z1 + (.)", data, [focus.prediction(data.head(3)), "z1 - z4"])
    refit = ficpy.fic(*call, criterion="refit", search=search).tidy()
    same = refit.merge(ficpy.fic(*call).tidy(), on=["focus", "terms"])
    assert len(same) == len(refit)
    for name in ("estimate", "bias", "std_error", "rmse"):
        assert_allclose(same[f"{name}_x"], same[f"{name}_y"], rtol=1e-6, atol=1e-8)


def test_a_poisson_mean_against_separate_fits():
    data = counts()
    X = pd.concat([pd.Series(1.0, data.index, name="one"), data.drop(columns="y")], axis=1)
    wide = glm(data["y"], X, "poisson", "log")
    information = np.linalg.inv(wide.cov_params())
    result = ficpy.fic(
        "y ~ z1 + (.)", data, focus.prediction(data.head(2)), family="poisson", criterion="refit"
    )

    def adjusted_score(b):
        mean = np.exp(X.to_numpy() @ b)
        leverage = np.sum(np.linalg.qr(X.mul(np.sqrt(mean), axis=0)).Q ** 2, axis=1)
        return (data["y"] + leverage / 2 - mean) @ X

    firth = fsolve(adjusted_score, wide.params)

    def log_variance(x, kept):
        return x[kept] @ np.linalg.solve(information[np.ix_(kept, kept)], x[kept])

    for row in result.tidy().itertuples():
        kept, x = X.columns.isin(["one", "z1", *row.terms]), X.to_numpy()[row.focus]
        own = np.exp(x[kept] @ glm(data["y"], X.loc[:, kept], "poisson", "log").params)
        full = np.exp(x @ wide.params)
        v, v_wide, gap = log_variance(x, kept), log_variance(x, kept | True), own - full
        wide_bias = full * v_wide / 2 + full - np.exp(x @ firth)
        mse = gap**2 + 2 * own * full * v - full**2 * v_wide + 2 * gap * wide_bias
        assert_allclose(row.rmse**2, max(mse, full**2 * v), rtol=1e-5)
        assert row.bias * gap >= 0
    assert "refitted bias" in " ".join(result.summary().split())
    assert result.bootstrap(5)["frequency"].sum() == pytest.approx(2)


def test_it_tracks_the_true_error_of_a_biased_hazard_ratio():
    rng, beta, rows = np.random.default_rng(1), np.array([0.5, 0.6]), []
    at = pd.DataFrame({"x": [1.0], "z": [1.5]})
    for _ in range(150):
        data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "z"])
        data = data.assign(t=rng.exponential(np.exp(-data @ beta)), e=1)
        call = ("Surv(t, e) ~ x + (z)", data, focus.hazard_ratio(at, 0 * at))
        first, refit = (
            ficpy.fic(*call, family="cox", criterion=name).tidy().iloc[-1]
            for name in ("fic", "refit")
        )
        assert first["terms"] == refit["terms"] == ()
        rows.append([first["rmse"], refit["rmse"], refit["estimate"] - np.exp(at @ beta).item()])
    first, refit, actual = np.mean(np.square(rows), axis=0)
    assert refit / actual == pytest.approx(1, abs=0.15)
    assert first / actual > 2


def test_compare_and_the_report_keep_the_criterion(tmp_path):
    data = counts()
    call = ("y ~ z1 + (.)", data, focus.prediction(data.head(30)))
    options = {"family": "poisson", "criterion": "refit"}
    result = ficpy.fic(*call, **options)
    assert (
        result.best["terms"].tolist() != ficpy.fic(*call, family="poisson").best["terms"].tolist()
    )
    compared = ficpy.compare(*call, methods=["fic"], **options).tidy()
    assert_allclose(compared["estimate"], result.best["estimate"])
    assert_frame_equal(result.average().tidy(), ficpy.fic(*call, family="poisson").average().tidy())
    page = result.refocus("z1").report(tmp_path / "refit.html").read_text()
    assert "criterion=" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "ensemble"}, "against the wide model"),
        ({"cov_type": "robust"}, "no sandwich form"),
        ({"loss": "absolute"}, "squared loss only"),
        ({"search": "branch_and_bound"}, "only for the default criterion"),
        ({"focus": focus.pooled(["z1", "z2"])}, "ranks single points"),
        ({"data": linear_data(n=20, q=30)}, "Drop criterion='refit'"),
    ],
)
def test_what_it_cannot_do_is_refused(options, message):
    call = {"formula": "y ~ (.)", "data": linear_data(n=100, q=4), "focus": "z1"}
    with pytest.raises(ficpy.FicpyError, match=message):
        ficpy.fic(**call | options, criterion="refit")
