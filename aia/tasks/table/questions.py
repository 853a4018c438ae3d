"""Builds the prompt that asks a person for the cells of a table's part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.errors import AiaError
from aia.core.quoting import brief, listing
from aia.data.columns.cells import as_column
from aia.data.columns.parser import NUMBER
from aia.data.columns.typed import TableColumn
from aia.tasks.question import Question, as_json, split_line
from aia.tasks.table.free_text import FreeTextColumn
from aia.tasks.table.outliers import TrainingRange
from aia.tasks.table.task import TableTask

_MOST_CATEGORIES = 30
_MOST_COLUMNS = 20
_LONGEST_HINT = 45


@dataclass(frozen=True)
class _CellQuestion:
    column: TableColumn | FreeTextColumn
    quantiles: Floats

    @property
    def hint(self) -> str:
        column = self.column
        if isinstance(column, FreeTextColumn):
            return "free text"
        if column.categories is not None:
            return _either(column.categories)
        if column.kind != NUMBER:
            return f"a {column.kind} like {column.show(self.quantiles[-1])}"
        if self.quantiles[0] == self.quantiles[-1]:
            return "a number"
        seen = TrainingRange(column, self.quantiles)
        return seen.span("or" if seen.are_codes and np.ptp(self.quantiles) == 1 else "to")

    def doubt(self, cell: Any) -> str | None:
        column = self.column
        if isinstance(column, FreeTextColumn) or column.categories is not None:
            return None
        [value] = column.parse_supplied(as_column([cell]), self.quantiles).values
        seen = TrainingRange(column, self.quantiles)
        least, most = seen.limits()
        return seen.doubt(str(cell)) if value < least or value > most else None


def question(task: TableTask, part: int) -> Question:
    places = task.places_of(part)
    cells = {name: _CellQuestion(task.columns[at], task.quantiles_of(at)) for name, at in places.items()}
    name = brief(task.part_names[part], 30)

    def value(line: str) -> Any:
        if isinstance(given := as_json(line), Mapping):
            return given
        if len(cells) == 1:
            return line
        typed = given or split_line(line, len(cells))
        if len(typed) != len(cells):
            raise AiaError(f'"{name}" takes {len(cells)} values, not {len(typed)}: {listing(cells, 5)}.')
        return dict(zip(cells, typed, strict=True))

    def doubt(given: Any) -> str | None:
        by_column = given if isinstance(given, Mapping) else dict.fromkeys(cells, given)
        return next(filter(None, (cell.doubt(by_column.get(column)) for column, cell in cells.items())), None)

    if len(cells) > 1:
        each = [f"{brief(column, 30)} ({cell.hint})" for column, cell in list(cells.items())[:_MOST_COLUMNS]]
        more = f" and {len(cells) - len(each):,} more" * (len(cells) > len(each))
        note = f"{name} has, in this order: {', '.join(each)}{more}."
        return Question(name, f"{len(cells)} values, separated by spaces", value, doubt, note)
    [hint] = (cell.hint for cell in cells.values())
    if len(hint) > _LONGEST_HINT:
        return Question(name, "", value, doubt, f"{name} can be {hint}.")
    return Question(name, hint, value, doubt)


def _either(categories: tuple[str, ...]) -> str:
    """Lists the commonest categories as alternatives.

    >>> _either(("south", "north", "east"))
    'east, north or south'
    """
    *others, last = [brief(name, 30) for name in sorted(categories[:_MOST_CATEGORIES])] or ["anything"]
    if len(categories) > _MOST_CATEGORIES:
        others, last = [*others, last], f"one of {len(categories) - _MOST_CATEGORIES:,} rarer ones"
    return f"{', '.join(others)} or {last}" if others else last
