"""The reference formulas, one submodel at a time, on statsmodels' fits."""

import itertools
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm

FAMILIES = {
    "gaussian": sm.families.Gaussian,
    "binomial": sm.families.Binomial,
    "poisson": sm.families.Poisson,
    "gamma": sm.families.Gamma,
}
LINKS = {
    "identity": sm.families.links.Identity,
    "log": sm.families.links.Log,
    "inverse": sm.families.links.InversePower,
    "logit": sm.families.links.Logit,
    "probit": sm.families.links.Probit,
    "cloglog": sm.families.links.CLogLog,
}


def glm(y, X, family="gaussian", link="identity", **options):
    with warnings.catch_warnings(action="ignore"):
        model = sm.GLM(np.asarray(y, float), X, FAMILIES[family](LINKS[link]()), **options)
        return model.fit(tol=1e-13, tol_criterion="params", maxiter=200)


def subsets(terms, parents=None):
    for size in range(len(terms) + 1):
        for subset in itertools.combinations(terms, size):
            if all(set((parents or {}).get(term, ())) <= set(subset) for term in subset):
                yield subset


def fic_table(wide, protected, optional, rows, shares=None, parents=None, refit=None):
    """`optional` maps labels to column numbers; `rows` are design rows, pooled with `shares`."""
    b, V = wide.params, wide.cov_params()
    J, link = np.linalg.inv(V), wide.family.link
    shares = np.full(len(rows), 1 / len(rows)) if shares is None else np.divide(shares, sum(shares))
    g = (link.inverse_deriv(rows @ b)[:, None] * rows).T
    table = {}
    for subset in subsets(list(optional), parents):
        kept = [*protected, *itertools.chain(*(optional[term] for term in subset))]
        a = np.linalg.solve(J[np.ix_(kept, kept)], g[kept])
        e = J[:, kept] @ a - g
        squared_bias = max(shares @ ((b @ e) ** 2 - np.sum(e * (V @ e), axis=0)), 0)
        variance = shares @ np.sum(g[kept] * a, axis=0)
        table[subset] = {
            "bias": np.sign(shares @ (b @ e)) * np.sqrt(squared_bias),
            "std_error": np.sqrt(variance),
            "rmse": np.sqrt(variance + squared_bias),
        }
        if refit:
            fit = refit(kept)
            table[subset]["estimate"] = shares @ link.inverse(rows[:, kept] @ fit.params)
            table[subset]["loglik"], table[subset]["k"] = fit.llf, len(kept)
    frame = pd.DataFrame(list(table.values())).assign(terms=list(table))
    return frame.sort_values("rmse", ignore_index=True)


def correlated(rng, n, q, rho=0.5):
    values = np.sqrt(1 - rho) * rng.normal(size=(n, q)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    return pd.DataFrame(values, columns=[f"z{j + 1}" for j in range(q)])


def linear_data(seed=0, n=80, q=6, signal=0.4):
    rng = np.random.default_rng(seed)
    data = correlated(rng, n, q)
    return data.assign(
        y=data.iloc[:, :3].to_numpy() @ [signal, -signal, signal] + rng.normal(size=n)
    )
