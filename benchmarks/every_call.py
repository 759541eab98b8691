"""Time every public call at a base size, then with ten times the rows, terms and focus points.

    python benchmarks/every_call.py [--only text ...]

Figures are CPU milliseconds on one thread, from the data frame, after one call to warm up. The
base has 200 rows, 8 optional terms and 1 focus point; with 80 terms the wide model is too noisy,
so the ensemble and the forward search take over. A dash is a refusal past a stated limit.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import compileall
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from accuracy_cases import covariates
from family_accuracy import formula, respond
from penalized_peers import median_cpu_seconds

import ficpy
import ficpy_r_bridge
from ficpy import focus
from ficpy.averaging.registry import WEIGHTINGS
from ficpy.risk.procedure import METHODS as PATHS
from ficpy.shrinkage import PENALTIES
from ficpy.sklearn import FocusedRegressor, PenalizedRegressor

SIZES = {"base": (200, 8, 1), "10 n": (2000, 8, 1), "10 q": (200, 80, 1), "10 points": (200, 8, 10)}


class Case:
    def __init__(self, n, q, points, family="gaussian"):
        rng = np.random.default_rng([n, q])
        X = covariates(rng, n, q, "independent")
        self.data = X.assign(**respond(rng, family, X.iloc[:, :3].to_numpy() @ [0.6, -0.4, 0.3]))
        self.X, self.rows, self.family = X, X.head(points), family
        self.call = formula(family, "(.)"), self.data

    def fic(self, question=focus.prediction, **options):
        return ficpy.fic(*self.call, question(self.rows), family=self.family, **options)


def draw(case):
    from matplotlib.figure import Figure

    case.fic().plot(ax=Figure().subplots()).figure.draw_without_rendering()


def report(case):
    with tempfile.TemporaryDirectory() as folder:
        case.fic().report(Path(folder, "report.html"))


def calls():
    """Each call's name, family and work."""
    for family in ("gaussian", "binomial", "poisson", "gamma", "negative_binomial", "cox"):
        yield f"summary, {family}", family, lambda c: c.fic().summary()
    for name, family, question in [
        ("contrast", "binomial", lambda rows: "z0 - z1"),
        ("function", "binomial", lambda rows: focus.function(lambda b: b["z0"] / b["z1"])),
        ("pooled", "binomial", lambda rows: focus.pooled(focus.prediction(rows))),
        ("avg_comparison", "binomial", lambda rows: focus.avg_comparison("z0")),
        ("avg_slope", "binomial", lambda rows: focus.avg_slope("z0")),
        ("quantile", "gaussian", partial(focus.quantile, 0.9)),
        ("survival", "cox", partial(focus.survival, 0.5)),
        ("median_survival", "cox", focus.median_survival),
        ("restricted_mean", "cox", partial(focus.restricted_mean, 1)),
    ]:
        yield f"summary, {name}", family, lambda c, q=question: c.fic(q).summary()
    for options in [
        *({"search": search} for search in ("exhaustive", "branch_and_bound", "forward")),
        {"criterion": "refit"},
        {"criterion": "claeskens"},
        {"loss": "absolute"},
        {"cov_type": "robust"},
        {"screen": True},
    ]:
        (name, value), *_ = options.items()
        yield f"tidy, {name}={value}", "gaussian", lambda c, o=options: c.fic(**o).tidy()
    for weights in WEIGHTINGS:
        yield f"average, {weights}", "gaussian", lambda c, w=weights: c.fic().average(w).tidy()
    for penalty in PENALTIES:
        yield (
            f"penalized, {penalty}",
            "gaussian",
            lambda c, p=penalty: ficpy.penalized(*c.call, penalty=p),
        )
    for method in PATHS:
        yield (
            f"risk_path, {method}",
            "gaussian",
            lambda c, m=method: ficpy.risk_path(*c.call, method=m).tidy(),
        )
    for name, work in {
        "predict at all rows": lambda c: c.fic().average().predict(c.X),
        "refocus": lambda c: c.fic().refocus(focus.prediction(c.rows + 1)).tidy(),
        "bootstrap(20)": lambda c: c.fic().bootstrap(20),
        "screen, iterated": lambda c: ficpy.screen(*c.call, iterate=True),
        "compare": lambda c: ficpy.compare(*c.call, focus.prediction(c.rows)),
        "penalized, R engine": lambda c: ficpy.penalized(*c.call, engine="r"),
        "cross_check": lambda c: ficpy.cross_check(*c.call),
        "FocusedRegressor": lambda c: FocusedRegressor().fit(c.X, c.data["y"]).predict(c.rows),
        "PenalizedRegressor": lambda c: PenalizedRegressor().fit(c.X, c.data["y"]).predict(c.rows),
        "plot": draw,
        "report": report,
    }.items():
        yield name, "gaussian", work


def milliseconds(work):
    try:
        work()
    except (ficpy.LimitError, ficpy.REngineError):
        return "-"
    return f"{1000 * median_cpu_seconds(work, 0.1)[0]:,.0f}"


def in_new_process(*programs):
    """The least CPU time of each. They take turns, so that a slow spell affects all alike."""

    def once(code):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", code], check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return np.min([[once(code) for code in programs] for _ in range(10)], axis=0).squeeze()


def limits():
    for package in (ficpy, ficpy_r_bridge):  # As pip does when it installs them.
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    core, ours = in_new_process(
        "import numpy, pandas, scipy.linalg, scipy.special, formulaic", "import ficpy"
    )
    print(f"import ficpy, beyond its core dependencies: {ours - core:.2f} s")
    first = "import ficpy; ficpy.penalized('ht ~ (.)', ficpy.datasets.load('nhefs'))"
    print(f"a new process, from import to the first penalised fit: {in_new_process(first):.2f} s")
    case, new = (
        Case(100, 2000, 1),
        covariates(np.random.default_rng(1), 10_000, 2000, "independent"),
    )
    spent = milliseconds(partial(case.fic().average().predict, new))
    print(
        f"10,000 predictions from a 100 x 2,000 average: {spent} ms",
        flush=True,
    )
    subprocess.run([sys.executable, __file__, "--widest"], check=True)


def widest():
    case, start = Case(200, 50_000, 1), time.process_time()
    case.fic().average().tidy()
    spent = time.process_time() - start
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(f"200 x 50,000 to the interval: {spent:.1f} s, process peak {peak:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[""], help="calls whose names contain these")
    parser.add_argument("--widest", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.widest:
        sys.exit(widest())
    print(f"{'':<34}" + "".join(f"{size:>10}" for size in SIZES))
    for name, family, work in calls():
        if any(text in name for text in arguments.only):
            cells = [milliseconds(partial(work, Case(*size, family))) for size in SIZES.values()]
            print(f"{name:<34}" + "".join(f"{cell:>10}" for cell in cells), flush=True)
    if any(text in "limits" for text in arguments.only):
        print()
        limits()
