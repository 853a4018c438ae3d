"""A sheet of open cases: a table in which each cell says whether its part has been bought."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Ints
from aia.core.errors import UsageError
from aia.core.messages import brief, listing
from aia.data.columns.cells import Column
from aia.data.columns.inference import match_column
from aia.data.sources import Source
from aia.runtime.progress import log
from aia.tasks import dense
from aia.tasks.base import Prepared, Task
from aia.tasks.table.columns import Encoded, TableColumn
from aia.tasks.table.gaps import UNAVAILABLE_WORD, blanked, empty_cells, unavailable_cells
from aia.tasks.table.items import TableItems
from aia.tasks.table.notes import NoteColumn, note_texts
from aia.tasks.table.task import TableTask

_OPEN, _UNAVAILABLE, _FILLED, _HALF_FILLED = range(4)


@dataclass(frozen=True)
class Sheet:
    items: TableItems
    # For each row and part.
    at_hand: Bools
    half_filled: Bools


@dataclass(frozen=True)
class SheetTask(TableTask):
    """Reads a table in which any column may be absent."""

    @staticmethod
    def of(task: Task, feature: str) -> "SheetTask":
        if not isinstance(task, TableTask):
            raise UsageError(f"{feature} is for tables. Run a {task.name} model live with aia ask.")
        own = SheetTask(**{field.name: getattr(task, field.name) for field in fields(task)})
        return replace(own, empty="missing")

    def locate(self, source: Source, text: str | int | None) -> list[str | None]:
        if text is not None:
            raise UsageError("--text does not apply to a table model. Leave it out.")
        found = [match_column(source, name) for name in self._names]
        if set(source.columns) <= set(found):
            # With no column to name it, a case that has had nothing yet is an empty row.
            source.keep_empty_rows()
        return found

    def prepare(self, columns: Sequence[Column], source: Source) -> Prepared:
        cells, prices = columns[: len(self.columns)], columns[len(self.columns) :]
        refused = [self.refusals(place, own) for place, own in enumerate(cells)]
        empty = [empty_cells(own, source) for own in cells]
        no_value = self.in_every_column([one | other for one, other in zip(empty, refused, strict=True)])
        states = np.select(
            [self.in_every_column(empty), no_value, self.in_every_column([~own for own in empty])],
            [_OPEN, _UNAVAILABLE, _FILLED],
            _HALF_FILLED,
        )
        prepared = super().prepare([*map(blanked, cells, refused), *prices], source)
        return replace(prepared, table=prepared.table.append_column("states", dense.pack(states)))

    def refusals(self, place: int, cells: Column) -> Bools:
        """The cells of a column that say that the part cannot be had. A category of that name is a value."""
        column = self.columns[place]
        categories = column.categories or () if isinstance(column, TableColumn) else ()
        return unavailable_cells(cells) & (UNAVAILABLE_WORD not in map(str.lower, categories))

    def sheet(self, prepared: pa.Table) -> Sheet:
        states, items = dense.unpack(prepared["states"]), self.items(prepared)
        unavailable = states == _UNAVAILABLE
        # The predictor knows no row without its free parts, so such a one is at hand, with no result.
        unavailable[:, items.free_parts] = False
        at_hand = (states != _OPEN) & ~unavailable
        values = items.values if items.values.flags.writeable else items.values.copy()
        return Sheet(replace(items, values=values, unavailable=unavailable), at_hand, states == _HALF_FILLED)

    def write(self, sheet: Sheet, place: int, rows: Ints, cells: Column) -> Encoded:
        """Fills in some rows of a column."""
        column = self.columns[place]
        if isinstance(column, NoteColumn):
            encoded = Encoded(column.scores(note_texts(cells)))
        else:
            encoded = column.encode_supplied(cells, self.layout.quantiles[self._starts[place]])
        sheet.items.values[rows, self._span(place)] = encoded.values.reshape(len(rows), -1)
        return encoded

    def announce_unknown_columns(self, source: Source, expected: Collection[str]) -> None:
        """A mistyped name would have a test ordered again."""
        found = self.locate(source, None)
        absent = {name.casefold(): name for name, own in zip(self._names, found, strict=True) if own is None}
        others = []
        for name in (name for name in source.columns if name not in found and name not in expected):
            if close := get_close_matches(name.casefold(), absent, n=1):
                log.warning(
                    f'{source.name}: the model has no column "{brief(name)}", so its cells do not count as bought. '
                    f'If it is "{brief(absent[close[0]])}", rename it.'
                )
            else:
                others.append(name)
        if others:
            log.info(
                f"{source.name}: the model has no use for {listing(others, 12)}. To copy a column, give --keep."
            )

    @property
    def _names(self) -> list[str]:
        return [*(column.name for column in self.columns), *self.cost_columns.values()]
