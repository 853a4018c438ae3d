"""One text per line, without labels."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from aia.data.files.text import Text
from aia.data.formats.base import RowBatch, Source, TextSource


class PlainText(TextSource):
    format = "text"
    has_header = False

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        return cls(text)

    def __init__(self, text: Text) -> None:
        super().__init__(text, ["text"])

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            yield RowBatch(pa.table({"text": block.strings()}), block.first_line + np.arange(len(block.ends)))
