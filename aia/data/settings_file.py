"""Reads small tables that configure a run, such as prices or a loss matrix. A bad row is an error, never skipped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np

from aia.core.errors import AiaError, nearest
from aia.core.quoting import brief, listing
from aia.core.units import CURRENCIES, PRICE_WORDS
from aia.core.wording import Message
from aia.data.columns.cells import AMBIGUOUS, strings, to_text
from aia.data.columns.inference import match_column
from aia.data.columns.names import name_key
from aia.data.columns.quantities import read_quantities, to_quantities
from aia.data.limits import MAX_AMOUNT
from aia.data.sources import Source, open_sources
from aia.runtime.progress import log

# A column name this similar to a known one is taken for a typo, which would leave the column unread.
_TYPO_SIMILARITY = 0.75
_WORDS_OF = {"cost": PRICE_WORDS, "cost_after_group": PRICE_WORDS}


@dataclass(frozen=True)
class SettingsRow:
    source: str
    line: int
    cells: dict[str, str]
    # NaN where a cell is not a number. The rest of its column decides what a cell such as 1,250 means.
    numbers: dict[str, float] = field(default_factory=dict)

    def number(self, column: str) -> float:
        number, cell = self.numbers.get(column, np.nan), self.cells[column]
        if np.isnan(number) and (ambiguous := re.search(rf"(?<![0-9.,]){AMBIGUOUS}(?![0-9.,])", cell)):
            whole, decimal = (re.sub("[.,]", mark, ambiguous[0]) for mark in ("", "."))
            raise self.error(
                f'{column} is "{brief(cell)}", which can be read in two ways. Write {whole} or {decimal}0.'
            )
        if np.isnan(number):
            raise self.error(f'{column} is "{brief(cell)}". Write a plain number, such as 12.5.')
        if abs(number) > MAX_AMOUNT:
            raise self.error(
                f"{column} is {number:g}, beyond the limit of {MAX_AMOUNT:g}. Use a larger unit."
            )
        return float(number)

    def error(self, text: str) -> AiaError:
        """Makes an error about this row. Line breaks in a cell that it quotes become spaces."""
        parts = (re.sub(r"\s+", " ", part) if isinstance(part, str) else part for part in Message(text).parts)
        return AiaError(Message(f"{self.source}, line {self.line}: ", *parts))


def read_settings(data: Any, required: Sequence[str], optional: Sequence[str] = ()) -> list[SettingsRow]:
    """Reads the rows, each with every required and optional column as trimmed text."""
    with open_sources(data, plain_text=True) as sources:
        rows = [row for source in sources for row in _rows(source, required, optional)]
        if not rows:
            raise sources[0].error(f"has no rows under its header {','.join(required)}.")
        return rows


def unit_of(rows: Sequence[SettingsRow], *columns: str) -> str:
    """Returns the unit that any of these cells has, as in $22.78 or 3 seconds, or "" if none has one."""
    cells = strings([row.cells[column] for row in rows for column in columns])
    units = sorted(read_quantities(cells).units.keys() & (CURRENCIES | PRICE_WORDS))
    if len(units) > 1:
        raise AiaError(f"{rows[0].source} has prices in {' and '.join(units)}. Give all in one unit.")
    return units[0] if units else ""


def _rows(source: Source, required: Sequence[str], optional: Sequence[str]) -> list[SettingsRow]:
    found = _columns(source, (*required, *optional))
    if absent := [name for name in required if name not in found]:
        has = f"Its columns are: {listing(source.columns)}. " if source.has_header else ""
        raise source.error(
            f'has no column "{absent[0]}". {has}Start it with the header {",".join(required)}.'
        )
    unused = [name for name in optional if name not in found]
    for column in (column for column in source.columns if unused and column not in found.values()):
        if meant := get_close_matches(column.casefold(), unused, 1, _TYPO_SIMILARITY):
            raise source.error(
                f'has the column "{brief(column)}". Call it "{meant[0]}" if that is what you meant, or remove it.'
            )
        log.warning(
            f'{source.name}: the column "{brief(column)}" is not used. The nearest is "{nearest(column, unused)}".'
        )
    # Here a part or a class may well be called "total".
    rows, source.is_sheet = [], False
    for records in source.read(list(found.values())):
        if records.broken:
            position, reason = min(records.broken.items())
            raise AiaError(f"{records.place(position)}: {reason}. Fix the row.").about(source.name)
        batch = [SettingsRow(source.name, int(line), dict.fromkeys(optional, "")) for line in records.lines]
        for name, column in found.items():
            cells, words = records.table[column], _WORDS_OF.get(name, frozenset())
            numbers, _ = to_quantities(cells, source.decimal_comma, words)
            for row, text, number in zip(batch, to_text(cells).to_pylist(), numbers, strict=True):
                row.cells[name], row.numbers[name] = (text or "").strip(), number
        rows += batch
    return rows if source.has_header else rows[1:]


def _columns(source: Source, names: Sequence[str]) -> dict[str, str]:
    if source.has_header:
        return {name: column for name in names if (column := match_column(source, name))}
    # A header over nothing but words, or "true" over the label true, can be taken for data. Here it is known.
    top = source.sample()[:1].to_pylist()
    first = {name_key(str(cell)): column for row in top for column, cell in row.items()}
    return {name: first[name_key(name)] for name in names if name_key(name) in first}
