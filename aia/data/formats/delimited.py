"""CSV and TSV. Arrow reads the blocks that are plainly well formed, and Python's csv module reads the others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Ints
from aia.core.errors import AiaError
from aia.core.quoting import brief
from aia.data.columns.numbers import uses_decimal_comma
from aia.data.files.text import Block, Text
from aia.data.formats.base import Row, RowBatch, Source, TextSource
from aia.data.formats.dialect import DialectGuess, seems_single_quoted, sniff
from aia.data.formats.header import UNITS, title_note
from aia.data.limits import MAX_RECORD_BYTES, TINY_BLOCK_BYTES
from aia.options.reading import DELIMITERS, SourceOptions

# Arrow has a cost for each column of a block, which must be spread over enough rows.
_BYTES_OF_A_COLUMN = 200
# Its reader also takes 8 KB for each.
_MANY_COLUMNS = 2_000


class Delimited(TextSource):
    is_sheet = True

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        block = text.first_block(skip := text.options.get("skip_lines") or 0)
        if skip and not block.data.strip():
            raise AiaError.of("{} has nothing after line {:,}. Lower {--skip-lines}.", text.name, skip)
        guess = sniff(block, text.raw_file.suffix, text.options)
        return None if guess is None else cls(text, guess)

    def __init__(self, text: Text, guess: DialectGuess) -> None:
        header = guess.header
        super().__init__(text, header.columns)
        self._record_duplicates(header.names)
        if header.survey:
            self.notes.append(header.survey.note(self.name))
        self.format = "tsv" if guess.dialect.delimiter == "\t" else "csv"
        self.has_header = header.row is not None
        self.decimal_comma = uses_decimal_comma(cell for row in guess.body for cell in row[:50])
        if header.titles:
            self.notes.append(title_note(self.name, guess.rows[: header.titles]))
        if header.width == 1 and self.has_header and not header.familiar and not text.options.get("header"):
            taken = f'Taking the first line of {self.name}, "{brief(self.stored[0])}", as a header.'
            self.note(taken, "If it is a row, give {--no-header}.")
        if text.options.get("quote") is None and seems_single_quoted(guess):
            advice = 'To read them as quotes, give {--quote "\'"}.'
            self.note(
                f"Cells of {self.name} seem to be in single quotes, which are read as part of the value.",
                advice,
            )
        self._dialect = guess.dialect
        self._positions = {name: at for at, name in enumerate(self.stored)}
        self._names, self._units = header.row, header.units
        further = guess.rows[header.titles + 1 : header.first_data_row]
        self._header_rows = [self._names, *(row[: header.width] for row in further)] if self._names else []
        self._first_line = guess.first_line

    def reading(self) -> SourceOptions:
        dialect = self._dialect
        words = {mark: word for word, mark in reversed(DELIMITERS.items())}
        return super().reading() | {
            "delimiter": words.get(dialect.delimiter, dialect.delimiter),
            "quote": "none" if dialect.quoting == "none" else dialect.quote,
            "header": self.has_header,
            "skip_lines": self._first_line - 1 or None,
        }

    def keep_empty_rows(self) -> None:
        self._dialect = replace(self._dialect, keeps_empty_rows=True)

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        rest = Block(b"", self._first_line)
        header_due = self.has_header
        for block in _joined(self._text.blocks(peek), _BYTES_OF_A_COLUMN * len(self.stored)):
            block = self._dialect.standard(block.after(self._first_line - block.first_line))
            if rest.data:
                block = Block(rest.data + block.data, rest.first_line)
            more_due = header_due and (self._units or self._header_rows[1:])
            if header_due and block.data:
                lines = 1 + "".join(self._names or ()).count("\n")
                block, header_due = block.after(lines), False
            # A quote that stays open for longer than any record is a stray one.
            final = len(rest.data) > MAX_RECORD_BYTES
            is_tiny = len(block.data) < TINY_BLOCK_BYTES
            clean = None if final or more_due or is_tiny else self._read_with_arrow(block, columns)
            batch, used = clean or self._read_with_python(block, columns, final)
            rest = block.after(used)
            yield self._with_escapes_read(batch, block)
        if rest.data:
            yield self._with_escapes_read(self._read_with_python(rest, columns, final=True)[0], rest)

    def _with_escapes_read(self, batch: RowBatch, block: Block) -> RowBatch:
        """Unescapes line breaks and quotes in a file without a header, as the corpora of Zhang, Zhao and LeCun need."""
        if self.has_header or b"\\" not in block.data:
            return batch
        columns = [_with_line_breaks(column) for column in batch.table.columns]
        return replace(batch, table=pa.table(columns, names=batch.table.column_names))

    def _read_with_python(self, block: Block, columns: list[str], final: bool) -> tuple[RowBatch, int]:
        width = len(self.stored)
        records, used = self._dialect.split(block, width, final)
        rows: list[tuple[int, Row]] = []
        for line, cells in records:
            if isinstance(cells, str):
                rows.append((line, cells))
            elif len(cells) < width or "".join(cells[width:]).strip():
                rows.append((line, f"too {'few' if len(cells) < width else 'many'} fields"))
            elif cells[:width] == self._units:
                rows.append((line, UNITS))
            elif width == 1 or cells[:width] not in self._header_rows:  # joined files repeat it
                rows.append((line, {name: cells[self._positions[name]] for name in columns}))
        return RowBatch.of_rows(rows, columns), used

    def _read_with_arrow(self, block: Block, columns: list[str]) -> tuple[RowBatch, int] | None:
        """Returns a block's whole records and how many lines they take, or None if Arrow might misread them."""
        from pyarrow import csv

        dialect = self._dialect
        last_lines = None if dialect.padded else self._record_ends(block)
        if last_lines is None or not len(last_lines):
            return None
        first_lines = np.append(0, last_lines[:-1] + 1)
        starts, ends = block.starts[first_lines], block.ends[last_lines]
        filled = ends > starts
        lines = block.first_line + first_lines[filled]
        if self._has_filler(block, starts[filled], ends[filled]):
            return None
        if len(columns) > _MANY_COLUMNS and dialect.quote.encode() not in block.data:
            wide = self._split_unquoted(block.strings().filter(filled), columns)
            return None if wide is None else (RowBatch(wide, lines), len(filled))
        quote = dialect.quoting != "none" and dialect.quote
        types = dict.fromkeys(columns, pa.string())
        try:
            table = csv.read_csv(
                pa.BufferReader(pa.py_buffer(block.data)[: ends[-1] + 1]),
                csv.ReadOptions(use_threads=False, block_size=len(block.data) + 1, column_names=self.stored),
                csv.ParseOptions(delimiter=dialect.delimiter, quote_char=quote, newlines_in_values=True),
                csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=columns),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != filled.sum() or self._has_joined_rows(block, first_lines, last_lines):
            return None
        return RowBatch(table, lines), int(last_lines[-1]) + 1

    def _has_joined_rows(self, block: Block, first_lines: Ints, last_lines: Ints) -> bool:
        """Returns whether stray quotes have made one record of several rows."""
        several, width, mark = last_lines > first_lines, len(self.stored), self._dialect.delimiter
        if width == 1 or not several.any():
            return False
        spans = np.column_stack([first_lines[several], last_lines[several]])
        lines = block.lines_with_ends()
        # Few records have a row's delimiters, and none of prose, in both their first and their last line.
        for end in (0, 1):
            probes = lines.take(spans[:, end])
            fits = pc.count_substring(probes, mark).to_numpy() == width - 1
            if mark != "\t":
                fits[fits] = pc.count_substring(probes.filter(fits), mark + " ").to_numpy() == 0
            spans = spans[fits]
        bounds = zip(block.starts[spans[:, 0]], block.ends[spans[:, 1]], strict=True)
        records = (block.data[start:end] for start, end in bounds)
        return any(self._dialect.are_rows(record.decode().split("\n"), width) for record in records)

    def _split_unquoted(self, lines: pa.Array, columns: list[str]) -> pa.Table | None:
        """Splits very wide lines into columns that are slices of one array. Returns None if a width is wrong."""
        rows, width = pc.split_pattern(lines, self._dialect.delimiter), len(self.stored)
        if (pc.list_value_length(rows).to_numpy() != width).any():
            return None
        places = np.add.outer([self._positions[name] for name in columns], width * np.arange(len(rows)))
        cells = rows.flatten().take(places.ravel())
        return pa.table([cells.slice(at * len(rows), len(rows)) for at in range(len(columns))], names=columns)

    def _record_ends(self, block: Block) -> Ints | None:
        """Returns the lines on which a record ends, or None if a quote or a carriage return is out of place."""
        quoted = self._dialect.quoting != "none" and self._dialect.quote.encode() in block.data
        quotes = np.flatnonzero(block.codes == ord(self._dialect.quote)) if quoted else np.empty(0, np.int64)
        # Before the first byte, index -1 finds the block's last line feed.
        neighbours = block.codes[np.append(quotes[0::2] - 1, quotes[1::2] + 1)]
        allowed = ord(self._dialect.delimiter), ord(self._dialect.quote), ord("\n")
        returns = np.flatnonzero(block.codes == ord("\r")) if b"\r" in block.data else quotes[:0]
        if not np.isin(neighbours, allowed).all() or (quotes.searchsorted(returns) % 2 == 0).any():
            return None
        return np.flatnonzero(quotes.searchsorted(block.ends) % 2 == 0)

    def _has_filler(self, block: Block, starts: Ints, ends: Ints) -> bool:
        """Returns whether any record is blank or repeats the header. Cheap tests on the bytes rule out most records."""
        fills = np.ones(256, bool)
        fills[ord("!") : 128] = False
        fills[[ord(self._dialect.delimiter), ord(self._dialect.quote)]] = True
        suspects = fills[block.codes[[starts, starts + 1, ends - 1]]].all(axis=0)
        headers = [own for row in self._header_rows if row[1:] for own in self._dialect.spellings(row)]
        suspects |= np.isin(ends - starts, [len(header) for header in headers])
        records = (block.data[start:end] for start, end in zip(starts[suspects], ends[suspects], strict=True))
        return any(record in headers or self._dialect.is_blank(record.decode()) for record in records)


def _joined(blocks: Iterator[Block], least_bytes: int) -> Iterator[Block]:
    for block in blocks:
        pieces, size = [block.data], len(block.data)
        while size < least_bytes and (following := next(blocks, None)):
            pieces.append(following.data)
            size += len(following.data)
        yield Block(b"".join(pieces), block.first_line) if pieces[1:] else block


def _with_line_breaks(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not any(b"\\" in (chunk.buffers()[2] or pa.py_buffer(b"")).to_pybytes() for chunk in column.chunks):
        return column
    # A cell without a space is a path or a code rather than prose.
    prose = pc.match_substring(column, " ")
    unescaped = pc.replace_substring(pc.replace_substring(column, "\\n", "\n"), '\\"', '"')
    return pc.if_else(prose, unescaped, column)
