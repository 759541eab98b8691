"""Against numbers recorded from R's fic and MuMIn."""

import re

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ficpy
from ficpy import focus


def formula_of(reference, response):
    protected = [term for term in reference["protected_terms"] if term != "(Intercept)"]
    optional = " + ".join(reference["optional_terms"])
    return f"{response} ~ {' + '.join([*protected, f'({optional})'])}"


def key(terms):
    return "+".join(terms) or "(none)"


def assert_rows_match(result, recorded, rtol, rename=key):
    table = result.tidy()
    assert len(table) == len(recorded["results"]) * (len(recorded["points"]) + 1)
    for row in table.itertuples():
        expected = recorded["results"][rename(row.terms)]["independent"][row.focus]
        assert_allclose(
            [row.estimate, row.std_error, row.rmse],
            [expected["focus"], expected["se"], expected["rmse.adj"]],
            rtol=rtol,
        )
        # A root magnifies the rounding in a zero squared bias.
        assert_allclose(row.bias, expected["bias"], rtol=rtol, atol=1e-6 * row.std_error)


def with_average(points, recorded):
    return [points, focus.pooled(points, recorded["average_weights"], label="Average")]


@pytest.mark.parametrize(
    ("name", "rtol", "options"),
    [
        ("fic_birthwt_logistic", 1e-6, {}),
        ("fic_mtcars_linear", 1e-9, {}),
        ("fic_quine_poisson", 1e-6, {"dispersion": 1}),
    ],
)
def test_every_independent_row(shared_reference, shared_data, name, rtol, options):
    reference = shared_reference(name)
    recorded = reference["foci"][0]
    points = focus.prediction(pd.DataFrame.from_dict(recorded["points"], orient="index"))
    result = ficpy.fic(
        formula_of(reference, reference["response"]),
        shared_data(reference["data_file"]),
        with_average(points, recorded),
        family=reference["family"],
        reference="wide",
        top=None,
        **options,
    )
    assert_rows_match(result, recorded, rtol)
    for row in result.best.itertuples():
        assert key(row.terms) == recorded["best_model"][row.focus]["independent_by_rmse.adj"]


def test_quine_is_overdispersed_by_default(shared_data):
    quine = shared_data("quine.csv")
    call = ("Days ~ Eth + (Sex + Age + Lrn)", quine, focus.prediction(quine.iloc[[0]]))
    default = ficpy.fic(*call, family="poisson")
    plain = ficpy.fic(*call, family="poisson", dispersion=1)
    assert default.dispersion == pytest.approx(13.2, abs=0.05)
    assert "overdispersed" in default.summary()
    assert default.best["terms"].item() != plain.best["terms"].item()
    widths = [r.average().tidy().eval("conf_high / conf_low").item() for r in (default, plain)]
    assert widths[0] > widths[1] ** 3.6


@pytest.mark.parametrize("criterion", ["AIC", "AICc", "BIC"])
def test_information_averages_match_mumin(shared_reference, shared_data, criterion):
    reference = shared_reference("mumin_prostate")
    recorded = reference["criteria"][criterion]
    rows = pd.DataFrame.from_dict(reference["points"], orient="index")
    result = ficpy.fic(
        formula_of(reference, "lpsa"), shared_data("prostate.csv"), focus.prediction(rows)
    )
    average = result.average(criterion.lower())

    def table(name):
        frame = pd.DataFrame.from_dict(recorded[name], orient="index")
        return frame.rename(index={"(Intercept)": "Intercept"})

    assert_allclose(average.tidy()[["estimate", "rmse"]], table("prediction"), rtol=1e-9)
    assert_allclose(average.predict(rows), table("prediction")["estimate"], rtol=1e-9)
    full = table("full_average")
    assert_allclose(average.params[full.index], full["estimate"], rtol=1e-9)
    assert_allclose(average.coefficients().loc[full.index], full, rtol=1e-9)
    conditional = average.coefficients(conditional=True).loc[full.index]
    assert_allclose(conditional, table("conditional_average"), rtol=1e-9)
    for term, importance in average.importance.items():
        assert importance == pytest.approx(recorded["sum_of_weights"][term], rel=1e-9)
    submodels = average.submodels().query("focus == 'p1'")
    expected = [recorded["results"][key(terms)]["weight"] for terms in submodels["terms"]]
    assert len(expected) == 128
    assert_allclose(submodels["weight"], expected, rtol=1e-9)


def test_mtcars_quantile(shared_reference, shared_data):
    reference = shared_reference("fic_mtcars_linear")
    recorded = reference["foci"][1]
    points = focus.quantile(0.1, pd.DataFrame.from_dict(recorded["points"], orient="index"))
    result = ficpy.fic(
        formula_of(reference, "mpg"),
        shared_data("mtcars.csv"),
        with_average(points, recorded),
        reference="wide",
    )
    assert_rows_match(result, recorded, 1e-9)


@pytest.mark.parametrize("number", range(3))
def test_melanoma(shared_reference, shared_data, number):
    reference = shared_reference("fic_melanoma_cox")
    recorded = reference["foci"][number]

    def rows(side=None):
        chosen = {
            name: point[side] if side else point for name, point in recorded["points"].items()
        }
        return pd.DataFrame.from_dict(chosen, orient="index").astype({"infilt": int, "depth": int})

    if recorded["type"] == "hazard_ratio":
        points = focus.hazard_ratio(rows("at"), rows("reference"))
    else:
        curve = {"survival": focus.survival, "cumhaz": focus.cumulative_hazard}
        points = curve[recorded["type"]](5, rows())
    result = ficpy.fic(
        "Surv(years, event) ~ sex + (thick_centred + C(infilt) + epith + ulcer + C(depth) + age)",
        shared_data("melanoma.csv").sample(frac=1, random_state=0),
        with_average(points, recorded),
        family="cox",
        reference="wide",
    )
    assert_rows_match(
        result, recorded, 1e-6, lambda terms: re.sub(r"C\((\w+)\)", r"\1", key(terms))
    )
