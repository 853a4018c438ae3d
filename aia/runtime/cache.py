"""An on-disk shuffle.

Each row has a random key, and rows are written in files called runs, each sorted by key. Any range of keys is then a
random sample of the whole corpus, whatever order the rows came in, and takes one slice of each run to read.
"""

import math
import secrets
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from aia.core.arrays import Ints, scramble
from aia.core.errors import AiaError
from aia.core.wording import option
from aia.runtime.checksums import record_checksum

KEY = "key"
KEY_LIMIT = 1 << 62
_SKETCH_SIZE = 200_000


def identities_of(fingerprints: Ints, groups: Sequence[str | None]) -> Ints:
    """Returns an id for each row, equal for rows that must stay in one split: a hash of its group or content."""
    identities = fingerprints.copy()
    named = [place for place, group in enumerate(groups) if group is not None]
    identities[named] = [zlib.crc32(group.encode()) for group in groups if group is not None]
    return identities


def random_keys(identities: Ints, seed: int, draws: Ints | int = 0) -> Ints:
    """Returns shuffle keys, which depend only on the identity, the seed and the number of the draw."""
    seeded = scramble(identities.view(np.uint64) ^ scramble(np.array([seed + 1], np.uint64)))
    return (scramble(seeded + np.asarray(draws, np.uint64)) % np.uint64(KEY_LIMIT)).astype(np.int64)


def write_run(path: Path, table: pa.Table) -> None:
    """Writes rows, sorted by key, as one run of a cache, with its checksum."""
    # Under a name of its own until it is whole, since a worker that seems lost may still be writing.
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        with pa.ipc.new_file(str(draft), table.schema) as writer:
            writer.write_table(table.sort_by(KEY).combine_chunks())
        draft.replace(path)
        record_checksum(path)
    except OSError as error:
        raise unwritable(path.parent, error) from error


@dataclass(frozen=True)
class Cache:
    """The files of an on-disk shuffle, each of which is a run of rows sorted by key."""

    runs: tuple[Path, ...]
    rows: int

    def sketch(self) -> Ints:
        """Returns evenly spaced keys in sorted order. A small corpus gives all of its keys."""
        stride = max(1, self.rows // _SKETCH_SIZE)
        return np.sort(np.concatenate([run[KEY].to_numpy()[::stride].copy() for run in self.tables()]))

    def read(self, low: int, high: int, columns: list[str] | None = None) -> pa.Table:
        """Returns the rows with low <= key < high, in order of key."""
        pieces = []
        for run in self.runs:
            table = _mapped(run) if columns is None else _mapped(run).select([*columns, KEY])
            first, last = np.searchsorted(table[KEY].to_numpy(), [low, high])
            # A copy, so that the run's pages are let go at once.
            pieces.append(table.take(np.arange(first, last)))
        return pa.concat_tables(pieces).sort_by(KEY)

    def tables(self) -> Iterator[pa.Table]:
        """Yields each run as a memory-mapped table."""
        return map(_mapped, self.runs)

    def rewritten(self, change: Callable[[int, pa.Table], pa.Table]) -> "Cache":
        """Replaces each run by `change(number, rows)`, and returns the cache with its new row count."""
        rows = 0
        for number, run in enumerate(self.runs):
            table = _mapped(run)
            if (changed := change(number, table)) is not table:
                write_run(run, changed)
            rows += len(changed)
        return replace(self, rows=rows)

    def column_outside(self, name: str, low: int, high: int) -> Iterator[Ints]:
        """Yields one column of the rows that `read` leaves out, a run at a time."""
        for run in self.runs:
            table = _mapped(run)
            first, last = np.searchsorted(table[KEY].to_numpy(), [low, high])
            yield np.delete(table[name].to_numpy(), slice(first, last))


@dataclass(frozen=True)
class KeyRange:
    """A random sample of a cache: the rows with keys from `marks[0]` up to `end`.

    `marks` is an evenly spaced sample of those rows' keys, from which sizes are estimated without reading.
    """

    cache: Cache
    marks: Ints
    end: int
    rows_per_mark: float

    @staticmethod
    def whole(cache: Cache) -> "KeyRange":
        marks = cache.sketch()
        return KeyRange(cache, marks, KEY_LIMIT, cache.rows / len(marks))

    def __len__(self) -> int:
        return round(len(self.marks) * self.rows_per_mark)

    @property
    def groups(self) -> int:
        """The number of distinct keys. In a large cache it may be too low, since the marks are a sample."""
        return int(np.count_nonzero(np.diff(self.marks))) + 1

    def read(self, columns: list[str] | None = None) -> pa.Table:
        return self.cache.read(int(self.marks[0]), self.end, columns)

    def pieces(self, *shares: float) -> list[Self]:
        """Splits into a non-empty range for each share and one for the rest. Rows with one key stay together."""
        keys, firsts = np.unique(self.marks, return_index=True)
        if len(keys) <= len(shares):
            raise AiaError.of(
                "Training needs at least five different rows or groups, so that it can hold some out. Give more "
                "varied rows, a finer {--group}, or {}.",
                option("no_group", True),
            )
        bounds = [0]
        for made, share in enumerate(np.cumsum(shares)):
            wanted = np.searchsorted(firsts, share * len(self.marks))
            bounds.append(int(np.clip(wanted, bounds[-1] + 1, len(keys) - len(shares) + made)))
        return self._cut(keys[bounds], firsts[bounds])

    def first(self, count: int) -> Self:
        """Returns a random sample of about `count` rows, or the whole range if that is smaller."""
        beyond = np.searchsorted(self.marks, self.marks[: math.ceil(count / self.rows_per_mark)][-1], "right")
        if beyond == len(self.marks):
            return self
        return replace(self, marks=self.marks[:beyond], end=int(self.marks[beyond]))

    def _cut(self, starts: Ints, places: Ints) -> list[Self]:
        bounds = zip(
            pairwise([*places.tolist(), len(self.marks)]), [*starts[1:].tolist(), self.end], strict=True
        )
        return [replace(self, marks=self.marks[first:last], end=end) for (first, last), end in bounds]


def _mapped(run: Path) -> pa.Table:
    try:
        with pa.memory_map(str(run)) as file:
            return pa.ipc.open_file(file).read_all()
    except (FileNotFoundError, pa.ArrowInvalid) as error:
        raise AiaError.of(
            "{}, a file of the training cache, was removed or damaged during the run. Run again, with a "
            "{--cache-dir} that nothing else cleans.",
            run,
        ) from error


def unwritable(folder: Path, error: OSError) -> AiaError:
    cause = error.strerror or error
    return AiaError.of(
        "Cannot write the training cache in {}: {}. Name another folder with {--cache-dir}.", folder, cause
    )
