"""Fits a table's task: its parts, their prices and the layout of their columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.anonymity import once_a_group
from aia.core.arrays import Bools, Floats, Ints, offsets_of
from aia.core.errors import AiaError
from aia.core.layout import Layout
from aia.core.prices import CostFunction, PriceList
from aia.core.quoting import brief, listing
from aia.core.units import CURRENCIES, PRICE_WORDS
from aia.core.wording import message
from aia.data.columns.cells import to_labels
from aia.data.columns.dates import DATE, DAY
from aia.data.columns.gaps import empty_cells
from aia.data.columns.ids import is_id
from aia.data.columns.labels import label_sets
from aia.data.columns.quantities import read_quantities, to_quantities
from aia.data.columns.survey import TableSurvey, announce, repeating_options, survey_table
from aia.data.columns.typed import TableColumn
from aia.data.limits import MAX_AMOUNT, MAX_TABLE_PARTS
from aia.data.sources import Source
from aia.runtime.progress import inform, log, warn
from aia.tasks.base import TaskContext
from aia.tasks.costs_file import CostsFile
from aia.tasks.table.free_text import FreeTextColumn, holds_free_text
from aia.tasks.table.task import TableTask

# Prices that differ by this factor are unlikely to be in one unit.
_OTHER_UNIT = 50
_ROWS_TO_TELL_FREE_TEXT = 5_000


def fit_table(context: TaskContext, costs: Any = None, empty: str = "auto") -> TableTask:
    """Finds a table's parts and prices, surveys its columns, and fits their layout."""
    prices = price_list(context.sources[0], context.reserved, None if callable(costs) else costs)
    pricing = CostFunction.of(costs, tuple(prices.columns)) if callable(costs) else prices.pricing
    if isinstance(pricing, PriceList):
        pricing = replace(pricing, in_order=context.sequential)
    elif pricing.full_cost > MAX_AMOUNT:
        raise AiaError(
            f"The cost function gives {pricing.full_cost:g}, above the limit of {MAX_AMOUNT:g}. Use a larger unit."
        )
    names = [name for part in prices.columns.values() for name in part]
    firsts = offsets_of(np.array([len(part) for part in prices.columns.values()]))
    is_priced = ~np.isin(np.arange(len(prices.columns)), pricing.free_parts)
    priced = {part: range(*firsts[at : at + 2]) for at, part in enumerate(prices.columns) if is_priced[at]}
    found = survey_table(context.sources, names, context.label, context.group, priced, empty)
    columns, gaps = _decide_columns(found, context.sources), found.gaps
    sample, from_empty = _parse_sample(found, columns)

    sizes = [column.width for column in columns]
    widths = np.add.reduceat(sizes, firsts[:-1])
    categories = [len(own.categories or ()) if isinstance(own, TableColumn) else 0 for own in columns]
    by_person = once_a_group(sample, _group_codes(found.groups)) if context.group else sample
    layout = Layout.fit(widths, np.repeat(categories, sizes), by_person)
    unit, parts = "" if callable(costs) else prices.unit, tuple(prices.columns)
    task = TableTask(parts, columns, layout, pricing, unit, gaps.empty, prices.cost_columns, gaps.gap_words)
    _round_plain_dates(task, sample)
    if gaps.empty == "unmeasured":
        # Parts that nobody ordered are imputed, so they cannot teach what a purchase without a result means.
        lacking = np.logical_and.reduceat(from_empty, offsets_of(widths)[:-1], axis=1) & is_priced
        sample = np.where(lacking[:, layout.part_of_column], 0, sample)
    return replace(task, layout=layout.learning_gaps_from(sample))


def price_list(source: Source, reserved: dict[str, str], costs: Any) -> CostsFile:
    """Reads --costs, or prices every column at 1, and tells the user which columns are left out."""
    available = [name for name in source.columns if name not in reserved]
    sample = source.sample()
    unstated = (name for name in available if name not in source.kinds)
    ids = [name for name in unstated if is_id(name, sample[name], source.has_header)]
    if costs is None:
        prices = CostsFile.one_each([name for name in available if name not in ids])
    else:
        prices = CostsFile.read(costs, available, reserved)
    used = {name for part in prices.columns.values() for name in part}
    if left_out := [name for name in available if name not in used | set(prices.cost_columns.values())]:
        template = (
            "because they are ids or row numbers (to keep one, name it with {--category} or {--number})"
        )
        why = message(template) if costs is None else "because they have no price"
        inform("These columns are left out, {}: {}.", why, listing(left_out, 12))
    if priced_ids := [name for name in ids if name in used]:
        template = (
            "These columns look like ids, which cannot predict a new row: {}. Take them out of {--costs}."
        )
        warn(template, listing(priced_ids))
    if not used:
        raise source.error("has no column besides its label. There is nothing to learn from.")
    if len(prices.columns) > MAX_TABLE_PARTS:
        problem = f"{len(prices.columns):,} parts are above the limit of {MAX_TABLE_PARTS:,}."
        raise AiaError.of(
            '{} Combine columns into fewer parts with the "columns" field of {--costs}.', problem
        )
    _check_units_of_own_prices(prices, sample, source)
    return prices


def _check_units_of_own_prices(prices: CostsFile, sample: pa.Table, source: Source) -> None:
    """Raises an error if a column of per-row prices (a cost_column) seems to be in another unit than --costs."""
    costs, units = dict(zip(prices.columns, prices.pricing.costs, strict=True)), {prices.unit} - {""}
    for part, name in prices.cost_columns.items():
        units |= read_quantities(sample[name]).units.keys() & (CURRENCIES | PRICE_WORDS)
        if len(units) > 1:
            raise AiaError(
                f'With the cost_column "{brief(name)}", the prices are in {" and ".join(sorted(units))}. '
                "Give all in one unit."
            )
        own, _ = to_quantities(sample[name], source.decimal_comma)
        paid = own[own > 0]
        if not len(paid) or paid.min() <= costs[part] <= paid.max():
            continue
        if not 1 / _OTHER_UNIT < np.median(paid) / costs[part] < _OTHER_UNIT:
            raise AiaError(
                f'"{brief(part)}" has the cost {costs[part]:g}, but about {np.median(paid):.3g} in its cost_column '
                f'"{brief(name)}". Give both in one unit, with a usual price as its cost.'
            )


def _group_codes(groups: pa.Array) -> Ints:
    """Returns an integer code for each row's group. A row with no group gets a code of its own."""
    codes = groups.dictionary_encode().indices.fill_null(-1).to_numpy()
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)


def _decide_columns(found: TableSurvey, sources: list[Source]) -> tuple[TableColumn | FreeTextColumn, ...]:
    """Gives each column its type, and tells the user."""
    columns = tuple(_column(found, place, sources[0]) for place in range(len(found.columns)))
    if free_text := [column.name for column in columns if isinstance(column, FreeTextColumn)]:
        log.info(f"Columns read as free text: {listing(free_text, 12)}.")
    pairs = zip(found.columns, columns, strict=True)
    typed = [(own, column) for own, column in pairs if isinstance(column, TableColumn)]
    announce(typed)
    inferred = repeating_options(typed)
    for source in sources:
        source.inferred = inferred
    return columns


def _column(found: TableSurvey, place: int, source: Source) -> TableColumn | FreeTextColumn:
    surveyed = found.columns[place]
    column = surveyed.column()
    if column.categories is None or surveyed.stated or surveyed.warnings:
        return column
    texts = found.sampled_text(place)
    if not holds_free_text(texts[:: len(texts) // _ROWS_TO_TELL_FREE_TEXT + 1]):
        return column
    # Its predictor is trained later, once the rows have been split.
    labels = to_labels(found.sampled_text(-1), source.missing_labels).drop_null()
    return FreeTextColumn.untrained(column.name, int(label_sets(labels, source).max(initial=0)) + 1)


def _parse_sample(
    found: TableSurvey, columns: Sequence[TableColumn | FreeTextColumn]
) -> tuple[Floats, Bools]:
    """Parses the sampled rows into a numeric matrix, and returns it with a mask of the cells that were empty."""
    widths = [column.width for column in columns]
    sample, empty = [np.empty((0, sum(widths)))], [np.empty((0, len(widths)), bool)]
    for table, source in found.sample:
        cells = table.columns[:-1]
        parsed = [column.parse(own, source, None).values for column, own in zip(columns, cells, strict=True)]
        sample.append(np.column_stack(parsed))
        empty.append(np.column_stack([empty_cells(own, source) for own in cells]))
    values = np.concatenate(sample, dtype=np.float32)
    for place in np.flatnonzero(np.isinf(values).any(axis=0)):
        values[:, place] = _with_infinities_at_the_ends(values[:, place])
    return values, np.concatenate(empty).repeat(widths, axis=1)


def _round_plain_dates(task: TableTask, sample: Floats) -> None:
    """Rounds the quantiles of dates that have no time of day to whole days, in place."""
    for place, column in zip(task.starts, task.columns, strict=False):
        if isinstance(column, TableColumn) and column.kind == DATE:
            days = (sample[:, place].astype(np.float64) + column.origin) / DAY
            if not (np.abs(days - days.round()) > 0.01).any():
                rounded = ((task.layout.quantiles[place] + column.origin) / DAY).round()
                task.layout.quantiles[place] = rounded * DAY - column.origin


def _with_infinities_at_the_ends(values: Floats) -> Floats:
    """Replaces infinities by values just outside the finite range, so that the quantiles are finite.

    >>> _with_infinities_at_the_ends(np.array([0, 16, np.inf, -np.inf])).tolist()
    [0.0, 16.0, 17.0, -1.0]
    """
    finite = values[np.isfinite(values)]
    lowest, highest = (finite.min(), finite.max()) if len(finite) else (0, 0)
    step = (highest - lowest) / 16 or max(abs(highest), 1)
    return np.clip(values, lowest - step, highest + step)
