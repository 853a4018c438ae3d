"""A paid model behind a program that stays up and exchanges JSON lines."""

import json
import math
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Event, Lock, Thread

from aia.core.errors import AiaError, UsageError
from aia.paid.callers import Deliver, Reply, as_words, quotable
from aia.paid.callers.failures import ENDED, GARBLED, REFUSED, TIMED_OUT, Failure
from aia.paid.callers.process_group import ProcessGroup
from aia.paid.prompt import RowText

_STUCK, _HELD_UP = replace(TIMED_OUT, retries=0, spreads=True), replace(TIMED_OUT, spreads=True)
_SECONDS_TO_EXIT = 2


def command_words(command: str | Sequence[str]) -> list[str]:
    """Splits `--command` as a shell would, and checks that its program exists."""
    try:
        words = _split(command) if isinstance(command, str) else list(map(str, command))
    except ValueError as error:
        raise UsageError.of("{--command} has a quote that is not closed.") from error
    if not words or not shutil.which(words[0]):
        raise UsageError.of(
            '{--command} starts with "{}", which is not a program that can be run. Check its name or path; the '
            "command is started without a shell.",
            quotable("".join(words[:1])),
        )
    return words


def _split(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.sep == "\\":  # on Windows a backslash is part of a path
        lexer.escape = ""
    return list(lexer)


class CommandCaller:
    """Calls a program. It is started by the first call, and again after it has failed."""

    texts_in_a_call = 1

    def __init__(self, words: list[str], timeout: float) -> None:
        self._words, self._timeout = words, timeout
        self._child: _Child | None = None
        self._has_answered = Event()

    def ask(self, texts: Mapping[int, str], deliver: Deliver) -> None:
        [(number, text)] = texts.items()
        if self._child is None or not self._child.takes(number, text, deliver):
            self.close()
            self._child = _Child(self._words, self._timeout, self._has_answered)
            self._child.takes(number, text, deliver)
            self._child.start()

    def close(self) -> None:
        if self._child is not None:
            self._child.close()


class WaveCommandCaller(CommandCaller):
    """Starts the program for each wave, and ends its input, so that it may read all texts before it answers."""

    def ask(self, texts: Mapping[int, str], deliver: Deliver) -> None:
        self.close()
        self._child = _Child(self._words, self._timeout, self._has_answered)
        for number, text in texts.items():
            self._child.takes(number, text, deliver)
        self._child.end_input()
        self._child.start()


class _Child:
    """One running program. Each pipe has a thread, so that a full one never stops the others."""

    def __init__(self, words: list[str], timeout: float, any_has_answered: Event) -> None:
        try:
            self._group = ProcessGroup(words, os.environ | {"PYTHONUNBUFFERED": "1"})
        except OSError as error:
            raise AiaError.of(
                "Cannot start {}: {}. Check {--command}.", quotable(words[0]), error.strerror
            ) from None
        self._process = self._group.process
        self._timeout, self._last_heard = timeout, time.monotonic()
        self._waiting: dict[str, Deliver] = {}
        self._unsent: SimpleQueue[bytes] = SimpleQueue()
        self._lock, self._over = Lock(), Event()
        self._has_answered, self._any_has_answered, self._last_log_line = False, any_has_answered, ""
        self._stderr_reader = Thread(target=self._read_stderr, daemon=True)

    def start(self) -> None:
        """Starts the threads. Call it after `takes`, so that a text gets its failure if the program ends at once."""
        self._stderr_reader.start()
        for work in (self._write, self._read, self._watch):
            Thread(target=work, daemon=True).start()

    def takes(self, number: int, text: str, deliver: Deliver) -> bool:
        """Sends a text to the program. Returns False if the program has to be started again first."""
        with self._lock:
            if self._over.is_set():
                return False
            if not self._waiting:
                self._last_heard = time.monotonic()
            self._waiting[str(number)] = deliver
            columns = {"columns": text.columns} if isinstance(text, RowText) else {}
            self._unsent.put(json.dumps({"id": number, "text": text, **columns}).encode() + b"\n")
        return True

    def end_input(self) -> None:
        self._unsent.put(b"")

    def close(self) -> None:
        self._over.set()
        self.end_input()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_EXIT)
        finally:
            self._group.kill()

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as stdin:  # `_read` tells of a program that has ended
            for line in iter(self._unsent.get, b""):
                stdin.write(line)
                stdin.flush()

    def _read_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stderr:
            for line in filter(bytes.strip, stderr):
                self._last_log_line = line.decode(errors="replace")

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stdout:
            for line in filter(bytes.strip, stdout):
                self._take_answer(line)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_EXIT)
        self._stderr_reader.join(_SECONDS_TO_EXIT)
        code = self._process.returncode
        how = "closed stdout" if code is None else f"signal {-code}" if code < 0 else f"exit code {code}"
        # A command that has never answered most likely never got as far as a call. One that has just answered may
        # have ended for a reason of its own, so a text is blamed only for the end of a fresh one.
        charged = None if self._any_has_answered.is_set() else False
        failure = replace(ENDED, charged=charged, retries=ENDED.retries + self._has_answered)
        self._fail(failure, f"{how}; {self._last_log_line}".strip("; "))

    def _take_answer(self, line: bytes) -> None:
        try:
            answer = json.loads(line)
            number, cost = str(answer["id"]), answer.get("cost")
            if cost is not None and not 0 <= (cost := float(cost)) < math.inf:
                raise ValueError("no cost")
            with self._lock:
                deliver = self._waiting.pop(number)
                self._last_heard, self._has_answered = time.monotonic(), True
            self._any_has_answered.set()
        except (ValueError, KeyError, TypeError):
            self._fail(GARBLED, line.decode(errors="replace"))
        else:
            if "label" not in answer:
                deliver(int(number), Reply(line.decode(errors="replace"), GARBLED, cost))
            elif (label := answer["label"]) is None:
                deliver(int(number), Reply("", REFUSED, cost))
            else:
                deliver(int(number), Reply(as_words(label), cost=cost))

    def _fail(self, failure: Failure, words: str, for_the_oldest: Failure | None = None) -> None:
        """Kills the program, and gives every text that it has not answered the failure."""
        with self._lock:
            if self._over.is_set():
                return
            self._over.set()
            self._group.kill()
            for place, (number, deliver) in enumerate(self._waiting.items()):
                deliver(int(number), Reply(words, failure if place else for_the_oldest or failure))
            self._waiting.clear()

    def _watch(self) -> None:
        """Ends a silent program. The time runs from its last answer, since it may take its texts one by one."""
        while not self._over.wait(min(self._timeout / 20, 1)):
            with self._lock:
                is_silent = self._waiting and time.monotonic() - self._last_heard > self._timeout
            if is_silent:
                # The oldest text is the likely cause, so it is not waited for twice.
                self._fail(_HELD_UP, "", for_the_oldest=_STUCK)
