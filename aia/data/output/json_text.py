"""Formats Arrow columns as JSON text, a whole column at a time."""

import json
from itertools import chain, groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Ints, offsets_of
from aia.data.columns.cells import Column, flat, in_place, to_text

# Eight bytes each, padded with zero bytes, so that a spelling is two of them overlaid.
_THOUSANDTHS, _SHORT_THOUSANDTHS, _LAST_THREE = (
    np.array([spell(count / 1000) for count in range(1001)], "S8").view(np.uint64)
    for spell in ("{:.3f}".format, str, lambda share: "\0" * 5 + f"{share:.3f}"[2:].rstrip("0"))
)


def to_json(column: Column) -> pa.Array:
    """Formats each cell as JSON. A null stays null, and so do NaN and infinity, which JSON lacks.

    >>> to_json(pa.array([{"a": [2.0, 0.1], "b": 'x"'}, None])).to_pylist()
    ['{"a": [2.0, 0.1], "b": "x\\\\""}', None]
    """
    array = flat(column)
    kind = array.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return array.cast(pa.string())
    if pa.types.is_floating(kind):
        return _floats(array)
    if pa.types.is_struct(kind):
        if (text := _objects_of_probabilities(array)) is not None:
            return text
        pieces = members(dict(zip(kind.names, array.flatten(), strict=True)))
        return pc.if_else(array.is_valid(), concat("{", *pieces, "}"), None)
    return concat(*_enclosed(array))


def _enclosed(array: pa.Array) -> tuple[str, pa.Array, str]:
    """Formats lists or texts, and returns the brackets or quotes apart from what goes between them."""
    kind = array.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return "[", _items(array), "]"
    return '"', _escaped(to_text(array)), '"'


def members(columns: dict[str, Column]) -> list[str | pa.Array]:
    """Returns the `"key": ` strings and value arrays that `concat` joins into the body of each row's JSON object."""
    pieces: list[str | pa.Array] = []
    for name, column in columns.items():
        key = json.dumps(name, ensure_ascii=False)
        pieces.append(f"{', ' if pieces else ''}{key}: ")
        # Each join copies its text, so these are left to the one join that makes the whole object.
        if not column.null_count and (pa.types.is_string(column.type) or pa.types.is_list(column.type)):
            pieces += _enclosed(flat(column))
        else:
            pieces.append(to_json(column).fill_null("null"))
    return pieces


def concat(*pieces: str | pa.Array) -> pa.Array:
    runs = groupby(pieces, lambda piece: isinstance(piece, str))
    joined = chain.from_iterable(["".join(run)] if is_fixed else run for is_fixed, run in runs)
    return pc.binary_join_element_wise(*joined, "")


def text_bytes(text: pa.Array) -> memoryview:
    """Returns the strings of an array, end to end, without a copy."""
    return in_place(text)[0].data if len(text) else memoryview(b"")


def _floats(array: pa.Array) -> pa.Array:
    if (text := _probabilities(array)) is not None:
        return text
    # Costs repeat, and finding a shortest form is slower than a look-up.
    encoded = array.dictionary_encode()
    values = encoded.dictionary
    text = pc.if_else(pc.is_finite(values), values.cast(pa.string()), None)
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return concat(text, pc.if_else(whole, ".0", "")).take(encoded.indices)


def _probabilities(array: pa.Array) -> pa.Array | None:
    """Formats numbers from 0 to 1 with at most six decimals by table look-up. Returns None for any others.

    >>> _probabilities(pa.array([0.0, 0.000012, 0.25, 1.0])).to_pylist()
    ['0.0', '0.000012', '0.25', '1.0']
    """
    if (words := _spelled_probabilities(array)) is None:
        return None
    offsets = np.arange(0, 8 * len(words) + 1, 8, dtype=np.int32)
    padded = pa.StringArray.from_buffers(len(words), pa.py_buffer(offsets), pa.py_buffer(words))
    return pc.ascii_rtrim(padded, "\0")


def _objects_of_probabilities(array: pa.Array) -> pa.Array | None:
    """Formats a struct of probabilities by filling in one template for all rows. Returns None for any other struct.

    >>> _objects_of_probabilities(pa.array([{"a": 0.25, "b": 0.000012}, {"a": 1.0, "b": 0.0}])).to_pylist()
    ['{"a": 0.25, "b": 0.000012}', '{"a": 1.0, "b": 0.0}']
    """
    fields = [own for own in map(_spelled_probabilities, array.flatten()) if own is not None]
    if not 0 < len(fields) == array.type.num_fields:
        return None
    template, starts = bytearray(), list[int]()
    for name in array.type.names:
        template += f"{', ' if starts else '{'}{json.dumps(name, ensure_ascii=False)}: ".encode()
        starts.append(len(template))
        template += bytes(8)
    template += b"}"
    text, sizes = template * len(array), np.full(len(array), len(template) - 8 * len(fields))
    for start, words in zip(starts, fields, strict=True):
        np.ndarray(len(array), "<u8", text, start, len(template))[:] = words
        # Every character of a number has this bit, and the padding does not.
        sizes += np.bitwise_count(words & np.uint64(0x2020202020202020))
    offsets = pa.py_buffer(offsets_of(sizes).astype(np.int32))
    return pa.StringArray.from_buffers(len(array), offsets, pa.py_buffer(text.replace(b"\0", b"")))


def _spelled_probabilities(array: pa.Array) -> Ints | None:
    """Returns the spelling of each probability as eight bytes, padded with zero bytes. None for other values."""
    if array.type != pa.float64() or array.null_count or not len(array):
        return None
    values = array.to_numpy()
    if not (values.min() >= 0 and values.max() <= 1):
        return None
    millionths = np.rint(values * 1e6).astype(np.int64)
    if (millionths / 1e6 != values).any():
        return None
    high = millionths // 1000
    low = millionths - 1000 * high
    words: Ints = np.where(low > 0, _THOUSANDTHS[high] | _LAST_THREE[low], _SHORT_THOUSANDTHS[high])
    return words


def _items(array: pa.Array) -> pa.Array:
    offsets = offsets_of(pc.list_value_length(array).fill_null(0).to_numpy()).astype(np.int32)
    items = to_json(array.flatten()).fill_null("null")
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items, mask=array.is_null()), ", ")


def _escaped(text: pa.Array) -> pa.Array:
    codes = np.frombuffer(text_bytes(text), np.uint8)
    present = np.unique(codes[(codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))])
    for code in present[::-1]:  # the backslash has the highest code, and must go first
        text = pc.replace_substring(text, chr(code), json.dumps(chr(code))[1:-1])
    return text
