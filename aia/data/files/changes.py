"""A file that is cut short or rewritten while it is read would pass for a shorter or another one."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aia.core.errors import AiaError

_STDIN = 0


@contextmanager
def unchanged(files: Sequence[Path], with_stdin: bool = False) -> Iterator[None]:
    """Fails if one of the files changes during the block. That also explains any other error in it."""
    watched: list[Path | int] = [*files, *[_STDIN] * with_stdin]
    before = {file: state for file in watched if (state := _state(file))}

    def check() -> None:
        for file, state in before.items():
            if _state(file) != state:
                name = "The file on standard input" if file == _STDIN else file
                raise AiaError(f"{name} changed while it was read. Run again once nothing writes to it.")

    try:
        yield
    except Exception:
        check()
        raise
    check()


def _state(file: Path | int) -> tuple[int, ...] | None:
    """None for a pipe, and for an empty file, such as one that the shell has just made for the results."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
