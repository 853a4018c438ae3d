"""Plain-text building blocks."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from aia.core.units import amount, is_counted

SCREEN_COLUMNS, SCREEN_LINES = 80, 24


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Columns are right-aligned, except the `left` ones.

    >>> table([["a", "1"], ["bcd", "22"]])
    ['  a     1', '  bcd  22']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = ["<" if column in left else ">" for column in range(len(widths))]
    cells = (
        (f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True))
        for row in rows
    )
    return [("  " + "  ".join(row)).rstrip() for row in cells]


def narrow_table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """The first row is the header. If the screen needs it, a heading of several words takes two lines."""
    if max(map(len, lines := table(rows, left))) < SCREEN_COLUMNS:
        return lines
    split = [heading.split(" ", 1) if " " in heading else ["", heading] for heading in rows[0]]
    return table([*zip(*split, strict=True), *rows[1:]], left) if any(first for first, _ in split) else lines


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def number(value: float, digits: int = 4) -> str:
    """A value in the label's unit, to about so many digits.

    >>> number(0.45), number(-13.256), number(208512.4), number(3.2e-9), number(0.0)
    ('0.4500', '-13.26', '208,512', '3.2e-09', '0')
    """
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def cost_heading(unit: str) -> str:
    return f"{unit if is_counted(unit) else 'cost'} a row"


def cost_cell(cost: float, unit: str) -> str:
    """Under `cost_heading`."""
    return amount(cost, None if is_counted(unit) else unit)


def wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, SCREEN_COLUMNS - 1, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def screen_lines(lines: Iterable[str]) -> int:
    """How many the terminal takes to show them."""
    return sum(max(1, math.ceil(len(line) / SCREEN_COLUMNS)) for line in lines)
