"""Plain-text building blocks."""

import math
from collections.abc import Sequence

from aia.core.units import amount as amount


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
