"""Checks outputs before a run, and writes them so that they appear whole or not at all."""

import glob
import io
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from aia.core.errors import AiaError, UsageError
from aia.runtime.outputs import STDOUT, current_outputs, descriptor_of, is_stream
from aia.runtime.signals import signals_postponed

# The members by which a model file is recognised.
MANIFEST = "manifest.json"
MANIFEST_CHECKSUM = "manifest.sha256"
# How much of an output's name its temporary file keeps.
_DRAFT_NAME = 40


@dataclass(frozen=True)
class _Draft:
    name: str
    path: Path
    target: Path
    is_output: bool


_waiting: ContextVar[list[_Draft] | None] = ContextVar("waiting", default=None)


@contextmanager
def all_or_none() -> Iterator[None]:
    """Holds back the outputs written in the block, and publishes them all if it ends without an error."""
    if _waiting.get() is not None:
        yield
        return
    drafts: list[_Draft] = []
    token = _waiting.set(drafts)
    try:
        yield
        _publish(drafts)
    finally:
        _waiting.reset(token)
        _remove(*(draft.path for draft in drafts))


@contextmanager
def atomic_write(path: str | Path, *, is_output: bool = True) -> Iterator[BinaryIO]:
    """Yields a file that replaces `path` if the block ends without an error, and is removed otherwise.

    A file that is not an output, such as a cache or a checkpoint, does not wait for the end of `all_or_none`.
    """
    with write_errors(path):
        if is_stream(path):
            with _open_stream(path) as stream:
                current_outputs().changed.append(str(path))
                yield stream
            return
        with _drafting(path, is_output) as draft, draft.path.open("xb") as file:
            _inherit_mode(draft.target, draft.path)
            yield file
            file.flush()
            os.fsync(file.fileno())


def write_bytes(path: str | Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_files(folder: Path, contents: dict[str, bytes]) -> None:
    """Writes all of these files into a folder, which is made if need be, or none of them."""
    with write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with all_or_none():
        for name, content in contents.items():
            write_bytes(folder / name, content)


@contextmanager
def atomic_folder(path: str | Path) -> Iterator[Path]:
    """Yields a folder that replaces `path`, and all that is in it, if the block ends without an error."""
    with write_errors(path), _drafting(path, is_output=True) as draft:
        draft.path.mkdir()
        _inherit_mode(draft.target, draft.path)
        # Its files appear with the folder, so they do not wait for the end of `all_or_none` themselves.
        token = _waiting.set(None)
        try:
            yield draft.path
        finally:
            _waiting.reset(token)


def check_output(path: str | Path, inputs: Iterable[Path], *, is_model: bool = False) -> None:
    """Refuses an output that cannot be written, or that would replace an input or another output.

    Only a model replaces a model, and it replaces nothing else. A string that ends in a slash names a folder.
    """
    named = current_outputs().named
    try:
        if str(path) == "-" or is_stream(path):
            _check_stream(path, inputs)
        else:
            _check_target(path, inputs)
            check_replaces_its_kind(path, is_model)
            for other in (other for other in named if os.path.realpath(other) == os.path.realpath(path)):
                raise UsageError(f"The outputs {other} and {path} are one file. Give each its own name.")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    if str(path) == "-":
        current_outputs().includes_stdout = True
    else:
        named.append(str(path))


def remove_drafts(path: str | Path) -> None:
    """Removes what a killed run left of an output. The caller must know that no other run is writing it."""
    target = _target(path)
    _remove(*target.parent.glob(f".{glob.escape(target.name[:_DRAFT_NAME])}.{'[0-9a-f]' * 8}.tmp"))


def names_folder(path: str | Path) -> bool:
    return str(path).endswith(("/", os.sep))


@contextmanager
def _drafting(path: str | Path, is_output: bool) -> Iterator[_Draft]:
    target = _target(path)
    draft = _Draft(str(path), _beside(target), target, is_output)
    waiting = _waiting.get() if is_output else None
    try:
        yield draft
        if waiting is None:
            _publish([draft])
        else:
            waiting.append(draft)
    except BaseException:
        _remove(draft.path)
        raise


def _publish(drafts: list[_Draft]) -> None:
    """Renames each temporary file to its target. If one rename fails, the earlier ones are undone."""
    with signals_postponed(), ExitStack() as undo:
        replaced = []
        for draft in drafts:
            with write_errors(draft.name):
                # The last rename is never undone, and a file takes another's place in one step.
                if draft.target.exists() and (draft is not drafts[-1] or draft.path.is_dir()):
                    old = draft.target.rename(_beside(draft.target))
                    undo.callback(old.rename, draft.target)
                    replaced.append(old)
                draft.path.replace(draft.target)
                undo.callback(draft.target.rename, draft.path)
        undo.pop_all()
        _remove(*replaced)
        current_outputs().changed.extend(draft.name for draft in drafts if draft.is_output)


def _remove(*paths: Path) -> None:
    with signals_postponed():
        for path in paths:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()


class _ForwardOnly(io.FileIO):
    """A file that cannot seek. A zip writer would seek back to its headers, which fails in append mode."""

    def seekable(self) -> bool:
        return False


def _open_stream(path: str | Path) -> BinaryIO:
    descriptor = descriptor_of(path)
    # Opened anew by name, a descriptor would get a position of its own in its file.
    raw = _ForwardOnly(path, "a") if descriptor is None else _ForwardOnly(descriptor, "w", closefd=False)
    return io.BufferedWriter(raw)


def _check_stream(path: str | Path, inputs: Iterable[Path]) -> None:
    descriptor = STDOUT if str(path) == "-" else descriptor_of(path)
    # A file that the shell has just emptied is passed over, even in a folder of inputs.
    if descriptor is not None and (status := os.fstat(descriptor)).st_size:
        for file in inputs:
            if file.is_file() and os.path.samestat(file.stat(), status):
                raise UsageError(f"The output is redirected into the input {file}. Choose another name.")


def _check_target(path: str | Path, inputs: Iterable[Path]) -> None:
    if (target := _target(path)).exists():
        for file in [*inputs, Path("/dev/stdin")]:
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


def _target(path: str | Path) -> Path:
    """Follows symlinks, so that they keep pointing at the new content."""
    target = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        target.stat()  # fails for a loop of links or too long a name, which `exists` may hide
    return target


def _beside(target: Path) -> Path:
    return target.parent / f".{target.name[:_DRAFT_NAME]}.{secrets.token_hex(4)}.tmp"


def _inherit_mode(target: Path, draft: Path) -> None:
    with suppress(OSError):  # there may be no old file, or no modes on this file system
        shutil.copymode(target, draft)


@contextmanager
def write_errors(path: str | Path) -> Iterator[None]:
    """Turns a failure to write into a one-line `AiaError`."""
    try:
        yield
    except OSError as error:
        raise AiaError(f"Cannot write {path}: {error.strerror or error}.") from error


def looks_like_model(path: str | Path) -> bool:
    """Returns whether a file is a zip with a model's members. A damaged zip is judged by its first member."""
    with Path(path).open("rb") as file:
        head = file.read(30 + len(MANIFEST))
        try:
            with zipfile.ZipFile(file) as archive:
                return MANIFEST_CHECKSUM in archive.namelist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            return head.startswith(b"PK\x03\x04") and MANIFEST.encode().startswith(head[30:])


def check_replaces_its_kind(path: str | Path, is_model: bool) -> None:
    """Refuses to write a model over another kind of file, or any other output over a model."""
    holds_something = not is_stream(path) and Path(path).is_file() and Path(path).stat().st_size
    if holds_something and looks_like_model(path) != is_model:
        kind = "a file that is not a model" if is_model else "a model"
        raise UsageError(f"Writing {path} would replace {kind}. Choose another name, or delete it first.")
