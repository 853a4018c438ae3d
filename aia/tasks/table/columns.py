"""Whether a column holds numbers or categories, and its cells as numbers either way."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Floats
from aia.core.errors import AiaError
from aia.core.messages import brief, listing
from aia.core.storage import storable
from aia.data.columns.cells import MISSING_LABELS, strings, to_labels
from aia.data.columns.quantities import to_quantities
from aia.data.sources import Source

_MOST_CATEGORIES = 250
_MOST_COUNTED = 20_000
# A column with this few values, some of them words ("1", "2", "5more"), is a category.
_FEW_VALUES = 32
_STRAY_WORDS = 0.02
_LARGEST = 1e29


@storable("table-column")
@dataclass(frozen=True)
class TableColumn:
    name: str
    # The most frequent first. None for a column of numbers.
    categories: tuple[str, ...] | None

    def encode(self, cells: pa.ChunkedArray, decimal_comma: bool) -> tuple[Floats, Bools]:
        """Numbers or category codes, NaN where missing; and the cells that are not of the column's kind."""
        if self.categories is None:
            numbers, words = to_quantities(cells, decimal_comma)
            return np.clip(numbers, -_LARGEST, _LARGEST), words
        labels = to_labels(cells, MISSING_LABELS.difference(self.categories))  # --missing may have kept NA
        codes = pc.index_in(labels, pa.array(self.categories, pa.string()))
        unknown = pc.and_(pc.is_valid(labels), pc.is_null(codes))
        return codes.cast(pa.float64()).to_numpy(zero_copy_only=False), unknown.to_numpy(zero_copy_only=False)

    def read(self, cell: Any) -> float:
        """One cell from a caller, who can be asked again."""
        [value], [strange] = self.encode(pa.chunked_array([strings([cell])]), decimal_comma=False)
        if strange and self.categories is None:
            raise AiaError(f'"{self.name}" must be a number, not "{brief(str(cell))}".')
        if strange and len(self.categories or ()) < _MOST_CATEGORIES:
            raise AiaError(
                f'"{self.name}" cannot be "{brief(str(cell))}". It is one of: {listing(self.categories or ())}.'
            )
        return float(value)

    def decode(self, value: float) -> float | str | None:
        if value != value:
            return None
        return float(value) if self.categories is None else self.categories[int(value)]


class ColumnSurvey:
    """Looks at every cell of a column, so that a kind that changes far down a file is not missed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._numbers = self._words = 0
        self._counts: Counter[str] = Counter()

    def add(self, cells: pa.ChunkedArray, source: Source) -> None:
        numbers, words = to_quantities(cells, source.decimal_comma)
        present = int(np.count_nonzero(~np.isnan(numbers)))
        is_boolean = pa.types.is_boolean(cells.type)
        self._numbers += 0 if is_boolean else present
        self._words += present if is_boolean else int(words.sum())
        measurements = self._numbers > self._words and len(np.unique(numbers)) > _FEW_VALUES + 1
        if measurements:
            # Enough values to rule out a category; counting the rest would be most of the work.
            self._counts.update(map(str, np.unique(numbers)[: _FEW_VALUES + 1]))
            return
        for value in pc.value_counts(to_labels(cells, source.missing_labels).drop_null()).to_pylist():
            if len(self._counts) < _MOST_COUNTED or value["values"] in self._counts:
                self._counts[value["values"]] += value["counts"]

    def looks_like_no_category(self) -> bool:
        """Names, dates or numbers with a unit, say."""
        return self.column().categories is not None and len(self._counts) > max(_FEW_VALUES, self._words / 2)

    def column(self) -> TableColumn:
        mostly_words = self._words > self._numbers
        mixed = self._words > _STRAY_WORDS * self._numbers and len(self._counts) <= _FEW_VALUES
        if not (mostly_words or mixed):
            return TableColumn(self.name, None)
        ranked = sorted(self._counts, key=lambda value: (-self._counts[value], value))
        return TableColumn(self.name, tuple(ranked[:_MOST_CATEGORIES]))
