"""The columns that are sent to a paid model, and how a row's cells are stored as one text."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Ints
from aia.core.errors import UsageError
from aia.core.quoting import brief, listing
from aia.data.columns.cells import flat, to_text
from aia.data.columns.inference import match_column
from aia.data.sources import Source
from aia.options.declaration import Columns
from aia.paid.prompt import TEXT, Prompt, RowText, is_name
from aia.tasks.text.task import text_columns

# It stands between the cells of a stored text. UTF-8 never has this byte.
_SEPARATOR = b"\xff"
_BLANK_LINE = "\n\n"


@dataclass(frozen=True)
class SentColumns:
    """The columns of `--text`, and after them any others that the prompt names."""

    names: tuple[str, ...]
    # How many of the first names make up `{text}`, and how often the prompt has that.
    of_the_text: int
    text_uses: int
    # For each other placeholder of the prompt: its column's place in `names`, and how often the prompt has it.
    placeholders: Mapping[str, tuple[int, int]]

    @staticmethod
    def find(source: Source, text: Columns, prompt: Prompt | None, may_add: bool) -> "SentColumns":
        """Finds the columns in the data. Unless `may_add` is true, the prompt can name only those of `--text`."""
        if prompt is None:
            texts = text_columns(source, text)
            return SentColumns(tuple(texts), len(texts), 1, {})
        named = {own: column for own in prompt.braced if own != TEXT and (column := _column(source, own))}
        text_uses = prompt.braced[TEXT]
        if not (named or text_uses):
            raise UsageError.of(
                "The prompt has no {}. Add that to the file of {--prompt}, or a column's name in braces.",
                "{text}",
            )
        texts = text_columns(source, text) if text_uses or text is not None or not may_add else []
        names = tuple(dict.fromkeys([*texts, *named.values()]))
        if unsent := [name for name in texts if not (text_uses or name in named.values())]:
            template = (
                "The prompt has neither {} nor {}, so that column of {--text} would not be sent. Add one."
            )
            raise UsageError.of(template, "{text}", f"{{{brief(unsent[0])}}}")
        if not may_add and len(names) > len(texts):
            template = (
                'The prompt of the cheap model has "{}", which is not sent to the expensive model. Add it with '
                "{--text}."
            )
            raise UsageError.of(template, brief(names[len(texts)]))
        placeholders = {own: (names.index(column), prompt.braced[own]) for own, column in named.items()}
        return SentColumns(names, len(texts) or len(names), text_uses, placeholders)

    @cached_property
    def key(self) -> bytes:
        """What a text's digest covers beside its cells. One column has nothing, as in the journals of every release."""
        return (
            b"" if len(self.names) == 1 else json.dumps([self.names, self.of_the_text]).encode() + _SEPARATOR
        )

    def are_empty(self, cells: Sequence[pa.Array]) -> Bools:
        """Marks the rows that have no text, whatever the further columns of the prompt hold."""
        blank = [np.asarray(pc.equal(pc.utf8_trim_whitespace(own), "")) for own in cells[: self.of_the_text]]
        return np.asarray(np.all(blank, axis=0))

    def stored(self, cells: pa.Table) -> list[bytes]:
        columns = (own.cast(pa.binary()).to_pylist() for own in cells.columns)
        return list(map(_SEPARATOR.join, zip(*columns, strict=True)))

    def sizes(self, cells: pa.Table) -> Ints:
        """Returns the bytes that each row's cells add to the prompt."""
        uses = self.text_uses * (np.arange(len(self.names)) < self.of_the_text)
        for place, count in self.placeholders.values():
            uses[place] += count
        lengths = np.array([pc.binary_length(own).to_numpy() for own in cells.columns], np.int64)
        sizes: Ints = uses @ lengths + self.text_uses * (self.of_the_text - 1) * len(_BLANK_LINE)
        return sizes

    def cells(self, stored: bytes) -> list[str]:
        return [cell.decode() for cell in stored.split(_SEPARATOR)]

    def text(self, stored: bytes) -> str:
        if len(self.names) == 1 and not self.placeholders:
            return stored.decode()
        cells = self.cells(stored)
        text = RowText(_joined(cells))
        text.columns = dict(zip(self.names, cells, strict=True))
        named = {own: cells[place] for own, (place, _) in self.placeholders.items()}
        text.fillings = named | {TEXT: _joined(cells[: self.of_the_text])}
        return text


def as_written(column: pa.ChunkedArray) -> pa.Array:
    """Spells cells as a person would write them. An empty one is an empty string.

    >>> times = pa.chunked_array([["2024-03-01", "2024-03-01 09:30", None]]).cast(pa.timestamp("ns"))
    >>> as_written(times).to_pylist(), as_written(pa.chunked_array([[4.0, 0.1, 12345678900.0]])).to_pylist()
    (['2024-03-01', '2024-03-01 09:30:00', ''], ['4', '0.1', '12345678900'])
    """
    cells = flat(column)
    texts = to_text(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_time(cells.type):
        texts = pc.replace_substring_regex(texts, r"\.0+(Z|[+-]\d+)?$", r"\1")
        texts = pc.replace_substring_regex(texts, " 00:00:00$", "")
    elif pa.types.is_float64(cells.type):  # a data frame holds whole numbers so, once one is missing
        is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        texts = pc.coalesce(to_text(pc.if_else(is_whole, cells, None).cast(pa.int64())), texts)
    elif pa.types.is_duration(cells.type):
        texts = pa.array([None if own is None else str(own) for own in cells.to_pylist()], pa.string())
    return texts.fill_null("")


def _joined(cells: Sequence[str]) -> str:
    return _BLANK_LINE.join(filter(str.strip, cells))


def _column(source: Source, braced: str) -> str | None:
    """Returns the column that a prompt's braces name, or None if they hold no name."""
    if braced in source.every_column:
        return braced
    if not is_name(braced):
        return None
    if column := match_column(source, braced, ignored_too=True):
        return column
    if source.has_later(braced, thorough=True):
        return braced
    raise UsageError(
        f"The prompt has {{{brief(braced)}}}, and {source.name} has no such column. Its columns are: "
        f"{listing(source.columns)}. To keep braces in a prompt, double them."
    )
