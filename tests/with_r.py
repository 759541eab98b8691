"""Find or set up an R for this Python environment, then run pytest. `make test` calls this."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from ficpy_r_bridge import status
from ficpy_r_bridge._installation import bundled_cpp_runtime, rpy2_requirement

PROJECT_R = Path(__file__).resolve().parents[1] / ".r-env"
CONDA_PACKAGES = ("r-base=4.5", "r-glmnet=5.0", "r-survival", "r-sandwich", "r-mass")
TESTED_PACKAGES = ("glmnet", "survival", "sandwich", "MASS")


def use_project_r():
    """Point R_HOME at .r-env, made first if need be. Leave it alone if that cannot be done."""
    home = PROJECT_R / "lib" / "R"
    if not all((home / "library" / name).is_dir() for name in TESTED_PACKAGES):
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            print("Neither micromamba nor conda is on PATH, so R cannot be set up in .r-env.")
            return
        print("Installing R and its packages from conda-forge into .r-env")
        verb = "install" if (PROJECT_R / "conda-meta").is_dir() else "create"
        channel = ("--override-channels", "--channel", "conda-forge")
        command = (conda, verb, "--yes", "--quiet", "--prefix", PROJECT_R, *channel)
        if subprocess.run([*command, *CONDA_PACKAGES]).returncode:
            print("That installation failed.")
            return
    os.environ["R_HOME"] = str(home)


def install_rpy2(found):
    """Install the rpy2 that fits this R, unless the one present starts it."""
    if runtime := bundled_cpp_runtime(found.r_home):
        os.environ["LD_PRELOAD"] = f"{runtime} {os.environ.get('LD_PRELOAD', '')}".strip()
    requirement, present = rpy2_requirement(found["R"].version), status()["rpy2"]
    if present.cure is None and (requirement == "rpy2<3.6") == present.version.startswith("3.5."):
        return
    print(f"Installing {requirement} for R {found['R'].version}")
    pip = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
    if present.version:  # 3.6 is split into three distributions, which overlap with 3.5's files.
        parts = ("rpy2", "rpy2-rinterface", "rpy2-robjects")
        subprocess.run([*pip, "uninstall", "--quiet", "--yes", *parts])
    subprocess.run([*pip, "install", "--no-cache-dir", requirement])


def check_versions(found, expected):
    for name, _, release in (pair.partition("=") for pair in expected.split(",")):
        version = found[name].version or "absent"
        if not f"{version}.".replace("-", ".").startswith(f"{release}."):
            sys.exit(f"Expected {name} {release}, but it is {version}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--project-r", action="store_true", help="use .r-env even if R is found")
    parser.add_argument("--expect", help="stop unless the versions are these: R=4.2,glmnet=4.1")
    options, pytest_arguments = parser.parse_known_args()
    sys.stdout.reconfigure(line_buffering=True)
    # In this mode rpy2 needs no compiler and is not linked against one R.
    os.environ["RPY2_CFFI_MODE"] = "ABI"

    if options.project_r or status()["glmnet"].cure:
        use_project_r()
    if (found := status())["R"].version:
        install_rpy2(found)
    print(found := status())
    if os.environ.get("CI") and (problem := found.problem(*TESTED_PACKAGES)):
        sys.exit(f"CI must run the R tests. {problem}")
    if options.expect:
        check_versions(found, options.expect)

    outcome = subprocess.run([sys.executable, "-m", "pytest", *pytest_arguments])
    if not os.environ.get("CI") and (problem := found.problem("glmnet")):
        print(f"\nThe tests that call R's glmnet were skipped, as listed above. {problem}")
    return outcome.returncode


if __name__ == "__main__":
    sys.exit(main())
