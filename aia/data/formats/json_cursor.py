"""JSON of any size, read a value at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from aia.core.errors import AiaError
from aia.data.files.text import Text
from aia.data.limits import MAX_RECORD_BYTES

# Not strict: exporters leave raw tabs in strings.
DECODER = json.JSONDecoder(strict=False)
_LOOK_AHEAD = 1000
_NOT_SPACE = re.compile(r"\S")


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
        """The next character that is not a space; empty at the end."""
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
        """The elements of the array that starts here, with their lines."""
        for _ in self._members("[", "]"):
            yield self.line, self.value()

    def fields(self) -> Iterator[str]:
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
        """Read on. What is held at least doubles, so that a long value is not parsed over and over."""
        held = len(self._buffer) - self._at
        if held > MAX_RECORD_BYTES:
            raise self._text.too_long(self.line)
        more = bytearray()
        while (
            len(more) <= min(held, MAX_RECORD_BYTES - held)
            and (chunk := next(self._chunks, None)) is not None
        ):
            more += chunk
        self._buffer, self._at = self._buffer[self._at :] + more.decode(), 0
        return bool(more)

    def _invalid(self, why: str) -> AiaError:
        return AiaError(
            f"{self._text.name}, line {self.line}: invalid JSON ({why}). Fix it, or export it again."
        )
