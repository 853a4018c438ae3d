"""Items as sets of priced parts, and what answers from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, Truths


@dataclass(frozen=True)
class Bags:
    """Sparse content: a run of feature ids for each part."""

    ids: Ints
    offsets: Ints
    # The Arrow strings that the ids were made from, for a predictor that wants them instead.
    texts: Any


class Items(Protocol):
    """A batch of items. A part is addressed by its item's row and its position in the item."""

    @property
    def sizes(self) -> Ints:
        """How many parts each item has."""

    @property
    def full_costs(self) -> Floats:
        """What each item costs when every part is bought."""

    @property
    def free_parts(self) -> Ints:
        """The parts that are known from the start."""

    @property
    def unavailable(self) -> Bools | None:
        """For each item and part, whether it cannot be had. A policy finds that out by asking. None if all can."""

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        """The price of several parts of each row, given those that the row already holds."""

    def content(self, rows: Ints, parts: Ints) -> Any:
        """One part of each row, as ``Bags`` or a row of numbers. Only now is the part computed."""


class TaskPredictor(Protocol):
    """Answers from the parts seen so far, which it sums up in one row of *evidence* for each item."""

    def blank(self, rows: Ints) -> Floats:
        """The evidence before any part is seen."""

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        """New evidence, with one more part in each row."""

    def belief(self, evidence: Floats) -> Floats:
        """What the evidence says of each row's label, in the form that the target gives a belief."""


@dataclass(frozen=True)
class Batch:
    """Items with their true labels."""

    items: Items
    labels: Truths
    # Equal for rows that are not independent: those of one group, and copies. None if every row stands alone.
    groups: Ints | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rows(self) -> Ints:
        return np.arange(len(self))

    def effective_size(self, chosen: Bools | slice = slice(None)) -> int:
        """How many independent rows the chosen ones are worth, if a group's rows are all alike (Kish)."""
        if self.groups is None:
            return len(self.labels[chosen])
        sizes = np.unique(self.groups[chosen], return_counts=True)[1]
        return int(sizes.sum() ** 2 // max((sizes**2).sum(), 1))


@dataclass(frozen=True)
class Subsets:
    """Partial inputs to learn from: rows of a batch, which may repeat, and the parts that each shows."""

    batch: Batch
    rows: Ints
    acquired: Bools

    @property
    def labels(self) -> Truths:
        return self.batch.labels[self.rows]

    def take(self, chosen: Ints | slice) -> "Subsets":
        return Subsets(self.batch, self.rows[chosen], self.acquired[chosen])

    def relabelled(self, labels: Truths) -> "Subsets":
        """With other labels for the batch. Contents that were computed are kept."""
        other = Subsets(Batch(self.batch.items, labels), self.rows, self.acquired)
        vars(other).update(vars(self) | vars(other))
        return other

    @cached_property
    def contents(self) -> tuple[Ints, Ints, Any]:
        """Every part shown, in subset order: its subset, its position and its content."""
        subsets, parts = np.nonzero(self.acquired)
        return subsets, parts, self.batch.items.content(self.rows[subsets], parts)
