"""A folder of .txt files, one text each, with a subfolder for each class."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from aia.data.files.encodings import Decoder, wide_encoding
from aia.data.files.raw_file import RawFile
from aia.data.formats.base import Row, RowBatch, Source
from aia.data.limits import BATCH_BYTES, BATCH_ROWS, MAX_RECORD_BYTES, MB, SAMPLE_ROWS

# In the IMDB corpus this folder stands beside the classes, and holds reviews without a rating.
_UNLABELLED = "unsup"


class Documents(Source):
    format = "folder"

    def __init__(self, name: str, files: Mapping[PurePosixPath, RawFile]) -> None:
        """`files` are keyed by `CLASS/NAME.txt`, or by `NAME.txt` if there are no classes."""
        labelled = any(path.parent.name for path in files)
        super().__init__(name, ["text", "label", "file"] if labelled else ["text", "file"])
        self.notes.append(f"Reading each of the {len(files):,} .txt files in {name} as one text.")
        self._files = files
        self._mend = Decoder(
            lambda encoding: self.notes.append(f"Files in {name} that are not UTF-8 are read as {encoding}.")
        )

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        rows: list[tuple[int, Row]] = []
        size = 0
        for number, (path, raw_file) in enumerate(self._files.items(), 1):
            with raw_file.open() as file:
                data = file.read(MAX_RECORD_BYTES + 1)
            rows.append((number, self._row(path, data)))
            size += len(data)
            if len(rows) == (SAMPLE_ROWS if peek else BATCH_ROWS) or size > BATCH_BYTES:
                yield RowBatch.of_rows(rows, columns)
                rows, size = [], 0
        yield RowBatch.of_rows(rows, columns)

    def _row(self, path: PurePosixPath, data: bytes) -> Row:
        if len(data) > MAX_RECORD_BYTES:
            return f"over {MAX_RECORD_BYTES // MB} MB"
        wide = wide_encoding(data[:512])
        text = data.decode(wide, "replace") if wide else self._mend(data).decode()
        return {
            "text": text.removeprefix("\ufeff").replace("\r\n", "\n").strip(),
            "label": None if path.parent.name == _UNLABELLED else path.parent.name,
            "file": str(path),
        }
