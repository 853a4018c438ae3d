"""The receipts in an output folder, by which --new-only knows what has been answered.

A receipt is first written before its output, as a claim on that name, and then again with the hashes of both files.
An output counts only while both still match. So after a kill at any moment, the next run does that file again.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from os import fsencode
from pathlib import Path, PurePosixPath
from typing import Any

from aia.core.errors import AiaError
from aia.runtime.atomic import atomic_write, write_errors

# Hidden, so that readers of a folder of Parquet files pass it over.
RECEIPTS = ".aia-receipts"
# The workers of a killed run hold its lock for up to a second.
_SECONDS_FOR_LOCK = 3


@dataclass(frozen=True)
class Content:
    """A file's hash, with a stamp that spares computing it again while the file is untouched."""

    stamp: str
    sha256: str

    @staticmethod
    def of(path: Path) -> "Content":
        stamp = stamp_of(path)
        with path.open("rb") as file:
            return Content(stamp, hashlib.file_digest(file, "sha256").hexdigest())

    def renewed(self, path: Path) -> "Content | None":
        """Returns this content with the file's present stamp, or None if the file is gone or holds something else."""
        try:
            now = self if stamp_of(path) == self.stamp else Content.of(path)
        except OSError:
            return None
        return now if now.sha256 == self.sha256 else None


def stamp_of(path: Path) -> str:
    """Returns a string that any write changes. It includes the inode's time of change, which cannot be set back."""
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@dataclass(frozen=True)
class Receipt:
    # The input's absolute path, and a hash of the model and the options.
    source: str
    job: str
    # None until the output is whole.
    read: Content | None = None
    written: Content | None = None
    # The reasons for drift, until a run under --on-drift warn has reported them.
    alarm: list[str] = field(default_factory=list)
    # A small file's `DriftSigns`, until it has been checked together with others.
    signs: dict[str, Any] | None = None
    # Why every run fails though the output is whole, as when most rows were skipped.
    failure: str | None = None
    # The output's path within the folder. The receipt's own name is only a hash of it.
    output: str = ""


class Receipts:
    """The receipts of one output folder, by each output's path within it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / RECEIPTS

    @staticmethod
    @contextmanager
    def locked(folder: Path) -> Iterator["Receipts"]:
        """Makes the folder if need be, and keeps other runs out of it until the block ends."""
        from filelock import FileLock, Timeout

        with ExitStack() as held:
            with write_errors(folder):
                (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
                try:
                    held.enter_context(FileLock(folder / RECEIPTS / "lock", timeout=_SECONDS_FOR_LOCK))
                except Timeout as error:
                    raise AiaError(
                        f"Another run is writing to {folder}. Run again once it has ended."
                    ) from error
            yield Receipts(folder)

    def get(self, output: PurePosixPath) -> Receipt | None:
        """Returns an output's receipt, or None if it has none. A damaged one still claims the name."""
        return _read(self._path(output))

    def awaiting_check(self, job: str) -> list[Receipt]:
        """Returns the receipts of a job's small files that have yet to be checked for drift."""
        receipts = map(_read, sorted(self._folder.glob("*.json")))
        return [own for own in receipts if own and own.job == job and own.signs]

    def put(self, output: PurePosixPath, receipt: Receipt) -> None:
        with atomic_write(self._path(output), is_output=False) as file:
            file.write(json.dumps(asdict(receipt) | {"output": str(output)}).encode())

    def _path(self, output: PurePosixPath) -> Path:
        return self._folder / f"{hashlib.sha256(fsencode(output)).hexdigest()[:32]}.json"


def _read(path: Path) -> Receipt | None:
    try:
        fields = json.loads(path.read_bytes())
        contents = {name: fields[name] and Content(**fields[name]) for name in ("read", "written")}
        return Receipt(**fields | contents)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        return Receipt("", "")
