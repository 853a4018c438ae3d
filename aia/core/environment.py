"""The search space of He et al., section 4: where episodes start, and what an action leads to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.decisions import HORIZON, MANY_PARTS, is_decision, last_decisions
from aia.core.orders import Free, Order
from aia.core.parts import Items, TaskPredictor
from aia.core.state import NOTHING, Chooser, Offer, State

# Sums of prices such as 0.1 + 0.2 must fit a budget of 0.3.
ROUNDING = 1e-9
_PEEKED_CELLS = 1_000_000


class SearchSpace(Protocol):
    """The start states and transitions of episodes, which is all that the acquisition loop needs."""

    def start(self, rows: Ints) -> State: ...

    def step(self, state: State, actions: Ints) -> State:
        """Gives the state after each row buys a part. None of the actions is STOP."""


def peek(space: SearchSpace, state: State, slots: Bools) -> Iterator[tuple[Ints, Ints, State]]:
    """Looks one purchase ahead, trying each slot that is True in `slots`. Yields (episodes, actions, next states)."""
    episodes, actions = np.nonzero(slots)
    at_once = max(1, _PEEKED_CELLS // (1 + state.evidence.shape[1] + state.acquired.shape[1]))
    for first in range(0, len(episodes), at_once):
        some = slice(first, first + at_once)
        yield episodes[some], actions[some] + 1, space.step(state.take(episodes[some]), actions[some] + 1)


@dataclass(frozen=True)
class Environment:
    """The search space in which a batch of items is bought part by part. A chooser narrows the offer to one part."""

    items: Items
    predictor: TaskPredictor
    order: Order
    chooser: Chooser | None = None
    budgets: Floats | None = None

    def start(self, rows: Ints, at_hand: Ints | None = None, paid: Bools | bool = False) -> State:
        """Returns the first state of each row's episode.

        `at_hand` lists the parts that each row starts with (by default the free parts), padded with NOTHING. `paid`
        says which columns of `at_hand` are charged for. They are priced from left to right.
        """
        free = self.items.free_parts
        at_hand = free[None].repeat(len(rows), 0) if at_hand is None else at_hand
        acquired = np.zeros((len(rows), self.items.sizes[rows].max(initial=1)), bool)
        evidence, spent = self.predictor.blank(rows), np.zeros(len(rows))
        for parts, charged in zip(at_hand.T, np.full(at_hand.shape[1], paid), strict=True):
            if not len(holders := (parts != NOTHING).nonzero()[0]):
                continue
            if charged:
                spent[holders] += self.items.prices(rows[holders], parts[holders, None], acquired[holders])[
                    :, 0
                ]
            acquired[holders, parts[holders]] = True
            evidence[holders] = self._observe(evidence[holders], rows[holders], parts[holders])
        count = acquired.sum(axis=1) - acquired[:, free[free < acquired.shape[1]]].sum(axis=1)
        refused = np.zeros((len(rows), 0 if self.items.unavailable is None else acquired.shape[1]), bool)
        earlier = None
        if self.order.slots >= MANY_PARTS and not is_decision(count).all():
            counted = (at_hand != NOTHING) & ~np.isin(at_hand, free)
            since = counted & (counted.cumsum(axis=1) > last_decisions(count)[:, None])
            earlier = self.start(rows, np.where(since, NOTHING, at_hand)).last_decision
        return self._state(rows, acquired, refused, evidence, spent, count, earlier)

    def step(self, state: State, actions: Ints) -> State:
        slot = np.arange(len(state)), actions - 1
        return self.receive(state, state.offer.parts[slot], state.offer.prices[slot])

    def receive(self, state: State, parts: Ints, prices: Floats, counted: Bools | bool = True) -> State:
        """Gives the state after each row gets a part, whether on offer or not.

        A part that is unavailable is marked as refused, and costs nothing.
        """
        rows, at = state.rows, (np.arange(len(state)), parts)
        acquired, refused = state.acquired.copy(), state.refused
        if self.items.unavailable is None:
            acquired[at], evidence = True, self._observe(state.evidence, rows, parts)
        else:
            had, evidence = ~self.items.unavailable[rows, parts], state.evidence.copy()
            refused = refused.copy()
            acquired[at], refused[at], prices, counted = had, ~had, prices * had, counted & had
            if had.any():
                evidence[had] = self._observe(evidence[had], rows[had], parts[had])
        spent, count = state.spent + prices, state.count + counted
        return self._state(rows, acquired, refused, evidence, spent, count, state.last_decision)

    def with_new_offer(self, state: State) -> State:
        """Returns the state with its offer and belief recomputed, for use after prices or parts have changed."""
        return self._state(
            state.rows,
            state.acquired,
            state.refused,
            state.evidence,
            state.spent,
            state.count,
            state.last_decision,
        )

    def _observe(self, evidence: Floats, rows: Ints, parts: Ints) -> Floats:
        return self.predictor.observe(evidence, parts, self.items.content(rows, parts))

    def _state(
        self,
        rows: Ints,
        acquired: Bools,
        refused: Bools,
        evidence: Floats,
        spent: Floats,
        count: Ints,
        earlier: State | None,
    ) -> State:
        gone = acquired | refused if refused.size else acquired
        parts = self.order.on_offer(gone, self.items.sizes[rows])
        buyable = parts != NOTHING
        # In a free order all rows have the same part in a slot, so one row of parts stands for them all.
        priced = np.arange(self.order.slots)[None] if isinstance(self.order, Free) else parts * buyable
        prices = np.where(buyable, self.items.prices(rows, priced, acquired), 0.0)
        room = (np.inf if self.budgets is None else self.budgets[rows] * (1 + ROUNDING)) - spent
        offer = Offer(parts, prices, buyable & (prices <= room[:, None]), np.empty((len(rows), 0)), room)
        belief = self.predictor.belief(evidence)
        state = State(rows, acquired, refused, evidence, belief, spent, count, offer)
        if self.order.slots >= MANY_PARTS and count.max(initial=0) >= HORIZON:
            state = replace(state, last_decision=_last_decision(state, earlier))
        if self.chooser is None:
            return state
        picked = offer.narrowed(*self.chooser(state))
        return State(rows, acquired, refused, evidence, belief, spent, count, picked, state.last_decision)


def _last_decision(state: State, earlier: State | None) -> State:
    """Returns each row's current state, without its budget, if that is at a decision point, or else its earlier one."""
    deciding, offer = is_decision(state.count), state.offer
    if earlier is not None and not deciding.any():
        return earlier
    unlimited = replace(offer, buyable=offer.parts != NOTHING, room=np.full(len(state), np.inf))
    now = replace(state, offer=unlimited)
    if earlier is None or deciding.all():
        return now
    return State.concatenate([earlier, now]).take(np.arange(len(state)) + len(state) * deciding)
