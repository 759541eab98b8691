"""What must not matter, and what must be refused, through every call that takes a formula."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from brute_force import linear_data
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ficpy
from ficpy import focus

FORMULA = "y ~ z1 + (.)"
CALLS = {
    "fic": lambda d, rows: (
        ficpy.fic(FORMULA, d, focus.prediction(rows)).average().tidy()["estimate"]
    ),
    "penalized": lambda d, rows: ficpy.penalized(
        FORMULA, d, penalty="group_lasso", tune="bic"
    ).predict(rows),
    "screen": lambda d, rows: ficpy.screen(FORMULA, d).tidy()["utility"],
    "compare": lambda d, rows: ficpy.compare(
        FORMULA, d, focus.prediction(rows), methods=["fic", "aic", "wide"]
    ).tidy()["estimate"],
    "risk_path": lambda d, rows: (
        ficpy.risk_path(FORMULA, d, method="screening").average().predict(rows)
    ),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
with_cross_check = pytest.mark.parametrize(
    "call",
    [*CALLS.values(), lambda d, rows: ficpy.cross_check(FORMULA, d)],
    ids=[*CALLS, "cross_check"],
)


def clean():
    data = linear_data(n=60, q=5, signal=0.8).assign(g=np.resize(list("abc"), 60))
    return data.assign(y=data["y"] + (data["g"] == "b"), z5=np.round(10 * data["z5"]))


@every_call
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), as_polars=st.booleans())
def test_order_units_dtypes_coding_and_gaps_do_not_matter(call, seed, as_polars):
    rng, data = np.random.default_rng(seed), clean()
    changed = data.astype({"z5": "int8"}).assign(
        g=pd.Categorical(data["g"], rng.permutation(list("abcd")))
    )
    for name in ("z1", "z2", "z3"):
        changed[name] = (data[name] + rng.normal(0, 1e3)) * rng.choice([-1e6, 1e-6])
    changed = changed.iloc[:, rng.permutation(7)]
    messy = pd.concat([changed, changed.head(2).assign(z4=np.nan)]).sample(
        frac=1, random_state=seed
    )
    before = messy.copy()
    found = call(pl.from_pandas(messy) if as_polars else messy, changed.head(3))
    assert_allclose(found, call(data, data.head(3)), rtol=1e-6, atol=1e-7)
    assert messy.equals(before)


@with_cross_check
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"z2": lambda d: d["z2"].map("{:.2f}".format).str.replace(".", ",")},
            "'z2' holds numbers as text",
        ),
        ({"id": lambda d: "p" + d.index.astype(str)}, "'id' .* identifier"),
        ({"day": pd.Timestamp("2020")}, "'day' holds dates"),
        ({"z3": lambda d: d["z3"].where(d.index != 4, np.inf)}, "'z3' is inf in row 4"),
        ({"y": 1.5}, "never varies"),
    ],
    ids=["text", "identifier", "date", "infinity", "constant"],
)
def test_bad_columns_are_named(call, change, message):
    with pytest.raises(ficpy.DataError, match=message):
        call(clean().assign(**change), clean().head(1))


@with_cross_check
def test_a_copied_column_is_named_once(call):
    data = clean().assign(copy=lambda d: -d["z2"])
    with pytest.warns(ficpy.FicpyWarning, match=r"'copy' \(with 'z2'\)") as caught:
        call(data, data.head(1))
    assert sum(issubclass(warning.category, ficpy.FicpyWarning) for warning in caught) == 1


@pytest.mark.parametrize("name", ["fic", "penalized", "compare", "risk_path"])
def test_an_unseen_level_is_named(name):
    with pytest.raises(ficpy.FocusError, match=r"'g' has the value 'x'.* 'a', 'b', 'c'"):
        CALLS[name](clean(), clean().head(1).assign(g="x"))


REFUSALS = """
import resource, numpy as np, pandas as pd, ficpy
data = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 71))).add_prefix("z")
tall = pd.DataFrame({"y": np.arange(4e4), "g": np.arange(4e4)})
ranged = lambda last: f"z0 ~ (z1 + ... + z{last})"
attempts = [
    lambda: ficpy.fic(ranged(999999999), data, "z1"),
    lambda: ficpy.fic("z0 ~ " + "(" * 10000 + "z1" + ")" * 10000, data, "z1"),
    lambda: ficpy.fic("z0 ~ (z1" + " " * 6_000_000 + ")", data, "z1"),
    lambda: ficpy.fic("z0 ~ ((.)**6)", data, "z1"),
    lambda: ficpy.fic("z0 ~ (" + ":".join(data.columns[1:]) + ")", data, "z1"),
    lambda: ficpy.fic("y ~ (C(g))", tall, "Intercept"),
    lambda: ficpy.fic(ranged(5), data, "z1+" * 5000 + "z2"),
    lambda: ficpy.fic(ranged(60), data, "z1", search="exhaustive"),
    lambda: ficpy.fic(ranged(25), data, "z1", search="exhaustive", cov_type="robust"),
    lambda: ficpy.fic(ranged(70), data, "z1", search="branch_and_bound"),
    lambda: ficpy.fic(ranged(30), data, "z1", top=None),
    lambda: ficpy.fic(ranged(30), data, "z1").average("bic"),
    lambda: ficpy.risk_path(ranged(60), data, method="best_subset"),
    lambda: ficpy.datagrid(data, **{name: range(100) for name in data.columns[:6]}),
]
resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for attempt in attempts:
    try:
        attempt()
    except ficpy.LimitError:
        print("refused")
print(len(attempts))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory and time with setrlimit")
def test_each_limit_refuses_under_a_cap_on_memory_and_time():
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    *refused, count = subprocess.check_output(
        [sys.executable, "-c", REFUSALS], env=one_thread, text=True
    ).split()
    assert refused == ["refused"] * int(count)
