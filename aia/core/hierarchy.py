"""A tree over the labels, and answers that back off to a coarser node (DARTS; Deng et al. 2012)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.storage import storable

NO_PARENT = -1


@storable("hierarchy")
@dataclass(frozen=True)
class Hierarchy:
    """The first nodes are the classes, in their order.

    >>> stars = Hierarchy(("1", "2", "3", "bad", "any"), np.array([3, 3, 4, 4, NO_PARENT]), 3)
    >>> [stars.nodes[stars.hedge(np.array([[0.45, 0.4, 0.15]]), caution)[0]] for caution in (0, 2, 9)]
    ['1', 'bad', 'any']
    """

    nodes: tuple[str, ...]
    parents: Ints
    classes: int

    @cached_property
    def covers(self) -> Bools:
        """Whether each node (rows) is right for each class (columns)."""
        covers = np.zeros((len(self.nodes), self.classes), bool)
        nodes = leaves = np.arange(self.classes)
        while len(nodes):
            covers[nodes, leaves] = True
            below_root = self.parents[nodes] != NO_PARENT
            nodes, leaves = self.parents[nodes][below_root], leaves[below_root]
        return covers

    @cached_property
    def rewards(self) -> Floats:
        """The bits of information in each node."""
        bits: Floats = np.log2(self.classes / self.covers.sum(axis=1))
        return bits

    @cached_property
    def levels(self) -> Ints:
        """Each node's distance from the root."""
        levels, above = np.zeros(len(self.nodes), np.int64), self.parents
        while (above != NO_PARENT).any():
            levels += above != NO_PARENT
            above = np.where(above == NO_PARENT, NO_PARENT, self.parents[above])
        return levels

    def hedge(self, belief: Floats, caution: float) -> Ints:
        """The node with the greatest (reward + caution) x probability. DARTS calls the caution lambda."""
        nodes: Ints = self.hedge_at_each(belief, np.array([caution]))[0]
        return nodes

    def hedge_at_each(self, belief: Floats, cautions: Floats) -> Ints:
        """A row of answers for each caution."""
        probabilities = self.covers @ belief.T.astype(np.float64)
        rows = np.arange(len(belief))
        answers = np.zeros((len(cautions), len(belief)), np.int32)
        best = np.full(answers.shape, -1.0)
        for reward in np.unique(self.rewards)[::-1]:
            # Of the nodes with one reward only the likeliest can win, whatever the caution.
            peers = np.flatnonzero(self.rewards == reward)
            leaders = peers[probabilities[peers].argmax(axis=0)]
            scores = np.outer(reward + cautions, probabilities[leaders, rows])
            np.copyto(answers, leaders, "same_kind", where=scores > best)
            np.maximum(best, scores, out=best)
        return answers

    @property
    def specificities(self) -> Floats:
        """What a right answer at each node scores: 1 at a leaf, 0 at the root. A wrong answer scores 0."""
        shares: Floats = self.rewards / self.rewards.max()
        return shares
