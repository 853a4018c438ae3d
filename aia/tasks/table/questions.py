"""Asking a person for the cells of a table's part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from aia.core.arrays import Floats, offsets_of
from aia.core.errors import AiaError
from aia.core.messages import brief, listing
from aia.data.columns.dates import DATE, DAY
from aia.tasks.question import Question, as_json, cells_of, is_far_outside
from aia.tasks.table.columns import TableColumn, as_column
from aia.tasks.table.notes import NoteColumn
from aia.tasks.table.reading import NUMBER
from aia.tasks.table.survey import width_of
from aia.tasks.table.task import TableTask

_MOST_CODES = 8
_MOST_CATEGORIES = 30
_MOST_COLUMNS = 20
_LONGEST_HINT = 45
# Today is after every date of training.
_DATE_MARGIN = 20 * 365 * DAY


@dataclass(frozen=True)
class _Cell:
    column: TableColumn | NoteColumn
    quantiles: Floats

    @property
    def hint(self) -> str:
        column = self.column
        if isinstance(column, NoteColumn):
            return "free text"
        if column.categories is not None:
            return _either(column.categories)
        if column.kind != NUMBER:
            return f"a {column.kind} like {column.show(self.quantiles[-1])}"
        if self.quantiles[0] == self.quantiles[-1]:
            return "a number"
        return self._range(column, "or" if self._are_codes and np.ptp(self.quantiles) == 1 else "to")

    def doubt(self, cell: Any) -> str | None:
        column = self.column
        if isinstance(column, NoteColumn) or column.categories is not None:
            return None
        [value] = column.encode_supplied(as_column([cell]), self.quantiles).values
        if np.isnan(value):
            return None
        whole = self.quantiles + column.origin
        if column.kind == DATE:
            far = not whole[0] - _DATE_MARGIN <= value + column.origin <= whole[-1] + _DATE_MARGIN
        else:
            far = is_far_outside(value + column.origin, whole)
        is_no_code = self._are_codes and not self.quantiles[0] <= value <= self.quantiles[-1]
        if not (far or is_no_code):
            return None
        seen = self._range(column, "to")
        return f"{brief(column.name)} of {brief(str(cell), 20)} is outside what training saw ({seen})."

    @property
    def _are_codes(self) -> bool:
        """A few whole numbers. A quantile may fall between two of them."""
        whole = self.quantiles[self.quantiles % 1 == 0]
        return len(whole) >= len(self.quantiles) - _MOST_CODES and 1 < len(set(whole)) <= _MOST_CODES

    def _range(self, column: TableColumn, word: str) -> str:
        low, high = (column.show(end) for end in self.quantiles[[0, -1]])
        if column.kind == NUMBER and not column.origin:
            low, high = (column.show(_rounded(end)) for end in self.quantiles[[0, -1]])
        return f"{brief(low)} {word} {brief(high)}"


def question(task: TableTask, part: int) -> Question:
    starts = offsets_of(np.array(list(map(width_of, task.columns))))
    cells = {
        task.columns[place].name: _Cell(task.columns[place], task.layout.quantiles[starts[place]])
        for place in np.flatnonzero(task.part_of_column == part).tolist()
    }
    name = brief(task.part_names[part], 30)

    def value(line: str) -> Any:
        if isinstance(given := as_json(line), Mapping):
            return given
        if len(cells) == 1:
            return line
        typed = given or cells_of(line, len(cells))
        if len(typed) != len(cells):
            raise AiaError(f'"{name}" takes {len(cells)} values, not {len(typed)}: {listing(cells, 5)}.')
        return dict(zip(cells, typed, strict=True))

    def doubt(given: Any) -> str | None:
        by_column = given if isinstance(given, Mapping) else dict.fromkeys(cells, given)
        return next(filter(None, (cell.doubt(by_column.get(column)) for column, cell in cells.items())), None)

    if len(cells) > 1:
        each = [f"{brief(column, 30)} ({cell.hint})" for column, cell in list(cells.items())[:_MOST_COLUMNS]]
        more = f" and {len(cells) - len(each):,} more" * (len(cells) > len(each))
        note = f"{name} is, in this order: {', '.join(each)}{more}."
        return Question(name, f"{len(cells)} values, with spaces between", value, doubt, note)
    [hint] = (cell.hint for cell in cells.values())
    if len(hint) > _LONGEST_HINT:
        return Question(name, "", value, doubt, f"{name} can be {hint}.")
    return Question(name, hint, value, doubt)


def _either(categories: tuple[str, ...]) -> str:
    """
    >>> _either(("south", "north", "east"))
    'east, north or south'
    """
    *others, last = [brief(name, 30) for name in sorted(categories[:_MOST_CATEGORIES])] or ["anything"]
    if len(categories) > _MOST_CATEGORIES:
        others, last = [*others, last], f"one of {len(categories) - _MOST_CATEGORIES:,} rarer ones"
    return f"{', '.join(others)} or {last}" if others else last


def _rounded(value: float) -> float:
    return float(value if abs(value) >= 1e6 else round(value) if abs(value) >= 1e3 else f"{value:.4g}")
