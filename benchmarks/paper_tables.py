"""Regenerate Tables 1 to 3 of Claeskens (2010), beside the printed values.

    python benchmarks/paper_tables.py [--replicates 1000] [--jobs 2] [--engine r]

Each cell is a mean squared error, with the paper's in brackets. The paper drew its focus points
once and did not print them; here they are redrawn in each replicate, so compare orders of
magnitude and rankings, not digits. With --engine r the lasso is glmnet's and SCAD is SIS's.
"""

import argparse
import time

import ficpy

METHODS = ["claeskens", "narrow", "lasso", "scad", "adaptive"]
# By (n, q) and setting: the paper's FIC, lasso and SCAD, each for the three foci.
PRINTED = {
    (25, 20): [
        [(0.180, 0.084, 1.802), (0.105, 4.353, 2.762), (0.510, 8.351, 2.571)],
        [(0.222, 0.072, 1.846), (0.108, 2.348, 2.875), (0.528, 4.651, 3.484)],
        [(0.222, 0.308, 2.231), (0.131, 6.740, 3.803), (0.818, 12.098, 3.747)],
        [(0.082, 0.126, 1.200), (0.078, 0.323, 1.137), (0.799, 5.225, 3.872)],
    ],
    (25, 100): [
        [(0.083, 0.243, 0.242), (0.113, 4.500, 0.522), (0.235, 5.350, 0.557)],
        [(0.071, 0.217, 0.267), (0.124, 2.422, 0.637), (0.245, 2.514, 0.542)],
        [(0.094, 0.344, 0.177), (0.133, 7.212, 0.680), (0.280, 7.883, 0.806)],
        [(0.088, 0.343, 0.178), (0.149, 2.999, 0.816), (0.298, 2.957, 0.782)],
    ],
    (100, 20): [
        [(0.030, 0.013, 0.611), (0.030, 0.346, 0.635), (0.131, 0.771, 0.399)],
        [(0.031, 0.013, 0.610), (0.032, 0.200, 0.625), (0.135, 0.588, 0.434)],
        [(0.077, 0.125, 1.195), (0.068, 0.538, 1.132), (0.273, 1.277, 0.667)],
        [(0.082, 0.126, 1.200), (0.078, 0.323, 1.137), (0.291, 0.814, 0.680)],
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--engine", choices=["native", "r"], default="native")
    options, start = parser.parse_args(), time.perf_counter()
    for number, ((n, q), settings) in enumerate(PRINTED.items(), start=1):
        scenarios = {str(s): ficpy.scenarios.paper(s, n=n, q=q) for s in (1, 2, 3, 4)}
        study = ficpy.simulate(
            scenarios,
            METHODS,
            replicates=options.replicates,
            n_jobs=options.jobs,
            engine=options.engine,
            rng=number,
        )
        mse = study.tidy().set_index(["scenario", "method", "focus"])["mse"].sort_index()
        print(f"\nTable {number}: n = {n}, q = {q}; {len(study.failures())} failures\n")
        print("| Setting | Method | mu1 | mu2 | mu3 |\n| --- | --- | --- | --- | --- |")
        for setting, rows in zip(scenarios, settings, strict=True):
            printed = dict(zip(["claeskens", "lasso", "scad"], rows, strict=True))
            for method in METHODS:
                cells = [f"{value:.3f}" for value in mse[setting, method]]
                for i, value in enumerate(printed.get(method, ())):
                    cells[i] += f" ({value:.3f})"
                print(f"| {setting} | {method} | {' | '.join(cells)} |", flush=True)
    print(f"\n{time.perf_counter() - start:.0f} s with {options.jobs} workers")


if __name__ == "__main__":
    main()
