"""How the rows of a chunk share an allowance.

The rows buy in rounds, one part each. If a round would pass the limit, the money goes to the rows that are most in
doubt, and the others stop, as they would at a cheaper point. Only parts that were paid for decide which rows those are.
"""

from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.losses import Loss
from aia.core.parts import Items
from aia.core.state import STOP, Policy, State
from aia.frontier.choice import Choice
from aia.frontier.points import OperatingPoint
from aia.model.fitted import Fitted
from aia.serving.answers import environment_of
from aia.serving.bill import Bill
from aia.serving.ledger import FEW_ROWS, Allowance, Ledger, Requests
from aia.tasks.table.items import TableItems

# In place of the number of purchases after which a row was stopped.
NEVER = np.iinfo(np.int64).max


class Rationing:
    """Wraps the policy for one run, in which each call has the next state of all the rows that are still buying."""

    def __init__(self, items: Items, loss: Loss, allowance: Allowance) -> None:
        self._items, self._loss, self._allowance = items, loss, allowance
        # After how many purchases each row was stopped.
        self.stops: Ints = np.full(len(items.sizes), NEVER)

    def __call__(self, policy: Policy, state: State) -> Ints:
        actions = policy(state)
        buying, prices = _purchases(self._items, state, actions)
        rows, counts = state.rows[buying], state.count[buying]
        requests = Requests(rows, prices, counts, self._loss.expected(state.belief)[buying])
        denied = ~self._allowance.reserve(requests)
        actions[buying[denied]], self.stops[rows[denied]] = STOP, counts[denied]
        return actions


@dataclass(frozen=True)
class StoppedAt:
    """Repeats a rationed run from its `stops`."""

    policy: Policy
    stops: Ints

    def __call__(self, state: State) -> Ints:
        return np.where(state.count < self.stops[state.rows], self.policy(state), STOP)


def affordable(model: Fitted, choice: Choice, items: Items) -> Choice:
    """Moves to a cheaper point if the rows' own prices are too high for even the first round of purchases.

    Rationing that round would leave rows with nothing, where a cheaper point may start with another part.
    """
    if choice.spend is None or not isinstance(items, TableItems) or items.own_prices is None:
        return choice
    rows = np.arange(len(items.sizes))

    def first_round(own: Choice) -> float:
        environment, policy = environment_of(model, own, items)
        start = environment.start(rows)
        return float(_purchases(items, start, policy(start))[1].sum())

    ledger = Ledger(choice.spend, is_small=len(rows) < FEW_ROWS)
    allowance = ledger.allowance(Bill.of(len(rows), 0 * items.full_costs, items.full_costs))
    if not len(rows) or allowance.covers(lowest := first_round(choice)):
        return choice
    best = choice
    for point in reversed(model.frontier.points()):
        if point.cost < choice.point.cost and 0 < (cost := first_round(at_point(choice, point))) < lowest:
            best, lowest = at_point(choice, point), cost
            if cost <= allowance.target:
                break
    return best


def at_point(choice: Choice, point: OperatingPoint) -> Choice:
    """The same cap and promises at another point."""
    return choice if point == choice.point else replace(choice, point=point)


def _purchases(items: Items, state: State, actions: Ints) -> tuple[Ints, Floats]:
    """The places of the rows that buy, and what each pays. A part that cannot be had costs nothing."""
    buying = np.flatnonzero(actions != STOP)
    slots = buying, actions[buying] - 1
    prices = state.offer.prices[slots]
    if items.unavailable is not None:
        prices = prices * ~items.unavailable[state.rows[buying], state.offer.parts[slots]]
    return buying, prices
