"""Arguments that are refused before R is needed."""

import numpy as np
import pytest

import ficpy_r_bridge as bridge

X, Y = np.arange(12.0).reshape(6, 2), np.array([0, 1, 0, 1, 1, 0])
FIC = {"protected": [1, 0], "submodels": [[1, 1]], "rows": [[1, 2]]}
COX = {"family": "cox", "time": X[:, 0]}


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        (bridge.glm_fit, {"y": Y[:3]}, r"y must have shape 6; got \(3,\)"),
        (bridge.glm_fit, {"x": X[:, 0]}, "x must have shape any x any"),
        (bridge.glm_fit, {"x": X[:, :0]}, "x is empty"),
        (bridge.glm_fit, {"x": [["a"]]}, "x must hold numbers"),
        (bridge.glm_fit, {"offset": Y * np.nan}, "offset has missing values"),
        (bridge.glm_fit, {"y": Y + np.inf}, "y has infinite values"),
        (bridge.glm_fit, {"weights": Y - 1}, "weights must be at least 0"),
        (bridge.glm_fit, {"family": "gaussian); quit("}, "family must be one of gaussian,"),
        (bridge.glm_fit, {"family": "poisson", "link": "logit"}, "poisson link must be one of"),
        (bridge.glm_fit, {"family": "gamma"}, "gamma y must be positive"),
        (bridge.glmnet_path, {"family": "binomial", "y": Y + 1}, "between 0 and 1"),
        (bridge.glmnet_path, {"family": "poisson", "y": Y - 1}, "cannot be negative"),
        (bridge.glmnet_path, {"alpha": 1.5}, "alpha must lie"),
        (bridge.glmnet_path, {"threshold": 0}, "threshold must be positive"),
        (bridge.glmnet_path, {"lambdas": [1, -1]}, "lambdas cannot be negative"),
        (bridge.glmnet_path, {"penalty_factors": [1, -1]}, "cannot be negative"),
        (bridge.glmnet_path, {"penalty_factors": [np.inf] * 2}, "no column to fit"),
        (bridge.glmnet_path, {"penalty_factors": [0, 0]}, "no default grid"),
        (bridge.glmnet_path, {"folds": 3}, "folds must be 6 labels"),
        (bridge.glmnet_path, {"folds": Y, "weights": Y}, "at least two folds"),
        (bridge.glmnet_path, {"family": "cox"}, "needs time"),
        (bridge.glmnet_path, {"time": X[:, 0]}, 'belong to family="cox"'),
        (bridge.glmnet_path, COX | {"ties": "exact"}, "ties must be one of efron"),
        (bridge.glmnet_path, COX | {"entry": X[:, 0]}, "entry must come before"),
        (bridge.glmnet_path, COX | {"y": 0 * Y}, "no events"),
        (bridge.glmnet_path, COX | {"y": Y + 1}, "event must hold only 0 and 1"),
        (bridge.glm_fit, {"cov_type": "HC9"}, "cov_type must be one of HC0"),
        (bridge.glm_fit, {"clusters": ["a"] * 6}, "at least two clusters"),
        (bridge.glm_fit, {"clusters": [None, *range(5)]}, "clusters has missing"),
        (bridge.ncvreg_path, {"family": "binomial", "y": Y / 2}, "only 0 and 1"),
        (bridge.ncvreg_path, {"penalty": "ridge"}, "penalty must be one of scad"),
        (bridge.sis_tune_fit, {}, "n_folds must be a whole number from 2 to 6"),
        (bridge.sis_screen, {"size": 3}, "size must be a whole number from 1 to 2"),
        (bridge.sis_screen, {"seed": None}, "seed must be a whole number"),
        (bridge.fic_table, FIC | {"protected": [0, 0]}, "at least one protected"),
        (bridge.fic_table, FIC | {"submodels": [[0, 1]]}, "must keep the protected"),
        (bridge.fic_table, FIC | {"rows": [1, 2]}, "rows must have shape any x 2"),
    ],
)
def test_bad_arguments_are_named(call, arguments, message):
    with pytest.raises(bridge.RInputError, match=message):
        call(**{"x": X, "y": Y} | arguments)
