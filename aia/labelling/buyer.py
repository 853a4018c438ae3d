"""Gets the answers that a run asks for, from the journal or by calls, and knows how many more it can afford."""

import math
from collections.abc import Callable

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.batches.wave_calls import WaveCalls
from aia.paid.callers.failures import Meaning, failure_named
from aia.paid.calls import FIRST_CALLS, Calls
from aia.paid.journal import Journal

# Returns the part of --max-bill that calls can really use, given the texts that have been paid for.
UsableBill = Callable[[Bools], float]


class Buyer:
    """Gets the labels that a run asks for, from the journal or by calls.

    An answer in the journal stays hidden until the run asks for it. So a run that is started again makes the same
    choices, draws the same audit, and pays only from where it had stopped.
    """

    def __init__(
        self,
        calls: Calls | WaveCalls,
        journal: Journal,
        usable_bill: UsableBill,
        advance: Callable[[int], object],
    ) -> None:
        self._usable_bill = usable_bill
        self._calls, self._answers, self._advance = calls, journal.answers, advance
        self.labels: Ints = np.where(journal.settled_before, self._answers.labels, UNASKED)
        self.delayed = self._answers.delayed
        # A failed call that cannot be made again does not set this, since a replay must get as far as the run did.
        self.out_of_money = False

    @property
    def affordable(self) -> float:
        """About how many more texts --max-bill allows."""
        asked = (self.labels != UNASKED) & ~self.delayed
        spent, usable = float(self._answers.costs[asked].sum()), self._usable_bill(asked)
        if self.out_of_money:
            return 0
        if usable == math.inf or (asked.any() and not spent):
            return math.inf
        return max(0, usable / spent - 1) * int(asked.sum()) if spent else 2 * FIRST_CALLS

    @property
    def affordable_for_audit(self) -> float:
        """About how many texts --max-bill allows for the audit."""
        return self.affordable

    def buy(self, numbers: Ints) -> None:
        """Gets some texts' labels. Those that the money does not reach stay UNASKED."""
        known = self._answers.settled[numbers]
        self._advance(int(known.sum()))
        self._calls.make(numbers[~known].tolist(), self._advance)
        self.labels[numbers] = self._answers.labels[numbers]
        self.out_of_money |= bool((self.labels[numbers] == UNASKED).any())

    def trainable(self) -> Ints:
        """Returns the indices of the labelled texts to train on.

        A label that an earlier run had to go on without is left out, so that a resumed run repeats its choices.
        """
        return np.flatnonzero((self.labels >= 0) & ~self.delayed)

    def unpaid(self) -> Ints:
        return np.flatnonzero(self.labels == UNASKED)

    def were_delayed(self) -> Bools:
        """Marks the texts asked for so far whose call has failed, in this run or in the one that it replays."""
        marked: Bools = self.delayed & (self.labels != UNASKED)
        return marked

    def failed(self) -> Bools:
        """Marks the texts that have no label because their call failed, through no fault of the text."""
        marked: Bools = (self.labels == NO_LABEL) & ~self.unanswerable()
        return marked

    def answered(self) -> Bools:
        """Marks the texts that were asked for and whose answer is final, so that no later run asks again."""
        marked: Bools = (self.labels != UNASKED) & self._answers.settled
        return marked

    def unanswerable(self) -> Bools:
        """Marks the texts that got no label for a reason of their own, even if a later run asks for them again."""
        marked: Bools = self.labels == NO_LABEL
        for number in np.flatnonzero(marked & self.delayed).tolist():
            failure = failure_named(self._answers.why.get(number, ""))
            marked[number] = failure is not None and failure.meaning is Meaning.TEXT
        return marked

    def reveal_all(self) -> None:
        """Takes every final answer in the journal, since what other runs have bought costs nothing."""
        self.labels = np.where(self._answers.settled, self._answers.labels, self.labels)
