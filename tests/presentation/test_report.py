import html
import os
import pickle
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

import ficpy
from ficpy import focus
from ficpy.results.provenance import data_used, repeating_call

FORMULA = "wt82_71 ~ qsmk + (age + wt71 + sex)"


@pytest.fixture
def page(tmp_path):
    return lambda result, **options: result.report(tmp_path / "a.html", **options).read_text(
        "utf-8"
    )


def test_the_answer_and_its_assumptions_come_before_the_ranking(smokers, page):
    result = ficpy.fic(FORMULA, smokers, "qsmk")
    text = page(result, level=0.9)
    answer = result.average(level=0.9).tidy().iloc[0]
    shown = re.search(r"<td>([\d.]+)</td><td>\[([\d.]+), ([\d.]+)\]", text)
    expected = answer[["estimate", "conf_low", "conf_high"]].tolist()
    assert list(map(float, shown.groups())) == pytest.approx(expected, abs=0.006)
    order = ["What is", "90% interval", "interval assumes", "Best submodels", "SHA-256", "Python 3"]
    assert sorted(order, key=text.index) == order


def test_another_process_and_another_style_give_the_same_bytes(smokers, tmp_path):
    result = ficpy.fic(FORMULA, smokers, ["qsmk", "age"])
    (tmp_path / "result").write_bytes(pickle.dumps(result))
    code = "import pickle; pickle.load(open('result', 'rb')).report('there.html')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    with matplotlib.rc_context({"font.size": 30, "axes.grid": True}):
        here = result.report(tmp_path / "here.html")
        assert matplotlib.rcParams["font.size"] == 30
    assert here.read_bytes() == (tmp_path / "there.html").read_bytes()


def test_the_hash_covers_just_the_rows_and_columns_used(smokers):
    from ficpy.reports.provenance import fingerprint

    def digest(data):
        formula = "wt82_71 ~ qsmk + (log(age) + C(sex) + ht)"
        return fingerprint(data_used(ficpy.fic(formula, data, "qsmk")._study))

    same = [smokers.assign(death=0), smokers.astype({"age": "int8"}).reset_index(drop=True)]
    assert {digest(data) for data in same} == {digest(smokers)}
    changed = [
        smokers.assign(**{name: np.roll(smokers[name], 1)})
        for name in ("wt82_71", "qsmk", "age", "sex", "ht")
    ]
    assert len({digest(data) for data in [smokers, smokers.iloc[1:], *changed]}) == 7


def test_dropped_rows_are_listed(smokers, page):
    data = smokers.assign(age=smokers["age"].mask(np.isin(np.arange(len(smokers)), [3, 17])))
    result = ficpy.fic(FORMULA, data, "qsmk")
    assert "Rows dropped, by position from 0: 3, 17." in page(result)


def calls():
    smokers, women = ficpy.datasets.load("nhefs").iloc[::4], ficpy.datasets.load("gbsg2").iloc[::3]
    rows, two = smokers.head(2), women.head(2)
    linear = [focus.quantile(0.9, rows), focus.pooled(focus.prediction(rows), np.array([1, 3]))]
    curves = [
        focus.hazard_ratio(two[:1], two[1:]),
        focus.survival([500, 900], two),
        focus.cumulative_hazard(500, two),
        focus.restricted_mean(900, two),
        focus.median_survival(two),
    ]
    effects = {"a": focus.avg_comparison("qsmk", "ratio"), "b": focus.avg_slope("age")}
    return [
        (FORMULA, smokers, linear, {"top": None, "cov_type": "HC1"}),
        ("wt82_71 ~ (qsmk*sex + age)", smokers, "age", {"hierarchy": False, "dispersion": 40}),
        ("death ~ qsmk + (age + sex)", smokers, effects, {"family": "binomial", "link": "probit"}),
        ("smokeyrs ~ qsmk + (age + sex)", smokers, "qsmk", {"family": "poisson", "dispersion": 1}),
        ("smokeyrs ~ qsmk + (age + sex)", smokers, "qsmk", {"family": "poisson", "rng": 7}),
        (FORMULA, smokers, "qsmk", {"criterion": "claeskens", "lambdas": [1, 5]}),
        ("Surv(time, cens) ~ horTh + (tgrade + pnodes)", women, curves, {"family": "cox"}),
    ]


@pytest.mark.parametrize(("formula", "data", "foci", "options"), calls())
def test_the_call_reproduces_the_result(formula, data, foci, options):
    result = ficpy.fic(formula, data, foci, **options)
    again = eval(
        repeating_call(result._study, result._selection, result._focus),
        {"ficpy": ficpy, "pd": pd, "data": data},
    )
    pd.testing.assert_frame_equal(again.tidy(), result.tidy())
    pd.testing.assert_frame_equal(again.average().tidy(), result.average().tidy())


def test_the_call_in_a_report_from_estimates_reproduces_it(page):
    given = {
        "estimates": {"scale": 2.0, "shape": 1.05, "skew": 0.2},
        "covariance": 0.01 + 0.02 * np.eye(3),
    }
    options = {"optional": ["shape", "skew"], "gamma0": {"shape": 1}, "n_obs": 100, "nested": True}
    result = ficpy.fic_from_estimates(*given.values(), "scale", **options)
    call = html.unescape(re.search(r'id="call">(.*?)</pre>', page(result), re.DOTALL)[1])
    pd.testing.assert_frame_equal(eval(call, {"ficpy": ficpy, **given}).tidy(), result.tidy())


def test_a_failed_write_leaves_the_earlier_report_whole(smokers, tmp_path, monkeypatch):
    target = tmp_path / "a.html"
    target.write_text("earlier")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ficpy.OptionError, match="No space left"):
        ficpy.fic(FORMULA, smokers, "qsmk").report(target)
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "earlier"


def test_bad_requests_name_the_cure(smokers, tmp_path):
    result, target = ficpy.fic(FORMULA, smokers, "qsmk"), tmp_path / "a.html"
    other = ficpy.compare(FORMULA, smokers, "age", methods=["wide"])
    for path, options, message in [
        (tmp_path / "absent" / "a.html", {}, "no folder"),
        (tmp_path / "a.pdf", {}, "print it from a browser"),
        (target, {"baselines": True}, r"ficpy\.compare"),
        (target, {"cross_check": True}, r"ficpy\.cross_check"),
        (target, {"baselines": other}, "not this result's focus"),
    ]:
        with pytest.raises(ficpy.OptionError, match=message):
            result.report(path, **options)
    assert not list(tmp_path.iterdir())


def test_a_report_on_riboflavin_is_small(shared_data, page):
    data = shared_data("riboflavin.csv.gz")
    text = page(ficpy.fic("y ~ (.)", data, focus.prediction(data.head(50))))
    assert len(text.encode()) < 2e6
    assert "71 rows of 4,089 columns" in text
