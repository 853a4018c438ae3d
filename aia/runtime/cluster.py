"""Runs work on a Dask cluster. Dask schedules it, and reruns the tasks of a lost worker."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from aia.core.errors import AiaError, UsageError
from aia.core.wording import option
from aia.runtime.extras import require
from aia.runtime.workers import in_order

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_SECONDS_TO_CONNECT = 4


@dataclass(frozen=True)
class Cluster:
    client: Any

    @property
    def workers(self) -> int:
        return max(1, len(self.client.nthreads()))

    def map(self, work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        # The work is sent once, however large its model. Unlike scattered data, Dask can compute it again.
        shared = self._submit(lambda: work)
        ahead = 2 * sum(self.client.nthreads().values())
        # The piece goes in a closure, because Dask searches arguments for tasks of its own.
        futures = in_order(lambda piece: self._submit(lambda sent: sent(piece), shared), pieces, ahead)
        yield from map(_result, futures)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the model's size
            return self.client.submit(function, *arguments, pure=False)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    if not address.strip():
        raise UsageError.of(
            "{--scheduler} is empty. Give an address such as tcp://HOST:8786, or leave it out."
        )
    distributed = require("distributed", "cluster", option("scheduler"))
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AiaError(
            f"Cannot reach a Dask scheduler at {address}. Check the address, which looks like tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError as error:
            raise AiaError(
                f"The scheduler at {address} has no workers. Start some: dask worker {address}"
            ) from error
        yield Cluster(client)


def _result(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker as error:
        raise AiaError("Several workers died on the same job. They may need more memory.") from error
    except CancelledError as error:
        raise AiaError("The connection to the scheduler was lost. Run again once it is back.") from error
    except ModuleNotFoundError as error:
        raise AiaError(
            f"A worker lacks {error.name}. Install the same aia and extras on every worker."
        ) from error
