"""JSON that is not one object a line: arrays of records, wrapped arrays, and the tables that pandas writes."""

import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from aia.core.errors import AiaError
from aia.core.quoting import brief, listing
from aia.data.columns.names import TEXT_NAMES, name_key
from aia.data.files.text import Text
from aia.data.formats.base import KeyedSource, Row, RowBatch, Source
from aia.data.formats.exports import label_studio_answers
from aia.data.formats.json_lines import DECODER, as_row
from aia.data.limits import BATCH_BYTES, BATCH_ROWS, MAX_RECORD_BYTES, SAMPLE_BYTES
from aia.options.reading import SourceOptions

_LOOK_AHEAD = 1000
_NOT_SPACE = re.compile(r"\S")

_TABLE_START = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*(\{|\[\s*[^\s{])')
_MOST_WRAPPERS = 4
_MANY_RECORDS = 1000


class Cursor:
    """Walks through JSON a value at a time, holding only a part of the file."""

    def __init__(self, text: Text, peek: bool) -> None:
        self._text = text
        self._chunks = text.chunks(peek)
        self._buffer = ""
        self._at = 0
        self.line = 1
        self.passed = 0

    def next_char(self) -> str:
        """Skips spaces and returns the next character, or an empty string at the end."""
        while True:
            found = _NOT_SPACE.search(self._buffer, self._at)
            self._move(found.start() if found else len(self._buffer))
            if found or not self._fill():
                return found[0] if found else ""

    def looking_at(self, pattern: str) -> bool:
        self.next_char()
        while len(self._buffer) - self._at < _LOOK_AHEAD and self._fill():
            pass
        return re.compile(pattern).match(self._buffer, self._at) is not None

    def value(self) -> Any:
        self.next_char()
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                place = error.pos - self._at
                cut_short = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos < 16
                if cut_short and self._fill():
                    continue
                self._move(self._at + place)
                raise self._invalid("it ends too early" if cut_short else error.msg) from error
            except (RecursionError, ValueError) as error:
                raise self._invalid("a value is nested too deeply or is too long") from error
            self._move(end)  # chunks are never cut inside a number
            return value

    def items(self) -> Iterator[tuple[int, Any]]:
        """Yields the elements of the array that starts here, with their lines."""
        for _ in self._members("[", "]"):
            yield self.line, self.value()

    def fields(self) -> Iterator[str]:
        """Yields the keys of the object that starts here. The caller must consume each value."""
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
        """Reads more text. The buffer at least doubles, so that a long value is not parsed over and over."""
        held = len(self._buffer) - self._at
        if held > MAX_RECORD_BYTES:
            raise self._text.too_long(self.line)
        more, enough = bytearray(), min(held, MAX_RECORD_BYTES - held)
        while len(more) <= enough and (chunk := next(self._chunks, None)) is not None:
            more += chunk
        self._buffer, self._at = self._buffer[self._at :] + more.decode(), 0
        return bool(more)

    def _invalid(self, why: str) -> AiaError:
        return AiaError(
            f"{self._text.name}, line {self.line}: invalid JSON ({why}). Fix it, or export it again."
        )


class JsonArray(KeyedSource):
    """JSON records in an array, in an array inside an object, or as consecutive pretty-printed objects."""

    format = "json"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        if (records := text.options.get("records")) is not None:
            return cls(text, records)
        head = text.head().strip()
        if re.match(r'\[\s*(\{\s*["}]|"[^"\n]*"\s*[,\]]\s*("|$)|\]$)', head) or (
            head.startswith("[") and (text.format_stated or text.raw_file.suffix == ".json")
        ):
            return cls(text, None)
        indented: object = re.match(r'\{[ \t]*\n\s*"|\{\s*"[^\n]*[\[{,][ \t]*\n[ \t]', head)
        indented = indented or (text.format_stated and head.startswith("{"))
        if not indented and ("\n" in head or not head.startswith('{"')):
            return None
        if not indented and text.raw_file.content is not None and "[" not in head:
            return None  # one small object, which wraps no list
        key = _wrapper_key(text)
        return cls(text, key) if indented or key is not None else None

    def __init__(self, text: Text, key: str | None) -> None:
        self._text = text
        self._key = key
        self._controls: dict[str, None] = {}
        super().__init__(text, next(self._groups(peek=True), []))
        if self._controls:
            self.usual_label = next(iter(self._controls)) if len(self._controls) == 1 else None
            answers = listing(self._controls)
            self.note(f"Reading {self.name} as a Label Studio export, with answers in {answers}.")
        if key is not None and text.options.get("records") is None:
            self.note(
                f'Reading the list "{brief(key)}" of {self.name}.', "To read another list, give {--records}."
            )

    def reading(self) -> SourceOptions:
        return super().reading() | {"records": self._key}

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for rows in self._groups(peek):
            yield RowBatch.of_rows(rows, columns)

    def _groups(self, peek: bool) -> Iterator[list[tuple[int, Row]]]:
        cursor = Cursor(self._text, peek)
        rows: list[tuple[int, Row]] = []
        start, most_bytes = 0, SAMPLE_BYTES if peek else BATCH_BYTES // 2
        for line, value in self._values(cursor):
            if isinstance(value, dict) and (answers := label_studio_answers(value)):
                value |= answers
                self._controls |= dict.fromkeys(answers)
            rows.append((line, {"text": value} if isinstance(value, str) else as_row(value)))
            if len(rows) == BATCH_ROWS or cursor.passed - start > most_bytes:
                yield rows
                rows, start = [], cursor.passed
        if rows:
            yield rows

    def _values(self, cursor: Cursor) -> Iterator[tuple[int, Any]]:
        while cursor.next_char():
            if self._key is not None:
                yield from self._wrapped(cursor, self._key)
            elif cursor.next_char() == "[":
                yield from cursor.items()
            else:
                yield cursor.line, cursor.value()

    def _wrapped(self, cursor: Cursor, wanted: str) -> Iterator[tuple[int, Any]]:
        others, found = [], False
        for key in _lists(cursor):
            if key == wanted:
                found = True
                yield from cursor.items()
                continue
            if _starts_records(cursor):
                others.append(key)
            deque(cursor.items(), 0)
        name, rivals = self._text.name, [key for key in others if key.count(".") <= wanted.count(".")]
        if not found:
            template = '{} has no list "{}" for {--records}. It has: {}.'
            raise AiaError.of(template, name, brief(wanted), listing(others) or "none")
        if rivals and self._text.options.get("records") is None:
            template = "{} holds several lists of rows: {}. Name one with {--records}."
            raise AiaError.of(template, name, listing([wanted, *rivals]))


def _lists(cursor: Cursor, outer: str = "", depth: int = _MOST_WRAPPERS) -> Iterator[str]:
    """Yields the dotted name of each list within the object that starts here. The caller must consume the list."""
    for key in cursor.fields():
        if cursor.next_char() == "[":
            yield outer + key
        elif cursor.next_char() == "{" and depth:
            yield from _lists(cursor, f"{outer}{key}.", depth - 1)
        else:
            cursor.value()


def _starts_records(cursor: Cursor) -> bool:
    return cursor.looking_at(r"\[\s*\{")


def _wrapper_key(text: Text) -> str | None:
    """Returns the key under which an object holds the records, or None if the object is itself a record."""
    head = text.head().strip()
    with suppress(ValueError, RecursionError):  # a wrapper is usually longer than the head
        first, end = DECODER.raw_decode(head)
        if head[end:] or any(name_key(key) in TEXT_NAMES[0] and isinstance(first[key], str) for key in first):
            return None
    cursor, inner = Cursor(text, peek=True), dict[str, int]()
    with suppress(AiaError):  # reading will say what is wrong
        for key in _lists(cursor):
            if not _starts_records(cursor):
                cursor.value()
                continue
            if "." not in key:
                return key
            inner[key] = sum(1 for _ in islice(cursor.items(), _MANY_RECORDS))
            if inner[key] == _MANY_RECORDS:
                return key
    # A short list further down may be a field of the one record.
    return max(inner, key=inner.__getitem__) if max(inner.values(), default=0) > 2 else None


class JsonTable(KeyedSource):
    """A table as one JSON object, keyed by column or by row, as pandas writes it. It is read whole."""

    format = "json"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        if text.options.get("records") is not None or not _TABLE_START.match(text.head()):
            return None
        cursor = Cursor(text, peek=True)
        try:
            document = cursor.value()
        except AiaError:  # too large or broken, which the other JSON formats will say
            return None
        rows = None if cursor.next_char() else _table_rows(document)
        return cls(text, list(enumerate(rows, 1))) if rows else None

    def __init__(self, text: Text, rows: list[tuple[int, Row]]) -> None:
        super().__init__(text, rows)
        self._rows = rows

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        yield RowBatch.of_rows(self._rows, columns)


def _table_rows(document: dict[str, Any]) -> list[Row] | None:
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        if all(key.isdecimal() for key in values[0]):
            index = dict.fromkeys(key for column in values for key in column)
            return [{name: column.get(key) for name, column in document.items()} for key in index]
        return values if len(values) > 1 and values[0].keys() & values[1].keys() else None
    if not all(isinstance(value, list) for value in values):
        return None
    if document.keys() >= {"columns", "data"} and all(isinstance(row, list) for row in document["data"]):
        names, rows = [str(name) for name in document["columns"]], document["data"]
    elif len({len(column) for column in values}) == 1:
        names, rows = list(document), zip(*values, strict=True)
    else:
        return None
    return [
        dict(zip(names, row, strict=True)) if len(row) == len(names) else "wrong number of fields"
        for row in rows
    ]
