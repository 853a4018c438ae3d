"""Sets up the process for a command: its imports, its standard streams and its signals.

The Python API does none of this, since it changes the whole process.
"""

import _thread
import errno
import gc
import io
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from aia.core.errors import AiaError
from aia.core.quoting import printable
from aia.runtime.outputs import STDERR, STDOUT, current_outputs, streams_into
from aia.runtime.signals import STOP_SIGNALS

_SECONDS_TO_REPEAT = 0.3
_LARGE_BLOCK = 30 << 20


def load_libraries() -> None:
    """Imports what every command needs, in the quickest way for a process that runs nothing else."""
    # Imported objects live to the end, so the garbage collector need not visit them, now or at exit.
    gc.disable()
    # Once it has freed a block this large, glibc reuses smaller ones, and does not fetch each from the kernel anew.
    bytes(_LARGE_BLOCK)
    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        import pyarrow as pa

        pa.array([])
        import aia.model.file  # noqa: F401
    finally:
        sys.meta_path.remove(finder)
        gc.freeze()
        gc.enable()


class _WithoutPandas:
    """An import finder that hides pandas, which Arrow imports for its first array and has no setting to do without.

    That import would add a quarter to a command's start-up. Once it has failed, Arrow tries again only where it needs
    pandas, as for `to_pandas`. None in `sys.modules` does not work: Arrow's compiled code takes it for the module.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def guard_streams() -> None:
    """Replaces the standard streams, so that a closed one neither stops the work nor hides a failure."""
    for descriptor, wrong_way in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_RDONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            # A closed descriptor would go to the next file that is opened, and a library's prints with it.
            os.set_inheritable(os.open(os.devnull, wrong_way), True)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedInput()))
    sys.stdout = _text(_OutputStream(STDOUT, "w", closefd=False), sys.stdout)
    sys.stderr = _text(_ErrorStream(STDERR, "w", closefd=False), sys.stderr)


def reader_left() -> bool:
    """Returns whether stdout was a pipe whose reader left before the end."""
    return _OutputStream.reader_left


class _ClosedInput(io.RawIOBase):
    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        raise AiaError(
            "Standard input is closed, so there is nothing to read. Pipe something in, or name a file."
        )


class _ErrorStream(io.FileIO):
    """Standard error, where a failed write is ignored."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return _write(self.fileno(), data)
        return len(data)


class _OutputStream(io.FileIO):
    """Standard output. If the command also writes files, a closed pipe here does not stop it."""

    reader_left = False
    _failed = False

    def write(self, data: Any) -> int:
        files = current_outputs().named
        if any(streams_into(file, STDOUT) for file in files):  # stdout is taken, as by -o /dev/stdout
            return _ErrorStream(STDERR, "w", closefd=False).write(data)
        try:
            # After a failure, Python would flush its buffer again at exit, and complain.
            return len(data) if self._failed else _write(STDOUT, data)
        except OSError as error:
            self._failed = True
            is_closed = error.errno == errno.EBADF
            if files and (
                error.errno == errno.EPIPE or (is_closed and not current_outputs().includes_stdout)
            ):
                return len(data)
            if error.errno == errno.EPIPE:
                _OutputStream.reader_left = True
                raise
            cause = "it is closed" if is_closed else error.strerror
            raise AiaError(f"Cannot write standard output: {cause}.") from error


def _write(descriptor: int, data: Any) -> int:
    """Writes to a descriptor, and waits even if another program has left it in non-blocking mode."""
    while True:
        try:
            return os.write(descriptor, data)
        except BlockingIOError:
            select.select([], [descriptor], [])


class _TerminalText(io.TextIOWrapper):
    """Text for a terminal, with control characters escaped, since results quote the user's files."""

    def write(self, text: str) -> int:
        return super().write(printable(text))


def _text(raw: io.FileIO, usual: Any) -> io.TextIOWrapper:
    kind = _TerminalText if raw.fileno() == STDOUT and raw.isatty() else io.TextIOWrapper
    encoding = getattr(usual, "encoding", "utf-8")
    return kind(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Turns Ctrl-C, SIGTERM and SIGHUP into an exception, so that unfinished files and the cache are removed.

    Compiled libraries sometimes swallow the exception, so it is raised again until the program is leaving.
    """
    repeating = threading.Event()

    def repeat(number: signal.Signals) -> None:
        repeating.set()
        _thread.interrupt_main(number)

    def unwind(number: int, frame: FrameType | None) -> None:
        repeated = repeating.is_set()
        repeating.clear()
        if repeated and _leaving(sys.exception()):
            return
        threading.excepthook = _report_unless_of_joblib
        timer = threading.Timer(_SECONDS_TO_REPEAT, repeat, [number])
        timer.daemon = True
        timer.start()
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    # A shell has its background jobs ignore Ctrl-C, and nohup has SIGHUP ignored.
    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    for number in heeded:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)


def _report_unless_of_joblib(failure: threading.ExceptHookArgs) -> None:
    """Reports a thread's exception, unless the thread is joblib's, whose queue an interrupt may have closed."""
    if not type(failure.thread).__module__.startswith("joblib."):
        threading.__excepthook__(failure)


def _leaving(error: BaseException | None) -> bool:
    """Returns whether an exception is an exit or an interrupt, or was raised while handling one."""
    return error is not None and (not isinstance(error, Exception) or _leaving(error.__context__))
