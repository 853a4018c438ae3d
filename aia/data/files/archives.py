"""Lists the members of zip and tar files. They are read in place, so their names never reach the file system."""

import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa

from aia.core.errors import AiaError
from aia.data.files.raw_file import RawFile, Tree, damaged, read_errors


def is_zip(raw_file: RawFile) -> bool:
    return raw_file.head().startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(raw_file: RawFile) -> bool:
    return raw_file.head()[257:263] in (b"ustar\0", b"ustar ") and b"\0" in raw_file.head()[:265]


class Archives:
    """Lists archives on disk. It keeps the latest zip open, since reading its index for every member is slow."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._zip: zipfile.ZipFile | None = None
        cleanup.callback(self._close)

    def members(self, raw_file: RawFile) -> Tree:
        assert raw_file.path is not None
        with read_errors(raw_file.name):
            find = self._zip_members if is_zip(raw_file) else _tar_members
            return dict(sorted(find(raw_file, raw_file.path), key=lambda member: member[0].parts))

    def _zip_members(self, raw_file: RawFile, path: Path) -> Iterator[tuple[PurePosixPath, RawFile]]:
        members = self._opened(path).infolist()
        if "manifest.json" in (member.filename for member in members) and raw_file.suffix == ".aia":
            raise AiaError(
                f"{raw_file.name} is a model, but data is expected here. Check the order of the arguments."
            )
        for member in members:
            if not member.is_dir():
                inner = _inner_path(member.filename.replace("\\", "/"))
                name = f"{raw_file.name}/{inner}"
                yield inner, raw_file.inner(name, partial(self._open_member, name, path, member))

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


def _tar_members(raw_file: RawFile, path: Path) -> Iterator[tuple[PurePosixPath, RawFile]]:
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            if member.issparse():
                raise AiaError(f"{raw_file.name}/{member.name} is a sparse file. Unpack the archive first.")
            if member.isfile():
                inner = _inner_path(member.name)
                opener = partial(_open_range, path, member.offset_data, member.size)
                yield inner, raw_file.inner(f"{raw_file.name}/{inner}", opener)
        # tarfile takes a missing or broken header for the end.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise damaged(raw_file.name, "the archive has no end mark")


@contextmanager
def _open_range(path: Path, start: int, size: int, peek: bool) -> Iterator[IO[bytes]]:
    with pa.OSFile(str(path)) as file:
        yield file.get_stream(start, size)


def _inner_path(name: str) -> PurePosixPath:
    return PurePosixPath(*(part for part in name.split("/") if part != ".."))
