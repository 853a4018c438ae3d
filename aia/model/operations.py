"""What can be done with a fitted model and some data. The Python API and the command line both call these."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.errors import AiaError, UsageError
from aia.data.skips import SkipLog
from aia.data.sources import open_sources
from aia.data.writers import write_shard
from aia.model.choice import Choice, announce
from aia.model.evaluation import Evaluation, Evaluator
from aia.model.fitted import Fitted
from aia.model.options import check_count, check_sizes
from aia.model.prediction import answer_chunk
from aia.model.reading import Chunk, Reader, skip_log
from aia.model.shards import over_shards
from aia.runtime.executor import Executor, executing, serial_linear_algebra
from aia.runtime.progress import stage


def predict(
    model: Fitted,
    choice: Choice,
    data: Any,
    *,
    text: str | int | None = None,
    image_set: str | None = None,
    keep: Sequence[str | int] = (),
    with_text: bool = False,
    strict: bool = False,
    max_skipped: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shards: Path | None = None,
) -> Iterator[pa.Table]:
    """Tables of answers, in input order; at least one, so that even no rows have their columns.

    With a `scheduler`, the workers write the answers into the folder `shards`, and no table is given.
    """
    check_count("jobs", jobs)
    if with_text and "text_column" not in model.task.describe():
        raise UsageError(
            f"--with-text does not apply to a {model.task.name} model. Use --keep COLUMN instead."
        )
    reader = Reader(
        model.task,
        skip_log(strict, max_skipped, default=None),
        text,
        extra=[(name, "--keep") for name in keep],
    )
    answer = partial(answer_chunk, model, choice, with_text=with_text)
    with (
        executing(1 if model.calls_own_code else jobs, scheduler) as executor,
        open_sources(data, plain_text=True, image_set=image_set) as sources,
    ):
        if executor.cluster:
            assert shards is not None
            announce(model, choice)
            deque(over_shards(reader, sources, executor, partial(_write_answers, answer, shards)), 0)
            return
        chunks = reader.chunks(sources, executor)
        announce(model, choice)
        with stage("Predicting") as advance:
            for answers in executor.overlap(answer, chunks):
                yield answers
                advance(len(answers))


def _write_answers(
    answer: Callable[[Chunk], pa.Table], folder: Path, shard: int, chunks: Iterator[Chunk]
) -> None:
    write_shard(folder, shard, map(answer, chunks))


def evaluate(
    model: Fitted,
    choice: Choice,
    data: Any,
    *,
    text: str | int | None = None,
    image_set: str | None = None,
    label: str | int | None = None,
    min_parts: int | None = None,
    max_parts: int | None = None,
    strict: bool = False,
    max_skipped: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    diagnostics: bool = False,
    examples: bool = False,
) -> Evaluation:
    check_count("jobs", jobs)
    check_sizes(min_parts, max_parts)
    skips = skip_log(strict, max_skipped)
    reader = Reader(model.task, skips, text, label, model.label_column, (), min_parts, max_parts)
    evaluator = Evaluator(model, choice, diagnostics)
    with (
        executing(1 if model.calls_own_code else jobs, scheduler) as executor,
        open_sources(data, image_set=image_set) as sources,
        serial_linear_algebra(),
    ):
        for part in over_shards(
            reader, sources, executor, partial(_evaluate_shard, evaluator.fresh(), executor)
        ):
            evaluator.absorb(part)
        if not evaluator.rows:
            raise reader.nothing_usable(sources)
        announce(model, choice)
        return evaluator.result(skips.counts, reader.filtered, examples)


def _evaluate_shard(blank: Evaluator, executor: Executor, shard: int, chunks: Iterator[Chunk]) -> Evaluator:
    evaluator = blank.fresh()
    evaluator.add(chunks, executor)
    return evaluator


def one_item(model: Fitted, item: Any) -> Chunk:
    with open_sources(model.task.as_table(item)) as sources:
        [source] = sources
        source.name = "The item"
        return next(Reader(model.task, SkipLog(max_share=None)).chunks(sources))


def one_row(
    model: Fitted, data: Any, row: int, text: str | int | None = None, image_set: str | None = None
) -> pa.Table:
    """A row of a file, prepared. Rows count from 0, as in the output of `predict`."""
    rows = 0
    with open_sources(data, plain_text=True, image_set=image_set) as sources:
        for chunk in Reader(model.task, SkipLog(max_share=None), text).chunks(sources):
            if row < rows + len(chunk.records):
                return usable_row(chunk, row - rows, f"Row {row} of {chunk.records.source}")
            rows += len(chunk.records)
    raise AiaError(f"There is no row {row}: the data has {rows:,} rows, counted from 0.")


def usable_row(chunk: Chunk, position: int, name: str) -> pa.Table:
    if chunk.reasons and chunk.reasons[position]:
        raise AiaError(f"{name} cannot be scored: {chunk.reasons[position]}.")
    return chunk.prepared.slice(int(np.searchsorted(chunk.used, position)), 1)
