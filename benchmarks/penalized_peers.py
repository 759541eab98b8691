"""Run one peer of the penalised benchmark in a process of its own, under a cap on CPU time."""

import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

START_UP_SECONDS = 5  # Allowed on top of the cap, for loading the peer and its data.
MISSING = 3  # The exit status of a peer that is not installed.

R_PROGRAM = r"""
arguments <- commandArgs(TRUE)
peer <- arguments[1]; family <- arguments[2]; budget <- as.numeric(arguments[3])
if (!suppressMessages(requireNamespace(peer, quietly = TRUE))) quit(status = 3)
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y"); folds <- read("folds") + 1; lambdas <- read("lambdas")
X <- matrix(read("X"), nrow = length(y), byrow = TRUE)
run <- switch(peer,
  glmnet = function() glmnet::cv.glmnet(X, y, family = family, lambda = lambdas, foldid = folds),
  ncvreg = function() ncvreg::cv.ncvreg(X, y, family = family, penalty = "SCAD",
                                        lambda = lambdas, fold = folds),
  SIS = function() SIS::SIS(X, y, family = family, iter = TRUE, seed = 1, parallel = FALSE))
seconds <- c()
while (length(seconds) < 51 && sum(seconds) < budget) {
  used <- system.time(fit <- suppressWarnings(run()), gcFirst = FALSE)
  seconds <- c(seconds, used[["user.self"]] + used[["sys.self"]])
}
writeBin(median(seconds), "seconds")
writeBin(as.numeric(switch(peer,
  glmnet = rbind(fit$glmnet.fit$a0, as.matrix(fit$glmnet.fit$beta)),
  ncvreg = fit$fit$beta,
  SIS = fit$ix - 1)), "answer")
"""


@dataclass(frozen=True)
class Task:
    X: np.ndarray
    y: np.ndarray
    family: str
    folds: np.ndarray
    lambdas: np.ndarray


@dataclass(frozen=True)
class Timing:
    """`answer` holds a path, by lambda with the intercept first, or the columns of a screen.

    It is None when the run was stopped, and `seconds` is then a lower bound.
    """

    seconds: float
    answer: np.ndarray | None


def median_cpu_seconds(run, budget):
    """Repeat `run` until `budget` seconds are spent; return its median time and last result."""
    seconds = []
    while len(seconds) < 51 and sum(seconds) < budget:
        start = time.process_time()
        result = run()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)), result


def time_peer(peer, task, budget, cap):
    """Time "glmnet", "ncvreg", "SIS" or "scikit-learn". Returns None if it is not installed."""
    if peer == "scikit-learn":
        command = [sys.executable, str(Path(__file__).resolve())]
    elif shutil.which("Rscript"):
        command = ["Rscript", "peer.R", peer]
    else:
        return None
    limit = cap + START_UP_SECONDS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "peer.R").write_text(R_PROGRAM)
        for field in ("X", "y", "folds", "lambdas"):
            getattr(task, field).astype(float).tofile(folder / field)
        process = subprocess.run(
            [*command, task.family, str(budget)],
            cwd=folder,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
        )
        if process.returncode == MISSING:
            return None
        if process.returncode in (-signal.SIGKILL, -signal.SIGXCPU):
            return Timing(cap, None)
        if process.returncode:
            raise RuntimeError(f"{peer} failed:\n{process.stderr}")
        return Timing(np.fromfile(folder / "seconds").item(), np.fromfile(folder / "answer"))


def run_scikit_learn(family, budget):
    """The counterpart of `R_PROGRAM`. It is spared the work of standardising each fold."""
    try:
        from sklearn import linear_model, model_selection
    except ImportError:
        sys.exit(MISSING)
    warnings.simplefilter("ignore")
    y, lambdas = np.fromfile("y"), np.fromfile("lambdas")
    X = np.fromfile("X").reshape(len(y), -1)
    center, scale = X.mean(axis=0), X.std(axis=0)
    Z = np.asfortranarray((X - center) / scale)
    folds = model_selection.PredefinedSplit(np.fromfile("folds"))
    if family == "gaussian":
        model = linear_model.LassoCV(alphas=lambdas, cv=folds)
    else:
        model = linear_model.LogisticRegressionCV(
            Cs=1 / (len(y) * lambdas), l1_ratios=[1.0], solver="saga", cv=folds
        )
    seconds, _ = median_cpu_seconds(lambda: model.fit(Z, y), budget)
    if family == "gaussian":  # LassoCV keeps no path, so fetch one at the same tolerance.
        slopes = linear_model.lasso_path(Z, y - y.mean(), alphas=lambdas)[1].T / scale
        np.column_stack([y.mean() - slopes @ center, slopes]).tofile("answer")
    else:
        np.empty(0).tofile("answer")
    np.array([seconds]).tofile("seconds")


if __name__ == "__main__":
    run_scikit_learn(sys.argv[1], float(sys.argv[2]))
