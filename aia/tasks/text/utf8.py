"""An Arrow string array seen as one run of bytes, for work on every text of a batch at once."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aia.core.arrays import Bools, Ints

Bytes = NDArray[np.uint8]
# Blank bytes on both sides, so that looking a little before or after any text is always in range.
MARGIN = 16
_LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


def unpack(texts: pa.Array) -> tuple[bytes, Ints]:
    """The bytes of all the texts between two margins, and the offset of each text in them."""
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    body = memoryview(data or b"")[offsets[0] : offsets[-1]]
    return b"".join((b" " * MARGIN, body, b" " * MARGIN)), offsets.astype(np.int64) - offsets[0] + MARGIN


def byte_table(kinds: dict[int, bytes]) -> bytes:
    """A table for ``translate`` that maps the listed bytes to their kind, and all others to 0."""
    table = bytearray(256)
    for kind, members in kinds.items():
        for member in members:
            table[member] = kind
    return bytes(table)


def translate(data: bytes, table: bytes) -> Bytes:
    return np.frombuffer(data.translate(table), np.uint8)


def words_at(data: bytes, starts: Ints, sizes: Ints | int = 8) -> NDArray[np.uint64]:
    """Up to eight bytes from each start, as one little-endian number."""
    windows = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    words: NDArray[np.uint64] = windows[starts] & _LOW_BYTES[np.minimum(sizes, 8)]
    return words


def as_word(text: str) -> int:
    """The number that ``words_at`` reads for this text."""
    return int.from_bytes(text.encode(), "little")


def texts_at(positions: Ints, offsets: Ints) -> Bools:
    """Which texts hold one of these byte positions."""
    found: Bools = np.diff(np.searchsorted(positions, offsets)) > 0
    return found


def rewrite(texts: pa.Array, chosen: Bools, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply a slow change to the few texts that need it."""
    mask = pa.array(chosen)
    return pc.replace_with_mask(texts, mask, change(texts.filter(mask)))
