"""The results of `aia count`. Their fields are its JSON, which docs/output.md describes."""

import math
from dataclasses import dataclass

from aia.core.units import counted
from aia.core.wording import message
from aia.labelling.shares import Share


@dataclass(frozen=True)
class CountQuote:
    """What a count would take."""

    rows: int
    texts: int
    groups: int
    # The first row's prompt, or None where a command or a function makes its own.
    prompt: str | None
    # About the fewest and the most, by how rare the labels are. The local model can only lower them.
    calls: tuple[int, int]
    bill: tuple[float, float]
    full_bill: float


@dataclass(frozen=True)
class GroupSummary:
    """The size of one group of `--by`."""

    group: str
    # Its first day, if it is a period.
    start: str | None
    rows: int
    paid_rows: int


@dataclass(frozen=True)
class CountSummary:
    """The figures of a count. Rows without a text are left out."""

    rows: int
    # The texts that were paid for and what they cost, in this run or an earlier one.
    paid: int
    bill: float
    # Those of all rows come first, and then each group's.
    shares: list[Share]
    # The largest distance from a share to an end of its interval: as asked for, and as reached.
    within: float
    reached: float
    is_within: bool
    by: str | None
    groups: list[GroupSummary]
    texts: int
    # Whether the bill is in money. With no price given or reported, it counts calls.
    is_priced: bool
    # These are as in the summary of `aia label`.
    earlier_bill: float
    unconfirmed_bill: float
    unpriced_calls: int
    full_bill: float
    reached_max_bill: bool
    # The drawn rows that a passing fault has left unanswered.
    failed_rows: int
    # The paid rows with no label, by reason, and for some reasons the words of one reply.
    unlabelled: dict[str, int]
    examples: dict[str, str]
    journal: str

    @property
    def shortfall(self) -> str | None:
        """Why some interval is wider than was asked for, if one is."""
        if self.is_within:
            return None
        points = math.ceil(1000 * self.reached - 1e-6) / 10
        wide = f"one of the shares is known only to within {points:g} percentage points, not {100 * self.within:g}"
        if self.reached_max_bill:
            return message(
                "{--max-bill} was reached, so {}. Raise it and run again; the answers so far are not paid for twice.",
                wide,
            )
        if self.failed_rows:
            return (
                f"The calls for {counted(self.failed_rows, 'row')} failed, so {wide}. Run the same command to try "
                "them again."
            )
        return f"This run has sent its last wave of calls, and {wide}. Run the same command to send more."
