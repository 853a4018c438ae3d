"""The decision points on a long path, where deciding again after every purchase would take quadratic time.

Every count of purchases up to `HORIZON` is a decision point. After that they grow by 25% each.
"""

from functools import cache

import numpy as np

from aia.core.arrays import Bools, Ints

# The most purchases along a path that training looks at one by one.
HORIZON = 20
# With fewer parts than this there is little to skip, and every count is a decision point.
MANY_PARTS = 33
# From this many parts on, work that looks at every part at every step is too slow where it is not needed.
VERY_MANY_PARTS = 128
_GROWTH = 1.25


def is_decision(counts: Ints) -> Bools:
    """Returns a mask of the purchase counts that are decision points.

    >>> np.flatnonzero(is_decision(np.arange(60)))[-7:].tolist()
    [18, 19, 20, 25, 31, 39, 49]
    """
    return np.equal(last_decisions(counts), counts)


def last_decisions(counts: Ints) -> Ints:
    """Returns the decision point at or before each count."""
    return _decisions()[_decisions().searchsorted(counts, side="right") - 1]


def next_decision(count: int) -> int:
    """Returns the first decision point after a count."""
    return int(_decisions()[_decisions().searchsorted(count, side="right")])


@cache
def _decisions() -> Ints:
    return np.append(np.arange(HORIZON), (HORIZON * _GROWTH ** np.arange(64)).round().astype(np.int64))
