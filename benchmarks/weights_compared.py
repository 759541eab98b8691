"""Compare the weights of `average` by the mean squared error of a predicted mean.

    python benchmarks/weights_compared.py [--replicates 500]

Linear models with unit noise and columns of correlation 0.5 ** distance. Each replicate draws
the rows, the coefficients' signs and order, and four focus rows. A figure is the error over that
of the wide model's least squares, or of the narrow model's where there are more terms than rows.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse

import numpy as np
import pandas as pd

import ficpy
from ficpy.averaging.registry import WEIGHTINGS

SETTINGS = {  # Rows, and the optional coefficients.
    "weak": (100, np.full(8, 0.05)),
    "sparse": (100, np.r_[1.0, 0.6, np.zeros(6)]),
    "tapering": (100, 0.6 / np.arange(1, 9)),
    "dense": (100, np.full(8, 0.3)),
    "few rows": (25, 0.6 / np.arange(1, 9)),
    "wide": (40, 1 / np.arange(1, 81)),
}


def squared_errors(rng, n, sizes):
    q = len(sizes)
    root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(np.arange(q), np.arange(q))))
    X = rng.normal(size=(n + 4, q)) @ root.T
    mean = X @ (rng.permutation(sizes) * rng.choice([-1, 1], q))
    frame = pd.DataFrame(X).add_prefix("z").assign(y=mean + rng.normal(size=n + 4))
    result = ficpy.fic("y ~ (.)", frame[:n], ficpy.focus.prediction(frame[n:]))
    design = np.c_[np.ones(n + 4), X[:, : q if q < n else 0]]
    estimates = {"plain": design[n:] @ np.linalg.lstsq(design[:n], frame["y"][:n])[0]}
    for name in WEIGHTINGS if q < n else ("adaptive", "optimal", "penalties"):
        estimates[name] = result.average(name).tidy()["estimate"].to_numpy()
    return {name: np.mean((values - mean[n:]) ** 2) for name, values in estimates.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=500)
    count, ratios, errors = parser.parse_args().replicates, {}, {}
    for name, (n, sizes) in SETTINGS.items():
        rng = np.random.default_rng(0)
        losses = pd.DataFrame([squared_errors(rng, n, sizes) for _ in range(count)])
        plain = losses.pop("plain")
        ratios[name] = losses.mean() / plain.mean()
        errors[name] = (losses - np.outer(plain, ratios[name])).sem() / plain.mean()
    print(pd.DataFrame(ratios).loc[list(WEIGHTINGS)].round(2).to_string())
    print(f"Standard errors are at most {pd.DataFrame(errors).max(axis=None):.3f}.")


if __name__ == "__main__":
    main()
