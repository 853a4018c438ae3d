"""Telling a file of a cache from one that was cut short or overwritten. They are no signature."""

import zlib
from pathlib import Path

_PIECE_BYTES = 1 << 20


def record_checksum(path: Path) -> None:
    _beside(path).write_text(_checksum(path))


def is_whole(path: Path) -> bool:
    try:
        return _beside(path).read_bytes() == _checksum(path).encode()
    except OSError:
        return False


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc")


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            checksum = zlib.crc32(piece, checksum)
    return f"{checksum:08x}"
