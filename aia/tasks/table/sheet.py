"""Reads a sheet of cases in progress: a table whose filled cells are the parts that have been bought so far."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from difflib import SequenceMatcher
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Ints
from aia.core.errors import UsageError
from aia.core.quoting import brief, listing
from aia.data.columns import gaps
from aia.data.columns.cells import Column, as_mask, flat, is_text
from aia.data.columns.inference import match_column
from aia.data.columns.names import name_key
from aia.data.columns.typed import ParsedCells, TableColumn
from aia.data.sources import Source
from aia.options.declaration import Columns
from aia.runtime.progress import inform
from aia.tasks import dense
from aia.tasks.base import Prepared, Task
from aia.tasks.table.free_text import FreeTextColumn
from aia.tasks.table.items import TableItems
from aia.tasks.table.outliers import TrainingRange
from aia.tasks.table.task import TableTask

# Written after a number, this confirms it, however far it lies outside the training range.
CONFIRMED = "!"
_OPEN, _UNAVAILABLE, _FILLED, _HALF_FILLED = range(4)
_LEAST_SIMILARITY = 0.75
_FEWEST_LETTERS = 3


@dataclass(frozen=True)
class Sheet:
    """A sheet's rows as items, with masks of the parts that have been bought, wholly or in part."""

    items: TableItems
    # By row and part: whether it has been bought, and whether only some of its cells are filled.
    at_hand: Bools
    half_filled: Bools
    # By row and column of the layout: whether the user confirmed the value with "!".
    confirmed: Bools


@dataclass(frozen=True)
class SheetTask(TableTask):
    """A table task that reads a sheet, in which any column may be absent and any cell not yet bought."""

    @staticmethod
    def of(task: Task, feature: str) -> "SheetTask":
        """Converts a table task to a sheet task. Other tasks raise a UsageError, which names `feature`."""
        if not isinstance(task, TableTask):
            raise UsageError.of("{} is for tables. Run a {} model live with {aia ask}.", feature, task.name)
        own = SheetTask(**{field.name: getattr(task, field.name) for field in fields(task)})
        return replace(own, empty="missing")

    def locate(self, source: Source, text: Columns) -> list[str | None]:
        found = [match_column(source, name) for name in self._names]
        if set(source.columns) <= set(found):
            # If no column names the cases, a new case is an empty row.
            source.keep_empty_rows()
        return found

    def prepare(self, columns: Sequence[Column], source: Source) -> Prepared:
        cells, marks = zip(*map(self._without_marks, range(len(self.columns)), columns), strict=True)
        prices = columns[len(self.columns) :]
        confirmed = np.column_stack(marks).repeat(np.diff(self.starts), axis=1)
        refused = [self.refusals(place, own) for place, own in enumerate(cells)]
        empty = [gaps.empty_cells(own, source) | self._not_done(at, own) for at, own in enumerate(cells)]
        no_value = self.in_every_column([one | other for one, other in zip(empty, refused, strict=True)])
        states = np.select(
            [self.in_every_column(empty), no_value, self.in_every_column([~own for own in empty])],
            [_OPEN, _UNAVAILABLE, _FILLED],
            _HALF_FILLED,
        )
        prepared = super().prepare([*map(gaps.blanked, cells, refused), *prices], source)
        table = prepared.table.append_column("states", dense.pack(states))
        return replace(prepared, table=table.append_column("confirmed", dense.pack(confirmed)))

    def refusals(self, place: int, cells: Column) -> Bools:
        """Returns a mask of the cells that say "unavailable", unless that is one of the column's categories."""
        return gaps.unavailable_cells(cells) & (gaps.UNAVAILABLE_WORD not in self._categories(place))

    def sheet(self, prepared: pa.Table) -> Sheet:
        states, items = dense.unpack(prepared["states"]), self.items(prepared)
        unavailable = states == _UNAVAILABLE
        # The predictor has seen no row without its free parts, so an unavailable one counts as having no result.
        unavailable[:, items.free_parts] = False
        at_hand = (states != _OPEN) & ~unavailable
        values = items.values if items.values.flags.writeable else items.values.copy()
        items = replace(items, values=values, unavailable=unavailable)
        return Sheet(items, at_hand, states == _HALF_FILLED, dense.unpack(prepared["confirmed"]) > 0)

    def write(self, sheet: Sheet, place: int, rows: Ints, cells: Column) -> ParsedCells:
        """Parses `cells`, and stores them in these rows of the sheet, in the column with index `place`."""
        encoded = self.columns[place].parse_supplied(cells, self.quantiles_of(place))
        sheet.items.values[rows, self._span(place)] = encoded.values.reshape(len(rows), -1)
        return encoded

    def check_unknown_columns(self, source: Source, expected: Collection[str], announce: bool = True) -> None:
        """Raises an error if an unknown column looks like a misnamed part, and logs the other unknown columns."""
        found = self.locate(source, None)
        absent = [place for place, own in enumerate(found) if own is None]
        unknown = [name for name in source.columns if name not in found and name not in expected]
        for name in unknown:
            meant = [at for at in absent if _may_mean(name, self._names[at]) and self._fits(source, name, at)]
            if meant:
                part = max((self._names[at] for at in meant), key=partial(_similarity, name))
                problem = f'has a column "{brief(name)}" but no column "{brief(part)}", which would be ordered again.'
                advice = "If they are the same, rename it. If not, give {--keep} or {--ignore}."
                raise source.error(problem, advice, keep=name, ignore=name)
        if unknown and announce:
            unused = f"{source.name}: the model does not use {listing(unknown, 12)}"
            inform("{}. To copy a column to the output, give {--keep}.", unused)

    def _fits(self, source: Source, name: str, place: int) -> bool:
        """Returns whether most values in the source's column `name` are plausible for the model's column `place`."""
        if place >= len(self.columns) or isinstance(column := self.columns[place], FreeTextColumn):
            return True
        cells, quantiles = source.sample([name])[name], self.quantiles_of(place)
        filled = ~gaps.gap_cells(cells, source, holds_numbers=column.categories is None)
        values = column.parse(cells, source, quantiles).values[filled]
        least, most = (-np.inf, np.inf) if column.categories else TrainingRange(column, quantiles).limits()
        return bool(2 * ((least <= values) & (values <= most)).sum() >= len(values))

    def _not_done(self, place: int, cells: Column) -> Bools:
        """Returns a mask of the cells that say "not done" or the like, unless the column has that category."""
        return gaps.cells_among(cells, gaps.NOT_DONE_WORDS - self._categories(place))

    def _categories(self, place: int) -> set[str]:
        column = self.columns[place]
        return set(map(str.lower, column.categories or ())) if isinstance(column, TableColumn) else set()

    def _without_marks(self, place: int, cells: Column) -> tuple[Column, Bools]:
        """Strips the "!" that confirms an unusual number, and returns the cells with a mask of those that had it."""
        column = self.columns[place]
        if not is_text(cells) or isinstance(column, FreeTextColumn) or column.categories is not None:
            return cells, np.zeros(len(cells), bool)
        marked = as_mask(pc.ends_with(trimmed := pc.utf8_rtrim_whitespace(flat(cells)), CONFIRMED))
        return pc.utf8_rtrim(trimmed, f"{CONFIRMED} ") if marked.any() else cells, marked

    @property
    def _names(self) -> list[str]:
        return [*(column.name for column in self.columns), *self.cost_columns.values()]


def _may_mean(written: str, name: str) -> bool:
    """Returns whether `written` could mean `name`: as a misspelling, as an abbreviation, or with a word added.

    >>> [_may_mean(written, "temperature") for written in ("temperatur", "temp", "Temperature (C)", "tempo")]
    [True, True, True, False]
    >>> [_may_mean(*pair) for pair in [("ths", "TSH"), ("bmj", "bmi"), ("lab2", "lab1"), ("patient", "pain")]]
    [True, True, False, False]
    """
    one, other = name_key(written), name_key(name)
    numbers = [re.findall(r"\d+", own) for own in (one, other)]
    if not (one and other) or (all(numbers) and numbers[0] != numbers[1]):
        return False
    if _words(name) <= _words(written) or _similarity(written, name) >= _LEAST_SIMILARITY:
        return True
    if min(len(one), len(other)) < _FEWEST_LETTERS:
        return False
    one_differs = len(one) == len(other) and sum(map(str.__ne__, one, other)) == 1
    is_shortened = other.startswith(one) or _words(written) <= _words(name)
    return one_differs or is_shortened or sorted(one) == sorted(other)


def _similarity(written: str, name: str) -> float:
    return SequenceMatcher(None, name_key(written), name_key(name)).ratio()


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))
