import numpy as np
import pandas as pd
import pytest
from brute_force import correlated, fic_table, glm, linear_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ficpy
from ficpy import focus

FORMULA = "y ~ z1 + (z2 + z3 + z4 + g + z1:g + z2:z3 + z2:g)"
OPTIONAL = {
    "z2": [2], "z3": [3], "z4": [4], "g": [5, 6], "z1:g": [7, 8], "z2:z3": [9], "z2:g": [10, 11],
}  # fmt: skip
PARENTS = {"z1:g": ["g"], "z2:z3": ["z2", "z3"], "z2:g": ["z2", "g"]}


def mixed_problem(seed, family, n=300):
    rng = np.random.default_rng(seed)
    data = correlated(rng, n, 4).assign(g=rng.choice(list("abc"), n))
    z, dummies = data.iloc[:, :4].to_numpy(), pd.get_dummies(data["g"]).to_numpy()[:, 1:]
    X = np.c_[np.ones(n), z, dummies, z[:, :1] * dummies, z[:, 1] * z[:, 2], z[:, 1:2] * dummies]
    eta = X @ (0.25 * rng.normal(size=12) * (rng.random(12) < 0.6))
    draws = {"gaussian": eta + rng.normal(size=n), "binomial": eta > rng.logistic(size=n)}
    return data.assign(y=draws[family]), X


@given(
    seed=st.integers(0, 10**6),
    family=st.sampled_from(["gaussian", "binomial"]),
    search=st.sampled_from(["exhaustive", "branch_and_bound"]),
    n_points=st.sampled_from([1, 3, 15]),
    hierarchy=st.booleans(),
    top=st.sampled_from([1, 7, 200]),
)
def test_exact_searches_equal_brute_force(seed, family, search, n_points, hierarchy, top):
    data, X = mixed_problem(seed, family)
    shares = np.arange(1.0, n_points + 1)
    result = ficpy.fic(
        FORMULA,
        data,
        focus.pooled(focus.prediction(data.head(n_points)), shares),
        family=family,
        reference="wide",
        search=search,
        hierarchy=hierarchy,
        top=top,
    )
    wide = glm(data["y"], X, family, "logit" if family == "binomial" else "identity")
    expected = fic_table(wide, [0, 1], OPTIONAL, X[:n_points], shares, PARENTS if hierarchy else {})
    table = result.tidy()
    assert result.proven
    assert table["terms"].is_unique
    assert_allclose(table["rmse"], expected["rmse"].head(top), rtol=1e-7)
    same = table.merge(expected, on="terms")
    assert len(same) == len(table)
    assert_allclose(same["std_error_x"], same["std_error_y"], rtol=1e-7)
    assert_allclose(same["bias_x"], same["bias_y"], rtol=1e-5, atol=1e-7)


@given(
    seed=st.integers(0, 10**6),
    family=st.sampled_from(["gaussian", "binomial"]),
    top=st.sampled_from([1, 7, None]),
)
def test_points_that_share_a_walk_each_equal_brute_force(seed, family, top):
    data, X = mixed_problem(seed, family)
    rows = focus.prediction(data.head(40))
    table = ficpy.fic(FORMULA, data, rows, family=family, reference="wide", top=top).tidy()
    wide = glm(data["y"], X, family, "logit" if family == "binomial" else "identity")
    for point in (0, 17, 39):
        expected = fic_table(wide, [0, 1], OPTIONAL, X[[point]], np.ones(1), PARENTS)
        own = table[table["focus"] == point]
        assert_allclose(own["rmse"], expected["rmse"][:top], rtol=1e-7)
        same = own.merge(expected, on="terms")
        assert len(same) == len(own)
        assert_allclose(same["bias_x"], same["bias_y"], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("reference", ["wide", "ensemble"])
def test_points_that_share_a_long_walk_rank_as_they_do_alone(reference):
    data = linear_data(3, n=120, q=15)
    result = ficpy.fic("y ~ (.)", data, focus.prediction(data.head(35)), reference=reference)
    for point in (0, 20, 34):
        alone = result.refocus(focus.prediction(data.iloc[[point]])).tidy()
        together = result.tidy().query(f"focus == {point}").reset_index(drop=True)
        pd.testing.assert_frame_equal(together, alone, rtol=1e-7)


@pytest.mark.parametrize("reference", ["wide", "ensemble"])
@pytest.mark.parametrize("seed", range(6))
def test_branch_and_bound_equals_exhaustive(seed, reference):
    data = linear_data(seed, n=120, q=16, signal=0.2 * seed)
    foci = [focus.prediction(data.head(2)), focus.pooled(focus.prediction(data)), "z1 - z9"]
    exact, bounded = (
        ficpy.fic("y ~ (.)", data, foci, search=search, reference=reference, top=30).tidy()
        for search in ("exhaustive", "branch_and_bound")
    )
    assert_allclose(bounded["rmse"], exact["rmse"], rtol=1e-8)


@pytest.mark.parametrize("reference", ["wide", "ensemble"])
@pytest.mark.parametrize("seed", range(4))
def test_forward_rows_are_scored_as_in_the_full_table(seed, reference):
    data, _ = mixed_problem(seed, "gaussian")
    call = (FORMULA, data, focus.pooled(focus.prediction(data.head(20))))
    full = ficpy.fic(*call, top=None, reference=reference).tidy()
    result = ficpy.fic(*call, search="forward", reference=reference)
    same = result.tidy().merge(full, on="terms")
    assert not result.proven
    assert "not proven" in " ".join(result.summary().split())
    assert len(same) == len(result.tidy())
    assert_allclose(same["rmse_x"], same["rmse_y"], rtol=1e-8)
    assert same["rmse_x"][0] < 1.02 * full["rmse"][0]


def test_default_proves_the_best_of_forty_terms():
    data = linear_data(1, n=500, q=40)
    call = ("y ~ (.)", data, focus.prediction(data.head(1)))
    result = ficpy.fic(*call)
    assert (result.search, result.proven) == ("branch_and_bound", True)
    assert result.best["rmse"].item() <= ficpy.fic(*call, search="forward").best["rmse"].item()


def test_ties_go_to_the_smallest_submodel():
    data = linear_data(2, n=400, q=34)
    useless = ficpy.fic("y ~ (.)", data, focus.pooled("z30")).tidy()
    assert useless["rmse"].is_monotonic_increasing
    assert useless["terms"][0] == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "exhaustive"}, "at most 32 .*'branch_and_bound'"),
        ({"top": None}, r"limit is 2\*\*22"),
    ],
)
def test_hopeless_searches_are_refused(options, message):
    with pytest.raises(ficpy.LimitError, match=message):
        ficpy.fic("y ~ (.)", linear_data(n=400, q=60), "z1", **options)
