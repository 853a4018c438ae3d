"""The state that a policy sees: the parts acquired, the prediction from them, and the parts and prices on offer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from aia.core.arrays import Bools, Floats, Ints

# Action 0 stops. Action j buys the part in slot j - 1 of the offer.
STOP = 0
NOTHING = -1


@dataclass(frozen=True, slots=True)
class Offer:
    """The parts that each row can buy next, one to a slot."""

    parts: Ints  # NOTHING in an empty slot
    prices: Floats
    buyable: Bools  # on offer, and within the budget
    hints: Floats  # what a chooser expects of the part it picked; no columns otherwise
    room: Floats  # what is left of the budget

    @property
    def has_budget(self) -> bool:
        return bool(np.count_nonzero(np.isfinite(self.room)))

    def take(self, chosen: Ints) -> "Offer":
        arrays: tuple[np.ndarray, ...] = self.parts, self.prices, self.buyable, self.hints, self.room
        return Offer(*[field.take(chosen, 0) for field in arrays])

    def narrowed(self, slots: Ints, hints: Floats) -> "Offer":
        """Keeps only the given slot of each row."""
        at = (slots + np.arange(0, self.parts.size, self.parts.shape[1]))[:, None]
        return Offer(self.parts.take(at), self.prices.take(at), self.buyable.take(at), hints, self.room)


@dataclass(frozen=True, slots=True)
class State:
    """The current step of each episode in a batch. Several episodes may be about the same item."""

    rows: Ints
    acquired: Bools
    refused: Bools  # requested but unavailable; has no columns if every part is available
    evidence: Floats
    belief: Floats
    spent: Floats
    count: Ints  # parts bought; free parts are not counted
    offer: Offer
    # Far along a long path, the state at the last decision point, with its whole offer and no budget.
    last_decision: "State | None" = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Ints) -> "State":
        earlier = None if self.last_decision is None else self.last_decision.take(chosen)
        return State._of(
            [field.take(chosen, 0) for field in self._arrays()], self.offer.take(chosen), earlier
        )

    @staticmethod
    def concatenate(states: "list[State]") -> "State":
        arrays = [np.concatenate(field) for field in zip(*(state._arrays() for state in states), strict=True)]
        offer = Offer(*(np.concatenate([getattr(s.offer, name) for s in states]) for name in Offer.__slots__))
        if not (earlier := [state.last_decision for state in states if state.last_decision]):
            return State._of(arrays, offer, None)
        # A state without one is early on its path, where none is read. So any rows will do to fill its place.
        filled = [state.last_decision or earlier[0].take(np.zeros(len(state), int)) for state in states]
        return State._of(arrays, offer, State.concatenate(filled))

    @staticmethod
    def _of(arrays: list[np.ndarray], offer: Offer, last_decision: "State | None") -> "State":
        rows, acquired, refused, evidence, belief, spent, count = arrays
        return State(rows, acquired, refused, evidence, belief, spent, count, offer, last_decision)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.rows, self.acquired, self.refused, self.evidence, self.belief, self.spent, self.count


def allowed(state: State) -> Bools:
    """Returns a mask of each row's legal actions: stopping, and buying any offered part that the budget covers."""
    buyable = state.offer.buyable
    legal = np.empty((len(buyable), 1 + buyable.shape[1]), bool)
    legal[:, STOP], legal[:, 1:] = True, buyable
    return legal


def parts_bought(state: State, actions: Ints) -> Ints:
    """Gives the part that each row's action buys, or NOTHING where the row stops."""
    return np.where(actions == STOP, NOTHING, state.offer.parts[np.arange(len(state)), actions - 1])


class Policy(Protocol):
    def __call__(self, state: State) -> Ints:
        """Chooses an allowed action for each row."""


class Chooser(Protocol):
    def __call__(self, state: State) -> tuple[Ints, Floats]:
        """Returns each row's next slot (a buyable one, if any), and hints: features for the policy that may stop."""
