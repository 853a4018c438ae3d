"""`Model.predict(fetch=...)`: answers rows whose parts the user's function fetches on demand, round by round."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Ints
from aia.core.errors import UsageError
from aia.core.quoting import listing
from aia.core.unavailable import UNAVAILABLE
from aia.core.wording import option
from aia.data.columns.cells import as_column
from aia.data.columns.gaps import blanked, mark_missing_value
from aia.data.columns.inference import resolve_column
from aia.data.sources import open_sources
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.model.notices import announce
from aia.options.declaration import listed
from aia.options.model_use import PredictOptions
from aia.options.reading import missing_words
from aia.runtime.progress import log
from aia.serving.allowances import BatchAccount, Bill, grant_round
from aia.serving.answers import for_every_record
from aia.serving.drift import DriftMonitor, DriftSigns
from aia.serving.monitors import FarRows, SheetChunk, SheetMistakes, watched
from aia.serving.sheets import Cases
from aia.tasks.reader import Chunk, Reader, skip_log
from aia.tasks.table.sheet import Sheet, SheetTask

# Takes a part's name and the rows that want it, and returns a value for each row.
Fetch = Callable[[str, pa.Table], Any]
_stacked = partial(pa.concat_tables, promote_options="permissive")


def predict_fetching(
    model: Fitted, choice: Choice, data: Any, options: PredictOptions, fetch: Fetch
) -> tuple[pa.Table, Bill, DriftMonitor]:
    """Answers every row of a sheet, and calls `fetch` for the parts that the rows want."""
    task, options = SheetTask.of(model.task, "fetch"), model.with_reading(options)
    if not callable(fetch) or options.get("with_text"):
        raise UsageError(
            "fetch must be a function that takes a part's name and a table of rows. It cannot be combined with "
            "with_text."
        )
    with open_sources(data, options) as sources:
        keep = listed(options.get("keep"))
        kept = {str(name): resolve_column(sources[0], name, option("keep")) for name in keep}
        for source in sources:
            task.check_unknown_columns(source, [*kept.values(), model.label_column], announce=False)
        every_column = [(name, option("fetch")) for name in sources[0].columns]
        reader = Reader(task, skip_log(options, default=None), options, extra=every_column)
        chunks = list(reader.chunks(sources, conclude=False))
    announce(model, choice)
    rows = _stacked(pa.table(chunk.extra).take(chunk.used) for chunk in chunks)
    sheet = task.sheet(pa.concat_tables([chunk.prepared for chunk in chunks]))
    supplier = _Supplier(task, sheet, rows, fetch, missing_words(options))
    cases, account = supplier.run_rounds(model, choice)

    mistakes, far_rows = SheetMistakes(task.part_names, choice.budget), FarRows()
    answers, tables, own = pa.table(cases.answers()), [], slice(0)
    for chunk in chunks:
        own = slice(own.stop, own.stop + len(chunk.used))
        mistakes.update(SheetChunk(chunk, sheet.half_filled[own], cases.over_budget[own]))
        extra = {name: chunk.extra[column] for name, column in kept.items()}
        sound, chunk = _without_faults(replace(chunk, extra=extra), supplier.faults[own], reader)
        tables.append(for_every_record(chunk, answers[own].filter(sound)))
    whole = _stacked(watched(tables, far_rows))
    mistakes.announce()
    account.announce(model.task.unit)
    reader.conclude()
    far_rows.announce()
    drift, ended = DriftMonitor(model, choice), cases.endings()
    cut_short = ended.strayed | (cases.choice.point != choice.point)
    drift.update(DriftSigns.of(model, choice, sheet.items, ended, cut_short))
    return whole, replace(account.bill, rows=len(whole), answered=whole["skipped"].null_count), drift


class _Supplier:
    """Calls the user's function, and writes what it returns into the sheet."""

    def __init__(
        self, task: SheetTask, sheet: Sheet, rows: pa.Table, fetch: Fetch, missing: list[str] | None
    ) -> None:
        self._task, self._sheet, self._rows, self._fetch, self._missing = task, sheet, rows, fetch, missing
        # Why each row gets no answer, or "". A bad value must not end a run in which other rows have paid.
        self.faults = np.full(len(rows), "", object)
        self._said: set[str] = set()

    def run_rounds(self, model: Fitted, choice: Choice) -> tuple[Cases, BatchAccount]:
        """Fetches the free parts, and then the wanted parts in rounds, until --spend can pay for no more."""
        for part in self._sheet.items.free_parts.tolist():
            self._order(part, np.flatnonzero(~self._sheet.at_hand[:, part]))
        cases = Cases(model, choice, self._sheet)
        while True:
            requests = cases.requests()
            granted, account = grant_round(choice.spend, cases.bill(len(cases.wants)), requests)
            if not len(buyers := requests.rows[granted]):
                return cases, account
            for part in np.unique(cases.wants[buyers]).tolist():
                self._order(part, buyers[cases.wants[buyers] == part])
            cases.resume()

    def _order(self, part: int, rows: Ints) -> None:
        """Fetches one part for some rows, and records for each row whether it was supplied or is unavailable."""
        if not len(rows):
            return
        task, items, name = self._task, self._sheet.items, self._task.part_names[part]
        assert items.unavailable is not None
        values = _as_list(self._fetch(name, self._rows.take(rows)), name, len(rows))
        values = mark_missing_value(values, self._missing)
        places = np.flatnonzero(task.part_of_column == part).tolist()
        names = [task.columns[place].name for place in places]
        refused = np.ones(len(rows), bool)
        columns = zip(*(_cells(value, name, names) for value in values), strict=True)
        for place, column in zip(places, columns, strict=True):
            cells = as_column([None if cell is UNAVAILABLE else cell for cell in column])
            refusals = task.refusals(place, cells) | np.array([cell is UNAVAILABLE for cell in column])
            refused &= refusals
            encoded = task.write(self._sheet, place, rows, blanked(cells, refusals))
            for reason, bad in encoded.malformed.items():
                self.faults[rows[bad]] = f"{reason}, as fetched"
            for notice in encoded.notices:
                if notice not in self._said:
                    self._said.add(notice)
                    log.info(notice)
        refused &= part not in items.free_parts
        self._sheet.at_hand[rows, part], items.unavailable[rows, part] = ~refused, refused
        # Nothing more is bought for a row that will get no answer.
        faulty = rows[self.faults[rows] != ""]
        items.unavailable[faulty] = ~self._sheet.at_hand[faulty]


def _as_list(given: Any, part: str, count: int) -> list[Any]:
    """Returns what the function gave as a list of `count` plain values."""
    if given is UNAVAILABLE:
        return [given] * count
    if isinstance(given, Mapping) or hasattr(given, "columns"):  # a column for each cell of the part
        given = pa.table(given)
    values = given.to_pylist() if hasattr(given, "to_pylist") else given
    values = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else None
    if values is None or len(values) != count:
        found = type(given).__name__ if values is None else f"{len(values):,} values"
        raise UsageError(
            f'For "{part}", fetch was given {count:,} rows and returned {found}. Return one value per row.'
        )
    return [value.as_py() if isinstance(value, pa.Scalar) else value for value in values]


def _cells(value: Any, part: str, names: list[str]) -> list[Any]:
    """Splits one row's value for a part into a cell for each of the part's columns."""
    if value is None or value is UNAVAILABLE or (len(names) == 1 and not isinstance(value, Mapping)):
        return [value] * len(names)
    if not isinstance(value, Mapping) or not set(names) <= set(value):
        raise UsageError(f'For "{part}", fetch has to give each row a dict with the keys {listing(names)}.')
    return [value[name] for name in names]


def _without_faults(chunk: Chunk, faults: np.ndarray, reader: Reader) -> tuple[Bools, Chunk]:
    """Skips the rows that were given a bad value. Returns a mask of the others, and the new chunk."""
    reasons = np.array(chunk.reasons or [None] * len(chunk.records), object)
    sound: Bools = faults == ""
    for reason in dict.fromkeys(faults[~sound]):
        reasons[positions := chunk.used[faults == reason]] = reason
        reader.skips.add(chunk.records, positions, reason, malformed=True)
    return sound, replace(chunk, used=chunk.used[sound], reasons=reasons.tolist())
