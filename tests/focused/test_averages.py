import numpy as np
import pytest
from brute_force import fic_table, glm, linear_data
from numpy.testing import assert_allclose

import ficpy
from ficpy import focus
from ficpy.averaging import mixtures


def brute_force_weights(data, family, link, kind):
    X = np.c_[np.ones(len(data)), data.drop(columns="y")]
    optional = {name: [j + 1] for j, name in enumerate(data.columns[:-1])}
    wide = glm(data["y"], X, family, link)
    table = fic_table(
        wide, [0], optional, X[:1], refit=lambda k: glm(data["y"], X[:, k], family, link)
    )
    v_wide = np.ptp(table["std_error"] ** 2)
    exponent = {
        "fic": -(table["rmse"] ** 2) / (2 * v_wide),
        "bic": table["loglik"] - table["k"] * np.log(len(X)) / 2,
    }[kind]
    weights = np.exp(exponent - exponent.max())
    return table.assign(weight=weights / weights.sum())


@pytest.mark.parametrize("kind", ["fic", "bic"])
@pytest.mark.parametrize(
    ("family", "link", "refits", "tolerance"),
    [
        ("gaussian", "identity", 64, 1e-9),
        ("gaussian", "identity", 5, 1e-9),
        ("binomial", "logit", 64, 1e-7),
        ("binomial", "logit", 5, 0.05),  # With 59 of 64 submodels as one-step fits.
    ],
)
def test_weights_cover_all_subsets_whatever_is_listed(
    monkeypatch, kind, family, link, refits, tolerance
):
    monkeypatch.setattr(mixtures, "MAX_REFITS", refits)
    data = linear_data(4, n=300, signal=0.15)
    if family == "binomial":
        data["y"] = data["y"] > 0
    expected = brute_force_weights(data, family, link, kind)
    result = ficpy.fic("y ~ (.)", data, focus.prediction(data.head(1)), family=family, top=3)
    average = result.average(kind)
    estimate = expected["weight"] @ expected["estimate"]
    assert average.tidy()["estimate"].item() == pytest.approx(estimate, abs=tolerance / 10)
    for term, importance in average.importance.items():
        has_term = expected["terms"].map(lambda terms, term=term: term in terms)
        assert importance == pytest.approx(expected["weight"] @ has_term, abs=tolerance)


@pytest.mark.parametrize("weights", ["adaptive", "fic", "aic"])
def test_predict_is_the_prediction_focus(weights):
    data = linear_data().assign(y=lambda d: d["y"] > 0)
    rows = data.iloc[[7, 3, 3]]
    result = ficpy.fic("y ~ z1 + (.)", data, "z1", family="binomial")
    predicted = result.average(weights).predict(rows)
    expected = result.refocus(focus.prediction(rows)).average(weights).tidy()
    assert predicted.index.tolist() == [7, 3, 3]
    assert_allclose(predicted, expected["estimate"], rtol=1e-10)
    assert result.average(weights).predict(rows.head(0)).empty


def test_subset_weights_say_when_they_cannot_be_had():
    with pytest.raises(ficpy.NotIdentifiedError, match=r"41 coefficients .*'adaptive'"):
        ficpy.fic("y ~ (.)", linear_data(n=30, q=40), "z1").average("aic")
    with pytest.raises(ficpy.LimitError, match="at most 28"):
        ficpy.fic("y ~ (.)", linear_data(n=300, q=40), "z1").average("fic")
    ratio = focus.function(lambda b: b["z1"] / b["z2"])
    with pytest.raises(ficpy.FocusError, match="Protect that term"):
        ficpy.fic("y ~ (.)", linear_data(), ratio).average("aic").tidy()


@pytest.mark.parametrize("options", [{"weights": "AIC"}, {"level": 95}, {"level": "high"}])
def test_bad_options(options):
    with pytest.raises(ficpy.OptionError, match=next(iter(options))):
        ficpy.fic("y ~ (.)", linear_data(), "z1").average(**options)
