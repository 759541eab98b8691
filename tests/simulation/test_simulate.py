import joblib
import numpy as np
import pandas as pd
import pytest
from brute_force import linear_data
from pandas.testing import assert_frame_equal

import ficpy
from ficpy import scenarios
from ficpy.scenarios import Replicate

PAPER = scenarios.paper(3, n=20, q=6)
METHODS = ["adaptive", "lasso", "fic"]


def known_design(rng):
    """z1 and z2 have correlation 0.6, so leaving z2 out biases z1's coefficient by 0.3."""
    z1, other = np.resize([1.0, -1.0], 16), np.repeat([1.0, -1.0], 8)
    z2 = 0.6 * z1 + 0.8 * other
    data = pd.DataFrame({"z1": z1, "z2": z2, "y": z1 + 0.5 * z2 + rng.normal(size=16)})
    return Replicate("y ~ z1 + (z2)", data, "z1", 1.0)


def test_measures_match_closed_forms():
    study = ficpy.simulate(known_design, ["narrow", "wide"], replicates=500, level=0.8)
    narrow, wide = (row for _, row in study.tidy().iterrows())
    for row, name, expected in [
        (narrow, "bias", 0.3), (narrow, "mse", 0.09 + 1 / 16),
        (wide, "bias", 0), (wide, "mse", 1 / 16 / 0.64), (wide, "coverage", 0.8),
        (wide, "width", 2 * 1.3502 * 0.9743 / 4 / 0.8),  # t and the median of s, on 13 df.
    ]:  # fmt: skip
        assert abs(row[name] - expected) < 3 * row[f"{name}_se"] < 0.06
    assert np.isnan(narrow["coverage"])
    ratio = study.relative_to("wide").iloc[0]
    assert ratio["ratio"] == pytest.approx(narrow["mse"] / wide["mse"])


@pytest.fixture(scope="module")
def serial():
    return ficpy.simulate(PAPER, METHODS, replicates=25).replicates()


def test_workers_do_not_change_the_numbers(serial):
    found = ficpy.simulate(PAPER, METHODS, replicates=25, n_jobs=2).replicates()
    assert_frame_equal(found, serial, check_exact=True)


def test_a_dask_cluster_gives_the_same_numbers(serial):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        found = ficpy.simulate(PAPER, METHODS, replicates=25).replicates()
        assert sum(
            cluster.scheduler.task_prefixes[name].duration_average > 0
            for name in cluster.scheduler.task_prefixes
        )
    assert_frame_equal(found, serial, check_exact=True)


def test_failures_are_counted():
    def fussy(formula, data, focus):
        return 1 / int(data["y"].iloc[0] > 1.3)

    def sometimes_empty(rng):
        replicate = known_design(rng)
        return Replicate(replicate.formula, replicate.data.head(16 * (rng.random() < 0.8)), "z1", 1)

    study = ficpy.simulate(sometimes_empty, ["wide", fussy], replicates=40)
    table, failures = study.tidy().set_index("method"), study.failures()
    assert (table["n"] + table["n_failed"]).tolist() == [40, 40]
    assert 0 < table["n_failed"]["wide"] < table["n_failed"]["fussy"]
    assert failures["method"].value_counts().to_dict() == table["n_failed"].to_dict()
    assert "wide failed on" in study.summary()


@pytest.mark.filterwarnings("error::ficpy.FicpyWarning")
def test_an_interrupted_study_resumes(tmp_path):
    calls, path = [], tmp_path / "study.jsonl"

    def mean(formula, data, focus):
        calls.append(1)
        if len(calls) == 15:
            raise KeyboardInterrupt
        return data["y"].mean()

    with pytest.raises(KeyboardInterrupt):
        ficpy.simulate(known_design, mean, replicates=30, checkpoint=path)
    path.write_bytes(path.read_bytes() + b'{"scenario": "kno')
    resumed = ficpy.simulate(known_design, mean, replicates=30, checkpoint=path)
    assert len(calls) == 15 + 20
    assert_frame_equal(resumed.tidy(), ficpy.simulate(known_design, mean, replicates=30).tidy())
    for change, message in [
        ({"rng": 1}, "seed"),
        ({"methods": "wide"}, "methods"),
        ({"scenario": {"known_design": PAPER}}, "scenario"),
    ]:
        with pytest.raises(ficpy.OptionError, match=f"its {message} differs"):
            ficpy.simulate(
                **{"scenario": known_design, "methods": mean, "checkpoint": path, **change}
            )


def test_a_checkpoint_in_format_1_opens(tmp_path):
    def fixed(rng):
        return Replicate("y ~ (x)", {"x": [1, 2, 4], "y": [1, 3, 2]}, "x", 1)

    path = tmp_path / "study.jsonl"
    path.write_text(
        '{"format": "ficpy-simulation/1", "seed": 5874934615388537135, "methods": ["wide"], '
        '"engine": "native", "level": 0.95, "overall": false, '
        '"scenario": {"fixed": "y ~ (x) (3, 2) 13"}}\n'
        '{"scenario": "fixed", "replicate": 0, "foci": ["x"], "truth": [1.0], "methods": '
        '{"wide": {"estimate": [3.0], "conf_low": [NaN], "conf_high": [NaN]}}}\n'
    )
    with pytest.warns(ficpy.FicpyWarning, match="begun by another version"):
        study = ficpy.simulate(fixed, "wide", replicates=1, checkpoint=path)
    assert study.tidy()["mse"].item() == 4


def test_another_file_is_never_overwritten(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("precious")
    with pytest.raises(ficpy.OptionError, match="not a checkpoint"):
        ficpy.simulate(known_design, "wide", checkpoint=path)
    assert path.read_text() == "precious"


def test_the_papers_settings():
    replicate = scenarios.paper(4, n=20000, q=6, signal=200)(np.random.default_rng(0))
    data, rows = replicate.data, replicate.focus.rows
    beta = np.array([1, -1, 1, -1, 1, 0]) * np.sqrt(2)
    assert np.linalg.lstsq(data.iloc[:, 1:], data["y"])[0] == pytest.approx(beta, abs=0.04)
    assert data["z1"].corr(data["z6"]) == pytest.approx(0.5, abs=0.02)
    assert (rows >= 4).to_numpy().tolist() == [[0] * 6, [0] * 3 + [1] * 3, [1] * 3 + [0] * 3]
    assert replicate.truth == pytest.approx(rows.to_numpy() @ beta)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("log(size)", "gaussian"),
        ("size", "gamma"),
        ("count", "poisson"),
        ("cbind(count, 30 - count)", "binomial"),
    ],
)
def test_resampling_is_centred_on_the_fit(response, family):
    data = linear_data(q=3).assign(
        size=lambda d: np.exp(d["y"] / 2), count=lambda d: np.floor(2 * abs(d["y"]) ** 1.5)
    )
    data = data[["z1", "z2", "z3", "size" if "size" in response else "count"]]
    call = (f"{response} ~ z1 + (.)", data, "z1")
    table = ficpy.fic(*call, family=family).tidy()
    row = (
        ficpy.simulate(scenarios.resampled(*call, family=family), "wide", replicates=120)
        .tidy()
        .iloc[0]
    )
    assert row["n_failed"] == 0
    assert abs(row["bias"]) < 3.5 * row["bias_se"]
    assert np.sqrt(row["mse"]) == pytest.approx(table["std_error"].max(), rel=0.25)


@pytest.mark.parametrize("response", ["Surv(t, e)", "Surv(start, t, e)"])
def test_resampled_survival_is_centred_on_the_fit(response):
    rng = np.random.default_rng(0)
    data = linear_data(n=400, q=3).drop(columns="y").assign(g=np.resize(["a", "b"], 400))
    start = rng.uniform(-0.5, 0.5, 400).clip(0) * ("start" in response)
    death = start + rng.exponential(np.exp(-0.7 * data["z1"] - (data["g"] == "b")))
    lost = start + rng.exponential(2, 400)
    data = data.assign(t=np.minimum(death, lost), e=death < lost)
    data = data.assign(start=start) if "start" in response else data
    foci = {"effect": "z1", "survival": ficpy.focus.survival(0.6, data.head(1))}
    call = (f"{response} ~ z1 + strata(g) + (. - g)", data, foci)
    scenario = scenarios.resampled(*call, family="cox")
    table = ficpy.simulate(scenario, "wide", replicates=200).tidy().set_index("focus")
    errors = ficpy.fic(*call, family="cox").tidy().groupby("focus")["std_error"].max()
    assert not table["n_failed"].any()
    assert (abs(table["bias"]) < 3.5 * table["bias_se"]).all()
    np.testing.assert_allclose(np.sqrt(table["mse"][errors.index]), errors, rtol=0.15)
    events = np.mean([scenario(rng).data["simulated event"].mean() for _ in range(20)])
    assert events == pytest.approx(data["e"].mean(), abs=0.02)


@pytest.mark.r("SIS", "glmnet")
def test_the_r_engine():
    native, r = (
        ficpy.simulate(PAPER, ["lasso", "scad"], replicates=2, engine=engine).tidy()
        for engine in ("native", "r")
    )
    assert not r["n_failed"].any()
    assert r["mse"][::2].to_numpy() == pytest.approx(native["mse"][::2].to_numpy(), rel=1e-4)


def test_persistency_and_efficiency_of_least_squares():
    """With q Gaussian columns the excess risk is (1 + q (n + 1) / (n - q - 2)) / n."""
    scenario = scenarios.paper(3, n=40, q=8, signal=20)
    table = ficpy.simulate(scenario, ["wide", "fic"], replicates=250, overall=True).tidy()
    wide = table.iloc[0]
    assert abs(wide["persistency"] - (1 + 8 * 41 / 30) / 40) < 3 * wide["persistency_se"] < 0.04
    assert abs(wide["efficiency"] - 9 / 6) < 3 * wide["efficiency_se"] < 0.2
    assert np.isnan(table["efficiency"][1])  # Each focus point has a submodel of its own.
    with pytest.raises(ficpy.OptionError, match="linear_truth"):
        ficpy.simulate(known_design, overall=True)
