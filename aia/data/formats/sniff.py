"""Whether some text is a delimited table, and in which dialect."""

import re
from dataclasses import dataclass, replace

from aia.data.columns.cells import is_number
from aia.data.columns.names import is_text_name
from aia.data.files.text import Block
from aia.data.formats.dialect import NO_DELIMITER, Dialect
from aia.data.formats.header import Header, find_layout, holds_numbers, names_texts, titles_above_name
from aia.data.formats.pictures import IMAGE_SUFFIXES
from aia.options.reading import DELIMITERS, SourceOptions

# In order of preference: a decimal comma can make a file of semicolons split evenly at commas too.
_DELIMITERS = "\t;|,"
_TABLE_SUFFIXES = (".csv", ".tsv")
_UCI_SUFFIXES = (".data", ".dat")
_CODE = re.compile(r"[A-Za-z]{1,2}[0-9]+")
_SNIFF_ROWS = 200
_MOST_TITLE_LINES = 10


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


def sniff(block: Block, suffix: str, options: SourceOptions) -> Reading | None:
    """The best reading of the start of a file, or None if it is prose."""
    stated = options.get("delimiter") or ("tab" if options.get("format") == "tsv" else None)
    if hint := re.match(rb'"?sep=([\t -~])"?[,;\t]*\n', block.data, re.IGNORECASE):  # written for Excel
        block, stated = block.after(1), stated or hint[1].decode()
    is_table = stated or any(options.get(name) is not None for name in ("format", "header", "quote"))
    suffix = ".csv" if is_table else suffix
    if stated:
        delimiter = DELIMITERS.get(stated, stated)
        if delimiter == NO_DELIMITER:
            return _one_column(block, suffix, options)
        return _best_quoting(block, delimiter, options)
    readings = [_best_quoting(block, mark, options) for mark in _DELIMITERS if mark.encode() in block.data]
    tables = [reading for reading in readings if reading and _is_table(reading, suffix)]
    best = max(tables, key=_merit, default=None)
    if aligned := _aligned(block, best, suffix, options):
        best = aligned
    single = _one_column(block, suffix, options)
    return single if best is None or (single and single.layout.familiar > best.layout.familiar) else best


def seems_single_quoted(reading: Reading) -> bool:
    """Whether many rows have a cell in single quotes, or a row that is too wide has one around its excess."""
    mark, rows = re.escape(reading.dialect.delimiter), reading.body
    quoted = re.compile(f"(^|{mark}) *'.*'({mark}|$)")
    found = [row for row in rows if quoted.search(reading.dialect.delimiter.join(row))]
    return len(found) > len(rows) / 2 or any(len(row) > reading.layout.width for row in found)


def _merit(reading: Reading) -> tuple[bool, float]:
    return reading.layout.familiar, round(reading.agreement, 1)


def _read(block: Block, dialect: Dialect, options: SourceOptions) -> Reading | None:
    block = dialect.standard(block)
    records, _ = dialect.split(block, None, final=False)
    records = records[:_SNIFF_ROWS] if len(records) > 1 else dialect.split(block, None, final=True)[0]
    sound = {line: cells for line, cells in records if isinstance(cells, list) and "".join(cells).strip()}
    rows = list(sound.values())
    if not rows:
        return None
    layout = find_layout(rows, options)
    table = rows[layout.titles :]
    fitting = sum(len(row) >= layout.width and not "".join(row[layout.width :]).strip() for row in table)
    broken = sum(isinstance(cells, str) for _, cells in records)
    first_line = list(sound)[layout.titles] if layout.first_data_row else block.first_line
    return Reading(dialect, layout, rows, first_line, fitting / (len(table) + broken))


def _stated_quoting(delimiter: str, options: SourceOptions) -> Dialect:
    quote = options.get("quote") or '"'
    return Dialect(delimiter, "none") if quote == "none" else Dialect(delimiter, quote=quote)


def _best_quoting(block: Block, delimiter: str, options: SourceOptions) -> Reading | None:
    dialects = [plain := _stated_quoting(delimiter, options)]
    mark, quote = re.escape(delimiter.encode()), re.escape(plain.quote.encode())
    # Where quotes are doubled, one that follows a backslash is the first of a pair or ends the cell.
    if plain.quoting != "none" and re.search(rb"\\%b[^%b\n%b]" % (quote, quote, mark), block.data):
        dialects.insert(0, replace(plain, quoting="backslash"))
    if delimiter == "\t" and options.get("quote") is None and _quotes_are_text(block):
        dialects.insert(0, Dialect(delimiter, "none"))
    if re.search(mark + b" +" + quote, block.data):
        dialects.append(replace(plain, padded=True))
    readings = [reading for dialect in dialects if (reading := _read(block, dialect, options))]
    best = max(readings, key=lambda reading: reading.agreement, default=None)
    header = best.layout.header if best else None
    if best and header and len(header) > 1 and all(name.startswith(" ") for name in header[1:]):
        padded = _read(block, replace(best.dialect, padded=True), options)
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


def _aligned(block: Block, rival: Reading | None, suffix: str, options: SourceOptions) -> Reading | None:
    """Cells between runs of blanks, as in the UCI and the older UCR archive, if that beats the rival reading."""
    first = block.data.lstrip().partition(b"\n")[0].decode()
    all_numbers = len(first.split()) > 2 and all(map(is_number, first.split()))
    # Some files set their last column off with a tab, and the others with spaces.
    mixed = rival and rival.dialect.delimiter == "\t" and re.match(r"([-.0-9]+  +){2}", first)
    if rival and not all_numbers and not mixed:
        return None
    reading = _read(block, _stated_quoting(" ", options), options)
    if reading is None or (rival and not mixed and _merit(rival) >= _merit(reading)):
        return None
    rows = [row for row in reading.body if len(row) == reading.layout.width]
    # Numbers, or codes such as A14. Sentences made from a template have them in fixed places too, but few.
    numeric = sum(
        holds_numbers(cells) or all(map(_CODE.fullmatch, cells)) for cells in zip(*rows, strict=True)
    )
    needed = 0 if suffix in _UCI_SUFFIXES else max(2, reading.layout.width / 3)
    is_table = len(rows) > 2 and reading.layout.width > 1 and reading.agreement >= 0.9 and numeric >= needed
    ends_sentences = all(re.search(r"[^\W\d][.!?]$", row[-1]) for row in rows)
    return reading if all_numbers or (is_table and not ends_sentences) else None


def _one_column(block: Block, suffix: str, options: SourceOptions) -> Reading | None:
    """A column of texts under a usual name, or in a file that is called a table."""
    dialect = _stated_quoting(NO_DELIMITER, options)
    blanks = len(block.data) - len(block.data.lstrip())
    lines = block.data[blanks:].split(b"\n", _MOST_TITLE_LINES + 1)[:-1]
    numbered = enumerate(
        (line.decode().strip() for line in lines), block.first_line + block.data.count(b"\n", 0, blanks)
    )
    top = [(number, line.strip(dialect.quote)) for number, line in numbered if line]
    is_open = options.get("skip_lines") is None and options.get("header") is not False
    titles = titles_above_name(top, suffix in _TABLE_SUFFIXES) if is_open else 0
    first_line, first = top[titles] if top else (block.first_line, "")
    named = names_texts(first)
    if not named and suffix not in _TABLE_SUFFIXES:
        return None
    words = first.split()
    is_name = named or first.isidentifier() or (len(words) <= 3 and any(map(is_text_name, words)))
    is_name = is_name if options.get("header") is None else bool(options["header"])
    layout = Header(titles, 1, [first] if is_name else None, familiar=named)
    return Reading(dialect, layout, [[line] for _, line in top[:titles]], first_line, 1.0)
