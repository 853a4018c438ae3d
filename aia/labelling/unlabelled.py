"""Decides when so many rows get no label that paying on cannot keep the promise."""

import math
from dataclasses import dataclass

import numpy as np

from aia.core.wording import message, option

# The most chance of stopping a job that could have kept its promise.
_FALSE_ALARM = 0.01
# The alternatives: rows with no label are so many times as common as the promise allows.
_RATIOS = np.array([1.25, 1.5, 2, 3, 5, 10])


@dataclass
class UnlabelledTest:
    """A sequential test of whether more rows get no label than the promise allows, from rows drawn at random.

    The statistic is a mixture of Poisson likelihood ratios. It is a supermartingale while the promise can be kept, so
    by Ville's inequality it may be looked at after every draw.

    >>> [UnlabelledTest(100, found, expected=5).rejects for found in (5, 12, 20)]
    [False, False, True]
    """

    drawn: int = 0
    found: int = 0
    # How many the draws would find on average, if there were as many as the promise allows.
    expected: float = 0.0

    def add(self, drawn: int, found: int, allowed_share: float) -> None:
        self.drawn, self.found = self.drawn + drawn, self.found + found
        self.expected += drawn * max(allowed_share, 0.0)

    @property
    def share(self) -> float:
        return self.found / max(self.drawn, 1)

    @property
    def rejects(self) -> bool:
        log_ratios = self.found * np.log(_RATIOS) - self.expected * (_RATIOS - 1)
        return bool(np.logaddexp.reduce(log_ratios) >= math.log(len(_RATIOS) / _FALSE_ALARM))


def advice_on_stopping(unlabelled_share: float, allowed_share: float) -> str:
    """Says why the run has stopped paying, and how to go on.

    >>> print(advice_on_stopping(0.2, 0.05))  # doctest: +ELLIPSIS
    About 20% of the rows get no label, ... run again with --agree 65%, or pay for every row with --agree 100%.
    """
    # The estimate is rough, so the advice leaves room for half as many again.
    agree = max(1, math.floor(100 * (1 - unlabelled_share - unlabelled_share / 2 - allowed_share) + 1e-9))
    return message(
        "About {:.2g}% of the rows get no label, which is more than {--agree} allows, so the run stopped paying. Fix "
        "the cause, run again with {}, or pay for every row with {--agree 100%}.",
        min(100 * unlabelled_share, 99),
        option("agree", f"{agree}%"),
    )
