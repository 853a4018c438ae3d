"""Formats for time series: ragged UCR rows, the .ts files of aeon and sktime, and tables in long form."""

import re
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Floats, Ints, offsets_of
from aia.core.errors import AiaError
from aia.core.quoting import brief
from aia.core.wording import message
from aia.data.columns.cells import nulls, to_labels, to_text
from aia.data.columns.dates import MONTH_FIRST, read_moments
from aia.data.columns.gaps import MISSING_NUMBERS
from aia.data.columns.numbers import is_number, to_numbers
from aia.data.columns.quantities import to_readings
from aia.data.files.text import Text
from aia.data.formats.base import Row, RowBatch, Source, TextSource
from aia.data.limits import MAX_LONG_FORM_CELLS
from aia.options.reading import SourceOptions

# Two tabs or two commas in a row have a gap between them.
_SEPARATOR = re.compile(r" *[,\t] *| +")
_STAMPED = re.compile(r"\([^(),]*,([^(),]*)\)")
_PROBED_LINES = 200
_LEAST_STEPS = 8


class _SeriesLines(TextSource):
    """A format with one series a line. A column holds each line's steps as a list in brackets."""

    @abstractmethod
    def _row(self, line: str) -> Row: ...

    def _listed(self, steps: str) -> str:
        if self.missing or re.search(r"[^-+.0-9eE, \t]|(^|[,\t]) *([,\t]|$)", steps):
            gaps = MISSING_NUMBERS.union(word.lower() for word in self.missing or ())
            cells = _SEPARATOR.split(steps.strip(" "))
            steps = ",".join("NaN" if cell.lower() in gaps else cell for cell in cells)
        return f"[{steps}]"

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            rows = [(at, self._row(line)) for at, line in block.filled() if line[0] not in "#%@"]
            yield RowBatch.of_rows(rows, columns)


class RaggedSeries(_SeriesLines):
    """UCR rows of differing lengths: a label, and then the steps."""

    format = "ragged series"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        if text.format_stated:
            return cls(text, ["label", "series"])
        lines = [line.strip(" ") for line in text.first_block().lines()[:_PROBED_LINES] if line.strip()]
        if any("," in line and "\t" in line for line in lines):  # decimal commas
            return None
        if not lines or not _is_labelled_series(_SEPARATOR.split(lines[0])):
            return None
        widths = [len(_SEPARATOR.split(line)) for line in lines]
        # One or two odd widths are broken rows of a table.
        if len(set(widths)) < min(4, max(len(lines), 2)) or max(widths) <= _LEAST_STEPS:
            return None
        rows = map(_SEPARATOR.split, lines[:50])
        return cls(text, ["label", "series"]) if all(map(_is_labelled_series, rows)) else None

    def _row(self, line: str) -> Row:
        label, *steps = _SEPARATOR.split(line, maxsplit=1)
        return {"label": label, "series": self._listed("".join(steps))}


def _is_labelled_series(cells: list[str]) -> bool:
    whole = re.fullmatch(r"[-+]?[0-9]+(\.0*(e\+00)?)?|[1-9]\.[0-9]0*e\+01", cells[0])
    return bool(whole) and all(is_number(cell) or cell.lower() in MISSING_NUMBERS for cell in cells[1:])


class TsFile(_SeriesLines):
    """The .ts files of aeon and sktime."""

    format = "ts"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        head = text.head().lower()
        if not re.search(r"(?m)^@data\s*$", head):
            return None
        if not text.format_stated and not re.search(r"(?m)^@problemname\s", head):
            return None
        labelled = re.search(r"(?m)^@(class|target)label\s+true", head) is not None
        first = next((line for _, line in text.filled_lines(peek=True) if line[0] not in "#%@"), "")
        stated = re.search(r"(?m)^@dimensions?\s+([0-9]{1,5})", head)
        count = int(stated[1]) if stated else _STAMPED.sub("", first).count(":") + 1 - labelled
        channels = [f"channel_{at}" for at in range(count)] if count > 1 else ["series"]
        return cls(text, ["label"] * labelled + channels)

    def _row(self, line: str) -> Row:
        cells = _STAMPED.sub(r"\1", line).split(":")
        labels = {"label": cells.pop() if cells[1:] else None} if self.stored[0] == "label" else {}
        channels = self.stored[len(labels) :]
        if len(cells) != len(channels):
            return "another number of channels"
        return labels | dict(zip(channels, map(self._listed, cells), strict=True))


class LongSeries(Source):
    """A table with a row for each step, gathered into a row for each series.

    A column that changes within some series becomes a list of steps. The table is read whole, since its rows may come
    in any order.
    """

    def __init__(self, rows: Source, series_id: str, time: str | None) -> None:
        self.format, self.has_header, self.missing = rows.format, rows.has_header, rows.missing
        self.value_names = {name: {} for name in rows.value_names}  # `rows` has already applied the names
        self._reading = rows.reading() | {"series_id": series_id, "time": time}
        table, lines, broken = _load(rows, [series_id, *filter(None, [time])])
        ids = to_labels(table[series_id], ()).dictionary_encode().indices.to_numpy()
        times = lines if time is None else _times(rows, table[time], lines)
        order = np.lexsort([times, ids])
        for at in order[1:][(np.diff(ids[order]) == 0) & (np.diff(times[order]) == 0)][:1]:
            problem = f'the series "{brief(str(table[series_id][at]))}" has two rows with the same time.'
            advice = message("Give each channel a column of its own, or check {--series-id} and {--time}.")
            raise _error_at(rows, lines[at], problem, advice)
        table, offsets = table.take(order), offsets_of(np.bincount(ids))
        single, steps = {}, {}
        for name in table.column_names:
            steps[self.steps_of(name)] = _as_lists(table[name], offsets, rows.decimal_comma)
            value = _one_each(table[name], offsets, rows)
            single[name] = steps[self.steps_of(name)] if value is None else value
        super().__init__(rows.name, rows.stored, rows.notes)
        self.ignored, self.hidden = rows.ignored | {*filter(None, [time])}, steps.keys()
        self.series_id, self.constants = series_id, rows.constants
        # A broken line belongs to no known series, so it is a row of its own.
        count = len(offsets) - 1
        places = pa.array([*range(count), *[None] * len(broken)], pa.int64())
        self._table = pa.table(single | steps).take(places)
        self._lines = np.append(lines[np.unique(ids, return_index=True)[1]], list(broken)).astype(np.int64)
        self._broken = dict(enumerate(broken.values(), count))

    @staticmethod
    def steps_of(name: str) -> str:
        """Returns the name of the hidden column that has this column as lists of steps, even if it is constant."""
        return f"{name}[]"

    def id_of(self, row: int) -> str:
        return str(self._table[self.series_id][row])

    def reading(self) -> SourceOptions:
        return self._reading

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        yield RowBatch(self._table.select(columns), self._lines, self._broken)


def _load(rows: Source, keys: list[str]) -> tuple[pa.Table, Ints, dict[int, str]]:
    """Returns all the rows that have every key column, their line numbers, and why each other line is broken."""
    columns = list(dict.fromkeys([*rows.every_column, *keys]))
    tables, cells = [], 0
    lines: list[Ints] = [np.empty(0, np.int64)]
    broken: dict[int, str] = {}
    for records in rows.read(columns):
        cells += len(records) * len(columns)
        if cells > MAX_LONG_FORM_CELLS:
            problem = f"has over {MAX_LONG_FORM_CELLS:,} cells, the limit for series in long form."
            raise rows.error(problem, "Split it into files of whole series.")
        lacking = np.any([nulls(to_labels(records.table[key], ("", "NaN"))) for key in keys], axis=0)
        for at in np.flatnonzero(lacking).tolist():
            broken[int(records.lines[at])] = records.broken.get(at, "no series id or no time")
        # As text, since --missing can change a column's type from one batch to the next.
        tables.append(pa.table(list(map(to_text, records.table.columns)), columns).filter(~lacking))
        lines.append(records.lines[~lacking])
    blank = RowBatch.of_rows([], columns).table
    return pa.concat_tables([blank, *tables]).combine_chunks(), np.concatenate(lines), broken


def _times(rows: Source, cells: pa.ChunkedArray, lines: Ints) -> Floats:
    """Converts times to numbers that sort in the same order."""
    numbers, _ = to_numbers(cells, rows.decimal_comma)
    if not np.isnan(numbers).any():
        return numbers
    moments = read_moments(cells)
    for at in np.flatnonzero(np.isnan(moments.day_first))[:1]:
        at = at if np.isnan(numbers).all() else np.isnan(numbers).argmax()
        advice = message("Write numbers or dates, or leave out {--time} to take the rows in their order.")
        raise _error_at(rows, lines[at], f'cannot put the time "{brief(str(cells[at]))}" in order.', advice)
    orders = {rows.date_order} if rows.date_order else moments.orders
    by_day, by_month = (np.argsort(own, stable=True) for own in (moments.day_first, moments.month_first))
    if len(orders) != 1 and (by_day != by_month).any():
        at = moments.ambiguous.argmax()
        cell = brief(str(cells[at]))
        problem = f'the order of the steps depends on whether "{cell}" starts with the day or the month.'
        raise _error_at(rows, lines[at], problem, message("Give {--date-order dmy} or mdy."))
    return moments.month_first if orders == {MONTH_FIRST} else moments.day_first


def _error_at(rows: Source, line: int, problem: str, advice: str) -> AiaError:
    return AiaError(f"{rows.name}, line {line}: {problem} " + advice).about(rows.name)


def _one_each(cells: pa.ChunkedArray, offsets: Ints, rows: Source) -> pa.Array | None:
    """Returns a column's one value for each series, ignoring empty cells, or None if it varies within a series."""
    labels = to_labels(cells, rows.missing_labels).dictionary_encode()
    codes, starts = labels.indices.fill_null(-1).to_numpy(), offsets[:-1]
    if not len(starts):
        return labels.dictionary
    highest = np.maximum.reduceat(codes, starts)
    if ((codes != np.repeat(highest, np.diff(offsets))) & (codes >= 0)).any():
        return None
    written = np.maximum.reduceat(np.where(codes >= 0, np.arange(len(codes)), -1), starts)
    return to_text(cells).take(np.where(written >= 0, written, starts))


def _as_lists(cells: pa.ChunkedArray, offsets: Ints, decimal_comma: bool) -> pa.Array:
    """Groups cells into a list of steps for each series. Non-numeric cells are kept as text, to be rejected later."""
    numbers, words = to_readings(cells, decimal_comma)
    steps = pa.array(numbers)
    if words.sum() > np.isfinite(numbers).sum():
        steps = to_text(cells)
    elif words.any():
        steps = pc.if_else(words, "word", to_text(steps))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), steps)
