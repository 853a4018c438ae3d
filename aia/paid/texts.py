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
from aia.data.columns.cells import flat, to_text
from aia.data.sources import Source, open_sources
from aia.options.labelling import AskingOptions
from aia.runtime.atomic import write_errors
from aia.runtime.progress import log, stage
from aia.tasks.base import Prepared
from aia.tasks.reader import Chunk, Reader, skip_log
from aia.tasks.text.fast_splitter import FastSplitter
from aia.tasks.text.pricing import Pricing
from aia.tasks.text.task import TextTask, text_columns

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

    column: str
    digests: NDArray[np.bytes_]
    # For each text: how many rows hold it, and its size and start in `file`.
    copies: Ints
    sizes: Ints
    starts: Ints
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
        self.file.seek(self.starts[number])
        return self.file.read(self.sizes[number]).decode()

    def take(self, numbers: Ints) -> pa.Array:
        return pa.array(map(self.__getitem__, numbers.tolist()), pa.string(), size=len(numbers))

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


class _WholeTexts(TextTask):
    """A text task that neither splits nor cleans, since the paid model gets each text as it is in the file."""

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        texts = to_text(columns[0]).fill_null("")
        empty = pc.equal(pc.utf8_trim_whitespace(texts), "").to_numpy(zero_copy_only=False)
        return Prepared(pa.table({"text": texts}), {"empty text": empty})


@contextmanager
def read_texts(data: Any, options: AskingOptions, folder: Path, kept: KeptColumns) -> Iterator[Texts]:
    """Reads the data into files in `folder`, and finds its distinct texts."""
    digests, sizes, count = [], [], 0
    row_files: list[Path] = []
    with (folder / "texts").open("w+b") as file:
        with open_sources(data, options, plain_text=True) as sources, stage("Reading") as advance:
            [column] = text_columns(sources[0], options["text"])
            task = _WholeTexts(column, FastSplitter(), Pricing("parts"))
            reader = Reader(task, skip_log(options, default=None), options, extra=kept(sources[0]))
            chunks = reader.chunks(sources)
            log.info(f'Reading {sources[0].name} as {sources[0].format}: texts in "{column}".')
            for chunk in chunks:
                encoded = chunk.prepared["text"].cast(pa.binary()).to_pylist()
                digests.append(np.array(list(map(digest, encoded)), f"S{_DIGEST_DIGITS}"))
                sizes.append(np.array(list(map(len, encoded)), np.int64))
                row_files.append(folder / f"rows-{len(row_files)}.arrow")
                with write_errors(folder):
                    file.writelines(encoded)
                    _write_rows(row_files[-1], chunk, count)
                count += len(encoded)
                advance(len(chunk.records))
            if not count:
                raise reader.nothing_usable(sources)
        distinct, firsts, numbers, copies = np.unique(
            np.concatenate(digests), return_index=True, return_inverse=True, return_counts=True
        )
        all_sizes = np.concatenate(sizes)
        del digests, sizes
        starts, is_first = offsets_of(all_sizes)[firsts], firsts[numbers] == np.arange(count)
        yield Texts(column, distinct, copies, all_sizes[firsts], starts, file, numbers, is_first, row_files)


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
