"""Reports on the library's work without printing: notices are logged, and progress goes to a callback."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import LiteralString, TypeVar

from aia.core.quoting import printable
from aia.core.wording import for_python, message


def _spell_both_ways(record: logging.LogRecord) -> bool:
    """A logging filter that names options as Python does, and keeps the shell's wording as `record.for_shell`.

    It also escapes control characters, so that text quoted from a file cannot steer a terminal or fake a notice.
    """
    texts = for_python(record.msg), record.msg
    record.msg, record.for_shell = (printable(text).replace("\n", "\\n") for text in texts)
    return True


log = logging.getLogger("aia")
log.addHandler(logging.NullHandler())
log.addFilter(_spell_both_ways)


def inform(template: LiteralString, /, *values: object, **options: object) -> None:
    """Logs a notice that names options or commands, from a template as `message` takes it."""
    log.info(message(template, *values, **options))


def warn(template: LiteralString, /, *values: object, **options: object) -> None:
    """Logs a warning that names options or commands, from a template as `message` takes it."""
    log.warning(message(template, *values, **options))


Step = TypeVar("Step")
Advance = Callable[[int], object]
Remark = Callable[[], str]
# Given a stage's name, its total if known, its unit, and what to show beside the count.
Watcher = Callable[[str, int | None, str, Remark | None], AbstractContextManager[Advance]]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Sends the progress of the stages in the block to `watcher`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def stage(
    name: str, total: int | None = None, unit: str = "rows", remark: Remark | None = None
) -> AbstractContextManager[Advance]:
    """Returns a context manager for one stage of progress. It yields a function to call with the units done."""
    watcher = _watcher.get()
    return watcher(name, total, unit, remark) if watcher else nullcontext(lambda done: None)


def with_progress(steps: Iterable[Step], name: str, unit: str, total: int | None = None) -> Iterator[Step]:
    """Yields the steps, and reports them as a stage. Steps that have no length need a `total`."""
    with stage(name, len(steps) if isinstance(steps, Sized) else total, unit) as advance:
        for step in steps:
            yield step
            advance(1)


@contextmanager
def quiet_logistic_regression() -> Iterator[None]:
    """Silences scikit-learn's warnings about logistic regression, on which a user cannot act.

    Fits are cut short on purpose. `C` is deprecated from 1.10 on, and setup.cfg excludes the versions
    that will lack it.
    """
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn.linear_model")
        yield
