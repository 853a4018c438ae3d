"""Image files as rows: one file, or a folder of them with a subfolder for each class."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import PurePosixPath

from aia.data.files.raw_file import RawFile
from aia.data.formats.base import Row, RowBatch, Source
from aia.options.reading import SourceOptions

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")
_SIGNATURES = rb"\xff\xd8\xff|\x89PNG\r\n|RIFF....WEBP|GIF8[79]a|BM....\0\0\0\0|II\*\0|MM\0\*"


def starts_like_image(data: bytes) -> bool:
    return re.match(_SIGNATURES, data, re.DOTALL) is not None


class Pictures(Source):
    format = "images"

    @classmethod
    def detect(cls, raw_file: RawFile, cleanup: ExitStack, options: SourceOptions) -> Source | None:
        if raw_file.suffix in IMAGE_SUFFIXES or starts_like_image(raw_file.head()):
            return cls(
                raw_file.name, {PurePosixPath(PurePosixPath(raw_file.name).name): raw_file.on_disk(cleanup)}
            )
        return None

    def __init__(self, name: str, files: Mapping[PurePosixPath, RawFile]) -> None:
        """`files` are keyed by `CLASS/NAME`, or by `NAME` if there are no classes."""
        super().__init__(name, ["image", "label"] if any(path.parent.name for path in files) else ["image"])
        self._files = files
        self.row_files = [file.name for file in files.values()]
        self.follow = lambda cell: files.get(PurePosixPath(cell))

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        rows: list[Row] = [{"image": str(path), "label": path.parent.name or None} for path in self._files]
        yield RowBatch.of_rows(list(enumerate(rows, 1)), columns)
