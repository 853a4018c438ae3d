"""Plain-text building blocks."""

import math
from collections.abc import Sequence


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


def amount(cost: float, unit: str = "") -> str:
    """
    >>> amount(2.0, "sentences"), amount(1, "words"), amount(22.781), amount(0.00123), amount(12345.6)
    ('2 sentences', '1 word', '22.78', '0.00123', '12,346')
    """
    digits = (
        f"{cost:,.0f}" if cost >= 1000 else f"{cost:.3g}" if cost < 1 else f"{cost:.2f}".removesuffix(".00")
    )
    return f"{digits} {unit.removesuffix('s') if digits == '1' else unit}".strip()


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
