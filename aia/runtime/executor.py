"""Independent pieces of work, run here or in worker processes. Results come in order either way."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    jobs: int = 1

    @staticmethod
    def with_jobs(jobs: int | None) -> "Executor":
        """By default, one job for each core that this process may use."""
        if jobs is None:
            from joblib import cpu_count

            jobs = cpu_count()
        return Executor(jobs)

    def map(self, work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        if self.jobs == 1:
            return map(work, pieces)
        from joblib import Parallel, delayed, parallel_config

        # joblib's workers are fresh processes that need no `__main__` guard in the user's script.
        with parallel_config("loky", inner_max_num_threads=1):
            parallel = Parallel(self.jobs, return_as="generator", batch_size=1, max_nbytes=None)
        results: Iterator[Result] = parallel(delayed(work)(piece) for piece in pieces)
        return results


def serial_linear_algebra() -> AbstractContextManager[object]:
    """The matrices here are small. BLAS threads slow them down, and change the order of their sums."""
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which has to be loaded to be limited)
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, user_api="blas")
    return limits
