import numpy as np
import pytest
from brute_force import linear_data
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import ficpy
from ficpy.sklearn import (
    FocusedClassifier,
    FocusedRegressor,
    PenalizedClassifier,
    PenalizedRegressor,
)


@pytest.mark.filterwarnings("ignore::ficpy.FicpyWarning")
@parametrize_with_checks(
    [FocusedRegressor(), FocusedClassifier(), PenalizedRegressor(), PenalizedClassifier()]
)
def test_conventions(estimator, check):
    check(estimator)


def test_estimators_repeat_the_formula_calls():
    data = linear_data()
    X = data.drop(columns="y")
    for estimator, expected in [
        (FocusedRegressor(protected=["z2"]), ficpy.fic("y ~ z2 + (.)", data, "z2").average()),
        (
            PenalizedRegressor("scad", protected=[1]),
            ficpy.penalized("y ~ z2 + (.)", data, penalty="scad"),
        ),
    ]:
        assert_allclose(estimator.fit(X, data["y"]).predict(X), expected.predict(data), atol=1e-8)
        assert_allclose(estimator.coef_, expected.params[X.columns], atol=1e-8)


def test_in_a_pipeline_and_a_search():
    data = linear_data(n=150, signal=2)
    X, labels = data.drop(columns="y"), np.where(data["y"] > 0, "up", "down")
    assert (
        cross_val_score(
            make_pipeline(StandardScaler(), FocusedClassifier()), X, labels, cv=3
        ).mean()
        > 0.8
    )
    search = GridSearchCV(PenalizedRegressor(), {"lambdas": [0.01, 10]}, cv=3).fit(X, data["y"])
    assert search.best_estimator_.lambda_ == 0.01
