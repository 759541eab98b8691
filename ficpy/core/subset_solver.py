"""Solves the normal equations of many submodels at once."""

import numpy as np

from ficpy._arrays import Bools, Floats
from ficpy._compile import kernel

# A pivot this small, relative to its diagonal, is rounding: the column depends on earlier ones.
SINGULAR = 1e-13


def solve_subsets(gram: Floats, sides: Floats, member: Bools) -> tuple[Floats, Bools]:
    """Solve ``gram[S, S] @ x[S] = sides[S]`` for each row S of `member`, with x zero off S.

    `gram` is (p, p) and `sides` (p, h), or either has a leading axis of one per submodel. Only
    the lower triangle of `gram` is read. Returns x, (submodels, p, h), and which were singular.
    """
    solutions = np.zeros((len(member), *sides.shape[-2:]))
    singular = np.zeros(len(member), dtype=bool)
    gram, sides = (np.array(a, order="C", ndmin=3) for a in (gram, sides))
    _solve(gram, sides, np.array(member, order="C"), solutions, singular)
    return solutions, singular


@kernel
def _solve(grams: Floats, sides: Floats, member: Bools, solutions: Floats, singular: Bools) -> None:
    width = member.shape[1]
    lower, inverse_pivot = np.empty((width, width)), np.empty(width)
    columns, x = np.empty(width, np.int64), np.empty(width)
    factored = 0  # Rows of `lower` that still hold: neighbouring subsets often start alike.
    for s in range(len(member)):
        g = s if len(grams) > 1 else 0
        size = 0
        for j in range(width):
            if not member[s, j]:
                continue
            if size >= factored or columns[size] != j:
                columns[size], factored = j, size + 1
                pivot = grams[g, j, j]
                for a in range(size):
                    value = grams[g, j, columns[a]]
                    for b in range(a):
                        value -= lower[size, b] * lower[a, b]
                    lower[size, a] = value * inverse_pivot[a]
                    pivot -= lower[size, a] ** 2
                regular = pivot > SINGULAR * grams[g, j, j]
                inverse_pivot[size] = 1 / np.sqrt(pivot) if regular else 0.0
            singular[s] |= inverse_pivot[size] == 0
            size += 1
        if len(grams) > 1:
            factored = 0
        for h in range(sides.shape[2]):
            for a in range(size):
                value = sides[s if len(sides) > 1 else 0, columns[a], h]
                for b in range(a):
                    value -= lower[a, b] * x[b]
                x[a] = value * inverse_pivot[a]
            for a in range(size - 1, -1, -1):
                value = x[a] * inverse_pivot[a]
                solutions[s, columns[a], h] = value
                for b in range(a):
                    x[b] -= lower[a, b] * value
