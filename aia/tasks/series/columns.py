"""Which columns of a source hold the series."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aia.core.errors import AiaError, nearest
from aia.core.messages import brief, listing
from aia.core.storage import storable
from aia.data.columns.cells import Column, to_labels, to_numbers
from aia.data.columns.ids import has_id_name
from aia.data.columns.inference import match_column
from aia.data.columns.sequences import holds_sequences
from aia.data.sources import Source
from aia.runtime.progress import log

# Fewer numbers after a label are more likely a small table.
_CLEARLY_STEPS = 8


def holds_series(source: Source) -> bool:
    """Whether this is clearly series: a list of numbers beside a label and an id, or the UCR layout."""
    if len(source.columns) <= 3:
        return bool(_sequence_columns(source.sample()))
    if source.has_header or len(source.columns) <= _CLEARLY_STEPS:
        return False
    first, *rest = source.sample().columns
    return (
        _holds_labels(source, first)
        and not _holds_labels(source, rest[-1])
        and all(_holds_numbers(source, step) for step in rest)
    )


def series_columns(source: Source, text: str | int | None) -> list[str]:
    """The columns that are surely steps, and so not the label."""
    sample = source.sample()
    if not source.has_header and _holds_labels(source, sample[0]):
        return source.columns[1:]
    return [name for name in source.columns if not _holds_labels(source, sample[name])]


@storable("series-columns")
@dataclass(frozen=True)
class SeriesColumns:
    """As in the training data: a column for each step, or one of whole series."""

    names: tuple[str, ...]
    # Where there was no header and only the label stood before the steps.
    label_first: bool

    @staticmethod
    def find(source: Source, reserved: Collection[str]) -> "SeriesColumns":
        available = [name for name in source.columns if name not in reserved]
        sample = source.sample().select(available)
        names = _sequence_columns(sample)
        if len(names) > 1:
            raise AiaError(
                f"{source.name} has several columns of series: {listing(names)}. A model reads one; drop the others."
            )
        if not names:
            # pandas writes the row's number under no name, and in a sorted file that gives the label away.
            index = "0" if source.has_header and "1" not in source.columns else None
            names = [
                n
                for n in available
                if n != index
                and n != "Unnamed: 0"
                and not has_id_name(n)
                and _holds_numbers(source, sample[n])
            ]
            if len(names) < 2:
                raise AiaError(
                    f"{source.name} holds no series. Give a row for each: a column of numbers for each step, "
                    "or one column of lists."
                )
        if left_out := [name for name in available if name not in set(names)]:
            log.info(f"Columns left out, not being steps: {listing(left_out, 12)}.")
        return SeriesColumns(tuple(names), not source.has_header and names == source.columns[1:])

    def locate(self, source: Source) -> list[str]:
        """Any layout serves for any model, and a table may have fewer steps than in training."""
        if len(self.names) == 1 and source.has_header and (own := match_column(source, self.names[0])):
            return [own]
        if not source.has_header and self.label_first and len(source.columns) == 1 + len(self.names):
            return source.columns[1:]
        sample = source.sample()
        if len(sequences := _sequence_columns(sample)) == 1 or len(sequences := source.columns) == 1:
            return sequences
        if not source.has_header and (self.label_first or not self.names[0].isdecimal()):
            return self._without_label(source, sample)
        return self._by_name(source)

    def _without_label(self, source: Source, sample: pa.Table) -> list[str]:
        if len(source.columns) == len(self.names):
            # As wide as the steps alone, yet it may be a label and one step fewer.
            labelled = _holds_labels(source, sample[0]) and not _holds_labels(source, sample[1])
        else:
            labelled = _holds_labels(source, sample[0])
        if not labelled:
            source.notes.append(f"Reading the first column of {source.name} as a step, not a label.")
        return source.columns[labelled:]

    def _by_name(self, source: Source) -> list[str]:
        present = set(source.columns)
        found = [name if name in present else match_column(source, name) for name in self.names]
        located = [name for name in found if name is not None]
        if len(located) < 2 or None in found[: len(located)]:
            name = self.names[found.index(None)] if None in found else self.names[0]
            raise AiaError(
                f'{source.name} has no column "{brief(name)}", which the model reads steps from. '
                f'The nearest is "{brief(nearest(name, source.columns) or "")}".'
            )
        return located


def _sequence_columns(sample: pa.Table) -> list[str]:
    return [name for name in sample.column_names if holds_sequences(sample[name])]


def _holds_numbers(source: Source, column: Column) -> bool:
    """A column of padding does too."""
    numbers, others = to_numbers(column, source.decimal_comma)
    return bool(others.sum() <= np.isfinite(numbers).sum())


def _holds_labels(source: Source, column: Column) -> bool:
    """Whether nearly every row has a word or a whole number."""
    numbers, _ = to_numbers(column, source.decimal_comma)
    filled = to_labels(column).null_count <= len(column) / 10
    return filled and not (numbers % 1 > 0).any() and not holds_sequences(column)
