"""A text file as blocks of UTF-8 with plain line feeds, however it was saved."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Ints, rare_positions
from aia.core.errors import AiaError
from aia.data.files.encodings import Decoder, wide_encoding
from aia.data.files.raw_file import RawFile, damaged
from aia.data.limits import BLOCK_BYTES, MAX_RECORD_BYTES, MB, SAMPLE_BYTES


@dataclass(frozen=True)
class Block:
    """Whole lines, each ending in a line feed."""

    data: bytes
    first_line: int

    @cached_property
    def codes(self) -> Ints:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def ends(self) -> Ints:
        """The position of each line's line feed."""
        return rare_positions(self.codes == ord("\n"))

    @property
    def starts(self) -> Ints:
        return np.append(0, self.ends + 1)[:-1]

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def strings(self) -> pa.Array:
        """The lines as an Arrow array."""
        offsets = pa.py_buffer(np.append(0, self.ends + 1).astype(np.int32))
        return pc.ascii_rtrim(
            pa.StringArray.from_buffers(len(self.ends), offsets, pa.py_buffer(self.data)), "\n"
        )


def _holds_mark(data: bytes) -> bool:
    """A search for one byte is many times as fast as one for three, so this hops from candidate to candidate."""
    at = -1
    for _ in range(len(data) // 1000):
        if (at := data.find(codecs.BOM_UTF8[:1], at + 1)) < 0:
            return False
        if data.startswith(codecs.BOM_UTF8, at):
            return True
    return codecs.BOM_UTF8 in data


class Text:
    def __init__(self, raw_file: RawFile) -> None:
        self.raw_file = raw_file
        self.name = raw_file.name
        self.notes: list[str] = []
        self._wide = wide_encoding(raw_file.head())
        self._mend = Decoder(self._note_encoding)
        # Old Macs end lines with a carriage return; in any other file a lone one is text.
        start = next(self._bytes(peek=True), b"")
        first_break = re.search(rb"\r*\n|\r", start)
        self._cr_ends_lines = (
            first_break is not None
            and first_break[0] == b"\r"
            and 4 * start.count(b"\r") > start.count(b"\n")
        )

    def head(self) -> str:
        """The start of the text, which may end within a line."""
        return b"".join(islice(self.chunks(peek=True), 2)).decode()

    def chunks(self, peek: bool = False) -> Iterator[bytes]:
        """The text in pieces, cut at the end of a line where there is one."""
        rest = bytearray()
        for raw in self._bytes(peek):
            if self._cr_ends_lines:
                raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            # No encoding uses these bytes inside a longer character.
            cut = raw.rfind(b"\n") + 1 or max(raw.rfind(b" "), raw.rfind(b'"'), raw.rfind(b",")) + 1
            if cut:
                yield self._cleaned(b"".join((rest, memoryview(raw)[:cut])))
                rest.clear()
            rest += raw[cut:]
            if len(rest) > MAX_RECORD_BYTES:
                raise self.too_long()
        if rest := rest.rstrip(b"\x1a"):  # the end-of-file mark of DOS
            yield self._cleaned(bytes(rest))

    def blocks(self, peek: bool = False) -> Iterator[Block]:
        """The text in blocks of whole lines. Peeking gives small ones, and does not use up a pipe."""
        line, rest = 1, bytearray()
        for chunk in self.chunks(peek):
            cut = chunk.rfind(b"\n") + 1
            if len(rest) + (chunk.find(b"\n") if cut else len(chunk)) > MAX_RECORD_BYTES:
                raise self.too_long(line)
            if cut:
                block = Block(bytes(rest) + chunk[:cut], line)
                yield block
                line += len(block.ends)
                rest.clear()
            rest += chunk[cut:]
        if rest:
            yield Block(bytes(rest).removesuffix(b"\r") + b"\n", line)

    def first_block(self) -> Block:
        """Enough lines to recognise a format by."""
        data = b""
        for block in self.blocks(peek=True):
            data += block.data
            if len(data) > SAMPLE_BYTES / 2 and (data.count(b"\n") > 20 or len(data) > BLOCK_BYTES):
                break
        return Block(data, 1)

    def too_long(self, line: int | None = None) -> AiaError:
        place = self.name if line is None else f"{self.name}, line {line},"
        return AiaError(
            f"{place} has a record over the limit of {MAX_RECORD_BYTES // MB} MB. Split or remove it."
        )

    def _bytes(self, peek: bool) -> Iterator[bytes]:
        """The file's bytes, in an encoding that agrees with ASCII."""
        with self.raw_file.open(peek) as file:
            pieces = iter(lambda: file.read(SAMPLE_BYTES if peek else BLOCK_BYTES), b"")
            if self._wide is None:
                yield from pieces
                return
            try:
                yield from map(str.encode, codecs.iterdecode(pieces, self._wide, "replace"))
            except UnicodeError as error:
                raise damaged(self.name, str(error)) from error

    def _cleaned(self, data: bytes) -> bytes:
        for _ in range(2):  # Windows can double the return
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n")
        while data.startswith(codecs.BOM_UTF8):
            data = data.removeprefix(codecs.BOM_UTF8)
        if _holds_mark(data):  # files joined by `cat` keep their marks
            data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n")
        return self._mend(data)

    def _note_encoding(self, encoding: str) -> None:
        self.notes.append(
            f"{self.name} is not valid UTF-8, and is read as {encoding}. If that is wrong, save it as UTF-8."
        )
