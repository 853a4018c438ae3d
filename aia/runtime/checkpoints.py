"""The folder in which a training run keeps its rows and its progress, so that it can be resumed."""

import hashlib
import json
import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from aia.core.errors import AiaError
from aia.core.wording import message
from aia.runtime.atomic import atomic_write
from aia.runtime.cache import unwritable
from aia.runtime.checksums import checksum, is_whole
from aia.runtime.progress import log, with_progress

_SUFFIX = ".checkpoint"
_ROWS_SUFFIX = ".arrow"
_INPUTS = "inputs"
_CODE = "code"
# At most a thirtieth of the time goes on saving.
_WORK_PER_SAVE = 30
_FIRST_SAVE_SECONDS = 0.5
_ABANDONED_AFTER_SECONDS = 14 * 24 * 3600


@dataclass
class Checkpoints:
    """Saves and loads the progress of training. Without a folder it keeps nothing.

    Checkpoints are pickles, so the folder must be one that nobody else can write to.
    """

    folder: Path | None = None
    # Keeps apart the checkpoints of several trainings in one run.
    prefix: str = ""
    _due: float = field(default_factory=lambda: time.monotonic() + _FIRST_SAVE_SECONDS)

    def load(self, name: str) -> Any:
        """Returns what was saved under this name, or None."""
        if self.folder is None or not self._path(name).exists():
            return None
        return pickle.loads(_read_checkpoint(self._path(name))[1])

    def save(self, name: str, value: Any) -> None:
        if self.folder is not None:
            began = time.monotonic()
            earlier = [file.name for file in self.folder.iterdir() if file.suffix in (_SUFFIX, _ROWS_SUFFIX)]
            body = json.dumps(earlier).encode(), b"\n", pickle.dumps(value)
            with atomic_write(self._path(name), is_output=False) as file:
                file.writelines([checksum(body), *body])
            self._due = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - began)

    def save_if_due(self, name: str, value: Any) -> None:
        """Saves unless the last save was so recent that saving would slow training down."""
        if time.monotonic() >= self._due:
            self.save(name, value)

    def _path(self, name: str) -> Path:
        assert self.folder is not None
        return self.folder / ((self.prefix + name).replace(" ", "-") + _SUFFIX)


def _read_checkpoint(checkpoint: Path) -> tuple[list[str], bytes]:
    """Returns the names of the files that a checkpoint depends on, and its pickle, after verifying its checksum."""
    with checkpoint.open("rb") as file:
        recorded, earlier, pickled = file.read(len(checksum([]))), file.readline(), file.read()
    if recorded != checksum([earlier, pickled]):
        raise AiaError(f"The checkpoint {checkpoint} is damaged. Run again to start from the beginning.")
    return json.loads(earlier), pickled


@contextmanager
def run_folder(parent: Path | None, identity: str | None, inputs: str, resume: bool) -> Iterator[Path]:
    """Yields the working folder of a run, and removes it afterwards unless a stopped run can resume from it.

    Runs with the same `identity` get the same folder, and None gets a temporary one. `inputs` describes the input
    files, and checkpoints are dropped if it has changed.
    """
    with ExitStack() as held:
        try:
            home = _private_folder(parent)
            _clear_abandoned(home)
            folder = _claim(home, identity, held)
            obstacle = _why_not_resume(folder, inputs) if resume else None
            if resume:
                log.info(f"{obstacle} Starting from the beginning." if obstacle else "Resuming.")
            if obstacle or not resume:
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                (folder / _INPUTS).write_text(inputs)
                (folder / _CODE).write_text(_code_checksum())
        except OSError as error:
            raise unwritable(parent or Path(tempfile.gettempdir()), error) from error
        finished = False
        try:
            yield folder
            finished = True
        finally:
            if finished or identity is None or not any(folder.glob(f"*{_SUFFIX}")):
                shutil.rmtree(folder, ignore_errors=True)
            else:
                advice = message("To continue, run the same command with {--resume}.", resume=True)
                log.info(f"Progress is kept in {folder}. " + advice)


def check_space(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        sizes = f"needs {needed / 1e9:,.2f} GB or more, and {folder.parent} has {free / 1e9:,.2f} GB"
        raise AiaError.of("The training cache {}. Name another folder with {--cache-dir}.", sizes)


def _why_not_resume(folder: Path, inputs: str) -> str | None:
    def holds(name: str, text: str) -> bool:
        return (folder / name).exists() and (folder / name).read_text(errors="replace") == text

    if not (holds(_INPUTS, inputs) and any(folder.glob(f"*{_SUFFIX}"))):
        return "There is no checkpoint for these inputs and options."
    if not holds(_CODE, _code_checksum()):
        return "The checkpoint was written by another version of aia."
    return None if _all_whole(folder) else "A file of the checkpoint is missing or damaged."


def _all_whole(folder: Path) -> bool:
    checkpoints = set(folder.glob(f"*{_SUFFIX}"))
    try:
        needed = {folder / name for checkpoint in checkpoints for name in _read_checkpoint(checkpoint)[0]}
    except (AiaError, OSError):
        return False
    return all(map(is_whole, with_progress(needed - checkpoints, "Checking the cache", "files")))


@cache
def _code_checksum() -> str:
    """Returns a checksum of aia's source, since the classes in a pickle can change within one version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return checksum(map(Path.read_bytes, sources)).decode()


def _private_folder(parent: Path | None) -> Path:
    user = os.getuid() if hasattr(os, "getuid") else None
    home = Path(os.path.realpath(parent or tempfile.gettempdir())) / f"aia-runs-{user or 0}"
    home.parent.mkdir(parents=True, exist_ok=True)
    home.mkdir(mode=0o700, exist_ok=True)
    status = home.lstat()
    if user is not None and (status.st_uid != user or status.st_mode & 0o022):
        raise AiaError.of(
            "Other users can write to {}, so it cannot hold checkpoints. Remove it, or name another {--cache-dir}.",
            home,
        )
    return home


def _claim(home: Path, identity: str | None, held: ExitStack) -> Path:
    """Locks and returns the folder for `identity`, or a temporary one if that is None or its folder is in use."""
    from filelock import FileLock, Timeout

    if identity is not None:
        folder = home / hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
        lock = folder.with_suffix(".lock")
        try:
            held.enter_context(FileLock(lock, timeout=0))
        except Timeout:
            pass  # the same run is going on elsewhere, and keeps its folder to itself
        else:
            held.callback(lock.unlink, missing_ok=True)
            return folder
    return Path(tempfile.mkdtemp(dir=home))


def _clear_abandoned(home: Path) -> None:
    for folder in home.iterdir():
        with suppress(OSError):  # another run may be clearing it too
            if folder.is_dir() and time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(folder)
