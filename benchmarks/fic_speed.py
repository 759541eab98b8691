"""Time ``ficpy.fic`` from data frame to table, beside R's fic and glmnet in the same run.

    python benchmarks/fic_speed.py [--only sweep refits ...] [--seed 1]

Figures are CPU seconds on one thread, after one call to warm up. R is found as Rscript on PATH;
without it, or without the package, the peer is reported as unavailable.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import itertools
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from penalized_peers import median_cpu_seconds

import ficpy
from ficpy import focus

RIBOFLAVIN = Path(__file__).resolve().parents[2] / "shared" / "data" / "riboflavin.csv.gz"

R_FIC = """
wide <- glm(y ~ ., binomial, data)
inds <- cbind(1, as.matrix(expand.grid(rep(list(0:1), ncol(data) - 1))))
X <- model.matrix(wide)[seq_len({points}), , drop = FALSE]
run <- function() fic::fic(wide, inds = inds, inds0 = inds[1, ], focus = "prob_logistic", X = X,
                           sub = {sub})
"""
R_COX = """
library(survival)
wide <- coxph(Surv(y, event) ~ ., data, model = TRUE)
inds <- cbind(1, as.matrix(expand.grid(rep(list(0:1), 8))))
X <- model.matrix(wide)[250, , drop = FALSE]
run <- function() fic::fic(wide, inds = inds, inds0 = inds[1, ], focus = "survival", X = X, t = 1)
"""
R_GLMNET = """
x <- as.matrix(data[, -1])
run <- function() glmnet::cv.glmnet(x, data$y)
"""
R_TIMER = """
if (!suppressMessages(requireNamespace("{package}", quietly = TRUE))) quit(status = 3)
suppressMessages(library({package}))
data <- read.csv("data.csv")
{setup}
seconds <- c()
while (length(seconds) < 9 && sum(seconds) < 3)
  seconds <- c(seconds, sum(system.time(suppressWarnings(run()))[1:2]))
cat(median(seconds))
"""


def r_seconds(package, setup, data):
    """NaN if R or the package is missing."""
    if not shutil.which("Rscript"):
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "data.csv"), index=False)
        Path(folder, "peer.R").write_text(R_TIMER.format(package=package, setup=setup))
        done = subprocess.run(["Rscript", "peer.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return float(done.stdout or "nan")


def seconds(run):
    run()
    return median_cpu_seconds(run, budget=1.5)[0]


def report(case, ours, peer=None, theirs=np.nan):
    versus = "unavailable" if np.isnan(theirs) else f"{theirs:.3g} s, {theirs / ours:,.1f} times"
    print(f"{case}: {ours:.3g} s" + (f"; {peer}: {versus}" if peer else ""), flush=True)


def make_data(rng, n, q, family="binomial", rho=0.5, signal="decaying"):
    X = rng.standard_normal((n, q))
    for j in range(1, q):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    beta = {
        "decaying": (-1.0) ** np.arange(q) / np.arange(1, q + 1),
        "weak": rng.normal(size=q) / np.sqrt(n),
        "sparse": 0.5 * (np.arange(q) % 5 == 0),
        "dense": 0.3 * rng.normal(size=q),
    }[signal]
    noise = rng.logistic(size=n) if family == "binomial" else rng.normal(size=n)
    y = X @ beta + noise
    data = pd.DataFrame(X, columns=[f"z{j + 1}" for j in range(q)])
    data.insert(0, "y", (y > 0) * 1 if family == "binomial" else y)
    return data


def call(data, points=1, family="binomial", **options):
    return ficpy.fic("y ~ (.)", data, focus.prediction(data.head(points)), family=family, **options)


def sweep(rng):
    """R cannot finish 22 terms, so its rate per submodel comes from 12."""
    rate = r_seconds("fic", R_FIC.format(points=1, sub="NULL"), make_data(rng, 500, 12)) / 2**12
    data = make_data(rng, 500, 22)
    for search in ("exhaustive", "auto"):
        ours = seconds(lambda search=search: call(data, search=search).tidy())
        report(f"logistic 500 x 22, search={search}", ours, "fic at its rate", rate * 2**22)


def memory(rng):
    """In a fresh process, so that the peak is this call's."""
    subprocess.run([sys.executable, __file__, "--only", "sweep28"], check=True)


def sweep28(rng):
    data, start = make_data(rng, 500, 28), time.process_time()
    call(data, search="exhaustive").tidy()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    report(
        f"logistic 500 x 28, exhaustive, process peak {peak:.0f} MB", time.process_time() - start
    )


def refits(rng):
    data = make_data(rng, 500, 12)
    theirs = r_seconds("fic", R_FIC.format(points=1, sub='"auto"'), data)
    ours = seconds(lambda: call(data, top=None).tidy())
    report("logistic 500 x 12, 4,096 refits", ours, "fic", theirs)


def points(rng):
    data = make_data(rng, 500, 12)
    theirs = r_seconds("fic", R_FIC.format(points=100, sub="NULL"), data)
    runs = {
        "logistic 500 x 12, 100 points, top=1": lambda: call(data, 100, top=1).tidy(),
        "the same by default, best": lambda: call(data, 100).best,
        "the same by default, tidy, which refits 100 a point": lambda: call(data, 100).tidy(),
    }
    for case, run in runs.items():
        report(case, ours := seconds(run), "fic without refits", theirs)
    theirs = r_seconds("fic", R_FIC.format(points=100, sub='"auto"'), data)
    report("that again", ours, "fic with refits", theirs)


def cox(rng):
    def timed(n, **options):
        data = make_data(rng, n, 9, "gaussian").eval("y = exp(y)").sort_values("y")
        data["event"] = (rng.random(n) < 0.7) * 1
        question = focus.survival(1, data.iloc[[n // 2]])
        formula = "Surv(y, event) ~ z1 + (.)"
        return data, seconds(
            lambda: ficpy.fic(formula, data, question, family="cox", **options).tidy()
        )

    data, ours = timed(500, top=None)
    report("Cox 500 x 8, 256 refits", ours, "fic", r_seconds("fic", R_COX, data))
    for n in (2_000, 20_000, 200_000):
        ours = timed(n)[1]
        report(
            f"Cox {n:,} x 8, 100 refits, {1e9 * ours / (n * np.log(n)):.0f} ns per n log n", ours
        )


def proof(rng):
    times, proven = [], 0
    kinds = (("gaussian", "binomial"), (0, 0.5, 0.9), ("weak", "sparse", "decaying", "dense"))
    for family, rho, signal, _ in itertools.product(*kinds, range(3)):
        data, start = make_data(rng, 500, 40, family, rho, signal), time.process_time()
        result = call(data, family=family, reference="wide")
        result.tidy()
        times.append(time.process_time() - start)
        proven += result.proven
    spread = ", ".join(f"{t:.3g}" for t in np.quantile(times, [0.5, 0.9, 1]))
    print(f"500 x 40: {proven} of {len(times)} proven; median, 90% and worst: {spread} s")


def riboflavin(rng):
    if not RIBOFLAVIN.exists():
        return print("riboflavin: needs ../shared")
    data = pd.read_csv(RIBOFLAVIN)
    rows = data.head(1)
    ours = seconds(lambda: ficpy.fic("y ~ (.)", data, focus.prediction(rows)).average().tidy())
    return report(
        "riboflavin, to the interval", ours, "cv.glmnet", r_seconds("glmnet", R_GLMNET, data)
    )


def tall(rng):
    data = make_data(rng, 1_000_000, 20, "gaussian")

    def run():
        return call(data, family="gaussian").summary()

    ours = seconds(run)
    tracemalloc.start()
    run()
    extra = tracemalloc.get_traced_memory()[1] / data.memory_usage().sum()
    tracemalloc.stop()
    report(f"linear 1,000,000 x 20, {extra:.2f} times the data in extra memory", ours)


CASES = {
    case.__name__: case for case in (sweep, memory, refits, points, cox, proof, riboflavin, tall)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=[*CASES, "sweep28"], default=list(CASES))
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.only:
        CASES.get(name, sweep28)(np.random.default_rng(arguments.seed))
