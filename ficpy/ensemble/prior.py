"""The prior weight of each member of the ensemble.

A member is a ridge fit. On unit-length columns, and in units of the noise variance, every
coefficient has prior variance t, and each term in a set S a further ``s * local``.
"""

from typing import NamedTuple


class Prior(NamedTuple):
    dense_a: float = 0.3
    dense_b: float = 0.8
    """The share of variance that t explains, over all columns, is Beta(dense_a, dense_b)."""
    size_decay: float = 2.0
    """A set of k terms has weight ``(k + 1)**-size_decay / choose(terms, k)``."""
    slab_center: float = 3.0
    slab_growth: float = 0.5
    slab_spread: float = 1.0
    """log s is logistic about ``log(slab_center * n**slab_growth)``, with this scale."""
    local_spread: float = 0.5
    """log local is logistic about 0, with this scale."""
