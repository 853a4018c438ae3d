"""Files and folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from aia.core.errors import AiaError, UsageError


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` when the block ends well, and vanishes otherwise."""
    with write_errors(path):
        if _is_stream(Path(path)):
            with Path(path).open("ab") as stream:
                yield stream
            return
        target = Path(path).resolve()  # a symlink keeps pointing at the new content
        draft = _beside(target)
        try:
            with draft.open("xb") as file:
                _inherit_mode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: str | Path) -> Iterator[Path]:
    """A folder that replaces `path`, and all that is in it, when the block ends well."""
    with write_errors(path):
        target = Path(path).resolve()
        draft, old = _beside(target), _beside(target)
        try:
            draft.mkdir()
            _inherit_mode(target, draft)
            yield draft
            if target.exists():
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)


def check_output(path: str | Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input.

    A string that ends in a slash names a folder.
    """
    try:
        if str(path) != "-" and not _is_stream(Path(path)):
            _check_target(path, inputs)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def names_folder(path: str | Path) -> bool:
    return str(path).endswith(("/", os.sep))


def _check_target(path: str | Path, inputs: Iterable[Path]) -> None:
    target = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        target.lstat()  # `exists` may hide that the name is too long
    if target.exists():
        for file in inputs:
            if file.exists() and (target.samefile(file) or target in file.resolve().parents):
                raise UsageError(f"Writing {path} would replace the input {file}. Choose another name.")
        if target.is_dir() != names_folder(path):
            kind = "folder" if target.is_dir() else "file"
            raise UsageError(f"Cannot write {path}: it is a {kind}. Choose another name.")
        if not os.access(target, os.W_OK):
            raise UsageError(f"Cannot write {path}: it is read-only. Choose another name.")
    if not target.parent.is_dir():
        raise UsageError(f"Cannot write {path}: there is no folder {Path(path).parent}. Create it first.")
    probe = _beside(target)  # permission bits do not tell of read-only mounts or quotas
    probe.touch(exist_ok=False)
    probe.unlink()


def _is_stream(path: Path) -> bool:
    """Whether this is a device, a pipe or an open descriptor, which a rename would destroy or miss."""
    if path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def _beside(target: Path) -> Path:
    return target.parent / f".{target.name[:40]}.{secrets.token_hex(4)}.tmp"


def _inherit_mode(target: Path, draft: Path) -> None:
    with suppress(OSError):  # there may be no old file, or no modes on this file system
        shutil.copymode(target, draft)


@contextmanager
def write_errors(path: str | Path) -> Iterator[None]:
    """Turn a failure to write into one line. A closed pipe is no failure: the reader has had enough."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise AiaError(f"Cannot write {path}: {error.strerror or error}.") from error
