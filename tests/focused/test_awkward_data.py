import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from brute_force import glm, linear_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ficpy
from ficpy import focus

FORMULA = "y ~ z1 + (z2 + z3 + k + g + flag + k:m + m)"


def clean_data():
    rng = np.random.default_rng(1)
    data = linear_data(n=90, q=3).round(3).astype("float32").astype(float)
    counts = {name: rng.integers(60, 110, 90).astype(float) for name in "km"}
    return data.assign(**counts, g=rng.choice(list("abc"), 90), flag=rng.integers(0, 2, 90) * 1.0)


def assert_same(found, expected, rtol=1e-7):
    assert_frame_equal(found.tidy(), expected.tidy(), rtol=rtol, atol=rtol)
    assert_frame_equal(found.average().tidy(), expected.average().tidy(), rtol=rtol)


def run(data, formula=FORMULA, rows=None, **options):
    rows = data.head(2) if rows is None else rows
    return ficpy.fic(formula, data, focus.prediction(rows), **options)


CONVERSIONS = {
    "object": lambda d: d.astype(object),
    "string": lambda d: d.astype({"g": "string"}),
    "category": lambda d: d.assign(g=pd.Categorical(d["g"], ["unused", "a", "b", "c"], True)),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "dictionary": lambda d: d.astype({"g": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}),
    "small": lambda d: d.astype({"k": "int8", "m": "int8", "z2": "float32", "flag": bool}),
    "decimal": lambda d: d.assign(z2=d["z2"].map(decimal.Decimal)),
    "strided": lambda d: d.loc[np.repeat(d.index, 2)].iloc[::2],
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).cast(
        {"g": pl.Categorical, "flag": pl.Boolean}
    ),
    "polars enum": lambda d: pl.from_pandas(d).cast({"g": pl.Enum(["a", "b", "c"])}),
    "dates beside": lambda d: d.assign(day=pd.date_range("2020", periods=90), note=None),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_dtypes_do_not_matter_and_data_are_untouched(convert):
    data = convert(clean_data())
    assert_same(run(data), run(clean_data()))
    assert data.equals(convert(clean_data()))


def test_wide_frames_with_mixed_dtypes_and_gaps():
    data = linear_data(n=30, q=300).assign(g=np.resize(["a", "b"], 30))
    messy = data.astype({"z5": "Float64", "z9": object})
    messy.loc[29, "z5"] = pd.NA
    assert_same(run(messy, "y ~ (.)"), run(data.head(29), "y ~ (.)"))


@given(st.integers(0, 10**6), st.sampled_from(["gaussian", "binomial"]))
def test_order_units_and_shifts_do_not_matter(seed, family):
    rng, data = np.random.default_rng(seed), clean_data()
    if family == "binomial":
        data["y"] = data["y"] > 0
    changed = data.iloc[:, rng.permutation(data.shape[1])].copy()
    for name in ("z1", "z2", "z3", "k", "m"):
        changed[name] = (changed[name] + rng.normal(0, 100)) * rng.choice([-1e6, 1e-6, 3])
    found = run(changed.sample(frac=1, random_state=seed), rows=changed.head(2), family=family)
    assert_same(found, run(data, family=family), rtol=1e-6)


def test_a_mean_of_a_billion():
    data = clean_data()
    shifted = data.assign(**{name: data[name] + 1e9 for name in ("z1", "z2", "k")})
    assert_same(run(shifted, top=5), run(data, top=5), rtol=2e-4)


def test_missing_cells_drop_one_set_of_rows_by_position():
    data = clean_data().set_axis(np.resize([0, 1, 2], 90))
    holes = data.assign(unused=np.nan)
    for row, name in [(5, "z2"), (6, "g"), (7, "y"), (8, "z3"), (8, "z2")]:
        holes.iloc[row, holes.columns.get_loc(name)] = None
    formula = "y ~ z1 + (z2 + center(z3) + g)"
    result = run(holes, formula)
    assert result.n_obs == 86
    assert "4 rows dropped for missing values in 'z2', 'g'" in result.summary()
    assert_same(result, run(data.iloc[np.r_[0:5, 9:90]], formula))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"{i},5" for i in range(90)], "numbers as text, such as '0,5'"),
        (["12 ", "3", "7"] * 30, "numbers as text, such as '12 '"),
        (["n/a"] + ["0", "1"] * 44 + ["1"], "numbers as text, such as 'n/a'"),
        ([f"id{i}" for i in range(90)], "identifier"),
        (pd.date_range("2020", periods=90), "dates"),
        (["a", "a ", "b"] * 30, "only in spaces"),
        (["n/a"] + [1.5] * 89, "neither all real numbers nor all text"),
        ([1.0] * 89 + [np.inf], "is inf in row 89"),
        (np.nan, "missing values in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_doubtful_columns_are_named(column, message):
    with pytest.raises(ficpy.DataError, match=message) as raised:
        ficpy.fic("y ~ (.)", clean_data().assign(odd=column), "z1")
    assert "'odd'" in str(raised.value)


def test_row_numbers_under_a_dot_draw_a_warning():
    with pytest.warns(ficpy.FicpyWarning, match="'id' numbers the rows") as caught:
        ficpy.fic("y ~ (.)", clean_data().assign(id=np.arange(90) + 7), "z1")
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": "d"}, "'g' has the value 'd'.* 'a', 'b', 'c'"),
        ({"g": None}, "'g' is missing.* 'a', 'b', 'c'"),
        ({"z2": np.nan}, "'z2' is missing"),
        ({"z2": "1.5"}, "'z2' must hold numbers"),
        ({"flag": 2}, r"'C\(flag\)' has the value 2.* 0, 1"),
        ({"k": -1}, r"'log\(k\)' is missing or undefined"),
        (None, "lack the column 'z2'"),
    ],
)
def test_bad_focus_rows_are_named(change, message):
    data = clean_data()
    rows = data.head(1).assign(**change) if change else data.head(1).drop(columns="z2")
    with pytest.raises(ficpy.FocusError, match=message):
        run(data, "y ~ (z2 + g + C(flag) + log(k))", rows)


def test_binary_responses_in_any_form():
    data = clean_data().assign(y=lambda d: d["y"] > 0)
    expected = run(data, family="binomial")
    assert_same(run(data.astype({"y": int}), family="binomial"), expected)
    worded = run(data.assign(y=np.where(data["y"], "yes", "no")), family="binomial")
    assert_same(worded, expected)
    assert "the event is y = 'yes'" in worded.summary()


def test_any_column_name_works_and_stays_text():
    names = {
        "z1": "a b",
        "z2": "lambda",
        "z3": "é.1",
        "g": "<script>$\\foo$",
        "k": "class",
        "m": "log",
    }
    data = clean_data()
    renamed = run(
        data.rename(columns=names), "y ~ `a b` + (. + `class`:`<script>$\\foo$`)", top=None
    )
    assert_allclose(
        renamed.tidy()["rmse"], run(data, "y ~ z1 + (. + k:g)", top=None).tidy()["rmse"]
    )
    assert "<script>" in renamed.summary()
    assert "<script>" not in renamed._repr_html_()
    assert "&lt;script&gt;" in renamed._repr_html_()


@pytest.mark.parametrize("q", [3, 120])
def test_redundant_columns_are_named_and_left_out(q):
    data = linear_data(n=50, q=q)
    extra = data.assign(same=0.1, single="a", copy=3 - 2 * data["z2"], twin=data["z1"])
    if q == 3:
        extra["total"] = data["z2"] + data["z3"]
    with pytest.warns(ficpy.FicpyWarning):
        result = run(extra, "y ~ z1 + (.)")
    notes = " ".join(result.notes)
    assert "constant: 'same', 'single'" in notes
    assert "'copy' (with 'z2'); 'twin' (with 'z1')" in notes
    assert_same(result, run(data, "y ~ z1 + (.)"))
    with pytest.raises(ficpy.FocusError, match="'copy' cannot be estimated"):
        result.refocus("copy")


def test_an_empty_cell_of_an_interaction():
    data = clean_data().query("not (g == 'c' and flag == 1)")
    with pytest.warns(ficpy.FicpyWarning, match=r"g\[T.c\]:flag"):
        table = run(data, "y ~ (g*flag)").tidy()
    wide = table[table["terms"].map(len) == 3]
    assert_allclose(wide["estimate"], data.groupby(["g", "flag"])["y"].transform("mean").head(2))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_level_with_no_events(family):
    data = clean_data().assign(y=lambda d: (d["y"] > 0) * (d["g"] != "b"))
    formula, rows = "y ~ z1 + (z2 + g)", ficpy.datagrid(data, g=["a", "b"])
    result = run(data, formula, rows, family=family)
    assert result.reference == "ensemble"
    assert "separation: 'g'" in result.notes[0]
    assert result.tidy()["rmse"].between(0.005, 1).all()
    average = result.average().tidy()
    assert average["estimate"][1] < 0.15 < 0.3 < average["estimate"][0]
    assert np.isfinite(result.refocus("g").average().tidy().iloc[:, 1:]).all(axis=None)
    with pytest.raises(ficpy.NotIdentifiedError, match="separation: 'g'"):
        run(data, formula, family=family, reference="wide")
    with pytest.raises(ficpy.NotIdentifiedError, match=r"separation: 'g'.* optional"):
        run(data, "y ~ g + (z1)", family=family)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_no_protected_term_and_one_optional_term(family):
    data = clean_data().assign(y=lambda d: (d["y"] > 0) * 1.0)
    result = ficpy.fic("y ~ 0 + (z1)", data, ["z1", focus.prediction(data.head(1))], family=family)
    fit = glm(data["y"], data[["z1"]], family, "logit" if family == "binomial" else "identity")
    for weights in ("adaptive", "fic", "aic"):
        assert np.isfinite(result.average(weights).tidy().iloc[:, 1:]).all(axis=None)
    assert result.average().tidy()["estimate"][0] == pytest.approx(fit.params.item(), rel=1e-5)
    assert len(result.tidy()) == 4


def test_a_factor_can_stand_in_for_the_intercept():
    data = clean_data()
    assert_same(run(data, "y ~ 0 + g + (z1 + k)"), run(data, "y ~ g + (z1 + k)"))


@pytest.mark.parametrize("n", [4, 11, 12, 13, 14])
def test_about_as_many_rows_as_columns(n):
    result = run(linear_data(n=n, q=12), "y ~ (.)")
    assert np.isfinite(result.tidy()[["estimate", "rmse"]]).all(axis=None)
    assert result.average().tidy().eval("conf_low < estimate < conf_high").all()


def test_a_column_cannot_take_the_intercepts_name():
    data = linear_data(n=30, q=3).rename(columns={"z3": "Intercept"})
    with pytest.raises(ficpy.DataError, match="Rename it"):
        ficpy.fic("y ~ z1 + (.)", data, "Intercept")
    assert len(ficpy.fic("y ~ z1 + (. - Intercept)", data, "Intercept").tidy()) == 2


def test_a_perfect_fit_is_named():
    data = clean_data().eval("y = 2 * z1 - z2")
    with pytest.warns(ficpy.FicpyWarning, match="exactly"):
        result = run(data)
    assert_allclose(result.best["estimate"], data["y"].head(2))
    for weights in ("adaptive", "fic", "aic"):
        table = result.average(weights).tidy()
        assert_allclose(table[["estimate", "conf_low", "conf_high"]].T, [data["y"].head(2)] * 3)


def test_weights_follow_the_index_and_zero_drops_a_row():
    data = clean_data().assign(w=np.resize([0, 1, 2.5], 90))
    expected = run(data.query("w > 0"), rows=data.head(2), weights="w")
    assert_same(run(data, weights=data["w"].iloc[::-1]), expected)
    with pytest.raises(ficpy.DataError, match="negative"):
        run(data, weights=-data["w"])


@pytest.mark.parametrize(
    "options",
    [{"family": "logistic"}, {"link": "logit"}, {"top": 0}, {"dispersion": -1}, {"rng": "a"},
     {"search": "all"}, {"reference": "narrow"}, {"criterion": "aic"}],
    ids=str,
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(ficpy.OptionError, match=next(iter(options))):
        run(clean_data(), **options)
