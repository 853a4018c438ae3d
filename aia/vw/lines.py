"""Formats VW's example strings. They hold only numbers, so nothing in a user's text can be taken for syntax."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aia.core.arrays import Bools, Floats, Ints, offsets_of
from aia.core.errors import AiaError

_FOUR_DIGITS = np.array([f"{number:04}" for number in range(10_000)], "S4").view(np.uint32)
_THREE_DIGITS = np.array([f"{number:03} " for number in range(1000)], "S4").view(np.uint32)
_THREE_DIGITS_AND_COLON = np.array([f"{number:03}:" for number in range(1000)], "S4").view(np.uint32)
_SIGN_AND_TWO_DECIMALS = np.array(
    [f"{sign}.{number:02}" for sign in "0-" for number in range(100)], "S4"
).view(np.uint32)
_SIGNS = np.array([":-1 ", ":01 "], "S4").view(np.uint32)
_TWO_HEX_DIGITS = np.array([f"{number:02x}" for number in range(256)], "S2")
_LOWEST_EXPONENT = -200
_EXPONENTS = np.array([f"p{exponent:+04} " for exponent in range(_LOWEST_EXPONENT, 128)], "S6")
_HEXADECIMAL = np.dtype([("sign", "S3"), ("high", "S2"), ("middle", "S2"), ("low", "S2"), ("exponent", "S6")])


def id_features(ids: Ints, offsets: Ints) -> pa.Array:
    """Formats each row's ids, which are below ten million. Looking the digits up is far faster than printing them.

    >>> id_features(np.array([7, 8, 1234567]), np.array([0, 2, 2, 3])).to_pylist()
    ['0000007 0000008 ', '', '1234567 ']
    """
    high = ids // 1000
    digits = np.empty((len(ids), 2), np.uint32)
    digits[:, 0], digits[:, 1] = _FOUR_DIGITS.take(high), _THREE_DIGITS.take(ids - 1000 * high)
    return _strings(digits, 8 * offsets)


def fraction_features(ids: Ints, values: Floats, offsets: Ints) -> pa.Array:
    """Formats each row's ids with their values, which lie between -1 and 1, to five decimals.

    >>> fraction_features(np.array([7, 8]), np.array([0.5, -0.03125]), np.array([0, 2])).to_pylist()
    ['0000007:0.50000 0000008:-.03125 ']
    """
    decimals = (np.abs(_finite(values)) * 1e5).astype(np.int32).clip(max=99_999)
    digits = np.empty((len(ids), 4), np.uint32)
    digits[:, 0], digits[:, 1] = _FOUR_DIGITS.take(ids // 1000), _THREE_DIGITS_AND_COLON.take(ids % 1000)
    digits[:, 2] = _SIGN_AND_TWO_DECIMALS.take(decimals // 1000 + 100 * (values < 0))
    digits[:, 3] = _THREE_DIGITS.take(decimals % 1000)
    return _strings(digits, 16 * offsets)


def value_features(values: Floats) -> pa.Array:
    """Formats each row's non-zero values, named by their columns.

    >>> value_features(np.array([[0.5, 0.0, -2.0]])).to_pylist()
    ['0:0.5 2:-2']
    """
    values = _finite(values)
    _, columns = np.nonzero(values)
    names = pa.array([f"{column}:" for column in range(values.shape[1])], pa.string())
    pairs = pc.binary_join_element_wise(names.take(columns), _text(values[values != 0]), "")
    offsets = offsets_of(np.count_nonzero(values, axis=1)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, pairs), " ")


def class_labels(labels: Ints) -> pa.Array:
    return _text(labels + 1)


def sign_labels(members: Bools) -> pa.Array:
    """Formats a cost of 1 for each label that a row has, and of -1 for the others.

    >>> sign_labels(np.array([[True, False]])).to_pylist()
    ['0001:01 0002:-1 ']
    """
    rows, labels = members.shape
    words = np.empty((rows, labels, 2), np.uint32)
    words[..., 0], words[..., 1] = _FOUR_DIGITS[1 : labels + 1], _SIGNS.take(members)
    return _strings(words, 8 * labels * np.arange(rows + 1))


def cost_labels(costs: Floats, allowed: Bools | None = None) -> pa.Array:
    """Formats each row's allowed actions with their costs, in hexadecimal, the only form that VW parses exactly.

    >>> cost_labels(np.array([[0.5, 9.0, 0.0]]), np.array([[True, False, True]])).to_pylist()
    ['1:0x0800000p-024 3:0              ']
    """
    allowed = np.ones(costs.shape, bool) if allowed is None else allowed
    _, actions = np.nonzero(allowed)
    names = np.array(
        [f"{action + 1}:".rjust(len(str(allowed.shape[1])) + 1) for action in range(allowed.shape[1])], "S"
    )
    words = np.empty(len(actions), [("action", names.dtype), ("cost", f"S{_HEXADECIMAL.itemsize}")])
    values = _finite(costs[allowed])
    words["action"], words["cost"] = names.take(actions), b"0".ljust(_HEXADECIMAL.itemsize)
    nonzero = np.flatnonzero(values)
    words["cost"][nonzero] = _hexadecimal(values[nonzero])
    return _strings(words.view(np.uint8), words.itemsize * offsets_of(allowed.sum(axis=1)))


def join(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, " ")


def _hexadecimal(values: Floats) -> NDArray[np.bytes_]:
    """Formats floats in hexadecimal, all of one width and each with a space after it."""
    fractions, exponents = np.frexp(np.abs(values))
    mantissas, words = (fractions * (1 << 24)).astype(np.int32), np.empty(len(values), _HEXADECIMAL)
    words["sign"] = np.where(values < 0, b"-0x", b"0x0")
    for field, shift in (("high", 16), ("middle", 8), ("low", 0)):
        words[field] = _TWO_HEX_DIGITS.take(mantissas >> shift & 255)
    words["exponent"] = _EXPONENTS.take(exponents - 24 - _LOWEST_EXPONENT)
    return words.view(f"S{_HEXADECIMAL.itemsize}")


def _finite(values: Floats) -> Floats:
    # One NaN or infinity would silently ruin every weight that it touches.
    single = values.astype(np.float32, copy=False)
    if not np.isfinite(single).all():
        raise AiaError("Training met a value that is not a finite number. Check the prices and the loss.")
    return single


def _text(numbers: Ints | Floats) -> pa.Array:
    return pc.cast(pa.array(numbers), pa.string())


def _strings(characters: Ints, starts: Ints) -> pa.Array:
    """Returns a buffer of characters as an array of strings that begin at the offsets `starts`, without copying."""
    buffers = pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(characters)
    return pa.StringArray.from_buffers(len(starts) - 1, *buffers)
