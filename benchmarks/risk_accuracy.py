"""Measure the bias of the degrees of freedom after a search, and the risk of averaging by them.

    python benchmarks/risk_accuracy.py [--only jumps smoother perturbation averages average_df]

Each design has 100 rows and unit noise, and only the noise is redrawn. The expected figures come
from a separate implementation. The exit status is 1 if a target is missed.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import sys
from dataclasses import replace

import numpy as np

from ficpy.risk.columns import Columns
from ficpy.risk.exponential import continuous_average, exponential_weights
from ficpy.risk.perturbation import refit_path
from ficpy.risk.procedure import Procedure, default_thresholds

N, GAMMAS, FLAT = 100, (0.1, 0.25, 0.5, np.inf), np.ones(85)
TEN, FOUR = np.full(10, 0.5), np.full(4, 0.5)
DESIGNS = {  # Columns, their autocorrelation, and the leading coefficients.
    "A": (50, 0.0, TEN),
    "B": (50, 0.0, 4 * 0.8 ** np.arange(1, 31)),
    "C": (50, 0.0, 4 / np.arange(1, 21)),
    "O": (50, None, TEN),
    "R": (50, 0.7, TEN),
    "W": (200, 0.3, TEN),
    "S0": (15, 0.0, FOUR),
    "S7": (15, 0.7, FOUR),
}
EXACT = ["lasso_ols " + name for name in "OARW"] + ["screening " + name for name in "ARW"]
EXPECTED_BIAS = dict.fromkeys([*EXACT, "stepwise O", "relaxed_lasso A"], (0, 0)) | {
    "stepwise A": (0.4, 0.4),
    "stepwise R": (2.9, -3.8),
    "stepwise W": (-13.2, -5.0),
    "best_subset S0": (0.0, 0.1),
    "best_subset S7": (0.1, -1.6),
}
EXPECTED_RISK = {  # Naive and refined weights at each gamma, cross-validation, the best threshold.
    "stepwise A": (24.9, 27.0, 28.8, 32.5, 19.4, 19.0, 19.3, 20.1, 21.0, 18.0),
    "stepwise B": (31.7, 34.1, 35.4, 38.1, 29.0, 30.9, 32.2, 33.9, 35.1, 31.2),
    "stepwise C": (38.1, 39.3, 40.1, 42.4, 38.5, 40.7, 42.2, 44.5, 45.7, 41.3),
    "stepwise R": (27.7, 29.5, 30.6, 33.2, 27.5, 29.2, 30.4, 31.8, 31.4, 27.8),
    "stepwise W": (60.0, 65.1, 67.3, 71.1, 39.3, 40.8, 42.1, 44.5, 44.8, 34.9),
    "lasso_ols A": (27.8, 28.5, 28.9, 30.7, 27.3, 28.3, 29.1, 30.5, 32.4, 29.2),
    "lasso_ols R": (15.9, 18.0, 20.3, 25.3, 13.7, 13.7, 13.9, 14.6, 15.1, 12.2),
    "lasso_ols W": (41.6, 44.2, 46.4, 51.9, 31.2, 32.6, 33.7, 35.3, 39.6, 32.2),
    "screening A": (36.0, 36.4, 36.9, 38.5, 37.1, 38.2, 39.2, 41.1, 43.1, 41.6),
}


def make_case(case, thresholds=None):
    """The procedure and the true mean of a case such as "stepwise A"."""
    method, name = case.split()
    p, rho, beta = DESIGNS[name]
    X = 10 * np.eye(N, p) if rho is None else np.random.default_rng(1).standard_normal((N, p))
    for j in range(1, p if rho else 0):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    columns = Columns.of(X)
    grid = default_thresholds(columns, method, 1.0) if thresholds is None else thresholds
    procedure = Procedure(columns=columns, method=method, sigma=1.0, thresholds=grid)
    return procedure, X[:, : len(beta)] @ beta


def draws(procedure, mean, count):
    """Each response, its fit, and the covariance term whose mean is the true df."""
    for noise in np.random.default_rng(2).standard_normal((count, N)):
        fit = procedure.fit(mean + noise)
        yield mean + noise, fit, (procedure.fitted(fit) - mean) @ noise


def cross_validated(procedure, y):
    """The place of the threshold with the least 10-fold error."""
    X, errors = procedure.columns.vectors.T, 0.0
    for fold in range(10):
        held = np.arange(len(y)) % 10 == fold
        columns = Columns.of(X[~held])
        fit = replace(procedure, columns=columns).fit(y[~held])
        rows = (X[held] / columns.norms)[:, fit.used]
        errors += np.sum((fit.coefficients @ rows.T - y[held]) ** 2, axis=1)
    return int(np.argmin(errors))


def report(case, text, is_met):
    print(f"  {case:<16} {text}{'' if is_met else '  MISSED'}", flush=True)
    return is_met


def shown(values):
    return " ".join(f"{value:6.2f}" for value in np.ravel(values))


def jumps():
    """Without smoothing, over thresholds 1-2 and 2-4: true df | naive bias | refined bias."""
    for case, expected in EXPECTED_BIAS.items():
        procedure, mean = make_case(case, 4 ** ((np.arange(80) + 0.5) / 80))
        is_wide, share, rows = "W" in case, 0.5 if "relaxed" in case else 1.0, []
        count = 2500 if is_wide else 8000 if "S" in case else 10000
        for _, fit, truth in draws(procedure, mean, count):
            added = np.histogram(fit.steps.breakpoints, [1, 2, 4], weights=fit.steps.jumps)[0]
            windows = np.array([truth, fit.size]).reshape(2, 2, -1).mean(axis=2)
            rows.append([*windows, windows[1] + share * added / np.log(2)])
        truth, naive, refined = np.mean(rows, axis=0)
        tolerance = ((0.4, 1.1) if expected == (0, 0) else (0.5, 1.5))[is_wide]
        is_met = np.abs(refined - truth - expected).max() < tolerance
        if "O" in case:
            is_met &= np.abs(refined - [32.32, 14.97]).max() < 0.4
        text = f"{shown(truth)} | {shown(naive - truth)} | {shown(refined - truth)}"
        yield report(case, text, is_met)


def smoother():
    """The worst bias over the default grid: naive | refined."""
    for case in [*("lasso_ols " + name for name in "OABR"), "screening A"]:
        errors = [[fit.size - df, fit.df - df] for _, fit, df in draws(*make_case(case), 4000)]
        worst = np.abs(np.mean(errors, axis=0)).max(axis=1)
        yield report(case, shown(worst), worst[1] < (1.0 if "screening" in case else 2.5))


def perturbation():
    """The bias at thresholds 1, 1.5, 2, 3 and 4, against a truth from 10,000 draws."""
    for case in ("stepwise A", "stepwise R"):
        procedure, mean = make_case(case, np.array([1, 1.5, 2, 3, 4]))
        truth = np.mean([df for *_, df in draws(procedure, mean, 10000)], axis=0)
        responses = enumerate(y for y, *_ in draws(procedure, mean, 500))
        bias = np.mean([refit_path(procedure, y, i).df() for i, y in responses], axis=0) - truth
        yield report(case, shown(bias), bias.min() > -1 and bias.max() < 3)


def averages():
    """Risk: naive at gamma 0.1, 0.25, 0.5, inf; refined likewise; CV; oracle | largest gap."""
    for case, expected in EXPECTED_RISK.items():
        (procedure, mean), losses, by_threshold = make_case(case), [], []
        for y, fit, _ in draws(procedure, mean, 500 if "W" in case else 2000):
            errors = procedure.fitted(fit) - mean
            criteria = fit.rss + 2 * fit.size, procedure.criterion(fit)
            weights = [exponential_weights(c, gamma, FLAT) for c in criteria for gamma in GAMMAS]
            weights.append(np.arange(len(FLAT)) == cross_validated(procedure, y))
            losses.append(np.sum((np.array(weights) @ errors) ** 2, axis=1))
            by_threshold.append(np.sum(errors**2, axis=1))
        risk = np.append(np.mean(losses, axis=0), np.mean(by_threshold, axis=0).min())
        gap = np.abs(risk - expected).max()
        is_met = gap < (5 if "W" in case else 1.5) and risk[4] < risk[8]
        is_met &= case != "stepwise A" or risk[0] - risk[4] >= 4
        yield report(case, f"{shown(risk)} | {gap:.2f}", is_met)


def average_df():
    """The default average: its true df, and the bias of its own estimate."""
    for case, count in (("lasso_ols A", 2000), ("lasso_ols R", 2000), ("stepwise A", 200)):
        (procedure, mean), truths, estimates = make_case(case), [], []
        for i, (y, fit, df) in enumerate(draws(procedure, mean, 6000)):
            truths.append(exponential_weights(procedure.criterion(fit), 0.1, FLAT) @ df)
            if i < count and procedure.method == "lasso_ols":
                estimates.append(continuous_average(procedure, fit.steps, 0.1, FLAT)[1])
            elif i < count:
                refits = refit_path(procedure, y, i)
                estimates.append(refits.df(exponential_weights(refits.criterion, 0.1, FLAT)))
        bias = np.mean(estimates) - np.mean(truths)
        yield report(case, shown([np.mean(truths), bias]), -1 < bias < 3)


def main():
    parts = {part.__name__: part for part in (jumps, smoother, perturbation, averages, average_df)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    results = []
    for name in parser.parse_args().only:
        print(f"{name}. {parts[name].__doc__}")
        results += parts[name]()
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
