"""The interfaces of items, which are sets of priced parts, and of the predictors that answer from those parts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, Truths, offsets_of, ranges


@dataclass(frozen=True)
class Bags:
    """The sparse features of several parts. Part i has the feature ids `ids[offsets[i] : offsets[i + 1]]`."""

    ids: Ints
    offsets: Ints
    # The Arrow strings that the ids were made from, for a predictor that wants them instead.
    texts: Any

    def __getitem__(self, chosen: Ints) -> Self:
        sizes = np.diff(self.offsets)[chosen]
        ids = self.ids[ranges(self.offsets[chosen], sizes)]
        return replace(self, ids=ids, offsets=offsets_of(sizes), texts=self.texts.take(chosen))


@dataclass(frozen=True)
class EmbeddedBags(Bags):
    """The sparse features of several parts, and an encoder's embedding of each."""

    vectors: Floats

    def __getitem__(self, chosen: Ints) -> Self:
        return replace(super().__getitem__(chosen), vectors=self.vectors[chosen])


class Items(Protocol):
    """A batch of items. A part is addressed by its item's row and its position in the item."""

    @property
    def sizes(self) -> Ints:
        """Gives the number of parts of each item."""

    @property
    def full_costs(self) -> Floats:
        """Gives what each item costs when every part is bought."""

    @property
    def free_parts(self) -> Ints:
        """Gives the parts that are known from the start."""

    @property
    def unavailable(self) -> Bools | None:
        """Returns a mask of the parts that cannot be obtained, or None. A policy finds out only by asking for one."""

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        """Returns the prices of `parts` for each row, given what it has acquired. One row of `parts` is broadcast."""

    def content(self, rows: Ints, parts: Ints) -> Any:
        """Computes one part of each row, as `Bags` or a row of numbers. No part is computed before it is bought."""


class TaskPredictor(Protocol):
    """A predictor that answers from the parts seen so far. Its running summary of those parts is called *evidence*."""

    def blank(self, rows: Ints) -> Floats:
        """Gives the evidence before any part is seen."""

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        """Gives the evidence after each row has seen one more part."""

    def belief(self, evidence: Floats) -> Floats:
        """Gives what the evidence says of each row's label, such as a probability for each class."""


@dataclass(frozen=True)
class Batch:
    """Items with their true labels."""

    items: Items
    labels: Truths
    # An id shared by dependent rows, which are duplicates or of one group. None if all rows are independent.
    groups: Ints | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rows(self) -> Ints:
        return np.arange(len(self))

    def effective_size(self, chosen: Bools | slice = slice(None)) -> int:
        """Returns Kish's effective sample size of the chosen rows, taking a group's rows as perfectly correlated."""
        if self.groups is None:
            return len(self.labels[chosen])
        sizes = np.unique(self.groups[chosen], return_counts=True)[1]
        return int(sizes.sum() ** 2 // max((sizes**2).sum(), 1))


@dataclass(frozen=True)
class Subsets:
    """Partial items to train on. Each is a row of the batch, which may repeat, with a mask of its visible parts."""

    batch: Batch
    rows: Ints
    acquired: Bools

    @property
    def labels(self) -> Truths:
        return self.batch.labels[self.rows]

    def take(self, chosen: Ints | slice) -> "Subsets":
        return Subsets(self.batch, self.rows[chosen], self.acquired[chosen])

    def relabelled(self, labels: Truths) -> "Subsets":
        """Gives the same subsets with other labels for the batch, and keeps any contents that were computed."""
        other = Subsets(Batch(self.batch.items, labels), self.rows, self.acquired)
        vars(other).update(vars(self) | vars(other))
        return other

    @cached_property
    def contents(self) -> tuple[Ints, Ints, Any]:
        """Returns, for every visible part, the index of its subset, its position in the item and its content."""
        subsets, parts = np.nonzero(self.acquired)
        return subsets, parts, self.batch.items.content(self.rows[subsets], parts)
