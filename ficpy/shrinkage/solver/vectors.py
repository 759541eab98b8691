"""Vector loops. Unlike array expressions they allocate nothing and compile quickly."""

from ficpy._arrays import Floats
from ficpy._compile import kernel


@kernel
def dot(left: Floats, right: Floats) -> float:
    """Inner product over the length of `left`."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def add_multiple(target: Floats, multiple: float, source: Floats) -> None:
    """Add `multiple * source` over the length of `target`."""
    for i in range(len(target)):
        target[i] += multiple * source[i]


@kernel
def assign(target: Floats, source: Floats) -> None:
    """Copy over the length of `target`, front to back."""
    for i in range(len(target)):
        target[i] = source[i]
