"""Keeps count of how many guesses may still be wrong, since rows that get no label count as disagreements too."""

from dataclasses import dataclass, field

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.labelling.buyer import Buyer
from aia.labelling.unlabelled import UnlabelledTest, advice_on_stopping
from aia.paid.answers import NO_LABEL, UNASKED

# Failures are too many if a rate that the promise can bear would give as many with less than this chance.
_BY_CHANCE = 0.01


@dataclass
class Slack:
    """The disagreements that `--agree` allows, less the rows that have used them up."""

    buyer: Buyer
    copies: Ints
    allowed: int
    # The texts that were drawn at random before the audit, and how many of them got no label.
    drawn: int = 0
    drawn_unlabelled: int = 0
    test: UnlabelledTest = field(default_factory=UnlabelledTest)

    def note_random_texts(self, texts: Ints) -> None:
        self.drawn += len(texts)
        self.drawn_unlabelled += int(np.count_nonzero(self._unlabelled()[texts]))

    @property
    def now(self) -> int:
        """How many guesses may be wrong, beside the rows to which the paid model has given no label."""
        return self.allowed - int(self.copies[self._unlabelled()].sum())

    @property
    def likely(self) -> int:
        """The slack less the unpaid rows that are expected to get no label."""
        return self.now - int(self.drawn_unlabelled / max(self.drawn, 1) * self._unpaid_rows())

    @property
    def failed_rows(self) -> int:
        """The rows with no label that a later run will ask for again."""
        return int(self.copies[(self.buyer.labels == NO_LABEL) & self.buyer.delayed].sum())

    @property
    def awaiting_another_run(self) -> int:
        """Those rows if they alone break the promise, since paying for others cannot make up for them. Otherwise 0."""
        return rows if (rows := self.failed_rows) > self.now else 0

    @property
    def may_stay_unpaid(self) -> int:
        """The unpaid rows with which the promise would hold even if all their guesses were wrong."""
        return self.now - self.failed_rows + self.awaiting_another_run

    @property
    def is_hopeless(self) -> bool:
        """Whether the rows with no label break the promise. If no row may disagree, all are paid for anyway."""
        return self.allowed > 0 and (self.test.rejects or self._unanswerable_rows() > self.allowed)

    def is_held_up(self, audited: Ints) -> bool:
        """Returns whether failed calls are clearly so common that they break the promise whatever is paid for.

        The audit has counted them as wrong guesses. A later run asks for them again, and goes on with the same audit.
        """
        from scipy.special import bdtrc

        if not (failed := self.buyer.failed())[audited].any():
            return False
        asked, bearable = np.count_nonzero(self.buyer.labels != UNASKED), max(0, self.now) / self.copies.sum()
        return bool(bdtrc(failed.sum() - 1, asked, bearable) < _BY_CHANCE)

    def advice(self) -> str:
        """Says why a hopeless run has stopped paying, and how to go on."""
        unlabelled, rows = (
            self._unanswerable_rows() + self.test.share * self._unpaid_rows(),
            int(self.copies.sum()),
        )
        return advice_on_stopping(unlabelled / rows, self.allowed / rows)

    def _unlabelled(self) -> Bools:
        """Marks the texts with no label. It leaves out failed calls, since a replay must plan the same."""
        unlabelled: Bools = (self.buyer.labels == NO_LABEL) & ~self.buyer.delayed
        return unlabelled

    def _unanswerable_rows(self) -> int:
        return int(self.copies[self.buyer.unanswerable()].sum())

    def _unpaid_rows(self) -> int:
        return int(self.copies[self.buyer.unpaid()].sum())
