"""Bad input is refused with its cause."""

import numpy as np
import pytest
from shrinkage_oracles import simulate

from ficpy.errors import DataError, NotIdentifiedError, OptionError
from ficpy.shrinkage import (
    choose_by_cv,
    cross_validate,
    fit_path,
    information_criterion,
    lambda_grid,
    make_penalty,
    make_problem,
    screen_terms,
)

X, Y = simulate(0, 20, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.where(np.eye(20, 3, -4), np.nan, X)}, r"X has a missing .* at \[4, 0\]"),
        ({"X": np.full((20, 3), "a")}, "X must hold only numbers"),
        ({"X": X[:, 0]}, "one column per covariate"),
        ({"X": X * 1e200}, "too large to square"),
        ({"y": Y[1:]}, "there are 20 rows"),
        ({"y": np.full(20, 3.0)}, "is 3 in every row"),
        ({"y": np.zeros(20), "offset": Y, "family": "poisson"}, "is 0 in every row"),
        ({"family": "binomial"}, "must lie between 0 and 1"),
        ({"offset": np.full(20, np.inf)}, "offset has a missing or infinite"),
        ({"weights": -np.ones(20)}, "0 or more"),
        ({"weights": np.zeros(20)}, "at least 2 rows"),
        ({"protected": [0, 1, 2]}, "mask of True and False"),
        ({"protected": [True] * 3}, "no column to penalise"),
        ({"protected": [True, False, False], "terms": list("aab")}, "Term 'a' has both"),
    ],
)
def test_bad_data(change, message):
    with pytest.raises(DataError, match=message):
        make_problem(**{"X": X, "y": Y, **change})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: make_problem(X, Y, family="gamma"), "no family 'gamma'"),
        (lambda _: make_penalty("laso"), "penalty='laso'.*'lasso'"),
        (lambda _: make_penalty("elastic_net", alpha=2), "from 0"),
        (lambda _: make_penalty("lasso", alpha=0.5), "has no alpha"),
        (lambda _: make_penalty("lasso", gamma=3), "has no gamma"),
        (lambda _: make_penalty("scad", gamma=2), "above 2"),
        (lambda _: make_penalty(factors=[1, -1, 1]), "0 or more"),
        (lambda p: fit_path(p, make_penalty(factors=[0, 0, 0])), "Every penalty factor is 0"),
        (lambda p: fit_path(p, lambdas=[0.1, -1]), "none below 0"),
        (lambda p: fit_path(p, lambdas=[]), "at least one"),
        (lambda p: fit_path(p, lambdas=[np.nan]), "missing or infinite"),
        (lambda p: lambda_grid(p, min_ratio=1), "strictly between"),
        (lambda _: fit_path(make_problem(X, Y > 0, family="binomial"), "dantzig"), "gaussian"),
        (lambda p: cross_validate(p, folds=1), "from 2"),
        (lambda p: cross_validate(p, folds=21), "at most folds=20"),
        (lambda p: cross_validate(p, folds=np.ones(20)), "same fold"),
        (lambda p: cross_validate(p, rng="seed"), "rng must be"),
        (lambda p: choose_by_cv(cross_validate(p), "best"), "rule='best'"),
        (lambda p: information_criterion(p, fit_path(p), "aic"), "criterion='aic'"),
        (lambda p: screen_terms(p, size=0), "from 1"),
    ],
)
def test_bad_option(call, message):
    with pytest.raises(OptionError, match=message):
        call(make_problem(X, Y))


def test_missing_fold_label():
    with pytest.raises(DataError, match="missing label"):
        cross_validate(make_problem(X, Y), folds=np.resize([0, 1, np.nan], 20))


@pytest.mark.parametrize("lambdas", [None, [0.1]])
def test_protected_column_that_separates(lambdas):
    separated = X[:, 0] > np.median(X[:, 0])
    problem = make_problem(X, separated, family="binomial", protected=[True, False, False])
    with pytest.raises(NotIdentifiedError, match="separate the two classes"):
        fit_path(problem, lambdas=lambdas)


def test_protected_columns_that_leave_nothing_to_fit():
    with pytest.raises(NotIdentifiedError, match="already fit exactly"):
        fit_path(make_problem(X, 2 * X[:, 0], protected=[True, False, False]))
