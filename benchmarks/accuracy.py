"""The default average's error over the cross-validated lasso's, and its intervals' coverage.

    python benchmarks/accuracy.py [--only paper other one_term effects real] [--jobs 2] [--seed N]

A width ratio is the median width over the wide model's or, with no wide model, over the fixed
width that would cover 95% in the hardest cell of the same shape and focus.
"""

import argparse
import warnings

import accuracy_cases as cases
import numpy as np
import pandas as pd

import ficpy

SHAPES = [(25, 20), (25, 100), (100, 20)]


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def measure(scenarios, peers, replicates, options):
    """One row for each scenario and focus, against the best of `peers`.

    `scenarios` maps (shape, name) to a scenario.
    """
    shapes = {name: shape for shape, name in scenarios}
    study = ficpy.simulate(
        {name: scenario for (_, name), scenario in scenarios.items()},
        {"adaptive": "adaptive", "wide": "wide", **peers},
        replicates=max(2, int(replicates * options.scale)),
        n_jobs=options.jobs,
        rng=options.seed,
    )
    failures = study.failures().query("method != 'wide'")  # It has no fit when q > n.
    if len(failures):
        print(failures.groupby(["scenario", "method", "error"]).size())
    table = study.tidy().pivot_table(
        ["mse", "coverage", "width"], ["scenario", "focus"], "method", sort=False
    )
    ours = study.replicates().query("method == 'adaptive'").eval("error = abs(estimate - truth)")
    cells = pd.DataFrame(
        {
            "mse": table["mse", "adaptive"],
            "ratio": table["mse", "adaptive"] / table["mse"][list(peers)].min(axis=1),
            "coverage": table["coverage", "adaptive"],
            "needed": 2 * ours.groupby(["scenario", "focus"])["error"].quantile(0.95),
        }
    ).reindex(table.index)
    cells["shape"] = cells.index.get_level_values("scenario").map(shapes)
    hardest = cells.groupby(["shape", "focus"])["needed"].transform("max")
    wide = table["width"].reindex(columns=["wide"])["wide"]
    cells["width_ratio"] = table["width", "adaptive"] / wide.fillna(hardest)
    return cells.drop(columns="needed")


def show(cells):
    print(cells.drop(columns="shape").round(3).to_string())
    extremes = cells.groupby("shape").agg({"coverage": "min", "width_ratio": "max"})
    print(extremes.round(3).to_string(), flush=True)


def paper(options):
    scenarios = {
        (f"{n} x {q}", f"x{signal} {n} x {q} {setting}"): ficpy.scenarios.paper(
            setting, n=n, q=q, signal=signal
        )
        for signal in (1, 3, 8)
        for n, q in SHAPES
        for setting in [1, 2, 3, 4, "dense"][: 4 + (signal > 1)]
    }
    cells = measure(scenarios, {"lasso": "lasso"}, 1000, options)
    show(cells)
    signal = cells.index.get_level_values("scenario").str[:2]
    for keys in ([signal, "shape"], signal):
        print(cells.groupby(keys)["ratio"].agg([geometric_mean, "max"]).round(3).to_string())


def other(options):
    scenarios = {
        (f"{spec[0]} x {spec[1]}", name): cases.other(*spec) for name, spec in cases.OTHER.items()
    }
    scenarios |= {("factor", name): cases.factor(*spec) for name, spec in cases.FACTORS.items()}
    scenarios["factor", "four factors with no effect"] = cases.idle_factors
    show(measure(scenarios, {"lasso": "lasso"}, 200, options))


def one_term(options):
    scenarios = {
        (f"100 x {q}", f"100 x {q}, t = {t}"): cases.one_term(100, q, t)
        for q in (20, 200)
        for t in (0, 1.5, 3, 6)
    }
    show(measure(scenarios, {"lasso": "lasso"}, 1000, options))


def effects(options):
    scenarios = {
        (f"q = {spec[0]}", str(spec)): cases.confounded(*spec) for spec in cases.CONFOUNDED
    }
    cells = measure(
        scenarios, {"double selection": cases.double_selection, "wide": "wide"}, 1000, options
    )
    show(cells)
    print(f"geometric mean {geometric_mean(cells['ratio']):.3f}")


def real(options):
    """Squared error under 30 repeats of 10-fold cross-validation."""
    for name, (formula, data) in cases.real_data().items():
        if data is None:
            print(f"{name}: needs ../shared")
            continue
        rng, y = np.random.default_rng(options.seed), data[formula.split()[0]]
        errors = np.zeros((max(2, int(30 * options.scale)), 2))
        for total in errors:
            folds = rng.permutation(len(data)) % 10
            for held in (folds == fold for fold in range(10)):
                ours = ficpy.fic(formula, data[~held], "Intercept", rng=rng).average()
                lasso = ficpy.penalized(formula, data[~held], rng=rng)
                total += [np.sum((fit.predict(data[held]) - y[held]) ** 2) for fit in (ours, lasso)]
        ratio = errors[:, 0].sum() / errors[:, 1].sum()
        spread = np.std(errors[:, 0] / errors[:, 1], ddof=1) / np.sqrt(len(errors))
        print(f"{name}: {ratio:.3f} (error from the splits {spread:.3f})", flush=True)


PARTS = {part.__name__: part for part in (paper, other, one_term, effects, real)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=40104)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the replicates")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ficpy.FicpyWarning)
    for part in arguments.only:
        print(f"\n== {part}")
        PARTS[part](arguments)
