"""Reads an experiment's rows once, as `aia train` does, so that many methods and seeds can learn from them."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.core.parts import Batch
from aia.data.columns.labels import encode_labels
from aia.data.sources import open_sources
from aia.experiments.driver import RunContext
from aia.methods.problem import Problem
from aia.options.training import train_options
from aia.runtime.cache import KEY_LIMIT, Cache
from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import Executor
from aia.tasks.dense import DenseItems
from aia.tasks.reader import Reader
from aia.tasks.shards import over_shards
from aia.training.corpus import CachedRows, Corpus, ingest
from aia.training.loss_option import plan_loss
from aia.training.trainer import Training, target_of
from aia.training.training_set import read_training_set

# Each seed starts this much further into the shuffled rows, so that the seeds test on different ones.
TEST_SHARE = 0.1
# A few texts recur by chance. Beyond this share, the test files were trained on.
_MOST_SEEN = 0.05
_READ, _TEST = "training set", "test rows"


def read_rows(run: RunContext, data: Any, **stated: Any) -> Training:
    """Reads the data as `aia train` does with these options, or takes it from the checkpoint."""
    options = train_options(target="class", seed=run.seed, cache_dir=run.cache_dir, **stated)
    training_set = run.checkpoints().load(_READ)
    if training_set is None:
        training_set = read_training_set(data, options, run.executor, run.folder)
    target = target_of(training_set, plan_loss(options["loss"]))
    run.checkpoints().save(_READ, training_set)
    return Training(training_set, target, options, run.executor, Checkpoints())


def read_test_rows(run: RunContext, training: Training) -> CachedRows:
    """Reads the files of --test in the same way as the training rows, or takes them from the checkpoint."""
    known, options = training.training_set, training.options
    cache = run.checkpoints().load(_TEST)
    if cache is None:
        # A quick run has renamed its columns, so the test files are read as the user stated.
        options = train_options(**options | run.reading)
        reader = Reader.labelled(known.task, options, known.label, known.target)
        folder = Path(tempfile.mkdtemp(dir=run.folder))
        with open_sources(list(run.test), options, rereadable=True, split="test") as sources:
            shards = over_shards(reader, sources, run.executor, partial(ingest, known.task, run.seed, folder))
            if not (cache := Corpus.joined(shards).cache).rows:
                raise reader.nothing_usable(sources)
        run.checkpoints().save(_TEST, cache)
    rows = CachedRows.of(cache, known.task, training.target)
    if (seen := np.isin(rows.contents(), training.rows.contents()).mean()) > _MOST_SEEN:
        raise AiaError(
            f"{seen:.0%} of the rows in --test are also in --data. Test on rows that are not trained on."
        )
    return rows


def read_table(
    run: RunContext, seed: int, values: Floats, labels: Ints, parts: Mapping[str, int], costs: Sequence[float]
) -> Training:
    """Reads an array as a table with priced parts. `parts` gives each part's number of columns."""
    names = [f"{part}.{column}" for part, width in parts.items() for column in range(width)]
    table = pa.table({**dict(zip(names, values.T, strict=True)), "label": labels})
    prices = pa.table({"part": list(parts), "cost": costs, "columns": [f"{part}.*" for part in parts]})
    options = train_options(task="table", target="class", label="label", costs=prices, seed=seed)
    folder = Path(tempfile.mkdtemp(dir=run.folder))
    training_set = read_training_set(table, options, Executor(), folder)
    target = target_of(training_set, plan_loss(options["loss"]))
    return Training(training_set, target, options, Executor(), Checkpoints())


def as_batch(training: Training, values: Floats, labels: Ints) -> Batch:
    """Makes test rows for a task whose parts are columns."""
    task: Any = training.training_set.task
    items = DenseItems(values.reshape(len(values), -1).astype(np.float32), task.layout, task.pricing)
    return Batch(items, encode_labels(training.target, pa.array(labels.astype(str))))


def with_seed(run: RunContext, training: Training, seed: int) -> Training:
    """Returns the training for another seed, with the shuffled rows rotated so that it tests on other rows."""
    corpus, start = training.training_set.corpus, int((seed - run.seed) * TEST_SHARE * KEY_LIMIT)
    rotated = _RotatedCache(corpus.cache.runs, corpus.cache.rows, start)
    training_set = replace(training.training_set, corpus=replace(corpus, cache=rotated))
    return replace(training, training_set=training_set).with_options({"seed": seed})


def with_loss(training: Training, name: str) -> Training:
    """Returns the training with the task loss that --loss would name."""
    return replace(training, target=target_of(training.training_set, plan_loss(name)))


def with_problem(training: Training, **changes: Any) -> Training:
    """Changes a setting that only an experiment needs, and that `aia train` has no option for."""
    options, executor, checkpoints = training.options, training.executor, training.checkpoints
    changed = replace(training.problem, **changes)
    return _CustomTraining(training.training_set, training.target, options, executor, checkpoints, changed)


@dataclass(frozen=True)
class _CustomTraining(Training):
    changed: Problem

    @cached_property
    def problem(self) -> Problem:
        return self.changed


@dataclass(frozen=True)
class _RotatedCache(Cache):
    """A view of the cache in which the shuffled order starts at the key `start`, and wraps around."""

    start: int

    def sketch(self) -> Ints:
        return np.sort((super().sketch() - self.start) % KEY_LIMIT)

    def read(self, low: int, high: int, columns: list[str] | None = None) -> pa.Table:
        low, high, read = low + self.start, high + self.start, super().read
        return pa.concat_tables([read(low, high, columns), read(low - KEY_LIMIT, high - KEY_LIMIT, columns)])

    def column_outside(self, name: str, low: int, high: int) -> Iterator[Ints]:
        return (self.read(*ends, [name])[name].to_numpy() for ends in ((0, low), (high, KEY_LIMIT)))
