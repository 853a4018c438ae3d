"""Scans a training table to infer each column's type and conventions, and what its missing values mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.quoting import listing
from aia.data.columns.cells import flat, to_labels, to_text
from aia.data.columns.column_survey import ColumnSurvey
from aia.data.columns.gap_meaning import GapMeaning, Sampled, settle_gaps
from aia.data.columns.gaps import blanked
from aia.data.columns.inference import locate_all, match_column
from aia.data.columns.parser import CATEGORY, NUMBER, ORDER
from aia.data.columns.typed import TableColumn
from aia.data.formats.base import Source
from aia.data.limits import FEW_ROWS
from aia.data.records import gathered
from aia.runtime.progress import log, stage, warn

_SAMPLED_CELLS = 4_000_000
_MOST_SAMPLED_ROWS = 200_000
_MOST_MESSAGES = 12

Decided = list[tuple[ColumnSurvey, TableColumn]]


@dataclass(frozen=True)
class TableSurvey:
    columns: list[ColumnSurvey]
    gaps: GapMeaning
    # An even sample of the rows, and the group of each.
    sample: list[Sampled]
    groups: pa.Array

    def sampled_text(self, place: int) -> pa.Array:
        """Returns one column of the sample as text. The labels are at -1."""
        return pa.concat_arrays([to_text(table.column(place)) for table, _ in self.sample])


def survey_table(
    sources: Sequence[Source],
    names: list[str],
    label: str | None,
    group: str | None,
    priced: Mapping[str, Sequence[int]],
    empty: str,
) -> TableSurvey:
    """Scans every cell of the named columns to infer their types. For `priced` and `empty`, see `settle_gaps`."""
    found = _scan(sources, names, label, group, GapMeaning())
    gaps = settle_gaps(found.sample, priced, empty)
    sampled = ((cells, source) for table, source in found.sample for cells in table.columns[:-1])
    if any(gaps.blanks(cells, source).any() for cells, source in sampled):
        # The gaps' words are blanked in a second pass, or they could turn a column of numbers into categories.
        return _scan(sources, names, label, group, gaps)
    return replace(found, gaps=gaps)


def announce(columns: Decided) -> None:
    """Tells the user how the columns are read."""
    categories = [own for own, column in columns if column.categories is not None]
    if categories:
        log.info(f"Columns read as categories: {listing((own.name for own in categories), 12)}.")
    notices = [notice for own, _ in columns for notice in own.notices]
    warnings = [warning for own, _ in columns for warning in own.warnings]
    for messages, say in (notices, log.info), (warnings, log.warning):
        for line in messages[:_MOST_MESSAGES]:
            say(line)
        if len(messages) > _MOST_MESSAGES:
            say(f"Similar notices apply to {len(messages) - _MOST_MESSAGES:,} more columns.")
    if rare := [own.name for own, column in columns if column.has_others]:
        log.info(
            f"Rare categories in these columns are not stored in the model, and count as missing: {listing(rare, 12)}."
        )
    if varied := [own.name for own in categories if own.looks_like_no_category()]:
        problem = (
            "These columns are not numbers, and have too many different values to be useful as categories: "
            f"{listing(varied)}."
        )
        template = "{} Leave one out with {--ignore}, or say what it holds with {--number} or {--category}."
        warn(template, problem)


def repeating_options(columns: Decided) -> dict[str, Any]:
    """Returns the options that would reproduce the inferred types and conventions, except where columns disagree."""
    options: dict[str, Any] = {
        kind: [own.name for own, column in columns if own.repeating_option(column) == kind] or None
        for kind in (CATEGORY, NUMBER)
    }
    orders = {column.conventions[ORDER] for _, column in columns if ORDER in column.conventions}
    ordered = [(own, column) for own, column in columns if column.categories is None]
    marks = {mark for own, column in ordered for mark in own.marks.decimal_marks(column.conventions)}
    for name, values in ("date_order", orders), ("decimal", marks):
        if values:
            options[name] = values.pop() if len(values) == 1 else None
    return options


def _scan(
    sources: Sequence[Source], names: list[str], label: str | None, group: str | None, gaps: GapMeaning
) -> TableSurvey:
    """Surveys every batch, and keeps an evenly spaced sample of rows, which is halved whenever it grows too large."""
    surveys = [ColumnSurvey(name) for name in names]
    kept: list[Sampled] = []
    room, stride = int(np.clip(_SAMPLED_CELLS // len(surveys), 1000, _MOST_SAMPLED_ROWS)), 1
    with stage("Surveying columns") as advance:
        for found, source in _batches(sources, names, label, group):
            *cells, labels, groups = found.columns
            if gaps.empty == "unmeasured":
                cells = [pa.chunked_array([flat(blanked(own, gaps.blanks(own, source)))]) for own in cells]
            for column, own in zip(surveys, cells, strict=True):
                column.add(own, source, groups if group else None)
            kept.append((_every(pa.table([*cells, labels, groups], found.column_names), stride), source))
            if sum(len(table) for table, _ in kept) > room:
                kept, stride = [(_every(table, 2), origin) for table, origin in kept], 2 * stride
            advance(len(found))
    groups = pa.concat_arrays([pa.array([], pa.string()), *(flat(table.columns[-1]) for table, _ in kept)])
    sample = [(table.remove_column(len(names) + 1), source) for table, source in kept]
    return TableSurvey(surveys, gaps, sample, groups)


def _batches(
    sources: Sequence[Source], names: list[str], label: str | None, group: str | None
) -> Iterator[Sampled]:
    """Yields tables of the named columns, the label and the group. Small files with the same format are joined."""

    def read(source: Source) -> Iterator[Sampled]:
        located = locate_all(source, names)
        own_label, own_group = (name and match_column(source, name) for name in (label, group))
        for records in source.read([*located, *filter(None, [own_label, own_group])]):
            groups = to_labels(records.table[own_group] if own_group else pa.nulls(len(records), pa.string()))
            labels = records.table[own_label] if own_label else pa.nulls(len(records))
            yield records.table.select(located).append_column("", labels).append_column("", groups), source

    def kind_of(batch: Sampled) -> object:
        table, source = batch
        alike = table.schema, source.reading(), source.decimal_comma, source.kinds
        return alike if len(table) <= FEW_ROWS and len(sources) > 1 else None

    batches = (batch for source in sources for batch in read(source))
    for run in gathered(batches, kind_of, lambda own: (len(own[0]), own[0].get_total_buffer_size())):
        tables = [table for table, _ in run]
        yield pa.concat_tables(tables).combine_chunks() if tables[1:] else tables[0], run[-1][1]


def _every(table: pa.Table, stride: int) -> pa.Table:
    return table.take(np.arange(0, len(table), stride))
