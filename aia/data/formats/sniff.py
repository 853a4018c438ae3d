"""Whether some text is a delimited table, and in which dialect."""

import re
from dataclasses import dataclass, replace

from aia.data.columns.cells import is_number
from aia.data.columns.names import is_text_name
from aia.data.files.text import Block
from aia.data.formats.dialect import NO_DELIMITER, Dialect
from aia.data.formats.header import Header, find_layout, holds_numbers
from aia.data.formats.pictures import IMAGE_SUFFIXES

# In order of preference: a decimal comma can make a file of semicolons split evenly at commas too.
_DELIMITERS = "\t;|,"
_TABLE_SUFFIXES = (".csv", ".tsv")
_SNIFF_ROWS = 200


@dataclass(frozen=True)
class Reading:
    """The start of a file in one dialect."""

    dialect: Dialect
    layout: Header
    rows: list[list[str]]
    first_line: int
    """Where the table starts, header included."""
    agreement: float
    """The share of records that have the table's width."""

    @property
    def body(self) -> list[list[str]]:
        return self.rows[self.layout.first_data_row :]


def sniff(block: Block, suffix: str) -> Reading | None:
    """The best reading of the start of a file, or None if it is prose."""
    if hint := re.match(rb'"?sep=([\t -~])"?[,;\t]*\n', block.data, re.IGNORECASE):  # written for Excel
        return _best_quoting(Block(block.data[hint.end() :], 2), hint[1].decode())
    readings = [_best_quoting(block, mark) for mark in _DELIMITERS if mark.encode() in block.data]
    tables = [reading for reading in readings if reading and _is_table(reading, suffix)]
    tables += filter(None, [_aligned_numbers(block)])
    best = max(tables, key=lambda table: (table.layout.familiar, round(table.agreement, 1)), default=None)
    single = _one_column(block, suffix)
    return single if best is None or (single and single.layout.familiar > best.layout.familiar) else best


def _read(block: Block, dialect: Dialect) -> Reading | None:
    block = dialect.standard(block)
    records, _ = dialect.split(block, None, final=False)
    records = records[:_SNIFF_ROWS] if len(records) > 1 else dialect.split(block, None, final=True)[0]
    sound = {line: cells for line, cells in records if isinstance(cells, list) and "".join(cells).strip()}
    rows = list(sound.values())
    if not rows:
        return None
    layout = find_layout(rows)
    table = rows[layout.titles :]
    fitting = sum(len(row) >= layout.width and not "".join(row[layout.width :]).strip() for row in table)
    broken = sum(isinstance(cells, str) for _, cells in records)
    first_line = list(sound)[layout.titles] if layout.first_data_row else block.first_line
    return Reading(dialect, layout, rows, first_line, fitting / (len(table) + broken))


def _best_quoting(block: Block, delimiter: str) -> Reading | None:
    dialects = [Dialect(delimiter)]
    # Where quotes are doubled, one that follows a backslash is the first of a pair or ends the cell.
    if re.search(rb'\\"[^"\n' + re.escape(delimiter.encode()) + rb"]", block.data):
        dialects.insert(0, Dialect(delimiter, "backslash"))
    if delimiter == "\t" and _quotes_are_text(block):
        dialects.insert(0, Dialect(delimiter, "none"))
    if re.search(re.escape(delimiter.encode()) + rb' +"', block.data):
        dialects.append(Dialect(delimiter, padded=True))
    readings = [reading for dialect in dialects if (reading := _read(block, dialect))]
    best = max(readings, key=lambda reading: reading.agreement, default=None)
    header = best.layout.header if best else None
    if best and header and len(header) > 1 and all(name.startswith(" ") for name in header[1:]):
        padded = _read(block, replace(best.dialect, padded=True))
        return padded and replace(padded, layout=replace(padded.layout, familiar=best.layout.familiar))
    return best


def _quotes_are_text(block: Block) -> bool:
    """Whether a file of tabs has no quoting, like Amazon's. A writer that quotes leaves no quote bare."""
    if b"\tstar_rating\t" in block.data[:1000] and b"\treview_body\t" in block.data[:1000]:
        return b'\t"' not in block.data or not re.search(rb'\t"[^\t]*""', block.data)
    outside = re.sub(rb'(?<![^\t\n])"(?:[^"]|"")*+(?:"(?=[\t\n])|\Z)', b"", block.data)
    return outside.count(b'"') > (block.data.count(b'"') - outside.count(b'"')) / 4


def _is_table(reading: Reading, suffix: str) -> bool:
    layout, delimiter = reading.layout, reading.dialect.delimiter
    rows = [row for row in reading.rows[layout.titles :] if len(row) >= layout.width]
    if layout.width < 2:
        return False
    if layout.familiar and (reading.agreement > 0.5 or not layout.titles):
        return True
    if reading.agreement < (0.5 if suffix in _TABLE_SUFFIXES else 0.8):
        return False
    if suffix not in _TABLE_SUFFIXES and (len(rows) < 2 or layout.titles >= len(rows)):
        return False
    if delimiter == "\t" or any(map(holds_numbers, zip(*reading.body, strict=False))):
        return True
    if any(cell.strip().lower().endswith(IMAGE_SUFFIXES) for row in reading.body[:1] for cell in row[:-1]):
        return True
    if suffix in _TABLE_SUFFIXES and reading.agreement == 1 and _holds_only_names(rows):
        return True
    # In prose a space follows a comma or a semicolon.
    spaced = sum(cell.startswith(" ") for row in rows for cell in row[1:])
    return not reading.dialect.padded and spaced < len(rows) * (layout.width - 1) / 2


def _holds_only_names(rows: list[list[str]]) -> bool:
    """Single words over cells that end no sentence, as in a hierarchy or a table of categories."""
    ends_sentence = any(cell.rstrip().endswith((".", "!", "?")) for row in rows for cell in row)
    return len(rows) > 2 and not ends_sentence and all(cell.strip().isidentifier() for cell in rows[0])


def _aligned_numbers(block: Block) -> Reading | None:
    """Numbers between runs of spaces, as in the older UCR archive."""
    first = block.data[: block.ends[0]].decode().split()
    return _read(block, Dialect(" ")) if len(first) > 2 and all(map(is_number, first)) else None


def _one_column(block: Block, suffix: str) -> Reading | None:
    """A column of texts under a usual name, or in a file that is called a table."""
    start = len(block.data) - len(block.data.lstrip())
    first = block.data[start:].partition(b"\n")[0].decode().strip().strip('"')
    named = re.fullmatch(r"[\w /]{1,20}", first) is not None and is_text_name(first)
    if not named and suffix not in _TABLE_SUFFIXES:
        return None
    words = first.split()
    is_name = named or first.isidentifier() or (len(words) <= 3 and any(map(is_text_name, words)))
    layout = Header(0, 1, [first] if is_name else None, familiar=named)
    return Reading(Dialect(NO_DELIMITER), layout, [], 1 + block.data.count(b"\n", 0, start), 1.0)
