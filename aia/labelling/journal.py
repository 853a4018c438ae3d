"""The journal: every call and its answer, as JSON lines that are only ever appended. See docs/labelling.md."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from aia.core.errors import AiaError, UsageError
from aia.labelling.answers import NO_LABEL, Answer, Answers
from aia.labelling.texts import Texts, digest
from aia.runtime.atomic import write_errors
from aia.runtime.outputs import current_outputs

FORMAT, VERSION = "aia-journal", 1
_HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"
_PARTS_OF_A_SETUP = {"model": "model or command", "prompt": "prompt", "labels": "list of labels"}


@dataclass(frozen=True)
class Setup:
    """All that an answer depends on, apart from its text."""

    model: str
    # The template's digest.
    prompt: str | None
    labels: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return {"model": self.model, "prompt": self.prompt, "labels": sorted(self.labels)}

    @property
    def short_digest(self) -> str:
        return digest(json.dumps(self.as_json()).encode())[:8]


class Journal:
    """Without a file, the answers are kept in memory only."""

    def __init__(self, file: BinaryIO | None, setup: Setup, run: str, texts: Texts) -> None:
        """`run` is the same whenever the data and all options that steer the choice of texts are."""
        self.answers = Answers(len(texts))
        # The texts that were settled when this run was first started.
        self.settled_before = np.zeros(len(texts), bool)
        self.has_labels = False
        self._file, self._setup, self._run, self._texts = file, setup, run, texts
        self._places = {name: place for place, name in enumerate(setup.labels)}
        # Said before the first call, so that a run which makes none leaves the file as it is.
        self._opening: dict[str, Any] | None = {"run": run, "setup": setup.as_json()}
        if file is not None:
            self._read(file)

    def asking(self, number: int, at_most: float) -> None:
        self._append({"asked": self._texts.digests[number].decode(), "cost": at_most})

    def retrying(self, number: int, cost: float) -> None:
        self._append({"retried": self._texts.digests[number].decode(), "cost": cost})
        self.answers.charge(number, cost, unconfirmed=True)

    def answered(self, number: int, answer: Answer) -> None:
        label = None if answer.label == NO_LABEL else self._setup.labels[answer.label]
        line = {"text": self._texts.digests[number].decode(), "label": label, "cost": answer.cost}
        more = {
            "why": answer.why,
            "reply": answer.words,
            "again": answer.again,
            "unconfirmed": answer.unconfirmed,
        }
        self._append(line | {name: value for name, value in more.items() if value})
        self.answers.record(number, answer)
        self.has_labels |= label is not None

    def sync(self) -> None:
        """Lines outlive the process as soon as they are written, and the machine from now."""
        if self._file is not None:
            with write_errors(self._file.name):
                os.fsync(self._file.fileno())

    def _append(self, line: dict[str, Any]) -> None:
        if self._file is not None:
            if self._opening:
                current_outputs().changed.append(self._file.name)
            lines, self._opening = filter(None, [self._opening, line]), None
            with write_errors(self._file.name):
                self._file.write("".join(json.dumps(one) + "\n" for one in lines).encode())
                self._file.flush()

    def _read(self, file: BinaryIO) -> None:
        own = self._setup.as_json()
        setup, started = own, False
        under_way: dict[int, float] = {}
        for line_number, line in _lines(file):
            try:
                entry = json.loads(line)
                if "run" in entry:
                    self._count_as_lost(under_way)
                    setup = {part: entry["setup"][part] for part in own}
                    if entry["run"] == self._run and setup == own and not started:
                        self.settled_before, started = self.answers.settled.copy(), True
                elif setup == own:
                    self._take(entry, under_way)
                elif entry.get("label") is not None:
                    changed = " and ".join(
                        name for part, name in _PARTS_OF_A_SETUP.items() if setup[part] != own[part]
                    )
                    raise UsageError(
                        f"The answers in {file.name} were bought with another {changed}. Change that back to "
                        "use them, or name a new file with --journal to pay afresh."
                    )
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise AiaError(
                    f"{file.name}, line {line_number}: the journal is damaged. Delete that line to keep the rest."
                ) from error
        self._count_as_lost(under_way)
        if not started:
            self.settled_before = self.answers.settled.copy()

    def _take(self, entry: dict[str, Any], under_way: dict[int, float]) -> None:
        [kind] = entry.keys() & {"asked", "retried", "text"}
        if not 0 <= (cost := float(entry["cost"])) < math.inf:
            raise ValueError("no cost")
        label = NO_LABEL if kind != "text" or entry["label"] is None else self._places[entry["label"]]
        self.has_labels |= label != NO_LABEL
        if (number := self._texts.number_of(entry[kind])) is None:
            return
        under_way.pop(number, None)
        if kind == "asked":
            under_way[number] = cost
        elif kind == "retried":
            self.answers.charge(number, cost, unconfirmed=True)
        else:
            again, unconfirmed = bool(entry.get("again")), bool(entry.get("unconfirmed"))
            self.answers.record(
                number, Answer(label, cost, str(entry.get("why", "")), "", again, unconfirmed)
            )

    def _count_as_lost(self, under_way: dict[int, float]) -> None:
        while under_way:
            self.answers.charge(*under_way.popitem(), unconfirmed=True)


@contextmanager
def open_journal(path: Path | None, setup: Setup, run: str, texts: Texts) -> Iterator[Journal]:
    from filelock import FileLock, Timeout

    if path is None:
        yield Journal(None, setup, run, texts)
        return
    lock = FileLock(f"{path.resolve()}.lock", blocking=False)
    try:
        with write_errors(path):
            lock.acquire()
    except AiaError as error:
        if isinstance(error.__cause__, Timeout):
            raise AiaError(f"Another run is using {path}. Wait for it, or name another --journal.") from None
        raise
    try:
        with path.open("a+b") as file:
            yield Journal(file, setup, run, texts)
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def _lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Those after the header. A last line that a kill cut short is removed."""
    file.seek(0)
    first = file.readline(1000)
    if _HEADER.startswith(first) and first != _HEADER:
        file.truncate(0)
        file.write(_HEADER)
        file.flush()
        return
    _check_header(first, file.name)
    for line_number, line in enumerate(file, 2):
        if not line.endswith(b"\n"):
            try:
                json.loads(line)
            except ValueError:
                file.truncate(file.tell() - len(line))
                return
            file.write(b"\n")
            file.flush()
        if line.strip():
            yield line_number, line


def _check_header(line: bytes, name: str) -> None:
    try:
        header = json.loads(line)
        version = int(header["version"]) if header["format"] == FORMAT else None
    except (ValueError, KeyError, TypeError):
        version = None
    if version is None:
        raise UsageError(f"{name} is not a journal of aia. Name another file with --journal.")
    if version > VERSION:
        raise AiaError(f"{name} is a journal of version {version}, which needs a newer aia.")
