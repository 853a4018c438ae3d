"""Finds where a grid of cells starts, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from aia.core.quoting import brief
from aia.core.units import counted
from aia.core.wording import message
from aia.data.columns.dates import may_be_moment
from aia.data.columns.gaps import MISSING_NUMBERS
from aia.data.columns.names import KNOWN_NAMES, distinct, is_text_name, name_key
from aia.data.columns.numbers import is_number
from aia.data.columns.quantities import is_quantity
from aia.data.formats.exports import Cells, SurveyHeader, survey_header
from aia.data.summary_rows import are_dashes
from aia.options.reading import SourceOptions, missing_words

UNITS = "units under the header"
"""The reason that is reported for skipping a row of units."""

_MAX_TITLE_ROWS = 30
_BODY_ROWS = 40
_MAX_NAME_CHARS = 40
_MAX_UNIT_CHARS = 16
_MAX_QUESTION_CHARS = 80
# Of a wide table, the columns at each end are enough to judge by.
_END_COLUMNS = 12
# Many small files repeat one header.
_REMEMBERED_CELLS = 1 << 12


@dataclass(frozen=True)
class Header:
    """The top of a table: its titles, its row of names and its row of units."""

    titles: int
    """How many rows stand above the table."""
    width: int
    row: Cells | None
    """The row of names, if there is one."""
    familiar: bool = False
    """Whether the header has a usual name for a text or a label, or is underlined."""
    units: Cells | None = None
    survey: SurveyHeader | None = None
    """A survey tool's header of several rows, if there is one. `row` is then the first of them."""

    @property
    def names(self) -> Cells:
        return self.survey.names[: self.width] if self.survey else self.row or ()

    @property
    def columns(self) -> list[str]:
        return distinct(self.names or [""] * self.width)

    @property
    def first_data_row(self) -> int:
        return self.titles + (self.survey.rows if self.survey else self.row is not None)


def find_header(rows: Sequence[Cells], options: SourceOptions) -> Header:
    """Guesses the header of a table from its first rows, none of which is blank or within --skip-lines."""
    rows = rows[: _MAX_TITLE_ROWS + _BODY_ROWS]
    [(width, _)] = Counter(len(row) for row in reversed(rows)).most_common(1)
    candidates = [at for at, row in enumerate(rows[:_MAX_TITLE_ROWS]) if not _is_title(row, width)] or [0]
    if options.get("skip_lines") is not None:
        candidates = [0]
    elif width == 1 and options.get("header") is not False:
        lines = [(at, row[0]) for at, row in enumerate(rows[:_MAX_TITLE_ROWS])]
        titles = titles_above_name(lines, is_table=True)
        candidates = [titles] if titles else candidates
    first = candidates[0]
    if options.get("header") is not False and (survey := survey_header(rows[first:])):
        width = _used_width(rows[first:], len(survey.names))
        return Header(first, width, rows[first][:width], familiar=True, survey=survey)
    top = None if options.get("header") is False else _header_place(rows, candidates)
    if top is not None or options.get("header"):
        return _with_header(rows, candidates[0] if top is None else top, missing_words(options) or ())
    # Without a header, a short first row may be broken data: only a lone phrase is a title.
    titles = next((at for at in range(candidates[0]) if not _is_phrase(rows[at])), candidates[0])
    return Header(titles, max(_used_width(rows[titles:], width), min(width, 2)), None)


def titles_above_name(top: Sequence[tuple[int, str]], is_table: bool) -> int:
    """Counts the title lines above the header of a one-column file, given its first lines with their numbers.

    A line is the header if two of these hold: it is a name like "text", a blank line precedes it, and `is_table`.
    """
    for at, ((above, title), (number, line)) in enumerate(pairwise(top), 1):
        if title.endswith((".", "!", "?")) or len(title) > _MAX_QUESTION_CHARS:
            break
        signs = names_texts(line) + (number > above + 1) + is_table
        # Under a first line that may be the name itself, a single word is rather a text.
        if signs > 1 and (names_texts(line) or (line.isidentifier() and " " in top[0][1])):
            return 0 if line == top[0][1] else at
    return 0


def names_texts(line: str) -> bool:
    return re.fullmatch(r"[\w /]{1,20}", line) is not None and is_text_name(line)


def title_note(name: str, titles: Sequence[Cells]) -> str:
    first = next(cell for cell in titles[0] if cell.strip())
    template = 'Skipped {} above the table in {}, starting with "{}". If that is wrong, give {--skip-lines}.'
    return message(template, counted(len(titles), "row"), name, brief(first))


def holds_numbers(column: Cells) -> bool:
    return _holds(is_number, column)


def _holds(is_of_kind: Callable[[str], bool], column: Cells) -> bool:
    present = [cell for cell in column[:_BODY_ROWS] if not _is_missing(cell)]
    return bool(present) and sum(map(is_of_kind, present)) >= 0.8 * len(present)


def _is_value(cell: str) -> bool:
    return _is_short_value(cell) if len(cell) <= _MAX_QUESTION_CHARS else _is_short_value.__wrapped__(cell)


@lru_cache(_REMEMBERED_CELLS)
def _is_short_value(cell: str) -> bool:
    return is_number(cell) or is_quantity(cell) or may_be_moment(cell)


def _holds_units(row: Cells, above: Cells, body: Sequence[Cells]) -> bool:
    """Returns whether a row holds units: short words below the header, above numbers, that recur in no later row."""
    ends = [*above[:_END_COLUMNS], *row[:_END_COLUMNS]]
    if len(above) != len(row) or _is_spaced(above) or any(map(_is_value, ends)):
        return False
    columns = zip(*(other for other in body if len(other) >= len(row) and other != row), strict=False)
    filled = [(cell, column) for cell, column in zip(row, columns, strict=False) if not _is_missing(cell)]
    if any(len(cell) > _MAX_UNIT_CHARS or cell in column or is_number(cell) for cell, column in filled):
        return False
    # One word in several columns, such as "n.d.", or beside a row's own words, is a cell like any other.
    units = [cell for cell, column in filled if holds_numbers(column)]
    return all(cell.strip() for cell in above[1:]) and (len(set(units)) > 1 or len(units) == len(filled) > 0)


def _header_place(rows: Sequence[Cells], candidates: Sequence[int]) -> int | None:
    """Returns the index of the candidate row that looks most like a header, or None if none does."""
    best, most, data_rows = None, 0.0, 0
    candidates = [at for at in candidates if not are_dashes(rows[at])] or candidates
    first = candidates[0]
    if _is_underlined(rows, first) and not any(map(is_number, rows[first])):
        return first
    for at in candidates:
        below = rows[at + 1 :]
        may_be_units = best == at - 1 and not any(map(_is_known, rows[at]))
        if may_be_units and _holds_units(rows[at], rows[at - 1], below):
            break
        has_units = below and _holds_units(below[0], rows[at], below[1:])
        score = _header_score(rows[at], below[1:] if has_units else below)
        if score > max(most, data_rows):
            best, most = at, score
        data_rows += score <= 0
        if data_rows > 1 or (data_rows and best is not None):
            break
    return first if best is None and _may_be_names(rows[first], rows[first + 1 :]) else best


def _is_underlined(rows: Sequence[Cells], at: int) -> bool:
    """Returns whether a line of dashes with as many cells follows, as under the header of a Markdown table."""
    below = rows[at + 1] if at + 1 < len(rows) else ()
    return len(below) == len(rows[at]) and "--" in "".join(below) and are_dashes(below)


def _header_score(row: Cells, below: Sequence[Cells]) -> float:
    """Scores how much a row looks like the header of the rows below it. A negative score suggests data."""
    body = [other for other in below if len(other) >= len(row) and other != row][:_BODY_ROWS]
    numbers = [cell.strip() for cell in row[: 2 * _END_COLUMNS] if is_number(cell)]
    # Years and steps can name columns, but they count up.
    whole = list(map(int, numbers)) if len(numbers) > 1 and all(map(str.isdecimal, numbers)) else []
    steps = {later - earlier for earlier, later in pairwise(whole)}
    counts_up = steps == {1}
    # So can rising times of measurement, if a label's name stands beside them.
    rising = min(steps, default=0) > 0
    label_names = (cell for cell in row if _is_known(cell))
    names_steps = counts_up or (rising and not all(_recurs(row, cell, body) for cell in label_names))
    # pandas numbers the columns that have no names, after a blank for the index.
    score = float(counts_up and numbers[0] == "0" and (len(numbers) > 2 or not row[0]))
    for at, cell in enumerate(row):
        at_end = at < _END_COLUMNS or at >= len(row) - _END_COLUMNS
        if _is_missing(cell) or not (at_end or _is_known(cell)):
            continue
        column = [other[at] for other in body]
        if is_number(cell):
            score -= not names_steps
        elif cell in column or (len(cell) > _MAX_QUESTION_CHARS and "?" not in cell[-2:]):
            score -= 1
        else:
            score += _is_known(cell) + (_holds(_is_value, column) and not _is_value(cell))
    return score - 0.5 * _is_spaced(row)


def _recurs(row: Cells, cell: str, body: Sequence[Cells]) -> bool:
    return any(other[row.index(cell)] == cell for other in body)


def _may_be_names(row: Cells, below: Sequence[Cells]) -> bool:
    """Guesses whether a row is a header when `_header_score` finds no evidence, as in a table with no numbers."""
    columns = list(zip(*(other for other in below if len(other) >= len(row)), strict=False))
    recurs = any(cell in column for cell, column in zip(row, columns, strict=False) if cell)
    if recurs or any(map(is_number, row)):
        return False
    if any(len(set(column)) <= len(column) / 5 and not holds_numbers(column) for column in columns):
        return True  # a category would have come again
    return all(len(cell) <= _MAX_NAME_CHARS and not cell.endswith((".", "!")) for cell in row)


def _with_header(rows: Sequence[Cells], top: int, missing: Sequence[str]) -> Header:
    header, body = list(rows[top]), rows[top + 1 :]
    # R leaves the column of row names out of the header.
    if len(body) > 1 and all(len(row) == len(header) + 1 and row[-1].strip() for row in body):
        firsts = [row[0] for row in body]
        if all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts):
            header.insert(0, "")
    width = _used_width([header, *body], len(header))
    familiar = sum(map(_is_known, header)) > _is_spaced(header) or _is_underlined(rows, top)
    has_units = width > 1 and body and _holds_units(body[0], header, body[1:])
    has_units = has_units and not are_dashes(body[0])
    has_units = has_units and {"unavailable", *missing}.isdisjoint(map(str.strip, body[0]))
    return Header(top, width, header[:width], familiar, body[0][:width] if has_units else None)


def _used_width(rows: Sequence[Cells], width: int) -> int:
    """Returns the width without the empty columns that a trailing separator makes."""
    while width > 1 and not any(len(row) >= width and row[width - 1].strip() for row in rows):
        width -= 1
    return width


def _is_title(row: Cells, width: int) -> bool:
    is_short = len(row) < width - 1 or (width > 1 and _is_phrase(row))
    # Rows with unquoted commas can outnumber their header.
    return is_short and sum(map(_is_known, row)) < 2


def _is_phrase(row: Cells) -> bool:
    filled = [cell for cell in row if cell.strip()]
    is_lone = len(filled) == 1 and not is_number(filled[0]) and (bool(row[0].strip()) or len(row) > 2)
    return is_lone or (row[0].startswith("# ") and _is_spaced(row))


def _is_spaced(row: Cells) -> bool:
    """Returns whether a space follows one of the row's delimiters, which suggests that it is a sentence."""
    return any(cell.startswith(" ") for cell in row[1:])


def _is_known(cell: str) -> bool:
    return len(cell) <= _MAX_NAME_CHARS and _is_known_name(cell)


@lru_cache(_REMEMBERED_CELLS)
def _is_known_name(cell: str) -> bool:
    return not cell.endswith((".", "!")) and name_key(cell) in KNOWN_NAMES


def _is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_NUMBERS
