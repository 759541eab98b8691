"""SIS's tuned fits and screening against recorded numbers and plain correlations."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ficpy_r_bridge import ncvreg_path, sis_screen, sis_tune_fit

pytestmark = pytest.mark.r("SIS")


def assert_matches(fit, run, columns):
    assert set(columns[fit.selected]) == set(run["terms"])
    expected = [(run["coef"] or {}).get(name, 0) for name in columns]
    assert_allclose([fit.intercept, *fit.coef], [run["intercept"], *expected], atol=1e-3)
    assert_allclose(fit.lambda_, run["lambda"], rtol=1e-6)


@pytest.mark.parametrize("tune", ["aic", "bic", "ebic", "cv"])
@pytest.mark.parametrize("name", ["prostate", "birthwt", "riboflavin"])
def test_tune_fit_matches_its_record(shared_reference, recorded_design, name, tune):
    case = shared_reference("sis_tune_fit_scad")["cases"][name]
    x, y = recorded_design(case)
    run = case["runs"][tune]
    fit = sis_tune_fit(x, y, family=case["family"], tune=tune, seed=1)
    assert_matches(fit, run, x.columns)
    assert fit.lambdas[run["lambda_index"] - 1] == fit.lambda_


@pytest.mark.parametrize("rounds", ["one_round", "iterated"])
@pytest.mark.parametrize("penalty", ["SCAD", "lasso"])
@pytest.mark.parametrize("name", ["riboflavin", "leukemia"])
def test_screening_matches_its_record(
    shared_reference, recorded_design, capfd, name, penalty, rounds
):
    case = shared_reference("sis_screening")["cases"][name]
    x, y = recorded_design(case)
    run = case["runs"][f"{penalty}_{rounds}"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = sis_screen(
            x, y, family=case["family"], penalty=penalty.lower(), iterate=rounds == "iterated"
        )
    assert_array_equal(x.columns[found.first_round], np.atleast_1d(run["first_screen"]))
    assert_matches(found, run, x.columns)
    assert len({str(warning.message) for warning in caught}) == len(caught)
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def wide():
    rng = np.random.default_rng(8)
    x = rng.normal(size=(50, 120))
    return x * rng.uniform(0.1, 10, 120), 3 * x[:, 70] - 2 * x[:, 5] + rng.normal(size=50)


def test_first_round_ranks_by_absolute_correlation(wide):
    x, y = wide
    found = sis_screen(x, y, size=7)
    assert_array_equal(found.first_round, np.argsort(-abs(np.corrcoef(y, x.T)[0, 1:]))[:7])
    assert_array_equal(found.selected, [5, 70])


def test_tuned_fit_lies_on_the_ncvreg_path(wide):
    fit = sis_tune_fit(*wide)
    path = ncvreg_path(*wide, lambdas=fit.lambdas[fit.lambdas >= fit.lambda_])
    assert_allclose(fit.coef, path.coefs[-1], atol=1e-3)


@pytest.mark.parametrize("iterate", [False, True])
def test_an_empty_selection_gives_the_mean(wide, iterate):
    x, y = wide
    found = sis_screen(x, y / 1000, iterate=iterate)  # SIS's BIC takes the noise variance as 1.
    assert found.selected.size == 0
    assert_allclose(found.intercept, y.mean() / 1000)


@pytest.mark.parametrize("call", [sis_screen, sis_tune_fit])
def test_the_generator_is_left_as_found_and_does_not_matter(wide, r_eval, call):
    first = call(*wide, tune="cv")
    expected = r_eval('set.seed(9, kind = "Wichmann-Hill"); runif(3)')
    r_eval("set.seed(9); 0")
    try:
        second = call(*wide, tune="cv")
        assert r_eval("runif(3)") == expected
        r_eval('rm(".Random.seed", envir = globalenv()); 0')
        call(*wide, tune="cv")
        assert r_eval('c(exists(".Random.seed"), RNGkind()[1])') == ["FALSE", "Wichmann-Hill"]
    finally:
        r_eval('RNGkind("default")')
    assert second.lambda_ == first.lambda_
