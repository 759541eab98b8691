"""Small real data sets to try ficpy on. `describe` gives each one's columns and credit."""

import re
from importlib.resources import files

import pandas as pd

from ficpy._text import require_choice

NAMES = ("breast_cancer", "gbsg2", "glucose", "nhefs")

__all__ = ["NAMES", "describe", "load"]


def load(name: str) -> pd.DataFrame:
    """Read a bundled data set.

    Parameters
    ----------
    name : {"breast_cancer", "gbsg2", "glucose", "nhefs"}
        A binary outcome; survival times; more columns than rows; a treatment with confounders.

    Returns
    -------
    pandas.DataFrame
    """
    require_choice("name", name, NAMES)
    with files(__name__).joinpath(f"{name}.csv.gz").open("rb") as stream:
        return pd.read_csv(stream, compression="gzip")


def describe(name: str) -> str:
    """What a data set's columns mean, whose it is, and on what terms it is shared.

    Parameters
    ----------
    name : str
        One of `NAMES`.

    Returns
    -------
    str
    """
    require_choice("name", name, NAMES)
    credits = files(__name__).joinpath("CREDITS.md").read_text(encoding="utf-8")
    return next(part for part in re.split(r"\n## ", credits) if part.startswith(name)).strip()
