"""The scenarios and data sets of the accuracy benchmark."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

import ficpy
from ficpy.scenarios import Replicate

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"

# Rows, columns, covariates, true effects, R-squared and noise.
OTHER = {
    "autoregressive": (100, 300, "autoregressive", 8, 0.8, "normal"),
    "blocks": (100, 300, "blocks", 10, 0.8, "normal"),
    "30 effects": (150, 400, "independent", 30, 0.9, "normal"),
    "45 effects, weak": (100, 300, "independent", 45, 0.6, "normal"),
    "60 effects": (200, 500, "independent", 60, 0.9, "normal"),
    "R-squared 0.999": (100, 300, "blocks", 10, 0.999, "normal"),
    "heavy tails": (100, 300, "independent", 6, 0.6, "t3"),
    "skewed covariates": (100, 300, "lognormal", 6, 0.7, "normal"),
    "n = 5,000": (5000, 50, "autoregressive", 10, 0.3, "normal"),
    "few columns, faint": (60, 8, "independent", 1, 0.02, "normal"),
    "few columns, sparse": (60, 8, "autoregressive", 2, 0.6, "normal"),
    "few columns, dense": (60, 8, "independent", 8, 0.5, "normal"),
}
# Levels, how many of them differ, and by what t-value.
FACTORS = {
    "a factor with no effect": (20, 0, 0),
    "a factor with one odd level": (20, 1, 6),
    "a factor whose levels all differ": (20, 20, 2),
}
# Columns, confounders (None: all, decaying) and R-squared.
CONFOUNDED = [(q, *case) for q in (40, 200) for case in ((None, 0.2), (None, 0.6), (30, 0.3))]


def covariates(rng, n, q, kind):
    X = rng.standard_normal((n, q))
    if kind == "autoregressive":
        for j in range(1, q):
            X[:, j] = 0.85 * X[:, j - 1] + np.sqrt(1 - 0.85**2) * X[:, j]
    if kind == "blocks":
        X = X / 2 + np.sqrt(0.75) * np.repeat(rng.standard_normal((n, q // 10)), 10, axis=1)
    if kind == "lognormal":
        X = (np.exp(X) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    return pd.DataFrame(X).add_prefix("z")


def other(n, q, kind, n_effects, r_squared, noise):
    """The focus is the mean at 20 new rows. They share a label, so their errors are pooled."""

    def draw(rng):
        X, beta = covariates(rng, n + 20, q, kind), np.zeros(q)
        signs = rng.choice([-1, 1], n_effects)
        beta[rng.choice(q, n_effects, replace=False)] = signs * rng.uniform(0.5, 1.5, n_effects)
        mean = X.to_numpy() @ beta
        mean *= np.sqrt(r_squared / (1 - r_squared)) / mean.std()
        errors = rng.standard_t(3, n) / np.sqrt(3) if noise == "t3" else rng.standard_normal(n)
        rows = ficpy.focus.prediction(X.iloc[n:].set_axis(["new row"] * 20))
        return Replicate("y ~ (.)", X.iloc[:n].assign(y=mean[:n] + errors), rows, mean[n:])

    return draw


def factor(n_levels, n_odd, t_value, n=200):
    """A factor beside four columns. `n_odd` of its levels differ, by about this t-value."""

    def draw(rng):
        X, levels = covariates(rng, n + 20, 4, "independent"), np.arange(n + 20) % n_levels
        effects = rng.permutation(np.arange(n_levels) < n_odd) * rng.choice([-1, 1], n_levels)
        mean = (3 * X["z0"].to_numpy() + t_value * np.sqrt(n_levels) * effects[levels]) / np.sqrt(n)
        X["g"] = pd.Categorical(levels)
        rows = ficpy.focus.prediction(X.iloc[n:].set_axis(["new row"] * 20))
        data = X.iloc[:n].assign(y=mean[:n] + rng.standard_normal(n))
        return Replicate("y ~ (.)", data, rows, mean[n:])

    return draw


def idle_factors(rng, n=100):
    """Four factors and two columns, none with any effect."""
    X = covariates(rng, n + 20, 2, "independent")
    for n_levels in (4, 5, 7, 8):
        levels = np.append(rng.permutation(n) % n_levels, rng.integers(n_levels, size=20))
        X[f"g{n_levels}"] = pd.Categorical(levels)
    rows = ficpy.focus.prediction(X.iloc[n:].set_axis(["new row"] * 20))
    return Replicate("y ~ (.)", X.iloc[:n].assign(y=rng.standard_normal(n)), rows, np.zeros(20))


def one_term(n, q, t_value):
    """The focus is the mean far out along one column, whose effect has this expected t-value."""

    def draw(rng):
        X, beta = covariates(rng, n, q, "independent"), np.zeros(q)
        beta[:4] = np.array([t_value, 4, -3, 2]) / np.sqrt(n)
        row = pd.DataFrame([5 * (np.arange(q) == 0)], columns=X.columns)
        data = X.assign(y=X.to_numpy() @ beta + rng.standard_normal(n))
        return Replicate("y ~ (.)", data, ficpy.focus.prediction(row), 5 * beta[0])

    return draw


def confounded(q, n_confounders, r_squared, n=100):
    w = np.arange(q) < n_confounders if n_confounders else 1 / np.arange(1, q + 1) ** 2

    def draw(rng):
        Z = covariates(rng, n, q, "independent")
        index = Z.to_numpy() @ (w / np.linalg.norm(w))
        d = 2 * index + rng.standard_normal(n)
        y = 0.5 * d + np.sqrt(r_squared / (1 - r_squared)) * index + rng.standard_normal(n)
        return Replicate("y ~ d + (.)", Z.assign(d=d, y=y), "d", 0.5)

    return draw


def double_selection(formula, data, focus):
    """Belloni, Chernozhukov and Hansen (2014), with their plug-in lambda for constant variance."""
    Z, n = data.drop(columns=["d", "y"]), len(data)

    def least_squares(response, columns):
        X = np.column_stack([np.ones(n), data[list(columns)]])
        coefficients = np.linalg.lstsq(X, data[response])[0]
        return coefficients, np.std(data[response] - X @ coefficients)

    selected = set()
    for response in ("d", "y"):
        terms = Z.corrwith(data[response]).abs().nlargest(5).index
        level = 1.1 * ndtri(1 - 0.1 / np.log(n) / (2 * Z.shape[1])) / np.sqrt(n)
        for _ in range(3):
            level_now = level * least_squares(response, terms)[1]
            terms = ficpy.penalized("r ~ (.)", Z.assign(r=data[response]), lambdas=level_now).terms
        selected.update(terms)
    return least_squares("y", ["d", *sorted(selected)])[0][1]


def real_data():
    """Formula and data. The last five were named before any was run, and were not tuned on."""
    from sklearn.datasets import load_diabetes
    from statsmodels.datasets import statecrime

    def shared(name):
        return pd.read_csv(SHARED / name) if (SHARED / name).exists() else None

    factors = dict.fromkeys(["education", "exercise", "active"], "category")
    return {
        "riboflavin": ("y ~ (.)", shared("riboflavin.csv.gz")),
        "prostate": ("lpsa ~ (.)", shared("prostate.csv")),
        "mtcars": ("mpg ~ (. - car)", shared("mtcars.csv")),
        "diabetes": ("target ~ (.)", load_diabetes(as_frame=True).frame),
        "nhefs": ("wt82_71 ~ (. - death)", ficpy.datasets.load("nhefs").astype(factors)),
        "glucose": ("glucose ~ (.)", ficpy.datasets.load("glucose")),
        "birthwt": (
            "bwt ~ (age + lwt + race + smoke + ptl + ht + ui + ftv)",
            shared("birthwt.csv"),
        ),
        "statecrime": ("murder ~ (. - violent)", statecrime.load_pandas().data),
    }
