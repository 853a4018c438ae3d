"""Making calls: several at once, within the bill, with bounded retries, and each in the journal."""

import heapq
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import Empty, SimpleQueue

from aia.core.errors import AiaError
from aia.labelling.answers import NO_LABEL, Answer
from aia.labelling.callers.base import NOT_A_LABEL, RATE_LIMITED, Caller, Failure, Reply, quotable
from aia.labelling.journal import Journal
from aia.labelling.labels import Labels
from aia.labelling.prices import Prices
from aia.labelling.texts import Texts

# So many calls in a row without a label stop the run: at its start, and later.
FIRST_CALLS, _FAILURES_IN_A_ROW = 8, 30
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED_WAIT = 0.5, 30.0, 120.0
_SECONDS_AFTER_AN_INTERRUPT = 2.0
_ROUNDING = 1 + 1e-12


class Calls:
    def __init__(
        self,
        caller: Caller,
        texts: Texts,
        labels: Labels,
        journal: Journal,
        prices: Prices,
        concurrency: int,
        max_bill: float,
    ) -> None:
        self._caller, self._texts, self._labels = caller, texts, labels
        self._journal, self._prices = journal, prices
        self._concurrency, self.max_bill = concurrency, max_bill
        # Whether a call could not be made for lack of money.
        self.out_of_money = False
        self._replies: SimpleQueue[tuple[int, Reply]] = SimpleQueue()
        self._unasked: deque[int] = deque()
        # The most that each call under way can cost.
        self._under_way: dict[int, float] = {}
        # When each retry is due.
        self._retries: list[tuple[float, int]] = []
        self._failed_tries: Counter[tuple[int, Failure]] = Counter()
        self._paused_until = 0.0
        self._works = False
        self._failed_in_a_row: list[int] = []
        self._last_failure = ""
        self._reason_to_stop: str | None = None

    def make(self, numbers: Iterable[int], on_answer: Callable[[int], object]) -> None:
        """Returns once every text is answered or the money has run out, with no call under way."""
        self._unasked = deque(numbers)
        self._on_answer = on_answer
        try:
            while True:
                wake = self._start_calls()
                if not self._under_way and wake is None:
                    break
                with suppress(Empty):
                    seconds = None if wake is None else max(0.0, wake - time.monotonic())
                    self._receive(*self._replies.get(timeout=seconds))
                    while True:
                        self._receive(*self._replies.get_nowait())
        except (KeyboardInterrupt, SystemExit):
            self._collect(time.monotonic() + _SECONDS_AFTER_AN_INTERRUPT)
            raise
        finally:
            self._journal.sync()
        if self._failed_in_a_row and not self._journal.has_labels:
            self._stop_for_failures()
        if self._reason_to_stop is not None:
            self._forgive_failures()
            raise AiaError(self._reason_to_stop)

    def _start_calls(self) -> float | None:
        """As many as may be under way. Returns when to try again, if only time holds one back."""
        while self._reason_to_stop is None and (self._unasked or self._retries):
            if time.monotonic() < self._paused_until:
                return self._paused_until
            if not (call := self._next_call()):
                is_early = self._retries and self._retries[0][0] > time.monotonic()
                if is_early or self._under_way:
                    return self._retries[0][0] if is_early else None
                if not self._affords(self._retries[0][1] if self._retries else self._unasked[0]):
                    self.out_of_money, self._retries = True, []
                    return None
                continue
            self._caller.ask(call, lambda number, reply: self._replies.put((number, reply)))
            if not self._replies.empty():
                return time.monotonic()
        return None

    def _next_call(self) -> dict[int, str]:
        call: dict[int, str] = {}
        while len(call) < self._caller.texts_in_a_call:
            is_retry = bool(self._retries) and self._retries[0][0] <= time.monotonic()
            if not is_retry and not (
                self._unasked and len(self._under_way) + len(self._retries) < self._room
            ):
                break
            number = self._retries[0][1] if is_retry else self._unasked[0]
            if not self._affords(number):
                break
            if is_retry:
                heapq.heappop(self._retries)
            else:
                self._unasked.popleft()
            self._under_way[number] = self._prices.at_most(int(self._texts.sizes[number]))
            self._journal.asking(number, self._under_way[number])
            call[number] = self._texts[number]
        return call

    @property
    def _room(self) -> int:
        """The texts that may be under way. Few are, until the set-up is known to work."""
        room = self._concurrency * self._caller.texts_in_a_call
        return room if self._works else min(room, max(1, FIRST_CALLS - len(self._failed_in_a_row)))

    def _affords(self, number: int) -> bool:
        if self.max_bill == float("inf"):
            return True
        if not self._prices.is_known:  # only a first call can tell
            return not self._under_way and self.max_bill > 0
        answers = self._journal.answers
        committed = answers.bill + answers.unconfirmed + sum(self._under_way.values())
        return committed + self._prices.at_most(int(self._texts.sizes[number])) <= self.max_bill * _ROUNDING

    def _receive(self, number: int, reply: Reply) -> None:
        size, at_most = int(self._texts.sizes[number]), self._under_way.pop(number)
        label = None if reply.failure else self._labels.named_by(reply.words)
        if label is not None:
            self._journal.answered(number, Answer(label, self._prices.charge(reply, size)))
            self._works, self._failed_in_a_row = True, []
            self._on_answer(1)
            return
        failure, words = reply.failure or NOT_A_LABEL, quotable(reply.words)
        unconfirmed = failure.charged is None
        cost = at_most if unconfirmed else self._prices.charge(reply, size) if failure.charged else 0.0
        self._last_failure = f"{failure.why}{f' ({words})' if words else ''}. {failure.advice}"
        will_retry = self._failed_tries[number, failure] < failure.retries
        # A text that has failed in an earlier run says nothing about this one.
        is_news = not (self._journal.answers.delayed[number] and self._journal.has_labels)
        if will_retry:
            self._journal.retrying(number, cost)
            self._schedule_retry(number, failure, reply.wait)
        elif failure.stops:
            self._journal.retrying(number, cost)
            self._reason_to_stop = (
                self._reason_to_stop or self._last_failure[0].upper() + self._last_failure[1:]
            )
            return
        else:
            answer = Answer(NO_LABEL, cost, failure.why, words, not failure.settled, unconfirmed)
            self._journal.answered(number, answer)
            self._on_answer(1)
        if is_news and (unconfirmed or not will_retry):
            self._failed_in_a_row.append(number)
            limit = max(_FAILURES_IN_A_ROW, 2 * self._concurrency) if self._works else FIRST_CALLS
            if len(self._failed_in_a_row) >= limit:
                self._stop_for_failures()

    def _schedule_retry(self, number: int, failure: Failure, asked_wait: float | None) -> None:
        backoff = min(_FIRST_WAIT * 2 ** self._failed_tries[number, failure], _LONGEST_WAIT)
        self._failed_tries[number, failure] += 1
        if asked_wait is not None and asked_wait > _LONGEST_ASKED_WAIT:
            self._reason_to_stop = f"The server asks for a pause of {asked_wait:,.0f} seconds. Try later."
            return
        due = time.monotonic() + (backoff if asked_wait is None else asked_wait)
        heapq.heappush(self._retries, (due, number))
        if failure is RATE_LIMITED:
            self._paused_until = max(self._paused_until, due)

    def _stop_for_failures(self) -> None:
        count = len(self._failed_in_a_row)
        calls = "The call" if count == 1 else f"{count} calls in a row"
        self._reason_to_stop = self._reason_to_stop or f"{calls} gave no label: {self._last_failure}"

    def _forgive_failures(self) -> None:
        """The set-up was at fault, not these texts, so the next run asks for them again."""
        answers = self._journal.answers
        for number in self._failed_in_a_row:
            if answers.settled[number]:
                self._journal.answered(number, Answer(NO_LABEL, 0.0, answers.why[number], again=True))

    def _collect(self, deadline: float) -> None:
        """Answers that are about to arrive have been paid for."""
        with suppress(Empty):
            while self._under_way:
                self._receive(*self._replies.get(timeout=max(0.0, deadline - time.monotonic())))
