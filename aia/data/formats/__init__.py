"""Recognises a file's format by its content. A new format is a `Source` and a line in a list below."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import ExitStack

from aia.core.errors import AiaError
from aia.data.files.raw_file import RawFile
from aia.data.files.text import Text
from aia.data.formats.arff import Arff
from aia.data.formats.base import Source
from aia.data.formats.columnar import Arrow, Parquet
from aia.data.formats.delimited import Delimited
from aia.data.formats.images import Pictures
from aia.data.formats.json_documents import JsonArray, JsonTable
from aia.data.formats.json_lines import JSON_SUFFIXES, JsonLines
from aia.data.formats.series import RaggedSeries, TsFile
from aia.data.formats.sparse import Libsvm, VwText
from aia.data.formats.spreadsheet import Spreadsheet
from aia.data.formats.statistical import StatisticalFile
from aia.data.formats.texts import FastText, PlainText, Snap
from aia.options.reading import SourceOptions

BINARY_FORMATS: list[Callable[[RawFile, ExitStack, SourceOptions], Source | None]] = [
    Parquet.detect,
    Arrow.detect,
    Spreadsheet.detect,
    StatisticalFile.detect,
    Pictures.detect,
]
# From the strictest to the most forgiving, each with its names for --format.
TEXT_FORMATS: list[tuple[Callable[[Text], Source | None], tuple[str, ...]]] = [
    (JsonTable.detect, ("json",)),
    (JsonArray.detect, ("json",)),
    (JsonLines.detect, ("jsonl",)),
    (FastText.detect, ("fasttext",)),
    (Snap.detect, ("snap",)),
    (TsFile.detect, ("ts",)),
    (Arff.detect, ("arff",)),
    (Libsvm.detect, ("libsvm",)),
    (VwText.detect, ("vw",)),
    (RaggedSeries.detect, ("ragged series",)),
    (Delimited.detect, ("csv", "tsv")),
    (PlainText, ("text",)),
]

_CONTROL_CODE = re.compile(r"[\x00-\x08\x0e-\x1a]")
_BINARY_SUFFIXES = (".parquet", ".xlsx", ".arrow", ".feather")
_FOREIGN = {
    "%pdf-": "a PDF file",
    "<!doctype html": "a web page, perhaps from a download that failed",
    "<html": "a web page, perhaps from a download that failed",
    "<?xml": "an XML file",
    "sqlite format 3": "an SQLite database",
    "version https://git-lfs": "a Git LFS pointer, which `git lfs pull` replaces with the data",
}


class EmptyFile(AiaError):
    """A file with nothing in it, which is passed over if it lies among others in a folder."""


def recognise(raw_file: RawFile, cleanup: ExitStack, options: SourceOptions) -> Source:
    """Returns the source that reads these bytes. Text in no other format is read as a text per line."""
    wanted = options.get("format")
    for detect_binary in BINARY_FORMATS:
        if source := detect_binary(raw_file, cleanup, options):
            if wanted not in (None, source.format):
                template = "{} is {}, not {}. Leave out {--format}."
                raise AiaError.of(template, raw_file.name, source.format, wanted)
            return source
    text = Text(raw_file, options)
    _check_is_text(text)
    if wanted is None and options.get("delimiter") is not None and raw_file.suffix not in JSON_SUFFIXES:
        wanted = "csv"
    detectors = (detect for detect, names in TEXT_FORMATS if wanted in (None, *names))
    source = next(filter(None, (detect(text) for detect in detectors)), None)
    if source is None:
        template = "{} does not start like a {} file. Give another {--format}, or leave it out."
        raise AiaError.of(template, raw_file.name, wanted)
    not_json = isinstance(source, PlainText) and raw_file.suffix in JSON_SUFFIXES and wanted is None
    if not_json or not source.columns:
        problem = f"{raw_file.name} has no rows: its first lines hold no valid JSON object with fields."
        raise AiaError.of("{} If it is not JSON, give {--format}.", problem)
    if raw_file.suffix in _BINARY_SUFFIXES and wanted is None:
        _doubt_the_name(source, raw_file.suffix)
    return source


def _doubt_the_name(source: Source, suffix: str) -> None:
    """Refuses or notes text in a file that is named as a binary one. Plain text is often a failed download's error."""
    if isinstance(source, PlainText):
        advice = "Download or export it again. To read each line as a text, give {--format text}."
        raise source.error(f"holds plain text, although its name ends in {suffix}.", advice)
    source.note(f"{source.name} is read as {source.format}, although its name ends in {suffix}.")


def _check_is_text(text: Text) -> None:
    suffix, start = text.raw_file.suffix, text.raw_file.head(4096)
    if suffix in _BINARY_SUFFIXES and b"\0" in start:
        raise AiaError(
            f"{text.name} is damaged: it does not start like a {suffix} file. Download or export it again."
        )
    opening = start.removeprefix(BOM_UTF8).lstrip().lower()
    for mark, kind in _FOREIGN.items():
        if opening.startswith(mark.encode()) and not text.format_stated:
            raise AiaError.of(
                "{} is not a data file but {}. If it does hold your data, give {--format}.", text.name, kind
            )
    head = text.head().lstrip()[:4096]
    if not head and not text.first_block().data.strip():
        raise EmptyFile(f"{'Standard input' if text.name == '-' else text.name} is empty.")
    if len(_CONTROL_CODE.findall(head)) > max(len(head) / 50, 1):
        raise text.binary()
