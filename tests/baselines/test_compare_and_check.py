import os
import subprocess
import sys

import numpy as np
import pytest
from brute_force import glm, linear_data
from numpy.testing import assert_allclose

import ficpy
import ficpy_r_bridge as bridge
from ficpy import focus
from ficpy._options import seed_from
from ficpy.baselines import r_checks
from ficpy.risk import transductive


def test_compare_repeats_each_methods_own_call():
    data = linear_data()
    rows, formula = data.head(2), "y ~ z1 + (.)"
    result = ficpy.fic(formula, data, focus.prediction(rows))
    table = ficpy.compare(formula, data, focus.prediction(rows)).tidy()
    X = np.c_[np.ones(80), data.iloc[:, :6]]
    expected = {
        "fic": result.best["estimate"],
        "adaptive": result.average().tidy()["estimate"],
        "smoothed_fic": result.average("fic").tidy()["estimate"],
        "aic": result.average("aic").tidy()["estimate"],
        "bic": result.average("bic").tidy()["estimate"],
        "narrow": glm(data["y"], X[:, :2]).mu[:2],
        "wide": glm(data["y"], X).mu[:2],
        **{
            name: ficpy.penalized(formula, data, penalty=name).predict(rows)
            for name in ("lasso", "scad")
        },
    }
    assert set(table["method"]) == set(expected)
    for method, found in table.groupby("method"):
        assert_allclose(found["estimate"], expected[method], rtol=1e-8)
        assert found["conf_low"].isna().all() == (method in ("narrow", "lasso", "scad"))


def test_compare_says_why_a_method_cannot_run():
    result = ficpy.compare(
        "y ~ (.)", linear_data(n=30, q=50), "z1", methods={"all": "wide", "own": lambda *_: 3}
    )
    table = result.tidy().set_index("method")
    assert np.isnan(table.loc["all", "estimate"])
    assert table.loc["own", "estimate"] == 3
    assert "Not run: all. The wide model has 51 coefficients" in result.summary()


@pytest.mark.r("glmnet")
def test_compare_with_the_r_engine():
    native, r = (
        ficpy.compare("y ~ (.)", linear_data(), "z1", methods="lasso", engine=engine).tidy()
        for engine in ("native", "r")
    )
    assert_allclose(r["estimate"], native["estimate"], atol=1e-6)


@pytest.mark.r("glmnet")
@pytest.mark.parametrize(
    ("family", "q"), [("gaussian", 6), ("gaussian", 150), ("binomial", 6), ("poisson", 6)]
)
def test_cross_check_agrees_wherever_r_has_the_package(family, q):
    data = linear_data(q=q).assign(g=np.resize(list("abc"), 80), z2=lambda d: d["z2"] + 1e6)
    data["y"] = {
        "gaussian": data["y"],
        "binomial": data["y"] > 0,
        "poisson": abs(data["y"]) // 0.3,
    }[family]
    table, status = ficpy.cross_check("y ~ z1 + (.)", data, family=family).tidy(), bridge.status()
    assert table["r_package"].tolist() == ["stats", "glmnet", "SIS", "SIS", "fic"]
    for row in table.itertuples():
        is_missing = row.r_package != "stats" and status.problem(row.r_package)
        assert row.status == ("unavailable" if is_missing else "agree"), row


@pytest.mark.r("glmnet")
def test_cross_check_notices_a_wrong_solver(monkeypatch):
    right = r_checks.shrinkage.fit_path
    monkeypatch.setattr(
        r_checks.shrinkage, "fit_path", lambda *args, lambdas: right(*args, lambdas=lambdas * 1.01)
    )
    table = ficpy.cross_check("y ~ (.)", linear_data()).tidy().set_index("method")
    assert table["status"][["wide_fit", "lasso"]].tolist() == ["agree", "differ"]


def test_without_r_nothing_passes_and_nothing_is_substituted(tmp_path):
    code = """
import ficpy
call = "wt82_71 ~ (age + sex)", ficpy.datasets.load("nhefs")
print(set(ficpy.cross_check(*call).tidy()["status"]))
try:
    ficpy.compare(*call, "age", methods="lasso", engine="r")
except ficpy.REngineError:
    print("refused")
"""
    environment = os.environ | {"R_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.split() == ["{'unavailable'}", "refused"]


@pytest.mark.r("glmnet", "survival")
def test_cox_models_against_r():
    data = ficpy.datasets.load("gbsg2").head(200)
    call, options = ("Surv(time, cens) ~ horTh + (.)", data), {"family": "cox", "ties": "breslow"}
    table = ficpy.cross_check(*call, **options).tidy()
    assert table["status"].tolist() == ["agree"] * 2 + ["unavailable"] * 3
    native, r = (
        ficpy.penalized(*call, lambdas=[0.1, 0.03, 0.01], engine=engine, **options)
        for engine in ("native", "r")
    )
    assert r.lambda_ == native.lambda_
    assert_allclose(r.predict(data), native.predict(data), rtol=1e-5)


def test_transductive_methods_get_the_design_without_its_intercept():
    data, methods = linear_data(), ["local_transductive", "regularised_transductive"]
    table = ficpy.compare("y ~ (.)", data, focus.prediction(data.head(3)), methods=methods).tidy()
    X, seed = data.drop(columns="y").to_numpy(), seed_from(None)
    for name, found in table.groupby("method"):
        expected = getattr(transductive, name)(X, data["y"].to_numpy(), X[:3], rng=seed)
        assert_allclose(found["estimate"], expected)
    assert (
        "only predictions"
        in ficpy.compare("y ~ (.)", data, "z1", methods=methods).tidy()["note"][0]
    )
