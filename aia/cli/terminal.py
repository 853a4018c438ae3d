"""Notices and progress bars on stderr."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import click

from aia.core.units import singular
from aia.runtime.progress import Advance, Remark, log, watching

_SECONDS_BETWEEN_LINES = 10


class Notices(logging.Handler):
    """Prints log records at once, or with `hold` keeps them until the command has printed its result."""

    def __init__(self, hold: bool) -> None:
        super().__init__()
        self._hold = hold
        self._held: list[logging.LogRecord] = []

    @property
    def held(self) -> list[str]:
        return list(map(self.format, self._held))

    def drop_last_minor(self) -> bool:
        """Drops the last held notice that is not a warning, and returns whether there was one."""
        minor = [record for record in self._held if record.levelno < logging.WARNING]
        if minor:
            self._held.remove(minor[-1])
        return bool(minor)

    def format(self, record: logging.LogRecord) -> str:
        return "Warning: " * (record.levelno >= logging.WARNING) + str(vars(record)["for_shell"])

    def emit(self, record: logging.LogRecord) -> None:
        self._held.append(record)
        if not self._hold:
            self.show()

    def show(self) -> None:
        write: Callable[..., None] = print
        if sys.stderr.isatty():  # where there may be a bar to step around
            from tqdm import tqdm

            write = tqdm.write
        while self._held:
            write(self.format(self._held.pop(0)), file=sys.stderr)


@contextmanager
def _bar(name: str, total: int | None, unit: str, remark: Remark | None) -> Iterator[Advance]:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would keep the work from being shared among forks
    with tqdm(
        desc=name, total=total, unit=f" {unit}", unit_scale=unit == "rows", leave=False, delay=0.2, miniters=1
    ) as bar:

        def advance(more: int) -> None:
            if remark:
                bar.set_postfix_str(remark(), refresh=False)
            bar.update(more)

        yield advance


@contextmanager
def _lines(name: str, total: int | None, unit: str, remark: Remark | None) -> Iterator[Advance]:
    """Shows progress as a line now and then, for a stderr that is not a terminal."""
    done, began = 0, time.monotonic()
    last_line = began

    def advance(more: int) -> None:
        nonlocal done, last_line
        done += more
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            count = f"{done:,}{f' of {total:,}' if total else ''} {singular(unit) if (total or done) == 1 else unit}"
            if total and 0 < done < total and not remark:
                count += f", {timedelta(seconds=round((last_line - began) * (total / done - 1)))} left"
            click.echo(f"{name}: {count}{f', {remark()}' if remark else ''}", err=True)

    yield advance


@contextmanager
def reporting(quiet: bool, hold: bool = False) -> Iterator[Notices]:
    """Shows the library's notices and progress on stderr while the block runs."""
    handler = Notices(hold)
    handler.setLevel(logging.WARNING if quiet else logging.INFO)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with watching(None if quiet else _bar if sys.stderr.isatty() else _lines):
            yield handler
    finally:
        log.removeHandler(handler)
        if handler.held:  # else there is no need to import tqdm
            handler.show()


def echo_json(value: Any, err: bool = False) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False), err=err)
