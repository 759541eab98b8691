"""A compiled QR factorisation that gains and loses one column at a time.

The rows of `basis` are the columns of Q, and ``root[j, i]`` is R[i, j].
"""

import numpy as np

from ficpy._arrays import Bools, Floats, Ints
from ficpy._compile import kernel
from ficpy.shrinkage.solver.vectors import add_multiple, dot

DEPENDENT = 1e-7  # A unit column this close to the others' span adds nothing.


@kernel
def append(basis: Floats, root: Floats, size: int, column: Floats) -> bool:
    """Add a unit column after the first `size`, unless they span it."""
    if size == len(basis):
        return False
    new, norm = basis[size], 1.0
    for i in range(len(new)):
        new[i] = column[i]
    root[size] = 0.0
    for _ in range(2):  # A second pass restores the orthogonality that cancellation loses.
        for i in range(size):
            overlap = dot(basis[i], new)
            add_multiple(new, -overlap, basis[i])
            root[size, i] += overlap
        norm = np.sqrt(dot(new, new))
        if norm > 0.1:
            break
    if norm <= DEPENDENT:
        return False
    for i in range(len(new)):
        new[i] /= norm
    root[size, size] = norm
    return True


@kernel
def remove(basis: Floats, root: Floats, size: int, place: int) -> None:
    """Drop one of `size` columns, and rotate the factor back to a triangle."""
    for j in range(place, size - 1):
        for i in range(size):
            root[j, i] = root[j + 1, i]
    for i in range(place, size - 1):
        length = np.hypot(root[i, i], root[i, i + 1])
        cos, sin = root[i, i] / length, root[i, i + 1] / length
        for j in range(i, size - 1):
            a, b = root[j, i], root[j, i + 1]
            root[j, i], root[j, i + 1] = cos * a + sin * b, cos * b - sin * a
        for row in range(basis.shape[1]):
            a, b = basis[i, row], basis[i + 1, row]
            basis[i, row], basis[i + 1, row] = cos * a + sin * b, cos * b - sin * a


@kernel
def back_substitute(root: Floats, values: Floats) -> None:
    """Overwrite `values` with the solution of R x = values."""
    for j in range(len(values) - 1, -1, -1):
        values[j] /= root[j, j]
        add_multiple(values[:j], -values[j], root[j])


@kernel
def nested_fits(vectors: Floats, y: Floats, order: Ints) -> tuple[Bools, Floats, Floats]:
    """Least squares on ever more of `order`, skipping columns that add nothing.

    Returns which were kept, and for each count of kept columns the coefficients and residuals.
    """
    most = min(len(order), len(y))
    basis, root = np.empty((most, len(y))), np.empty((most, most))
    coefficients, residuals = np.zeros((most + 1, most)), np.zeros((most + 1, len(y)))
    kept, along, size = np.zeros(len(order), np.bool_), np.empty(most), 0
    add_multiple(residuals[0], 1.0, y)
    for place in range(len(order)):
        kept[place] = append(basis, root, size, vectors[order[place]])
        if kept[place]:
            along[size] = dot(basis[size], residuals[size])
            add_multiple(residuals[size + 1], 1.0, residuals[size])
            add_multiple(residuals[size + 1], -along[size], basis[size])
            size += 1
            add_multiple(coefficients[size, :size], 1.0, along)
            back_substitute(root, coefficients[size, :size])
    return kept, coefficients[: size + 1, :size], residuals[: size + 1]
