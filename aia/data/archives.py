"""The members of zip and tar files. They are read in place, so their names never reach the file system."""

import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa

from aia.core.errors import AiaError
from aia.data.blobs import Blob, damaged, explained

Tree = dict[PurePosixPath, Blob]
"""Files by their path within a folder or an archive."""


def is_zip(blob: Blob) -> bool:
    return blob.head().startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(blob: Blob) -> bool:
    return blob.head()[257:263] in (b"ustar\0", b"ustar ") and b"\0" in blob.head()[:265]


class Archives:
    """Lists archives on disk, and keeps just one zip open: reading its index for every member is slow."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._zip: zipfile.ZipFile | None = None
        cleanup.callback(self._close)

    def members(self, blob: Blob) -> Tree:
        assert blob.path is not None
        with explained(blob.name):
            found = self._zip_members(blob, blob.path) if is_zip(blob) else _tar_members(blob, blob.path)
            return dict(sorted(found, key=lambda member: member[0].parts))

    def _zip_members(self, blob: Blob, path: Path) -> Iterator[tuple[PurePosixPath, Blob]]:
        members = self._opened(path).infolist()
        if "manifest.json" in (member.filename for member in members) and blob.suffix == ".aia":
            raise AiaError(
                f"{blob.name} is a model, where data is expected. Check the order of the arguments."
            )
        for member in members:
            if not member.is_dir():
                inner = _inner_path(member.filename.replace("\\", "/"))
                name = f"{blob.name}/{inner}"
                yield inner, blob.inner(name, partial(self._open_member, name, path, member))

    def _open_member(self, name: str, path: Path, member: zipfile.ZipInfo, peek: bool) -> IO[bytes]:
        try:
            return self._opened(path).open(member)
        except RuntimeError as error:  # also NotImplementedError
            why = "needs a password" if member.flag_bits & 1 else "is compressed in an unsupported way"
            raise AiaError(f"{name} {why}. Unpack the archive first.") from error

    def _opened(self, path: Path) -> zipfile.ZipFile:
        if self._zip is None or self._zip.filename != str(path):
            self._close()  # members that are being read keep their file
            self._zip = zipfile.ZipFile(path)
        return self._zip

    def _close(self) -> None:
        if self._zip is not None:
            self._zip.close()
            self._zip = None


def _tar_members(blob: Blob, path: Path) -> Iterator[tuple[PurePosixPath, Blob]]:
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            if member.issparse():
                raise AiaError(f"{blob.name}/{member.name} is a sparse file. Unpack the archive first.")
            if member.isfile():
                inner = _inner_path(member.name)
                opener = partial(_open_range, path, member.offset_data, member.size)
                yield inner, blob.inner(f"{blob.name}/{inner}", opener)
        # tarfile takes a missing or broken header for the end.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise damaged(blob.name, "the archive has no end mark")


@contextmanager
def _open_range(path: Path, start: int, size: int, peek: bool) -> Iterator[IO[bytes]]:
    with pa.OSFile(str(path)) as file:
        yield file.get_stream(start, size)


def _inner_path(name: str) -> PurePosixPath:
    return PurePosixPath(*(part for part in name.split("/") if part != ".."))
