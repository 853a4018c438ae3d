"""Buys a cheap model's answers, which help the local model. No promise rests on them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.options.cheap import naming_cheap_options
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.calls import FIRST_CALLS, Calls
from aia.paid.journal import Journal
from aia.paid.paid_model import PaidModel
from aia.paid.prices import note_earlier_costs
from aia.paid.texts import Texts
from aia.runtime.outputs import warn_visibly

# The price of a cheap answer in dear ones, if none is given.
USUAL_PRICE = 0.05
# No cheap call takes the bill beyond this share of --max-bill. The rest is for the audit, which needs the dear model.
_SHARE_OF_THE_LIMIT = 0.75


def relative_price(dear: PaidModel, texts: Texts) -> float:
    """Returns the price of a cheap answer in dear ones, by the given prices. It is 0 with no cheap model."""
    if dear.cheap is None:
        return 0.0
    if not dear.cheap.prices.is_given:
        return USUAL_PRICE
    cheap_bill, dear_bill = (float(own.prices.estimate(texts.sizes).sum()) for own in (dear.cheap, dear))
    return cheap_bill / dear_bill if dear_bill else 1.0


class CheapAnswers:
    """Gets the cheap answers that a run asks for, from the journal or by calls.

    A run that is started again must make the same choices. So an answer in the journal stays hidden until the run asks
    for it, and a text that got no label is not asked again.
    """

    def __init__(self, calls: Calls, journal: Journal, on_answer: Callable[[int], object]) -> None:
        self._calls, self._journal, self._on_answer = calls, journal, on_answer
        # All that the journal has, with what this run has not asked for.
        self.answers = journal.answers
        # The answers that this run has asked for. One that the money did not reach is NO_LABEL.
        self.labels: Ints = np.full(len(self.answers.labels), UNASKED, np.int64)
        self._has_warned = False

    def prices(self, numbers: Ints) -> Floats:
        """Returns the price of each text's cheap answer, in dear ones."""
        return np.full(len(numbers), self._journal.run.cheap_price)

    def buy(self, numbers: Ints) -> Ints:
        """Returns the codes of some texts' cheap answers."""
        unasked = numbers[self.answers.labels[numbers] == UNASKED]
        try:
            with naming_cheap_options():
                self._calls.make(dict.fromkeys(unasked.tolist()), self._on_answer)
        except AiaError as error:
            # Going on without it could cost several times what the user expects.
            template = "The calls to the cheap model failed. {} You can also run again without a cheap model."
            raise type(error).of(template, error.message) from error.__cause__
        self.labels[numbers] = np.maximum(self.answers.labels[numbers], NO_LABEL)
        self._warn_if_mostly_unlabelled()
        return self.labels[numbers]

    @property
    def hidden_bill(self) -> float:
        """The cost of the answers that an earlier start of this run has bought, and this one has not got to yet."""
        return float(self.answers.costs[(self.labels == UNASKED) & ~self._journal.settled_before].sum())

    def _warn_if_mostly_unlabelled(self) -> None:
        answers = self.answers
        failed, asked = len(answers.why), np.count_nonzero(answers.labels != UNASKED)
        if not self._has_warned and failed >= FIRST_CALLS and 2 * failed > asked:
            self._has_warned, [(why, _)] = True, Counter(answers.why.values()).most_common(1)
            words = f" ({answers.examples[why]})" if why in answers.examples else ""
            warn_visibly(
                f"The cheap model gave no label to {failed:,} of {asked:,} texts: " + why + f"{words}."
            )


def cheap_bill_so_far(journal: Journal, cheap: CheapAnswers | None) -> float:
    """Returns what cheap models had cost at this point of the run, even if an earlier start has got further."""
    bill = sum(own.bill for own in journal.accounts.values() if own.is_cheap)
    # The rounding hides the order of the sums, which differs between the starts.
    return round(bill - (0 if cheap is None else cheap.hidden_bill), 9)


@dataclass(frozen=True)
class CheapRecord:
    """What a job's journal has of cheap models."""

    # For each text: the answer of this run's cheap model, and what any cheap model has charged.
    labels: Ints
    costs: Floats
    # As in `Answers`.
    unconfirmed: float
    unpriced: int

    @staticmethod
    def of(journal: Journal, cheap: CheapAnswers | None) -> "CheapRecord":
        accounts, count = (
            [own for own in journal.accounts.values() if own.is_cheap],
            len(journal.answers.labels),
        )
        return CheapRecord(
            np.full(count, UNASKED) if cheap is None else cheap.answers.labels,
            sum((own.costs for own in accounts), np.zeros(count)),
            sum(own.unconfirmed for own in accounts),
            sum(own.unpriced for own in accounts),
        )


@contextmanager
def open_cheap(
    model: PaidModel | None, texts: Texts, dear: Journal, max_bill: float, on_answer: Callable[[int], object]
) -> Iterator[CheapAnswers | None]:
    """Connects to the cheap model, if there is one. Its calls go one by one even with --batch, and take no wave."""
    if model is None:
        yield None
        return
    with naming_cheap_options():
        journal, caller = dear.of_cheap_model(model.setup), model.connect()
    if max_bill < math.inf:
        note_earlier_costs(model.prices, journal.answers, texts.sizes)
    try:
        with closing(caller):
            calls = Calls(caller, texts, model, journal, _SHARE_OF_THE_LIMIT * max_bill)
            yield CheapAnswers(calls, journal, on_answer)
    finally:
        journal.record_own_state()
