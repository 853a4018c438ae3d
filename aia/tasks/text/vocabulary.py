"""The n-grams that enough texts share to get a weight. The weight of a rarer one would point to its text."""

from collections.abc import Iterable

import numpy as np

from aia.core.anonymity import FEWEST_PEOPLE, groups_needed
from aia.core.arrays import Bools, Ints
from aia.core.parts import Bags

# As many as the largest table of weights has rows.
_SLOTS = 1 << 19


def shared_ngrams(pieces: Iterable[tuple[Bags, Ints]]) -> Bools:
    """Mark the hashed n-grams that several groups use. A piece has bags and the group of each, and splits no group."""
    counts, all_groups = np.zeros(_SLOTS, np.int8), 0
    for bags, groups in pieces:
        distinct, codes = np.unique(groups, return_inverse=True)
        slots = bags.ids & (_SLOTS - 1)
        # Most uses are of common n-grams, which need no more counting.
        rare = np.flatnonzero(counts.take(slots) < FEWEST_PEOPLE)
        uses = np.sort(codes.repeat(np.diff(bags.offsets))[rare] * _SLOTS + slots[rare])
        found, users = np.unique(uses[np.diff(uses, prepend=-1) > 0] & (_SLOTS - 1), return_counts=True)
        counts[found] = np.minimum(counts[found] + users, FEWEST_PEOPLE)
        all_groups += len(distinct)
    return counts >= groups_needed(all_groups)


def for_table(vocabulary: Bools, rows: int) -> Bools:
    """Mark the rows of a table of weights that a shared n-gram falls on."""
    used: Bools = vocabulary.reshape(-1, rows).max(axis=0)
    return used


def within(bags: Bags, used: Bools) -> Bags:
    """Keep the n-grams that fall on the used rows of a table."""
    kept = np.flatnonzero(used.take(bags.ids & (len(used) - 1)))
    return Bags(bags.ids.take(kept), np.searchsorted(kept, bags.offsets), bags.texts)
