"""Reads the data of a comparison once for each model, and pairs the rows that all of them can use."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.errors import AiaError, UsageError
from aia.core.units import counted
from aia.core.wording import joined, message, option
from aia.data.files.paths import STDIN
from aia.data.formats.base import Source
from aia.data.sources import open_sources
from aia.evaluation.batches import labelled_rows, rebatched, rows_at_once, through_account
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.options.declaration import listed
from aia.options.reading import LabelledReadOptions
from aia.runtime.executor import Executor
from aia.runtime.progress import inform, log
from aia.serving.allowances import BatchAccount
from aia.serving.answers import padded
from aia.serving.batches import rows_in_a_chunk
from aia.tasks.reader import Reader
from aia.training.grouping import trained_group

Chosen = tuple[Fitted, Choice]


class SharedRows:
    """The rows that every model can use, and counts of those that were left out."""

    def __init__(self, readers: Mapping[str, Reader], sources: Sequence[Sequence[Source]]) -> None:
        self._readers, self._sources = readers, sources
        # A row counts once, under the reason of the first model that has one.
        self.skipped: Counter[str] = Counter()
        self.filtered = 0
        self._usable_to_some = 0

    def batches(
        self, chosen: Sequence[Chosen], accounts: Sequence[BatchAccount], executor: Executor
    ) -> Iterator[list[pa.Table]]:
        """Yields batches of the same labelled rows, as a table for each model in the form of `through_account`."""
        read = partial(_every_record, executor)
        streams = list(map(read, chosen, accounts, self._readers.values(), self._sources))
        for table in rebatched(self._joined(streams), min(rows_at_once(model) for model, _ in chosen)):
            yield [pa.Table.from_struct_array(column) for column in table.columns]
        self._conclude()

    def too_few(self, rows: int) -> AiaError:
        reasons = [f"{count:,} with {reason}" for reason, count in self.skipped.items()]
        if self.filtered:
            reasons.append(message("{:,} outside {--min-parts} and {--max-parts}", self.filtered))
        said = f"The data has {counted(rows, 'row')} that every model can use, and a comparison needs two or more."
        return AiaError(message("{} Left out: {}.", said, joined(", ", reasons)) if reasons else said)

    def _joined(self, streams: Sequence[Iterator[pa.Table]]) -> Iterator[pa.Table]:
        """Aligns the models' unequal chunks of rows, and yields tables with a column for each model."""
        waiting = [next(stream, None) for stream in streams]
        while present := [own for own in waiting if own is not None]:
            if len(present) < len(streams):
                raise AiaError.of(
                    "The models find different numbers of rows in this data, so their rows cannot be paired. "
                    "Save it with one row for each item, or measure each model with {aia eval}."
                )
            count = min(map(len, present))
            yield self._in_common([own[:count] for own in present])
            waiting = [own[count:] or next(more, None) for own, more in zip(present, streams, strict=True)]

    def _in_common(self, each: Sequence[pa.Table]) -> pa.Table:
        usable = np.array([own["row"].is_valid().to_numpy() for own in each])
        shared = usable.all(axis=0)
        self._usable_to_some += int((usable.any(axis=0) & ~shared).sum())
        for reasons in zip(*(own["reason"].filter(~shared).to_pylist() for own in each), strict=True):
            if reason := next(filter(None, reasons), None):
                self.skipped[reason] += 1
            else:
                self.filtered += 1
        return pa.table({str(place): own["row"].filter(shared) for place, own in enumerate(each)})

    def _conclude(self) -> None:
        notices = {name: reader.skips.notices() for name, reader in self._readers.items()}
        for name, own in notices.items():
            for notice in own:
                of_all = all(notice in each for each in notices.values())
                log.warning(notice if of_all else message("{}: {}", name, notice))
        for reader in self._readers.values():
            reader.skips.check()
        if count := self.filtered:
            inform("Left out {} outside {--min-parts} and {--max-parts}.", counted(count, "row"))
        if count := self._usable_to_some:
            log.warning(f"Left out {counted(count, 'row')} that only some of the models can use.")


def _every_record(
    executor: Executor, chosen: Chosen, account: BatchAccount, reader: Reader, sources: Sequence[Source]
) -> Iterator[pa.Table]:
    """Yields tables of one model's prepared rows: a column `row`, null for a skipped record, and its `reason`."""
    reread = partial(reader.fresh().chunks, sources, executor, conclude=False)
    for chunk in through_account(*chosen, account, reader.chunks(sources, executor, conclude=False), reread):
        if count := len(chunk.records):
            rows = padded(chunk, pa.table({"row": labelled_rows(reader.task, chunk).to_struct_array()}))
            yield rows.append_column("reason", pa.array(chunk.reasons or [None] * count, pa.string()))


@contextmanager
def shared_rows(
    models: Mapping[str, Fitted], data: Any, options: LabelledReadOptions
) -> Iterator[SharedRows]:
    """Opens the data for each model. A pipe is copied to disk, because every model reads all of it."""
    readings = [model.with_reading(options) for model in models.values()]
    _check_pipes(data, readings)
    with ExitStack() as cleanup:
        cleanup.enter_context(_each_notice_once())
        sources: list[Sequence[Source]] = []
        for place, reading in enumerate(readings):
            alike = readings.index(reading)
            opened = open_sources(data, reading, rereadable=True, split="test")
            sources.append(sources[alike] if alike < place else cleanup.enter_context(opened))
        readers = {
            name: Reader.labelled(model.task, reading, model.label_column, model.target.kind)
            for (name, model), reading in zip(models.items(), readings, strict=True)
        }
        # The rows of a group are alike for every model, also for one that was trained without it.
        groups = [model.training.group for model in models.values()]
        for (name, reader), own in zip(readers.items(), sources, strict=True):
            reader.most_rows = rows_in_a_chunk(models[name])
            reader.extra = [column for group in groups for column in trained_group(group, own)][:1]
        yield SharedRows(readers, sources)


def _check_pipes(data: Any, readings: Sequence[Mapping[str, Any]]) -> None:
    """Refuses a pipe if the models read data in different ways, because it cannot be opened once for each."""
    differing = [name for name in readings[0] if any(own.get(name) != readings[0][name] for own in readings)]
    if not differing or not isinstance(data, str | Path | list | tuple):
        return
    for name in (name for name in listed(data) if isinstance(name, str | Path)):
        if name == STDIN or Path(name).is_fifo():
            raise UsageError.of(
                "The models were trained with different {}, so each must read the data in its own way, and "
                "{} is a pipe. Save it to a file first.",
                option(differing[0]),
                name,
            )


@contextmanager
def _each_notice_once() -> Iterator[None]:
    """Drops repeated notices, since every model's reader remarks on the same data."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
