"""How a line of a CSV file splits into cells."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aia.data.columns.cells import is_number
from aia.data.files.text import Block
from aia.data.limits import MAX_RECORD_BYTES
from aia.options.reading import DELIMITERS

# The separator of a file with one column, where a comma is text.
NO_DELIMITER = DELIMITERS["none"]
_CODE = re.compile(r"\S{1,40}")

Split = list[tuple[int, list[str] | str]]
"""For each record, its first line and its cells, or why it is broken."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: Literal["doubled", "backslash", "none"] = "doubled"
    """How a quote is written inside quotes; with "none", quotes are just text."""
    padded: bool = False
    """Whether spaces follow each delimiter."""
    quote: str = '"'
    keeps_empty_rows: bool = False
    """Whether a line of delimiters alone is a record."""

    def standard(self, block: Block) -> Block:
        """The block with backslash escapes rewritten as doubled quotes, and aligned columns closed up."""
        if self.quoting == "backslash":
            quote = self.quote.encode()
            escaped = rb"\\(\\|" + re.escape(quote) + b")"
            data = re.sub(escaped, lambda escape: 2 * quote if escape[1] == quote else b"\\", block.data)
            block = Block(data, block.first_line)
        if self.delimiter == " ":
            lines = (b" ".join(line.split()) for line in block.data.split(b"\n"))
            return Block(b"\n".join(lines), block.first_line)
        return block

    def split(self, block: Block, width: int | None, final: bool) -> tuple[Split, int]:
        """The records that are not blank, and how many lines were used.

        A quote still open at the end waits for the next block, unless this one is `final`. A stray
        quote spoils its own line only: reading starts again on the next.
        """
        if csv.field_size_limit() < 2 * MAX_RECORD_BYTES:
            csv.field_size_limit(2 * MAX_RECORD_BYTES)
        lines = block.lines()
        records: Split = []
        at = 0
        while at < len(lines):
            line, used = lines[at], 1
            cells: list[str] | str
            if self.quoting == "none" or self.quote not in line:
                cells = self._unquoted(line)
            else:
                quoted, used = self._quoted(lines, at)
                if quoted is None and at + used > len(lines) and not final:
                    break
                if quoted is None:
                    cells, used = self._with_stray_quote(line, width), 1
                elif used > 1 and self.are_rows(lines[at : at + used], width):
                    cells, used = self._quotes_as_text(line), 1
                else:
                    cells = quoted
            if not self.is_blank(line) or used > 1:
                records.append((block.first_line + at, cells))
            at += used
        return records, at

    def are_rows(self, lines: list[str], width: int | None) -> bool:
        """Whether the lines of one quoted record are really a row each, which two stray quotes have joined.

        Each must have the table's width. Texts seldom hold tabs, but they do hold commas, so there the lines must
        also have a column of ids or labels.
        """
        if width in (None, 1) or any(line.count(self.delimiter) + 1 != width for line in lines if line):
            return False
        if self.delimiter == "\t":
            return True
        if not all(lines) or (
            not self.padded and any(self.delimiter + " " in line for line in lines)
        ):  # as in prose
            return False
        cells = zip(*map(self._unquoted, lines), strict=True)
        columns = [column for column in cells if self.quote not in "".join(column)]
        if len(lines) > 2:
            return any(all(map(_CODE.fullmatch, column)) for column in columns)
        # Two lines prove little, and the 200 of 1,200 is no cell.
        has_thousands = re.search(r"\d,\d{3}\b", "\n".join(lines))
        return not has_thousands and any(all(map(is_number, column)) for column in columns)

    def is_blank(self, line: str) -> bool:
        """Whether a line is a spreadsheet's empty row. A lone `""` is not: it is an empty text."""
        if not line or line[0].isalnum():
            return not line
        cells = line.split(self.delimiter)
        if self.keeps_empty_rows and len(cells) > 1:
            return False
        return all(cell.strip() in ("", 2 * self.quote) for cell in cells) and cells != [2 * self.quote]

    def spellings(self, cells: Sequence[str]) -> list[bytes]:
        """A row as it is written with the fewest quotes, and with the most."""
        quoted = [self.quote + cell.replace(self.quote, 2 * self.quote) + self.quote for cell in cells]
        special = {self.delimiter, self.quote, "\n"}
        minimal = [
            full if special.intersection(cell) else cell for cell, full in zip(cells, quoted, strict=True)
        ]
        return [self.delimiter.join(row).encode() for row in (minimal, quoted)]

    def _unquoted(self, line: str) -> list[str]:
        cells = line.split(self.delimiter)
        return [cell.lstrip(" ") for cell in cells] if self.padded else cells

    def _quoted(self, lines: list[str], start: int) -> tuple[list[str] | None, int]:
        """A record's cells, if its quotes are in order, and the lines read: one too many if they ran out."""
        feed = (lines[at] + "\n" for at in range(start, len(lines)))
        reader = csv.reader(
            feed, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=self.padded, strict=True
        )
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            return None, reader.line_num + ("end of data" in str(error))

    def _with_stray_quote(self, line: str, width: int | None) -> list[str] | str:
        """The line with its quotes as text, where that is sure to be right: `"Dune" is great,5`."""
        cells = self._unquoted(line)
        paired = self.delimiter == "\t" or all(cell.count(self.quote) % 2 == 0 for cell in cells)
        if not paired or width not in (None, len(cells)):
            return "unbalanced quotes"
        return self._quotes_as_text(line)

    def _quotes_as_text(self, line: str) -> list[str]:
        """The cells of a line, in which only the quotes around a whole cell are taken off."""
        cells, mark = self._unquoted(line), re.escape(self.quote)
        whole = (re.fullmatch(f"{mark}((?:[^{mark}]|{mark}{mark})*){mark} *", cell) for cell in cells)
        return [
            match[1].replace(2 * self.quote, self.quote) if match else cell
            for match, cell in zip(whole, cells, strict=True)
        ]
