import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from brute_force import correlated
from numpy.testing import assert_allclose
from scipy import stats

import ficpy
import ficpy_r_bridge as bridge
from ficpy import focus

COLUMNS = ["z1", "z2", "z3"]
FORMULA = "y ~ z1 + (z2 + z3)"


def clustered(n=120, q=3, seed=0):
    rng = np.random.default_rng(seed)
    data, group = correlated(rng, n, q), np.arange(n) // 6
    data["z1"] += rng.normal(size=n // 6)[group]
    noise = rng.normal(size=n // 6)[group] + rng.normal(size=n) * np.exp(data["z1"] / 3)
    return data.assign(group=group, y=data["z1"] + 0.3 * data["z2"] + noise)


def design(data):
    return np.c_[np.ones(len(data)), data[COLUMNS]]


def wide_error(result):
    return result.tidy().set_index("terms")["std_error"].to_dict()["z2", "z3"]


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "cluster"])
def test_table_and_interval_under_a_sandwich(kind):
    data = clustered()
    X, by_group = design(data), kind == "cluster"
    wide = sm.OLS(data["y"].to_numpy(), X).fit(
        cov_type=kind, cov_kwds={"groups": data["group"]} if by_group else None, use_t=True
    )
    result = ficpy.fic(FORMULA, data, "z1", cov_type=kind, cluster="group" if by_group else None)
    J, g, V = X.T @ X, np.array([0.0, 1, 0, 0]), wide.cov_params()
    for row in result.tidy().itertuples():
        kept = [0, 1, *(COLUMNS.index(term) + 1 for term in row.terms)]
        on_wide = J[:, kept] @ np.linalg.solve(J[np.ix_(kept, kept)], g[kept])
        e, variance = on_wide - g, on_wide @ V @ on_wide
        assert row.std_error**2 == pytest.approx(variance)
        assert row.rmse**2 == pytest.approx(variance + max(0, (e @ wide.params) ** 2 - e @ V @ e))
    assert_allclose(result.average().tidy()[["conf_low", "conf_high"]].iloc[0], wide.conf_int()[1])
    assert "sandwich" in result.summary()
    both = result.average("fic").submodels().merge(result.tidy(), on="terms")
    assert np.corrcoef(np.log(both["weight"]), both["rmse"] ** 2)[0, 1] == pytest.approx(-1)


def test_sandwich_search_keeps_the_hierarchy_and_agrees_with_forward():
    data = clustered(q=5)
    call = ("y ~ ((z1 + z2 + z3)**2 + z4)", data, focus.pooled(focus.prediction(data)))
    table = ficpy.fic(*call, cov_type="robust").tidy()
    assert len(table) == 18 * 2
    for terms, (a, b) in itertools.product(table["terms"], itertools.combinations(COLUMNS, 2)):
        assert f"{a}:{b}" not in terms or {a, b} <= set(terms)
    forward = ficpy.fic(*call, cov_type="robust", search="forward")
    assert forward.best["rmse"].item() == pytest.approx(table["rmse"][0])


def test_clusters_widen_the_interval_with_more_columns_than_rows():
    data = clustered(n=120, q=150)
    plain, robust = (
        ficpy.fic("y ~ z1 + (. - group)", data, "z1", cluster=cluster).average().tidy()
        for cluster in (None, "group")
    )
    assert robust.eval("conf_high - conf_low").item() > plain.eval("conf_high - conf_low").item()


@pytest.mark.r("sandwich")
@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC3", "cluster"])
@pytest.mark.parametrize(
    ("family", "link"), [("gaussian", None), ("binomial", "probit"), ("poisson", None)]
)
def test_robust_errors_match_r(kind, family, link):
    data = clustered()
    data["y"] = {"gaussian": data["y"], "binomial": data["y"] > 0, "poisson": abs(data["y"]) // 1}[
        family
    ]
    cluster = data["group"] if kind == "cluster" else None
    model, by_group = {"family": family, "link": link}, "HC1" if family == "gaussian" else "HC0"
    r_kind = by_group if kind == "cluster" else kind
    theirs = bridge.glm_fit(design(data), data["y"], cov_type=r_kind, clusters=cluster, **model)
    ours = wide_error(ficpy.fic(FORMULA, data, "z1", cov_type=kind, cluster=cluster, **model))
    assert ours == pytest.approx(np.sqrt(theirs.covariance[1, 1]), rel=1e-6)


@pytest.mark.r("survival")
def test_clustered_cox_errors_match_r():
    data = clustered().assign(time=lambda d: np.exp(d["y"]), event=np.resize([1, 1, 0], 120))
    theirs = bridge.cox_fit(data[COLUMNS], data["time"], data["event"], clusters=data["group"])
    ours = ficpy.fic(
        "Surv(time, event) ~ z1 + (z2 + z3)", data, "z1", family="cox", cluster="group"
    )
    assert wide_error(ours) == pytest.approx(np.sqrt(theirs.covariance[0, 0]), rel=1e-6)


def counts(spread):
    rng = np.random.default_rng(2)
    data = correlated(rng, 300, 3)
    return data.assign(y=rng.poisson(np.exp(1 + data["z1"] / 2 + spread * rng.normal(size=300))))


def test_negative_binomial_matches_statsmodels():
    data = counts(0.7)
    joint = sm.NegativeBinomial(data["y"].to_numpy(), design(data)).fit(
        disp=0, method="newton", tol=1e-12
    )
    family = sm.families.NegativeBinomial(alpha=joint.params[-1])
    result = ficpy.fic(FORMULA, data, "z1", family="negative_binomial")
    for row in result.tidy().itertuples():
        fit = sm.GLM(data["y"], sm.add_constant(data[["z1", *row.terms]]), family).fit(tol=1e-12)
        assert row.estimate == pytest.approx(fit.params["z1"], rel=1e-6)
        if len(row.terms) == 2:
            assert row.std_error == pytest.approx(fit.bse["z1"], rel=1e-6)
    assert f"theta {1 / joint.params[-1]:.3g}" in result.summary()


def test_negative_binomial_falls_back_to_poisson_counts():
    data = counts(0).assign(y=lambda d: stats.binom.rvs(6, 0.5, size=300, random_state=0))
    first, second = (
        ficpy.fic(FORMULA, data, "z1", family=f) for f in ("negative_binomial", "poisson")
    )
    assert wide_error(first) == pytest.approx(wide_error(second), rel=1e-3)


def test_quasi_families_always_estimate_the_dispersion():
    data = counts(0)
    fit = sm.GLM(data["y"], design(data), sm.families.Poisson()).fit(scale="X2", tol=1e-12)
    assert ficpy.fic(FORMULA, data, "z1", family="quasipoisson").dispersion == pytest.approx(
        fit.scale
    )


@pytest.mark.parametrize(
    "options",
    [{"cov_type": "cluster"}, {"cov_type": "HC3", "cluster": "group"}, {"cov_type": "hc3"}],
)
def test_bad_covariance_options(options):
    with pytest.raises(ficpy.OptionError, match="cov_type"):
        ficpy.fic(FORMULA, clustered(), "z1", **options)
