import numpy as np
import pandas as pd
import pytest
from brute_force import LINKS, correlated, fic_table, glm
from numpy.testing import assert_allclose
from scipy import stats

import ficpy
from ficpy import focus

OPTIONAL = {"z2": [2], "z3": [3], "z4": [4]}
CASES = [
    ("gaussian", "identity"), ("gaussian", "log"),
    ("binomial", "logit"), ("binomial", "probit"), ("binomial", "cloglog"),
    ("poisson", "log"), ("poisson", "identity"),
    ("gamma", "log"), ("gamma", "inverse"), ("gamma", "identity"),
]  # fmt: skip


def sample(family, link, n=250, seed=3):
    rng = np.random.default_rng(seed)
    data = correlated(rng, n, 4).assign(shift=rng.uniform(-0.2, 0.2, n))
    X = np.c_[np.ones(n), data.iloc[:, :4]]
    level = 4 if link in ("identity", "inverse") else 0.3
    mean = LINKS[link]().inverse(X @ [level, 0.4, -0.3, 0.1, 0] + data["shift"].to_numpy())
    draw = {
        "gaussian": lambda: mean + 0.3 * rng.normal(size=n),
        "binomial": lambda: rng.binomial(1, mean),
        "poisson": lambda: rng.poisson(mean),
        "gamma": lambda: rng.gamma(5, mean / 5),
    }
    return data.assign(y=draw[family](), w=rng.uniform(0.5, 1.5, n)), X


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("family", "link"), CASES)
def test_table_and_interval_match_statsmodels(family, link, weighted):
    data, X = sample(family, link)
    options = {"offset": data["shift"].to_numpy(), "var_weights": data["w"] if weighted else None}
    result = ficpy.fic(
        "y ~ z1 + offset(shift) + (z2 + z3 + z4)",
        data,
        focus.prediction(data.head(1).assign(shift=0)),
        family=family,
        link=link,
        weights="w" if weighted else None,
    )
    wide = glm(data["y"], X, family, link, **options)
    expected = fic_table(
        wide,
        [0, 1],
        OPTIONAL,
        X[:1],
        refit=lambda k: glm(data["y"], X[:, k], family, link, **options),
    )
    assert result.tidy()["terms"].tolist() == expected["terms"].tolist()
    columns = ["estimate", "bias", "std_error", "rmse"]
    assert_allclose(result.tidy()[columns], expected[columns], rtol=2e-6, atol=1e-7)

    law = stats.t(wide.df_resid) if family in ("gaussian", "gamma") else stats.norm()
    radius = law.ppf(0.995) * np.sqrt(X[0] @ wide.cov_params() @ X[0])
    limits = np.sort(wide.family.link.inverse(X[0] @ wide.params + np.array([-radius, radius])))
    average = result.average(level=0.99).tidy().iloc[0]
    assert_allclose([average.conf_low, average.conf_high], limits, rtol=1e-6)
    assert average.conf_low < average.estimate < average.conf_high


@pytest.mark.parametrize(("family", "link"), [CASES[2], CASES[5], CASES[7]])
def test_aic_weights_come_from_refitted_likelihoods(family, link):
    data, X = sample(family, link)
    result = ficpy.fic(
        "y ~ z1 + (z2 + z3 + z4)", data, focus.prediction(data.head(1)), family=family, link=link
    )
    submodels = result.average("aic").submodels()
    criteria = []
    for terms in submodels["terms"]:
        kept = [0, 1, *(OPTIONAL[term][0] for term in terms)]
        fit = glm(data["y"], X[:, kept], family, link)
        scale = fit.deviance / len(X) if family == "gamma" else 1
        criteria.append(2 * len(kept) - 2 * fit.family.loglike(data["y"], fit.mu, scale=scale))
    weights = np.exp((min(criteria) - np.array(criteria)) / 2)
    assert_allclose(submodels["weight"], weights / weights.sum(), rtol=1e-6)


def grouped_binomial(spread):
    rng = np.random.default_rng(5)
    data = correlated(rng, 60, 3).assign(trials=rng.integers(5, 25, 60))
    chance = stats.logistic.cdf(0.5 * data["z1"] + spread * rng.normal(size=60))
    return data.assign(s=rng.binomial(data["trials"], chance)).eval("f = trials - s")


def test_binomial_data_may_be_grouped_in_any_way():
    data = grouped_binomial(spread=0)
    counted = pd.concat([data.assign(y=1, count=data["s"]), data.assign(y=0, count=data["f"])])
    single = counted.iloc[np.repeat(np.arange(len(counted)), counted["count"])]
    right, options = (
        "~ z1 + (z2 + z3)",
        {"focus": focus.prediction(data.head(2)), "family": "binomial"},
    )
    expected = ficpy.fic(f"y {right}", single, **options)
    for result in (
        ficpy.fic(f"cbind(s, trials - s) {right}", data, **options),
        ficpy.fic(f"I(s / trials) {right}", data, weights="trials", **options),
        ficpy.fic(f"y {right}", counted, weights="count", **options),
    ):
        pd.testing.assert_frame_equal(result.tidy(), expected.tidy(), atol=1e-7)
        pd.testing.assert_frame_equal(
            result.average("aic").tidy(), expected.average("aic").tidy(), atol=1e-7
        )
        assert_allclose(result.average().params, expected.average().params, atol=0.01)


def test_grouped_binomial_overdispersion_is_pearsons():
    data = grouped_binomial(spread=1)
    result = ficpy.fic("cbind(s, f) ~ z1 + (z2 + z3)", data, "z1", family="binomial")
    X = np.c_[np.ones(60), data[["z1", "z2", "z3"]]]
    wide = glm(data["s"] / data["trials"], X, "binomial", "logit", var_weights=data["trials"])
    assert result.dispersion == pytest.approx(wide.pearson_chi2 / wide.df_resid)


def test_true_poisson_counts_are_rarely_called_overdispersed():
    rng, called = np.random.default_rng(0), 0
    for _ in range(60):
        data = correlated(rng, 150, 2)
        data["y"] = rng.poisson(np.exp(-1.5 + data["z1"]))
        called += ficpy.fic("y ~ z1 + (z2)", data, "z1", family="poisson").dispersion != 1
    assert called <= 3


@pytest.mark.parametrize(
    ("family", "values", "message"),
    [
        ("binomial", [1, 2], "0 or 1.* has the value 2"),
        ("poisson", [-1, 3], "zero or more"),
        ("gamma", [0, 3], "above zero"),
        ("gaussian", ["no", "yes"], "family='binomial'"),
        ("gaussian", [4, 4], "never varies"),
    ],
)
def test_a_response_outside_the_family_is_named(family, values, message):
    data = correlated(np.random.default_rng(0), 20, 2).assign(y=values * 10)
    with pytest.raises(ficpy.DataError, match=message):
        ficpy.fic("y ~ (z1 + z2)", data, "z1", family=family)


def test_the_interval_allows_for_a_logistic_fit_inflated_by_many_columns():
    def draw(rng):
        data = pd.DataFrame(rng.normal(size=(200, 45))).add_prefix("z")
        data["y"] = 1.5 * data["z0"] > rng.logistic(size=200)
        return ficpy.scenarios.Replicate("y ~ z0 + (.)", data, "z0", 1.5, {"family": "binomial"})

    study = ficpy.simulate({"many": draw}, ["wide", "adaptive"], replicates=60, rng=0)
    coverage = study.tidy().set_index("method")["coverage"]
    assert coverage["wide"] < 0.8
    assert coverage["adaptive"] >= 0.9
