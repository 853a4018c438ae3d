"""The data, read once and kept on disk: its rows, and its distinct texts."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aia.core.arrays import Ints, offsets_of
from aia.core.quoting import brief, listing
from aia.core.wording import option
from aia.data.columns.cells import flat
from aia.data.columns.inference import match_column, resolve_column
from aia.data.sources import Source, open_sources
from aia.options.declaration import Columns, listed
from aia.options.labelling import AskingOptions
from aia.paid.sent_columns import SentColumns, as_written
from aia.runtime.atomic import write_errors
from aia.runtime.progress import log, stage
from aia.tasks.base import Prepared
from aia.tasks.reader import Chunk, Reader, skip_log
from aia.tasks.text.fast_splitter import FastSplitter
from aia.tasks.text.pricing import Pricing
from aia.tasks.text.task import TextTask

_DIGEST_DIGITS = 32
# In a stored table of rows: the row's place among those that have a text, or -1.
_PLACE = "place"

# Given the first source, it lists the further columns to read, each with the option that asks for it.
KeptColumns = Callable[[Source], Sequence[tuple[str | int, str]]]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_DIGITS]


@dataclass(frozen=True)
class Texts:
    """The distinct texts. They are numbered in the order of their digests, so any range is a random sample."""

    sent: SentColumns
    digests: NDArray[np.bytes_]
    # For each text: how many rows hold it, the bytes that it adds to a prompt, and its start and end in `file`.
    copies: Ints
    sizes: Ints
    starts: Ints
    ends: Ints
    file: BinaryIO
    # For each row that has a text: its number, and whether the row is the first with it.
    numbers: Ints
    is_first: NDArray[np.bool_]
    row_files: list[Path]

    @cached_property
    def rows_digest(self) -> str:
        """A hash of the texts and of how often each occurs. It does not depend on their order or their file."""
        return digest(self.digests.tobytes() + self.copies.astype("<i8").tobytes())

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, number: int) -> str:
        return self.sent.text(self._stored(number))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.sent.names

    def take(self, numbers: Ints) -> pa.Array:
        """Returns some texts. One of several columns has them all, with blank lines between."""
        return pa.array(map(self.__getitem__, numbers.tolist()), pa.string(), size=len(numbers))

    def table(self, numbers: Ints) -> pa.Table:
        """Returns some texts' cells, in their columns."""
        rows = [self.sent.cells(self._stored(number)) for number in numbers.tolist()]
        return pa.table(
            {name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate(self.columns)}
        )

    def number_of(self, text_digest: str) -> int | None:
        wanted = text_digest.encode()
        number = int(self.digests.searchsorted(wanted))
        return number if number < len(self) and self.digests[number] == wanted else None

    def rows(self) -> Iterator[tuple[pa.Table, Ints]]:
        """Yields the rows' `source`, `row`, `skipped` and any `kept`, with each row's place in `numbers`, or -1."""
        for path in self.row_files:
            with pa.OSFile(str(path)) as file:
                table = pa.ipc.open_file(file).read_all()
            yield table.drop_columns(_PLACE), table[_PLACE].to_numpy()

    def _stored(self, number: int) -> bytes:
        self.file.seek(self.starts[number])
        return self.file.read(self.ends[number] - self.starts[number])


@dataclass(frozen=True, kw_only=True)
class _WholeTexts(TextTask):
    """A text task that neither splits nor cleans, since the paid model gets each cell as it is in the file."""

    sent: SentColumns

    def locate(self, source: Source, text: Columns) -> list[str]:
        if len(self.sent.names) == 1 and self.sent.text_uses and not self.sent.placeholders:
            return super().locate(source, text)
        columns = [resolve_column(source, name, option("text")) for name in listed(text)]
        for name in self.sent.names[len(columns) :]:
            if not (column := match_column(source, name, ignored_too=True)):
                raise source.error(
                    f'has no column "{brief(name)}". Its columns are: {listing(source.columns)}.'
                )
            columns.append(column)
        return columns

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        cells = list(map(as_written, columns))
        if source.missing:  # the reader has put this word in place of those of --missing
            cells = [pc.if_else(pc.equal(own, "NaN"), "", own) for own in cells]
        return Prepared(pa.table(cells, self.sent.names), {"empty text": self.sent.are_empty(cells)})


@contextmanager
def read_texts(
    data: Any, options: AskingOptions, folder: Path, find: Callable[[Source], SentColumns], kept: KeptColumns
) -> Iterator[Texts]:
    """Reads the data into files in `folder`, and finds its distinct texts. `find` is given the first source."""
    digests, sizes, lengths, count = [], [], [], 0
    row_files: list[Path] = []
    with (folder / "texts").open("w+b") as file:
        with open_sources(data, options, plain_text=True) as sources, stage("Reading") as advance:
            sent = find(sources[0])
            task = _WholeTexts(sent.names[-1], FastSplitter(), Pricing("parts"), sent.names[:-1], sent=sent)
            reader = Reader(task, skip_log(options, default=None), options, extra=kept(sources[0]))
            chunks = reader.chunks(sources)
            shown = ", ".join(f'"{name}"' for name in sent.names)
            log.info(f"Reading {sources[0].name} as {sources[0].format}: texts in {shown}.")
            for chunk in chunks:
                stored = sent.stored(chunk.prepared)
                digests.append(np.array([digest(sent.key + own) for own in stored], f"S{_DIGEST_DIGITS}"))
                sizes.append(sent.sizes(chunk.prepared))
                lengths.append(np.array(list(map(len, stored)), np.int64))
                row_files.append(folder / f"rows-{len(row_files)}.arrow")
                with write_errors(folder):
                    file.writelines(stored)
                    _write_rows(row_files[-1], chunk, count)
                count += len(stored)
                advance(len(chunk.records))
            if not count:
                raise reader.nothing_usable(sources)
        distinct, firsts, numbers, copies = np.unique(
            np.concatenate(digests), return_index=True, return_inverse=True, return_counts=True
        )
        offsets, is_first = offsets_of(np.concatenate(lengths)), firsts[numbers] == np.arange(count)
        own_sizes, starts, ends = np.concatenate(sizes)[firsts], offsets[firsts], offsets[firsts + 1]
        del digests, sizes, lengths, offsets
        yield Texts(sent, distinct, copies, own_sizes, starts, ends, file, numbers, is_first, row_files)


def _write_rows(path: Path, chunk: Chunk, first_place: int) -> None:
    count = len(chunk.records)
    places = np.full(count, -1)
    places[chunk.used] = first_place + np.arange(len(chunk.used))
    columns = {
        "source": chunk.records.sources(),
        "row": chunk.records.rows(),
        "skipped": pa.array(chunk.reasons or [None] * count, pa.string()),
        _PLACE: places,
    }
    if chunk.extra:
        columns["kept"] = pa.StructArray.from_arrays(list(map(flat, chunk.extra.values())), list(chunk.extra))
    table = pa.table(columns)
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table)
