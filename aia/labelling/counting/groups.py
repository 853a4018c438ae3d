"""Sorts the rows into the groups of `--by`, and dates into their months or other periods."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import brief, listing
from aia.core.units import counted
from aia.core.wording import option
from aia.data.columns.cells import to_labels, to_text
from aia.data.columns.dates import DATE, DAY, DAY_FIRST, from_serial_numbers, read_moments, spell
from aia.data.columns.inference import match_column, resolve_column
from aia.data.limits import MAX_COUNTED_GROUPS
from aia.data.sources import Source
from aia.options.declaration import listed
from aia.options.labelling import PERIODS, CountOptions
from aia.paid.texts import Texts
from aia.runtime.progress import inform, warn

# How an empty cell is shown. Its group's name is the empty string.
EMPTY = "(empty)"
# A column holds dates if at least this share of its filled cells do.
_MOSTLY = 0.9
_NAMES_A_TIME = re.compile("date|time|stamp|created|posted", re.IGNORECASE)
_UNIX_SECONDS = (1e8, 1e10)
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
# The names of months and of weekdays are sorted as in the calendar.
_CALENDARS = (
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
)
# With more groups than this, a column in which most rows are alone in theirs is taken for an id.
_FEW_GROUPS = 100


@dataclass(frozen=True)
class Groups:
    """The groups of `--by`, in the order in which they are shown."""

    # What the rows are grouped by, such as "product" or "month".
    title: str
    names: list[str]
    # The first day of each group that is a period.
    starts: list[date | None]
    # A sparse matrix of how many rows each text has in each group.
    rows: Any


class _Cells(NamedTuple):
    """One column's groups, and the group of each row."""

    title: str
    names: list[str]
    starts: list[date | None]
    places: Ints


class Grouping:
    """Reads the columns of `--by`. `columns` has to see the first source before `groups` is called."""

    def __init__(self, options: CountOptions) -> None:
        self._options, self._by = options, list(dict.fromkeys(listed(options["by"])))
        # For each column, the period that was asked for in its place, as in --by month.
        self._periods: dict[str, str] = {}

    def columns(self, source: Source) -> Sequence[tuple[str | int, str]]:
        """Lists the columns to read. A period's name stands for the column of dates, unless a column has that name."""
        columns = []
        for wanted in self._by:
            period = str(wanted).lower()
            if period in PERIODS and not match_column(source, wanted, ignored_too=True):
                wanted = self._date_column(source, period)
                self._periods[str(wanted)] = min(
                    period, self._periods.get(str(wanted), period), key=PERIODS.index
                )
            columns.append((resolve_column(source, wanted, option("by")), option("by")))
        return columns

    def groups(self, texts: Texts) -> Groups | None:
        if not self._by:
            return None
        pieces: dict[str, list[pa.Array]] = {}
        for rows, places in texts.rows():
            kept = rows["kept"].combine_chunks().filter(places >= 0)
            for field in kept.type:
                pieces.setdefault(field.name, []).append(to_text(kept.field(field.name)))
        columns = [self._cells(name, pa.chunked_array(own)) for name, own in pieces.items()]
        if self._options["per"] is not None and not any(any(own.starts) for own in columns):
            raise AiaError.of("{--per} needs dates, and {} has none. Leave it out.", listing(pieces))
        found, places = np.unique([own.places for own in columns], axis=1, return_inverse=True)
        title, places = " and ".join(own.title for own in columns), places.ravel()
        _check_sizes(title, np.bincount(places))
        rows = csr_array((np.ones(len(places)), (texts.numbers, places)), (len(texts), found.shape[1]))
        if len(columns) == 1:
            return Groups(title, columns[0].names, columns[0].starts, rows)
        names = [
            " / ".join(own.names[at] or EMPTY for own, at in zip(columns, group, strict=True))
            for group in found.T
        ]
        return Groups(title, names, [None] * len(names), rows)

    def _date_column(self, source: Source, period: str) -> str:
        sample = source.sample()
        dated = [name for name in sample.column_names if _holds_dates(name, _distinct(sample[name])[0])]
        if len(dated) > 1:
            raise UsageError.of(
                "{} has several columns of dates: {}. Choose one, as in {} {}.",
                source.name,
                listing(dated),
                option("by", dated[0]),
                option("per", period),
            )
        if not dated:
            problem = f'has no column "{period}", and no column of dates. Its columns are: {listing(source.columns)}.'
            raise source.error(problem, "Give one of them to {--by}.")
        return str(dated[0])

    def _cells(self, column: str, cells: pa.ChunkedArray) -> _Cells:
        values, places = _distinct(cells)
        by_name = column.lower() if column.lower() in PERIODS else None
        period = self._periods.get(column) or self._options["per"] or by_name
        if not _holds_dates(column, values, np.bincount(places)):
            key = _sort_key(values)
            return _sorted(column, {at: (key(own), own, None) for at, own in enumerate(values)}, places)
        seconds = self._seconds(column, values)
        if period is None:
            inform(
                '"{}" holds dates, so it is counted by month. For another period, give {--per}.',
                brief(column),
            )
        elif column in self._periods:
            inform('The dates are in "{}".', brief(column))
        if words := [own for own, moment in zip(values, seconds, strict=True) if own and np.isnan(moment)]:
            rows = counted(int(np.isin(np.array(values, object), words)[places].sum()), "row")
            warn(
                '"{}" has no date in {}, such as "{}". Those rows form the empty group.',
                brief(column),
                rows,
                brief(words[0]),
            )
        days, of_values = np.unique(seconds // DAY, return_inverse=True)
        periods = [_period(day, period or "month") for day in days.tolist()]
        groups = {at: (start or date.max, name, start) for at, (name, start) in enumerate(periods)}
        return _sorted(period or "month", groups, of_values[places])

    def _seconds(self, column: str, values: list[str]) -> Floats:
        """Reads dates in the order of day and month that is given, or that some cell proves."""
        moments = read_moments(pa.array(values, pa.string()))
        orders = {self._options["date_order"]} - {None} or moments.orders
        if len(orders) != 1 and moments.ambiguous.any():
            raise AiaError.of(
                '"{}" has dates such as {}, whose day may be first or second. Give {--date-order dmy} or '
                "{--date-order mdy}.",
                brief(column),
                brief(values[moments.ambiguous.argmax()]),
            )
        seconds = moments.day_first if DAY_FIRST in orders else moments.month_first
        return np.where(moments.of_kind(DATE), seconds, _numeric_dates(column, values))


def _distinct(cells: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """Returns the distinct values in a label's spelling, so that 5.0 is 5, and each cell's place among them."""
    encoded = to_labels(cells, missing=()).fill_null("").dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _holds_dates(column: str, values: list[str], rows: Ints | None = None) -> bool:
    is_date = read_moments(pa.array(values, pa.string())).of_kind(DATE) | ~np.isnan(
        _numeric_dates(column, values)
    )
    rows = np.ones(len(values), int) if rows is None else rows
    return bool(is_date.any() and rows @ is_date >= _MOSTLY * (rows @ np.array(list(map(bool, values)))))


def _numeric_dates(column: str, values: list[str]) -> Floats:
    """Reads Unix times in seconds or milliseconds, and dates such as 20240312, if the column's name suggests them."""
    if not _NAMES_A_TIME.search(column):
        return np.full(len(values), np.nan)
    numbers = np.array([float(own) if _NUMBER.fullmatch(own) else np.nan for own in values])
    first, last = _UNIX_SECONDS
    seconds = np.where(numbers >= 1000 * first, numbers / 1000, numbers)
    as_digits = from_serial_numbers(np.where(numbers > 1e7, numbers, np.nan), DATE)
    return np.where((seconds >= first) & (seconds < last), seconds, as_digits)


def _period(days: float, period: str) -> tuple[str, date | None]:
    """Returns the name and the first day of the period that holds a day, which is counted from 1970.

    >>> [_period(19_800, period)[0] for period in PERIODS]
    ['2024-03-18', '2024-W12', '2024-03', '2024-Q1', '2024']
    """
    if np.isnan(days):
        return "", None
    day = date.fromisoformat(spell(days * DAY, DATE)[:10])
    year, week, _ = day.isocalendar()
    quarter = (day.month - 1) // 3
    return {
        "day": (day.isoformat(), day),
        "week": (f"{year}-W{week:02}", day - timedelta(day.weekday())),
        "month": (day.isoformat()[:7], day.replace(day=1)),
        "quarter": (f"{day.year}-Q{quarter + 1}", date(day.year, 3 * quarter + 1, 1)),
        "year": (str(day.year), date(day.year, 1, 1)),
    }[period]


def _sort_key(values: list[str]) -> Any:
    """Returns a key that sorts numbers by size, months and weekdays by the calendar, and "A9" before "A10"."""
    filled = [own.lower() for own in values if own]
    if all(map(_NUMBER.fullmatch, filled)):
        return lambda value: float(value or 0)
    for names in _CALENDARS:
        places = {name[:length]: at for at, name in enumerate(names.split()) for length in (3, 4, None)}
        if places.keys() >= set(filled):
            return lambda value: places.get(value.lower(), 0)
    return lambda value: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), value.casefold())


def _sorted(title: str, groups: dict[int, tuple[Any, str, date | None]], places: Ints) -> _Cells:
    """Puts the groups in order, with the empty one last. `groups` has each place's sort key, name and start."""
    ordered = sorted(set(groups.values()), key=lambda own: (not own[1], *own[:2]))
    ranks = {own: rank for rank, own in enumerate(ordered)}
    moved = np.array([ranks[own] for own in groups.values()])
    return _Cells(title, [own[1] for own in ordered], [own[2] for own in ordered], moved[places])


def _check_sizes(title: str, sizes: Ints) -> None:
    is_id = len(sizes) > _FEW_GROUPS and np.count_nonzero(sizes == 1) > sizes.sum() / 2
    if is_id or len(sizes) > MAX_COUNTED_GROUPS:
        why = (
            "and most rows are alone in their group"
            if is_id
            else f"above the limit of {MAX_COUNTED_GROUPS:,}"
        )
        raise AiaError.of(
            'By "{}" there are {:,} groups, {}. Give {--by} a column with fewer values, or label every row with '
            "{aia label}.",
            brief(title),
            len(sizes),
            why,
        )
