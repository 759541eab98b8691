"""Time cross-validated lasso and SCAD, and iterated screening, beside their peers.

    python benchmarks/penalized_speed.py [--only 25x100 screen] [--cap 30]

Figures are CPU seconds on one thread, from the data frame (the peers: a matrix) to the chosen fit,
on the same
10 folds and 100 lambdas, each library at its default tolerance. The violation is the worst breach
of the optimality conditions on the full-data path. R is found as Rscript on PATH. The exit status
is 1 if a target is missed. Logistic SCAD ends once the classes separate, so there both libraries
get only the lambdas before that point.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from penalized_peers import Task, Timing, median_cpu_seconds, time_peer
from scipy.special import expit

import ficpy

SHAPES = {
    "25x100": (25, 100, "gaussian"),
    "100x5000": (100, 5000, "gaussian"),
    "1000x10000": (1000, 10000, "gaussian"),
    "20000x200": (20000, 200, "gaussian"),
    "logistic": (200, 5000, "binomial"),
    "screen": (200, 5000, "gaussian"),
}
PEERS = {"lasso": ("glmnet", "scikit-learn"), "scad": ("ncvreg",), "screen": ("SIS",)}
TARGETS = {"lasso": 2, "scad": 3, "screen": 10}
N_EFFECTS, SCAD_GAMMA = 10, 3.7


def run_ficpy(method, task, data):
    if method == "screen":
        return data.columns.get_indexer(ficpy.screen("y ~ (.)", data, iterate=True).terms)
    options = {"family": task.family, "lambdas": task.lambdas, "folds": task.folds}
    return ficpy.penalized("y ~ (.)", data, penalty=method, **options)


def answer_of(result):
    return result if isinstance(result, np.ndarray) else result.path.dropna().to_numpy()


def make_task(n, p, family, seed):
    """Columns of correlation 0.5, of which the first ten have coefficients +1 and -1 in turn."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * np.sqrt(0.5)
    eta = X[:, :N_EFFECTS] @ (-1.0) ** np.arange(N_EFFECTS)
    y = eta + rng.normal(size=n) if family == "gaussian" else rng.binomial(1, expit(eta)) * 1.0
    top = np.max(np.abs((y - y.mean()) @ X) / X.std(axis=0)) / n
    lambdas = np.geomspace(top, top * (0.001 if n > p else 0.01), 100)
    return Task(X, y, family, rng.permutation(n) % 10, lambdas)


def violation(method, library, task, path):
    """ncvreg's binomial SCAD solves rescaled equations, so it is held to those."""
    scale, level = task.X.std(axis=0), task.lambdas[: len(path), None]
    Z = (task.X - task.X.mean(axis=0)) / scale
    eta = path[:, :1] + path[:, 1:] @ task.X.T
    mean = eta if task.family == "gaussian" else expit(eta)
    score, beta = (task.y - mean) @ Z / len(Z), path[:, 1:] * scale
    size, slope = np.abs(beta), level
    if library == "ncvreg" and task.family == "binomial":
        size *= mean * (1 - mean) @ Z**2 / len(Z)
    if method == "scad":
        slope = np.clip((SCAD_GAMMA * level - size) / (SCAD_GAMMA - 1), 0, level)
    return np.where(beta == 0, np.abs(score) - level, np.abs(score - np.sign(beta) * slope)).max()


def describe(method, library, task, timing):
    """The violation, or NaN if there is none to measure, and a note for the table."""
    if timing.answer is None:
        return np.nan, "stopped at the cap"
    if method == "screen":
        return np.nan, f"{np.sum(timing.answer < N_EFFECTS)} of {N_EFFECTS} true columns"
    path = timing.answer.reshape(-1, 1 + task.X.shape[1])
    if not len(path):
        return np.nan, "keeps no path"
    worst = violation(method, library, task, path)
    return worst, f"violation {worst:.1e} over {len(path)} lambdas"


def compare(shape, method, task, options):
    """Print one row for ficpy and one per peer; return whether no target was missed."""
    data = pd.DataFrame(task.X).add_prefix("z").assign(y=task.y)
    first = answer_of(run_ficpy(method, task, data))  # Also loads the compiled code.
    if method != "screen":  # Where ficpy's path ends early, the peer is not made to go further.
        task = replace(task, lambdas=task.lambdas[: len(first)])
    seconds, result = median_cpu_seconds(lambda: run_ficpy(method, task, data), options.budget)
    ours = Timing(seconds, answer_of(result))
    our_violation, note = describe(method, "ficpy", task, ours)
    print(f"{shape:<11}{method:<7}{'ficpy':<13}{ours.seconds:>9.4f}{'':>18}{note}", flush=True)
    met = True
    for peer in PEERS[method]:
        theirs = time_peer(peer, task, options.budget, options.cap)
        if theirs is None:
            print(f"{'':<18}{peer:<13}unavailable", flush=True)
            continue
        their_violation, note = describe(method, peer, task, theirs)
        ratio = theirs.seconds / ours.seconds
        passed = ratio >= TARGETS[method] and not our_violation > their_violation
        met &= passed
        bound, verdict = ">" if theirs.answer is None else "", "ok" if passed else "MISS"
        times = f"{bound + format(theirs.seconds, '.4f'):>9}{bound + format(ratio, '.1f'):>9}x"
        print(f"{'':<18}{peer:<13}{times}  {verdict:<6}{note}", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--cap", type=int, default=30, help="CPU seconds before a peer is stopped")
    parser.add_argument("--budget", type=float, default=2, help="CPU seconds spent on repeats")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    met = True
    for shape in options.only:
        task = make_task(*SHAPES[shape], options.seed)
        for method in ["screen"] if shape == "screen" else ["lasso", "scad"]:
            met &= compare(shape, method, task, options)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
