"""Beyond the linear model: is the criterion calibrated, and does the default beat the lasso?

python benchmarks/family_accuracy.py [--only PART ...] [--jobs 2]
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from accuracy import geometric_mean, measure, show
from accuracy_cases import SHARED, covariates
from joblib import Parallel, delayed
from scipy import integrate, special, stats

import ficpy
from ficpy import focus
from ficpy.scenarios import Replicate


def respond(rng, family, eta):
    """The response's columns. Gamma has shape 4, the negative binomial theta 2, and Cox a
    baseline hazard of 1 with about a quarter censored."""
    if family == "cox":
        death, censoring = rng.exponential(np.exp(-eta)), rng.exponential(4, len(eta))
        return {"time": np.minimum(death, censoring), "event": death <= censoring}
    draws = {
        "gaussian": lambda: rng.normal(eta),
        "binomial": lambda: eta > rng.logistic(size=len(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "gamma": lambda: rng.gamma(4, np.exp(eta) / 4),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
    }
    return {"y": draws[family]()}


def formula(family, right):
    return f"{'Surv(time, event)' if family == 'cox' else 'y'} ~ {right}"


def questions(family, X, beta, row):
    """Each kind of focus that the family has, with its true value. Column 0 is the treatment."""
    eta, at = X.to_numpy() @ beta, float(row.to_numpy()[0] @ beta)
    found = {"coefficient": ("d", beta[0])}
    if family == "cox":
        rate = np.exp(at)
        return found | {
            "hazard ratio": (focus.hazard_ratio(row, row * 0), rate),
            "survival": (focus.survival(0.5, row), np.exp(-rate / 2)),
            "cumulative hazard": (focus.cumulative_hazard(0.5, row), rate / 2),
            "median": (focus.median_survival(row), np.log(2) / rate),
            "restricted mean": (
                focus.restricted_mean(1, row),
                integrate.quad(lambda t: np.exp(-rate * t), 0, 1)[0],
            ),
        }
    mean = {"gaussian": lambda x: x, "binomial": special.expit}.get(family, np.exp)
    control, treated = (mean(eta + (value - X["d"]) * beta[0]).mean() for value in (0, 1))
    slope = (mean(eta + 1e-6 * beta[1]) - mean(eta)).mean() / 1e-6
    found |= {
        "prediction": (focus.prediction(row), mean(at)),
        "comparison": (focus.avg_comparison("d"), treated - control),
        "slope": (focus.avg_slope("x"), slope),
    }
    if family in ("gaussian", "gamma"):
        law = stats.norm(at) if family == "gaussian" else stats.gamma(4, scale=np.exp(at) / 4)
        found["quantile"] = (focus.quantile(0.9, row), law.ppf(0.9))
    return found


def local_replicate(family, seed, n, criteria, with_interval):
    """The untruncated estimate of each submodel's MSE is not in tidy(), so it is read inside."""
    rng = np.random.default_rng(seed)
    X = covariates(rng, n, 5, "independent").set_axis(["d", "x", "z1", "z2", "z3"], axis=1)
    X["z2"] += X["x"] / 2
    X["d"] = (X["d"] + X["z1"] + X["z2"] / 2 > 0) * 1.0
    beta = np.array([0.5, 0.4, *(np.array([2, -1.5, 1]) / np.sqrt(n))])
    asked = questions(family, X, beta, pd.DataFrame([[1, 0.3, 0.8, -0.5, 0.5]], columns=X.columns))
    data = X.assign(**respond(rng, family, X.to_numpy() @ beta))
    foci, truth = ({name: pair[i] for name, pair in asked.items()} for i in (0, 1))
    tables = []
    for criterion in criteria:
        result = ficpy.fic(
            formula(family, "d + x + (z1 + z2 + z3)"),
            data,
            foci,
            family=family,
            criterion=criterion,
        )
        found = [point.ranking.assessment for point in result._ranked]
        estimated = np.concatenate([a.variance + a.squared_bias for a in found])
        tables.append(result.tidy().assign(estimated=estimated, criterion=criterion))
    table = pd.concat(tables, ignore_index=True)
    table["actual"] = (table["estimate"] - table["focus"].map(truth)) ** 2
    table["covered"] = np.nan
    if with_interval:
        limits = result.average().tidy().set_index("focus")
        covered = pd.Series(truth).between(limits["conf_low"], limits["conf_high"])
        table["covered"] = table["focus"].map(covered) * 1.0
    return table[["focus", "criterion", "terms", "rank", "estimated", "actual", "covered"]]


def calibrate(options, family, n, criteria):
    """Mean estimated MSE over true MSE, for the least and the most overrated of 8 submodels.

    `winner` is the true MSE of the submodel ranked first. Every third replicate gets an interval.
    """
    tasks = (
        delayed(local_replicate)(family, [options.seed, i], n, criteria, n == 500 and i % 3 == 0)
        for i in range(int(6000 * options.scale))
    )
    rows, keys = pd.concat(Parallel(options.jobs)(tasks)), ["focus", "criterion"]
    means = rows.groupby([*keys, "terms"]).mean().eval("ratio = estimated / actual")
    table = means.groupby(keys).agg(
        least=("ratio", "min"), most=("ratio", "max"), coverage=("covered", "mean")
    )
    table["winner"] = rows.query("rank == 1").groupby(keys)["actual"].mean()
    print(f"{family}, n = {n}", table.to_string(float_format="%.4g"), sep="\n", flush=True)


def calibration(options):
    for family in ("gaussian", "binomial", "poisson", "gamma", "negative_binomial", "cox"):
        calibrate(options, family, 500, ("fic", "refit"))


def limit(options):
    """The first-order criterion, on ten times the rows, where it strays most."""
    for family in ("gamma", "cox"):
        calibrate(options, family, 5000, ("fic",))


def predictive(family, n, q, n_effects, sd):
    """The focus is the probability, or the survival to time 0.7, at 20 new rows."""

    def draw(rng):
        X, beta = covariates(rng, n + 20, q, "independent"), np.zeros(q)
        X = (X + 0.5 * X.shift(1, axis=1, fill_value=0)) / np.sqrt(1.25)
        beta[rng.choice(q, n_effects, replace=False)] = rng.choice(
            [-1, 1], n_effects
        ) * rng.uniform(0.5, 1.5, n_effects)
        eta = X.to_numpy() @ beta
        eta *= sd / eta.std()
        data, rows = (
            X.iloc[:n].assign(**respond(rng, family, eta[:n])),
            X.iloc[n:].set_axis(["new row"] * 20),
        )
        if family == "cox":
            question, truth = focus.survival(0.7, rows), np.exp(-0.7 * np.exp(eta[n:]))
        else:
            question, truth = focus.prediction(rows), special.expit(eta[n:])
        return Replicate(formula(family, "(.)"), data, question, truth, {"family": family})

    return draw


def lasso(options):
    """A weak signal is a linear predictor of sd 0.5 (Cox: 0.3), a strong one 2.5 (Cox: 1.5)."""
    for family, (n, q) in itertools.product(options.families, [(200, 20), (100, 200)]):
        scale = 0.6 if family == "cox" else 1
        scenarios = {
            (f"{n} x {q}", f"{family} {n} x {q} {strength} {spread}"): predictive(
                family, n, q, k, sd * scale
            )
            for strength, sd in [("weak", 0.5), ("strong", 2.5)]
            for spread, k in [("sparse", 3), ("dense", q)]
        }
        cells = measure(scenarios, {"lasso": "lasso"}, 200, options)
        show(cells)
        print(f"geometric mean {geometric_mean(cells['ratio']):.3f}\n", flush=True)


def treated(family, q, confounders, n=200):
    w = 1 / np.arange(1, q + 1) ** 2 if confounders == "decaying" else np.arange(q) < 30

    def draw(rng):
        Z = covariates(rng, n, q, "independent")
        index = Z.to_numpy() @ (w / np.linalg.norm(w))
        d = index + rng.standard_normal(n)
        data = Z.assign(d=d, **respond(rng, family, 0.3 * d + 0.4 * index))
        return Replicate(formula(family, "d + (.)"), data, "d", 0.3, {"family": family})

    return draw


def effects(options):
    for q, replicates in [(20, 1000), (250, 300)]:
        scenarios = {
            (family, f"{family} 200 x {q} {confounders}"): treated(family, q, confounders)
            for family in (*options.families, "poisson")
            for confounders in ("decaying", "equal")
        }
        show(measure(scenarios, {"lasso": "lasso"}, replicates, options))


def log_mean(family, n, q):
    """The foci are the mean at the centre, and at 20 new rows."""

    def draw(rng):
        X = covariates(rng, n + 21, q, "independent")
        X.iloc[n] = 0
        eta = 0.3 * X.to_numpy()[:, :3].sum(axis=1)
        rows = focus.prediction(X.iloc[n:].set_axis(["centre"] + ["new row"] * 20))
        data = X.iloc[:n].assign(**respond(rng, family, eta[:n]))
        return Replicate("y ~ (.)", data, rows, np.exp(eta[n:]), {"family": family})

    return draw


def many_columns(options):
    """Coverage of the default interval, beside that of the wide model's plain one."""
    study = ficpy.simulate(
        {
            f"{family} {n} x {q}": log_mean(family, n, q)
            for family in ("poisson", "negative_binomial", "gamma")
            for n, q in [(50, 10), (100, 20), (200, 50)]
        },
        ["adaptive", "wide"],
        replicates=max(2, int(500 * options.scale)),
        n_jobs=options.jobs,
        rng=options.seed,
    )
    print(f"{len(study.failures())} failures")
    table = study.tidy().pivot_table(
        ["coverage", "width"], "scenario", ["focus", "method"], sort=False
    )
    print(table.round(3).to_string(), flush=True)


def leukemia(options):
    """Test log-loss over five seeds. The native lasso stands beside cv.glmnet, which it equals."""
    train, test = (pd.read_csv(SHARED / f"leukemia_{part}.csv.gz") for part in ("train", "test"))
    fits = {
        "adaptive": lambda seed: ficpy.fic(
            "y ~ (.)", train, "V1", family="binomial", rng=seed
        ).average(),
        "lasso": lambda seed: ficpy.penalized("y ~ (.)", train, family="binomial", rng=seed),
    }
    for name, fit in fits.items():
        losses = [-np.log(abs(1 - test["y"] - fit(seed).predict(test))).mean() for seed in range(5)]
        print(name, np.round(losses, 3), flush=True)


PARTS = {
    part.__name__: part for part in (calibration, limit, lasso, effects, many_columns, leukemia)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--families", nargs="+", default=["binomial", "cox"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=40104)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the replicates")
    arguments = parser.parse_args()
    for part in arguments.only:
        print(f"\n== {part}")
        PARTS[part](arguments)
