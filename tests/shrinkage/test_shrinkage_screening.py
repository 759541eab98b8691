"""Screening against refitted models, and on the designs that it exists for."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from shrinkage_oracles import simulate

from ficpy.shrinkage import make_problem, screen_terms


def test_gaussian_ranking_is_that_of_refitting_beside_the_protected_columns():
    X, y = simulate(1, 50, 30)
    weights, protected = np.linspace(0.5, 2, 50), np.arange(30) < 2
    rss = [sm.WLS(y, sm.add_constant(X[:, [0, 1, j]]), weights).fit().ssr for j in range(2, 30)]
    screen = screen_terms(make_problem(X, y, weights=weights, protected=protected), size=9)
    assert_array_equal(screen.kept, 2 + np.argsort(rss)[:9])
    assert_array_equal(np.flatnonzero(screen.columns), np.sort([0, 1, *screen.kept]))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_utility_is_the_score_test_on_one_degree_of_freedom(family):
    X, y = simulate(2, 120, 7, family)
    terms, offset = np.array([0, 1, 2, 2, 3, 3, 3]), np.linspace(-0.4, 0.4, 120)
    problem = make_problem(X, y, family=family, offset=offset, protected=terms == 0, terms=terms)
    model = getattr(sm.families, family.capitalize())()
    base = sm.GLM(y, sm.add_constant(X[:, 0]), model, offset=offset).fit(tol=1e-12)
    tails = [np.ravel(base.score_test(exog_extra=X[:, terms == t])[1])[0] for t in (1, 2, 3)]
    assert_allclose(screen_terms(problem).utility[1:], stats.chi2.isf(tails, 1), rtol=1e-6)


def test_overwhelming_terms_keep_their_order():
    X, _ = simulate(3, 8000, 6, correlation=0.0)
    X /= X.std(axis=0)
    screen = screen_terms(make_problem(X, X @ [1, 1, 2, 2, 1.5, 1.5], terms=np.arange(6) // 2))
    assert_array_equal(screen.kept, [1, 2, 0])
    assert np.isfinite(screen.utility).all()


@given(seed=st.integers(0, 10**6), iterate=st.booleans())
def test_units_do_not_matter(seed, iterate):
    X, y = simulate(seed, 40, 90)
    units, protected = 10.0 ** np.random.default_rng(seed).integers(-9, 9, 90), np.arange(90) == 7
    plain = screen_terms(make_problem(X, y, protected=protected), iterate=iterate)
    odd = make_problem((X + 1e3) * units, y * 1e-7, protected=protected)
    assert_array_equal(screen_terms(odd, iterate=iterate).kept, plain.kept)


@pytest.mark.parametrize("iterate", [False, True])
def test_a_factor_is_ranked_whole_whatever_its_coding(iterate):
    X, y = simulate(4, 80, 50)
    dummies = np.eye(4)[np.arange(80) % 4]
    y = y + dummies @ [0.0, 2.0, -2.0, 1.0]
    screens = []
    for coding in (dummies[:, 1:], dummies):
        terms = np.minimum(np.arange(50 + coding.shape[1]), 50)
        problem = make_problem(np.column_stack([X, coding]), y, terms=terms)
        screens.append(screen_terms(problem, size=6, iterate=iterate))
        assert screens[-1].columns[50:].all()
    assert_allclose(screens[0].utility, screens[1].utility)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_iterating_finds_a_column_that_matters_only_jointly(family):
    """The fourth column is uncorrelated with the response (Fan and Lv 2008, section 4.2)."""
    found = np.zeros(2)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = (rng.normal(size=(300, 400)) + (common := rng.normal(size=(300, 1)))) * np.sqrt(0.5)
        X[:, 3:4] = common
        y = 2 * (X[:, :3].sum(axis=1) - 3 * np.sqrt(0.5) * X[:, 3]) + rng.logistic(size=300)
        problem = make_problem(X, y if family == "gaussian" else y > 0, family=family)
        found += [screen_terms(problem, iterate=flag).columns[:4].all() for flag in (False, True)]
    assert found[0] <= 1
    assert found[1] >= 9


@pytest.mark.parametrize("iterate", [False, True])
def test_useless_columns_are_never_kept(iterate):
    X, y = simulate(5, 40, 3)
    X = np.column_stack([X, np.full(40, 0.3), 2 * X[:, 0] + 1])
    problem = make_problem(X, y, protected=np.arange(5) == 0)
    assert set(screen_terms(problem, iterate=iterate).kept) == {1, 2}


def test_iterating_survives_a_selection_that_fits_exactly():
    X, _ = simulate(6, 40, 60)
    screen = screen_terms(make_problem(X, X[:, 0]), iterate=True)
    assert screen.kept[0] == 0


def test_iterating_survives_separation():
    X, _ = simulate(7, 60, 100)
    problem = make_problem(X, X[:, 9] > np.median(X[:, 9]), family="binomial")
    assert 9 in screen_terms(problem, iterate=True).kept
