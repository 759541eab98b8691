import functools
import json
import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

import ficpy_r_bridge

settings.register_profile("ficpy", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("ficpy")

SHARED = Path(__file__).resolve().parents[2] / "shared"

_r_status = functools.cache(ficpy_r_bridge.status)


def pytest_runtest_setup(item):
    """Skip a test marked `r`, or `r("glmnet", ...)`, unless R and those packages are ready."""
    for marker in item.iter_markers("r"):
        # The other packages come from CRAN alone, which CI cannot count on reaching.
        if os.environ.get("CI") and (problem := _r_status().problem("glmnet")):
            pytest.fail(f"CI must run the R tests. {problem}", pytrace=False)
        if problem := _r_status().problem(*marker.args):
            pytest.skip(problem)


def _shared(relative):
    path = SHARED / relative
    if not path.exists():
        if os.environ.get("CI"):
            pytest.fail(f"CI must run the reference tests, but ../shared/{relative} is missing")
        pytest.skip("needs the reference material in ../shared")
    return path


@pytest.fixture(scope="session")
def shared_data():
    """Read a data set in place, by file name."""
    return lambda name: pd.read_csv(_shared(f"data/{name}"))


@pytest.fixture(scope="session")
def shared_reference():
    """Read numbers recorded from R in place, by file stem."""
    return lambda name: json.loads(_shared(f"reference/{name}.json").read_text())
