"""Bytes in an unknown encoding, made UTF-8."""

import codecs
import re
from collections.abc import Callable

import pyarrow as pa

# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WESTERN = "cp1252"
_LEGACY = [_WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "koi8_r", "mac_roman",
           "cp850", "cp932", "euc_jp", "gb18030", "big5", "cp949"]  # fmt: skip
_GUESS_BYTES = 1 << 16
# From the stand-ins that "surrogateescape" leaves for bytes that are not UTF-8.
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode(_WESTERN, "replace") for byte in range(128, 256)}


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if a byte-order mark or a zero in every other byte says so."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


class Decoder:
    """Passes UTF-8 through, and reads anything else in a legacy encoding, guessed once and announced.

    It works on pieces of a file, because the first accent may come a million rows in.
    """

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._legacy: str | None = None

    def __call__(self, data: bytes) -> bytes:
        if _is_utf8(data):
            return data
        if self._legacy is None:
            self._legacy = _guess(data)
            self._announce(self._legacy.replace("cp125", "Windows-125"))
        if self._legacy == _WESTERN:  # byte by byte, so that any UTF-8 around them survives
            text = data.decode(errors="surrogateescape")
            return re.sub("[\udc80-\udcff]+", lambda stray: stray[0].translate(_STRAY_BYTES), text).encode()
        return data.decode(self._legacy, "replace").encode()


def _is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:  # several times as fast as decoding
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _guess(data: bytes) -> str:
    evidence = b"\n".join(line for line in data.splitlines() if not line.isascii())[:_GUESS_BYTES]
    evidence = evidence.rpartition(b" ")[0] if len(evidence) == _GUESS_BYTES else evidence
    text = evidence.decode(errors="surrogateescape")
    strays = len(re.findall("[\udc80-\udcff]", text))
    if len(re.findall("[\x80-\ud7ff]", text)) >= strays or _reads_as_western(evidence):
        return _WESTERN

    from charset_normalizer import from_bytes

    best = from_bytes(evidence, cp_isolation=_LEGACY).best()
    return _WESTERN if best is None else best.encoding


def _reads_as_western(evidence: bytes) -> bool:
    """Whether Windows-1252 gives ordinary words. Detectors are poor at telling it from its neighbours."""
    text = evidence.decode(_WESTERN, "replace")
    odd = re.findall(
        r"[À-ÿ]{3}|[\x80-\U0010ffff]{4}|\ufffd|[a-z][À-ÖØ-ÞŽŠŸ]|[a-z][¡-³µ-¿ˆ˜‡†‰ƒ‚‹›][a-z]", text
    )
    return len(odd) <= len(re.findall(r"[^\x00-\x7f]+", text)) / 20
