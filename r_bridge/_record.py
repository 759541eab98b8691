"""The base of the bridge's results."""

from typing import Any

import numpy as np


class Record:
    """Makes the arrays of a frozen dataclass read-only too, also after unpickling."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()
