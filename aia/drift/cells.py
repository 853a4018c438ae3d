"""Counts where the bought cells of a table fall: above or below each column's quantiles, in a category, or missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, ranges
from aia.core.quoting import brief
from aia.data.columns.dates import DATE
from aia.data.columns.typed import TableColumn
from aia.tasks.table.task import TableTask

# Of the layout's 65 quantiles, which are rounded so as to reveal nobody's value.
_QUANTILES = [0, 3, 8, 16, 32, 48, 56, 61, 64]
_EDGES = len(_QUANTILES)
# The events: a value above each edge, or in each category; then below each edge, or in another category; then these.
MISSING, FILLED, BOUGHT = 2 * _EDGES, 2 * _EDGES + 1, 2 * _EDGES + 2
# A new value must pass an edge by this share of the interquartile range, as in the Lévy distance. Otherwise the
# slightest shift would carry across it all the rows that share one value.
_SLACK = 0.1
# A cell has two codes: how many edges it is above, and how many it is not below. A missing cell has the last code.
_CODES = _EDGES + 2


@dataclass(frozen=True)
class CellEvents:
    """The events that are counted for each column of a table, other than free text."""

    task: TableTask

    @cached_property
    def places(self) -> list[int]:
        return [place for place, own in enumerate(self.task.columns) if isinstance(own, TableColumn)]

    def codes(self, values: Floats, are_new: bool) -> Ints:
        """Returns one number for each cell, which stands for its column and its two codes."""
        cells, slack = values.take(self.task.starts[self.places], axis=1), self._slack * are_new
        upper, lower = np.zeros((2, *cells.shape), np.int8)
        for edges in self._edges.T:
            upper += (cells > edges + slack).view(np.int8)
            lower += (cells >= edges - slack).view(np.int8)
        both = np.where(np.isnan(cells), np.int8(_CODES**2 - 1), _CODES * upper + lower)
        numbers: Ints = both + _CODES**2 * np.arange(cells.shape[1], dtype=np.int32)
        return numbers

    def count(self, codes: Ints, rows: Ints, parts: Ints) -> Ints:
        """Counts each event by column, among the cells of part `parts[i]` in row `rows[i]`."""
        firsts, widths = self._columns_of_parts
        if (widths == 1).all():
            bought = codes[rows, parts]
        else:
            bought = codes[rows.repeat(widths[parts]), ranges(firsts[parts], widths[parts])]
        pairs = np.bincount(bought, minlength=_CODES**2 * len(self.places)).reshape(-1, _CODES, _CODES)
        upper, lower = pairs.sum(axis=2), pairs.sum(axis=1)
        missing, filled = upper[:, -1:], upper[:, :-1].sum(axis=1, keepdims=True)
        is_category = np.array([own.categories is not None for own in self._columns], bool)[:, None]
        inside = np.where(is_category, upper[:, :_EDGES], filled - upper[:, :_EDGES].cumsum(axis=1))
        opposite = np.where(is_category, filled - inside, lower[:, :_EDGES].cumsum(axis=1))
        return np.hstack(
            [inside * self._compared, opposite * self._compared, missing, filled, missing + filled]
        )

    def name(self, column: int) -> str:
        return self._columns[column].name

    def in_words(self, column: int, event: int, share: str) -> str:
        """Says how often an event occurs in a column, as in "above 4.2 in at least 70%"."""
        own, (opposite, edge) = self._columns[column], divmod(event, _EDGES)
        if event in (MISSING, FILLED):
            unknown = "missing" if own.categories is None else "missing or a new category"
            return f"{unknown if event == MISSING else 'filled in'} in {share}"
        if own.categories is not None:
            return f'{"other than " * opposite}"{brief(own.categories[edge])}" in {share}'
        # The slack leaves out the values just past the edge.
        return f"{'below' if opposite else 'above'} {brief(own.show(self._edges[column, edge]))} in at least {share}"

    @cached_property
    def _columns(self) -> list[TableColumn]:
        return [own for own in self.task.columns if isinstance(own, TableColumn)]

    @cached_property
    def _columns_of_parts(self) -> tuple[Ints, Ints]:
        """For each part, the first of its columns that are counted, and their number."""
        widths = np.bincount(self.task.part_of_column[self.places], minlength=self.task.layout.parts)
        return widths.cumsum() - widths, widths

    @cached_property
    def _edges(self) -> Floats:
        edges = self.task.layout.quantiles[self.task.starts[self.places]][:, _QUANTILES].astype(np.float32)
        edges[[own.categories is not None for own in self._columns]] = np.arange(_EDGES)
        return edges

    @cached_property
    def _slack(self) -> Floats:
        lowest, lower, upper, highest = self._edges[:, [0, 3, -4, -1]].T
        # Where most rows share one value, a smaller share of the whole range serves.
        spreads = np.where(upper > lower, upper - lower, _SLACK * (highest - lowest))
        slack: Floats = _SLACK * spreads * [own.categories is None for own in self._columns]
        return slack.astype(np.float32)

    @cached_property
    def _compared(self) -> Bools:
        """Which edges or categories each column has. A date has none, since new rows are always later."""
        counts = [
            _EDGES * (own.kind != DATE) if own.categories is None else len(own.categories)
            for own in self._columns
        ]
        return np.arange(_EDGES) < np.array(counts)[:, None]
