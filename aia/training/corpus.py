"""The training rows: read once into the cache, then served for any split and in shuffled order."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Ints, ranges, scramble
from aia.core.errors import AiaError
from aia.core.parts import Batch
from aia.core.target import Target
from aia.data.columns.cells import to_labels
from aia.data.columns.labels import encode_labels
from aia.data.columns.number_labels import numbers_among, too_many_classes
from aia.data.limits import MAX_CLASSES
from aia.learning.problem import Rows
from aia.runtime.cache import KEY, KEY_LIMIT, Cache, identities_of, random_keys, write_run
from aia.runtime.progress import stage
from aia.tasks.base import Task
from aia.tasks.reader import Chunk, count_labels
from aia.tasks.table.items import TableItems
from aia.training.seen_rows import content_hashes, joined_sample

_LABEL = "label"
_CONTENT = "content hash"
_RUN_BYTES = 48 << 20
_RUN_ROWS = 1 << 17
_BLOCK_ROWS = 1 << 14
_ROWS_IN_A_SLICE = 64
_BATCH_ROWS = 2048
_SAMPLED_LABELS = 200_000
# Content that recurs more often than this is a common value ("Great!", a row of zeros), not a duplicate.
COPIES_KEPT_TOGETHER = 8


@dataclass(frozen=True)
class Corpus:
    cache: Cache
    # Once there are too many for classes, later rows are not counted.
    label_counts: dict[str, int]
    total_cost: float
    total_parts: int
    # The lowest hashes of the rows' content, which are the same for the same rows in any file.
    sample: Ints
    # Counted within each chunk.
    distinct_rows: int

    @property
    def mostly_distinct(self) -> bool:
        return self.distinct_rows > 0.9 * self.cache.rows

    @staticmethod
    def joined(shards: "Iterable[Corpus]") -> "Corpus":
        runs: list[Path] = []
        counts: Counter[str] = Counter()
        total_cost, total_parts, distinct, rows = 0.0, 0, 0, 0
        sample: Ints = np.empty(0, np.int64)
        for shard in shards:
            runs += shard.cache.runs
            rows += shard.cache.rows
            if len(counts) <= MAX_CLASSES:
                counts.update(shard.label_counts)
                if (reason := too_many_classes(counts)) and numbers_among(counts) is None:
                    raise AiaError(reason)
            total_cost, total_parts = total_cost + shard.total_cost, total_parts + shard.total_parts
            sample, distinct = joined_sample(sample, shard.sample), distinct + shard.distinct_rows
        return Corpus(Cache(tuple(runs), rows), dict(counts), total_cost, total_parts, sample, distinct)

    def sample_of_labels(self) -> list[str]:
        """All of them, for a modest corpus."""
        end = min(KEY_LIMIT, KEY_LIMIT * _SAMPLED_LABELS // self.cache.rows)
        labels: list[str] = self.cache.read(0, end, [_LABEL])[_LABEL].to_pylist()
        return labels


def ingest(task: Task, seed: int, folder: Path, shard: int, chunks: Iterable[Chunk]) -> Corpus:
    """A chunk's one extra column, if it has any, is the group."""
    names = (folder / f"run-{shard}-{number}.arrow" for number in count())
    waiting: list[pa.Table] = []
    grouped = False

    def flush() -> tuple[Path, ...]:
        if not waiting:
            return ()
        write_run(run := next(names), _keyed(pa.concat_tables(waiting), seed, grouped))
        waiting.clear()
        return (run,)

    def pieces() -> Iterator[Corpus]:
        nonlocal grouped
        for chunk in chunks:
            advance(len(chunk.records))
            if not len(chunk.used):
                continue
            items, fingerprints, grouped = (
                task.items(chunk.prepared),
                task.fingerprints(chunk.prepared),
                bool(chunk.extra),
            )
            groups = [to_labels(column).take(chunk.used).to_pylist() for column in chunk.extra.values()]
            contents, keys = (
                content_hashes(fingerprints),
                identities_of(fingerprints, groups[0] if groups else ()),
            )
            labelled = chunk.prepared.append_column(_LABEL, chunk.labels)
            waiting.append(
                labelled.append_column(_CONTENT, pa.array(contents)).append_column(KEY, pa.array(keys))
            )
            full = sum(table.nbytes for table in waiting) >= _RUN_BYTES or sum(map(len, waiting)) >= _RUN_ROWS
            parts = int(items.sizes.sum()) - len(items.free_parts) * len(chunk.used)
            hashes = np.unique(contents)
            cache = Cache(flush() if full else (), len(chunk.used))
            yield Corpus(
                cache, count_labels(chunk.labels), float(items.full_costs.sum()), parts, hashes, len(hashes)
            )

    with stage("Reading") as advance:
        corpus = Corpus.joined(pieces())
    return replace(corpus, cache=replace(corpus.cache, runs=corpus.cache.runs + flush()))


def _keyed(table: pa.Table, seed: int, grouped: bool) -> pa.Table:
    identities, draws = table[KEY].to_numpy().view(np.uint64), np.zeros(len(table), np.int64)
    if not grouped:
        # Copies are dealt out in a scrambled order, since the file's may follow the label.
        by_identity = np.lexsort((scramble(np.arange(len(table), dtype=np.uint64)), identities))
        _, copies = np.unique(identities, return_counts=True)
        draws[by_identity] = ranges(0 * copies, copies) // COPIES_KEPT_TOGETHER
    return table.set_column(
        table.column_names.index(KEY), KEY, pa.array(random_keys(identities, seed, draws))
    )


@dataclass(frozen=True)
class CachedRows:
    """The rows whose keys lie from the first of `marks`, evenly spaced keys of theirs, up to `end`."""

    cache: Cache
    task: Task
    target: Target
    marks: Ints
    end: int
    rows_per_mark: float

    @staticmethod
    def of(cache: Cache, task: Task, target: Target) -> "CachedRows":
        marks = cache.sketch()
        return CachedRows(cache, task, target, marks, KEY_LIMIT, cache.rows / len(marks))

    def __len__(self) -> int:
        return round(len(self.marks) * self.rows_per_mark)

    def split(self, *shares: float) -> list[Rows]:
        return list(self.pieces(*shares))

    def pieces(self, *shares: float) -> "list[CachedRows]":
        keys, firsts = np.unique(self.marks, return_index=True)
        if len(keys) <= len(shares):
            raise AiaError(
                "Too few groups, or different rows, to hold some out: training needs five or more. "
                "Give more varied rows, or a finer --group."
            )
        bounds = [0]
        for made, share in enumerate(np.cumsum(shares)):
            wanted = np.searchsorted(firsts, share * len(self.marks))
            bounds.append(int(np.clip(wanted, bounds[-1] + 1, len(keys) - len(shares) + made)))
        return self._cut(keys[bounds], firsts[bounds])

    def load(self, folds: Ints | None = None) -> Batch:
        return self._batch(self.cache.read(int(self.marks[0]), self.end), folds)

    def load_only(self, kept: Bools) -> Batch:
        return self._batch(self.cache.read(int(self.marks[0]), self.end).filter(pa.array(kept)))

    def contents(self) -> Ints:
        """A hash of each row's content."""
        hashes: Ints = self.cache.read(int(self.marks[0]), self.end)[_CONTENT].to_numpy()
        return hashes

    def other_contents(self) -> Iterator[Ints]:
        """The same for every other row of the cache."""
        return self.cache.column_outside(_CONTENT, int(self.marks[0]), self.end)

    def first(self, count: int) -> "CachedRows":
        """A random sample of about so many, or all."""
        beyond = np.searchsorted(self.marks, self.marks[: math.ceil(count / self.rows_per_mark)][-1], "right")
        return (
            self
            if beyond == len(self.marks)
            else replace(self, marks=self.marks[:beyond], end=int(self.marks[beyond]))
        )

    def blocks(self) -> list[Rows]:
        return list(self._blocks())

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        blocks = self._blocks()
        for place in rng.permutation(len(blocks)):
            table = self.cache.read(int(blocks[place].marks[0]), blocks[place].end).combine_chunks()
            shuffled = rng.permutation(len(table))
            for first in range(0, len(table), _BATCH_ROWS):
                yield self._batch(table.take(shuffled[first : first + _BATCH_ROWS]))

    def _blocks(self) -> "list[CachedRows]":
        # A block is a slice of every run, and too thin a slice costs more to find than to read.
        size = max(_BLOCK_ROWS, _ROWS_IN_A_SLICE * len(self.cache.runs))
        starts = np.unique(self.marks[:: math.ceil(size / self.rows_per_mark)])
        return self._cut(starts, np.searchsorted(self.marks, starts))

    def _cut(self, starts: Ints, places: Ints) -> "list[CachedRows]":
        bounds = zip(
            pairwise([*places.tolist(), len(self.marks)]), [*starts[1:].tolist(), self.end], strict=True
        )
        return [replace(self, marks=self.marks[first:last], end=end) for (first, last), end in bounds]

    def _batch(self, table: pa.Table, folds: Ints | None = None) -> Batch:
        items, labels = self.task.items(table), encode_labels(self.target, table[_LABEL])
        if isinstance(items, TableItems) and items.unmeasured is not None:
            # The keys follow the seed, so the same rows get the same values wherever they are loaded.
            rng = np.random.default_rng(table[KEY][0].as_py())
            items = items.as_if_measured(self.target.strata(labels)[0], folds, rng)
        return Batch(items, labels, np.unique(table[KEY].to_numpy(), return_inverse=True)[1])
