"""Finds values so far outside the training range that they may be typos, such as a temperature of 373."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.quoting import brief
from aia.data.columns.dates import DATE, DAY
from aia.data.columns.parser import NUMBER
from aia.data.columns.typed import TableColumn
from aia.tasks.question import usual_limits
from aia.tasks.table.task import TableTask

_MOST_CODES = 8
# New rows are usually later than every training date, so dates get a wide margin.
_DATE_MARGIN = 20 * 365 * DAY
# In multiples of the column's range.
_LONGEST_TAIL = 30
_SMALL_FRACTION = 4
_ANY_VALUE = (-np.inf, np.inf)


@dataclass(frozen=True)
class TrainingRange:
    """The range of a column of numbers, dates or times in the training data."""

    column: TableColumn
    quantiles: Floats

    @property
    def are_codes(self) -> bool:
        """Whether the column takes only a few integer values, as a grade does. Some quantiles may lie between them."""
        whole = self.quantiles[self.quantiles % 1 == 0]
        return len(whole) >= len(self.quantiles) - _MOST_CODES and 1 < len(set(whole)) <= _MOST_CODES

    def limits(self) -> tuple[float, float]:
        """Returns the limits beyond which a value is reported in an answer's `doubt`."""
        low, high, origin = *self.quantiles[[0, -1]], self.column.origin
        if self.column.kind == DATE:
            return low - _DATE_MARGIN, high + _DATE_MARGIN
        if self.are_codes:
            return np.floor(low), np.ceil(high)
        least, most = usual_limits(self.quantiles + origin)
        return least - origin, most - origin

    def extreme_limits(self) -> tuple[float, float]:
        """Returns the limits beyond which a value is more likely a typo than a rare result.

        They extend the training range by its own width, and by more on the side of a long tail. In a positive
        column, a value far below the minimum, as from a misplaced decimal point, is beyond them too.
        """
        low, middle, high = self.quantiles[[0, len(self.quantiles) // 2, -1]] + self.column.origin
        if low == high:
            return _ANY_VALUE
        sides = np.array([middle - low, high - middle]).clip((high - low) / _LONGEST_TAIL)
        below, above = (high - low) * np.maximum(sides / sides[::-1], 1)
        least = max(low - below, low / _SMALL_FRACTION if low >= 0 else -np.inf)
        usual = self.limits()
        return min(least - self.column.origin, usual[0]), max(high + above - self.column.origin, usual[1])

    def doubt(self, shown: str) -> str:
        return f"{brief(self.column.name)} of {brief(shown, 20)} is outside what training saw ({self.span('to')})."

    def span(self, word: str) -> str:
        ends = self.quantiles[[0, -1]].tolist()
        if self.column.kind == NUMBER and not self.column.origin:
            ends = list(map(_rounded, ends))
        return f" {word} ".join(brief(self.column.show(end)) for end in ends)


@dataclass(frozen=True)
class RangeCheck:
    """Checks rows for values outside the training range. They come as a matrix, with NaN for values to ignore."""

    task: TableTask

    def doubts(self, values: Floats) -> list[str | None]:
        """Returns for each row a warning that names its values far outside the training range, or None."""
        doubts: list[str | None] = [None] * len(values)
        low, high = self._limits
        for row, place in np.argwhere((values < low) | (values > high)).tolist():
            seen = self._ranges[place]
            doubt = seen.doubt(seen.column.show(values[row, place]))
            doubts[row] = f"{doubts[row]} {doubt}" if doubts[row] else doubt
        return doubts

    def are_extreme(self, values: Floats) -> Bools:
        """Marks the rows with a value that is more likely a typo than a rare result."""
        low, high = self._extreme_limits
        extreme: Bools = ((values < low) | (values > high)).any(axis=1)
        return extreme

    def of_parts(self, values: Floats, rows: Ints, parts: Ints, confirmed: Bools | bool = False) -> Floats:
        """Keeps only the values of part `parts[i]` in row `rows[i]` that are not `confirmed`. The rest become NaN."""
        held = np.zeros((len(values), self.task.layout.parts), bool)
        held[rows, parts] = True
        return np.where(held[:, self.task.layout.part_of_column] > confirmed, values, np.nan)

    @cached_property
    def _ranges(self) -> dict[int, TrainingRange]:
        return {
            start: TrainingRange(column, self.task.layout.quantiles[start])
            for column, start in zip(self.task.columns, self.task.starts.tolist(), strict=False)
            if isinstance(column, TableColumn) and column.categories is None
        }

    @cached_property
    def _limits(self) -> Floats:
        return self._limits_of_all(TrainingRange.limits)

    @cached_property
    def _extreme_limits(self) -> Floats:
        return self._limits_of_all(TrainingRange.extreme_limits)

    def _limits_of_all(self, limits: Callable[[TrainingRange], tuple[float, float]]) -> Floats:
        places = range(self.task.layout.columns)
        return np.array([limits(self._ranges[at]) if at in self._ranges else _ANY_VALUE for at in places]).T


def _rounded(value: float) -> float:
    return float(value if abs(value) >= 1e6 else round(value) if abs(value) >= 1e3 else f"{value:.4g}")
