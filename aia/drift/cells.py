"""Counts where the bought cells of a table fall: above or below each column's quantiles, in a category, or missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.quoting import brief
from aia.data.columns.dates import DATE
from aia.data.columns.typed import TableColumn
from aia.tasks.table.task import TableTask

# Of the layout's 65 quantiles, which are rounded so as to reveal nobody's value.
_QUANTILES = [0, 3, 8, 16, 32, 48, 56, 61, 64]
_EDGES = len(_QUANTILES)
# A cell's bin is the number of edges below it. The last bin is for missing cells.
_MISSING = _EDGES + 1
_BINS = _EDGES + 2
# An event is a set of bins: each edge or category, then the opposite of each, and last these three.
MISSING, FILLED, BOUGHT = 2 * _EDGES, 2 * _EDGES + 1, 2 * _EDGES + 2


@dataclass(frozen=True)
class CellEvents:
    """The events that are counted for each column of a table, other than free text."""

    task: TableTask

    @cached_property
    def places(self) -> list[int]:
        return [place for place, own in enumerate(self.task.columns) if isinstance(own, TableColumn)]

    def bins(self, values: Floats) -> Ints:
        """Returns the bin of each cell, by row and column."""
        cells = values[:, self.task.starts[self.places]]
        bins = np.zeros(cells.shape, np.int8)
        for edges in self._edges.T:
            bins += cells > edges
        bins[np.isnan(cells)] = _MISSING
        return bins

    def count(self, bins: Ints, rows: Ints, parts: Ints) -> Ints:
        """Counts each event by column, among the cells of part `parts[i]` in row `rows[i]`."""
        held = np.zeros((len(bins), self.task.layout.parts), bool)
        held[rows, parts] = True
        bought = held[:, self.task.part_of_column[self.places]]
        codes = (bins + _BINS * np.arange(len(self.places), dtype=np.int32))[bought]
        histograms = np.bincount(codes, minlength=_BINS * len(self.places)).reshape(-1, _BINS)
        counts: Ints = (histograms[:, None] * self._events).sum(axis=2)
        return counts

    def in_words(self, column: int, event: int) -> tuple[str, str]:
        """Returns a column's name, and what an event says of its value, such as "above 4.2"."""
        own, (opposite, edge) = self._columns[column], divmod(event, _EDGES)
        if event in (MISSING, FILLED):
            unknown = "missing" if own.categories is None else "missing or a new category"
            return own.name, unknown if event == MISSING else "filled in"
        if own.categories is not None:
            return own.name, f'{"other than " * opposite}"{brief(own.categories[edge])}"'
        return own.name, f"{'at most' if opposite else 'above'} {brief(own.show(self._edges[column, edge]))}"

    @cached_property
    def _columns(self) -> list[TableColumn]:
        return [own for own in self.task.columns if isinstance(own, TableColumn)]

    @cached_property
    def _edges(self) -> Floats:
        edges = self.task.layout.quantiles[self.task.starts[self.places]][:, _QUANTILES].astype(np.float32)
        edges[[own.categories is not None for own in self._columns]] = np.arange(_EDGES)
        return edges

    @cached_property
    def _events(self) -> Bools:
        """By column, event and bin, whether the bin belongs to the event."""
        bins, edges = np.arange(_BINS), np.arange(_EDGES)[:, None]
        filled = bins != _MISSING

        def events(own: TableColumn) -> Bools:
            inside = filled & (bins > edges if own.categories is None else bins == edges)
            # New rows are always later than the training rows, so a date's value is not compared.
            count = len(own.categories) if own.categories is not None else _EDGES * (own.kind != DATE)
            compared = edges < count
            return np.vstack([inside & compared, ~inside & filled & compared, ~filled, filled, bins >= 0])

        return np.array(list(map(events, self._columns)), bool).reshape(-1, BOUGHT + 1, _BINS)
