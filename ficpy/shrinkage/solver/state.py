"""Mutable records that compiled code can create and pass by reference."""

from typing import Any, TypeVar

from numba import types
from numba.experimental import structref

RecordClass = TypeVar("RecordClass", bound=type)


@structref.register
class _RecordType(types.StructRef):
    def preprocess_fields(self, fields: Any) -> Any:
        # Otherwise a field first given 0 could hold nothing but 0.
        return tuple((name, types.unliteral(kind)) for name, kind in fields)


class Record(structref.StructRefProxy):
    """Base class of records. They are built positionally, in the order of their annotations."""


def record(cls: RecordClass) -> RecordClass:
    """Make a `Record` subclass constructible inside kernels."""
    structref.define_constructor(cls, _RecordType, list(cls.__annotations__))
    return cls
