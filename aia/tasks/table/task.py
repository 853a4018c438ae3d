"""A row of a table is its cells, alone or in priced groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError, UsageError, nearest
from aia.core.layout import Layout
from aia.core.messages import brief, listing
from aia.core.orders import Free, Order, Sequential
from aia.core.prices import CostFunction, PriceList, Prices
from aia.core.storage import storable
from aia.data.columns.cells import strings
from aia.data.columns.ids import is_id
from aia.data.columns.inference import match_column
from aia.data.sources import Source
from aia.runtime.progress import log, stage
from aia.tasks import dense
from aia.tasks.base import Prepared, TaskContext
from aia.tasks.costs_file import CostsFile
from aia.tasks.live import LiveParts
from aia.tasks.table.columns import ColumnSurvey, TableColumn

MAX_TABLE_PARTS = 2_000
_QUANTILE_CELLS = 4_000_000


@storable("table-task", pricing="tariff")
@dataclass(frozen=True)
class TableTask:
    part_names: tuple[str, ...]
    columns: tuple[TableColumn, ...]
    layout: Layout
    pricing: Prices
    unit: str

    name = "table"
    content = "columns"
    default_order = "free"

    @staticmethod
    def fit(context: TaskContext, costs: Any = None) -> "TableTask":
        sources = context.sources
        prices = _price_list(sources[0], context.reserved, None if callable(costs) else costs)
        pricing = CostFunction.of(costs, tuple(prices.columns)) if callable(costs) else prices.pricing
        if isinstance(pricing, PriceList):
            pricing = replace(pricing, in_order=context.sequential)
        names = [name for part in prices.columns.values() for name in part]
        columns, sample = _survey(sources, names)
        if categories := [column.name for column in columns if column.categories is not None]:
            log.info(f"Columns read as categories: {listing(categories, 12)}.")
        widths = np.array([len(part) for part in prices.columns.values()])
        layout = Layout.fit(widths, np.array([len(column.categories or ()) for column in columns]), sample)
        layout = layout.learning_gaps_from(sample)
        return TableTask(tuple(prices.columns), columns, layout, pricing, "columns" if costs is None else "")

    @property
    def cheapest_price(self) -> float:
        return float(self.pricing.costs[self.pricing.costs > 0].min())

    def shipped(self) -> "TableTask":
        return self

    def order(self, name: str) -> Order:
        return Sequential() if name == "sequential" else Free(self.layout.parts)

    def locate(self, source: Source, text: str | int | None) -> list[str]:
        if text is not None:
            raise UsageError("--text does not apply to a table model. Leave it out.")
        return _locate(source, [column.name for column in self.columns])

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        values, malformed, remarks = [], {}, []
        for column, cells in zip(self.columns, columns, strict=True):
            encoded, strange = column.encode(cells, source.decimal_comma)
            values.append(encoded)
            if strange.any() and column.categories is None:
                malformed[f'not a number in column "{brief(column.name)}"'] = strange
            elif strange.any():
                remarks.append(
                    f'Column "{brief(column.name)}" has rare or new categories, which count as missing.'
                )
        return Prepared(pa.table({"values": dense.pack(np.column_stack(values))}), {}, malformed, remarks)

    def items(self, prepared: pa.Table) -> dense.DenseItems:
        return dense.DenseItems(dense.unpack(prepared["values"]), self.layout, self.pricing)

    def fingerprints(self, prepared: pa.Table) -> Ints:
        return dense.fingerprints(dense.unpack(prepared["values"]))

    def as_table(self, item: Any) -> pa.Table:
        if not isinstance(item, Mapping):
            raise UsageError(
                "This model reads a table, so an item is a dict of cells. From the shell, use --data FILE --row N."
            )
        return pa.table({str(name): strings([cell]) for name, cell in item.items()})

    def live(self) -> LiveParts:
        return LiveParts(self.layout.parts, self.pricing, self._read_part)

    def cells(self, evidence: Floats) -> list[dict[str, Any]]:
        """The bought cells of each row by column: a number, a category, or None where it is missing."""
        values, bought = (
            self.layout.values(evidence),
            self.layout.flags(evidence)[:, self.layout.part_of_column],
        )
        rows: list[dict[str, Any]] = [{} for _ in evidence]
        for place, column in enumerate(self.columns):
            holders = np.flatnonzero(bought[:, place])
            for row, value in zip(holders.tolist(), values[holders, place].tolist(), strict=True):
                rows[row][column.name] = column.decode(value)
        return rows

    def _read_part(self, part: int, value: Any) -> Floats:
        columns = [self.columns[place] for place in self.layout.columns_of_part[part]]
        names = list(dict.fromkeys(column.name for column in columns))
        if value is None or (len(names) == 1 and not isinstance(value, Mapping)):
            value = dict.fromkeys(names, value)
        if not isinstance(value, Mapping) or set(value) != set(names):
            raise AiaError(f'"{self.part_names[part]}" needs an object with the keys {listing(names)}.')
        return np.array([[column.read(value[column.name]) for column in columns]], np.float32)

    def show(self, prepared: pa.Table) -> list[list[str]]:
        shown = []
        for values in dense.unpack(prepared["values"]):
            cells = iter(zip(self.columns, values, strict=True))
            parts = (list(islice(cells, width)) for width in self.layout.widths)
            shown.append([_show(part) for part in parts])
        return shown

    def describe(self) -> dict[str, Any]:
        first = last = self.pricing.costs
        if isinstance(self.pricing, PriceList):
            last = self.pricing.costs_after_group
        discounted = {self.part_names[part]: float(last[part]) for part in np.flatnonzero(last != first)}
        return {
            "prices": dict(zip(self.part_names, first.tolist(), strict=True)),
            "prices_after_group": discounted,
        }


def _price_list(source: Source, reserved: dict[str, str], costs: Any) -> CostsFile:
    available = [name for name in source.columns if name not in reserved]
    sample = source.sample()
    ids = [name for name in available if is_id(name, sample[name], source.has_header)]
    if costs is None:
        prices = CostsFile.one_each([name for name in available if name not in ids])
    else:
        prices = CostsFile.read(costs, available, reserved)
    used = {name for part in prices.columns.values() for name in part}
    if left_out := [name for name in available if name not in used]:
        why = (
            "being ids or row numbers (to keep one, list it in --costs)"
            if costs is None
            else "having no price"
        )
        log.info(f"Columns left out, {why}: {listing(left_out, 12)}.")
    if priced_ids := [name for name in ids if name in used]:
        log.warning(
            f"These look like ids, which say nothing of a new row: {listing(priced_ids)}. Take them out of --costs."
        )
    if not used:
        raise AiaError(f"{source.name} has no column besides its label. There is nothing to learn from.")
    if len(prices.columns) > MAX_TABLE_PARTS:
        raise AiaError(
            f"{len(prices.columns):,} parts are above the limit of {MAX_TABLE_PARTS:,}. "
            "Join columns into parts with a columns pattern in --costs."
        )
    return prices


def _locate(source: Source, names: list[str]) -> list[str]:
    found = [match_column(source, name) for name in names]
    if None in found:
        name = names[found.index(None)]
        closest = nearest(name, source.columns)
        raise AiaError(
            f'{source.name} has no column "{name}", which the model can buy. The nearest is "{closest}".'
        )
    return [column for column in found if column is not None]


def _survey(sources: list[Source], names: list[str]) -> tuple[tuple[TableColumn, ...], Floats]:
    """Each column's kind, and an even sample of the rows."""
    surveys = [ColumnSurvey(name) for name in names]
    kept: list[tuple[pa.Table, bool]] = []
    room, stride = max(_QUANTILE_CELLS // len(names), 1000), 1
    with stage("Surveying columns") as advance:
        for source in sources:
            located = _locate(source, names)
            for records in source.read(located):
                for survey, name in zip(surveys, located, strict=True):
                    survey.add(records.table[name], source)
                kept.append((_every(records.table.select(located), stride), source.decimal_comma))
                if sum(len(table) for table, _ in kept) > room:
                    kept, stride = [(_every(table, 2), comma) for table, comma in kept], 2 * stride
                advance(len(records))
    columns = tuple(survey.column() for survey in surveys)
    if varied := [survey.name for survey in surveys if survey.looks_like_no_category()]:
        log.warning(
            f"These columns are not numbers, and too varied to be of much use as categories: {listing(varied)}."
        )
    sample = [
        np.column_stack(
            [column.encode(cells, comma)[0] for column, cells in zip(columns, table.columns, strict=True)]
        )
        for table, comma in kept
    ]
    return columns, np.concatenate([np.empty((0, len(names))), *sample]).astype(np.float32)


def _every(table: pa.Table, stride: int) -> pa.Table:
    return table.take(np.arange(0, len(table), stride))


def _show(cells: list[tuple[TableColumn, float]]) -> str:
    def text(column: TableColumn, value: float) -> str:
        cell = column.decode(value)
        return "missing" if cell is None else cell if isinstance(cell, str) else f"{cell:.6g}"

    if len(cells) == 1:
        return text(*cells[0])
    return ", ".join(f"{column.name}={text(column, value)}" for column, value in cells)
