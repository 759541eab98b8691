"""What a reader needs to tell whether they have the same data and software."""

import hashlib
import json
import platform
from importlib.metadata import version

import numpy as np
import pandas as pd

import ficpy_r_bridge as bridge

_LIBRARIES = ("ficpy", "numpy", "scipy", "pandas", "formulaic", "numba", "highspy", "matplotlib")


def fingerprint(table: pd.DataFrame) -> str:
    """The SHA-256 of the names and values, whatever their storage, index or order of columns."""
    digest = hashlib.sha256()
    for name, column in sorted(table.items(), key=lambda item: str(item[0])):
        digest.update(json.dumps([str(name), len(column)]).encode())
        if column.dtype.kind in "biuf":
            values = column.to_numpy(dtype=float, na_value=np.nan) + 0.0  # -0 becomes 0.
            digest.update(values.astype("<f8").tobytes())
        else:
            digest.update(json.dumps([str(value) for value in column]).encode())
    return digest.hexdigest()


def python_versions() -> str:
    libraries = (f"{name} {version(name)}" for name in _LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *libraries])


def r_versions() -> str:
    status = bridge.status()
    if status["R"].version is None:
        return "Not installed"
    return ", ".join(f"{part.name} {part.version or 'absent'}" for part in status.components)
