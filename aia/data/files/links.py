"""The files that a source's cells name, such as its images."""

import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from aia.data.files.raw_file import RawFile

Follow = Callable[[str], RawFile | None]
"""From a cell to its file, or None if there is none."""


def on_disk(folder: Path) -> Follow:
    """A relative path starts at `folder` or, failing that, at the working directory."""

    def follow(cell: str) -> RawFile | None:
        for path in (folder / cell, Path(cell), folder / cell.replace("\\", "/")):
            try:
                if path.is_file():
                    return RawFile.of_file(str(path), path)
            except OSError:  # too long a name, or a closed folder
                continue
        return None

    return follow


def within(files: Mapping[PurePosixPath, RawFile], folder: PurePosixPath) -> Follow:
    """A path starts at `folder` or at the top of the archive, and never leads out of it."""

    def follow(cell: str) -> RawFile | None:
        path = cell.replace("\\", "/")
        return files.get(PurePosixPath(posixpath.normpath(folder / path))) or files.get(PurePosixPath(path))

    return follow
