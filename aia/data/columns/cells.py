"""Columns of any type as text, labels or numbers."""

import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aia.core.arrays import Bools, Floats, Ints

Column: TypeAlias = pa.Array | pa.ChunkedArray

# "None" and "null" can be real classes, so labels have fewer spellings of "missing" than numbers.
MISSING_LABELS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N"})
# A workbook's reader gives no value for these, so its export has none either.
_FORMULA_ERRORS = {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_DOING = "assessed collected done drawn measured ordered performed requested run taken tested"
NOT_DONE_WORDS = frozenset(
    {f"not{blank}{verb}" for verb in _DOING.split() for blank in (" ", "_", "-", "")}
    | {"unmeasured", "untested"}
)
GAP_WORDS = (
    NOT_DONE_WORDS
    | {label.lower() for label in MISSING_LABELS}
    | {"not available", "not obtained", "not recorded", "not reported"}
    | {"missing", "n.a.", "n.a", "no data", "no result", "(blank)", "(null)"}
    | _FORMULA_ERRORS
)
"""In lower case, what a cell says to have no value, whatever its column holds."""
GAPS_AMONG_NUMBERS = frozenset(
    {"none", "unknown", "unk", "not applicable", "-", "--", "---", "\u2013", "\u2014", "."}
)
"""Among numbers these mean no value too. Among categories they are results, as none is under pain."""
MISSING_NUMBERS = GAP_WORDS | GAPS_AMONG_NUMBERS

_MAX_NUMBER_CHARS = 50
_ASCII_DIGITS = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")
PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_COMMA_NUMBER = PLAIN_NUMBER.replace(r"\.", ",")
# Either a thousand and something, or one and a fraction.
AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_GROUPED = re.compile(
    r"([+-]?[1-9][0-9]{0,2}([.,'’ \xa0\u202f])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?"
)
# India groups by twos above the thousands.
_LAKHS = re.compile(r"[+-]?[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}(?:\.[0-9]+)?")
# No leading zero and no exponent: "007" and "2E4" are codes.
_LABEL_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]*)(?:[.,][0-9]+)?|[+-]?[0-9][.,][0-9]+[eE][+-][0-9]{1,2}")


def to_text(column: Column) -> pa.Array:
    """Valid UTF-8 strings. Nulls stay, NaN becomes null, and lists and structs become JSON."""
    array = flat(column)
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    try:
        text = array.cast(pa.string())
        text.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
            array = array.cast(pa.large_binary())
        return strings(array.to_pylist())
    return text


def to_labels(column: Column, missing: Collection[str] = MISSING_LABELS) -> pa.Array:
    """Labels in one spelling, null where missing.

    >>> to_labels(pa.array(["5.0", " 5 ", "5,0", "4.50", "007", "TRUE", "?"])).to_pylist()
    ['5', '5', '5', '4.5', '007', 'true', None]
    """
    encoded = to_text(column).dictionary_encode()
    cells = (unicodedata.normalize("NFC", cell).strip() for cell in encoded.dictionary.to_pylist())
    labels = [None if cell in missing else _label(cell) for cell in cells]
    return pa.array(labels, pa.string()).take(encoded.indices)


def with_names(column: Column, names: Mapping[Any, str | None]) -> pa.Array:
    """Text, with each value that has a name replaced by it.

    >>> with_names(pa.array([1.0, -1, 7]), {-1: None, 1: "good"}).to_pylist()
    ['good', None, '7']
    """
    cells = to_labels(column, ())
    places = pc.index_in(cells, to_labels(strings(list(names)), ()))
    return pc.if_else(places.is_valid(), strings(list(names.values())).take(places), cells)


def to_numbers(column: Column, decimal_comma: bool = False) -> tuple[Floats, Bools]:
    """The numbers, NaN where there is none, and which cells hold something else than a finite number.

    >>> numbers, bad = to_numbers(pa.array(["1.5", "4,5", "?", "1,234", "high"]))
    >>> numbers.tolist(), bad.tolist()
    ([1.5, 4.5, nan, nan, nan], [False, False, False, True, True])
    """
    array = flat(column)
    kind = array.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        numbers = as_floats(array)
    else:
        numbers = _parse_numbers(to_text(array), decimal_comma and not pa.types.is_decimal(kind))
    bad = np.isinf(numbers)
    return np.where(bad, np.nan, numbers), bad


def read_number(cell: str, decimal_comma: bool) -> float:
    """NaN for a missing cell, infinity for one that is no number."""
    cell = cell.strip().translate(_ASCII_DIGITS)
    if cell.lower() in MISSING_NUMBERS:
        return np.nan
    if re.fullmatch(AMBIGUOUS, cell) and ("," in cell) != decimal_comma:
        return np.inf
    if re.fullmatch(PLAIN_NUMBER, dotted := cell.replace(",", ".")):
        return float(dotted)
    if grouped := _GROUPED.fullmatch(cell):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    return float(cell.replace(",", "")) if _LAKHS.fullmatch(cell) else np.inf


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return len(cell) < _MAX_NUMBER_CHARS and _is_short_number(cell)


@lru_cache(1 << 12)  # telling a header from a row asks about the same cells again and again
def _is_short_number(cell: str) -> bool:
    return math.isfinite(read_number(cell, decimal_comma="," in cell))


def uses_decimal_comma(cells: Iterable[str]) -> bool:
    """Whether more of these cells are certain to have a decimal comma than a decimal point."""
    cells, votes = list(cells), 0
    if not any("," in cell and is_number(cell) for cell in cells):
        return False
    for cell in cells:
        mark = max(cell.rfind(","), cell.rfind("."))
        if mark >= 0 and cell.count(cell[mark]) == 1 and is_number(cell):
            certain = not re.fullmatch(AMBIGUOUS, cell.strip())
            votes += certain * (1 if cell[mark] == "," else -1)
    return votes > 0


def strings(values: Sequence[Any]) -> pa.Array:
    """Python values of mixed types as strings, spelt as `to_text` spells a column of their type."""
    if all(value is None or type(value) is str for value in values):
        try:
            return pa.array(values, pa.string())
        except UnicodeEncodeError:
            pass
    numbers = [value if value == value else None for value in values if isinstance(value, float)]
    floats = iter(pa.array(numbers, pa.float64()).cast(pa.string()).to_pylist() if numbers else ())
    return pa.array([next(floats) if isinstance(v, float) else _string(v) for v in values], pa.string())


def flat(column: Column) -> pa.Array:
    """One array, without chunks or a dictionary."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def in_place(texts: pa.Array) -> tuple[NDArray[np.uint8], Ints]:
    """The bytes of all the strings, without a copy, and the offset of each string in them."""
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    body = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return body, offsets.astype(np.int64) - offsets[0]


def _string(value: Any) -> str | None:
    if value is None:
        return None
    if type(value) is int or (type(value) is str and value.isascii()):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, bool | list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    # The trip through UTF-16 joins surrogate pairs and replaces lone halves.
    return str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _label(cell: str) -> str:
    if cell.lower() in ("true", "false"):
        return cell.lower()
    number = cell.translate(_ASCII_DIGITS)
    if not _LABEL_NUMBER.fullmatch(number) or ("," in number and re.fullmatch(AMBIGUOUS, number)):
        return cell
    digits = f"{Decimal(number.replace(',', '.')):zf}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def as_floats(array: pa.Array) -> Floats:
    numbers: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers


def _parse_numbers(text: pa.Array, decimal_comma: bool) -> Floats:
    """NaN for a missing cell, infinity for one that is no number."""
    if not decimal_comma:
        try:
            return as_floats(text)
        except pa.ArrowInvalid:
            pass
    pattern = _COMMA_NUMBER if decimal_comma else PLAIN_NUMBER
    simple = pc.match_substring_regex(text, f"^{pattern}$").fill_null(False)
    numbers = as_floats(pc.replace_substring(pc.if_else(simple, text, None), ",", ".")).copy()
    others = pc.invert(simple)
    rest = text.filter(others).fill_null("").dictionary_encode()
    parsed = np.array([read_number(cell, decimal_comma) for cell in rest.dictionary.to_pylist()], np.float64)
    numbers[others.to_numpy(zero_copy_only=False)] = parsed[rest.indices.to_numpy()]
    return numbers
