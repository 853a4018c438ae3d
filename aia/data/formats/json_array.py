"""JSON that is not one object per line: an array, one inside an object, or indented objects in a row."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from aia.core.errors import AiaError
from aia.core.messages import brief, listing
from aia.data.columns.names import TEXT_NAMES, fold
from aia.data.files.text import Text
from aia.data.formats.base import Keyed, Row, RowBatch, Source
from aia.data.formats.json_cursor import DECODER, Cursor
from aia.data.formats.json_lines import as_row
from aia.data.limits import BATCH_BYTES, BATCH_ROWS, SAMPLE_BYTES


class JsonArray(Keyed):
    format = "json"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        head = text.head().strip()
        if re.match(r'\[\s*(\{\s*["}]|"[^"\n]*"\s*[,\]]\s*("|$)|\]$)', head) or (
            head.startswith("[") and text.raw_file.suffix == ".json"
        ):
            return cls(text, None)
        indented = re.match(r'\{[ \t]*\n\s*"|\{\s*"[^\n]*[\[{,][ \t]*\n[ \t]', head)
        if not indented and ("\n" in head or not head.startswith('{"')):
            return None
        key = _wrapper_key(text)
        return cls(text, key) if indented or key is not None else None

    def __init__(self, text: Text, key: str | None) -> None:
        self._text = text
        self._key = key
        super().__init__(text, next(self._groups(peek=True), []))
        if key is not None:
            self.notes.append(f'Reading the list "{brief(key)}" of {self.name}.')

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for rows in self._groups(peek):
            yield RowBatch.of_rows(rows, columns)

    def _groups(self, peek: bool) -> Iterator[list[tuple[int, Row]]]:
        cursor = Cursor(self._text, peek)
        rows: list[tuple[int, Row]] = []
        start = 0
        for line, value in self._values(cursor):
            rows.append((line, {"text": value} if isinstance(value, str) else as_row(value)))
            if len(rows) == BATCH_ROWS or cursor.passed - start > (
                SAMPLE_BYTES if peek else BATCH_BYTES // 2
            ):
                yield rows
                rows, start = [], cursor.passed
        if rows:
            yield rows

    def _values(self, cursor: Cursor) -> Iterator[tuple[int, Any]]:
        while cursor.next_char():
            if self._key is not None:
                for key in cursor.fields():
                    if key == self._key:
                        yield from cursor.items()
                    elif _starts_records(cursor):
                        raise AiaError(
                            f"{self._text.name} holds several lists of records: {listing([self._key, key])}. "
                            "Save the one to read in a file of its own."
                        )
                    else:
                        cursor.value()
            elif cursor.next_char() == "[":
                yield from cursor.items()
            else:
                yield cursor.line, cursor.value()


def _starts_records(cursor: Cursor) -> bool:
    return cursor.looking_at(r"\[\s*\{")


def _wrapper_key(text: Text) -> str | None:
    """The key under which an object holds the records, unless the object is itself a record."""
    head = text.head().strip()
    with suppress(ValueError, RecursionError):  # a wrapper is usually longer than the head
        first, end = DECODER.raw_decode(head)
        if head[end:] or any(fold(key) in TEXT_NAMES[0] and isinstance(first[key], str) for key in first):
            return None
    cursor = Cursor(text, peek=True)
    with suppress(AiaError):  # reading will say what is wrong
        for key in cursor.fields():
            if _starts_records(cursor):
                return key
            cursor.value()
    return None
