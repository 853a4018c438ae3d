"""`TableColumn`, which parses a column's cells by the type and conventions that were inferred in training."""

import re
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import brief, listing
from aia.core.storage import storable
from aia.core.wording import option
from aia.data.columns.ambiguity import may_be_thousands
from aia.data.columns.categories import CategoryCodes
from aia.data.columns.cells import Column, as_column, nulls, to_labels, to_text
from aia.data.columns.dates import spell
from aia.data.columns.numbers import spell_from_origin
from aia.data.columns.parser import CATEGORY, NUMBER, CellParser, stated_kind
from aia.data.columns.quantities import read_quantities
from aia.data.formats.base import Source
from aia.data.formats.columnar import InMemory
from aia.runtime.progress import log

_LARGEST = 1e29
_EXACT_IN_64_BITS = 2**52
_NO_FILE = InMemory(pa.table({}))


@dataclass(frozen=True)
class ParsedCells:
    # Numbers or category codes, NaN where there is none.
    values: Floats
    # The cells that cannot be read, by reason.
    malformed: dict[str, Bools] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


@storable("table-column", conventions="settled")
@dataclass(frozen=True)
class TableColumn:
    name: str
    # The most frequent first. None for a column of ordered values.
    categories: tuple[str, ...] | None
    # What ordered values are: "number", "date" or "time".
    kind: str = NUMBER
    # The unit of the training cells. None in models that did not store it.
    unit: str | None = ""
    # Subtracted from every value; see `origin_of`.
    origin: float = 0.0
    # How training read ambiguous cells: the role of "," or of ".", and the "order" of day and month.
    conventions: dict[str, str] = field(default_factory=dict)
    # Whether training met categories that are not stored, because too few people share them.
    has_others: bool = False

    # How many columns of the layout it occupies.
    width = 1

    def parse(self, cells: Column, source: Source, quantiles: Floats | None) -> ParsedCells:
        """Turns cells into numbers or category codes.

        Infinities are clipped to `quantiles`, the column's training quantiles. Those are None until they are fitted.
        """
        own = NUMBER if self.categories is None else CATEGORY
        if (stated := stated_kind(source, self.name)) and stated != own:
            template = 'The model reads "{}" as a {}. Leave out {}, or train again with that option.'
            raise UsageError.of(template, brief(self.name), own, option(stated))
        if self.categories is not None:
            return self._parse_categories(cells)
        known = None if quantiles is None else quantiles + self.origin
        parser = CellParser(self.name, source, self.unit, self.conventions, known)
        if self.kind == NUMBER:
            values, limits = parser.numbers(cells)
        else:
            values, limits = parser.moments(cells, self.kind), None
        values = self._from_origin(values, cells) if self.origin else values
        if (beyond := np.abs(values) > _LARGEST).any():
            infinite = np.clip(values, *((-np.inf, np.inf) if quantiles is None else quantiles[[0, -1]]))
            values = np.where(beyond & np.isinf(values), infinite, np.clip(values, -_LARGEST, _LARGEST))
        if limits is not None:  # <5 is the nearest value below 5
            values = values.astype(np.float32)
            towards = np.where(limits, np.copysign(np.inf, limits), values)
            values = np.nextafter(values, towards, dtype=np.float32)
        for wrong in parser.malformed.values():
            values = np.where(wrong, np.nan, values)
        return ParsedCells(values, parser.malformed, parser.notices)

    def parse_supplied(self, cells: Column, quantiles: Floats) -> ParsedCells:
        """Parses values that were passed in directly rather than read from a file, so notices suggest no options."""
        parsed = self.parse(cells, _NO_FILE, quantiles)
        return replace(parsed, notices=[notice.partition(" If ")[0] for notice in parsed.notices])

    def parse_one(self, cell: Any, quantiles: Floats) -> float:
        """Parses one cell from a caller, and raises AiaError for a bad one so that it can be corrected."""
        parsed = self.parse_supplied(as_column([cell]), quantiles)
        [value], shown = parsed.values, brief(str(cell))
        for reason in parsed.malformed:
            if reason.startswith(f"not a {self.kind} "):
                raise AiaError(f'"{self.name}" must be a {self.kind}, not "{shown}".')
            example = self.show(quantiles[len(quantiles) // 2])
            raise AiaError(f'"{shown}" is {reason}. Write it like {example}.')
        if self.categories is not None and parsed.notices and not self.has_others:
            raise AiaError(f'"{self.name}" cannot be "{shown}". It is one of: {listing(self.categories)}.')
        for notice in parsed.notices:
            log.info(notice)
        return float(value)

    def context_dependent(self, cells: Column, quantiles: Floats) -> Bools:
        """Marks the cells whose value or notice may depend on the other cells of their batch."""
        if self.categories is not None:
            return np.isnan(self._parse_categories(cells).values) & ~nulls(to_labels(cells))
        if self.kind != NUMBER or self.unit == "%":
            return np.ones(len(cells), bool)
        found = read_quantities(cells)
        marked = found.words | found.matching(r"[^-+.0-9eE]|\..*\.")
        marked |= found.among([*found.units.values(), *found.flags.values()])
        known = quantiles + self.origin
        for row in np.flatnonzero(found.ambiguous(".")):
            marked[row] |= "." in self.conventions or may_be_thousands(found.values[[row]], known)
        return marked

    def decode(self, value: float) -> float | str | None:
        """Converts a parsed value back to a number, a category or a date."""
        if value != value:
            return None
        if self.categories is not None:
            return self.categories[int(value)]
        number = float(value) + self.origin
        return number if self.kind == NUMBER else spell(number, self.kind)

    def show(self, value: float) -> str:
        cell = self.decode(value)
        if not isinstance(cell, float):
            return "missing" if cell is None else cell
        number = spell_from_origin(value, self.origin, 6)
        return f"{number}{' ' * (self.unit != '%')}{self.unit}" if self.unit else number

    @cached_property
    def _category_codes(self) -> CategoryCodes:
        return CategoryCodes(self.categories or ())

    def _parse_categories(self, cells: Column) -> ParsedCells:
        distinct = to_text(cells).dictionary_encode(null_encoding="encode")
        codes = [self._category_codes.get(cell) for cell in distinct.dictionary.to_pylist()]
        notice = f'Column "{brief(self.name)}" has rare or new categories, which count as missing.'
        values = np.array(codes, np.float64)[distinct.indices.to_numpy()]
        return ParsedCells(values, notices=[notice] if None in codes else [])

    def _from_origin(self, values: Floats, cells: Column) -> Floats:
        """Subtracts the origin, exactly even for whole numbers that are too long for a float."""
        values = values - self.origin
        if abs(self.origin) > _EXACT_IN_64_BITS:
            for row, cell in enumerate(to_text(cells).to_pylist()):
                if cell and re.fullmatch(r"-?[0-9]{16,30}", cell):
                    values[row] = Decimal(cell) - Decimal(self.origin)
        return values
