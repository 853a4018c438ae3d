"""fastText's training files: `__label__5 The text`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.data.files.text import Text
from aia.data.formats.base import RowBatch, Source, TextSource

_MARK = "__label__"


class FastText(TextSource):
    format = "fasttext"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        lines = [line for line in text.head().split("\n", 20)[:20] if line.strip()]
        labelled = sum(
            line.lstrip().startswith(_MARK) or line.split()[-1].startswith(_MARK) for line in lines
        )
        return cls(text) if text.format_stated or (labelled and 2 * labelled >= len(lines)) else None

    def __init__(self, text: Text) -> None:
        super().__init__(text, ["label", "text"])

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            lines = pc.ascii_trim_whitespace(block.strings())
            filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
            labels, texts, several = _split(lines.take(filled))
            table = pa.table({"label": labels, "text": texts}).select(columns)
            yield RowBatch(table, block.first_line + filled, dict.fromkeys(several, "several labels"))


def _split(lines: pa.Array) -> tuple[pa.Array, pa.Array, list[int]]:
    """The labels, the texts, and the positions of lines with more than one label."""
    marks = pc.count_substring_regex(lines, rf"(^|\s){_MARK}")
    several = pc.greater(marks, 1)
    lines = pc.if_else(several, None, lines)
    if not pc.all(pc.starts_with(lines, _MARK)).as_py():
        # fastText takes the label from anywhere in the line. Move it to the front, or put an empty one there.
        moved = pc.replace_substring_regex(lines, rf"^(.*?)\s+({_MARK}\S*)(.*)$", r"\2 \1\3")
        lines = pc.if_else(pc.equal(marks, 0), pc.binary_join_element_wise(_MARK, lines, " "), moved)
    halves = pc.utf8_split_whitespace(pc.binary_join_element_wise(lines, "", " "), max_splits=1)
    labels = pc.ascii_rtrim(pc.utf8_slice_codeunits(pc.list_element(halves, 0), len(_MARK)), ",")
    texts = pc.ascii_rtrim_whitespace(pc.list_element(halves, 1))
    return labels, texts, pc.indices_nonzero(several).to_pylist()
