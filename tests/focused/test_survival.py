import pickle

import numpy as np
import pandas as pd
import pytest
from brute_force import correlated
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.duration.hazard_regression import PHReg

import ficpy
import ficpy_r_bridge as bridge
from ficpy import focus

FORMULA = "Surv(entry, time, event) ~ z1 + strata(site) + (z2 + z3)"
COLUMNS = ["z1", "z2", "z3"]


def survival_data(n=200, q=3, seed=0):
    rng = np.random.default_rng(seed)
    data = correlated(rng, n, q).assign(site=rng.choice(["a", "b"], n))
    death = rng.exponential(20 * np.exp(0.3 * data["z2"] - 0.5 * data["z1"]))
    censoring = rng.exponential(60, n)
    time = np.ceil(np.minimum(death, censoring))
    entry = np.floor(time * rng.random(n)) * (rng.random(n) < 0.2) - 0.5
    return data.assign(entry=entry, time=time, event=death <= censoring)


def all_foci(rows, unit=1):
    return {
        "ratio": focus.hazard_ratio(rows.assign(z1=1), rows.assign(z1=0)),
        "alive": focus.survival([5 * unit, 10 * unit], rows),
        "pooled": focus.pooled(focus.cumulative_hazard(10 * unit, rows)),
        "median": focus.median_survival(rows),
        "mean": focus.restricted_mean(20 * unit, rows),
    }


def wide_rows(result):
    table = result.tidy()
    return table[table["terms"].map(len) == table["terms"].map(len).max()]


@pytest.mark.parametrize("ties", [None, "breslow"])
def test_submodels_match_statsmodels(ties):
    data = survival_data()
    table = ficpy.fic(FORMULA, data, "z1", family="cox", ties=ties).tidy()
    for row in table.itertuples():
        fit = PHReg(
            data["time"] + 1, data[["z1", *row.terms]], data["event"], entry=data["entry"] + 1,
            strata=data["site"], ties=ties or "efron",
        ).fit()  # fmt: skip
        assert row.estimate == pytest.approx(fit.params[0], rel=1e-6)
        if len(row.terms) == 2:
            assert row.std_error == pytest.approx(fit.bse[0], rel=1e-6)


def test_row_order_and_the_unit_of_time_do_not_matter():
    data = survival_data()
    rows = data.head(2)
    first = ficpy.fic(FORMULA, data, all_foci(rows), family="cox")
    changed = data.assign(time=data["time"] * 7, entry=data["entry"] * 7).iloc[::-1]
    second = pickle.loads(
        pickle.dumps(ficpy.fic(FORMULA, changed, all_foci(rows, 7), family="cox"))
    )
    for table in (lambda r: r.tidy().drop(columns=["terms", "rank"]), lambda r: r.average().tidy()):
        expected = table(first).set_index("focus")
        expected[expected.index.str.match("median|mean")] *= 7
        assert_allclose(table(second).set_index("focus"), expected, rtol=1e-6, atol=1e-7)


def test_median_and_restricted_mean_follow_from_the_curve():
    data = survival_data()
    row, days = data.head(1), np.arange(1, 41)
    result = ficpy.fic(
        "Surv(time, event) ~ (z1 + z2)", data, focus.survival(days, row), family="cox"
    )
    curve = wide_rows(result)["estimate"].to_numpy()
    median, mean = wide_rows(
        result.refocus([focus.median_survival(row), focus.restricted_mean(41, row)])
    )["estimate"]
    assert median == pytest.approx(days[curve <= 0.5][0])
    assert mean == pytest.approx(1 + curve.sum())


def test_errors_of_curve_foci_match_their_spread():
    row = pd.DataFrame({"z1": [0.5], "z2": [0.0], "z3": [0.0]})
    foci = [focus.survival(10, row), focus.median_survival(row), focus.restricted_mean(20, row)]
    tables = [
        wide_rows(
            ficpy.fic("Surv(time, event) ~ z1 + (z2)", survival_data(seed=seed), foci, family="cox")
        )
        for seed in range(150)
    ]
    spread = np.std([table["estimate"] for table in tables], axis=0)
    assert_allclose(np.mean([table["std_error"] for table in tables], axis=0), spread, rtol=0.17)


@pytest.mark.r("survival")
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_wide_survival_matches_survfit(ties):
    data = survival_data()
    rows, codes = data.head(3), (data["site"] == "b").to_numpy(int)
    theirs = bridge.cox_survival(
        data[COLUMNS], data["time"], data["event"], rows=rows[COLUMNS], times=[5, 15],
        entry=data["entry"], strata=codes, row_strata=codes[:3], ties=ties,
    )  # fmt: skip
    ours = wide_rows(
        ficpy.fic(FORMULA, data, focus.survival([5, 15], rows), family="cox", ties=ties)
    )
    assert_allclose(ours["estimate"], theirs.estimate.ravel(), rtol=1e-6)
    assert_allclose(ours["std_error"], theirs.std_error.ravel(), rtol=1e-6)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    data = correlated(rng, 80, 150).assign(event=rng.random(80) < 0.8)
    data["time"] = rng.exponential(np.exp(-1.5 * data["z7"]))
    foci = ["z7", focus.survival(0.5, data.head(2))]
    result = ficpy.fic("Surv(time, event) ~ (.)", data, foci, family="cox")
    table = result.average().tidy()
    assert table.eval("conf_low < estimate < conf_high").all()
    assert 0 < table["conf_low"][0] < 1.5 < table["conf_high"][0]
    assert result.average().importance.idxmax() == "z7"
    assert np.isfinite(result.tidy()[["estimate", "rmse"]]).all(axis=None)


def test_events_in_any_form_and_a_column_that_only_repeats_the_strata():
    data = survival_data().assign(status=lambda d: np.where(d["event"], "dead", "alive"))
    expected = ficpy.fic(FORMULA, data, "z1", family="cox").tidy()
    formula = FORMULA.replace("event)", "status == 'dead')").replace("z3", "z3 + C(site)")
    with pytest.warns(ficpy.FicpyWarning, match="constant"):
        assert_frame_equal(ficpy.fic(formula, data, "z1", family="cox").tidy(), expected)


@pytest.mark.parametrize(
    ("formula", "question", "family", "message"),
    [
        ("Surv(time, event + 1) ~ (z1)", "z1", "cox", "must be 0 or 1"),
        ("Surv(time, entry, event) ~ (z1)", "z1", "cox", "not after"),
        ("Surv(time) ~ (z1)", "z1", "cox", r"Surv\(time, event\)"),
        ("time ~ (z1)", "z1", "cox", r"Surv\(time, event\)"),
        ("Surv(time, event) ~ (z1)", "z1", "gaussian", "family='cox'"),
        ("time ~ strata(site) + (z1)", "z1", "gaussian", "needs a Surv"),
        ("time ~ (z1)", focus.survival(5, {"z1": 0}), "gaussian", "family='cox'"),
        ("Surv(time, event) ~ (z1)", focus.survival(5000, {"z1": 0}), "cox", "unit of time"),
        ("Surv(time, event) ~ (z1)", focus.median_survival({"z1": -30}), "cox", "its median"),
        ("Surv(time, event) ~ (z1)", focus.avg_slope("z1"), "cox", "hazard_ratio"),
    ],
)
def test_mistakes_are_named(formula, question, family, message):
    with pytest.raises(ficpy.FicpyError, match=message):
        ficpy.fic(formula, survival_data(), question, family=family).tidy()
