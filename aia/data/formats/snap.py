"""The SNAP review files: blocks of `review/score: 5.0` lines."""

import re
from collections.abc import Iterator
from itertools import islice

from aia.data.files.text import Text
from aia.data.formats.base import Keyed, Row, RowBatch, Source, in_batches
from aia.data.limits import MAX_RECORD_BYTES, SAMPLE_ROWS

_FIELD = re.compile(r"((?:product|review|beer|wine|user)/\w+): ?(.*)")
# A review takes the memory of this many short cells.
_CELLS_A_RECORD = 250


class Snap(Keyed):
    format = "snap"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        lines = [line for line in text.head().split("\n", 20)[:20] if line.strip()]
        fields = sum(bool(_FIELD.match(line)) for line in lines)
        return cls(text) if fields > (0 if text.format_stated else len(lines) / 2) else None

    def __init__(self, text: Text) -> None:
        self._text = text
        super().__init__(text, list(islice(self._rows(peek=True), SAMPLE_ROWS)))

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        return in_batches(self._rows(peek), columns, _CELLS_A_RECORD, peek)

    def _rows(self, peek: bool) -> Iterator[tuple[int, Row]]:
        """A record ends where a field comes again, or at a blank line before the file's first field."""
        fields: dict[str, list[str]] = {}
        value: list[str] = []
        opening, start, size, after_blank = None, 0, 0, False
        for block in self._text.blocks(peek):
            for number, line in enumerate(block.lines(), block.first_line):
                if field := _FIELD.match(line):
                    key = field[1]
                    opening = opening or key
                    if fields and (key in fields or (after_blank and key == opening)):
                        yield start, _joined(fields)
                        fields = {}
                    if not fields:
                        start, size = number, 0
                    value = fields[key] = [field[2]]
                else:  # the published files have line breaks inside names
                    value.append(line)
                after_blank = not line.strip()
                size += len(line) + 1
                if size > MAX_RECORD_BYTES:
                    raise self._text.too_long(start)
        if fields:
            yield start, _joined(fields)


def _joined(fields: dict[str, list[str]]) -> Row:
    return {key: "\n".join(lines).strip() for key, lines in fields.items()}
