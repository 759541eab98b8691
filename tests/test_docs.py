"""The examples in the README, the manual and the docstrings run as they stand."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import ficpy
import ficpy.sklearn

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [m.name for m in pkgutil.walk_packages(ficpy.__path__, "ficpy.")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, names = page.read_text(encoding="utf-8"), {"__name__": "example"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(block, names)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize(
    "package", [ficpy, ficpy.focus, ficpy.scenarios, ficpy.sklearn, ficpy.datasets]
)
def test_every_public_name_is_documented(package):
    for name in package.__all__:
        public = getattr(package, name)
        members = inspect.getmembers(public) if inspect.isclass(public) else []
        own = [
            member
            for key, member in members
            if key[0] != "_"
            and getattr(getattr(member, "fget", member), "__module__", "").startswith("ficpy.")
        ]
        for documented in [public, *own]:
            assert inspect.getdoc(documented), (name, documented)
