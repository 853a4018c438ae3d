"""The task for tables, in which a part is one cell of a row or a priced group of cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, offsets_of
from aia.core.errors import AiaError, UsageError
from aia.core.layout import Layout
from aia.core.prices import OneRowsPrices, OwnPrices, PriceList, Prices
from aia.core.quoting import brief, listing
from aia.core.storage import storable
from aia.core.wording import either
from aia.data.columns.cells import Column, as_column, flat, nulls
from aia.data.columns.gap_meaning import GapMeaning
from aia.data.columns.gaps import blanked, empty_cells
from aia.data.columns.inference import locate_all, match_column
from aia.data.columns.parser import WORKBOOKS
from aia.data.columns.quantities import to_prices
from aia.data.columns.typed import TableColumn
from aia.data.formats.base import Source
from aia.options.declaration import Columns
from aia.tasks import dense
from aia.tasks.base import Prepared, TaskDescription
from aia.tasks.live import LiveParts
from aia.tasks.table.free_text import FreeTextColumn, free_texts, text_hashes
from aia.tasks.table.items import TableItems


@storable("table-task", pricing="tariff")
@dataclass(frozen=True)
class TableTask(dense.DenseTask):
    """Parses each row of a table into a vector of numbers, along with any free texts and per-row prices."""

    part_names: tuple[str, ...]
    # The data's columns, part after part. A free text takes several of the layout's columns.
    columns: tuple[TableColumn | FreeTextColumn, ...]
    layout: Layout
    pricing: Prices
    unit: str
    # What an empty cell of a priced part means; see --empty.
    empty: str = "missing"
    # By part, the column with each row's own price.
    cost_columns: dict[str, str] = field(default_factory=dict)
    # Under --empty unmeasured, whether a word such as NA means what an empty cell does.
    gap_words: bool = False

    name = "table"
    content = "columns"

    @cached_property
    def part_of_column(self) -> Ints:
        return self.layout.part_of_column[self.starts[:-1]]

    def locate(self, source: Source, text: Columns) -> list[str | None]:
        prices = (match_column(source, name) for name in self.cost_columns.values())
        return [*locate_all(source, [column.name for column in self.columns]), *prices]

    def prepare(self, columns: Sequence[Column], source: Source) -> Prepared:
        cells, prices = columns[: len(self.columns)], columns[len(self.columns) :]
        table = {}
        if self.empty == "unmeasured":
            gaps = GapMeaning(self.empty, self.gap_words)
            ordered = (isinstance(own, TableColumn) and own.categories is None for own in self.columns)
            marks = (
                gaps.blanks(own, source, is_ordered) for own, is_ordered in zip(cells, ordered, strict=True)
            )
            cells = list(map(blanked, cells, marks))
            unmeasured = self.in_every_column([empty_cells(own, source) for own in cells])
            unmeasured[:, self.pricing.free_parts] = False
            table["unmeasured"] = dense.pack(unmeasured.astype(np.float32))
        values = np.full((len(cells[0]), self.layout.columns), np.nan, np.float32)
        malformed: dict[str, Bools] = {}
        parts_at_fault: dict[str, int] = {}
        notices: list[str] = []
        for place, (column, own) in enumerate(zip(self.columns, cells, strict=True)):
            if isinstance(column, FreeTextColumn):
                table[f"text {place}"] = free_texts(own)
                continue
            parsed = column.parse(own, source, self.quantiles_of(place))
            values[:, self.starts[place]] = parsed.values
            malformed |= parsed.malformed
            parts_at_fault |= dict.fromkeys(parsed.malformed, int(self.part_of_column[place]))
            notices += parsed.notices
        for (part, name), own in zip(self.cost_columns.items(), prices, strict=True):
            numbers, bad = to_prices(own, source.decimal_comma, self.unit)
            table[f"price {part}"], malformed[f'not a price in column "{brief(name)}"'] = numbers, bad
        table = {"values": dense.pack(values), **table}
        return Prepared(pa.table(table), {}, malformed, notices, parts_at_fault)

    def items(self, prepared: pa.Table) -> TableItems:
        values, texts = dense.unpack(prepared["values"]), self.texts(prepared)
        values, computed = values.copy() if texts else values, np.ones((len(values), self.layout.parts), bool)
        for place, own in texts.items():
            computed[:, self.part_of_column[place]] &= nulls(own)
        gaps = dense.unpack(prepared["unmeasured"]) > 0 if self.empty == "unmeasured" else None
        score, own_prices = partial(self._score, values, texts), self._own_prices(prepared)
        return TableItems(values, self.layout, self.pricing, score, computed, own_prices, gaps, gaps)

    def fingerprints(self, prepared: pa.Table) -> Ints:
        cells = dense.fingerprints(dense.unpack(prepared["values"]))
        return sum(map(text_hashes, self.texts(prepared).values()), cells)

    def with_free_text(self, place: int, column: FreeTextColumn, scores: Floats) -> "TableTask":
        """Returns the task with a trained free-text column at index `place`, and quantiles fitted to its `scores`."""
        layout, quantiles = self.layout, self.layout.quantiles.copy()
        quantiles[self._span(place)] = Layout.fit(layout.widths, layout.categories, scores).quantiles
        columns = (*self.columns[:place], column, *self.columns[place + 1 :])
        return replace(self, columns=columns, layout=replace(layout, quantiles=quantiles))

    def with_scores(self, prepared: pa.Table, place: int, scores: Floats) -> pa.Table:
        """Replaces a free-text column of prepared rows by precomputed scores, so that it is not scored again."""
        values = dense.unpack(prepared["values"]).copy()
        values[:, self._span(place)] = scores
        changed = {"values": dense.pack(values), f"text {place}": pa.nulls(len(values), pa.string())}
        return pa.table(dict(zip(prepared.column_names, prepared.columns, strict=True)) | changed)

    def as_table(self, item: Any) -> pa.Table:
        if not isinstance(item, Mapping):
            raise UsageError(
                "This model reads a table, so an item is a dict of cells. "
                + either("From the shell, use --data FILE --row N.", "Pass one.")
            )
        return pa.table({str(name): as_column([cell]) for name, cell in item.items()})

    def context_dependent(self, columns: Sequence[Column], source: Source) -> Bools:
        if source.decimal_comma or source.kinds or source.format in WORKBOOKS or self.cost_columns:
            return np.ones(len(columns[0]), bool)
        marked = np.zeros(len(columns[0]), bool)
        for place, (column, cells) in enumerate(zip(self.columns, columns, strict=True)):
            if isinstance(column, TableColumn):
                marked |= column.context_dependent(cells, self.quantiles_of(place))
        return marked

    def live(self) -> LiveParts:
        return LiveParts(self.layout.parts, self.pricing, self.read_part)

    def live_at_prices(self, cells: Mapping[str, Any]) -> LiveParts:
        """Starts a live item with per-row prices, which `cells` gives by the names of the `cost_columns`."""
        table = {}
        for part, name in self.cost_columns.items():
            table[f"price {part}"], bad = to_prices(as_column([cells.get(name)]), False, self.unit)
            if bad.any():
                raise AiaError(f'"{brief(name)}" must be a price, not "{brief(str(cells[name]))}".')
        own = self._own_prices(pa.table(table))
        pricing = self.pricing if own is None else OneRowsPrices(own)
        return LiveParts(self.layout.parts, pricing, self.read_part)

    def in_every_column(self, marks: Sequence[Bools]) -> Bools:
        """Combines a row mask for each column into a mask by row and part, by an AND over each part's columns."""
        starts = offsets_of(np.bincount(self.part_of_column))[:-1]
        return np.transpose(np.logical_and.reduceat(np.array(marks), starts))

    def cells(self, evidence: Floats) -> list[dict[str, Any]]:
        """Returns each row's bought cells by column: a number, a category, a text's scores, or None."""
        values, bought = self.layout.values(evidence), self.layout.flags(evidence)[:, self.part_of_column]
        rows: list[dict[str, Any]] = [{} for _ in evidence]
        for place, column in enumerate(self.columns):
            holders = np.flatnonzero(bought[:, place])
            for row, own in zip(holders.tolist(), values[holders, self._span(place)].tolist(), strict=True):
                scores = None if own[0] != own[0] else own
                rows[row][column.name] = column.decode(own[0]) if isinstance(column, TableColumn) else scores
        return rows

    def read_part(self, part: int, value: Any) -> Floats:
        """Parses the value that a caller supplies for one part into that part's row of numbers."""
        places = self.places_of(part)
        if value is None or (len(places) == 1 and not isinstance(value, Mapping)):
            value = dict.fromkeys(places, value)
        if not isinstance(value, Mapping) or set(value) != set(places):
            raise AiaError(f'"{self.part_names[part]}" needs an object with the keys {listing(places)}.')
        parsed = [
            self.columns[at].parse_one(value[name], self.quantiles_of(at)) for name, at in places.items()
        ]
        padded = self.layout.columns_of_part[part]
        return np.hstack(parsed, dtype=np.float32)[None, padded - padded[0]]

    def show(self, prepared: pa.Table) -> list[list[str]]:
        values, texts = dense.unpack(prepared["values"]), self.texts(prepared)
        shown: list[list[list[str]]] = [[[] for _ in self.part_names] for _ in values]
        sizes = np.bincount(self.part_of_column)
        for place, (column, part) in enumerate(zip(self.columns, self.part_of_column, strict=True)):
            numbers = values[:, self.starts[place]]
            cells = map(column.show, numbers) if isinstance(column, TableColumn) else texts[place].to_pylist()
            for row, cell in zip(shown, cells, strict=True):
                text = "missing" if cell is None else cell
                row[part].append(text if sizes[part] == 1 else f"{column.name}={text}")
        parts = [[", ".join(part) for part in row] for row in shown]
        if self.empty == "unmeasured":
            for row, part in np.argwhere(dense.unpack(prepared["unmeasured"])):
                parts[row][part] = "not measured"
        return parts

    def describe(self) -> TaskDescription:
        first = last = self.pricing.costs
        if isinstance(self.pricing, PriceList):
            last = self.pricing.costs_after_group
        discounted = {self.part_names[part]: float(last[part]) for part in np.flatnonzero(last != first)}
        return {
            "prices": dict(zip(self.part_names, first.tolist(), strict=True)),
            "prices_after_group": discounted,
            "cost_columns": self.cost_columns,
            "free_text": [column.name for column in self.columns if isinstance(column, FreeTextColumn)],
            "empty": self.empty,
        }

    @cached_property
    def starts(self) -> Ints:
        """The offset of each data column in a row's vector of numbers, followed by the vector's length."""
        return offsets_of(np.array([column.width for column in self.columns]))

    def places_of(self, part: int) -> dict[str, int]:
        """Maps the name of each of a part's columns to its index in `columns`."""
        return {self.columns[at].name: at for at in np.flatnonzero(self.part_of_column == part).tolist()}

    def quantiles_of(self, place: int) -> Floats:
        quantiles: Floats = self.layout.quantiles[self.starts[place]]
        return quantiles

    def _span(self, place: int) -> slice:
        return slice(self.starts[place], self.starts[place + 1])

    def texts(self, prepared: pa.Table) -> dict[int, pa.Array]:
        """Returns the cells of each free-text column, keyed by its index in `columns`."""
        places = (place for place, column in enumerate(self.columns) if isinstance(column, FreeTextColumn))
        return {place: flat(prepared[f"text {place}"]) for place in places}

    def _score(self, values: Floats, texts: dict[int, pa.Array], rows: Ints, parts: Ints) -> Floats:
        for place, own in texts.items():
            column, buyers = self.columns[place], rows[parts == self.part_of_column[place]]
            assert isinstance(column, FreeTextColumn)
            values[buyers, self._span(place)] = column.scores(own.take(buyers))
        return values[rows[:, None], self.layout.columns_of_part[parts]]

    def _own_prices(self, prepared: pa.Table) -> OwnPrices | None:
        if not self.cost_columns:
            return None
        assert isinstance(self.pricing, PriceList)
        costs = np.full((len(prepared), self.layout.parts), np.nan)
        for part in self.cost_columns:
            costs[:, self.part_names.index(part)] = prepared[f"price {part}"].to_numpy()
        return OwnPrices(self.pricing, np.where(np.isnan(costs), self.pricing.costs, costs))
