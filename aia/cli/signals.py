"""Ctrl-C, SIGTERM and SIGHUP leave by an exception, so that drafts and the cache are removed."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from aia.runtime.signals import STOP_SIGNALS

_SECONDS_TO_INSIST = 0.3


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Compiled libraries sometimes swallow the exception, so it is raised again until the program is leaving."""
    insisting = threading.Event()

    def insist(number: signal.Signals) -> None:
        insisting.set()
        _thread.interrupt_main(number)

    def unwind(number: int, frame: FrameType | None) -> None:
        repeated = insisting.is_set()
        insisting.clear()
        if repeated and _leaving(sys.exception()):
            return
        threading.excepthook = _report_unless_of_joblib
        timer = threading.Timer(_SECONDS_TO_INSIST, insist, [number])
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
    """The thread that feeds joblib's workers can trip over a queue that the unwinding has closed."""
    if not type(failure.thread).__module__.startswith("joblib."):
        threading.__excepthook__(failure)


def _leaving(error: BaseException | None) -> bool:
    return error is not None and (not isinstance(error, Exception) or _leaving(error.__context__))
