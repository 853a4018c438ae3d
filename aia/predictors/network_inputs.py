"""Encodes a table's values as a network's inputs. All the inputs of a column that was not bought are zero."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from aia.core.arrays import Floats, Ints, offsets_of, ranges
from aia.core.layout import Layout
from aia.core.storage import storable
from aia.predictors.trees import GAP_IN_NUMBERS

# The number of pieces of each numeric column is this divided by the number of such columns.
_PIECES_IN_ALL = 160
_MOST_PIECES = 16
# With more numeric columns, flags double the work and only add noise. An unbought value then counts as average.
_MOST_FLAGS = 160
_ROWS_PER_PIECE = 400
_MOST_INDICATORS = 64
_HEIGHT = 0.5
# A standardised column is scaled down to span at most this much, so that a rare value is not an outlier.
_WIDEST_SPAN = 4.0
# A sparse product is faster than a dense one below this share of known values, given enough cells.
_SPARSE_BELOW = 0.1
_FEWEST_SPARSE_CELLS = 20_000


@storable("input-encoding")
@dataclass(frozen=True)
class InputEncoding:
    """Each input reads one column: it is either a clipped linear function of the value, or a test for one code.

    A number has its standardised value and, if the table is narrow enough, a flag that it is known and a piecewise
    linear encoding between its quantiles. A category is one-hot encoded. A gap has an input of its own.
    """

    columns: Ints  # in rising order
    # The code that each input tests for, or NaN.
    codes: Floats
    # Four rows: the lower and upper limits, the slopes, and the inputs at the lower limits.
    ramps: Floats

    @staticmethod
    def of(layout: Layout, rows: int) -> "InputEncoding":
        numbers = max(int(np.count_nonzero(layout.categories == 0)), 1)
        pieces = min(_PIECES_IN_ALL // numbers, 2 + rows // _ROWS_PER_PIECE, _MOST_PIECES)
        inputs: list[tuple[float, ...]] = []
        for column, (count, quantiles) in enumerate(zip(layout.categories, layout.quantiles, strict=True)):
            codes: list[float] = list(range(min(count, _MOST_INDICATORS)))
            if layout.gapless is None or not layout.gapless[column]:
                codes.append(count or GAP_IN_NUMBERS)
            inputs += [(column, code, 0, 0, 0, 0) for code in codes]
            if not count:
                inputs += [
                    (column, np.nan, *ramp) for ramp in _ramps(quantiles, pieces, numbers <= _MOST_FLAGS)
                ]
        table = np.array(inputs, np.float32).T
        return InputEncoding(table[0].astype(np.int64), table[1].copy(), table[2:].copy())

    def __call__(self, values: Floats) -> Floats:
        """Encodes rows as `tree_inputs` gives them. The result is a SciPy sparse array if few values are known."""
        known = values == values
        if values.size < _FEWEST_SPARSE_CELLS or np.count_nonzero(known) > _SPARSE_BELOW * values.size:
            return self._encode(values.take(self.columns, axis=1), self.codes, self.ramps)
        from scipy.sparse import csr_array

        cells = np.flatnonzero(known)
        columns = cells % values.shape[1]
        counts = np.diff(self._firsts)[columns]
        inputs = ranges(self._firsts[columns], counts)
        encoded = self._encode(
            values.take(cells).repeat(counts), self.codes[inputs], self.ramps.take(inputs, 1)
        )
        offsets = offsets_of(counts)[cells.searchsorted(np.arange(len(values) + 1) * values.shape[1])]
        sparse: Floats = csr_array((encoded, inputs, offsets), shape=(len(values), len(self.columns)))
        return sparse

    def _encode(self, values: Floats, codes: Floats, ramps: Floats) -> Floats:
        lows, highs, slopes, starts = ramps
        # `fmax` turns NaN into the lower limit, so that the mask below gives zero.
        inputs: Floats = np.fmax(values, lows)
        np.minimum(inputs, highs, out=inputs)
        inputs -= lows
        inputs *= slopes
        inputs += starts
        inputs *= values > np.float32(GAP_IN_NUMBERS)
        if self._has_codes:
            inputs += values == codes
        return inputs

    @cached_property
    def _firsts(self) -> Ints:
        return offsets_of(np.bincount(self.columns))

    @cached_property
    def _has_codes(self) -> bool:
        return not np.isnan(self.codes).all()


def _ramps(quantiles: Floats, pieces: int, flagged: bool) -> Iterator[tuple[float, float, float, float]]:
    """Yields the lower limit, upper limit, slope and starting height of each input of a numeric column."""
    distinct = np.unique(quantiles.astype(np.float32)).astype(np.float64)
    # Values so close together would overflow a slope.
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-30]
    if flagged or len(distinct) < 2:
        yield 0, 0, 0, _HEIGHT
    if len(distinct) < 2:
        return
    # The outermost quantiles are nearly the extremes, so they count only where the others do not vary.
    low, high = quantiles[[1, -2]] if quantiles[-2] - quantiles[1] > 1e-30 else distinct[[0, -1]]
    inner = quantiles.clip(low, high)
    slope = 1 / max(inner.std(), (high - low) / _WIDEST_SPAN)
    low, high = max(distinct[0], low - (high - low) / 2), min(distinct[-1], high + (high - low) / 2)
    yield low, high, slope, (low - inner.mean()) * slope
    if (pieces := min(pieces, len(distinct) - 1)) > 1:
        for low, high in pairwise(
            distinct[np.linspace(0, len(distinct) - 1, pieces + 1).round().astype(int)]
        ):
            slope = _HEIGHT / (high - low)
            yield low, high, slope, (low - quantiles.clip(low, high).mean()) * slope
