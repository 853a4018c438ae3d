"""The task for series, in which a part is one step or a window of steps, in the order of time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints, offsets_of
from aia.core.errors import AiaError, UsageError
from aia.core.layout import Layout
from aia.core.orders import Order, Sequential
from aia.core.prices import PriceList
from aia.core.quoting import brief, listing
from aia.core.storage import storable
from aia.data.columns.cells import strings
from aia.data.columns.numbers import origin_of, spell_from_origin
from aia.data.columns.series import as_lists, as_sequence, read_steps, step_counts, steps_of_channels
from aia.data.columns.series_layout import SeriesColumns
from aia.data.formats.base import Source
from aia.data.formats.series import LongSeries
from aia.data.limits import FREE_PADDED_STEPS, MAX_PADDING, MAX_SERIES_PARTS
from aia.data.records import Records
from aia.options.declaration import Columns
from aia.runtime.progress import stage
from aia.tasks import dense
from aia.tasks.base import Prepared, TaskContext, TaskDescription
from aia.tasks.costs_file import read_delay_costs
from aia.tasks.live import LiveParts

_USUAL_PARTS = 32
_QUANTILE_CELLS = 4_000_000
_ORIGIN_ROWS = 200


class SeriesItems(dense.DenseItems):
    """A batch of series. A short last window costs the full price, or the price would reveal that the series ends."""

    @cached_property
    def sizes(self) -> Ints:
        return np.searchsorted(offsets_of(self.layout.widths), _lengths(self.values))

    @cached_property
    def full_costs(self) -> Floats:
        return np.append(0, self.pricing.costs.cumsum())[self.sizes]


@storable("series-task", pricing="tariff")
@dataclass(frozen=True)
class SeriesTask(dense.DenseTask):
    columns: SeriesColumns
    # As long as the longest training series.
    layout: Layout
    pricing: PriceList
    unit: str
    # Subtracted from each channel's values; see `origin_of`.
    origins: tuple[float, ...]

    name = "series"
    content = "steps"
    default_order = "sequential"
    part_names = None

    @staticmethod
    def fit(
        context: TaskContext, window: int | None = None, costs: Any = None, channels: int | None = None
    ) -> "SeriesTask":
        first = context.sources[0]
        columns = SeriesColumns.find(first, context.reserved, channels)
        sample = _survey(context.sources, columns, window)
        top = sample[:_ORIGIN_ROWS]
        origins = tuple(origin_of(top[:, channel :: columns.channels]) for channel in range(columns.channels))
        sample = _from_origins(_within_range(sample, sample, columns.channels), origins)
        steps = sample.shape[1] // columns.channels
        window = window or math.ceil(steps / _USUAL_PARTS)
        widths = _widths(first.name, steps, window)
        layout = Layout.fit(widths * columns.channels, np.zeros(sample.shape[1], np.int64), sample)
        layout = replace(layout, channels=columns.channels)
        if costs is None:
            return SeriesTask(columns, layout, PriceList.flat(widths.astype(float)), "steps", origins)
        names = columns.names[:steps:window] if first.has_header and columns.names[columns.channels :] else ()
        prices, unit = read_delay_costs(costs, len(widths), names)
        return SeriesTask(columns, layout, PriceList.flat(prices), unit, origins)

    def order(self, name: str) -> Order:
        if name != "sequential":
            raise UsageError.of(
                "The steps of a series arrive in order. To choose among them, use {--task table}."
            )
        return Sequential()

    def locate(self, source: Source, text: Columns) -> list[str]:
        return self.columns.locate(source)

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        channels = self.layout.channels
        steps, notices = self.layout.columns // channels, []
        values, bad = read_steps(columns, source.decimal_comma, channels, most_steps=steps + 1)
        if (_lengths(values, channels) > steps).any():
            notices.append(f"Steps after the first {steps:,} are not read: no training series was longer.")
        values = self.as_stored(_to_width(values, self.layout.columns))
        items = SeriesItems(values, self.layout, self.pricing)
        return Prepared(
            pa.table({"values": dense.pack(values)}),
            {"empty series": items.sizes == 0, "no step that has a price": items.full_costs == 0},
            {"a step that is not a number": bad},
            notices,
        )

    def as_stored(self, steps: Floats) -> Floats:
        """Converts parsed steps to stored values: less their channel's origin, and with infinities clipped."""
        return _within_range(
            _from_origins(steps, self.origins), self.layout.quantiles.T, self.layout.channels
        )

    def items(self, prepared: pa.Table) -> SeriesItems:
        return SeriesItems(dense.unpack(prepared["values"]), self.layout, self.pricing)

    def fingerprints(self, prepared: pa.Table) -> Ints:
        return dense.fingerprints(dense.unpack(prepared["values"]))

    def as_table(self, item: Any) -> pa.Table:
        if self.layout.channels > 1 and not isinstance(item, Mapping):
            steps = steps_of_channels(item, self.columns.names)
            if steps is None:
                raise UsageError(
                    f"An item is a list of steps, each with a number for {listing(self.columns.names)}; or an "
                    "object with a list for each of those."
                )
            item = dict(zip(self.columns.names, map(list, zip(*steps, strict=True)), strict=True))
        if isinstance(item, Mapping):
            columns = [as_sequence(list(own)) if np.ndim(own) else strings([own]) for own in item.values()]
            return pa.table(dict(zip(map(str, item), columns, strict=True)))
        if not isinstance(item, Iterable):
            raise UsageError("This model reads a series, so an item is a list of numbers.")
        return pa.table({"series": strings([item]) if isinstance(item, str) else as_sequence(list(item))})

    def live(self) -> "LiveSeries":
        return LiveSeries(self)

    def show(self, prepared: pa.Table) -> list[list[str]]:
        values, window = dense.unpack(prepared["values"]), self.layout.widths[0]
        ends = _lengths(values, self.layout.channels) * self.layout.channels
        return [
            [_show(series[first : min(first + window, end)], self.origins) for first in range(0, end, window)]
            for series, end in zip(values, ends, strict=True)
        ]

    def describe(self) -> TaskDescription:
        channels, window = self.layout.channels, int(self.layout.widths[0])
        described: TaskDescription = {"steps": self.layout.columns // channels, "window": window // channels}
        if channels > 1:
            described["channels"] = list(self.columns.names)
        return described if self.unit == "steps" else described | {"prices": self.pricing.costs.tolist()}


class LiveSeries(LiveParts):
    """A series that arrives step by step, or window by window."""

    may_end = True

    def __init__(self, task: SeriesTask) -> None:
        super().__init__(task.layout.parts, task.pricing, self._read_window)
        self._task, self._widths = task, task.layout.widths
        self._channels = task.columns.names if task.layout.channels > 1 else ()

    def full_cost(self, parts: int) -> float | None:
        return float(self._pricing.costs[:parts].sum())

    def _read_window(self, part: int, value: Any) -> Floats:
        """Parses a caller's window of steps. A short window is the end of the series."""
        window = int(self._widths[0])
        if self._channels and value is not None:
            value = self._flattened(part, value)
        listed = isinstance(value, list | tuple) or np.ndim(value) > 0
        cells = list(value) if listed else [value]
        # A lone number is refused for a window, or a caller who sends steps one by one would never notice.
        lone = not listed and value is not None and self._widths[part] > 1
        numbers, [bad] = read_steps([as_sequence(cells)], decimal_comma=False)
        if bad or lone or not 1 <= len(cells) <= window:
            raise self._refusal(part, value)
        steps = self._task.as_stored(numbers)
        # The last part may be narrower, and then repeats its last step, as in `Layout.columns_of_part`.
        return _to_width(steps, window)[:, np.minimum(np.arange(window), self._widths[part] - 1)]

    def _flattened(self, part: int, value: Any) -> list[Any]:
        steps = steps_of_channels(value, self._channels)
        # One bare step is refused for a window, as a lone number is.
        is_bare = steps is not None and len(steps) == 1 and self._widths[part] > len(self._channels)
        if steps is None or (is_bare and not isinstance(value, Mapping) and np.isscalar(next(iter(value)))):
            raise self._refusal(part, value)
        return [cell for step in steps for cell in step]

    def _refusal(self, part: int, value: Any) -> AiaError:
        steps = self._widths[0] // (len(self._channels) or 1)
        wanted = "a number" if steps == 1 else f"a list of {steps} numbers (fewer at the end)"
        if self._channels:
            wanted = "a list with " if steps == 1 else f"a list of {steps} steps (fewer at the end), each "
            wanted += f"a number for each of {listing(self._channels)}"
        return AiaError(f"Part {part} must be {wanted}, not {brief(repr(value))}.")


def _survey(sources: list[Source], columns: SeriesColumns, window: int | None) -> Floats:
    """Returns a sample of the training series, padded with NaN to the length of the longest training series."""
    kept: list[Floats] = []
    longest, room, padding = 0, _QUANTILE_CELLS, _PaddingCheck()
    with stage("Measuring the series") as advance:
        for source in sources:
            located = columns.locate(source)
            for records in source.read(located):
                cells = [records.table[name] for name in located]
                if len(cells) == columns.channels:
                    cells = list(map(as_lists, cells))
                    padding.add(np.max(list(map(step_counts, cells)), axis=0), records, source)
                values, bad = read_steps(cells, source.decimal_comma, columns.channels)
                longest = max(longest, int(_lengths(values[~bad], columns.channels).max(initial=0)))
                if window and longest > window * MAX_SERIES_PARTS:
                    template = (
                        "{} has a series of {:,} steps, and the limit is {:,} parts. Raise {--window}, or "
                        "leave it out."
                    )
                    raise UsageError.of(template, source.name, longest, MAX_SERIES_PARTS).about(source.name)
                if room > 0:
                    kept.append(values)
                    room -= values.size
                advance(len(records))
    if longest < 2:
        raise sources[0].error(
            "has no series of two steps or more. With one step, there is no decision about when to stop."
        )
    return np.concatenate([_to_width(values, longest * columns.channels) for values in kept])


def _widths(name: str, steps: int, window: int) -> Ints:
    """Splits so many steps into windows, and returns the width of each.

    >>> _widths("ecg.tsv", 10, 4).tolist()
    [4, 4, 2]
    """
    if window >= steps:
        template = "{--window} leaves one part: the longest series in {} has {:,} steps. Lower it."
        raise UsageError.of(template, name, steps, window=window)
    return np.diff([*range(0, steps, window), steps])


def _from_origins(values: Floats, origins: Sequence[float]) -> Floats:
    """Subtracts each channel's origin, and converts to 32 bits."""
    return (values - np.resize(origins, values.shape[1]) if any(origins) else values).astype(np.float32)


def _within_range(values: Floats, known: Floats, channels: int) -> Floats:
    """Replaces each infinity by its channel's highest or lowest value among the rows of `known`.

    >>> _within_range(np.array([[np.inf, -np.inf]]), np.array([[1, 20, 3, np.inf]]), 2).tolist()
    [[3.0, 20.0]]
    """
    if not (infinite := np.isinf(values)).any():
        return values
    finite = np.ma.masked_invalid(known.reshape(-1, channels))
    low, high = (np.resize(end.filled(0), values.shape[1]) for end in (finite.min(0), finite.max(0)))
    return np.where(infinite, np.clip(values, low, high), values).astype(values.dtype)


def _lengths(values: Floats, channels: int = 1) -> Ints:
    """Returns the length of each series in steps, not counting trailing NaNs."""
    lengths: Ints = (~np.isnan(values) * (np.arange(values.shape[1]) // channels + 1)).max(axis=1, initial=0)
    return lengths


def _to_width(values: Floats, steps: int) -> Floats:
    """Cuts the rows to this width, or pads them with NaN."""
    padding = max(steps - values.shape[1], 0)
    return np.pad(values[:, :steps], ((0, 0), (0, padding)), constant_values=np.nan)


def _show(window: Floats, origins: Sequence[float]) -> str:
    pairs, channels = zip(window, cycle(origins)), len(origins)
    cells = ["missing" if np.isnan(value) else spell_from_origin(value, at, 4) for value, at in pairs]
    return (" " if channels == 1 else " | ").join(map(" ".join, np.reshape(cells, (-1, channels))))


@dataclass
class _PaddingCheck:
    """Refuses a training series so long that padding the others to its length would fill the memory."""

    series: int = 0
    steps: int = 0
    longest: int = 0
    longest_name: str = ""

    def add(self, lengths: Ints, records: Records, source: Source) -> None:
        self.series, self.steps = self.series + len(lengths), self.steps + int(lengths.sum())
        if lengths.max(initial=0) > self.longest:
            at = int(lengths.argmax())
            name = f' "{brief(source.id_of(records.rows()[at]))}"' if isinstance(source, LongSeries) else ""
            self.longest, self.longest_name = int(lengths[at]), f"{records.place(at)}: the series{name}"
        if self.series * self.longest > max(FREE_PADDED_STEPS, MAX_PADDING * self.steps):
            raise AiaError(
                f"{self.longest_name} has {self.longest:,} steps, over {MAX_PADDING} times the mean of "
                f"{self.steps / self.series:,.0f}, and all the others would be padded to it. Shorten it, split it "
                "or remove it."
            ).about(source.name)
