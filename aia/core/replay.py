"""A search space that replays recorded episodes, so that stopping rules can be compared cheaply.

With one part on offer, a policy decides only where to stop. So the parts are bought and scored once, and any number
of stopping rules run along the record.
"""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Ints
from aia.core.environment import Environment
from aia.core.loop import Paths, record_requests
from aia.core.state import NOTHING, Offer, State


def keep_buying(state: State) -> Ints:
    """Buys the first part on offer, for as long as there is one."""
    buyable = state.offer.buyable
    if buyable.shape[1] == 1:
        return buyable[:, 0].astype(np.int64)
    return np.where(buyable.any(axis=1), buyable.argmax(axis=1) + 1, 0)


@dataclass(frozen=True)
class Replay:
    """A search space that steps along recorded paths. A state's `evidence` holds its index in the record."""

    paths: Paths
    # The number of purchases up to each state. A request for an unavailable part is a step but not a purchase.
    counts: Ints
    # Where one step may be many purchases, each row's parts in the order bought.
    orders: Ints | None = None

    @staticmethod
    def of(environment: Environment) -> "Replay":
        start = environment.start(np.arange(len(environment.items.sizes)))
        return Replay(*record_requests(environment, keep_buying, start))

    def start(self, rows: Ints) -> State:
        return self._state(rows, self.paths.offsets[rows])

    def step(self, state: State, actions: Ints) -> State:
        return self._state(state.rows, state.evidence[:, 0].astype(np.int64) + 1)

    def bought(self, counts: Ints) -> Ints:
        """Returns the parts of each row's first `counts` purchases, concatenated row by row."""
        if self.orders is not None:
            longest = counts.max(initial=0)
            return self.orders[:, :longest][np.arange(longest) < counts[:, None]]
        buying = np.diff(self.counts, append=0) > 0
        return self.paths.parts[buying & (self.counts < counts[self.paths.episodes])]

    def at(self, places: Ints) -> State:
        """Returns the states at the given indices in the record."""
        return self._state(np.searchsorted(self.paths.offsets, places, side="right") - 1, places)

    def _state(self, rows: Ints, at: Ints) -> State:
        paths = self.paths
        parts = paths.parts[at, None]
        offer = Offer(
            parts,
            paths.prices[at, None],
            parts != NOTHING,
            paths.hints.take(at, 0),
            np.full(len(rows), np.inf),
        )
        unrecorded, places = np.empty((len(rows), 0), bool), at[:, None].astype(np.float64)
        belief = paths.beliefs.take(at, 0)
        return State(rows, unrecorded, unrecorded, places, belief, paths.spent[at], self.counts[at], offer)
