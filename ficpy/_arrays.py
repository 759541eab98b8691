"""Array types, checks of array arguments, and read-only results."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ficpy.errors import DataError, FicpyError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


class ReadOnlyArrays:
    """Gives a frozen dataclass read-only views of the arrays that it is handed."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                view = value.view()
                view.setflags(write=False)
                object.__setattr__(self, name, view)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        ReadOnlyArrays.__post_init__(self)  # Unpickled arrays are writable again.


def finite_floats(values: ArrayLike, name: str, error: type[FicpyError] = DataError) -> Floats:
    """`values` as float64, not necessarily a copy."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as cause:
        raise error(f"{name} must hold only numbers: {cause}") from cause
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise error(f"{name} has a missing or infinite value at {where}. Drop or replace it.")
    return array


def require_length(values: np.ndarray, name: str, length: int, unit: str) -> None:
    if values.shape != (length,):
        raise DataError(
            f"{name} has shape {values.shape}, but there are {length} {unit}s. "
            f"Give one value per {unit}."
        )
