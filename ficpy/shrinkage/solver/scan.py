"""Bound every term's score, for all the fits at once.

This is the only step that reads the whole design, so it runs in single precision. Its rounding
error is added to each score, and any term that might then matter is measured again exactly.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ficpy._arrays import Floats
from ficpy._compile import kernel
from ficpy.shrinkage.solver.state import Record, record
from ficpy.shrinkage.solver.vectors import dot
from ficpy.shrinkage.solver.working import Data, Fit

_UNIT_ROUNDOFF = 2.0**-24


@record
class Scan(Record):
    columns: NDArray[np.float32]
    slack: Floats  # By column: the most that its product with a unit vector can be out by.
    residuals: NDArray[np.float32]  # By fit, scaled to length 1 so that they cannot overflow.
    lengths: Floats
    products: NDArray[np.float32]


@kernel
def new_scan(columns: Floats, n_fits: int) -> Scan:
    n_columns, n_rows = columns.shape
    single, slack = np.empty((n_columns, n_rows), np.float32), np.empty(n_columns)
    for j in range(n_columns):
        slack[j] = 2 * (n_rows + 2) * _UNIT_ROUNDOFF * math.sqrt(dot(columns[j], columns[j]))
        for i in range(n_rows):
            single[j, i] = columns[j, i]
    residuals = np.empty((n_fits, n_rows), np.float32)
    residuals[:] = 0.0
    products = np.empty((n_fits, n_columns), np.float32)
    return Scan(single, slack, residuals, np.empty(n_fits), products)


@kernel
def submit_residual(scan: Scan, slot: int, residual: Floats) -> None:
    length, unit = math.sqrt(dot(residual, residual)), scan.residuals[slot]
    scan.lengths[slot] = length
    shrinkage = 1.0 / length if length > 0.0 else 0.0
    for i in range(len(residual)):
        unit[i] = residual[i] * shrinkage


@kernel
def multiply(scan: Scan) -> None:
    np.dot(scan.residuals, scan.columns.T, scan.products)


@kernel
def record_strengths(scan: Scan, slot: int, data: Data, fit: Fit) -> None:
    """Set each term's strength to an upper bound from the last product."""
    products, slack, length = scan.products[slot], scan.slack, scan.lengths[slot]
    strength, gain, starts, factors = fit.strength, fit.gain, data.starts, data.factors
    if len(factors) == len(gain):  # With one column per term the loop vectorises.
        for j in range(len(gain)):
            strength[j] = length * (abs(products[j]) + slack[j]) * gain[j] / factors[j]
        return
    for term in range(len(factors)):
        squares = 0.0
        for j in range(starts[term], starts[term + 1]):
            squares += ((abs(products[j]) + slack[j]) * gain[j]) ** 2
        strength[term] = length * math.sqrt(squares) / factors[term]
