"""The shape of items whose parts are groups of numeric columns: table cells, patch scores, channel scores."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from aia.core.anonymity import coarse_quantiles
from aia.core.arrays import Bools, Floats, Ints, offsets_of
from aia.core.parts import Subsets
from aia.core.storage import storable

_QUANTILES = np.linspace(0, 1, 65)
# Only this many of a column's commonest categories are one-hot encoded. Codes are in order of frequency.
_MOST_INDICATORS = 24
_FEWEST_GAPS = 10
# From this share of the parts on, masking whole rows is faster than copying part by part.
_MASKED_FROM = 0.05


@storable("layout")
@dataclass(frozen=True)
class Layout:
    """Which columns belong to each part, and how the values bought so far are stored as a row of evidence.

    A row of evidence has every column's value, part after part, and then a flag for each part. An unbought value is
    NaN with the flag 0. A value that was bought but is missing, called a gap, is NaN with the flag 1.
    """

    widths: Ints  # columns in each part
    categories: Ints  # how many each column has; 0 for a numeric column
    quantiles: Floats  # of each column, on training rows; rounded, so that none is one row's value
    # Columns with too few gaps in training to learn what one means. There, a gap counts as unbought.
    gapless: Bools | None = field(default=None, kw_only=True)
    # In a series, the columns of one step.
    channels: int = field(default=1, kw_only=True)

    @staticmethod
    def fit(widths: Ints, categories: Ints, values: Floats) -> "Layout":
        quantiles = np.zeros((values.shape[1], len(_QUANTILES)))
        # NaN sorts last, so the columns with as many known values are done together.
        ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
        for count in np.unique(counts[counts > 0]):
            quantiles[counts == count] = coarse_quantiles(ordered[:count, counts == count], _QUANTILES).T
        return Layout(widths, categories, quantiles)

    def learning_gaps_from(self, values: Floats) -> "Layout":
        return replace(self, gapless=np.count_nonzero(np.isnan(values), axis=0) < _FEWEST_GAPS)

    @cached_property
    def parts(self) -> int:
        return len(self.widths)

    @cached_property
    def columns(self) -> int:
        return len(self.categories)

    @cached_property
    def part_of_column(self) -> Ints:
        return np.repeat(np.arange(self.parts), self.widths)

    @cached_property
    def columns_of_part(self) -> Ints:
        """Returns each part's column indices as a matrix row, padded by repeating the part's last column."""
        steps = np.minimum(np.arange(self.widths.max()), self.widths[:, None] - 1)
        columns: Ints = offsets_of(self.widths)[:-1, None] + steps
        return columns

    def blank(self, count: int) -> Floats:
        evidence = np.zeros((count, self.columns + self.parts), np.float32)
        evidence[:, : self.columns] = np.nan
        return evidence

    def observe(self, evidence: Floats, parts: Ints, content: Floats) -> Floats:
        return self._fill(evidence.copy(), np.arange(len(parts)), parts, content)

    def evidence(self, subsets: Subsets) -> Floats:
        """Returns the evidence of each subset. Items that have every value at hand offer them as `all_values`."""
        values, acquired = getattr(subsets.batch.items, "all_values", None), subsets.acquired
        if values is None or np.count_nonzero(acquired) < _MASKED_FROM * acquired.size:
            return self._fill(self.blank(len(subsets.rows)), *subsets.contents)
        values = values[subsets.rows]
        if self.gapless is not None and (gaps := np.isnan(values) & self.gapless).any():
            acquired = acquired & ~np.logical_and.reduceat(gaps, offsets_of(self.widths)[:-1], axis=1)
        return np.hstack([self.masked(values, acquired), acquired], dtype=np.float32)

    def masked(self, values: Floats, acquired: Bools) -> Floats:
        """Returns rows of values with NaN for the parts that are not `acquired`."""
        if self.columns > self.parts:
            acquired = acquired.take(self.part_of_column, axis=1)
        # 0 / 0 is NaN. Dividing is several times as fast as `np.where` on a random mask.
        factors = acquired.astype(np.float32)
        with np.errstate(invalid="ignore"):
            factors /= factors
        factors *= values
        return factors

    def values(self, evidence: Floats) -> Floats:
        return evidence[:, : self.columns]

    def flags(self, evidence: Floats) -> Floats:
        return evidence[:, self.columns : self.columns + self.parts]

    def scaled(self, evidence: Floats) -> Floats:
        """Encodes numbers as ranks from -1 to 1 and one-hot encodes categories. Unknown values become 0."""
        values = self.values(evidence)
        numbers, ranks = self._ranks
        columns, codes = self._indicators
        features = np.zeros((len(values), len(numbers) + len(columns)), np.float32)
        by_column = values.T[numbers]
        known: Bools = ~np.isnan(by_column)
        for place in np.nonzero(known.any(axis=1))[0].tolist():
            [rows] = known[place].nonzero()
            features[rows, place] = np.interp(by_column[place, rows], *ranks[place])
        if len(columns):
            features[:, len(numbers) :] = values[:, columns] == codes
        return features

    def filled(self, evidence: Floats) -> Floats:
        """Returns features without NaN: the `scaled` values, a flag per bought part, and a flag per missing cell.

        The zeros for unbought values and the flags for parts follow He et al., section 3.
        """
        return np.hstack([self.scaled(evidence), self.flags(evidence), self.gaps(evidence)], dtype=np.float32)

    def gaps(self, evidence: Floats) -> Bools:
        """Returns a mask of the cells that were bought but are missing, ignoring the `gapless` columns."""
        if self.gapless is not None and self.gapless.all():
            return np.zeros((len(evidence), self.columns), bool)
        gaps: Bools = np.isnan(self.values(evidence)) & (evidence.take(self._flag_of_column, 1) > 0)
        return gaps if self.gapless is None else gaps & ~self.gapless

    def _fill(self, evidence: Floats, rows: Ints, parts: Ints, content: Floats) -> Floats:
        columns = self.columns_of_part.take(parts, 0)
        evidence[rows[:, None], columns] = content
        if self.gapless is None or not np.count_nonzero(gaps := np.isnan(content)):
            evidence[rows, self.columns + parts] = 1
        else:
            evidence[rows, self.columns + parts] = ~(gaps & self.gapless[columns]).all(axis=1)
        return evidence

    @cached_property
    def _ranks(self) -> tuple[Ints, list[tuple[Floats, Floats]]]:
        numbers = np.flatnonzero(self.categories == 0)
        ranks: list[tuple[Floats, Floats]] = []
        for quantiles in self.quantiles[numbers]:
            knots, tied = np.unique(quantiles, return_inverse=True)
            ranks.append((knots, np.bincount(tied, 2 * _QUANTILES - 1) / np.bincount(tied)))
        return numbers, ranks

    @cached_property
    def _flag_of_column(self) -> Ints:
        return self.columns + self.part_of_column

    @cached_property
    def _indicators(self) -> tuple[Ints, Ints]:
        counts = np.minimum(self.categories, _MOST_INDICATORS)
        columns = np.repeat(np.arange(self.columns), counts)
        return columns, np.arange(len(columns)) - offsets_of(counts)[columns]
