"""The formats, each recognised by its content. A new one is a module and a line in a list below."""

from collections.abc import Callable
from contextlib import ExitStack

from aia.core.errors import AiaError
from aia.data.files.raw_file import RawFile
from aia.data.files.text import Text
from aia.data.formats.base import Source
from aia.data.formats.columnar import Arrow, Parquet
from aia.data.formats.delimited import Delimited
from aia.data.formats.fasttext import FastText
from aia.data.formats.json_array import JsonArray
from aia.data.formats.json_lines import JsonLines
from aia.data.formats.json_table import JsonTable
from aia.data.formats.pictures import Pictures
from aia.data.formats.plain import PlainText
from aia.data.formats.series import RaggedSeries, TsFile
from aia.data.formats.snap import Snap
from aia.data.formats.spreadsheet import Spreadsheet

BINARY_FORMATS: list[Callable[[RawFile, ExitStack], Source | None]] = [
    Parquet.detect,
    Arrow.detect,
    Spreadsheet.detect,
    Pictures.detect,
]
# From the strictest to the most forgiving.
TEXT_FORMATS: list[Callable[[Text], Source | None]] = [
    JsonTable.detect,
    JsonArray.detect,
    JsonLines.detect,
    FastText.detect,
    Snap.detect,
    TsFile.detect,
    RaggedSeries.detect,
    Delimited.detect,
]

_SUPPORTED = "Save it as CSV, JSON Lines, Parquet, Arrow or xlsx."
_FOREIGN = {
    "%pdf-": "a PDF file",
    "<!doctype html": "a web page, perhaps from a download that failed",
    "<html": "a web page, perhaps from a download that failed",
    "<?xml": "an XML file",
    "sqlite format 3": "an SQLite database",
    "version https://git-lfs": "a Git LFS pointer, which `git lfs pull` replaces with the data",
}


class EmptyFile(AiaError):
    """A file with nothing in it, which among others in a folder is no error."""


def recognise(raw_file: RawFile, cleanup: ExitStack) -> Source:
    """The source that reads these bytes. Text in no other format is a text per line."""
    for detect_binary in BINARY_FORMATS:
        if source := detect_binary(raw_file, cleanup):
            return source
    text = Text(raw_file)
    _check_is_text(text)
    source = next(filter(None, (detect(text) for detect in TEXT_FORMATS)), None) or PlainText(text)
    not_json = isinstance(source, PlainText) and raw_file.suffix in (".json", ".jsonl", ".ndjson")
    if not_json or not source.columns:
        raise AiaError(
            f"{raw_file.name} has no records: its first lines hold no valid JSON object with fields."
        )
    return source


def _check_is_text(text: Text) -> None:
    head = text.head().lstrip()[:4096]
    if not head and not text.first_block().data.strip():
        raise EmptyFile(f"{'Standard input' if text.name == '-' else text.name} is empty.")
    for start, kind in _FOREIGN.items():
        if head.lower().startswith(start):
            raise AiaError(f"{text.name} is not a data file but {kind}.")
    if text.raw_file.suffix in (".parquet", ".xlsx", ".arrow", ".feather") and "\0" in head:
        raise AiaError(f"{text.name} is damaged: it does not start like a {text.raw_file.suffix} file.")
    if sum(char < "\t" or "\r" < char < "\x1b" for char in head) > max(len(head) / 50, 1):
        raise AiaError(f"{text.name} is a binary file in no known format. {_SUPPORTED}")
