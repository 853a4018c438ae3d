"""A journal's file: JSON lines that are only appended to, private to their owner, and readable after any kill."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from aia.core.errors import AiaError, UsageError
from aia.paid.texts import digest
from aia.runtime.atomic import write_errors
from aia.runtime.outputs import current_outputs

FORMAT, VERSION = "aia-journal", 2
_PRIVATE = 0o600

Entry = dict[str, Any]


def source_of(setup: Entry) -> str:
    """Returns the key of a model with its prompt and labels, under which its answers are kept."""
    parts = {part: setup[part] for part in ("model", "prompt", "labels")} | setup
    return digest(json.dumps(parts).encode())[:8]


def holds_a_journal(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.readline(1000) in map(_header, range(1, VERSION + 1))
    return False


class JournalFile:
    """Reads a journal of any version as lines of today's, and appends to it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.name = file, file.name
        # The number of the line that was read last.
        self.line = 0
        self._version = VERSION
        # Where the last whole line ends, and whether it lacks its line break.
        self._end, self._is_open_ended = 0, False
        self._is_changed = False

    @property
    def is_empty(self) -> bool:
        """Whether nothing follows the header. It is known once the entries have been read."""
        return self.line <= 1

    def entries(self) -> Iterator[Entry]:
        """Yields the lines after the header. It passes over a last line that a kill has cut short."""
        source = None
        for entry in self._parsed():
            if "source" in entry:
                yield entry
            elif (
                "run" in entry
            ):  # in version 1, a run's line holds the set-up of all the lines up to the next
                setup, source = entry["setup"], source_of(entry["setup"])
                yield {"setup": setup, "max_tokens": entry.get("max_tokens"), "source": source}
                run = {key: entry[key] for key in ("run", "rows", "max_bill") if key in entry}
                yield run | {"source": source}
            elif "asked" in entry or "retried" in entry or entry.get("unconfirmed"):
                yield entry | {"cost": 0.0, "unconfirmed": entry["cost"], "source": source}
            else:
                yield entry | {"source": source}

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        """Turns a failure to make sense of the last line read into an error that names the line."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise AiaError(
                f"{self.name}, line {self.line}: the journal is damaged. Delete that line to keep the rest."
            ) from error

    def append(self, entry: Entry) -> None:
        """Adds a line. The entries must have been read to their end before."""
        with write_errors(self.name):
            if not self._is_changed:
                self._is_changed = True
                current_outputs().changed.append(self.name)
                self._prepare()
            self._file.write(json.dumps(entry).encode() + b"\n")
            self._file.flush()

    def sync(self) -> None:
        """Forces the lines to disk. Until then they survive a kill, but not a crash of the machine."""
        with write_errors(self.name):
            os.fsync(self._file.fileno())

    def _parsed(self) -> Iterator[Entry]:
        self._file.seek(0)
        first = self._file.readline(1000)
        if any(_header(version)[:-1].startswith(first) for version in range(1, VERSION + 1)):
            return
        self._version = self._version_in(first)
        self.line, self._end, self._is_open_ended = 1, len(first), not first.endswith(b"\n")
        for line in self._file:
            self.line += 1
            try:
                entry = json.loads(line) if line.strip() else None
            except ValueError:
                if line.endswith(b"\n"):
                    raise
                return
            self._end, self._is_open_ended = self._end + len(line), not line.endswith(b"\n")
            if entry is not None:
                yield entry

    def _version_in(self, header: bytes) -> int:
        with suppress(ValueError, KeyError, TypeError, OverflowError):
            fields = json.loads(header)
            if fields["format"] == FORMAT and (version := int(fields["version"])) >= 1:
                if version > VERSION:
                    raise AiaError(f"{self.name} is a journal of version {version}, which needs a newer aia.")
                return version
        raise UsageError.of("{} is not a journal of aia. Name another file with {--journal}.", self.name)

    def _prepare(self) -> None:
        """Makes the file ready for new lines: whole, of today's version, and private if it is new or was older."""
        file = self._file
        file.truncate(self._end)
        if not self._end or self._version < VERSION:
            with suppress(OSError):  # some file systems have no modes
                Path(self.name).chmod(_PRIVATE)
            file.seek(0)
            # The new header takes the old one's place, so that no other byte has to move.
            old, new = file.readline().rstrip(b"\r\n"), _header(VERSION)
            if old and len(old) < len(new) - 1:
                new = new.replace(b" ", b"")
            file.seek(0)
            file.write(new[:-1].ljust(len(old)) if old else new)
        file.seek(0, os.SEEK_END)
        if self._is_open_ended:
            file.write(b"\n")


@contextmanager
def open_locked(path: Path) -> Iterator[JournalFile]:
    """Opens a journal under a lock, so that only one run writes to it. One that stays empty is removed."""
    from filelock import FileLock, Timeout

    lock = FileLock(f"{path.resolve()}.lock", timeout=0)
    with write_errors(path):
        try:
            lock.acquire()
        except Timeout:
            raise AiaError.of(
                "Another run is using {}. Wait for it, or name another {--journal}.", path
            ) from None
    try:
        is_new = not path.exists()
        with write_errors(path):
            if is_new:
                path.touch(_PRIVATE)
            file = path.open("r+b")
        try:
            yield JournalFile(file)
        finally:
            with write_errors(path):  # on a full disk, closing fails as the last write did
                file.close()
            with suppress(OSError):
                if is_new and not path.stat().st_size:
                    path.resolve().unlink()
    finally:
        with suppress(OSError):  # Windows cannot remove an open file
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def open_to_read(path: Path) -> Iterator[JournalFile]:
    """Opens a journal that this run does not write to, though another may."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise AiaError(f"Cannot read the journal {path}: {error.strerror}.") from error
    with file:
        yield JournalFile(file)


def _header(version: int) -> bytes:
    return json.dumps({"format": FORMAT, "version": version}).encode() + b"\n"
