"""Copies of this process, for a stream of batches.

A copy starts at once, with the libraries and the model in place, and runs none of the user's script. Pieces and
results pass through files in memory, so that neither side waits for the other to read.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import cycle
from typing import Any, NoReturn, TypeVar

import pyarrow as pa
from threadpoolctl import threadpool_limits

from aia.runtime.signals import STOP_SIGNALS, signals_postponed
from aia.runtime.workers import end_with, worker_killed

Piece = TypeVar("Piece")
Result = TypeVar("Result")
# One to work on, and one to go on with.
_PIECES_EACH = 2
# Each takes five of the 1,024 files that a process may usually open. Reading could not feed more anyway.
_MOST_FORKS = 64
# They keep threads of their own, which a copy would wait for in vain.
_THREADED_LIBRARIES = ("torch", "tokenizers")


def can_fork() -> bool:
    """Only Linux's libraries survive it, and only if no other thread may hold a lock."""
    threaded = threading.active_count() > 1 or any(name in sys.modules for name in _THREADED_LIBRARIES)
    return sys.platform == "linux" and hasattr(os, "memfd_create") and not threaded


def map_in_forks(jobs: int, work: Callable[[Piece], Result], pieces: Iterator[Piece]) -> Iterator[Result]:
    """Results and errors come in the order that one job would give them. `work` need not be picklable."""
    jobs = min(jobs, _MOST_FORKS)
    forks: list[_Fork] = []
    waiting: deque[_Fork] = deque()
    failure = None
    with ExitStack() as cleanup:
        for turn in cycle(range(jobs)):
            try:
                piece = next(pieces)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if turn == len(forks):
                with signals_postponed():
                    forks.append(_Fork(work, cleanup))
            ready = [waiting.popleft().result()] if len(waiting) == _PIECES_EACH * jobs else []
            forks[turn].give(piece)
            waiting.append(forks[turn])
            yield from ready
        while waiting:
            yield waiting.popleft().result()
    if failure:
        raise failure


class _Fork:
    """A byte down a pipe says that the next of the files is the other side's."""

    def __init__(self, work: Callable[[Any], Any], cleanup: ExitStack) -> None:
        files = [os.memfd_create("aia") for _ in range(_PIECES_EACH)]
        self._to_fill, self._to_empty = cycle(files), cycle(files)
        (asked, self._ask), (self._told, tell) = os.pipe(), os.pipe()
        # With the reading end kept open here, asking a fork that has died is no broken pipe.
        for descriptor in (*files, asked, self._ask, self._told):
            cleanup.callback(os.close, descriptor)
        parent = os.getpid()
        try:
            # Python 3.12 warns of the libraries' idle threads.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                child = os.fork()
            if not child:
                self._serve(work, parent, asked, tell)
            cleanup.callback(_end, child)
        finally:
            os.close(tell)

    def give(self, piece: object) -> None:
        _store(piece, next(self._to_fill))
        os.write(self._ask, b".")

    def result(self) -> Any:
        if not os.read(self._told, 1):
            raise worker_killed()
        result, error = _fetch(next(self._to_empty))
        if error:
            raise error
        return result

    def _serve(self, work: Callable[[Any], Any], parent: int, asked: int, tell: int) -> NoReturn:
        try:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            gc.freeze()  # what the parent made is the parent's to clean up
            end_with(parent)
            # OpenMP, which LightGBM uses, would wait for ever for the threads that it had in the parent.
            threadpool_limits(1)
            while os.read(asked, 1):
                file = next(self._to_fill)
                try:
                    _store((work(_fetch(file)), None), file)
                except Exception as error:
                    _store((None, _portable(error)), file)
                os.write(tell, b".")
        finally:
            os._exit(1)


def _end(child: int) -> None:
    # Where the caller ignores SIGCHLD, a child that has ended is gone without being waited for.
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _portable(error: Exception) -> Exception:
    """The error as it can reach the parent, with the place where it arose."""
    where = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"In a worker process:\n{where}")
    return error


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A slice of an Arrow array would take the whole array with it."""
        if isinstance(value, pa.Array) and value.get_total_buffer_size() > 2 * value.nbytes:
            return pa.concat_arrays([value]).__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return NotImplemented


def _store(value: object, file: int) -> None:
    os.lseek(file, 0, os.SEEK_SET)
    with open(file, "wb", closefd=False) as stream:
        _Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)


def _fetch(file: int) -> Any:
    os.lseek(file, 0, os.SEEK_SET)
    with open(file, "rb", closefd=False) as stream:
        return pickle.load(stream)
