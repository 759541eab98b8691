"""The prior weight of each member of the ensemble.

A member is a ridge fit. On unit-length columns, and in units of the noise variance, every term has
prior variance t (the dense part), and each column of a term in a set S a further ``s * local``.
"""

from typing import NamedTuple

import numpy as np


class Prior(NamedTuple):
    dense_a: float = 0.03
    dense_b: float = 1.4
    """The share of variance that t explains, over all terms, is Beta(dense_a, dense_b)."""
    size_decay: float = 2.4
    """A set of k terms has weight ``(k + 1)**-size_decay / choose(terms, k)``."""
    level_decay: float = 2.0
    """The same for single levels of factors, which are counted on their own."""
    slab_center: float = 2.4
    slab_growth: float = 0.5
    slab_spread: float = 0.85
    """log s is logistic about ``log(slab_center * n**slab_growth)``, with this scale."""
    local_spread: float = 0.2
    """log local is logistic about 0, with this scale."""


_FEW_TERMS, _MANY_TERMS = 10, 20
# A short list of terms was usually chosen with care, and keeping a useless one costs little.
_SHORT_LIST = Prior(dense_a=0.3, dense_b=3.0, size_decay=0.75, slab_center=1.0, slab_spread=0.55)
# The default's wide slab suits a linear model's predictions. Counts and effects do worse under it.
_NARROW_SLAB = Prior(dense_a=0.04, dense_b=1.1, size_decay=2.95, slab_center=3.5, slab_spread=0.55)
# An event says little, so evidence for a signal builds up slowly and must meet less scepticism.
_EVENTS = Prior(dense_a=0.3, dense_b=0.6, size_decay=1.5, slab_center=3.5, slab_spread=0.55)


def prior_for(n_terms: int, *, counts_events: bool, predicts_linearly: bool) -> Prior:
    if counts_events:
        return _EVENTS
    ends = zip(_SHORT_LIST, Prior() if predicts_linearly else _NARROW_SLAB, strict=True)
    return Prior(*(float(np.interp(n_terms, (_FEW_TERMS, _MANY_TERMS), end)) for end in ends))
