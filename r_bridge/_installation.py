"""What is installed, found in child processes so that a broken R cannot end this one."""

import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

R_PACKAGES = ("glmnet", "SIS", "ncvreg", "fic", "survival", "sandwich", "MASS")
R_CODE = Path(__file__).parent

_INSTALL_R = (
    "Install R (`apt-get install r-base-dev r-cran-glmnet`, "
    "`conda install -c conda-forge r-base r-glmnet` or https://www.r-project.org), "
    "then put `R` on PATH or set R_HOME."
)
# numpy goes first, as it does in real use: it decides which C++ runtime R has to live with.
_TRIAL_START = "import numpy, rpy2.rinterface as r; r.initr(); r.baseenv['loadNamespace']('stats')"


@dataclass(frozen=True, kw_only=True)
class Component:
    """One piece of software. `cure` is None when it is ready, `version` when it is absent."""

    name: str
    version: str | None
    cure: str | None = None


@dataclass(frozen=True, kw_only=True)
class Status:
    """The state of R, rpy2 and the R packages. Index it by name: ``status()["glmnet"]``."""

    r_home: Path | None
    components: tuple[Component, ...]

    def __getitem__(self, name: str) -> Component:
        return {component.name: component for component in self.components}[name]

    def problem(self, *packages: str) -> str | None:
        """Return the first obstacle to calling these R packages, with its cure, or None."""
        cures = (self[name].cure for name in ("R", "rpy2", *packages))
        return next((cure for cure in cures if cure), None)

    def __repr__(self) -> str:
        return "\n".join(
            f"{part.name:<10}{part.version or '-':<9}{part.cure or 'ready'}"
            for part in self.components
        )


def status() -> Status:
    """Report the versions of R, rpy2 and the R packages, and how to get what is missing.

    Never raises, and does not start R in this process.
    """
    home = _r_home()
    versions = _r_versions(home) if home else {}
    r = Component(name="R", version=versions.get("R"), cure=None if versions else _r_cure(home))
    packages = (
        Component(
            name=name,
            version=versions.get(name),
            cure=None if name in versions else package_cure(name),
        )
        for name in R_PACKAGES
    )
    return Status(r_home=home, components=(r, _rpy2(home, r.version), *packages))


def package_cure(name: str) -> str:
    return f'The R package {name} is not installed. In R, run install.packages("{name}").'


def rpy2_requirement(r_version: str | None) -> str:
    """The rpy2 releases that fit this R: 3.6 calls R_getVar, which came with R 4.5."""
    if r_version is None:
        return "rpy2"
    return "rpy2>=3.6" if _release(r_version) >= (4, 5) else "rpy2<3.6"


def bundled_cpp_runtime(r_home: Path) -> Path | None:
    """The libstdc++ of the conda environment that holds this R, if there is one."""
    prefix = r_home.parent.parent
    library = prefix / "lib" / "libstdc++.so.6"
    return library if (prefix / "conda-meta").is_dir() and library.exists() else None


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def _run(*command: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _r_home() -> Path | None:
    """Look where rpy2 does: R_HOME, then the R on PATH."""
    if home := os.environ.get("R_HOME"):
        return Path(home)
    lines = _run("R", "RHOME").stdout.splitlines()
    return Path(lines[-1].strip()) if lines else None


def _r_versions(home: Path) -> dict[str, str]:
    """The versions of R and of the packages that it has; empty if this R does not run."""
    rscript = shutil.which("Rscript", path=home / "bin")
    if rscript is None:
        return {}
    report = _run(rscript, R_CODE / "versions.R", *R_PACKAGES).stdout
    return dict(re.findall(r"^version-of (\S+) (\S+)", report, flags=re.MULTILINE))


def _r_cure(home: Path | None) -> str:
    if home is None:
        return f"R was not found. {_INSTALL_R}"
    if os.environ.get("R_HOME"):
        return (
            f"R_HOME is {home}, which holds no working R. "
            "Unset R_HOME, or set it to what `R RHOME` prints."
        )
    return f"The R in {home} does not start. {_INSTALL_R}"


def _rpy2(home: Path | None, r_version: str | None) -> Component:
    install = f'{shlex.quote(sys.executable)} -m pip install "{rpy2_requirement(r_version)}"'
    try:
        version = importlib.metadata.version("rpy2")
    except importlib.metadata.PackageNotFoundError:
        return Component(name="rpy2", version=None, cure=f"rpy2 is not installed. Run: {install}")

    if home is None or r_version is None:
        cure: str | None = "rpy2 needs a working R."
    elif _release(version) >= (3, 6) and _release(r_version) < (4, 5):
        cure = f"rpy2 {version} needs R 4.5 or later, but this is R {r_version}. Run: {install}"
    else:
        cure = _trial_start_cure(home, install)
    return Component(name="rpy2", version=version, cure=cure)


def _trial_start_cure(home: Path, install: str) -> str | None:
    trial = _run(sys.executable, "-c", _TRIAL_START, PYTHONPATH=os.pathsep.join(sys.path))
    if trial.returncode == 0:
        return None
    runtime = bundled_cpp_runtime(home)
    if runtime and "libstdc++" in trial.stderr:
        return (
            f"The R in {home} needs a newer C++ runtime than this Python loads. "
            f"Before starting Python, run: export LD_PRELOAD={shlex.quote(str(runtime))}"
        )
    reason = trial.stderr.strip().rpartition("\n")[2] or f"exit status {trial.returncode}"
    return (
        f"rpy2 cannot start the R in {home} ({reason}). "
        f"Rebuild it for this R: {install} --force-reinstall --no-cache-dir"
    )
