"""The default solver settings against numbers recorded from glmnet, ncvreg, flare and SIS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from shrinkage_oracles import optimality_violation

from ficpy.shrinkage import (
    choose_by_cv,
    cross_validate,
    fit_path,
    make_penalty,
    make_problem,
    screen_terms,
)


class Case:
    """One recorded case, as arrays."""

    def __init__(self, record, frame):
        self.record, self.family = record, record["family"]
        response, terms = record["formula"].split(" ~ ")
        self.names = list(frame.columns.drop(response)) if terms == "." else terms.split(" + ")
        self.X, self.y = frame[self.names].to_numpy(float), frame[response].to_numpy(float)
        self.protected = np.isin(self.names, record["protected_terms"])
        self.problem = make_problem(self.X, self.y, family=self.family, protected=self.protected)
        self.folds = np.arange(len(self.y)) % 10
        steps = record.get("path", [])
        self.lambdas = np.array([step["lambda"] for step in steps])
        self.intercept = np.array([step["intercept"] for step in steps])
        self.coef = np.array(
            [[dict(step["coef"]).get(name, 0.0) for name in self.names] for step in steps]
        )

    def assert_matches(self, path, steps=slice(None)):
        assert path.converged.all()
        assert_allclose(path.coef[steps], self.coef[steps], rtol=0, atol=1e-6)
        assert_allclose(path.intercept[steps], self.intercept[steps], rtol=0, atol=1e-6)


@pytest.fixture
def load(shared_reference, shared_data):
    def load_case(file, name):
        record = shared_reference(file)["cases"][name]
        return Case(record, shared_data(record["data_file"]))

    return load_case


@pytest.mark.parametrize(
    "name",
    ["prostate_lasso", "prostate_lasso_protected", "birthwt_enet_protected", "riboflavin_lasso"],
)
def test_path_and_cv_match_glmnet(load, name):
    case = load("glmnet_paths", name)
    lambdas = case.lambdas / np.mean(~case.protected)  # glmnet rescales its penalty factors.
    penalty = make_penalty("elastic_net", alpha=case.record["options"]["alpha"])
    cv = cross_validate(case.problem, penalty, lambdas=lambdas, folds=case.folds)
    case.assert_matches(cv.path)
    assert_allclose(cv.error, case.record["cv"]["cvm"], rtol=0, atol=1e-6)
    assert case.lambdas[choose_by_cv(cv)] == case.record["cv"]["lambda.min"]


def test_gaussian_elastic_net_matches_glmnet_once_its_ridge_is_rescaled(load):
    case = load("glmnet_paths", "prostate_enet_protected")
    l1, l2 = 0.5, 0.5 / case.y.std()
    lambdas = case.lambdas / np.mean(~case.protected) * (l1 + l2)
    penalty = make_penalty("elastic_net", alpha=l1 / (l1 + l2))
    case.assert_matches(fit_path(case.problem, penalty, lambdas=lambdas))


@pytest.mark.parametrize("penalty", ["SCAD", "MCP"])
@pytest.mark.parametrize("name", ["prostate", "prostate_protected"])
def test_path_and_cv_match_ncvreg(load, name, penalty):
    case = load("ncvreg_paths", f"{name}_{penalty}")
    cv = cross_validate(case.problem, penalty, lambdas=case.lambdas, folds=case.folds)
    case.assert_matches(cv.path)
    assert_allclose(cv.error, case.record["cv"]["cve"], rtol=0, atol=1e-6)
    assert_allclose(cv.std_error, case.record["cv"]["cvse"], rtol=0, atol=1e-6)
    assert case.lambdas[choose_by_cv(cv)] == case.record["cv"]["lambda.min"]


@pytest.mark.parametrize("penalty", ["SCAD", "MCP"])
def test_wide_path_matches_ncvreg_where_column_order_does_not_matter(load, penalty):
    case = load("ncvreg_paths", f"riboflavin_{penalty}")
    path = fit_path(case.problem, penalty, lambdas=case.lambdas)
    case.assert_matches(path, [step["same_with_reversed_columns"] for step in case.record["path"]])
    assert optimality_violation(case.X, case.y, path) < 1e-8


@pytest.mark.parametrize("penalty", ["SCAD", "MCP"])
@pytest.mark.parametrize("name", ["birthwt", "birthwt_protected"])
def test_binomial_path_meets_the_textbook_conditions_that_ncvreg_does_not(load, name, penalty):
    case = load("ncvreg_paths", f"{name}_{penalty}")
    path = fit_path(case.problem, penalty, lambdas=case.lambdas)
    options = {"family": "binomial", "protected": case.protected}
    assert path.converged.all()
    assert optimality_violation(case.X, case.y, path, **options) < 1e-8


def test_dantzig_matches_flare(load):
    case = load("flare_dantzig", "prostate_dantzig")
    n = len(case.y)  # flare scales columns with the divisor n - 1.
    lambdas = case.lambdas * np.sqrt(n / (n - 1))
    case.assert_matches(fit_path(case.problem, "dantzig", lambdas=lambdas))


@pytest.mark.parametrize("name", ["riboflavin", "leukemia"])
def test_first_round_matches_sis(load, name):
    case = load("sis_screening", name)
    runs, correlations = case.record["runs"], case.record["top50_abs_correlation"]
    once, iterated = screen_terms(case.problem), screen_terms(case.problem, iterate=True)
    assert {case.names[j] for j in once.kept} == set(runs["SCAD_one_round"]["first_screen"])
    assert {case.names[j] for j in iterated.rounds[0]} == set(runs["SCAD_iterated"]["first_screen"])
    utility = once.utility[[case.names.index(column) for column in correlations]]
    assert_allclose(np.sqrt(utility / len(case.y)), list(correlations.values()), rtol=1e-7)
