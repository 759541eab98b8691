"""Lets results that hold a user's lambda or local function be pickled."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import cloudpickle

Held = TypeVar("Held")


@dataclass(frozen=True)
class Portable(Generic[Held]):
    value: Held

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (cloudpickle.dumps(self.value),)


def _restore(payload: bytes) -> Portable[Any]:
    return Portable(cloudpickle.loads(payload))
