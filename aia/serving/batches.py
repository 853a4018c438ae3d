"""`aia predict`: answers for all the rows of some data."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.errors import UsageError
from aia.data.limits import BATCH_PROBABILITIES
from aia.data.output.writers import Writer, write_shard
from aia.data.sources import open_sources
from aia.frontier.choice import Choice
from aia.frontier.notices import announce
from aia.model.fitted import Fitted
from aia.options.declaration import listed
from aia.options.model_use import PredictOptions
from aia.runtime.executor import executing
from aia.runtime.progress import stage
from aia.serving.answers import acquired_parts, answer_chunk
from aia.serving.bill import Bill
from aia.serving.overspending import Overspending
from aia.tasks.reader import Chunk, Reader, skip_log
from aia.tasks.shards import over_shards


def predict(model: Fitted, choice: Choice, data: Any, options: PredictOptions) -> Iterator[pa.Table]:
    """Tables of answers, in input order; at least one, so that even no rows have their columns."""
    return (answers for answers, _ in _answered(model, choice, data, options, Writer.encode))


def predict_into(model: Fitted, choice: Choice, data: Any, options: PredictOptions, writer: Writer) -> Bill:
    bill = Bill()
    with closing(_answered(model, choice, data, options, writer.encode)) as batches:
        for encoded, costs in batches:
            writer.write_encoded(encoded)
            bill += Bill.of(costs)
    return bill


def _answered(
    model: Fitted, choice: Choice, data: Any, options: PredictOptions, encode: Callable[[pa.Table], Any]
) -> Generator[tuple[Any, pa.Table], None, None]:
    """Each batch's answers, encoded by the job that found them, and their costs."""
    reader, answer = _reader_and_answerer(model, choice, options)

    def work(chunk: Chunk) -> tuple[Any, pa.Table]:
        answers = answer(chunk)
        return encode(answers), answers.select(["cost", "full_cost"])

    _keep_freed_memory()
    overspending = Overspending(choice.spend)
    with (
        executing(1 if model.training.own_code else options.get("jobs")) as executor,
        open_sources(data, reader.options, plain_text=True) as sources,
    ):
        batches = reader.map_chunks(work, sources, executor)
        announce(model, choice)
        # Closed at once, since a traceback that is kept would otherwise keep the forks too.
        with closing(batches), stage("Answering") as advance:
            for encoded, costs in batches:
                overspending.add(costs)
                yield encoded, costs
                advance(len(costs))
    overspending.announce()


def _keep_freed_memory() -> None:
    """Once glibc has freed a large block it keeps as much at hand, and each batch need not get its pages anew."""
    np.empty(31 << 20, np.uint8)


def predict_on_cluster(
    model: Fitted, choice: Choice, data: Any, options: PredictOptions, scheduler: str, folder: Path
) -> Bill:
    """The workers write the answers into `folder`, a shard for each file."""
    reader, answer = _reader_and_answerer(model, choice, options)
    with executing(1, scheduler) as executor, open_sources(data, reader.options, plain_text=True) as sources:
        announce(model, choice)
        return sum(over_shards(reader, sources, executor, partial(_write_answers, answer, folder)), Bill())


def _reader_and_answerer(
    model: Fitted, choice: Choice, options: PredictOptions
) -> tuple[Reader, Callable[[Chunk], pa.Table]]:
    with_text = options.get("with_text", False)
    if with_text and "text_column" not in model.task.describe():
        raise UsageError(
            f"--with-text does not apply to a {model.task.name} model. Use --keep COLUMN instead."
        )
    kept = [(name, "--keep") for name in listed(options.get("keep"))]
    skips, acquired = skip_log(options, default=None), partial(acquired_parts, model, choice)
    most_rows = BATCH_PROBABILITIES // len(model.target.prior)
    reader = Reader(
        model.task, skips, model.with_reading(options), extra=kept, acquired=acquired, most_rows=most_rows
    )
    return reader, partial(answer_chunk, model, choice, with_text=with_text)


def _write_answers(
    answer: Callable[[Chunk], pa.Table], folder: Path, shard: int, chunks: Iterator[Chunk]
) -> Bill:
    bills = []

    def billed(chunk: Chunk) -> pa.Table:
        bills.append(Bill.of(answers := answer(chunk)))
        return answers

    write_shard(folder, shard, map(billed, chunks))
    return sum(bills, Bill())
