"""The texts that wait for a call: those not asked yet, and the retries."""

import heapq
import time
from collections import Counter, deque

from aia.paid.callers.failures import RATE_LIMITED, Failure

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30.0


class Backlog:
    """Says which text is next. Retries that are due come first, and each waits twice as long as the one before."""

    def __init__(self) -> None:
        self.unasked: deque[int] = deque()
        # A heap of the retries: when each is due, and its text. Times are those of `time.monotonic`.
        self._retries: list[tuple[float, int]] = []
        # How often each text has been retried, by the cause.
        self._tries: Counter[tuple[int, str]] = Counter()
        # A rate limit holds up all calls.
        self.paused_until = 0.0

    @property
    def retries(self) -> int:
        return len(self._retries)

    @property
    def next_retry_time(self) -> float | None:
        return self._retries[0][0] if self._retries else None

    @property
    def retried(self) -> set[int]:
        """The texts that have been given a retry in this run."""
        return {number for number, _ in self._tries}

    def peek(self, may_be_new: bool) -> int | None:
        """Returns the text of a retry that is due, or else an unasked one if that is allowed."""
        if self._retries and self._retries[0][0] <= time.monotonic():
            return self._retries[0][1]
        return self.unasked[0] if self.unasked and may_be_new else None

    def take(self, number: int) -> None:
        """Removes the text that `peek` has returned."""
        if self._retries and self._retries[0][1] == number:
            heapq.heappop(self._retries)
        else:
            self.unasked.popleft()

    def may_retry(self, number: int, failure: Failure) -> bool:
        return self._tries[number, failure.why] < failure.retries

    def retry(self, number: int, failure: Failure, least_wait: float) -> None:
        backoff = min(_FIRST_WAIT * 2 ** self._tries[number, failure.why], _LONGEST_WAIT)
        self._tries[number, failure.why] += 1
        due = time.monotonic() + max(backoff, least_wait)
        heapq.heappush(self._retries, (due, number))
        if failure is RATE_LIMITED:
            self.paused_until = max(self.paused_until, due)

    def put_first(self, number: int) -> None:
        """Makes a text the very next one, as a retry that is due."""
        self.unasked = deque(other for other in self.unasked if other != number)
        self._retries = sorted([(0.0, number), *(own for own in self._retries if own[1] != number)])

    def clear(self) -> None:
        self.unasked, self._retries = deque(), []
