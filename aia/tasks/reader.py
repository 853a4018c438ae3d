"""Reads sources in chunks that a task has parsed, and counts every row that is skipped."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np
import pyarrow as pa

from aia.core.amounts import parse_share
from aia.core.arrays import Bools, Ints, owners
from aia.core.classes import Classes
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import brief
from aia.core.units import counted
from aia.core.wording import joined, message, option
from aia.data.columns.cells import MISSING_LABELS, flat, nulls
from aia.data.columns.inference import find_label_column, match_column, resolve_column
from aia.data.columns.labels import READ_LABELS, READ_ONE_BY_ONE
from aia.data.columns.warnings import missing_label_notices
from aia.data.limits import BATCH_ROWS, FEW_ROWS, GATHERED_ROWS
from aia.data.notices import SkipLog
from aia.data.records import Piece, Records, gathered
from aia.data.sources import Source
from aia.options.reading import LabelledReadOptions, ReadOptions, SourceOptions, check_sizes
from aia.runtime.executor import Executor
from aia.runtime.progress import inform, log
from aia.tasks.base import Prepared, SharesBatches, Task, text_columns_of

Result = TypeVar("Result")
# The kinds of content that forked workers can prepare. Images and encoders use files and caches that forks can't share.
_SELF_CONTAINED = ("bags", "columns", "steps")


@dataclass(frozen=True)
class Chunk:
    """A batch of records and their parsed form. `prepared` and `labels` cover only the rows listed in `used`."""

    records: Records
    used: Ints
    prepared: pa.Table
    labels: pa.Array | None
    # The extra columns that were requested, under the requested names, with a cell for every record.
    extra: dict[str, pa.ChunkedArray]
    # Why each record was skipped, or None.
    reasons: list[str | None] | None

    @property
    def schemas(self) -> object:
        return self.records.schemas, self.prepared.schema, [own.type for own in self.extra.values()]

    @staticmethod
    def joined(several: Sequence["Chunk"]) -> "Chunk":
        """Concatenates chunks that have the same `schemas`."""
        first, starts = several[0], accumulate((len(own.records) for own in several), initial=0)
        if len(several) == 1:
            return first
        reasons = [reason for own in several for reason in own.reasons or [None] * len(own.records)]
        return Chunk(
            Records.joined([own.records for own in several]),
            np.concatenate([own.used + start for own, start in zip(several, starts, strict=False)]),
            pa.concat_tables([own.prepared for own in several]).combine_chunks(),
            None if first.labels is None else pa.concat_arrays([own.labels for own in several]),
            {name: pa.chunked_array([flat(own.extra[name]) for own in several]) for name in first.extra},
            reasons if any(reasons) else None,
        )


@dataclass(frozen=True)
class ReadReport:
    """The skipped rows and the notices of a worker's reader."""

    skips: SkipLog
    filtered: int
    notices: list[str]


@dataclass(frozen=True)
class _SourcePlan:
    """The columns to read from one source."""

    source: Source
    columns: Sequence[str | None]
    label: str | None
    extra: dict[str, str]

    def cells(self, records: Records) -> list[pa.ChunkedArray]:
        return [
            pa.chunked_array([pa.nulls(len(records), pa.string())]) if name is None else records.table[name]
            for name in self.columns
        ]

    def read(self, most_rows: int) -> Iterator[Records]:
        self.source.batch_rows = min(self.source.batch_rows, most_rows)
        wanted = [*filter(None, [*self.columns, self.label]), *self.extra.values()]
        records = None
        for records in self.source.read(wanted):
            yield records
        if records is None:
            nothing = pa.table(dict.fromkeys(wanted, pa.array([], pa.string())))
            yield Records([Piece(self.source.name, 0, 0)], nothing, np.empty(0, np.int64), {}, nothing)


@dataclass(frozen=True)
class _SourceBatch:
    # The index of its plan, which stays with the parent process.
    plan: int
    records: Records
    # Its source's notices so far.
    notes: list[str]

    @staticmethod
    def joined(several: list["_SourceBatch"]) -> "_SourceBatch":
        return replace(several[0], records=Records.joined([own.records for own in several]))

    def size(self) -> tuple[int, int]:
        return len(self.records), self.records.size_in_bytes


# What one job takes on at a time: a batch, or the batches of many small sources.
_Load = list[_SourceBatch]


@dataclass
class Reader:
    task: Task
    skips: SkipLog
    options: SourceOptions
    # The label column that the user named, and the one to try otherwise. With neither, no labels are read.
    label: str | int | None = None
    usual_label: str | None = None
    # Further columns, each with the option that asked for it.
    extra: Sequence[tuple[str | int, str]] = ()
    min_parts: int | None = None
    max_parts: int | None = None
    # Marks the parts that each prepared row would buy. If it is given, a bad cell in another part is ignored.
    acquired: Callable[[pa.Table], Bools] | None = None
    # The kind of target that the labels are read for.
    target: str = Classes.kind
    # The size of a batch. It is lowered where a row takes much memory, as with many classes.
    most_rows: int = BATCH_ROWS
    filtered: int = 0
    _notices: dict[str, None] = field(default_factory=dict)
    # False on a worker, whose notices are logged by the reader that absorbs its report.
    _logs: bool = True

    @staticmethod
    def labelled(
        task: Task,
        options: LabelledReadOptions,
        usual_label: str,
        target: str,
        extra: Sequence[tuple[str | int, str]] = (),
    ) -> "Reader":
        check_sizes(options)
        sizes = options.get("min_parts"), options.get("max_parts")
        return Reader(
            task, skip_log(options), options, options.get("label"), usual_label, extra, *sizes, target=target
        )

    def chunks(
        self, sources: Sequence[Source], executor: Executor | None = None, conclude: bool = True
    ) -> Iterator[Chunk]:
        """Yields the sources' rows in chunks, of which there is at least one. Small sources may share a chunk.

        The columns of all sources are checked before the first chunk is read.
        """
        plans = list(map(self._plan, sources))

        def prepare(load: _Load) -> list[tuple[_SourceBatch, Prepared]]:
            return [(batch, self._prepare(plans, batch)) for batch in load]

        def generate() -> Iterator[Chunk]:
            for load in (executor or Executor()).overlap(prepare, self._loads(plans)):
                yield from self._chunks_of(plans, load)
            if conclude:
                self.conclude()

        return generate()

    def map_chunks(
        self, work: Callable[[Chunk], Result], sources: Sequence[Source], executor: Executor
    ) -> Generator[Result, None, None]:
        """Does `map(work, chunks)` in parallel. Records are read here, and prepared where `work` runs."""
        plans = list(map(self._plan, sources))

        def on_worker(load: _Load) -> tuple[ReadReport, list[Result]]:
            reader = self.fresh()
            chunks = reader._chunks_of(plans, ((batch, reader._prepare(plans, batch)) for batch in load))
            results = list(map(work, chunks))
            return reader.report(), results

        def generate() -> Generator[Result, None, None]:
            share_out = executor.spread if self.task.content in _SELF_CONTAINED else executor.overlap
            for report, results in share_out(on_worker, self._loads(plans)):
                self.absorb(report)
                yield from results
            self.conclude()

        return generate()

    def conclude(self) -> None:
        """Reports the rows that were left out, and fails if too many were."""
        for notice in self.skips.notices():
            log.warning(notice)
        self.skips.check()
        if self.filtered:
            rows = counted(self.filtered, "row")
            inform("Left out {} outside {--min-parts} and {--max-parts}.", rows)

    def fresh(self) -> "Reader":
        """Returns a copy that has counted no rows and logs nothing, for a worker."""
        skips = SkipLog(self.skips.strict, self.skips.max_share)
        return replace(self, skips=skips, filtered=0, _notices={}, _logs=False)

    def report(self) -> ReadReport:
        return ReadReport(self.skips, self.filtered, list(self._notices))

    def absorb(self, report: ReadReport) -> None:
        self.skips.absorb(report.skips)
        self.filtered += report.filtered
        self._notify(report.notices)

    def nothing_usable(self, sources: Sequence[Source]) -> AiaError:
        name = sources[0].name if len(sources) == 1 else "The data"
        reasons = [f"{count:,} with {reason}" for reason, count in self.skips.counts.items()]
        if self.filtered:
            reasons.append(message("{:,} outside {--min-parts} and {--max-parts}", self.filtered))
        why = joined(", ", reasons) or "it has no rows at all"
        return AiaError.of("{} has no usable rows ({}).", name, why).about(name)

    @cached_property
    def _usual_text(self) -> list[str]:
        return text_columns_of(self.task.describe())

    def _plan(self, source: Source) -> _SourcePlan:
        text = self.options.get("text")
        if text is not None and not self._usual_text:
            kind = f"{'an' if self.task.name == 'image' else 'a'} {self.task.name}"
            raise UsageError.of("{--text} does not apply to {} model. Leave it out.", kind)
        columns = self.task.locate(source, text)
        for name, kind in source.kinds.items():
            if self.task.name != "table" or name not in columns:
                template = '{} applies to the parts of a table, and "{}" is not one of them. Leave it out.'
                raise UsageError.of(template, option(kind), brief(name))
        label = None
        if self.label is not None:
            label = resolve_column(source, self.label, option("label"))
        elif self.usual_label is not None:
            inputs = list(filter(None, columns))
            label = match_column(source, self.usual_label) or find_label_column(source, exclude=inputs)
            if label != self.usual_label:
                self._notify([f'{source.name}: the label is in column "{label}".'])
        if text is None and len(self._usual_text) == 1 and columns != self._usual_text:
            self._notify([f'{source.name}: the text is in column "{columns[0]}".'])
        extra = {str(wanted): resolve_column(source, wanted, named) for wanted, named in self.extra}
        return _SourcePlan(source, columns, label, extra)

    def _loads(self, plans: list[_SourcePlan]) -> Iterator[_Load]:
        batches = (
            _SourceBatch(number, records, list(plan.source.notes))
            for number, plan in enumerate(plans)
            for records in plan.read(self.most_rows)
        )
        if len(plans) == 1:
            return ([batch] for batch in batches)
        most_rows = min(GATHERED_ROWS, self.most_rows)
        loads = gathered(batches, lambda own: _is_small(own.records) or None, _SourceBatch.size, most_rows)
        if isinstance(task := self.task, SharesBatches):
            return (list(self._shared(task, plans, load)) for load in loads)
        return loads

    def _shared(self, task: SharesBatches, plans: list[_SourcePlan], load: _Load) -> Iterator[_SourceBatch]:
        """Joins consecutive batches of small files, except where that could change how a cell is parsed."""
        for run in gathered(load, lambda own: self._sharing_key(plans[own.plan], own), _SourceBatch.size):
            whole, plan, alone = _SourceBatch.joined(run), plans[run[0].plan], np.zeros(len(run), bool)
            if len(run) > 1:
                marked = task.context_dependent(plan.cells(whole.records), plan.source)
                alone[owners(np.array([len(own.records) for own in run]))[marked]] = True
            for is_alone, pairs in groupby(zip(alone, run, strict=True), itemgetter(0)):
                some = [batch for _, batch in pairs]
                if is_alone:
                    yield from some
                else:
                    yield whole if len(some) == len(run) else _SourceBatch.joined(some)

    def _sharing_key(self, plan: _SourcePlan, batch: _SourceBatch) -> object:
        """Returns what batches must have in common to be joined, or None for a batch that stays alone."""
        records, source = batch.records, plan.source
        if not _is_small(records) or records.broken or batch.notes:
            return None
        if plan.label and self.target not in READ_ONE_BY_ONE:
            return None
        style = source.format, source.decimal_comma, source.kinds
        return plan.columns, plan.label, plan.extra, records.schemas, style

    def _prepare(self, plans: list[_SourcePlan], batch: _SourceBatch) -> Prepared:
        plan = plans[batch.plan]
        return self._ignore_unbought(self.task.prepare(plan.cells(batch.records), plan.source))

    def _chunks_of(
        self, plans: list[_SourcePlan], load: Iterable[tuple[_SourceBatch, Prepared]]
    ) -> Iterator[Chunk]:
        """Turns prepared batches into chunks, and joins those with the same schema, to be predicted together."""

        def chunks() -> Iterator[Chunk]:
            for batch, prepared in load:
                self._notify(batch.notes)
                yield self._chunk(plans[batch.plan], batch.records, prepared)

        return map(Chunk.joined, gathered(chunks(), lambda own: own.schemas, lambda own: (0, 0)))

    def _ignore_unbought(self, prepared: Prepared) -> Prepared:
        if self.acquired is None or not prepared.parts_at_fault:
            return prepared
        malformed = {reason: prepared.malformed[reason].copy() for reason in prepared.parts_at_fault}
        rows = np.flatnonzero(np.any(list(malformed.values()), axis=0))
        acquired = self.acquired(prepared.table.take(rows))
        for reason, part in prepared.parts_at_fault.items():
            malformed[reason][rows] &= acquired[:, part]
        return replace(prepared, malformed=prepared.malformed | malformed)

    def _chunk(self, plan: _SourcePlan, records: Records, prepared: Prepared) -> Chunk:
        self._notify(prepared.notices)
        labels, malformed, unusable = None, prepared.malformed, dict(prepared.unusable)
        if plan.label is not None:
            read = READ_LABELS[self.target](records.table[plan.label], plan.source)
            labels, malformed = read.texts, malformed | read.malformed
            self._notify(read.notices)
            unusable["no label"] = nulls(labels)
            if labels.null_count and plan.source.missing_labels == MISSING_LABELS:
                self._notify(missing_label_notices(records.table[plan.label], plan.label))
        usable, reasons = self.skips.saw(records, malformed, unusable)

        if self.min_parts or self.max_parts:
            items = self.task.items(prepared.table)
            sizes = items.sizes - (len(items.free_parts) if self.task.layout is None else 0)
            sized = (sizes >= (self.min_parts or 0)) & (sizes <= (self.max_parts or np.inf))
            self.filtered += int((usable & ~sized).sum())
            usable &= sized
        used, table = np.flatnonzero(usable), prepared.table
        if len(used) < len(records):
            table, labels = table.take(used), None if labels is None else labels.take(used)
        extra = {name: records.as_written[column] for name, column in plan.extra.items()}
        return Chunk(records, used, table, labels, extra, reasons)

    def _notify(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._notices:
                self._notices[notice] = None
                if self._logs:
                    log.info(notice)


def _is_small(records: Records) -> bool:
    return len(records) <= FEW_ROWS and not records.files


def skip_log(options: ReadOptions, default: float | None = 0.05) -> SkipLog:
    """Makes the log of skipped rows that --strict and --max-skipped ask for."""
    strict, max_skipped = options.get("strict", False), options.get("max_skipped")
    if max_skipped is None:
        return SkipLog(strict, default)
    if strict:
        template = (
            "{--strict} allows no skipped row, so it does not go with {--max-skipped}. Give one of them."
        )
        raise UsageError.of(template, strict=True)
    return SkipLog(max_share=parse_share(max_skipped, option("max_skipped")))
