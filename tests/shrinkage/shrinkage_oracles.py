"""Seeded data and optimality conditions, written without any of ficpy's code."""

import numpy as np
from scipy.special import expit

MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}


def simulate(seed, n, p, family="gaussian", correlation=0.5):
    """Correlated columns in mixed units, of which the first three matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) * np.sqrt(1 - correlation)
    X += rng.normal(size=(n, 1)) * np.sqrt(correlation)
    eta = 0.3 + X[:, :3] @ np.array([1.0, -0.8, 0.5])[:p]
    if family == "gaussian":
        y = eta + rng.normal(size=n)
    elif family == "binomial":
        y = rng.binomial(1, expit(eta))
    else:
        y = rng.poisson(np.exp(eta))
    return X * rng.uniform(0.2, 5, p) + rng.normal(size=p), y.astype(float)


def residuals(X, y, path, family="gaussian", offset=0.0):
    """Shape (n, converged lambdas)."""
    eta = path.intercept[path.converged] + X @ path.coef[path.converged].T
    return y[:, None] - MEANS[family](eta + np.reshape(offset, (-1, 1)))


def optimality_violation(
    X, y, path, *, family="gaussian", weights=None, offset=0.0, intercept=True, protected=False
):
    """The worst breach of stationarity under a separable penalty, over the converged lambdas."""
    penalty = path.penalty
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    centred = X - intercept * (shares @ X)
    scale = np.sqrt(shares @ centred**2)
    weighted = shares[:, None] * residuals(X, y, path, family, offset)
    score, beta = weighted.T @ centred / scale, path.coef[path.converged] * scale

    factors = np.where(protected, 0.0, 1.0 if penalty.factors is None else penalty.factors)
    level = path.lambdas[path.converged, None] * factors
    l1, size, gamma = penalty.alpha * level, np.abs(beta), penalty.gamma
    if penalty.name == "scad":
        slope = np.where(size <= l1, l1, np.maximum(gamma * l1 - size, 0) / (gamma - 1))
    elif penalty.name == "mcp":
        slope = np.maximum(l1 - size / gamma, 0)
    else:
        slope = l1
    score -= (1 - penalty.alpha) * level * beta
    breach = np.where(beta == 0, np.abs(score) - l1, np.abs(score - np.sign(beta) * slope))
    return max(breach.max(), intercept * np.abs(weighted.sum(axis=0)).max())
