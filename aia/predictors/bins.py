"""Cuts each column into a few bins of about equal frequency, for the mixture."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.layout import Layout
from aia.core.storage import storable

UNKNOWN = -1


@storable("column-bins")
@dataclass(frozen=True)
class ColumnBins:
    """The bins of some of a layout's columns. Rare categories share a bin."""

    layout: Layout
    columns: Ints
    # By bin and column, the value above which the next bin starts. Infinite where a column has fewer bins.
    cuts: Floats
    # By column, the bin of a value that was bought and is missing, or UNKNOWN where that is no evidence.
    gap_bins: Ints

    @staticmethod
    def of(layout: Layout, count: int, columns: Ints | None = None) -> "ColumnBins":
        """Gives each column up to `count` bins. They come from the layout's quantiles, and so reveal no more."""
        columns = np.arange(layout.columns) if columns is None else columns
        has_gaps = np.zeros(len(columns), bool) if layout.gapless is None else ~layout.gapless[columns]
        cuts = np.full((count - 1, len(columns)), np.inf, np.float32)
        for place, column in enumerate(columns):
            most, categories = count - 1 - has_gaps[place], layout.categories[column]
            own = np.arange(categories)[:most] if categories else _even_cuts(layout.quantiles[column], most)
            cuts[: len(own), place] = own
        return ColumnBins(layout, columns, cuts, np.where(has_gaps, count - 1, UNKNOWN))

    @property
    def count(self) -> int:
        return len(self.cuts) + 1

    def take(self, chosen: Ints) -> "ColumnBins":
        return ColumnBins(self.layout, self.columns[chosen], self.cuts[:, chosen], self.gap_bins[chosen])

    def merged(self, count: int) -> Ints:
        """Returns, by bin and column, which of `count` coarser bins it lies in. Their cuts are among these cuts."""
        coarse = ColumnBins.of(self.layout, count, self.columns)
        tops = np.vstack([self.cuts, np.full(len(self.columns), np.inf)])
        places = (tops[:, None] > coarse.cuts).sum(axis=1)
        merged: Ints = np.where(np.arange(self.count)[:, None] == self.gap_bins, coarse.gap_bins, places)
        return merged

    def __call__(self, evidence: Floats) -> Ints:
        """Returns the bin of each row's value in each column, or UNKNOWN."""
        values = evidence.take(self.columns, 1)
        codes = -np.isnan(values).view(np.int8)
        for cuts in self.cuts:
            codes += (values > cuts).view(np.int8)
        if (self.gap_bins != UNKNOWN).any():
            np.copyto(codes, self.gap_bins.astype(np.int8), where=self.layout.gaps(evidence)[:, self.columns])
        return codes


def _even_cuts(quantiles: Floats, most: int) -> Floats:
    """Returns up to `most` cuts, each the one that raises the entropy of the bins most.

    So a value that many rows share gets a bin of its own.

    >>> _even_cuts(np.array([0.0, 0, 0, 0, 0, 1, 2, 3, 4]), 2).tolist()
    [0.0, 2.0]
    """
    values, counts = np.unique(quantiles, return_counts=True)
    below, edges = counts.cumsum()[:-1], np.array([0, len(quantiles)])
    for _ in range(min(most, len(below))):
        above = np.searchsorted(edges, below, side="right")
        left, right = below - edges[above - 1], edges[above] - below
        gains = left * np.log1p(right / np.maximum(left, 1)) + right * np.log1p(left / right)
        edges = np.union1d(edges, below[gains.argmax()])
    cuts: Floats = values[:-1][np.isin(below, edges)]
    return cuts
