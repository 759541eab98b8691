"""How long could Ctrl-C go unseen? The longest stretch of each large call with no signal handled.

python benchmarks/responsiveness.py [--only ensemble lasso ...]    (needs a POSIX timer)
"""

import argparse
import signal
import time

import numpy as np
from fic_speed import call, make_data

import ficpy

# Rows, columns, family and the call.
CASES = {
    "ensemble": (200, 50_000, "gaussian", lambda d: call(d, family="gaussian").summary()),
    "logistic ensemble": (400, 10_000, "binomial", lambda d: call(d).average().tidy()),
    "square": (2_000, 2_500, "gaussian", lambda d: call(d, family="gaussian").average().tidy()),
    "tall": (1_000_000, 20, "binomial", lambda d: call(d).summary()),
    "exhaustive": (500, 28, "binomial", lambda d: call(d, search="exhaustive").tidy()),
    "lasso": (2_000, 10_000, "gaussian", lambda d: ficpy.penalized("y ~ (.)", d)),
    "logistic SCAD": (
        20_000, 500, "binomial",
        lambda d: ficpy.penalized("y ~ (.)", d, penalty="scad", family="binomial"),
    ),
    "Dantzig": (100, 500, "gaussian", lambda d: ficpy.penalized("y ~ (.)", d, penalty="dantzig")),
    "risk path": (800, 5_000, "gaussian", lambda d: ficpy.risk_path("y ~ (.)", d, sigma=1).tidy()),
}  # fmt: skip


def longest_silence(run, data):
    ticks = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: ticks.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    run(data)
    signal.setitimer(signal.ITIMER_REAL, 0)
    ticks.append(time.perf_counter())
    return ticks[-1] - ticks[0], np.diff(ticks).max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    rng = np.random.default_rng(1)
    for name in parser.parse_args().only:
        n, q, family, run = CASES[name]
        run(make_data(rng, 200, 10, family))
        total, silence = longest_silence(run, make_data(rng, n, q, family))
        print(f"{name}, {n:,} x {q:,}: {silence:.2f} s unseen, of {total:.1f} s", flush=True)
