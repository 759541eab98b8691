"""Which columns form which terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ficpy._arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Layout:
    """Consecutive blocks of columns. The terms that a term needs stand before it."""

    starts: Ints
    """Term i has the columns ``starts[i]:starts[i + 1]``."""
    parents: Mapping[int, tuple[int, ...]]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def term_of_column(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.widths)

    @cached_property
    def is_flat(self) -> bool:
        """Whether each term is one column."""
        return bool(np.all(self.widths == 1))

    def columns(self, terms: Ints) -> Ints:
        if self.is_flat:
            return terms
        widths = self.widths[terms]
        before = np.cumsum(widths) - widths
        return np.repeat(self.starts[terms] - before, widths) + np.arange(widths.sum())

    def with_parents(self, terms: Iterable[int]) -> Ints:
        """The sorted terms and all that they need."""
        needed = {found for term in terms for found in (term, *self.parents.get(term, ()))}
        return np.array(sorted(needed), dtype=np.int64)

    def select(self, terms: Ints) -> "Layout":
        """The layout of `terms`, in the given order. Parents that are not among them lapse."""
        if self.is_flat and not self.parents and len(terms) == len(self):
            return self
        starts = np.concatenate([[0], np.cumsum(self.widths[terms])])
        if not self.parents:
            return Layout(starts, {})
        position = {term: i for i, term in enumerate(terms.tolist())}
        parents = {
            position[term]: tuple(position[parent] for parent in needed if parent in position)
            for term, needed in self.parents.items()
            if term in position
        }
        return Layout(starts, {term: needed for term, needed in parents.items() if needed})


@dataclass(frozen=True, eq=False)
class Subsets:
    """Submodels, written over only the terms that any of them uses."""

    terms: Ints
    member: Bools
    """One row for each submodel, one column for each of `terms`."""

    def __len__(self) -> int:
        return len(self.member)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Subsets":
        return Subsets(self.terms, self.member[rows])

    @classmethod
    def from_masks(cls, masks: Ints, terms: Ints) -> "Subsets":
        """Bit i of a mask stands for ``terms[i]``."""
        octets = np.ascontiguousarray(masks, dtype="<i8").view(np.uint8).reshape(-1, 8)
        bits = np.unpackbits(octets, axis=1, count=len(terms), bitorder="little").view(bool)
        order = terms.argsort()
        return cls(terms[order], bits[:, order])

    @classmethod
    def from_sets(cls, sets: Iterable[Iterable[int]]) -> "Subsets":
        rows = [np.fromiter(terms, dtype=np.int64) for terms in sets]
        terms, places = np.unique(np.concatenate(rows), return_inverse=True)
        member = np.zeros((len(rows), len(terms)), dtype=bool)
        member[np.repeat(np.arange(len(rows)), [len(row) for row in rows]), places] = True
        return cls(terms, member)

    def by_column(self, layout: Layout) -> tuple[Ints, Bools]:
        """The columns of `terms`, and which of them each submodel has."""
        if layout.is_flat:
            return self.terms, self.member
        return layout.columns(self.terms), np.repeat(self.member, layout.widths[self.terms], axis=1)
