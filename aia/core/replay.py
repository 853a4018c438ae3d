"""Recorded paths as a search space.

With one part on offer, a policy decides only where to stop. So the parts are bought and scored once, and
any number of stopping rules run along the record.
"""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Ints
from aia.core.environment import Environment
from aia.core.loop import Paths, record
from aia.core.state import NOTHING, Offer, State


def keep_buying(state: State) -> Ints:
    """The policy that takes the first part on offer for as long as there is one."""
    buyable = state.offer.buyable
    return np.where(buyable.any(axis=1), buyable.argmax(axis=1) + 1, 0)


@dataclass(frozen=True)
class Replay:
    paths: Paths

    @staticmethod
    def of(environment: Environment) -> "Replay":
        return Replay(
            record(environment, keep_buying, environment.start(np.arange(len(environment.items.sizes))))
        )

    def start(self, rows: Ints) -> State:
        return self._state(rows, np.zeros(len(rows), np.int64))

    def step(self, state: State, actions: Ints) -> State:
        return self._state(state.rows, state.count + 1)

    def _state(self, rows: Ints, count: Ints) -> State:
        paths = self.paths
        at = paths.offsets[rows] + count
        parts = paths.parts[at, None]
        offer = Offer(
            parts,
            paths.prices[at, None],
            parts != NOTHING,
            paths.hints.take(at, 0),
            np.full(len(rows), np.inf),
        )
        unrecorded = np.empty((len(rows), 0), bool), np.empty((len(rows), 0))
        return State(rows, *unrecorded, paths.beliefs.take(at, 0), paths.spent[at], count, offer)
