"""The file of --costs for a series: what it costs to wait for each part."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.errors import AiaError
from aia.core.messages import brief
from aia.data.settings_file import SettingsRow, read_settings, unit_of

_FOR_TABLES = ("columns", "group", "cost_after_group")


def read_delay_costs(costs: Any, parts: int, names: Sequence[str]) -> tuple[Floats, str]:
    """The prices and their unit. A row's holds until the next part listed. `names` are the parts' first columns."""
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
                f"the cost is {cost:g}. Give more than 0: only the first parts can be known from the start."
            )
        prices[part:] = cost
    if not prices.any():
        raise AiaError(
            f"In {rows[0].source} every part is free, so there is nothing to choose. Give some a price."
        )
    return prices, unit_of(rows, "cost")


def _position(row: SettingsRow, parts: int, names: Sequence[str]) -> int:
    part = row.cells["part"]
    if part in names:
        return names.index(part)
    if part.isdecimal() and int(part) < parts:
        return int(part)
    by_name = f', or the column that starts one, such as "{brief(names[0])}"' if names else ""
    raise row.error(f'there is no part "{brief(part)}". Give a number from 0 to {parts - 1}{by_name}.')
