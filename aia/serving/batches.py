"""`aia predict`: answers for all the rows of some data."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import offsets_of
from aia.core.errors import UsageError
from aia.core.parts import Items
from aia.core.wording import option
from aia.data.limits import BATCH_PROBABILITIES
from aia.data.output.writers import Writer, write_shard
from aia.data.sources import open_sources
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.model.notices import announce
from aia.options.declaration import listed
from aia.options.model_use import PredictOptions
from aia.runtime.executor import executing
from aia.runtime.progress import stage
from aia.serving.allowances import BatchAccount, Bill
from aia.serving.answers import Endings, acquired_parts, answer_columns, for_every_record
from aia.serving.drift import DriftMonitor, DriftSigns
from aia.serving.monitors import FarRows
from aia.serving.rationing import NEVER, may_move
from aia.serving.spending import Bought, Spender, over_shards_within_spend, rereading
from aia.tasks.reader import Chunk, Reader, skip_log
from aia.tasks.text.encoder import EncodedTextTask
from aia.tasks.text.words_first import WORDS, WordsFirstTexts

# Jobs share out whole chunks, and progress shows after each. An encoder takes about a minute for this many texts.
_EMBEDDED_ROWS = 2048


@dataclass
class _Watched:
    """What the monitors saw in one job. Those of several jobs are merged in input order."""

    far_rows: FarRows = field(default_factory=FarRows)
    observed: DriftSigns = field(default_factory=DriftSigns)

    def absorb(self, later: "_Watched") -> None:
        self.far_rows.absorb(later.far_rows)
        self.observed.absorb(later.observed)


class BatchRun:
    """Answers one batch, and keeps its bill and what it showed of drift. The caller announces the drift."""

    def __init__(self, model: Fitted, choice: Choice, options: PredictOptions) -> None:
        self.model, self.choice, self.options = model, choice, options
        self.bill, self.drift = Bill(), DriftMonitor(model, choice)

    def tables(self, data: Any) -> Iterator[pa.Table]:
        """Yields tables of answers in input order. Empty data yields one empty table, which has the columns."""
        return self._answered(data, Writer.encode, announces_point=True)

    def write(self, data: Any, writer: Writer, announces_point: bool = True) -> None:
        """Writes the answers in input order."""
        with closing(self._answered(data, writer.encode, announces_point)) as batches:
            for encoded in batches:
                writer.write_encoded(encoded)

    def write_on_cluster(self, data: Any, scheduler: str, folder: Path) -> None:
        """Has a cluster's workers write the answers into `folder`, a shard for each file."""
        model, choice = self.model, self.choice
        reader, spender = _reader_and_spender(model, choice, self.options, Writer.encode)
        with (
            executing(1, scheduler) as executor,
            open_sources(data, reader.options, plain_text=True) as sources,
        ):
            announce(model, choice)
            job = partial(_write_answers, spender, folder)
            self._conclude(*over_shards_within_spend(model, choice.spend, reader, sources, executor, job))

    def _answered(
        self, data: Any, encode: Callable[[pa.Table], Any], announces_point: bool
    ) -> Generator[Any, None, None]:
        """Yields each chunk's answers, after `encode` has run on them in the worker that computed them."""
        model, choice, options = self.model, self.choice, self.options
        reader, spender = _reader_and_spender(model, choice, options, encode)
        total, account = _Watched(), BatchAccount(choice.spend)
        with (
            executing(1 if model.training.own_code else options.get("jobs")) as executor,
            open_sources(data, reader.options, plain_text=True) as sources,
        ):
            attempts = reader.map_chunks(spender.attempt, sources, executor)
            if announces_point:
                announce(model, choice)
            # Close at once, since a stored traceback would otherwise keep the workers alive.
            with closing(attempts), stage("Answering") as advance:
                written = 0
                for encoded, seen in spender.settle(
                    attempts, account, rereading(reader, data, sources, executor)
                ):
                    total.absorb(seen)
                    yield encoded
                    advance(account.bill.rows - written)
                    written = account.bill.rows
        self._conclude(total, account)

    def _conclude(self, total: _Watched, account: BatchAccount) -> None:
        total.far_rows.announce()
        account.announce(self.model.task.unit)
        self.bill = account.bill
        self.drift.update(total.observed)


def _reader_and_spender(
    model: Fitted, choice: Choice, options: PredictOptions, encode: Callable[[pa.Table], Any]
) -> tuple[Reader, Spender[tuple[Any, _Watched]]]:
    with_text = options.get("with_text", False)
    if with_text and "text_column" not in model.task.describe():
        refusal = "{--with-text} does not apply to a {} model. Use {--keep COLUMN} instead."
        raise UsageError.of(refusal, model.task.name, with_text=True)
    kept = [(name, option("keep")) for name in listed(options.get("keep"))]
    # A bad cell does no harm unless it is bought. If the point may move, the reader cannot tell which cells will be.
    acquired = None if may_move(model, choice) else partial(acquired_parts, model, choice)
    skips = skip_log(options, default=None)
    reading, most_rows = model.with_reading(options), rows_in_a_chunk(model)
    reader = Reader(model.task, skips, reading, extra=kept, acquired=acquired, most_rows=most_rows)

    def finish(bought: Bought) -> tuple[Any, _Watched]:
        columns, far_rows = answer_columns(model, bought.choice, bought.items, bought.ended), FarRows()
        if with_text:
            shown = model.task.show(bought.chunk.prepared)
            columns["text_read"] = _text_read(shown, bought.items, bought.ended)
        far_rows.update(answers := for_every_record(bought.chunk, pa.table(columns)))
        # A row that --spend stopped has bought some of what its point would, so it can still be compared.
        cut_short = (bought.ended.strayed & (bought.stops == NEVER)) | (bought.choice.point != choice.point)
        observed = DriftSigns.of(model, choice, bought.items, bought.ended, cut_short)
        return encode(answers), _Watched(far_rows, observed)

    return reader, Spender(model, choice, finish)


def _text_read(shown: list[list[str]], items: Items, ended: Endings) -> pa.Array:
    """Joins the sentences that each row read, in the order of its text and not of reading."""
    if isinstance(items, WordsFirstTexts):
        return pa.array([parts[WORDS] for parts in shown], pa.string())
    read = np.split(ended.parts, offsets_of(ended.counts)[1:-1])
    texts = [" ".join(parts[part] for part in sorted(own)) for parts, own in zip(shown, read, strict=False)]
    return pa.array(texts, pa.string())


def rows_in_a_chunk(model: Fitted) -> int:
    """Returns the most rows in a chunk, which are fewer for a model with many classes or a text encoder."""
    most = BATCH_PROBABILITIES // len(model.target.prior)
    return min(most, _EMBEDDED_ROWS) if isinstance(model.task, EncodedTextTask) else most


def _write_answers(
    spender: Spender[Any], folder: Path, account: BatchAccount, shard: int, chunks: Iterator[Chunk]
) -> _Watched:
    """Answers and writes one shard, on a worker."""
    total = _Watched()

    def tables() -> Iterator[pa.Table]:
        for answers, seen in spender.settle(map(spender.attempt, chunks), account):
            total.absorb(seen)
            yield answers

    write_shard(folder, shard, tables())
    return total
