import matplotlib
import pytest
from matplotlib import pyplot

import ficpy

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def smokers():
    return ficpy.datasets.load("nhefs").iloc[::4]


@pytest.fixture(scope="session")
def odd_name():
    return r"_<script>alert(1)</script> $\foo$"


@pytest.fixture(scope="session")
def oddly_named(smokers, odd_name):
    """A formula, data and focus with markup in a column's name and in a label."""
    data = smokers.rename(columns={"age": odd_name})
    return f"wt82_71 ~ qsmk + (`{odd_name}` + wt71 + sex)", data, {odd_name: "qsmk", "b": "wt71"}
