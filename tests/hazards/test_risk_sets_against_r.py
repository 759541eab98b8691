import numpy as np
import pytest
from hazard_oracles import FEATURES, survival_data
from numpy.testing import assert_allclose

from ficpy.hazards import TIES, RiskSets
from ficpy_r_bridge import cox_fit, cox_survival

pytestmark = [
    pytest.mark.r("survival"),
    pytest.mark.parametrize("features", FEATURES, ids="+".join),
    pytest.mark.parametrize("ties", TIES),
    pytest.mark.filterwarnings("error"),
]


def test_the_fit_and_its_covariances_match_coxph(features, ties):
    X, data = survival_data(features, n=90)
    sets, fit = RiskSets.of(**data, ties=ties), cox_fit(X, **data, ties=ties)
    (deviance,), (score,), (information,) = sets.derivatives(X, fit.coef[None])
    assert_allclose(deviance, fit.deviance, rtol=1e-12)
    assert_allclose(score, 0, atol=1e-7)
    assert_allclose(np.linalg.inv(information), fit.covariance, rtol=1e-8)

    influence = sets.score_residuals(X, fit.coef) @ fit.covariance
    robust = cox_fit(X, **data, ties=ties, robust=True)
    assert_allclose(influence.T @ influence, robust.covariance, rtol=1e-8)
    by_cluster = influence.reshape(30, 3, 3).sum(axis=1)
    clustered = cox_fit(X, **data, ties=ties, clusters=(np.arange(90) // 3).astype(str))
    assert_allclose(by_cluster.T @ by_cluster, clustered.covariance, rtol=1e-8)


def test_survival_and_its_error_match_survfit(features, ties):
    X, data = survival_data(features, n=90)
    sets, fit = RiskSets.of(**data, ties=ties), cox_fit(X, **data, ties=ties)
    stratum, row, shift = 2 * ("strata" in data), X[:1], 0.4 * ("offset" in data)
    curves = cox_survival(
        X,
        **data,
        ties=ties,
        rows=row,
        times=sets.event_times(stratum),
        row_strata=[stratum] if stratum else None,
        row_offset=[shift],
    )
    jumps, variances, gradients = sets.baseline_uncertainty(X, fit.coef, stratum)
    risk = np.exp(row @ fit.coef + shift)
    survival = np.exp(-risk * sets.baseline(X, fit.coef[None], stratum))
    slopes = np.cumsum(gradients + jumps[:, None] * row, axis=0)
    variance = variances.cumsum() + np.einsum("ti,ij,tj->t", slopes, fit.covariance, slopes)
    assert_allclose(survival, curves.estimate, rtol=1e-8)
    assert_allclose(survival * risk * np.sqrt(variance), curves.std_error, rtol=1e-8)
