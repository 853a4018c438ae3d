"""Gives copies one key in the cache, so that no split or fold parts them.

A row's first key comes from its group, or else from its content. Copies then join their keys, and so whole groups.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Ints, ranges, scramble
from aia.learning.splits import FOLDS
from aia.runtime.cache import KEY, KEY_LIMIT, Cache, KeyRange, random_keys
from aia.runtime.progress import log
from aia.tasks import dense
from aia.tasks.base import Task
from aia.tasks.table.task import TableTask
from aia.training.copies import HASHES, NO_TEXT, SHORT, likely_by_chance, marks_of

# A column of the cache: whether the row's key comes from a group.
GROUPED = "grouped"
# A value that can recur by chance, and has more rows than this, is a common value and no copy.
FEW_COPIES = 8
# More copies than this would swamp a held-out split. A free text in more rows than this is a template.
_MANY_COPIES = 100
_SAMPLED_ROWS = 5_000
_HASHES_AT_ONCE = 2_000_000
_LEFT_OUT = -1


@dataclass(frozen=True)
class _Repeats:
    """An entry for each row whose content recurs, and one for each free text that recurs."""

    runs: Ints
    places: Ints
    keys: Ints
    hashes: Ints
    whole_row: Bools
    grouped: Bools
    by_chance: Bools

    def take(self, chosen: Bools) -> "_Repeats":
        return _Repeats(*(values[chosen] for values in vars(self).values()))

    @property
    def counts(self) -> Ints:
        _, inverse, counts = np.unique(self.hashes, return_inverse=True, return_counts=True)
        return counts[inverse]


def tie_copies(cache: Cache, task: Task, seed: int, label: str) -> tuple[Cache, Counter[str]]:
    """Rewrites the keys. Also counts, by the column `label`, the copies that had to be left out."""
    rows, left_out = KeyRange.whole(cache), Counter[str]()
    repeats = _find_repeats(rows, task)
    if not len(repeats.keys):
        return cache, left_out
    counts, single = repeats.counts, repeats.whole_row & ~repeats.grouped
    most = np.where(repeats.by_chance, FEW_COPIES, np.where(repeats.whole_row, cache.rows, _MANY_COPIES))
    # What fills more than a fold cannot be held out, and new rows will have it too.
    common = counts > np.minimum(most, cache.rows / FOLDS)
    copies = repeats.take(~common & (single | ~repeats.by_chance))
    joining = _joinable(copies, rows)
    rekeyed = _joined_keys(copies.take(joining), seed)
    spread, surplus = (
        repeats.take(common & single),
        _in_other_groups(copies.take(~joining & copies.whole_row)),
    )
    own_keys = random_keys(spread.keys, seed, _draws(spread.keys))

    def change(run: int, table: pa.Table) -> pa.Table:
        old = table[KEY].to_numpy()
        keys = rekeyed(old)
        keys[spread.places[spread.runs == run]] = own_keys[spread.runs == run]
        keys[surplus.places[surplus.runs == run]] = _LEFT_OUT
        if np.array_equal(keys, old):
            return table
        left_out.update(table[label].filter(keys == _LEFT_OUT).to_pylist())
        return table.set_column(table.column_names.index(KEY), KEY, pa.array(keys)).filter(keys != _LEFT_OUT)

    cache = cache.rewritten(change)
    if left_out:
        log.warning(
            f"{left_out.total():,} rows are left out, being copies of a row in another group. They would have joined "
            "so many groups that none could be held out."
        )
    return cache, left_out


def _find_repeats(rows: KeyRange, task: Task) -> _Repeats:
    recurring, distinct = _recurring(rows.cache)
    sample = None
    if isinstance(task, TableTask) and len(recurring):
        some = rows.first(_SAMPLED_ROWS).read()[:_SAMPLED_ROWS]
        sample = dense.unpack(some["values"])[np.unique(marks_of(some, HASHES)[:, 0], return_index=True)[1]]
    found = []
    for run, table in enumerate(rows.cache.tables()):
        hashes = marks_of(table, HASHES)
        places, slots = np.nonzero(np.isin(hashes, recurring))
        by_chance, whole_row = marks_of(table, SHORT)[places, slots], slots == 0
        if sample is not None:
            values = dense.unpack(table["values"].take(places[whole_row]))
            by_chance[whole_row] &= likely_by_chance(values, sample, distinct)
        keys, grouped = (table[name].to_numpy()[places] for name in (KEY, GROUPED))
        found.append(
            (np.full(len(places), run), places, keys, hashes[places, slots], whole_row, grouped, by_chance)
        )
    return _Repeats(*map(np.concatenate, zip(*found, strict=True)))


def _recurring(cache: Cache) -> tuple[Ints, int]:
    """The hashes that occur more than once, and the number of distinct rows. It takes a share of them at a time."""
    shares, recurring, distinct = math.ceil(cache.rows / _HASHES_AT_ONCE), [], 0
    for share in range(shares):
        whole: list[Ints] = []
        texts: list[Ints] = []
        for table in cache.tables():
            hashes = marks_of(table, HASHES)
            for kept, own in (whole, hashes[:, 0]), (texts, hashes[:, 1:].ravel()):
                kept.append(own[(own % shares == share) & (own != NO_TEXT)])
        for kept in whole, texts:
            values, counts = np.unique(np.concatenate(kept), return_counts=True)
            recurring.append(values[counts > 1])
            distinct += len(values) * (kept is whole)
    return np.concatenate(recurring), distinct


def _components(copies: _Repeats) -> tuple[Ints, Ints, Ints]:
    """The distinct keys, the connected component of each, and that of each entry."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, nodes = np.unique(copies.keys, return_inverse=True)
    _, firsts, inverse = np.unique(copies.hashes, return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(nodes), bool), (nodes, nodes[firsts][inverse])), shape=(len(keys),) * 2)
    components = connected_components(links, directed=False)[1]
    return keys, components, components[nodes]


def _joinable(copies: _Repeats, rows: KeyRange) -> Bools:
    """The copies that may join their keys. Where that would fill more than a fold, the most frequent give way."""
    joining, counts = np.ones(len(copies.keys), bool), copies.counts
    while joining.any():
        keys, of_keys, of_copies = _components(copies.take(joining))
        marks = np.searchsorted(rows.marks, keys, "right") - np.searchsorted(rows.marks, keys)
        too_large = (np.bincount(of_keys, marks) > len(rows.marks) / FOLDS) & (np.bincount(of_keys) > 1)
        if not len(at_fault := np.flatnonzero(joining)[too_large[of_copies]]):
            break
        joining[at_fault[2 * counts[at_fault] > counts[at_fault].max()]] = False
    return joining


def _joined_keys(copies: _Repeats, seed: int) -> Callable[[Ints], Ints]:
    """Gives the function from old keys to new ones."""
    if not len(copies.keys):
        return np.copy
    keys, of_keys, of_copies = _components(copies)
    _, firsts, sizes = np.unique(of_keys, return_index=True, return_counts=True)
    # The lowest of several keys is no random one.
    new = np.where(sizes > 1, random_keys(keys[firsts], seed), keys[firsts])
    # The held-out splits take the lowest keys, so the highest keep a crowd of copies out of them.
    crowded = np.unique(of_copies[copies.counts > _MANY_COPIES])
    new[crowded] = KEY_LIMIT - 1 - (new[crowded] >> 24)

    def rekeyed(old: Ints) -> Ints:
        places = np.searchsorted(keys, old).clip(max=len(keys) - 1)
        return np.where(keys[places] == old, new[of_keys[places]], old)

    return rekeyed


def _in_other_groups(copies: _Repeats) -> _Repeats:
    """All but the copies in one group, which is drawn anew for each content."""
    order = np.lexsort((scramble((copies.keys ^ copies.hashes).view(np.uint64)), copies.hashes))
    hashes, firsts = np.unique(copies.hashes[order], return_index=True)
    return copies.take(copies.keys != copies.keys[order[firsts]][np.searchsorted(hashes, copies.hashes)])


def _draws(keys: Ints) -> Ints:
    """Numbers the rows of each key, in a scrambled order, since the file's may follow the label."""
    order = np.lexsort((scramble(np.arange(len(keys), dtype=np.uint64)), keys))
    _, sizes = np.unique(keys, return_counts=True)
    draws = np.empty(len(keys), np.int64)
    draws[order] = ranges(0 * sizes, sizes)
    return draws
