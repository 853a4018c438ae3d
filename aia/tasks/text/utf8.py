"""An Arrow string array seen as one run of bytes, for work on every text of a batch at once."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aia.core.arrays import Ints, offsets_of, sparse_nonzero
from aia.data.columns.cells import in_place

Bytes = NDArray[np.uint8]
Buffer = bytes | memoryview
# Blank bytes on both sides, so that looking a little before or after any text is always in range.
MARGIN = 16
_BYTES_IN_CACHE = 1 << 19
_LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


def unpack(texts: pa.Array) -> tuple[bytes, Ints]:
    """Returns the concatenated bytes of the texts, padded with `MARGIN` spaces at both ends, and each text's offset."""
    body, offsets = in_place(texts)
    return b"".join((b" " * MARGIN, body.data, b" " * MARGIN)), offsets + MARGIN


def spaced_out(texts: pa.Array, gap: int) -> tuple[Buffer, Ints]:
    """Does as `unpack`, and also puts `gap` spaces before each text."""
    if not len(texts):
        return unpack(texts)
    # The margins come with the first and the last text, so that the bytes are copied only once.
    before, after = np.full(len(texts), gap), np.zeros(len(texts), np.int64)
    before[0], after[-1] = MARGIN + gap, MARGIN
    spaces = [pack(b" " * int(sizes.sum()), offsets_of(sizes)) for sizes in (before, after)]
    joined = pc.binary_join_element_wise(spaces[0], texts, spaces[1], "")
    return in_place(joined)[0].data, in_place(texts)[1] + MARGIN + gap * np.arange(len(texts) + 1)


def byte_table(kinds: dict[int, bytes]) -> bytes:
    """Builds a table for `translate` that maps the listed bytes to their kind, and all others to 0."""
    table = bytearray(256)
    for kind, members in kinds.items():
        for member in members:
            table[member] = kind
    return bytes(table)


def translate(data: bytes, table: bytes) -> Bytes:
    return np.frombuffer(data.translate(table), np.uint8)


def words_at(data: Buffer, starts: Ints, sizes: Ints | int | None = None) -> NDArray[np.uint64]:
    """Reads up to eight bytes from each position in `starts`, and packs them into a little-endian uint64."""
    windows = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    words: NDArray[np.uint64] = windows[starts]
    if sizes is not None:
        words &= _LOW_BYTES.take(sizes, mode="clip")
    return words


def as_word(text: str) -> int:
    """Returns the number that `words_at` reads for this text."""
    return int.from_bytes(text.encode(), "little")


def find_bytes(raw: Bytes, values: bytes = b"", from_value: int | None = None) -> Ints:
    """Finds the positions of bytes that are among `values`, or are at least `from_value`.

    It scans block by block, since masks of a whole batch would not fit the processor's cache.
    """
    found = []
    for first in range(0, len(raw) or 1, _BYTES_IN_CACHE):
        block = raw[first : first + _BYTES_IN_CACHE]
        marked = np.zeros(len(block), bool) if from_value is None else block >= from_value
        for value in values:
            marked |= block == value
        found.append(first + sparse_nonzero(marked))
    return np.concatenate(found)


def texts_with(positions: Ints, offsets: Ints) -> Ints:
    """Finds the texts that hold any of these sorted byte positions."""
    if not len(positions):
        return positions
    holders = np.searchsorted(offsets, positions, side="right") - 1
    return holders[np.diff(holders, prepend=-1) > 0]


def rewritten(texts: pa.Array, chosen: Ints, change: Callable[[pa.Array], pa.Array]) -> tuple[bytes, Ints]:
    """Does as `unpack`, after applying the costly function `change` to only the texts at the indices `chosen`."""
    if not len(chosen):
        return unpack(texts)
    (old, offsets), (new, bounds) = in_place(texts), in_place(change(texts.take(chosen)))
    kept = zip([0, *offsets[chosen + 1].tolist()], [*offsets[chosen].tolist(), len(old)], strict=True)
    pieces: list[bytes | memoryview] = [b" " * MARGIN] * (2 * len(chosen) + 3)
    old_bytes, new_bytes = old.data, new.data
    pieces[1::2] = [old_bytes[start:end] for start, end in kept]
    pieces[2:-1:2] = [new_bytes[start:end] for start, end in pairwise(bounds.tolist())]
    sizes = np.diff(offsets)
    sizes[chosen] = np.diff(bounds)
    return b"".join(pieces), offsets_of(sizes) + MARGIN


def pack(data: Buffer, offsets: Ints) -> pa.Array:
    """Makes a string array of some bytes, without copying them."""
    return pa.StringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)
    )
