"""The building blocks of text for a terminal: tables, wrapped lines and numbers.

Widths are in a terminal's columns, of which a Chinese character takes two. Only text beyond ASCII pays for importing
`wcwidth`.
"""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence

from aia.core.quoting import brief
from aia.core.units import amount, is_counted

SCREEN_COLUMNS, SCREEN_LINES = 80, 24
# The unit of a model that `aia label` saved. It reads each text whole, so it has no saving to speak of.
WHOLE_TEXTS = "texts"
_EVERYTHING = {
    "sentences": "reading every sentence",
    "words": "reading the whole text",
    "characters": "reading the whole text",
    "encoder tokens": "embedding every sentence",
    "columns": "buying every column",
    "patches": "seeing the whole image",
    "steps": "waiting for the whole series",
}


def width(text: str) -> int:
    """Returns how many columns a terminal takes to show the text.

    >>> width("age"), width("年齢")
    (3, 4)
    """
    if text.isascii():
        return len(text)
    import wcwidth

    return wcwidth.width(text)


def clipped(text: str, columns: int) -> str:
    """Returns as much of the start of the text as fits in so many columns."""
    if text.isascii():
        return text[:columns]
    import wcwidth

    return wcwidth.clip(text, 0, columns, fillchar="")


def shortened(text: str, columns: int) -> str:
    """Ends a text with "..." if it does not fit in so many columns."""
    return text if width(text) <= columns else clipped(text, columns - 3) + "..."


def wrapped(text: str, indent: str = "") -> list[str]:
    """Breaks a paragraph into lines that fit the screen. It never breaks an option such as --max-drop."""
    return wrap(text, SCREEN_COLUMNS - 1, indent, indent, at_hyphens=False)


def wrap(
    text: str, columns: int, first_indent: str = "", indent: str = "", at_hyphens: bool = True
) -> list[str]:
    wrapper: Callable[..., list[str]] = textwrap.wrap
    if width(text) != len(text):
        from wcwidth import wrap as wrapper
    return wrapper(
        text, columns, initial_indent=first_indent, subsequent_indent=indent, break_on_hyphens=at_hyphens
    )


def screen_lines(lines: Iterable[str]) -> int:
    """Counts the lines that a terminal takes to show these, where it wraps the long ones."""
    return sum(max(1, math.ceil(width(line) / SCREEN_COLUMNS)) for line in lines)


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Lays out rows of cells. Columns are right-aligned, except the `left` ones.

    >>> table([["a", "1"], ["bcd", "22"]])
    ['  a     1', '  bcd  22']
    """
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - width(cell))
        return cell + padding if column in left else padding + cell

    return ["".join("  " + padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def narrow_table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Lays out a header and rows. If the table is too wide for the screen, each heading may take two lines."""
    if max(map(width, lines := table(rows, left))) < SCREEN_COLUMNS:
        return lines
    split = [heading.split(" ", 1) if " " in heading else ["", heading] for heading in rows[0]]
    return table([*zip(*split, strict=True), *rows[1:]], left) if any(first for first, _ in split) else lines


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def number(value: float, digits: int = 4) -> str:
    """Writes a value in the label's unit, to about so many significant digits.

    >>> number(0.45), number(-13.256), number(208512.4), number(3.2e-9), number(0.0)
    ('0.4500', '-13.26', '208,512', '3.2e-09', '0')
    """
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def cost_heading(unit: str) -> str:
    return f"{unit if is_counted(unit) else 'cost'} per row"


def cost_cell(cost: float, unit: str) -> str:
    """Writes a cost without the unit that `cost_heading` has named already."""
    return amount(cost, None if is_counted(unit) else unit)


def buying_everything(unit: str) -> str:
    """Returns a phrase for buying all the parts of a row, in the words of its task where the unit shows that."""
    return _EVERYTHING.get(unit, "buying everything")


def with_interval(value: str, low: str, high: str) -> str:
    return f"{value} (95% interval: {low} to {high})"


def rarest_label(label: str, recall: float, accuracy: float) -> str:
    """Returns a sentence with the rarest label's recall and the overall accuracy, to explain a balanced loss."""
    return f'It finds {recall:.0%} of the "{brief(label, 30)}" rows, and is {accuracy:.1%} accurate overall.'
