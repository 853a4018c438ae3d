"""Reads --costs: a table's parts and their prices, or what it costs to wait for each part of a series."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats
from aia.core.errors import AiaError, nearest
from aia.core.prices import NO_GROUP, PriceList
from aia.core.quoting import brief
from aia.data.columns.categories import category_key, word_key
from aia.data.columns.cells import strings
from aia.data.settings_file import SettingsRow, read_settings, unit_of

_FOR_TABLES = ("columns", "group", "cost_after_group")


@dataclass(frozen=True)
class CostsFile:
    columns: dict[str, list[str]]  # of each part
    pricing: PriceList
    # By part, the column with each row's own price.
    cost_columns: dict[str, str] = field(default_factory=dict)
    unit: str = ""

    @staticmethod
    def one_each(columns: Sequence[str]) -> "CostsFile":
        """Makes each column a part that costs 1."""
        parts = {column: [column] for column in columns}
        return CostsFile(parts, PriceList.flat(np.ones(len(columns))), unit="columns")

    @staticmethod
    def read(costs: Any, columns: Sequence[str], reserved: dict[str, str]) -> "CostsFile":
        """Reads a table's prices. `reserved` maps each column that cannot be bought to its role, for error messages."""
        if isinstance(costs, dict):
            costs = pa.table({"part": strings(list(costs)), "cost": strings(list(costs.values()))})
        rows = read_settings(costs, ("part", "cost"), (*_FOR_TABLES, "cost_column"))
        priced_by_row = (row for row in rows if row.cells["cost_column"])
        cost_columns = {row.cells["part"]: _cost_column(row, columns, reserved) for row in priced_by_row}
        reserved = reserved | dict.fromkeys(cost_columns.values(), "a cost_column")
        columns = [column for column in columns if column not in reserved]
        parts: dict[str, list[str]] = {}
        owners: dict[str, str] = {}
        for row in rows:
            part = row.cells["part"]
            if not part:
                raise row.error("the part has no name.")
            if part in parts:
                raise row.error(f'the part "{part}" is listed twice. Keep one row.')
            parts[part] = _matching(row, columns, reserved)
            for column in parts[part]:
                if owners.setdefault(column, part) != part:
                    raise row.error(
                        f'the column "{column}" already belongs to "{owners[column]}". List each column under one '
                        "part only."
                    )

        keys = [word_key(row.cells["group"]) for row in rows]
        names = list(dict.fromkeys(filter(None, keys)))
        groups = [names.index(key) if key else NO_GROUP for key in keys]
        prices = np.array([_prices(row) for row in rows])
        _check_not_all_free(prices[:, 0], rows)
        pricing = PriceList(prices[:, 0], np.array(groups), prices[:, 1])
        return CostsFile(parts, pricing, cost_columns, unit_of(rows, "cost", "cost_after_group"))


def _matching(row: SettingsRow, columns: Sequence[str], reserved: dict[str, str]) -> list[str]:
    named = row.cells["columns"] or row.cells["part"]
    # A column's own name may contain |, and is then not a list.
    is_list = row.cells["columns"] and named not in columns
    patterns = [own.strip() for own in named.split("|") if own.strip()] if is_list else []
    found = (column for own in patterns or [named] for column in _matching_one(row, own, columns, reserved))
    return list(dict.fromkeys(found))


def _matching_one(
    row: SettingsRow, pattern: str, columns: Sequence[str], reserved: dict[str, str]
) -> list[str]:
    if pattern in reserved:
        raise row.error(f'"{pattern}" is {reserved[pattern]}, which cannot be bought. Remove the row.')
    if pattern in columns:
        return [pattern]
    if matches := [column for column in columns if row.cells["columns"] and fnmatchcase(column, pattern)]:
        return matches
    if len(alike := [own for own in columns if category_key(own) == category_key(pattern)]) == 1:
        return alike
    raise row.error(
        f'"{pattern}" matches no column of the data. The nearest is "{nearest(pattern, columns)}".'
    )


def _cost_column(row: SettingsRow, columns: Sequence[str], reserved: dict[str, str]) -> str:
    name = row.cells["cost_column"]
    if name in reserved:
        raise row.error(f'"{name}" is {reserved[name]}, so it cannot be a cost_column. Name another.')
    if name not in columns:
        raise row.error(
            f'the cost_column "{name}" is not a column of the data. The nearest is "{nearest(name, columns)}".'
        )
    if row.number("cost") == 0:
        raise row.error(
            f'"{row.cells["part"]}" costs 0, so it is known from the start, and has no use for a cost_column. '
            "Give its usual price as its cost."
        )
    return name


def _prices(row: SettingsRow) -> tuple[float, float]:
    part, cost = row.cells["part"], row.number("cost")
    after = row.number("cost_after_group") if row.cells["cost_after_group"] else cost
    if min(cost, after) < 0:
        raise row.error(f'"{part}" has the negative price {min(cost, after):g}. Use 0 for a free part.')
    if after != cost and not row.cells["group"]:
        raise row.error(f'"{part}" has a cost_after_group but no group. Name its group.')
    return cost, after


def read_delay_costs(costs: Any, parts: int, names: Sequence[str]) -> tuple[Floats, str]:
    """Reads the price of each part of a series, and returns the prices and their unit.

    A part that is not listed costs the same as the one before. A part is named by its number, or by its first
    column, which `names` has.
    """
    rows = read_settings(costs, ("part", "cost"), _FOR_TABLES)
    listed: dict[int, SettingsRow] = {}
    for row in rows:
        if extra := [column for column in _FOR_TABLES if row.cells[column]]:
            raise row.error(f"{extra[0]} does not apply to a series. Keep only part and cost.")
        if listed.setdefault(_position(row, parts, names), row) is not row:
            raise row.error(f'the part "{row.cells["part"]}" is listed twice. Keep one row.')
    if 0 not in listed:
        raise AiaError(f"{rows[0].source} gives no cost for the start of the series. Add a row for part 0.")

    prices = np.zeros(parts)
    for part, row in sorted(listed.items()):
        cost = row.number("cost")
        if cost < 0 or (cost == 0 and prices[:part].any()):
            raise row.error(
                f"the cost is {cost:g}. Give a cost above 0, because only the first parts of a series can be free."
            )
        prices[part:] = cost
    _check_not_all_free(prices, rows)
    return prices, unit_of(rows, "cost")


def _position(row: SettingsRow, parts: int, names: Sequence[str]) -> int:
    part = row.cells["part"]
    if part in names:
        return names.index(part)
    if part.isdecimal() and int(part) < parts:
        return int(part)
    by_name = f', or the column that starts one, such as "{brief(names[0])}"' if names else ""
    raise row.error(f'there is no part "{brief(part)}". Give a number from 0 to {parts - 1}{by_name}.')


def _check_not_all_free(prices: Floats, rows: Sequence[SettingsRow]) -> None:
    if not prices.any():
        raise AiaError(
            f"In {rows[0].source} every part is free, so there is nothing to choose. Give some a price."
        )
