"""Survival data, and Cox's likelihood written out one risk set at a time."""

import numpy as np
from scipy.special import logsumexp

FEATURES = [(), ("tied",), ("entry",), ("tied", "strata", "weights", "offset", "entry")]


def survival_data(features=(), n=60, p=3, seed=0):
    """X, and the arguments of `RiskSets.of`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    time = rng.exponential(np.exp(0.5 * X[:, 1] - 0.8 * X[:, 0]))
    data = {"time": np.ceil(4 * time) if "tied" in features else time}
    data["event"] = rng.random(n) < 0.7
    if "entry" in features:
        entry = data["time"] * rng.random(n) * (rng.random(n) < 0.7)
        data["entry"] = np.floor(entry) if "tied" in features else entry
    if "strata" in features:
        data["strata"] = rng.integers(3, size=n)
    if "weights" in features:
        data["weights"] = rng.uniform(0.5, 2, n)
    if "offset" in features:
        data["offset"] = rng.normal(0, 0.3, n)
    return X, data


def brute_force(X, beta, *, time, event, ties, entry=-np.inf, strata=0, weights=1.0, offset=0.0):
    """The deviance, score and information."""
    strata, weights = np.broadcast_to(strata, len(X)), np.broadcast_to(weights, len(X))
    eta, event = X @ beta + offset, event & (weights > 0)
    loglik, score, information = 0.0, np.zeros(len(beta)), np.zeros((len(beta), len(beta)))
    for stratum, moment in set(zip(strata[event], time[event], strict=True)):
        at_risk = (strata == stratum) & (entry < moment) & (moment <= time) & (weights > 0)
        dying = (event & (time == moment))[at_risk]
        x, w, linear = X[at_risk], weights[at_risk], eta[at_risk]
        loglik, score = loglik + (w * dying) @ linear, score + (w * dying) @ x
        for gone in range(dying.sum()):
            log_risk = linear + np.log(w * (1 - dying * gone / dying.sum() * (ties == "efron")))
            chance, part = np.exp(log_risk - logsumexp(log_risk)), w[dying].mean()
            centred = x - chance @ x
            loglik -= part * logsumexp(log_risk)
            score -= part * chance @ x
            information += part * (centred.T * chance) @ centred
    return -2 * loglik, score, information
