"""Time `ficpy.risk_path` beside cross-validation, and best subset beside R's leaps.

    python benchmarks/risk_speed.py

Figures are median CPU milliseconds on one thread. R is found as Rscript on PATH. The exit status
is 1 if a target is missed.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from risk_accuracy import FLAT, cross_validated, make_case

import ficpy
from ficpy.risk.exponential import exponential_weights

LEAPS = """
data <- read.csv(commandArgs(TRUE)[1]); seconds <- c(); library(leaps)
while (length(seconds) < 21 && sum(seconds) < 0.5) seconds <- c(seconds, sum(system.time(
  fit <- regsubsets(y ~ ., data, nvmax = ncol(data) - 1), gcFirst = FALSE)[1:2]))
cat(1000 * mean(seconds), format(c(fit$nullrss, summary(fit)$rss), digits = 15))
"""


def milliseconds(run, *arguments, **options):
    run(*arguments, **options)
    times = []
    while len(times) < 3 or (sum(times) < 0.5 and len(times) < 200):
        start = time.process_time()
        run(*arguments, **options)
        times.append(time.process_time() - start)
    return 1000 * np.median(times)


def make_data(n, p, rho=0.0, effects=10, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    y = X[:, :effects].sum(axis=1) / 2 + rng.normal(size=n)
    return pd.DataFrame(np.c_[y, X], columns=["y", *(f"x{j}" for j in range(p))])


def path_and_average(data, **options):
    path = ficpy.risk_path("y ~ (.)", data, **options)
    return path.tidy(), path.average().params


def public_cv(data, method):
    fit = partial(ficpy.risk_path, "y ~ (.)", method=method, sigma=1.0)
    values, errors = data.to_numpy(), 0.0
    for fold in range(10):
        held = np.arange(len(data)) % 10 == fold
        path = fit(data[~held]).path.to_numpy()
        errors += np.sum((path[:, :1] + path[:, 1:] @ values[held, 1:].T - values[held, 0]) ** 2, 1)
    return fit(data).path.iloc[np.argmin(errors)]


def array_average(procedure, y):
    fit = procedure.fit(y)
    return exponential_weights(procedure.criterion(fit), 0.1, FLAT) @ fit.coefficients


def array_cv(procedure, y):
    return procedure.fit(y).coefficients[cross_validated(procedure, y)]


def against_cross_validation():
    print("100 x 50, path with average | 10-fold CV | ratio; from a formula, then on arrays")
    data = make_data(100, 50)
    for method in ("lasso_ols", "relaxed_lasso", "screening", "lasso", "ridge"):
        procedure, mean = make_case(f"{method} A")
        y = mean + np.random.default_rng(0).normal(size=len(mean))
        pairs = [
            (
                milliseconds(path_and_average, data, method=method),
                milliseconds(public_cv, data, method),
            ),
            (milliseconds(array_average, procedure, y), milliseconds(array_cv, procedure, y)),
        ]
        print(
            f"  {method:<14}", ";  ".join(f"{a:5.2f} | {b:5.1f} | {b / a:4.1f}" for a, b in pairs)
        )
        yield all(peer >= 5 * own for own, peer in pairs)


def wide():
    data = make_data(200, 5000)
    warnings.simplefilter("ignore", ficpy.FicpyWarning)
    for sigma in (1.0, None):
        own = milliseconds(path_and_average, data, sigma=sigma)
        print(f"200 x 5,000, lasso_ols, sigma={sigma}: {own:.0f}")
        yield own < 1000


def against_leaps():
    print("Best subset, 100 x 30: search alone | with 50 refits for the risk | leaps | ratio")
    for rho, effects in ((0.0, 10), (0.7, 10), (0.0, 0)):
        times = []
        for seed in range(5):
            data = make_data(100, 30, rho, effects, seed)
            with tempfile.TemporaryDirectory() as folder:
                data.to_csv(file := Path(folder) / "data.csv", index=False)
                output = subprocess.check_output(["Rscript", "-e", LEAPS, file], text=True)
            peer, *rss = map(float, output.split())
            table = path_and_average(data, method="best_subset")[0]
            penalties = np.outer(table["threshold"] ** 2, np.arange(len(rss)))
            own = table["rss"] + table["threshold"] ** 2 * table["size"]
            np.testing.assert_allclose(own, np.min(rss + penalties, axis=1), rtol=1e-8)
            run = partial(milliseconds, path_and_average, data, method="best_subset")
            times.append([run(df_method="jumps"), run(), peer])
        search, whole, peer = np.mean(times, axis=0)
        print(
            f"  correlation {rho}, {effects:2} effects: "
            f"{search:5.1f} | {whole:5.1f} | {peer:5.1f} | {whole / peer:.2f}"
        )
        yield whole <= 2 * peer


if __name__ == "__main__":
    sys.exit(int(not all([*against_cross_validation(), *wide(), *against_leaps()])))
