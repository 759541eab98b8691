"""Run the speed benchmarks, and write their output to docs/benchmarks.md.

    python benchmarks/write_page.py

It takes about seven minutes. Keep the machine otherwise idle, and have Rscript on PATH with glmnet,
ncvreg, SIS and fic; a missing peer is shown as unavailable.
"""

import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import ficpy_r_bridge

ROOT = Path(__file__).resolve().parents[1]
SECTIONS = {
    "Focused selection": (
        "fic_speed.py",
        "Neighbouring columns have correlation 0.5. R's fic cannot finish 22 terms, so its time "
        "there is its rate per submodel at 12 terms, without refits. The 40-term problems cross "
        "two families, three correlations and four kinds of signal, three times each.",
    ),
    "Penalised fits": (
        "penalized_speed.py --cap 20 --budget 1",
        "Ten-fold cross-validation over the same 100 lambdas and folds, each library at its "
        "default tolerance. Columns have correlation 0.5. The violation is the worst breach of "
        "the optimality conditions. A peer is stopped after 20 seconds.",
    ),
    "Every call": (
        "every_call.py",
        "Milliseconds. The base has 200 rows, 8 optional terms and one focus point; each other "
        "column has ten times one of these. A dash is a refusal past a stated limit.",
    ),
    "Stopping": (
        "responsiveness.py",
        "The longest that Ctrl-C would have gone unseen during a large call. These are wall times.",
    ),
}


def processor():
    described = Path("/proc/cpuinfo")
    found = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    return found[1] if found else platform.processor()


def main():
    status = ficpy_r_bridge.status()
    software = [f"{name} {version(name)}" for name in ("numpy", "numba", "pandas", "scikit-learn")]
    software += [
        f"{name} {status[name].version}" for name in ("R", "glmnet", "ncvreg", "SIS", "fic")
    ]
    page = [
        "# Benchmarks",
        "`python benchmarks/write_page.py` writes this page. Figures are CPU time on one thread, "
        "through the public call from a data frame, once the kernels are compiled, with each peer "
        "timed in the same run. For `risk_path`, see "
        "[risk-after-selection.md](risk-after-selection.md#speed-and-limits).",
        f"{processor()}, {os.cpu_count()} cores; Python {platform.python_version()}, "
        f"{', '.join(software)}.",
    ]
    for title, (command, method) in SECTIONS.items():
        run = [sys.executable, *command.split()]
        done = subprocess.run(run, cwd=ROOT / "benchmarks", stdout=subprocess.PIPE, text=True)
        print(done.stdout, flush=True)
        page += [f"## {title}", f"`python benchmarks/{command}`. {method}"]
        page.append(f"```text\n{done.stdout.rstrip()}\n```")
    (ROOT / "docs" / "benchmarks.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
