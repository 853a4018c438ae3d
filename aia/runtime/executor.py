"""Independent pieces of work, run here, in worker processes or on a cluster. Results come in order."""

import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from aia.runtime.cluster import Cluster, connect
from aia.runtime.workers import map_in_workers

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_SWITCH_SECONDS = 0.0002
_PIECES_AHEAD = 3
SECONDS_ALONE = 0.05


@dataclass
class Executor:
    jobs: int = 1
    cluster: Cluster | None = None

    @staticmethod
    def with_jobs(jobs: int | None) -> "Executor":
        """By default, one job for each core that this process may use."""
        if jobs:
            return Executor(jobs)
        from joblib import cpu_count

        return Executor(cpu_count())

    def map(self, work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        """For long pieces, which are worth sending to another process."""
        if self.cluster:
            return self.cluster.map(work, pieces)
        if self.jobs == 1:
            return map(work, pieces)
        return map_in_workers(self.jobs, work, pieces)

    def overlap(self, work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        """For a stream of batches, in threads: NumPy and Arrow release the GIL, and nothing is copied."""
        if self.jobs == 1:
            yield from map(work, pieces)
            return
        running: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(self.jobs) as threads:
            for piece in pieces:
                running.append(threads.submit(work, piece))
                if len(running) > self.jobs:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()

    def spread(self, work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        """For a stream of batches whose work changes nothing outside its result: in forks, or else in threads.

        The first are done here, which is all that small data needs, and loads what the work imports.
        """
        pieces, began = iter(pieces), time.perf_counter()
        for piece in pieces:
            yield work(piece)
            if self.jobs > 1 and time.perf_counter() - began >= SECONDS_ALONE:
                break
        else:
            return
        from aia.runtime.forks import can_fork, map_in_forks

        yield from map_in_forks(self.jobs, work, pieces) if can_fork() else self.overlap(work, pieces)

    def ahead(self, pieces: Iterator[Piece]) -> Generator[Piece, None, None]:
        """Makes the next pieces in a thread, while the caller runs VW on this one."""
        if self.jobs == 1:
            yield from pieces
            return
        usual = sys.getswitchinterval()
        # VW never lets go of the GIL, so the thread would wait a whole interval after each call of NumPy.
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            with ThreadPoolExecutor(1) as thread:
                coming = deque(thread.submit(next, pieces, None) for _ in range(_PIECES_AHEAD))
                while (piece := coming.popleft().result()) is not None:
                    coming.append(thread.submit(next, pieces, None))
                    yield piece
        finally:
            sys.setswitchinterval(usual)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker does its own piece itself."""
        return Executor, ()


@contextmanager
def executing(jobs: int | None, scheduler: str | None = None) -> Iterator[Executor]:
    with connect(scheduler) if scheduler is not None else nullcontext() as cluster:
        yield replace(Executor.with_jobs(jobs), cluster=cluster)


def serial_linear_algebra() -> AbstractContextManager[object]:
    """The matrices here are small. BLAS threads slow them down, and change the order of their sums."""
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which has to be loaded to be limited)
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, user_api="blas")
    return limits
