"""Where a grid of cells starts, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from aia.data.cells import MISSING_NUMBERS, is_number
from aia.data.names import KNOWN_NAMES, brief, distinct, fold

Cells = Sequence[str]

_MAX_TITLE_ROWS = 30
_BODY_ROWS = 60
_MAX_NAME_CHARS = 40


@dataclass(frozen=True)
class Layout:
    titles: int
    """How many rows stand above the table."""
    width: int
    header: Cells | None
    familiar: bool = False
    """Whether the header has a usual name for a text or a label."""

    @property
    def columns(self) -> list[str]:
        return distinct(self.header or [""] * self.width)

    @property
    def first_data_row(self) -> int:
        return self.titles + (self.header is not None)


def find_layout(rows: Sequence[Cells]) -> Layout:
    """The layout of a table that starts with these rows, none of them blank."""
    rows = rows[: _MAX_TITLE_ROWS + _BODY_ROWS]
    [(width, _)] = Counter(len(row) for row in reversed(rows)).most_common(1)
    top = _familiar_header(rows, width)
    if top is not None:
        return _with_header(rows, top, familiar=True)
    top = next((at for at, row in enumerate(rows[:_MAX_TITLE_ROWS]) if not _is_title(row, width)), 0)
    body = [row for row in rows[top + 1 :] if len(row) >= len(rows[top])]
    if _is_header(rows[top], body):
        # A title with a comma in it can pass for a header, until the real one follows.
        while _heads_numbers(rows[top + 1 :]):
            top += 1
        return _with_header(rows, top, familiar=False)
    # Without a header, a short first row may be broken data: only a lone phrase is a title.
    titles = next((at for at, row in enumerate(rows[:top]) if _filled(row) > 1 or is_number(row[0])), top)
    return Layout(titles, _used_width(rows[top:], width), None)


def title_note(name: str, titles: Sequence[Cells]) -> str:
    first = next(cell for cell in titles[0] if cell.strip())
    count = f"{len(titles)} row{'s' * (len(titles) != 1)}"
    return f'Passed over {count} above the table in {name}, starting "{brief(first)}".'


def holds_numbers(column: Cells) -> bool:
    present = [cell for cell in column if not _is_missing(cell)]
    return bool(present) and sum(map(is_number, present)) >= 0.8 * len(present)


def _familiar_header(rows: Sequence[Cells], width: int) -> int | None:
    """The row, above any data, that has the most names of texts and labels."""
    best, most = None, (False, 0)
    for at, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        known = [
            column
            for column, cell in enumerate(row)
            if fold(cell[:_MAX_NAME_CHARS]) in KNOWN_NAMES and not _recurs(row, column, rows[at + 1 :])
        ]
        has_numbers = any(map(is_number, row))
        merit = (len(row) >= width and _filled(row) > 1, len(known))
        if known and not has_numbers and not _is_title(row, 2) and merit > most:
            best, most = at, merit
        if len(row) == width and (has_numbers or most[0]) and not _is_title(row, width) and width > 2:
            break
        if len(row) == width and has_numbers and best is not None:
            break
    # Unless the row above it names two columns, a lone "y" or "review" further down is data.
    if best and most[1] < 2 and any(len(row) == width == _filled(row) > 2 for row in rows[:best]):
        return None
    return best


def _recurs(row: Cells, column: int, body: Sequence[Cells]) -> bool:
    """Whether a cell comes again further down its column, other than in a copy of the whole row."""
    return any(other != row and other[column : column + 1] == row[column : column + 1] for other in body)


def _is_title(row: Cells, width: int) -> bool:
    if len(row) < width - 1 or (len(row) < width and _filled(row) < 2):
        return True
    if row[0].startswith("# "):
        return True
    lone_phrase = _filled(row) == 1 and bool(row[0].strip()) and not is_number(row[0])
    return width > 1 and (lone_phrase or (_filled(row) <= 2 and width > 4 and not any(map(is_number, row))))


def _is_header(row: Cells, body: Sequence[Cells]) -> bool:
    names = [cell.strip() for cell in row]
    if _heads_numbers([row, *body]):
        return True
    # pandas numbers the columns that have no names, after a blank for the index.
    numbered = names[1:] if not names[0] else names
    if len(numbered) > 1 and numbered == [str(number) for number in range(len(numbered))]:
        return not any(_recurs(row, at, body) for at in range(len(row))) or len(numbered) > 3 or not names[0]
    if any(map(is_number, names)) or any(_recurs(row, at, body) for at, name in enumerate(names) if name):
        return False
    has_categories = any(len(set(column)) <= len(column) / 5 for column in zip(*body, strict=False))
    return has_categories or all(
        len(name) <= _MAX_NAME_CHARS and not name.endswith((".", "!")) for name in names
    )


def _heads_numbers(rows: Sequence[Cells]) -> bool:
    """Whether the first row has a word above a column of numbers, and is no data row with one bad cell."""
    if len(rows) < 2:
        return False
    columns = zip(*(row for row in rows[1:_BODY_ROWS] if len(row) >= len(rows[0])), strict=False)
    numbers = (cell for cell, column in zip(rows[0], columns, strict=False) if holds_numbers(column))
    above = [cell.strip() for cell in numbers if not _is_missing(cell)]
    numeric = [cell for cell in above if is_number(cell)]
    # Years and steps can name columns, but they are whole and rise.
    steps = [int(cell) for cell in numeric if cell.isdecimal()]
    return len(numeric) < len(above) and len(steps) == len(numeric) and steps == sorted(set(steps))


def _with_header(rows: Sequence[Cells], top: int, familiar: bool) -> Layout:
    header, body = list(rows[top]), rows[top + 1 :]
    # R leaves the column of row names out of the header.
    if len(body) > 1 and all(len(row) == len(header) + 1 and row[-1].strip() for row in body):
        firsts = [row[0] for row in body]
        if all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts):
            header.insert(0, "")
    width = _used_width([header, *body], len(header))
    return Layout(top, width, header[:width], familiar)


def _used_width(rows: Sequence[Cells], width: int) -> int:
    """The width without the empty columns that a trailing separator makes."""
    while width > 1 and not any(len(row) >= width and row[width - 1].strip() for row in rows):
        width -= 1
    return width


def _filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_NUMBERS
