"""Gives back some of the ensemble's shrinkage on the few terms that dominate a focus.

Shrinkage is a bet that errors average out over many terms. Where a focus rests on one or two, a
single missed effect is all of its error, while keeping those terms adds little variance.
"""

import numpy as np

from ficpy._arrays import Floats
from ficpy.ensemble.posterior import Posterior

_TOLERATED = 0.5  # Of the standard error that the terms would give the focus, each fitted alone.
_RETURNED = 1 / 3


def hedge(posterior: Posterior, gradient: Floats) -> Floats:
    """The shift in the index of each row of `gradient`."""
    experiment = posterior.experiment
    Z, layout = experiment.Z, experiment.layout
    if not len(layout):
        return np.zeros(len(gradient))
    # One length for all of a term's columns, so that its coding cannot matter.
    lengths = np.add.reduceat(np.einsum("ij,ij->j", Z, Z), layout.starts[:-1]) / layout.widths
    inverse = 1 / np.maximum(lengths, 1e-12 * posterior.ensemble.scale**2)[layout.term_of_column]
    leftover = (experiment.y - Z @ posterior.ensemble.mean) @ Z * inverse
    omega = experiment.loadings(gradient)[1]
    variance = posterior.dispersion * np.einsum("ij,ij,j->i", omega, omega, inverse)
    tolerated = _TOLERATED * np.sqrt(variance)[:, None]
    moves = np.multiply(omega, -leftover, out=omega)  # In place, as there may be many rows.
    if not layout.is_flat:
        moves = np.add.reduceat(moves, layout.starts[:-1], axis=1)
    total = moves.sum(axis=1)
    return _RETURNED * (total - np.clip(moves, -tolerated, tolerated, out=moves).sum(axis=1))
