import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ficpy
from ficpy.design.build import build_design

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    rng.uniform(1, 2, (40, 8)), columns=["y", "x", "a", "b", "z1", "z2", "z3", "my z"]
)


def split(formula, **options):
    design = build_design(formula, DATA, **options)
    first = design.n_protected_terms
    return " ".join(design.labels[:first]), " ".join(design.labels[first:])


@pytest.mark.parametrize(
    ("formula", "protected", "optional"),
    [
        ("y ~ x + (a + b)", "Intercept x", "a b"),
        ("y ~ (a) + x + (b)", "Intercept x", "a b"),
        ("y ~ x*(a + b) + (z1)", "Intercept x a b x:a x:b", "z1"),
        ("y ~ (a + b)**2 + (z1)", "Intercept a b a:b", "z1"),
        ("y ~ (a + b):(x) + (z1)", "Intercept a:x b:x", "z1"),
        ("y ~ ((a + b + x)^2)", "Intercept", "a b x a:b a:x b:x"),
        ("y ~ (x/a + b %in% z1)", "Intercept", "x z1 x:a z1:b"),
        ("y ~ x + (x + a + a)", "Intercept x", "a"),
        ("y ~ a:b + (b:a + a + x)", "Intercept a a:b", "x"),
        ("y ~ log(x) + (.)", "Intercept log(x)", "a b z1 z2 z3 my z"),
        ("y ~ (. - a - `my z`) + offset(log(b))", "Intercept", "x z1 z2 z3"),
        ("y ~ (.) - a - z1 - ... - z3", "Intercept", "x b my z"),
        ("y ~ . + (z1 + ... + z3)", "Intercept x a b my z", "z1 z2 z3"),
        ("y~(z1+…+z3)", "Intercept", "z1 z2 z3"),
        ("y ~ 0 + (a)", "", "a"),
        ("y ~ -1 + x + (a)", "x", "a"),
        ("log(y) ~ (I(x**2) + I(x ** 2) + log(`my z`))", "Intercept", "I(x**2) log(`my z`)"),
    ],
)
def test_protected_and_optional_terms(formula, protected, optional):
    assert split(formula) == (protected, optional)


def test_a_dot_leaves_the_weights_alone():
    assert split("y ~ (.)", weights="a")[1] == "x b z1 z2 z3 my z"


def test_ranges_keep_zero_padding():
    data = DATA.rename(columns={"z1": "g09_at", "z2": "g10_at", "z3": "g11_at"})
    assert build_design("y ~ (g09_at + ... + g11_at)", data).labels[1:] == tuple(data.columns[4:7])


def test_columns_hold_what_their_names_say():
    data = DATA.assign(g=np.resize(["u", "v"], 40), k=np.resize([4, 6, 8], 40))
    design = build_design("y ~ a + log(x) + (b + g + g:z1 + z1 + z2 + C(k))", data)
    columns = dict(zip(design.names, design.matrix.T, strict=True))
    expected = {
        "Intercept": np.ones(40), "a": data.a, "log(x)": np.log(data.x), "b": data.b,
        "g[T.v]": data.g == "v", "z1": data.z1, "z2": data.z2, "C(k)[T.6]": data.k == 6,
        "C(k)[T.8]": data.k == 8, "g[T.v]:z1": (data.g == "v") * data.z1,
    }  # fmt: skip
    assert list(columns) == list(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(columns[name], values)


def test_splines_and_polynomials_enter_whole_and_replay_on_new_rows():
    result = ficpy.fic(
        "y ~ (bs(x, df=4) + poly(a, 2) + center(b))", DATA, ficpy.focus.prediction(DATA.tail(1))
    )
    table = result.tidy().set_index("terms")
    assert len(table) == 8
    quadratic = np.polyval(np.polyfit(DATA.a, DATA.y, 2), DATA.a.iloc[-1])
    assert table["estimate"].to_dict()["poly(a, 2)",] == pytest.approx(quadratic)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + a", r"no optional term.*y ~ x \+ \(z1 \+ z2\)"),
        ("y ~ x + (x)", "no optional term"),
        ("x + (a)", "one response and a tilde"),
        ("y ~ (a + b", "ends early"),
        ("y ~ (a + b))", "unexpected '\\)'"),
        ("y ~ (a | b)", "unexpected '\\|'"),
        ("y ~ (`a)", "never closed"),
        ("y ~ (z4 + a)", "no column 'z4'. Did you mean 'z"),
        ("y ~ (. - myz)", "Did you mean 'my z'"),
        ("y ~ (log(xx))", "no column 'xx'"),
        ("y ~ (lg(x))", "Did you mean 'l.g'"),
        ("y ~ (x**2)", r"I\(x\*\*2\)"),
        ("y ~ (1 + a)", "intercept cannot be optional"),
        ("y ~ (z3 + ... + z1)", "runs upwards"),
        ("y ~ (y + a)", "also a term"),
        ("y ~ (poly(x, 'two'))", "term of the formula failed"),
        (None, "must be a string"),
    ],
)
def test_bad_formulas_are_explained(formula, message):
    with pytest.raises(ficpy.FormulaError, match=message):
        split(formula)


@pytest.mark.parametrize(
    "formula",
    ["y ~ (z1 + ... + z999999999)", "y ~ " + "(" * 10_000 + "a" + ")" * 10_000],
    ids=["range", "nesting"],
)
def test_huge_formulas_are_refused(formula):
    with pytest.raises(ficpy.LimitError, match=r"\d"):
        split(formula)


def test_too_many_interactions_are_refused():
    data = pd.DataFrame(rng.normal(size=(5, 60))).add_prefix("z")
    with pytest.raises(ficpy.LimitError, match="5,000 interactions"):
        build_design("z0 ~ ((.)**9)", data)


PIECES = [*"+-*/:^().~`'{}[]…,01 ", "**", "...", "%in%", "a", "z1", "z3", "log(", "C(", "offset("]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=8),
    st.sampled_from(["y ~ {}", "y ~ (b + {})", "{} ~ (b)"]),
)
def test_any_text_builds_or_raises_our_error(pieces, template):
    try:
        design = build_design(template.replace("{}", "".join(pieces)), DATA)
    except ficpy.FicpyError as error:
        assert "\x1b" not in str(error)  # noqa: PT017
    else:
        assert design.matrix.shape == (40, len(design.names))
