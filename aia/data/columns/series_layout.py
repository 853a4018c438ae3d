"""Finds which columns of a source hold series, and in what layout, from their names and first rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, compress, filterfalse, permutations

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats
from aia.core.errors import AiaError, UsageError, nearest
from aia.core.quoting import brief, listing
from aia.core.storage import storable
from aia.core.wording import message
from aia.data.columns.cells import Column, to_labels, to_text
from aia.data.columns.ids import has_id_name
from aia.data.columns.inference import match_column
from aia.data.columns.names import KNOWN_NAMES, is_text_name, name_key
from aia.data.columns.numbers import to_numbers
from aia.data.columns.series import hold_sequences, readings_of
from aia.data.formats.base import Source
from aia.data.formats.series import LongSeries, TsFile
from aia.options.declaration import Columns
from aia.runtime.progress import inform, log

# Fewer numbers after a label are more likely a small table.
_CLEARLY_STEPS = 8
_MOST_CHANNELS_INFERRED = 64
_FEWEST_STEPS = 3
# The correlation of neighbouring steps in a typical row. Unrelated measurements have less.
_LEAST_CORRELATION = 0.7
_SERIES_NAMES = {"series", "subject", "patient", "participant", "case", "device", "recording", "trial"}
_TIME_NAMES = re.compile(
    r"(time|date|step|day|hour|minute|second|week|month|frame|tick|cycle|reading).*|t|ts"
)


@storable("series-columns")
@dataclass(frozen=True)
class SeriesColumns:
    """The columns that held the training series: a column for each step, or a column of lists for each channel."""

    names: tuple[str, ...]
    # Whether there was no header, and only the label stood before the steps.
    label_first: bool
    channels: int = 1

    @staticmethod
    def find(source: Source, reserved: Collection[str], channels: int | None = None) -> "SeriesColumns":
        """Infers the columns from a training source, and tells the user what it found."""
        available = [name for name in source.columns if name not in reserved]
        # pandas writes the row's number under no name, and in a sorted file that gives the label away.
        index = "0" if source.has_header and "1" not in source.columns else None
        usable = [name for name in available if name not in (index, "Unnamed: 0") and not has_id_name(name)]
        sample = source.sample().select(available)
        by_channel = {name: [name] for name in sequence_columns(sample)}
        if len(by_channel) > 1:
            by_channel = {name: [name] for name in by_channel if name in usable} or by_channel
        names = list(by_channel) or _step_columns(source, sample.select(usable))
        if not by_channel and channels != 1 and (by_channel := channels_by_name(names)):
            names = [name for steps in by_channel.values() for name in steps]
            template = "The column names suggest {} channels. If there is only one, give {--channels 1}."
            inform(template, len(by_channel))
        if channels not in (None, found := len(by_channel) or 1):
            template = (
                "{--channels} is {}, and {} has {}. Name a wide table's columns as in x_1, y_1, x_2, y_2, or "
                "leave a channel out with {--ignore}."
            )
            raise UsageError.of(template, channels, source.name, found).about(source.name)
        if left_out := list(filterfalse(set(names).__contains__, available)):
            log.info(
                f"These columns are not steps of the series, so they are left out: {listing(left_out, 12)}."
            )
        if found > 1:
            template = "A step has the channels {}. To leave one out, give {--ignore}."
            inform(template, listing(by_channel, 12))
            return SeriesColumns(tuple(by_channel), False, found)
        return SeriesColumns(tuple(names), not source.has_header and names == source.every_column[1:])

    def locate(self, source: Source) -> list[str]:
        """Finds the steps in a new source, which may have another layout, or fewer steps."""
        if self.channels > 1:
            return self._by_channel(source)
        if len(self.names) == 1 and (own := _whole_series(source, self.names[0])):
            return [own]
        if not source.has_header and self.label_first and len(source.columns) == 1 + len(self.names):
            return source.columns[1:]
        sample = source.sample()
        if len(sequences := sequence_columns(sample)) == 1 or len(sequences := source.columns) == 1:
            return sequences
        if not source.has_header and (self.label_first or not self.names[0].isdecimal()):
            return self._without_label(source, sample)
        return self._by_name(source)

    def _by_channel(self, source: Source) -> list[str]:
        """Finds a multichannel series' columns: a column of lists for each channel, or interleaved columns of steps."""
        if all(found := [_whole_series(source, name) for name in self.names]):
            return list(filter(None, found))
        wide = channels_by_name(source.columns)
        if wide.keys() >= set(self.names):
            return list(chain.from_iterable(zip(*(wide[channel] for channel in self.names), strict=True)))
        sequences = sequence_columns(source.sample())
        # The channels of a .ts file have no names, only an order.
        if len(sequences) == self.channels and "channel_0" in (self.names[0], sequences[0]):
            return sequences
        raise AiaError(
            f"The model reads the {self.channels} channels {listing(self.names, 12)}, and {source.name} has "
            f"{listing(sequences or wide, 12) or 'none'}." + long_form_advice(source)
        ).about(source.name)

    def _without_label(self, source: Source, sample: pa.Table) -> list[str]:
        labelled = holds_labels(source, sample[0])
        if labelled and len(source.columns) == len(self.names):
            # A file as wide as the steps alone may still have a label, and one step fewer.
            labelled = not holds_labels(source, sample[1])
        if not labelled:
            guess = f"Reading the first column of {source.name} as a step."
            source.note(guess, "If it is a label, give {--ignore 0}.")
        return source.columns[labelled and not source.ignored :]

    def _by_name(self, source: Source) -> list[str]:
        present = set(source.columns)
        found = [name if name in present else match_column(source, name) for name in self.names]
        located = [name for name in found if name is not None]
        if len(located) < 2 or None in found[: len(located)]:
            name = self.names[found.index(None)] if None in found else self.names[0]
            raise source.error(
                f'has no column "{brief(name)}", which the model reads steps from. '
                f'The nearest is "{brief(nearest(name, source.columns) or "")}".' + long_form_advice(source)
            )
        return located


def long_form_advice(source: Source, surely: bool = False) -> str:
    """Suggests --series-id and --time if a source seems to have a row for each step, or else gives ""."""
    if (keys := long_form_keys(source, surely)) is None:
        return ""
    template = " Each row seems to be one step of a series. To read it that way, give {--series-id} {--time}."
    return message(template, series_id=keys[0], time=keys[1])


def _whole_series(source: Source, name: str) -> str | None:
    if isinstance(source, LongSeries):
        return (own := match_column(source, name)) and LongSeries.steps_of(own)
    own = match_column(source, name) if source.has_header else None
    if own and not sequence_columns(source.sample([own])) and (advice := long_form_advice(source)):
        raise source.error(f'has single numbers in "{brief(own)}".' + advice)
    return own


def _step_columns(source: Source, sample: pa.Table) -> list[str]:
    if advice := long_form_advice(source):
        raise source.error("does not have a row for each series." + advice)
    names = list(compress(sample.column_names, hold_numbers(source, sample.columns)))
    if len(names) < 2:
        raise source.error(
            "holds no series. Give each series one row, with either a column of numbers for each step or one column "
            "of lists.",
            "If each row is one step, give {--series-id} and {--time}.",
        )
    return names


def holds_series(source: Source) -> bool:
    """Says whether a source clearly holds time series: columns of lists of numbers, or the UCR archive's layout."""
    if isinstance(source, LongSeries | TsFile):
        return True
    columns = source.columns
    if len(columns) <= 3:
        return bool(sequence_columns(source.sample()))
    is_named_so = re.search(r"_(TRAIN|TEST)(\.[^/]*)?$", source.name) is not None
    if is_named_so and source.format == "arff":
        return bool(hold_numbers(source, source.sample().columns[:-1]).all())
    if source.has_header:
        # A text column beside lists of token ids is a corpus, not series.
        if len(columns) > _MOST_CHANNELS_INFERRED or any(map(is_text_name, columns)):
            return False
        return len(sequence_columns(source.sample())) >= len(columns) - 2
    if len(columns) <= _CLEARLY_STEPS:
        return False
    first, *rest = source.sample().columns
    if not holds_labels(source, first) or not hold_numbers(source, rest).all():
        return False
    return is_named_so or not holds_labels(source, rest[-1]) or _are_counts(source, first, rest)


def series_columns(source: Source, text: Columns) -> list[str]:
    """Returns the columns that are surely steps or ids, and so cannot be the label."""
    sample = source.sample()
    if sequences := sequence_columns(sample):
        return [*sequences, source.series_id] if isinstance(source, LongSeries) else sequences
    if not source.has_header and holds_labels(source, sample[0]):
        return source.columns[1:]
    # Only its name can tell a number to predict from a step.
    unnamed = [name for name in source.columns if name_key(name) not in KNOWN_NAMES]
    return [name for name in unnamed if not holds_labels(source, sample[name])]


def sequence_columns(sample: pa.Table) -> list[str]:
    return list(compress(sample.column_names, hold_sequences(sample.columns)))


def channels_by_name(steps: Sequence[str]) -> dict[str, list[str]]:
    """Groups columns like x_1, y_1, x_2 by channel. Gives {} unless several channels have the same step numbers.

    >>> channels_by_name(["x_1", "y_1", "x_2", "y_2", "x_3", "y_3"])
    {'x': ['x_1', 'x_2', 'x_3'], 'y': ['y_1', 'y_2', 'y_3']}
    """
    numbered: dict[str, dict[int, str]] = {}
    for name in steps:
        if found := re.fullmatch(r"(\D+?|.+?(?=[_.]))[\W_]*([0-9]{1,9})", name):
            numbered.setdefault(found[1], {})[int(found[2])] = name
    channels = {channel: names for channel, names in numbered.items() if len(names) >= _FEWEST_STEPS}
    if len(channels) < 2 or len({frozenset(names) for names in channels.values()}) > 1:
        return {}
    return {channel: [names[step] for step in sorted(names)] for channel, names in channels.items()}


def long_form_keys(source: Source, surely: bool = False) -> tuple[str, str] | None:
    """Finds the id and time columns of a table with a row for each step: ids recur, and times increase within an id.

    With `surely`, the columns must also be named like an id and a time.
    """
    if not _FEWEST_STEPS <= len(source.columns) <= _MOST_CHANNELS_INFERRED:
        return None
    named = [name for name in source.columns if _names_series(name) or _TIME_NAMES.fullmatch(name_key(name))]
    if surely and len(named) < 2:
        return None
    sample = source.sample(list(dict.fromkeys(named if surely else named + source.columns[:4])))
    for series_id, time in permutations(sample.column_names, 2):
        is_named = _names_series(series_id) and _TIME_NAMES.fullmatch(name_key(time)) is not None
        if (is_named or not surely) and _rises_within(sample[series_id], sample[time], is_named):
            return series_id, time
    return None


def hold_numbers(source: Source, columns: Sequence[Column]) -> Bools:
    """Says for each column whether it holds mostly numbers or is empty."""
    numbers, others = readings_of(columns, source.decimal_comma)
    held: Bools = others.sum(axis=0) <= np.isfinite(numbers).sum(axis=0)
    return held


def holds_labels(source: Source, column: Column) -> bool:
    """Says whether a column could hold class labels: nearly every row has a word or an integer."""
    numbers, _ = to_numbers(column, source.decimal_comma)
    if (numbers % 1 > 0).any():
        return False
    filled = to_labels(column, source.missing_labels).null_count <= len(column) / 10
    return filled and not hold_sequences([column])[0]


def _names_series(name: str) -> bool:
    return has_id_name(name) or name_key(name) in _SERIES_NAMES


def _are_counts(source: Source, first: Column, rest: Sequence[Column]) -> bool:
    """Says whether integer columns form a series: adjacent ones correlate, and the last is too varied for a label."""
    if len(last_values := to_text(rest[-1]).unique()) <= 2 * len(to_text(first).unique()):
        return False
    if len(last_values) <= min(len(first) / 2, 30):
        return False
    steps = np.column_stack([to_numbers(step, source.decimal_comma)[0] for step in rest[:200]])
    steps = np.nan_to_num(steps - np.nanmean(np.nan_to_num(steps), axis=1, keepdims=True))
    correlation = (steps[:, 1:] * steps[:, :-1]).sum(axis=1) / np.maximum((steps**2).sum(axis=1), 1e-9)
    return bool(np.median(correlation) > _LEAST_CORRELATION)


def _rises_within(ids: Column, times: Column, is_named: bool) -> bool:
    series = to_text(ids).fill_null("").dictionary_encode().indices.to_numpy()
    if len(series) < max(_FEWEST_STEPS * len(set(series)), 6):
        return False
    order = np.argsort(series, kind="stable")
    rises, same = np.diff(_ranks(times)[order]) > 0, np.diff(series[order]) == 0
    # A row number also rises within each group, but unlike a time it never recurs.
    return bool(rises[same].all() and (is_named or len(to_text(times).unique()) <= len(series) / 2))


def _ranks(times: Column) -> Floats:
    numbers, words = to_numbers(times)
    if not words.all():
        return numbers
    return np.unique(to_text(times).to_pylist(), return_inverse=True)[1].astype(np.float64)
