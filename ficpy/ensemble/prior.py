"""The prior weight of each member of the ensemble.

A member is a ridge fit. On unit-length columns, and in units of the noise variance, every
coefficient has prior variance t, and each term in a set S a further ``s * local``.
"""

from typing import NamedTuple

import numpy as np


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


_FEW_COLUMNS, _MANY_COLUMNS = 10, 20
# A short list of terms was usually chosen with care, and keeping a useless one costs little.
_SHORT_LIST = Prior(dense_a=0.3, dense_b=3.0, size_decay=0.75, slab_center=1.0)
# An event says little, so evidence for a signal builds up slowly and must meet less scepticism.
_EVENTS = Prior(dense_a=0.3, dense_b=0.6, size_decay=1.5)


def prior_for(n_columns: int, *, counts_events: bool) -> Prior:
    if counts_events:
        return _EVENTS
    ends = zip(_SHORT_LIST, Prior(), strict=True)
    return Prior(*(float(np.interp(n_columns, (_FEW_COLUMNS, _MANY_COLUMNS), end)) for end in ends))
