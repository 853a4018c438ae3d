"""One text per line, without labels."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from aia.data.files.text import Text
from aia.data.formats.base import RowBatch, Source


class PlainText(Source):
    format = "text"
    has_header = False

    def __init__(self, text: Text) -> None:
        super().__init__(text.name, ["text"], text.notes)
        self._text = text

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            yield RowBatch(pa.table({"text": block.strings()}), block.first_line + np.arange(len(block.ends)))
