"""JSON that is not one object per line: an array, one inside an object, or indented objects in a row."""

import json
import re
from collections.abc import Iterator
from typing import Any

from aia.core.errors import AiaError
from aia.data.formats.base import Batch, Keyed, Row, Source
from aia.data.formats.json_lines import DECODER, as_row
from aia.data.limits import BATCH_BYTES, BATCH_ROWS, MAX_RECORD_BYTES, SAMPLE_BYTES
from aia.data.names import is_text_name
from aia.data.text import Text

_SPACE = re.compile(r"\s*")


class JsonArray(Keyed):
    format = "json"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        head = text.head().strip()
        if re.match(r'\[\s*(\{\s*["}]|"[^"\n]*"\s*[,\]]\s*("|$)|\]$)', head) or (
            head.startswith("[") and text.blob.suffix == ".json"
        ):
            return cls(text, None)
        indented = re.match(r'\{[ \t]*\n\s*"|\{\s*"[^\n]*[\[{,][ \t]*\n[ \t]', head)
        if not indented and ("\n" in head or not head.startswith('{"')):
            return None
        key = _wrapper_key(_Cursor(text, peek=True))
        return cls(text, key) if indented or key is not None else None

    def __init__(self, text: Text, key: str | None) -> None:
        self._text = text
        self._key = key
        super().__init__(text, next(self._groups(peek=True), []))
        if key is not None:
            self.notes.append(f'Reading the list "{key}" of {self.name}.')

    def batches(self, columns: list[str], peek: bool) -> Iterator[Batch]:
        for rows in self._groups(peek):
            yield Batch.of_rows(rows, columns)

    def _groups(self, peek: bool) -> Iterator[list[tuple[int, Row]]]:
        cursor = _Cursor(self._text, peek)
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

    def _values(self, cursor: "_Cursor") -> Iterator[tuple[int, Any]]:
        while cursor.next_char():
            if self._key is not None:
                for key in cursor.keys():  # noqa: SIM118
                    if key == self._key:
                        yield from cursor.items()
                    elif _starts_records(cursor):
                        raise AiaError(
                            f'{self.name} holds several lists of records ("{self._key}", "{key}"). '
                            "Save the one to read in a file of its own."
                        )
                    else:
                        cursor.value()
            elif cursor.next_char() == "[":
                yield from cursor.items()
            else:
                yield cursor.line, cursor.value()


class _Cursor:
    """Walks through JSON a value at a time, holding only a part of the file."""

    def __init__(self, text: Text, peek: bool) -> None:
        self._text = text
        self._chunks = text.chunks(peek)
        self._buffer = ""
        self._at = 0
        self.line = 1
        self.passed = 0

    def next_char(self) -> str:
        """The next character that is not a space; empty at the end."""
        while True:
            self._move(_SPACE.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def looking_at(self, pattern: str) -> bool:
        self.next_char()
        if len(self._buffer) - self._at < 1000:
            self._fill()
        return re.compile(pattern).match(self._buffer, self._at) is not None

    def value(self) -> Any:
        self.next_char()
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos < 16
                if cut_short and self._fill():
                    continue
                self._move(error.pos)
                raise self._invalid("it ends too early" if cut_short else error.msg) from error
            except (RecursionError, ValueError) as error:
                raise self._invalid("a value is nested too deeply or is too long") from error
            if end < len(self._buffer) or not self._fill():  # a number may go on
                self._move(end)
                return value

    def items(self) -> Iterator[tuple[int, Any]]:
        """The elements of the array that starts here, with their lines."""
        for _ in self._members("[", "]"):
            yield self.line, self.value()

    def keys(self) -> Iterator[str]:
        """The keys of the object that starts here. The caller takes each value."""
        for _ in self._members("{", "}"):
            key = str(self.value())
            self._take(":")
            yield key

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.next_char() != closing:
            yield
            if self.next_char() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, char: str) -> None:
        if (found := self.next_char()) != char:
            raise self._invalid(f"expected {char}" if found else "it ends too early")
        self._move(self._at + 1)

    def _move(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self.passed += to - self._at
        self._at = to

    def _fill(self) -> bool:
        if len(self._buffer) - self._at > MAX_RECORD_BYTES:
            raise self._text.too_long(self.line)
        chunk = next(self._chunks, None)
        if chunk is not None:
            self._buffer, self._at = self._buffer[self._at :] + chunk.decode(), 0
        return chunk is not None

    def _invalid(self, why: str) -> AiaError:
        return AiaError(
            f"{self._text.name}, line {self.line}: invalid JSON ({why}). Fix it, or export it again."
        )


def _starts_records(cursor: _Cursor) -> bool:
    return cursor.looking_at(r"\[\s*\{")


def _wrapper_key(cursor: _Cursor) -> str | None:
    """The key under which an object holds the records, unless the object is itself a record."""
    try:
        for key in cursor.keys():  # noqa: SIM118
            if _starts_records(cursor):
                return key
            if isinstance(cursor.value(), str) and is_text_name(key):
                break
    except AiaError:  # reading will say what is wrong
        pass
    return None
