"""The task of a model that reads a text at once, as the local model of `aia label` does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.storage import storable
from aia.data.columns.cells import to_text
from aia.data.formats.base import Source
from aia.tasks.base import Prepared, TaskDescription
from aia.tasks.text.fast_splitter import FastSplitter
from aia.tasks.text.markup import strip_markup
from aia.tasks.text.pricing import Pricing
from aia.tasks.text.task import TextTask


def plain_texts(texts: pa.Array) -> pa.Array:
    """Returns texts as a model of whole texts reads them: without markup, and without white space at the ends."""
    return pc.utf8_trim_whitespace(strip_markup(texts))


@storable("whole-text-task")
@dataclass(frozen=True)
class WholeTextTask(TextTask):
    """Makes one part of a row's text. Several columns are joined by blank lines."""

    @staticmethod
    def of(columns: Sequence[str]) -> "WholeTextTask":
        return WholeTextTask(columns[-1], FastSplitter(), Pricing("parts"), tuple(columns[:-1]))

    @property
    def unit(self) -> str:
        return "texts"

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        joined = pc.binary_join_element_wise(*(to_text(own).fill_null("") for own in columns), "\n\n")
        texts, offsets = plain_texts(joined), np.arange(len(joined) + 1, dtype=np.int32)
        parts = {"sentences": texts, "prices": self.pricing(texts)}
        table = pa.table({name: pa.ListArray.from_arrays(offsets, values) for name, values in parts.items()})
        return Prepared(table, {"empty text": pc.equal(texts, "").to_numpy(zero_copy_only=False)})

    def describe(self) -> TaskDescription:
        return {**super().describe(), "splitter": "none"}
