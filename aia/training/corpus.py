"""The training rows: read once into the cache, then served for any split and in shuffled order."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Ints
from aia.core.errors import AiaError
from aia.core.parts import Batch
from aia.core.target import Target
from aia.data.columns.ids import id_values
from aia.data.columns.labels import count_labels, encode_labels, numbers_among
from aia.data.columns.warnings import too_many_classes
from aia.data.limits import MAX_CLASSES
from aia.methods.problem import Rows
from aia.model.sketch import RowSketch
from aia.runtime.cache import KEY, Cache, KeyRange, identities_of, random_keys, write_run
from aia.runtime.progress import stage
from aia.tasks.base import Task
from aia.tasks.reader import Chunk
from aia.tasks.table.items import TableItems
from aia.tasks.table.task import TableTask
from aia.training.copies import GROUPED, copy_marks, tie_copies
from aia.training.seen_rows import content_hashes, joined_sample, sketched

LABEL = "label"
_CONTENT = "content hash"
_RUN_BYTES = 48 << 20
_RUN_ROWS = 1 << 17
_BLOCK_ROWS = 1 << 14
_ROWS_IN_A_SLICE = 64
_BATCH_ROWS = 2048
_SAMPLED_LABELS = 200_000


@dataclass(frozen=True)
class Corpus:
    """Rows in the cache, and what was counted while they were read."""

    cache: Cache
    # Counting stops once there are too many labels for classes.
    label_counts: dict[str, int]
    total_cost: float
    total_parts: int
    # The lowest hashes of the rows' content, which are the same for the same rows in any file.
    sample: Ints
    # An overestimate, since it is counted within each chunk.
    distinct_rows: int

    def sketches(self, equal_by_chance: bool) -> tuple[RowSketch, ...]:
        """Returns a `RowSketch` of the rows, or none if rows often recur by chance, so that matches prove nothing."""
        mostly_distinct = self.distinct_rows > 0.9 * self.cache.rows
        return sketched(self.sample) if mostly_distinct or not equal_by_chance else ()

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

    def with_copies_together(self, task: Task, seed: int) -> "Corpus":
        """Returns the corpus with each set of duplicates in one split. Call it after all the shards are joined."""
        cache, left_out = tie_copies(self.cache, task, seed, LABEL)
        kept = cache.rows / self.cache.rows
        return replace(
            self,
            cache=cache,
            label_counts=dict(Counter(self.label_counts) - left_out),
            total_cost=self.total_cost * kept,
            total_parts=round(self.total_parts * kept),
        )

    def sample_of_labels(self) -> list[str]:
        """Returns the labels of a random sample of the rows, or of all rows of a modest corpus."""
        labels: list[str] = KeyRange.whole(self.cache).first(_SAMPLED_LABELS).read([LABEL])[LABEL].to_pylist()
        return labels


def identities(chunk: Chunk, fingerprints: Ints) -> tuple[Ints, Bools]:
    """Returns a hash of each row's group, or else of its content, and a mask of the rows that have a group."""
    for column in chunk.extra.values():
        groups = id_values(column).take(chunk.used)
        return identities_of(fingerprints, groups.to_pylist()), np.asarray(groups.is_valid())
    return fingerprints, np.zeros(len(fingerprints), bool)


def ingest(task: Task, seed: int, folder: Path, shard: int, chunks: Iterable[Chunk]) -> Corpus:
    """Writes the chunks' rows into the cache under random keys. A chunk's extra column, if it has one, is the group."""
    names = (folder / f"run-{shard}-{number}.arrow" for number in count())
    waiting: list[pa.Table] = []

    def flush() -> tuple[Path, ...]:
        if not waiting:
            return ()
        write_run(run := next(names), pa.concat_tables(waiting))
        waiting.clear()
        return (run,)

    def pieces() -> Iterator[Corpus]:
        for chunk in chunks:
            advance(len(chunk.records))
            if not len(chunk.used):
                continue
            items, fingerprints = task.items(chunk.prepared), task.fingerprints(chunk.prepared)
            contents = content_hashes(fingerprints)
            together, grouped = identities(chunk, fingerprints)
            columns = {
                LABEL: chunk.labels,
                _CONTENT: contents,
                KEY: random_keys(together, seed),
                GROUPED: grouped,
                **copy_marks(task, chunk.prepared, contents),
            }
            prepared = dict(zip(chunk.prepared.column_names, chunk.prepared.columns, strict=True))
            waiting.append(pa.table(prepared | columns))
            full = sum(table.nbytes for table in waiting) >= _RUN_BYTES or sum(map(len, waiting)) >= _RUN_ROWS
            parts = int(items.sizes.sum()) - len(items.free_parts) * len(chunk.used)
            hashes = np.unique(contents)
            cache = Cache(flush() if full else (), len(chunk.used))
            total_cost = float(items.full_costs.sum())
            yield Corpus(cache, count_labels(chunk.labels), total_cost, parts, hashes, len(hashes))

    with stage("Reading") as advance:
        corpus = Corpus.joined(pieces())
    return replace(corpus, cache=replace(corpus.cache, runs=corpus.cache.runs + flush()))


@dataclass(frozen=True)
class CachedRows(KeyRange):
    """A range of the cache's rows, as batches of items."""

    task: Task
    target: Target

    @staticmethod
    def of(cache: Cache, task: Task, target: Target) -> "CachedRows":
        return CachedRows(**vars(KeyRange.whole(cache)), task=task, target=target)

    @property
    def width(self) -> int:
        return self.task.layout.parts if isinstance(self.task, TableTask) else 1

    def split(self, *shares: float) -> list[Rows]:
        return list(self.pieces(*shares))

    def load(self, folds: Ints | None = None) -> Batch:
        return self._batch(self.read(), folds)

    def load_only(self, kept: Bools) -> Batch:
        return self._batch(self.read().filter(pa.array(kept)))

    def contents(self) -> Ints:
        """Returns a hash of each row's content."""
        hashes: Ints = self.read([_CONTENT])[_CONTENT].to_numpy()
        return hashes

    def other_contents(self) -> Iterator[Ints]:
        """Yields the content hashes of all the rows of the cache outside this range."""
        return self.cache.column_outside(_CONTENT, int(self.marks[0]), self.end)

    def blocks(self) -> list[Rows]:
        return list(self._blocks())

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yields the rows in a random order, with one block in memory at a time."""
        blocks = self._blocks()
        for place in rng.permutation(len(blocks)):
            table = blocks[place].read().combine_chunks()
            shuffled = rng.permutation(len(table))
            for first in range(0, len(table), _BATCH_ROWS):
                yield self._batch(table.take(shuffled[first : first + _BATCH_ROWS]))

    def _blocks(self) -> "list[CachedRows]":
        # A block is a slice of every run, and too thin a slice costs more to find than to read.
        size = max(_BLOCK_ROWS, _ROWS_IN_A_SLICE * len(self.cache.runs))
        starts = np.unique(self.marks[:: math.ceil(size / self.rows_per_mark)])
        return self._cut(starts, np.searchsorted(self.marks, starts))

    def _batch(self, table: pa.Table, folds: Ints | None = None) -> Batch:
        items, labels = self.task.items(table), encode_labels(self.target, table[LABEL])
        if isinstance(items, TableItems) and items.unmeasured is not None:
            # The keys follow the seed, so the same rows get the same values wherever they are loaded.
            rng = np.random.default_rng(table[KEY][0].as_py())
            items = items.as_if_measured(self.target.strata(labels)[0], folds, rng)
        return Batch(items, labels, np.unique(table[KEY].to_numpy(), return_inverse=True)[1])
