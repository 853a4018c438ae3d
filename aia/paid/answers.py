"""What the paid model has said about each distinct text, and what that has cost."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aia.core.arrays import Ints

# These stand in place of an answer's code, which `LabelSet` describes.
NO_LABEL, UNASKED = -1, -2
# A cost that the server or the command has stated, and one that only counts a call, since no price is known.
STATED, COUNTED = "stated", "counted"


class Charge(NamedTuple):
    """What one call has cost."""

    cost: float = 0.0
    # The most that it may have cost beside that, where no reply says.
    unconfirmed: float = 0.0
    # STATED, COUNTED, or empty for a cost by the user's prices.
    basis: str = ""

    @property
    def most(self) -> float:
        return self.cost + self.unconfirmed


@dataclass(frozen=True)
class PaidAnswer:
    """The outcome of one call."""

    label: int
    charge: Charge
    # Why there is no label, and the words that came instead.
    why: str = ""
    words: str = ""
    # Whether a later run asks again.
    again: bool = False


class Answers:
    """The latest answer for each text, and all that its calls have cost.

    Counted calls make up the bill only while no call has a cost in money. From then on, their cost is unknown. So it
    always is for a cheap model, whose call is not worth as much as a dear one.
    """

    def __init__(self, texts: int, is_cheap: bool = False) -> None:
        self.is_cheap = is_cheap
        self.labels: Ints = np.full(texts, UNASKED, np.int64)
        self.costs = np.zeros(texts)
        # Whether the answer is final, so that no later run asks again.
        self.settled = np.zeros(texts, bool)
        # Whether a run has ever gone on without this text's label, though a later one may get it.
        self.delayed = np.zeros(texts, bool)
        self.why: dict[int, str] = {}
        # For each reason, the words of one reply.
        self.examples: dict[str, str] = {}
        self.bill = self.unconfirmed = 0.0
        # The calls that the bill leaves out, since they have no cost in money where others do.
        self.unpriced = 0
        # Whether any call has stated its cost; and whether any has either done so or had a price other than 1.
        self.has_stated = self.is_in_money = False
        self._counted: dict[int, list[Charge]] = {}

    def charge(self, number: int, charge: Charge) -> None:
        """Adds a call's cost to the bill, and any cost that no reply has confirmed to `unconfirmed`."""
        if charge.basis == COUNTED and (self.is_in_money or self.is_cheap):
            self.unpriced += 1
            return
        self.has_stated |= charge.basis == STATED
        if charge.basis == COUNTED:
            self._counted.setdefault(number, []).append(charge)
        elif charge.basis == STATED or charge.cost not in (0, 1):
            self.is_in_money = True
            while self._counted:
                other, counted = self._counted.popitem()
                self.unpriced += len(counted)
                self._add(other, -sum(own.cost for own in counted), -sum(own.unconfirmed for own in counted))
        self._add(number, charge.cost, charge.unconfirmed)

    def record(self, number: int, answer: PaidAnswer) -> None:
        self.charge(number, answer.charge)
        self.labels[number], self.settled[number] = answer.label, not answer.again
        self.delayed[number] |= answer.again
        if answer.label == NO_LABEL:
            self.why[number] = answer.why
            if answer.words:
                self.examples[answer.why] = answer.words
        else:
            self.why.pop(number, None)

    def of(self, number: int) -> PaidAnswer:
        """Returns a settled text's answer, with the cost of all its calls."""
        basis = COUNTED if number in self._counted else STATED if self.has_stated else ""
        charge = Charge(float(self.costs[number]), basis=basis)
        return PaidAnswer(int(self.labels[number]), charge, self.why.get(number, ""))

    def forget(self, number: int) -> None:
        self.labels[number], self.settled[number], self.delayed[number] = UNASKED, False, False
        self.why.pop(number, None)

    def _add(self, number: int, cost: float, unconfirmed: float) -> None:
        self.costs[number] += cost
        self.bill += cost
        self.unconfirmed += unconfirmed
