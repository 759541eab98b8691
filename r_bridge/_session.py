"""The embedded R: starting it, and moving values and conditions across.

Only rpy2's low-level interface is used, so its global conversion rules are neither read nor set.
"""

import contextlib
import functools
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._installation import R_CODE, package_cure, status
from .errors import RError, RUnavailableError, RWarning

Arguments = Mapping[str, Any]
Values = dict[str, NDArray[np.float64]]

_ROUTINE_FILES = ("guard.R", "models.R", "cox.R", "paths.R", "sis.R")

_lock = threading.RLock()
_owner: int | None = None  # The process that first called R.


def call_r(routine: str, package: str, **arguments: Any) -> Values:
    """Call a routine of the .R files that needs `package`. None stands for its default."""
    return call_r_repeatedly(routine, package, [arguments])[0]


def call_r_repeatedly(routine: str, package: str, calls: Iterable[Arguments]) -> list[Values]:
    """Call a routine once for each set of arguments, and give each distinct warning once."""
    _claim_process()
    results = []
    messages: dict[str, None] = {}
    try:
        for arguments in calls:
            with _lock:
                outcome = _evaluate(routine, package, arguments)
            if "missing" in outcome:
                raise RUnavailableError(package_cure(package))
            messages.update(dict.fromkeys(outcome["warnings"]))
            if "error" in outcome:
                raise RError(f"R ({package}) stopped: {outcome['error'][0]}")
            results.append(outcome["value"])
    finally:
        for message in messages:
            warnings.warn(f"R ({package}): {message}", RWarning, stacklevel=2)
    return results


def is_r_object(value: object) -> bool:
    """Whether `value` is an rpy2 object. Neither imports rpy2 nor starts R."""
    module = sys.modules.get("rpy2.rinterface_lib.sexp")
    return module is not None and isinstance(value, module.Sexp)


def _claim_process() -> None:
    """Checked before taking the lock, which a forked child may have inherited while held."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise RUnavailableError(
            "This process was forked from one that had called R, and the two cannot share it. "
            'Start workers with multiprocessing.get_context("spawn").'
        )


def _evaluate(routine: str, package: str, arguments: Arguments) -> dict[str, Any]:
    """No R object outlives this call: rpy2 frees them without a lock of its own."""
    rinterface, routines = _start()
    given = {
        name: _to_r(rinterface, value) for name, value in arguments.items() if value is not None
    }
    return _from_r(rinterface, routines["guarded"](routines[routine], package, **given))


@functools.cache
def _start() -> tuple[Any, Any]:
    """Return rpy2's interface and a private R environment that holds the routines."""
    if problem := status().problem():
        raise RUnavailableError(problem)
    try:
        with _quiet_rpy2(), _library_path_kept():
            import rpy2.rinterface as rinterface

            rinterface.initr()
    except (ImportError, OSError) as error:
        raise RUnavailableError(
            f"rpy2 starts R in a new Python process, but not in this one ({error}). "
            "Restart Python and call the bridge before importing other compiled libraries."
        ) from error
    base = rinterface.baseenv
    # Under stats, not the workspace, so that a user's own `glm` or `c` cannot mask R's.
    routines = base["new.env"](parent=base["asNamespace"]("stats"))
    for name in _ROUTINE_FILES:
        base["sys.source"](str(R_CODE / name), envir=routines)
    return rinterface, routines


@contextlib.contextmanager
def _quiet_rpy2() -> Iterator[None]:
    """Hide rpy2's remarks on its build mode and on the variables that R sets."""
    logger = logging.getLogger("rpy2")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="rpy2")
            yield
    finally:
        logger.setLevel(level)


@contextlib.contextmanager
def _library_path_kept() -> Iterator[None]:
    """rpy2 exports R's library path, under which a spawned worker can load the wrong libpython."""
    name = "LD_LIBRARY_PATH"
    before = os.environ.get(name)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before


def _to_r(rinterface: Any, value: Any) -> Any:
    if isinstance(value, str | bool) or is_r_object(value):
        return value
    array = np.asarray(value, dtype=np.float64)
    vector = rinterface.FloatSexpVector.from_memoryview(array.ravel(order="F").data)
    if array.ndim > 1:
        vector.do_slot_assign("dim", rinterface.IntSexpVector(array.shape))
    return vector


def _from_r(rinterface: Any, value: Any) -> Any:
    """Named lists become dicts, text becomes a list, and numbers become float arrays."""
    if isinstance(value, rinterface.ListSexpVector):
        items = zip(value.do_slot("names"), value, strict=True)
        return {name: _from_r(rinterface, item) for name, item in items}
    if isinstance(value, rinterface.StrSexpVector):
        return list(value)
    base = rinterface.baseenv
    flat = base["as.double"](value)
    array = np.array(flat.memoryview()) if len(flat) else np.empty(0)
    if base["is.matrix"](value)[0]:
        return array.reshape(tuple(value.do_slot("dim")), order="F")
    return array
