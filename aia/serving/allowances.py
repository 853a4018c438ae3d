"""What the rows of a batch may spend under `--spend`, and what they have spent."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace

import numpy as np

from aia.core.amounts import Amount
from aia.core.arrays import Bools, Floats, Ints, scramble
from aia.core.environment import ROUNDING
from aia.core.units import amount, counted
from aia.core.wording import message
from aia.paid.ledger import Ledger
from aia.runtime.progress import inform, warn

# From FEW_ROWS on, a bill is at most TOLERANCE above --spend. A smaller batch also gets room for sampling error.
TOLERANCE = 0.03
FEW_ROWS = 500
_STANDARD_DEVIATIONS = 2
# Chance alone often moves so small a share of the rows, which deserves a notice and no warning.
_FEW_MOVED = 0.01


@dataclass(frozen=True)
class Bill:
    """What the answers for some rows cost."""

    rows: int = 0
    # The other rows were skipped, and cost nothing.
    answered: int = 0
    spent: float = 0
    for_everything: float = 0
    # How many rows moved to a cheaper point to keep the bill within --spend.
    moved: int = 0

    @staticmethod
    def of(rows: int, costs: Floats, full_costs: Floats, moved: int = 0) -> "Bill":
        """Returns the bill for `rows` rows, from arrays that have an entry for each answered one."""
        return Bill(rows, len(costs), float(costs.sum()), float(full_costs.sum()), int(moved))

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Requests:
    """The purchase that each of some rows wants to make next."""

    rows: Ints
    prices: Floats
    # How many purchases the row has made, and its expected loss if it is answered now.
    counts: Ints
    expected_losses: Floats

    @staticmethod
    def concatenate(several: Sequence["Requests"]) -> "Requests":
        return Requests(*map(np.concatenate, zip(*(vars(own).values() for own in several), strict=True)))

    def by_priority(self) -> Ints:
        """Orders the requests by the fewest purchases so far, and then by the most expected loss for the price.

        Ties are broken by a hash, so that the last rows of a file fare no worse than the first.
        """
        worth = self.expected_losses / np.maximum(self.prices, ROUNDING)
        return np.lexsort((scramble(self.rows.astype(np.uint64)), -worth, self.counts))


class Allowance(Ledger):
    """A spending limit. Rows buy freely up to `limit`, but once they want more they are rationed to `target`."""

    def __init__(self, target: float, limit: float) -> None:
        super().__init__(limit, rounding=ROUNDING)
        self.target = target

    @property
    def left(self) -> float:
        """What can still be spent. It is never negative, since a free part is granted even when overdrawn."""
        return max(super().left, 0)

    def grant(self, requests: Requests) -> Bools:
        """Charges for the affordable requests, in order of priority, and returns a mask of those granted."""
        prices = requests.prices
        if self.covers(total := float(prices.sum())):
            self.charge(total)
            return np.ones(len(prices), bool)
        self.limit = self.target
        granted, queue = np.zeros(len(prices), bool), requests.by_priority()
        while len(queue := queue[prices[queue] <= self.left]):
            fits = prices[queue].cumsum() <= self.left
            granted[queue[fits]] = True
            self.charge(float(prices[queue[fits]].sum()))
            queue = queue[~fits]
        return granted


@dataclass
class BatchAccount:
    """Gives each chunk of a batch its allowance, in order. What a chunk leaves unspent goes to the later ones."""

    spend: Amount | None
    # Whether the whole batch has fewer than FEW_ROWS rows.
    is_small: bool = False
    # Whether these rows are one shard of a larger batch.
    is_shard: bool = False
    # Money that rows outside `bill` are known to leave unspent.
    credit: float = 0
    # What the chunks so far really spent.
    bill: Bill = field(default_factory=Bill)

    @property
    def is_overdrawn(self) -> bool:
        return self.bill.spent > self.limit(self.bill) * (1 + 2 * ROUNDING)

    def allowance(self, chunk: Bill) -> Allowance:
        """Returns the next chunk's allowance. Of its bill, only the row count and the full cost are used."""
        balance = self.credit - self.bill.spent
        limit, savings = self.limit(self.bill + chunk) + balance, self.allowed(self.bill) + balance
        return Allowance(min(self.allowed(chunk) + max(savings, 0), limit), limit)

    def loans(self, bills: Sequence[Bill]) -> list[float]:
        """Returns how much each remaining chunk may borrow beyond its allowance, given its bill with no limit.

        Cheap chunks lend what they save, so their loans are negative. Expensive chunks share those savings equally
        by row, but none gets more than it needs.
        """
        loans = [bill.spent - self.allowed(bill) for bill in bills]
        savings = -sum(loan for loan in loans if loan < 0)
        dear = [place for place, loan in enumerate(loans) if loan > 0]
        rows = sum(bills[place].answered for place in dear)
        for place in sorted(dear, key=lambda place: loans[place] / bills[place].answered):
            loans[place] = min(loans[place], savings * bills[place].answered / rows)
            savings, rows = savings - loans[place], rows - bills[place].answered
        return loans

    def allowed(self, bill: Bill) -> float:
        """Returns the total that --spend allows for the rows of a bill, before any tolerance."""
        if self.spend is None:
            return math.inf
        return self.spend.value * (bill.for_everything if self.spend.is_share else bill.answered)

    def limit(self, bill: Bill) -> float:
        """Returns the most that the rows of a bill may cost: --spend and its tolerance."""
        allowed, rows, everything = self.allowed(bill), bill.answered, bill.for_everything
        limit = (1 + TOLERANCE) * allowed
        if not self.is_small or not rows or allowed >= everything:
            return limit
        # A sum of costs between nothing and everything varies by at most this (the Bhatia-Davis inequality).
        deviation = math.sqrt(allowed * (everything - allowed) / rows)
        by_chance = max(_STANDARD_DEVIATIONS * deviation, everything / rows)
        return limit + by_chance * (FEW_ROWS - rows) / (FEW_ROWS - 1)

    def announce(self, unit: str, name: str = "") -> None:
        """Warns if rows moved to cheaper points, or the account is overdrawn. `name` tells several models apart."""
        bill, start = self.bill, f"{name}: " * bool(name)
        if bill.moved:
            moved = f"{bill.moved:,} of {counted(bill.answered, 'row')} were answered with fewer parts"
            mean = f"The mean cost is now {amount(bill.spent / bill.answered, unit)} per row"
            cause = message("These rows would cost more than {--spend} allows", spend=self.spend)
            say = warn if bill.moved > _FEW_MOVED * bill.answered else inform
            say("{}{}, so {}. {}.", start, cause, moved, mean)
        if self.is_overdrawn:
            cause = message("The parts that were bought already cost more than {--spend}", spend=self.spend)
            warn("{}{} allows. Nothing more is ordered.", start, cause)


def grant_round(spend: Amount | None, at_hand: Bill, requests: Requests) -> tuple[Bools, BatchAccount]:
    """Decides which of one round's requests --spend can pay for, after the bill for the parts already bought.

    Returns a mask of the granted requests, and an account that includes them.
    """
    account = BatchAccount(spend, is_small=at_hand.answered < FEW_ROWS)
    allowance = account.allowance(at_hand)
    allowance.charge(at_hand.spent)
    granted = allowance.grant(requests)
    account.bill = replace(at_hand, spent=allowance.spent, moved=max(at_hand.moved, int((~granted).sum())))
    return granted, account


def allowance_alone(spend: Amount | None, full_costs: Floats) -> Allowance:
    """Returns the allowance of some rows, treating them as a whole batch."""
    rows = len(full_costs)
    return BatchAccount(spend, is_small=rows < FEW_ROWS).allowance(Bill.of(rows, np.zeros(rows), full_costs))
