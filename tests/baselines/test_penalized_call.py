import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from brute_force import glm, linear_data
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import ficpy
from ficpy import focus
from ficpy.shrinkage import PENALTIES


def mixed(family="gaussian", n=120):
    rng, data = np.random.default_rng(0), linear_data(n=n, signal=0.6)
    y = {
        "gaussian": data["y"],
        "binomial": data["y"] > 0,
        "poisson": rng.poisson(np.exp(data["y"] / 3)),
    }
    return data.assign(y=y[family], g=rng.choice(list("abc"), n), w=rng.uniform(1, 2, n))


@pytest.mark.parametrize(
    ("file", "case", "penalty"),
    [
        ("ncvreg_paths", "prostate_protected_SCAD", "scad"),
        ("glmnet_paths", "prostate_lasso", "lasso"),
    ],
)
def test_recorded_paths_through_the_formula(shared_reference, shared_data, file, case, penalty):
    recorded = shared_reference(file)["cases"][case]
    formula = " + ".join(["lpsa ~ (.)", *recorded["protected_terms"][1:]])
    lambdas = [step["lambda"] for step in recorded["path"]]
    fit = ficpy.penalized(formula, shared_data("prostate.csv"), penalty=penalty, lambdas=lambdas)
    expected = pd.DataFrame(
        [{"Intercept": s["intercept"], **dict(s["coef"])} for s in recorded["path"]]
    )
    assert fit.path.index.tolist() == lambdas
    assert_allclose(fit.path, expected.reindex(columns=fit.path.columns).fillna(0), atol=1e-6)


def test_lambda_minimises_the_error_of_explicit_refits():
    data, lambdas = mixed().assign(fold=np.resize(list("uvw"), 120)), [0.3, 0.1, 0.03, 0.003]
    data.loc[0, "z2"] = np.nan
    fit = ficpy.penalized("y ~ z1 + (.)", data, folds="fold", lambdas=lambdas)
    data, errors = data.dropna(), np.zeros(4)
    for label, held in data.groupby("fold"):
        for i, level in enumerate(lambdas):
            part = ficpy.penalized(
                "y ~ z1 + (. - fold)", data[data["fold"] != label], lambdas=level
            )
            errors[i] += np.sum((part.predict(held) - held["y"]) ** 2) / len(data)
    assert_allclose(fit.tidy()["cv_error"], errors, rtol=1e-6)
    assert fit.lambda_ == lambdas[np.argmin(errors)]
    assert_series_equal(fit.params, fit.path.loc[fit.lambda_], check_names=False)
    assert "1 row dropped" in fit.summary()


@pytest.mark.parametrize("penalty", PENALTIES)
def test_protected_terms_are_never_penalised(penalty):
    data = mixed()
    fit = pickle.loads(pickle.dumps(ficpy.penalized("y ~ z1 + (.)", data, penalty=penalty)))
    residuals = data["y"] - fit.predict(data)
    assert_allclose([residuals.mean(), residuals @ data["z1"]], 0, atol=1e-5)
    assert {"z2", "z3"} <= set(fit.terms)


def test_no_penalty_is_the_glm_with_its_offset_and_weights():
    data = mixed("poisson")
    fit = ficpy.penalized(
        "y ~ offset(z6) + (z1 + z2)", data, family="poisson", weights="w", lambdas=0
    )
    X = np.c_[np.ones(120), data[["z1", "z2"]]]
    expected = glm(
        data["y"], X, "poisson", "log", offset=data["z6"].to_numpy(), var_weights=data["w"]
    )
    assert_allclose(fit.params, expected.params, rtol=1e-6)
    assert_allclose(fit.predict(data), expected.mu, rtol=1e-6)


def test_a_factor_is_one_group_and_factors_scale_lambda():
    path = ficpy.penalized("y ~ (.)", mixed(), penalty="group_lasso").path
    assert ((path["g[T.b]"] == 0) == (path["g[T.c]"] == 0)).all()
    free = ficpy.penalized("y ~ (.)", mixed(), penalty_factors={"z1": 0}, lambdas=0.1).params
    assert_series_equal(
        free.sort_index(), ficpy.penalized("y ~ z1 + (.)", mixed(), lambdas=0.1).params.sort_index()
    )


@pytest.mark.parametrize("tune", ["cv", "cv_1se", "bic", "ebic"])
def test_units_do_not_change_the_choice(tune):
    data = mixed()
    changed = data.assign(y=data["y"] * 1e4, z2=data["z2"] * 1e-9, z3=data["z3"] + 1e6)
    first, second = (ficpy.penalized("y ~ (.)", frame, tune=tune) for frame in (data, changed))
    assert_allclose(second.predict(changed), first.predict(data) * 1e4, rtol=1e-5, atol=0.1)


@pytest.mark.parametrize("call", [ficpy.penalized, ficpy.screen])
def test_awkward_columns_get_the_shared_treatment(call):
    data = mixed("binomial")
    with pytest.warns(ficpy.FicpyWarning) as caught:
        fit = call("y ~ (.)", data.assign(one=1e9, twin=2 * data["z1"]), family="binomial")
    assert [str(w.message)[-20:] for w in caught] == [
        " as constant: 'one'.",
        " 'twin' (with 'z1').",
    ]
    assert fit.terms == call("y ~ (.)", data, family="binomial").terms
    with pytest.raises(ficpy.NotIdentifiedError, match="separation: 'g'"):
        call("y ~ g + (.)", data.assign(y=data["y"] & (data["g"] != "b")), family="binomial")


def test_too_few_events_for_the_folds():
    data = mixed(n=30).assign(y=np.arange(30) < 2)
    with pytest.raises(ficpy.DataError, match="2 events"):
        ficpy.penalized("y ~ (z1 + z2)", data, family="binomial")


@pytest.mark.skipif(os.name != "posix", reason="uses /dev/null as a folder that cannot be made")
def test_an_install_where_nothing_can_be_cached(tmp_path):
    """A file in place of each __pycache__ stops even root from writing there."""
    package = Path(ficpy.__file__).parent
    shutil.copytree(package, tmp_path / "ficpy", ignore=shutil.ignore_patterns("__pycache__"))
    for module in tmp_path.glob("**/__init__.py"):
        (module.parent / "__pycache__").touch()
    code = (
        "import ficpy; from ficpy.core.subset_solver import solve_subsets as s; import numpy as n;"
        "print(ficpy.__file__, s(n.eye(1) * 2, n.ones((1, 1)), n.ones((1, 1), bool))[0].item())"
    )
    nowhere = {"HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null", "NUMBA_CACHE_DIR": ""}
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | nowhere, text=True
    )
    where, value = output.rsplit(maxsplit=1)
    assert where.startswith(str(tmp_path.resolve()))
    assert float(value) == pytest.approx(0.5)


def test_screening_ranks_by_partial_correlation():
    data = linear_data(n=50, q=200, signal=1)
    left = (
        data
        - np.c_[np.ones(50), data["z1"]] @ np.linalg.lstsq(np.c_[np.ones(50), data["z1"]], data)[0]
    )
    expected = left.drop(columns=["y", "z1"]).corrwith(left["y"]).abs().nlargest(12).index
    result = ficpy.screen("y ~ z1 + (.)", data)
    assert result.terms == tuple(expected)
    assert result.tidy().query("kept")["term"].tolist() == list(expected)


@pytest.mark.parametrize("screen", [True, "isis", 5, "result"])
def test_a_screen_narrows_the_ranking_but_not_the_interval(screen):
    data = linear_data(n=50, q=200, signal=1)
    passed = ficpy.screen(
        "y ~ (.)", data, iterate=screen == "isis", size=5 if screen == 5 else None
    )
    call = ("y ~ (.)", data, focus.prediction(data.head(1)))
    result = ficpy.fic(*call, screen=passed if screen == "result" else screen)
    assert result.proven
    assert set().union(*result.tidy()["terms"]) <= set(passed.terms)
    assert_frame_equal(result.average().tidy(), ficpy.fic(*call).average().tidy())


def test_subset_weights_run_over_the_screened_terms():
    data = linear_data(n=50, q=200, signal=1)
    question, passed = focus.prediction(data.head(1)), ficpy.screen("y ~ (.)", data, size=4).terms
    screened = ficpy.fic("y ~ (.)", data, question, screen=4)
    alone = ficpy.fic(f"y ~ ({' + '.join(passed)})", data, question).average("bic").tidy()
    found = screened.average("bic").tidy()
    assert found["estimate"].item() == pytest.approx(alone["estimate"].item())
    assert found["conf_low"].item() == screened.average().tidy()["conf_low"].item()
    assert screened.average("fic").importance.drop(list(passed)).eq(0).all()


@pytest.mark.r("glmnet")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "ridge"])
def test_glmnet_engine_agrees(family, penalty):
    native, r = (
        ficpy.penalized(
            "y ~ z1 + offset(z6) + (.)",
            mixed(family),
            family=family,
            penalty=penalty,
            weights="w",
            engine=engine,
        )
        for engine in ("native", "r")
    )
    assert type(r) is type(native)
    assert r.lambda_ == native.lambda_
    assert_allclose(r.path, native.path, atol=1e-6)
    assert_allclose(r.tidy()["cv_error"], native.tidy()["cv_error"], rtol=1e-6)


@pytest.mark.r("glmnet")
def test_glmnet_engine_with_one_penalised_column():
    native, r = (ficpy.penalized("y ~ (z1)", mixed(), engine=e) for e in ("native", "r"))
    assert_allclose(r.params, native.params, atol=1e-6)


@pytest.mark.r("ncvreg")
def test_ncvreg_engine_agrees():
    native, r = (
        ficpy.penalized("y ~ z1 + (.)", mixed(), penalty="scad", engine=e) for e in ("native", "r")
    )
    assert r.lambda_ == native.lambda_
    assert_allclose(r.path, native.path, atol=1e-6)


@pytest.mark.r("SIS")
def test_sis_engine_agrees():
    data = linear_data(n=60, q=200, signal=2)
    assert ficpy.screen("y ~ (.)", data, engine="r").terms == ficpy.screen("y ~ (.)", data).terms
    assert {"z1", "z2", "z3"} <= set(ficpy.screen("y ~ (.)", data, engine="r", iterate=True).terms)


@pytest.mark.parametrize(
    "options",
    [{"penalty": "dantzig", "engine": "r"}, {"family": "gamma"}, {"tune": "aic"}, {"engine": "R"},
     {"penalty_factors": {"x": 1}}, {"penalty": "scad", "engine": "r", "weights": "w"}],
    ids=str,
)  # fmt: skip
def test_bad_options(options):
    with pytest.raises(ficpy.OptionError):
        ficpy.penalized("y ~ (z1 + z2)", mixed(), **options)
