"""What every format provides."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Ints
from aia.core.errors import AiaError
from aia.core.messages import listing
from aia.data.columns.cells import strings
from aia.data.files import links
from aia.data.files.text import Text
from aia.data.limits import BATCH_BYTES, BATCH_ROWS, MAX_COLUMNS, MB, SAMPLE_BYTES, SAMPLE_ROWS
from aia.data.records import Records

# How far a quick search for a key goes. What is searched of a pipe stays in memory, to be read again.
_SEARCH_BYTES = 64 * MB

Row = Mapping[Any, Any] | str
"""A record's values by column, or why it is broken."""


@dataclass(frozen=True)
class RowBatch:
    """Rows as a format yields them, in any number. The fields are those of `Records`."""

    table: pa.Table
    lines: Ints
    broken: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, rows: Sequence[tuple[int, Row]], columns: Sequence[str]) -> "RowBatch":
        """From pairs of a line number and a row."""
        values = [{} if isinstance(row, str) else row for _, row in rows]
        return cls(
            pa.table({name: strings([row.get(name) for row in values]) for name in columns}),
            np.array([line for line, _ in rows], np.int64),
            {position: row for position, (_, row) in enumerate(rows) if isinstance(row, str)},
        )


class Source(ABC):
    """One file, member of an archive, folder of documents or table in memory. It holds no file open."""

    format: str
    has_header = True
    decimal_comma = False
    open_ended = False
    """Whether later rows may bring columns that the first ones lack."""
    tags: Sequence[str] = ()
    """Columns of 1 and 0 that say, between them, which classes a row shows."""
    batch_rows = BATCH_ROWS
    """The most that `read` gives at once. A reader whose rows swell, as paths do into images, lowers it."""

    def __init__(self, name: str, columns: list[str], notes: list[str] | None = None) -> None:
        if len(columns) > MAX_COLUMNS:
            raise AiaError(f"{name} has {len(columns):,} columns, above the limit of {MAX_COLUMNS:,}.")
        self.name = name
        self.columns = columns
        self.notes = [] if notes is None else notes
        """Things to announce. Reading adds one if it meets a new encoding late in the file."""
        self.follow = links.on_disk(Path())

    @abstractmethod
    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        """The rows. With `peek` only the first are wanted, and a pipe must not be used up."""

    def has_later(self, name: str, *, thorough: bool) -> bool:
        """Whether a column that the first rows lack comes further down: anywhere if `thorough`, else soon."""
        return False

    def sample(self) -> pa.Table:
        """The first rows, with all columns."""
        tables = []
        for batch in self.batches(self.columns, peek=True):
            tables.append(batch.table)
            if sum(map(len, tables)) >= SAMPLE_ROWS // 10:
                break
        return (pa.concat_tables(tables) if tables else RowBatch.of_rows([], self.columns).table)[
            :SAMPLE_ROWS
        ]

    def read(self, columns: Sequence[str]) -> Iterator[Records]:
        """Every row, in order, with just these columns."""
        wanted = list(dict.fromkeys(columns))
        if not self.open_ended and (absent := set(wanted).difference(self.columns)):
            raise AiaError(
                f'{self.name} has no column "{min(absent)}". Its columns are: {listing(self.columns)}.'
            )
        row, sound = 0, True
        for batch in self.batches(wanted or self.columns[:1], peek=False):
            table, rows = batch.table.select(wanted), len(batch.lines)
            pieces = max(math.ceil(rows / self.batch_rows), math.ceil(table.nbytes / BATCH_BYTES), 1)
            cuts = {rows * piece // pieces for piece in range(pieces + 1)}
            if sound and batch.broken:  # so that --strict meets any earlier empty row first
                cuts.add(min(batch.broken))
                sound = False
            for start, end in pairwise(sorted(cuts)):
                broken = {at - start: why for at, why in batch.broken.items() if start <= at < end}
                yield Records(self.name, row + start, table[start:end], batch.lines[start:end], broken)
            row += rows


class Keyed(Source):
    """A text format whose records name their own fields, so that a new one can appear anywhere."""

    open_ended = True

    def __init__(self, text: Text, first_rows: Sequence[tuple[int, Row]]) -> None:
        keys = (key for _, row in first_rows if not isinstance(row, str) for key in row)
        super().__init__(text.name, [key for key in dict.fromkeys(keys) if isinstance(key, str)], text.notes)
        self._text = text

    def has_later(self, name: str, *, thorough: bool) -> bool:
        """Searches the bytes for the key, far faster than parsing. Of a pipe it searches the start."""
        spellings = {name, json.dumps(name)[1:-1]}
        forms = ('"{}":', '"{}" :', "'{}':", "\n{}:")
        keys = [form.format(spelling).encode(errors="replace") for form in forms for spelling in spellings]
        chunks = self._text.chunks(peek=True)
        if not thorough or self._text.raw_file.stored_size is None:
            chunks = islice(chunks, _SEARCH_BYTES // SAMPLE_BYTES)
        return any(key in chunk for chunk in chunks for key in keys)
