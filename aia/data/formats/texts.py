"""Formats for corpora of texts: plain lines, fastText, the SNAP review files, and folders of documents."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.errors import AiaError
from aia.data.files.raw_file import RawFile, Tree
from aia.data.files.text import Text
from aia.data.formats.base import KeyedSource, Row, RowBatch, Source, TextSource, in_batches
from aia.data.limits import BATCH_BYTES, BATCH_ROWS, MAX_RECORD_BYTES, MB, SAMPLE_ROWS
from aia.options.reading import SourceOptions

_LABEL_PREFIX = "__label__"
_SNAP_FIELD = re.compile(r"((?:product|review|beer|wine|user)/\w+): ?(.*)")
# A SNAP review takes the memory of this many short cells.
_CELLS_A_RECORD = 250
# In the IMDB corpus this folder stands beside the classes, and holds reviews without a rating.
_UNLABELLED = "unsup"


class PlainText(TextSource):
    """One text a line, without labels."""

    format = "text"
    has_header = False

    def __init__(self, text: Text) -> None:
        super().__init__(text, ["text"])

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            yield RowBatch(pa.table({"text": block.strings()}), block.first_line + np.arange(len(block.ends)))


class FastText(TextSource):
    """fastText's training files: `__label__5 The text`."""

    format = "fasttext"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        lines = text.first_lines()
        labelled = sum(
            line.lstrip().startswith(_LABEL_PREFIX) or line.split()[-1].startswith(_LABEL_PREFIX)
            for line in lines
        )
        is_clear = labelled and 2 * labelled >= len(lines)
        return cls(text, ["label", "text"]) if text.format_stated or is_clear else None

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            lines = pc.ascii_trim_whitespace(block.strings())
            filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
            labels, texts, several = _split_labels(lines.take(filled))
            table = pa.table({"label": labels, "text": texts}).select(columns)
            yield RowBatch(table, block.first_line + filled, dict.fromkeys(several, "several labels"))


def _split_labels(lines: pa.Array) -> tuple[pa.Array, pa.Array, list[int]]:
    """Returns the labels, the texts, and the positions of the lines with more than one label."""
    marks = pc.count_substring_regex(lines, rf"(^|\s){_LABEL_PREFIX}")
    several = pc.greater(marks, 1)
    lines = pc.if_else(several, None, lines)
    if not pc.all(pc.starts_with(lines, _LABEL_PREFIX)).as_py():
        # fastText takes the label from anywhere in the line. Move it to the front, or put an empty one there.
        moved = pc.replace_substring_regex(lines, rf"^(.*?)\s+({_LABEL_PREFIX}\S*)(.*)$", r"\2 \1\3")
        lines = pc.if_else(pc.equal(marks, 0), pc.binary_join_element_wise(_LABEL_PREFIX, lines, " "), moved)
    halves = pc.utf8_split_whitespace(pc.binary_join_element_wise(lines, "", " "), max_splits=1)
    labels = pc.ascii_rtrim(pc.utf8_slice_codeunits(pc.list_element(halves, 0), len(_LABEL_PREFIX)), ",")
    texts = pc.ascii_rtrim_whitespace(pc.list_element(halves, 1))
    return labels, texts, pc.indices_nonzero(several).to_pylist()


class Snap(KeyedSource):
    """The SNAP review files: blocks of `review/score: 5.0` lines."""

    format = "snap"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        lines = text.first_lines()
        fields = sum(bool(_SNAP_FIELD.match(line)) for line in lines)
        return cls(text) if fields > (0 if text.format_stated else len(lines) / 2) else None

    def __init__(self, text: Text) -> None:
        self._text = text
        super().__init__(text, list(islice(self._rows(peek=True), SAMPLE_ROWS)))

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        return in_batches(self._rows(peek), columns, _CELLS_A_RECORD, peek)

    def _rows(self, peek: bool) -> Iterator[tuple[int, Row]]:
        """Yields the records. A new one starts when a field repeats, or when the opening field follows a blank line."""
        fields: dict[str, list[str]] = {}
        value: list[str] = []
        opening, start, size, after_blank = None, 0, 0, False
        for block in self._text.blocks(peek):
            for number, line in enumerate(block.lines(), block.first_line):
                if field := _SNAP_FIELD.match(line):
                    key = field[1]
                    opening = opening or key
                    if fields and (key in fields or (after_blank and key == opening)):
                        yield start, _snap_row(fields)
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
            yield start, _snap_row(fields)


def _snap_row(fields: dict[str, list[str]]) -> Row:
    return {key: "\n".join(lines).strip() for key, lines in fields.items()}


class Documents(Source):
    """A folder of .txt files, one text each, with a subfolder for each class."""

    format = "folder"

    def __init__(self, name: str, files: Tree, options: SourceOptions) -> None:
        """Takes files that are keyed by `CLASS/NAME.txt`, or by `NAME.txt` if there are no classes."""
        labelled = any(path.parent.name for path in files)
        super().__init__(name, ["text", "label", "file"] if labelled else ["text", "file"])
        guess = f"Reading each of the {len(files):,} files in {name} as one text."
        self.note(guess, "If each line is one text, give {--format text}.")
        self._files = files
        self.row_files = [file.name for file in files.values()]
        self._options = options
        self._noted: set[str | None] = set()

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        rows: list[tuple[int, Row]] = []
        size = 0
        for number, (path, raw_file) in enumerate(self._files.items(), 1):
            data = raw_file.read(MAX_RECORD_BYTES + 1)
            rows.append((number, self._row(path, data)))
            size += len(data)
            if len(rows) == (SAMPLE_ROWS if peek else BATCH_ROWS) or size > BATCH_BYTES:
                yield RowBatch.of_rows(rows, columns)
                rows, size = [], 0
        yield RowBatch.of_rows(rows, columns)

    def _row(self, path: PurePosixPath, data: bytes) -> Row:
        if len(data) > MAX_RECORD_BYTES:
            return f"over {MAX_RECORD_BYTES // MB} MB"
        text = Text(RawFile.of_bytes(self._files[path].name, data), self._options)
        try:
            content = b"".join(text.chunks()).decode()
        except AiaError:
            return "not text"
        if text.notes and text.encoding not in self._noted:
            self._noted.add(text.encoding)
            self.notes += text.notes
        label = None if path.parent.name == _UNLABELLED else path.parent.name
        return {"text": content.strip(), "label": label, "file": str(path)}
