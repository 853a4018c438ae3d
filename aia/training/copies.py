"""Finds duplicate rows and texts, and keeps each set of duplicates in one split and one fold.

A row's split follows from its key in the cache, which at first comes from its group, or else from its content.
Duplicates then get one key, which merges their groups too. Rows that are equal by chance, as in a table of a few
flags, do not count as duplicates.
"""

import hashlib
import math
import string
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aia.core.arrays import Bools, Floats, Ints, scramble
from aia.data.columns.cells import flat
from aia.methods.splits import FOLDS
from aia.runtime.cache import KEY, KEY_LIMIT, Cache, KeyRange, random_keys
from aia.runtime.progress import log
from aia.tasks import dense
from aia.tasks.base import Task
from aia.tasks.table.task import TableTask

# Columns of the cache, with a value for the whole row and then one for each free text of a table.
HASHES, SHORT = "copy hashes", "short texts"
NO_TEXT = 0
# In bytes, without blanks. Two people may both write "Great!" or "Works as expected", and hardly a whole sentence.
_LONGEST_PHRASE = 24
# The expected number of rows with these very cells, if the columns were independent.
_LIKELY_COINCIDENCE = 0.05
_LOWER_CASE = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_BLANKS = string.whitespace.encode()

# A column of the cache: whether the row's key comes from a group.
GROUPED = "grouped"
# A value that can recur by chance, and has more rows than this, is a common value and no copy.
FEW_COPIES = 8
# More copies than this would swamp a held-out split. A free text in more rows than this is a template.
_MANY_COPIES = 100
_SAMPLED_ROWS = 5_000
_HASHES_AT_ONCE = 2_000_000
_LEFT_OUT = -1


def copy_marks(task: Task, prepared: pa.Table, contents: Ints) -> dict[str, pa.Array]:
    """Returns two columns for the cache: hashes that identify duplicates, and flags for very short texts.

    Each has a value for the whole row, and one for each free text. A short text may recur by chance.
    """
    if "sentences" in prepared.column_names:
        marks = [_text_marks(pc.binary_join(flat(prepared["sentences"]), ""))]
    elif isinstance(task, TableTask):
        notes = list(map(_text_marks, task.texts(prepared).values()))
        all_short = np.all([np.ones(len(contents), bool), *(short for _, short in notes)], 0)
        marks = [(contents, all_short), *notes]
    else:
        marks = [(contents, np.zeros(len(contents), bool))]
    return {
        name: pa.FixedSizeListArray.from_arrays(np.column_stack(values).ravel(), len(marks))
        for name, values in zip((HASHES, SHORT), zip(*marks, strict=True), strict=True)
    }


def marks_of(rows: pa.Table, name: str) -> Ints:
    """Returns one of the columns from `copy_marks` as a matrix, with a row for each record."""
    column = flat(rows[name])
    marks: Ints = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, column.type.list_size)
    return marks


def likely_by_chance(values: Floats, sample: Floats, distinct_rows: int) -> Bools:
    """Returns a mask of the rows whose values are all so common that another row may equal them by chance.

    `sample` holds some of the table's distinct rows.
    """
    expected = np.full(len(values), float(distinct_rows))
    for cells, known in zip(values.T, np.sort(sample, axis=0).T, strict=True):
        expected *= (np.searchsorted(known, cells, "right") - np.searchsorted(known, cells)) / len(known)
    return expected >= _LIKELY_COINCIDENCE


def _text_marks(texts: pa.Array) -> tuple[Ints, Bools]:
    plain = list(map(_without_case_and_blanks, texts.fill_null("").cast(pa.binary()).to_pylist()))
    return _hashes(plain), np.array([len(text) <= _LONGEST_PHRASE for text in plain], bool)


def _without_case_and_blanks(text: bytes) -> bytes:
    """Normalises a text, so that copies which differ only in case or blanks are equal.

    >>> [_without_case_and_blanks(text.encode()).decode() for text in (" Good  BED", "Très\\xa0BIEN")]
    ['goodbed', 'trèsbien']
    """
    plain = text.translate(_LOWER_CASE, _BLANKS)
    return plain if plain.isascii() else "".join(plain.decode().casefold().split()).encode()


def _hashes(texts: Sequence[bytes]) -> Ints:
    """Hashes the texts to 64 bits, so that no two of many millions share a hash."""
    digests = b"".join(hashlib.sha1(text, usedforsecurity=False).digest()[:8] for text in texts)
    return np.where([bool(text) for text in texts], np.frombuffer(digests, "<i8"), NO_TEXT)


@dataclass(frozen=True)
class _Copies:
    """The duplicates in the cache: an entry for each duplicated row, and for each duplicated free text."""

    runs: Ints
    places: Ints
    keys: Ints
    hashes: Ints
    whole_row: Bools

    def take(self, chosen: Bools) -> "_Copies":
        return _Copies(*(values[chosen] for values in vars(self).values()))

    @property
    def counts(self) -> Ints:
        _, inverse, counts = np.unique(self.hashes, return_inverse=True, return_counts=True)
        return counts[inverse]


def tie_copies(cache: Cache, task: Task, seed: int, label: str) -> tuple[Cache, Counter[str]]:
    """Gives duplicates the same key. Returns the new cache, and the numbers of rows dropped from it, by label."""
    rows, left_out = KeyRange.whole(cache), Counter[str]()
    recurring = _Recurring.of(cache)
    if not len(recurring.hashes):
        return cache, left_out
    copies, common_rows = _find_repeats(rows, task, recurring)
    joining = _joinable(copies, rows)
    rekeyed = _joined_keys(copies.take(joining), seed)
    surplus = _in_other_groups(copies.take(~joining & copies.whole_row))

    def change(run: int, table: pa.Table) -> pa.Table:
        old = table[KEY].to_numpy()
        keys, spread = rekeyed(old), np.flatnonzero(np.unpackbits(common_rows[run]))
        keys[spread] = random_keys(old[spread], seed, (run << 32) + spread)
        keys[surplus.places[surplus.runs == run]] = _LEFT_OUT
        if np.array_equal(keys, old):
            return table
        left_out.update(table[label].filter(keys == _LEFT_OUT).to_pylist())
        return table.set_column(table.column_names.index(KEY), KEY, pa.array(keys)).filter(keys != _LEFT_OUT)

    cache = cache.rewritten(change)
    if left_out:
        log.warning(
            f"{left_out.total():,} rows are left out, because each duplicates a row of another group. Keeping them "
            "would link so many groups that none could be held out."
        )
    return cache, left_out


@dataclass(frozen=True)
class _Recurring:
    """The hashes that occur more than once, in order, with their counts."""

    hashes: Ints
    counts: Ints
    distinct_rows: int

    @staticmethod
    def of(cache: Cache) -> "_Recurring":
        """Counts the cache's hashes, in several passes to bound the memory."""
        shares, found, distinct = math.ceil(cache.rows / _HASHES_AT_ONCE), [], 0
        for share, whole_row in product(range(shares), (True, False)):
            by_run = []
            for table in cache.tables():
                own = marks_of(table, HASHES)[:, slice(1) if whole_row else slice(1, None)]
                by_run.append(np.unique(own[(own % shares == share) & (own != NO_TEXT)], return_counts=True))
            hashes, counts = _added_up(by_run)
            found.append((hashes[counts > 1], counts[counts > 1]))
            distinct += len(hashes) * whole_row
        return _Recurring(*_added_up(found), distinct)


def _added_up(counted: Sequence[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    values, counts = map(np.concatenate, zip(*counted, strict=True))
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, np.bincount(inverse, counts).astype(np.int64)


def _find_repeats(
    rows: KeyRange, task: Task, recurring: _Recurring
) -> tuple[_Copies, list[NDArray[np.uint8]]]:
    """Returns the duplicates, and a packed mask for each cache file of the rows that are merely common values.

    Each of those rows needs a key of its own. They may be nearly all of a table, so the masks take one bit a row.
    """
    sample = _distinct_rows(rows.cache) if isinstance(task, TableTask) else None
    found, common_rows = [], []
    for run, table in enumerate(rows.cache.tables()):
        hashes = marks_of(table, HASHES)
        nearest = np.searchsorted(recurring.hashes, hashes).clip(max=len(recurring.hashes) - 1)
        places, slots = np.nonzero(recurring.hashes[nearest] == hashes)
        by_chance, whole_row = marks_of(table, SHORT)[places, slots], slots == 0
        if sample is not None:
            values = dense.unpack(table["values"].take(places[whole_row]))
            by_chance[whole_row] &= likely_by_chance(values, sample, recurring.distinct_rows)
        keys, single = table[KEY].to_numpy()[places], whole_row & ~table[GROUPED].to_numpy()[places]
        most = np.where(by_chance, FEW_COPIES, np.where(whole_row, rows.cache.rows, _MANY_COPIES))
        # What fills more than a fold cannot be held out, and new rows will have it too.
        common = recurring.counts[nearest[places, slots]] > np.minimum(most, rows.cache.rows / FOLDS)
        common_rows.append(np.packbits(np.bincount(places[common & single], minlength=len(table))))
        entries = np.full(len(places), run), places, keys, hashes[places, slots], whole_row
        found.append([own[~common & (single | ~by_chance)] for own in entries])
    return _Copies(*map(np.concatenate, zip(*found, strict=True))), common_rows


def _distinct_rows(cache: Cache) -> Floats:
    """Draws a sample of a table's distinct rows. The first rows would not do, since equal rows are adjacent."""

    def lowest(table: pa.Table) -> pa.Table:
        firsts = np.unique(marks_of(table, HASHES)[:, 0], return_index=True)[1]
        return table.select([HASHES, "values"]).take(firsts[:_SAMPLED_ROWS])

    sample = reduce(lambda *both: lowest(pa.concat_tables(both)), map(lowest, cache.tables()))
    return dense.unpack(sample["values"])


def _components(copies: _Copies) -> tuple[Ints, Ints, Ints]:
    """Links keys that share a duplicate. Returns the keys, each key's connected component, and each entry's."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, nodes = np.unique(copies.keys, return_inverse=True)
    _, firsts, inverse = np.unique(copies.hashes, return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(nodes), bool), (nodes, nodes[firsts][inverse])), shape=(len(keys),) * 2)
    components = connected_components(links, directed=False)[1]
    return keys, components, components[nodes]


def _joinable(copies: _Copies, rows: KeyRange) -> Bools:
    """Returns a mask of the duplicates whose keys can be merged without making a group larger than a fold.

    Where a group would be too large, the most frequent duplicates are left unmerged.
    """
    joining, counts = np.ones(len(copies.keys), bool), copies.counts
    while joining.any():
        keys, of_keys, of_copies = _components(copies.take(joining))
        marks = np.searchsorted(rows.marks, keys, "right") - np.searchsorted(rows.marks, keys)
        too_large = (np.bincount(of_keys, marks) > len(rows.marks) / FOLDS) & (np.bincount(of_keys) > 1)
        if not len(at_fault := np.flatnonzero(joining)[too_large[of_copies]]):
            break
        joining[at_fault[2 * counts[at_fault] > counts[at_fault].max()]] = False
    return joining


def _joined_keys(copies: _Copies, seed: int) -> Callable[[Ints], Ints]:
    """Returns a function that maps each old key to the one key of all the rows linked to it by duplicates."""
    if not len(copies.keys):
        return np.copy
    keys, of_keys, of_copies = _components(copies)
    _, firsts, sizes = np.unique(of_keys, return_index=True, return_counts=True)
    # The lowest of several keys is not uniformly distributed, so it is hashed again.
    new = np.where(sizes > 1, random_keys(keys[firsts], seed), keys[firsts])
    # The held-out splits take the lowest keys, so the highest keep a crowd of copies out of them.
    crowded = np.unique(of_copies[copies.counts > _MANY_COPIES])
    new[crowded] = KEY_LIMIT - 1 - (new[crowded] >> 24)

    def rekeyed(old: Ints) -> Ints:
        places = np.searchsorted(keys, old).clip(max=len(keys) - 1)
        return np.where(keys[places] == old, new[of_keys[places]], old)

    return rekeyed


def _in_other_groups(copies: _Copies) -> _Copies:
    """Returns the duplicates to drop, so that each distinct row remains in only one, randomly chosen group."""
    order = np.lexsort((scramble((copies.keys ^ copies.hashes).view(np.uint64)), copies.hashes))
    hashes, firsts = np.unique(copies.hashes[order], return_index=True)
    return copies.take(copies.keys != copies.keys[order[firsts]][np.searchsorted(hashes, copies.hashes)])
