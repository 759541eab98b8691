import pkgutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import ficpy


def test_import_loads_neither_r_nor_the_compiler():
    code = "import sys, ficpy; print(sorted({'numba', 'rpy2', 'highspy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("package", [ficpy, ficpy.focus])
def test_no_submodule_shadows_a_function(package):
    functions = {name for name in package.__all__ if callable(getattr(package, name))}
    assert not functions & {module.name for module in pkgutil.iter_modules(package.__path__)}


@pytest.mark.parametrize("name", ficpy.datasets.NAMES)
def test_data_sets_are_complete_and_credited(name):
    data, text = ficpy.datasets.load(name), ficpy.datasets.describe(name)
    assert not data.isna().any(axis=None)
    assert f"{len(data):,}" in text
    assert "licence" in text


def test_results_cannot_be_changed():
    result = ficpy.fic("wt82_71 ~ qsmk + (age + sex)", ficpy.datasets.load("nhefs"), "qsmk")
    table = result.tidy()
    table["rmse"] = 0.0
    assert result.tidy()["rmse"].min() > 0
    with pytest.raises(AttributeError):
        result.best = table
    assert result.summary().index("95% interval") < result.summary().index("Best submodels")


def test_the_wheel_would_hold_every_subpackage():
    root = Path(__file__).parents[1]
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(root).parts) for path in root.glob("ficpy/**/*.py")}
    assert set(listed) == {*found, "ficpy_r_bridge"}
