"""The prior weight of each member of the ensemble.

A member is a ridge fit. On unit-length columns, and in units of the noise variance, every
coefficient has prior variance t, and each term in a set S a further ``s * local``.
"""

from typing import NamedTuple


class Prior(NamedTuple):
    dense_a: float = 0.04
    dense_b: float = 1.1
    """The share of variance that t explains, over all columns, is Beta(dense_a, dense_b)."""
    size_decay: float = 2.95
    """A set of k terms has weight ``(k + 1)**-size_decay / choose(terms, k)``."""
    slab_center: float = 3.5
    slab_growth: float = 0.5
    slab_spread: float = 0.55
    """log s is logistic about ``log(slab_center * n**slab_growth)``, with this scale."""
    local_spread: float = 0.2
    """log local is logistic about 0, with this scale."""


# An event says little, so evidence for a signal builds up slowly and must meet less scepticism.
EVENT_PRIOR = Prior(dense_a=0.3, dense_b=0.6, size_decay=1.5)
