"""Converts between Arrow columns of any type, Python values, text and labels."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aia.core.arrays import Bools, Ints

Column: TypeAlias = pa.Array | pa.ChunkedArray

# "None" and "null" can be real classes, so fewer words mean a missing label than a missing number.
MISSING_LABELS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N"})
ASCII_DIGITS = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")
# Such as 1,234, which is either over a thousand or between one and two.
AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# Labels such as "007" and "2E4" are codes, and do not match.
_LABEL_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]*)(?:[.,][0-9]+)?|[+-]?[0-9][.,][0-9]+[eE][+-][0-9]{1,2}")


def to_text(column: Column) -> pa.Array:
    """Converts a column to valid UTF-8. Nulls stay, NaN becomes null, and lists and structs become JSON."""
    array = flat(column)
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    try:
        text = array if pa.types.is_string(array.type) else array.cast(pa.string())
        text.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if is_text(array):
            array = array.cast(pa.large_binary())
        return strings(array.to_pylist())
    return text


def to_labels(column: Column, missing: Collection[str] = MISSING_LABELS) -> pa.Array:
    """Converts a column to labels in their standard spelling, with null for a missing one.

    >>> to_labels(pa.array(["5.0", " 5 ", "5,0", "4.50", "007", "TRUE", "?"])).to_pylist()
    ['5', '5', '5', '4.5', '007', 'true', None]
    """
    return map_distinct(column, lambda cell: to_label(cell, missing), pa.string())


def map_distinct(column: Column, convert: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Converts the text of each cell to a value of this type, with one call for each distinct text."""
    # Integers are quicker to compare than to spell.
    encoded = (flat(column) if pa.types.is_integer(column.type) else to_text(column)).dictionary_encode()
    return pa.array(list(map(convert, to_text(encoded.dictionary).to_pylist())), kind).take(encoded.indices)


def to_label(cell: str, missing: Collection[str]) -> str | None:
    """Gives one cell the standard spelling of a label, so that 5.0 is 5 and TRUE is true."""
    if (cell := unicodedata.normalize("NFC", cell).strip()) in missing:
        return None
    if cell.isascii() and cell.isdigit():
        return cell
    if cell.lower() in ("true", "false"):
        return cell.lower()
    number = cell.translate(ASCII_DIGITS)
    if not _LABEL_NUMBER.fullmatch(number) or ("," in number and re.fullmatch(AMBIGUOUS, number)):
        return cell
    digits = f"{Decimal(number.replace(',', '.')):zf}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def with_names(column: Column, names: Mapping[Any, str | None]) -> pa.Array:
    """Converts a column to text, and replaces each value that is a key of `names` by its name.

    >>> with_names(pa.array([1.0, -1, 7]), {-1: None, 1: "good"}).to_pylist()
    ['good', None, '7']
    """
    cells = to_labels(column, ())
    places = pc.index_in(cells, to_labels(strings(list(names)), ()))
    return pc.if_else(places.is_valid(), strings(list(names.values())).take(places), cells)


def strings(values: Sequence[Any]) -> pa.Array:
    """Converts Python values of mixed types to strings, spelt as `to_text` spells a column of their type."""
    if all(value is None or type(value) is str for value in values):
        try:
            return pa.array(values, pa.string())
        except UnicodeEncodeError:
            pass
    numbers = [value if value == value else None for value in values if isinstance(value, float)]
    floats = iter(pa.array(numbers, pa.float64()).cast(pa.string()).to_pylist() if numbers else ())
    return pa.array([next(floats) if isinstance(v, float) else _string(v) for v in values], pa.string())


def flat(column: Column) -> pa.Array:
    """Returns a column as one array, without chunks or dictionary encoding."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def nulls(column: Column) -> Bools:
    return np.asarray(column.is_null())


def as_mask(marks: Column) -> Bools:
    """Converts Arrow booleans to NumPy's, with null as False."""
    return np.asarray(marks.fill_null(False))


def in_place(texts: pa.Array) -> tuple[NDArray[np.uint8], Ints]:
    """Returns the concatenated bytes of a string array, without copying them, and the offset of each string."""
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


def stacked(columns: Sequence[Column]) -> Iterator[tuple[list[int], pa.Array]]:
    """Concatenates the columns of each Arrow type, and yields their indices with the concatenated cells.

    A very wide table can then be parsed in a few calls, instead of one for each column.

    >>> [(places, cells.to_pylist()) for places, cells in stacked([pa.array([1]), pa.array(["a"]), pa.array([2])])]
    [([0, 2], [1, 2]), ([1], ['a'])]
    """
    arrays = list(map(flat, columns))
    places: dict[pa.DataType, list[int]] = {}
    for place, array in enumerate(arrays):
        places.setdefault(array.type, []).append(place)
    for own in places.values():
        yield own, pa.concat_arrays([arrays[place] for place in own])


def as_column(cells: Sequence[Any]) -> pa.Array:
    """Converts Python values to a column. Floats stay floats, since as text 62.125 could be read as 62125."""
    if all(cell is None or isinstance(cell, float) for cell in cells):
        return pa.array(cells, pa.float64())
    return strings(cells)
