"""Records the outputs of a run, and tells streams from files."""

import os
import re
import stat
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from aia.core.wording import for_python, joined
from aia.runtime.progress import log

STDOUT, STDERR = 1, 2


@dataclass
class Outputs:
    # Those that passed `check_output`.
    named: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    # Whether `-` is one of them, so that what goes to stdout is more than a summary.
    includes_stdout: bool = False
    # Why the run has failed, though its outputs are whole.
    failure: str | None = None


_outputs: ContextVar[Outputs | None] = ContextVar("outputs", default=None)


@contextmanager
def recording_outputs() -> Iterator[Outputs]:
    token = _outputs.set(outputs := Outputs())
    try:
        yield outputs
    finally:
        _outputs.reset(token)


def current_outputs() -> Outputs:
    """Returns the record of this run. Outside `recording_outputs` it is a throwaway one."""
    return _outputs.get() or Outputs()


def fail_once_written(message: str) -> None:
    """Makes a command exit with 1 after writing its outputs. In the Python API it only issues a warning."""
    if (outputs := _outputs.get()) is None:
        warn_caller(message)
    else:
        outputs.failure = message


def warn_visibly(*lines: str) -> None:
    """Gives a warning that must be seen: in a command's log, and in the Python API as one Python warning."""
    if _outputs.get() is None:
        with warnings.catch_warnings():  # this makes Python forget that it has shown the same words before
            warn_caller(joined(" ", lines))
    else:
        for line in lines:
            log.warning(line)


def warn_caller(message: str) -> None:
    """Issues a Python warning at the caller's line. Unlike a notice, it shows without any set-up of logging."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("aia.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(for_python(message), stacklevel=level)


def descriptor_of(path: str | Path) -> int | None:
    """Returns the file descriptor that a path names, or None.

    >>> descriptor_of("/dev/stdout"), descriptor_of("/dev/fd/7"), descriptor_of("7")
    (1, 7, None)
    """
    name = Path(path).as_posix()
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": STDOUT, "/dev/stderr": STDERR}.get(name)


def is_stream(path: str | Path) -> bool:
    """Returns whether a path is a device, a pipe or an open descriptor, which cannot be replaced by a rename."""
    path = Path(path)
    return descriptor_of(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


def streams_into(path: str | Path, descriptor: int) -> bool:
    """Returns whether writing to `path` would reach the same file or pipe as `descriptor`."""
    with suppress(OSError):
        status = os.fstat(descriptor)
        return (
            is_stream(path)
            and not stat.S_ISCHR(status.st_mode)
            and os.path.samestat(Path(path).stat(), status)
        )
    return False
