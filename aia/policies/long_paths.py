"""Shortcuts for items with many parts, which are bought in blocks once a path is longer than `HORIZON`.

At each decision point (see `core/decisions.py`) the chooser ranks the remaining parts, and they come in that order up
to the next. A policy may stop only at those points, so training and evaluation skip the states between them.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, within_rows
from aia.core.decisions import HORIZON, VERY_MANY_PARTS, is_decision, next_decision
from aia.core.environment import Environment
from aia.core.loop import Outcome, Paths, finish, record_requests
from aia.core.parts import Batch, Subsets
from aia.core.replay import Replay, keep_buying
from aia.core.state import Chooser, Policy, State
from aia.core.storage import storable
from aia.policies.baselines import FixedOrder
from aia.policies.chooser import UtilityChooser
from aia.predictors.base import Summariser

_CELLS_AT_ONCE = 1_500_000


@storable("replanning")
@dataclass(frozen=True)
class Replanning:
    """A chooser that ranks the parts anew at each decision point, by what the row held there."""

    chooser: UtilityChooser

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        if state.last_decision is None:
            return self.chooser(state)
        rates, utilities = self.ranking(state.last_decision)
        slots = np.where(state.offer.buyable, rates, -np.inf).argmax(axis=1)
        hints = _hints(utilities, slots)
        if len(early := np.flatnonzero(state.count < HORIZON)):
            slots[early], hints[early] = self.chooser(state.take(early))
        return slots, hints

    def ranking(self, state: State) -> tuple[Floats, Floats]:
        """Returns each slot's utility per price, and its utility."""
        utilities = self.chooser.utilities(state)
        return utilities / self.chooser.relative_prices(state), utilities


def _hints(utilities: Floats, slots: Ints) -> Floats:
    return np.sqrt(np.maximum(within_rows(utilities, slots[:, None]), 0))


@storable("long-paths")
@dataclass(frozen=True)
class LongPaths:
    """A chooser that follows `first` for the first `HORIZON` purchases, and then the fixed order.

    Training uses it only for the baselines, whose `first` is that order too, or a random one.
    """

    first: Chooser
    order: FixedOrder

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        slots, hints = self.first(state)
        late = state.count >= HORIZON
        return np.where(late, self.order(state)[0], slots) if late.any() else slots, hints


def is_slow_to_the_end(chooser: Chooser | None) -> bool:
    """Tells whether choosing would take most of the time of buying everything, where the order changes no answer."""
    return isinstance(chooser, Replanning) and chooser.chooser.weights.shape[2] >= VERY_MANY_PARTS


def buys_in_blocks(chooser: Chooser | None) -> bool:
    return isinstance(chooser, Replanning | LongPaths)


@dataclass(frozen=True)
class OnlyAtDecisions:
    """A policy that consults `policy` at decision points, and keeps buying between them."""

    policy: Policy

    def __call__(self, state: State) -> Ints:
        return np.where(is_decision(state.count), self.policy(state), keep_buying(state))


def at_every_count(policy: Policy) -> Policy:
    """Unwraps `OnlyAtDecisions`, for a row that was given extra parts and so may lie between decision points."""
    return policy.policy if isinstance(policy, OnlyAtDecisions) else policy


def can_skip(environment: Environment) -> bool:
    """Returns whether states between decision points can be skipped. A budget or an unavailable part prevents it."""
    plain = environment.budgets is None and environment.items.unavailable is None
    return plain and buys_in_blocks(environment.chooser)


def replay_of_decisions(environment: Environment, most_rows: int | None = None) -> Replay:
    """Records only the states at which a policy may stop, so that one step may be many purchases."""
    rows = np.arange(len(environment.items.sizes))[:most_rows]
    if not can_skip(environment):
        return Replay(*record_requests(environment, keep_buying, environment.start(rows)))
    space = _Skipping(environment)
    pieces = np.array_split(rows, 1 + len(rows) * environment.order.slots // _CELLS_AT_ONCE)
    paths, counts = zip(
        *(record_requests(space, keep_buying, space.start(some)) for some in pieces), strict=True
    )
    return Replay(Paths.concatenate(paths), np.concatenate(counts), space.paths[: len(rows)])


def finish_skipping(environment: Environment, policy: Policy) -> tuple[Outcome, Ints]:
    """Returns the same outcome and purchases as `finish_with_parts` on all rows, but faster. It requires `can_skip`."""
    chooser, rows = environment.chooser, np.arange(len(environment.items.sizes))
    never_stops = at_every_count(policy) is keep_buying
    fixed = isinstance(chooser, LongPaths) and isinstance(chooser.first, FixedOrder)
    space = _Skipping(environment, to_the_end=never_stops and fixed)
    outcome = finish(space, policy, space.start(rows))
    return outcome, space.paths[np.arange(environment.order.slots) < outcome.count[:, None]]


def _lowest(keys: Floats, count: int) -> Ints:
    """Returns the places of each row's `count` lowest keys, as a stable sort would, without sorting the others.

    >>> _lowest(np.array([[3.0, 1.0, 2.0, 0.0, 2.0]]), 3).tolist()
    [[3, 1, 2]]
    """
    last = np.partition(keys, count - 1, axis=1)[:, count - 1, None]
    below, tied = keys < last, keys == last
    taken = below | tied & (tied.cumsum(axis=1, dtype=np.int32) <= count - below.sum(axis=1, keepdims=True))
    places = np.nonzero(taken)[1].reshape(len(keys), count)
    return np.take_along_axis(places, np.argsort(keys[taken].reshape(places.shape), axis=1, kind="stable"), 1)


class _Skipping:
    """A search space that jumps from one decision point to the next. All its rows have the same purchase count."""

    def __init__(self, environment: Environment, to_the_end: bool = False) -> None:
        self.environment, self.to_the_end = environment, to_the_end
        self.unguided = replace(environment, chooser=None)
        # For each row, the parts that it has bought, followed by those that it is to buy next.
        self.paths = np.zeros((len(environment.items.sizes), environment.order.slots), np.int32)

    def start(self, rows: Ints) -> State:
        return self._planned(self.unguided.start(rows))

    def step(self, state: State, actions: Ints) -> State:
        count = int(state.count[0])
        parts = self.paths[state.rows, count : self._block_end(state)].astype(np.int64)
        if parts.shape[1] == 1:
            return self._planned(self.unguided.step(state, actions))
        acquired = state.acquired.copy()
        np.put_along_axis(acquired, parts, True, axis=1)
        shown = Subsets(Batch(self.unguided.items, np.empty(0)), state.rows, acquired)
        evidence = cast(Summariser, self.unguided.predictor).summarise(shown)
        spent, counts = (
            state.spent + self._prices(state, parts, acquired).sum(axis=1),
            state.count + parts.shape[1],
        )
        after = replace(state, acquired=acquired, evidence=evidence, spent=spent, count=counts)
        return self._planned(self.unguided.with_new_offer(after))

    def _block_end(self, state: State) -> int:
        count = int(state.count[0])
        most = count + int(np.count_nonzero(~state.acquired[0]))
        return most if self.to_the_end else min(next_decision(count), most)

    def _planned(self, state: State) -> State:
        """Notes the parts that each row buys up to the next decision point, and narrows the offer to the first."""
        chooser, count, end = self.environment.chooser, int(state.count[0]), self._block_end(state)
        if count < HORIZON and not self.to_the_end:
            assert chooser is not None
            slots, hints = chooser(state)
            self.paths[state.rows, count:end] = slots[:, None]
            return replace(state, offer=state.offer.narrowed(slots, hints))
        if isinstance(chooser, Replanning):
            rates, utilities = chooser.ranking(state)
            queue = _lowest(np.where(state.acquired, np.inf, -rates), max(end - count, 1))
            slots, hints = queue[:, 0], _hints(utilities, queue[:, 0])
        else:
            assert isinstance(chooser, LongPaths)
            order = chooser.order.slots
            queue = order[np.nonzero(~state.acquired[:, order])[1]].reshape(len(state), -1)
            slots, hints = chooser(state)
        self.paths[state.rows, count:end] = queue[:, : end - count]
        return replace(state, offer=state.offer.narrowed(slots, hints))

    def _prices(self, state: State, parts: Ints, acquired: Bools) -> Floats:
        """Returns the price of each of `parts` if they are bought in order.

        All are priced at once. Those whose price changes with other purchases are then priced again, one by one.
        """
        items, rows = self.environment.items, state.rows
        prices = items.prices(rows, parts, state.acquired)
        for turn in np.flatnonzero((prices != items.prices(rows, parts, acquired)).any(axis=0)):
            held = state.acquired.copy()
            np.put_along_axis(held, parts[:, :turn], True, axis=1)
            prices[:, turn] = items.prices(rows, parts[:, turn, None], held)[:, 0]
        return prices
