import pickle

import numpy as np
import pandas as pd
import pytest
from brute_force import glm, linear_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ficpy
from ficpy import focus


@pytest.fixture(scope="module")
def data():
    frame = linear_data(q=4, signal=1).rename(columns={"z4": "dose mg"})
    return frame.assign(
        g=np.resize(["a", "b-2", "c"], len(frame)), flag=np.resize(["no", "yes"], 80)
    )


@pytest.fixture(scope="module")
def result(data):
    return ficpy.fic("y ~ z1 + z2 + (.)", data, "z1", top=None)


def wide_row(result):
    table = result.tidy()
    return table.loc[table["terms"].map(len).idxmax()]


def wide_fit(data):
    X = pd.get_dummies(data.drop(columns="y"), drop_first=True, dtype=float).assign(one=1.0)
    return glm(data["y"], X)


@pytest.mark.parametrize(
    ("text", "weights", "constant"),
    [
        ("z1 - z2", {"z1": 1, "z2": -1}, 0),
        ("(z1 + 3*z3) / 2 - 1", {"z1": 0.5, "z3": 1.5}, -1),
        ("dose mg", {"dose mg": 1}, 0),
        ("-`dose mg` * 1e1", {"dose mg": -10}, 0),
        ("g[T.c]-g[T.b-2]", {"g_c": 1, "g_b-2": -1}, 0),
        ("flag", {"flag_yes": 1}, 0),
        ("Intercept + flag", {"one": 1, "flag_yes": 1}, 0),
    ],
)
def test_contrasts(data, result, text, weights, constant):
    fit, row = wide_fit(data), wide_row(result.refocus(text))
    c = pd.Series(weights).reindex(fit.params.index, fill_value=0)
    assert row["focus"] == text
    assert_allclose(
        [row.estimate, row.std_error],
        [c @ fit.params + constant, np.sqrt(c @ fit.cov_params() @ c)],
    )


def test_a_factor_gives_one_point_for_each_level(result):
    assert result.refocus("g").best["focus"].tolist() == ["g[T.b-2]", "g[T.c]"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("z11", "Did you mean 'z1'"),
        ("z1 * z2", "not linear"),
        ("z1 - z1", "constant"),
        ("z1 / 0", "not finite"),
        ("g + z1", "must name one"),
        ("print('ran')", "not a coefficient"),
        ("(" * 2000 + "z1" + ")" * 2000, "not a coefficient"),
        (3, "not a focus"),
        ([], "not a focus"),
        (focus.function(lambda b: b["zz1"]), "Did you mean 'z1'"),
        (focus.function(lambda b: "text"), "real numbers"),
        (focus.pooled(["z1", "z2"], [1, -1]), "none negative"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_foci_are_named(result, bad, message):
    with pytest.raises(ficpy.FocusError, match=message):
        result.refocus(bad)


@given(
    st.lists(st.sampled_from([*"+-*/()`[].,0 2e\n\0", "z1", "z2", "g", "T", "1e999"]), max_size=9)
)
def test_any_contrast_text_works_or_raises_our_error(result, pieces):
    try:
        table = result.refocus("".join(pieces)).tidy()
    except ficpy.FicpyError as error:
        assert str(error)  # noqa: PT017
    else:
        assert np.isfinite(table["rmse"]).all()


@pytest.mark.parametrize("exact", [False, True])
def test_a_ratio_has_the_delta_method_error(data, result, exact):
    def gradient(b):
        return {"z1": 1 / b["z2"], "z2": -b["z1"] / b["z2"] ** 2}

    ratio = focus.function(lambda b: b["z1"] / b["z2"], gradient if exact else None)
    fit, row = wide_fit(data), wide_row(result.refocus(ratio))
    g = pd.Series(gradient(fit.params)).reindex(fit.params.index, fill_value=0)
    expected = [fit.params["z1"] / fit.params["z2"], np.sqrt(g @ fit.cov_params() @ g)]
    assert_allclose([row.estimate, row.std_error], expected, rtol=1e-7)


def test_a_function_may_return_several_named_values(result):
    both = result.refocus(focus.function(lambda b: {"z1": b["z1"], "z3": b["z3"]}))
    assert_frame_equal(both.average().tidy(), result.refocus(["z1", "z3"]).average().tidy())


def test_results_with_lambdas_can_be_pickled(data):
    result = ficpy.fic(
        "y ~ z1 + (half(z2) + C(g) + bs(z3, df=4))",
        data,
        focus.function(lambda b: np.exp(b["z1"])),
        context={"half": lambda x: x / 2},
    )
    restored = pickle.loads(pickle.dumps(result))
    assert_frame_equal(restored.tidy(), result.tidy())
    average = pickle.loads(pickle.dumps(result.average("fic")))
    assert_allclose(average.predict(data.head(2)), result.average("fic").predict(data.head(2)))
    assert pickle.loads(pickle.dumps(result.summary())) == result.summary()


def test_rows_are_labelled_by_their_index_and_copied(data, result):
    rows = data.head(2).set_axis(["first", "second"]).copy()
    question = focus.prediction(rows)
    expected = result.refocus(question).tidy()
    rows.loc[:, "z1"] = 99.0
    assert expected["focus"].unique().tolist() == ["first", "second"]
    assert_frame_equal(result.refocus(question).tidy(), expected)


def test_a_row_may_be_a_series_or_a_dict(data, result):
    expected = result.refocus(focus.prediction(data.head(1))).tidy()
    for row in (data.iloc[0], data.iloc[0].to_dict()):
        assert_frame_equal(result.refocus(focus.prediction(row)).tidy(), expected)


def test_link_scale_is_the_logit_of_the_probability(data):
    foci = {s: focus.prediction(data.head(1), scale=s) for s in ("response", "link")}
    result = ficpy.fic("I(y > 0) ~ (z1 + z2)", data, foci, family="binomial")
    table = result.average().tidy().set_index("focus").drop(columns="rmse")
    assert_allclose(1 / (1 + np.exp(-table.loc["link"])), table.loc["response"])


def test_datagrid_crosses_values_and_fills_the_rest():
    data = pd.DataFrame(
        {"a": [1.5, 2.5, np.nan, 5.0], "b": [0, 1, 1, 1], "g": list("xyyz"), "h": list("pppq")}
    )
    grid = ficpy.datagrid(data, g=["x", "z"], h="q")
    assert grid.index.tolist() == ["g=x, h=q", "g=z, h=q"]
    assert grid.to_numpy().tolist() == [[3.0, 1.0, "x", "q"], [3.0, 1.0, "z", "q"]]
    assert ficpy.datagrid(data)["g"].item() == "y"
    with pytest.raises(ficpy.DataError, match="Did you mean 'a'"):
        ficpy.datagrid(data, aa=1)


def test_a_row_past_the_range_of_a_spline_is_a_focus_error():
    data = linear_data(q=3)
    with pytest.raises(ficpy.FocusError, match="focus rows do not fit"):
        ficpy.fic("y ~ bs(z1, df=4) + (z2)", data, focus.prediction({"z1": 50.0, "z2": 0.0}))
