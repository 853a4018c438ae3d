"""Reads a text file as blocks of UTF-8 with plain line feeds, however it was saved."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Ints, sparse_nonzero
from aia.core.errors import AiaError
from aia.core.quoting import brief
from aia.core.wording import message
from aia.data.files.raw_file import RawFile
from aia.data.limits import BLOCK_BYTES, MAX_RECORD_BYTES, MB, SAMPLE_BYTES
from aia.options.reading import SourceOptions

# As much as chardet looks at.
_START_BYTES = 200_000


@dataclass(frozen=True)
class Block:
    """A run of whole lines of a file, as UTF-8 bytes. Each line ends in a line feed."""

    data: bytes
    first_line: int

    @cached_property
    def codes(self) -> Ints:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def ends(self) -> Ints:
        """The position of each line's line feed."""
        return sparse_nonzero(self.codes == ord("\n"))

    @property
    def starts(self) -> Ints:
        return np.concatenate([[0], self.ends + 1])[:-1]

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def after(self, lines: int) -> "Block":
        """Returns the block without its first lines."""
        if lines <= 0:
            return self
        start = int(self.ends[lines - 1]) + 1 if lines <= len(self.ends) else len(self.data)
        return Block(self.data[start:], self.first_line + lines)

    def filled(self) -> list[tuple[int, str]]:
        """Returns the lines that are not blank, trimmed, with their numbers."""
        return [(at, line) for at, line in enumerate(map(str.strip, self.lines()), self.first_line) if line]

    def lines_with_ends(self) -> pa.Array:
        """Returns the lines and their line feeds as an Arrow array, without a copy."""
        offsets = pa.py_buffer(np.append(0, self.ends + 1).astype(np.int32))
        return pa.StringArray.from_buffers(len(self.ends), offsets, pa.py_buffer(self.data))

    def strings(self) -> pa.Array:
        return pc.ascii_rtrim(self.lines_with_ends(), "\n")


class Text:
    """The text of a file, decoded and with its line ends normalised."""

    def __init__(self, raw_file: RawFile, options: SourceOptions) -> None:
        self.raw_file = raw_file
        self.name = raw_file.name
        self.options = options
        self.format_stated = options.get("format") is not None
        self.notes: list[str] = []

    @cached_property
    def encoding(self) -> str:
        """The encoding that the user gave, or else chardet's guess from the start of the file."""
        if stated := self.options.get("encoding"):
            return stated
        import chardet

        start = self.raw_file.head(_START_BYTES)
        encoding = chardet.detect(start, prefer_superset=False, compat_names=False)["encoding"]
        if encoding is None:
            raise self.binary()
        if encoding == "ascii":
            return "utf-8"
        if not encoding.startswith("utf"):
            word = re.search(r"\w{,20}[^\0-\x7f]\w*", start.decode(encoding, "replace"))
            example = brief(word[0] if word else "", 20)
            guess = f'{self.name} is not valid UTF-8, and is read as {encoding}, which gives "{example}".'
            self.notes.append(message("{} If that is wrong, give {--encoding}.", guess))
        return encoding

    @cached_property
    def _cr_ends_lines(self) -> bool:
        """Whether a lone carriage return ends a line, as on old Macs. In any other file it is text."""
        start = next(self._bytes(peek=True), b"")
        first = re.search(rb"\r*\n|\r", start) if b"\r" in start else None
        return first is not None and first[0] == b"\r" and 4 * start.count(b"\r") > start.count(b"\n")

    def head(self) -> str:
        """Returns the start of the text, which may end within a line."""
        return b"".join(islice(self.chunks(peek=True), 2)).decode()

    def first_lines(self) -> list[str]:
        """Returns the non-blank lines among the first twenty."""
        return [line for line in self.head().split("\n", 20)[:20] if line.strip()]

    def chunks(self, peek: bool = False) -> Iterator[bytes]:
        """Yields the text in pieces, cut at the end of a line where there is one."""
        return self._chunks(peek) if self.raw_file.content is None else iter(self._held_chunks)

    def blocks(self, peek: bool = False) -> Iterator[Block]:
        """Yields the text in blocks of whole lines. With `peek` they are small, and a pipe is not used up."""
        return self._blocks(peek) if self.raw_file.content is None else iter(self._held_blocks)

    @cached_property
    def _held_chunks(self) -> list[bytes]:
        return list(self._chunks(peek=True))

    @cached_property
    def _held_blocks(self) -> list[Block]:
        return list(self._blocks(peek=True))

    def _chunks(self, peek: bool) -> Iterator[bytes]:
        rest, cr_ends_lines = bytearray(), self._cr_ends_lines
        for raw in self._bytes(peek):
            if cr_ends_lines:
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

    def _blocks(self, peek: bool) -> Iterator[Block]:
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

    def filled_lines(self, peek: bool) -> Iterator[tuple[int, str]]:
        return chain.from_iterable(block.filled() for block in self.blocks(peek))

    def first_block(self, skip: int = 0) -> Block:
        """Returns enough lines to recognise a format by, after skipping `skip` of them."""
        data = b""
        for block in self.blocks(peek=True):
            data += block.after(skip + 1 - block.first_line).data
            if len(data) > SAMPLE_BYTES / 2 and (data.count(b"\n") > 20 or len(data) > BLOCK_BYTES):
                break
        return Block(data, skip + 1)

    def survey(self) -> Iterator[Block]:
        """Yields blocks for a preliminary scan: the whole of a file, but only the start of a pipe."""
        return iter([self.first_block()]) if self.raw_file.stored_size is None else self.blocks(peek=True)

    def too_long(self, line: int | None = None) -> AiaError:
        place = self.name if line is None else f"{self.name}, line {line},"
        return AiaError(
            f"{place} has a row over the limit of {MAX_RECORD_BYTES // MB} MB. Split or remove it."
        )

    def binary(self) -> AiaError:
        return AiaError.of(
            "{} is a binary file in no known format. Save it as CSV, JSON Lines, Parquet, Arrow or xlsx. If "
            "it is text, name its encoding with {--encoding}.",
            self.name,
        )

    def _bytes(self, peek: bool) -> Iterator[bytes]:
        """Yields the file's bytes, recoded as UTF-8."""
        is_utf8 = self.encoding in ("utf-8", "utf-8-sig")
        with self.raw_file.open(peek) as file:
            pieces = iter(lambda: file.read(SAMPLE_BYTES if peek else BLOCK_BYTES), b"")
            yield from pieces if is_utf8 else self._recoded(pieces)

    def _recoded(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(pieces, self.encoding, "replace"):
                if "\ufffd" in text:
                    self._note_bad_bytes(text)
                yield text.encode(errors="replace")
        except UnicodeError as error:
            template = "{} is not {}. Name its encoding with {--encoding}."
            raise AiaError.of(template, self.name, self.encoding) from error

    def _cleaned(self, data: bytes) -> bytes:
        for _ in range(2):  # Windows can double the return
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n")
        while data.startswith(codecs.BOM_UTF8):
            data = data.removeprefix(codecs.BOM_UTF8)
        if data.isascii():
            return data
        # Files joined by `cat` keep their marks. NumPy rules that out several times as fast as `in` does.
        codes = np.frombuffer(data, np.uint8)
        if (codes[sparse_nonzero(codes[1:] == codecs.BOM_UTF8[0])] == ord("\n")).any():
            data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n")
        offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
        try:  # several times as fast as decoding
            pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
        except pa.ArrowInvalid:
            self._note_bad_bytes(text := data.decode(errors="replace"))
            return text.encode()
        return data

    def _note_bad_bytes(self, text: str) -> None:
        """Adds a notice about undecodable bytes, or raises an error if UTF-8 was only assumed from an ASCII start."""
        at = text.index("\ufffd")
        found = f'{self.name} has bytes that are not {self.encoding}, as in "{brief(text[max(at - 15, 0) : at + 15])}".'
        if not self.options.get("encoding") and self.raw_file.head(_START_BYTES).isascii():
            template = (
                "{} Name its encoding, as in {--encoding cp1252}. To read those bytes as � instead, give "
                "{--encoding}."
            )
            raise AiaError.of(template, found, encoding=self.encoding)
        if not any("\ufffd" in note for note in self.notes):
            template = "{} They are read as �. If it has another encoding, name it with {--encoding}."
            self.notes.append(message(template, found))
