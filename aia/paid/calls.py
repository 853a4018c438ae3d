"""Makes calls to a paid model: several at once, within the bill, with bounded retries, and each in the journal."""

import heapq
import math
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

import numpy as np

from aia.core.errors import AiaError
from aia.paid.answers import NO_LABEL, UNASKED, Charge, PaidAnswer
from aia.paid.callers import Caller, Reply, quotable
from aia.paid.callers.failures import NOT_A_LABEL, NOT_A_LIST, RATE_LIMITED, TIMED_OUT, Failure, Meaning
from aia.paid.journal import Journal
from aia.paid.ledger import Ledger
from aia.paid.paid_model import PaidModel
from aia.paid.question import LabelSet
from aia.paid.texts import Texts

# So many texts in a row without a label put the set-up in doubt: at a run's start, and later.
FIRST_CALLS, _FAILURES_IN_A_ROW = 8, 30
# The same for failures that each take a command's start, or its whole time-out.
_FIRST_CRASHES, _CRASHES_IN_A_ROW = 3, 8
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED_WAIT = 0.5, 30.0, 120.0
_SECONDS_AFTER_AN_INTERRUPT = 2.0


def outcome(reply: Reply, charge: Charge, labels: LabelSet) -> tuple[PaidAnswer, Reply]:
    """Returns the answer to record for a reply, and the reply, which has a failure if it gives no answer."""
    if reply.failure is None and (label := labels.named_by(reply.words)) is not None:
        return PaidAnswer(label, charge), reply
    failure = reply.failure or (NOT_A_LIST if labels.is_multi else NOT_A_LABEL)
    answer = PaidAnswer(NO_LABEL, charge, failure.why, quotable(reply.words), not failure.settled)
    return answer, replace(reply, failure=failure)


def explained(reply: Reply) -> str:
    """Words a failed reply for a message: its cause, what the server or the model said, and the advice."""
    assert reply.failure is not None
    words = quotable(reply.words)
    return reply.failure.why + (f" ({words}). " if words else ". ") + reply.failure.advice


class Calls:
    """Schedules a run's calls. Each reserves the most that it can cost, and is settled when its reply comes.

    Whether many failures in a row are due to their texts or to the set-up is decided by a control: one call about a
    text drawn at random. The run stops only if that fails too.
    """

    def __init__(
        self, caller: Caller, texts: Texts, paid_model: PaidModel, journal: Journal, max_bill: float
    ) -> None:
        self._caller, self._texts, self._journal = caller, texts, journal
        self._labels, self._prices = paid_model.labels, paid_model.prices
        self._concurrency, self._needs_labels = paid_model.concurrency, not paid_model.setup.is_cheap
        # Its reservations are the calls under way, by their texts' numbers.
        self._ledger = Ledger(max_bill)
        # Whether a call could not be made for lack of money.
        self.out_of_money = False
        self._replies: SimpleQueue[tuple[int, Reply]] = SimpleQueue()
        self._unasked: deque[int] = deque()
        # A heap of the retries: when each is due, and its text.
        self._retries: list[tuple[float, int]] = []
        self._failed_tries: Counter[tuple[int, str]] = Counter()
        self._paused_until = 0.0
        # Whether any call has given a label, which shows that the set-up works.
        self._works = False
        self._failed_in_a_row: set[int] = set()
        self._control: int | None = None
        # The texts that were under way at a crash. Each is asked again with no other beside it.
        self._suspects: set[int] = set()
        self._texts_in_a_call = caller.texts_in_a_call
        # The texts whose retries are used up. They enter the journal only if the run goes on without them.
        self._given_up: dict[int, PaidAnswer] = {}
        # Those of them that get one more try when a call works again, and those that have had it.
        self._awaiting_recovery: list[int] = []
        self._had_last_try: set[int] = set()
        self._last_failure = Reply("")
        self._reason_to_stop: str | None = None
        self._cause: BaseException | None = None
        self._blames_the_set_up = False

    def make(self, numbers: Iterable[int], on_answer: Callable[[int], object]) -> None:
        """Asks about some texts, and returns once all are answered or the money has run out."""
        self._unasked = deque(numbers)
        self._on_answer = on_answer
        self._ledger.spent = self._journal.committed  # another model may have been paid since
        try:
            while True:
                wake = self._start_calls()
                if not self._ledger.reserved and wake is None:
                    break
                with suppress(Empty):
                    seconds = None if wake is None else max(0.0, wake - time.monotonic())
                    self._receive(*self._replies.get(timeout=seconds))
                    while True:
                        self._receive(*self._replies.get_nowait())
        except (KeyboardInterrupt, SystemExit):
            self._collect(time.monotonic() + _SECONDS_AFTER_AN_INTERRUPT)
            raise
        else:
            self._finish()
        finally:
            self._journal.sync()

    def _finish(self) -> None:
        if self._failed_in_a_row and not (self._works or self._journal.has_labels):
            self._stop_for_failures()
        if self._reason_to_stop is not None:
            if self._blames_the_set_up:
                self._ask_again_next_run()
            raise AiaError(self._reason_to_stop) from self._cause
        for number, answer in self._given_up.items():
            self._journal.record_answer(number, answer)
            self._on_answer(1)
        self._given_up, self._awaiting_recovery, self._suspects, self._control = {}, [], set(), None

    def _start_calls(self) -> float | None:
        """Starts as many calls as the limits allow. Returns the monotonic time at which to try again, or None.

        None means that it can start nothing more, or must wait for a reply.
        """
        while self._reason_to_stop is None and (self._unasked or self._retries):
            if time.monotonic() < self._paused_until:
                return self._paused_until
            if not (call := self._next_call()):
                is_early = self._retries and self._retries[0][0] > time.monotonic()
                if is_early or self._ledger.reserved:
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
        """Takes the texts for one call, due retries first, and reserves their cost."""
        call: dict[int, str] = {}
        one_at_a_time = bool(self._suspects) or self._control is not None
        while len(call) < self._texts_in_a_call and not (one_at_a_time and self._ledger.reserved):
            is_retry = bool(self._retries) and self._retries[0][0] <= time.monotonic()
            has_room = len(self._ledger.reserved) + len(self._retries) < self._capacity
            if not is_retry and not (self._unasked and has_room and not one_at_a_time):
                break
            number = self._retries[0][1] if is_retry else self._unasked[0]
            if not self._affords(number):
                break
            if is_retry:
                heapq.heappop(self._retries)
            else:
                self._unasked.popleft()
            if_lost = self._prices.unanswered(int(self._texts.sizes[number]))
            self._ledger.reserve(number, if_lost.most)
            self._journal.record_call(number, if_lost)
            call[number] = self._texts[number]
        return call

    @property
    def _capacity(self) -> int:
        """How many texts may be under way. It is only a few until the set-up is known to work."""
        most = self._concurrency * self._texts_in_a_call
        return most if self._works else min(most, max(1, FIRST_CALLS - len(self._failed_in_a_row)))

    def _affords(self, number: int) -> bool:
        ledger = self._ledger
        if ledger.limit == math.inf:
            return True
        if ledger.reserved and not self._prices.is_tried:  # its stated cost may be above the prices
            return False
        return ledger.covers(self._prices.at_most(int(self._texts.sizes[number])))

    def _receive(self, number: int, reply: Reply) -> None:
        charge = self._prices.charge(reply, int(self._texts.sizes[number]))
        self._ledger.settle(number, charge.most)
        answer, reply = outcome(reply, charge, self._labels)
        self._suspects.discard(number)
        self._given_up.pop(number, None)
        # A run can do without the cheap model's labels, so any reply about the text shows that this model works.
        if reply.failure is not None and (self._needs_labels or not reply.failure.is_of_the_text):
            self._receive_failure(number, reply, reply.failure, answer)
            return
        self._journal.record_answer(number, answer)
        self._works, self._failed_in_a_row, self._control = True, set(), None
        self._unasked.extend(self._awaiting_recovery)
        self._awaiting_recovery = []
        self._on_answer(1)

    def _receive_failure(self, number: int, reply: Reply, failure: Failure, answer: PaidAnswer) -> None:
        self._last_failure = reply
        # A text that has failed in an earlier run says nothing about this one.
        is_news = not (self._journal.answers.delayed[number] and self._journal.has_labels)
        will_retry = self._failed_tries[number, failure.why] < failure.retries and number != self._control
        if failure.is_of_the_text:
            self._journal.record_answer(number, answer)
            self._on_answer(1)
        else:
            self._journal.record_retry(number, answer.charge)
            if will_retry:
                self._schedule_retry(number, failure, reply.wait)
            elif failure.meaning is Meaning.SETUP:
                self._stop("The call failed: " + explained(reply), reply.error)
            else:
                self._give_up(number, failure, answer)
        if number == self._control:
            self._failed_in_a_row.add(number)
            self._stop_for_failures()
        elif is_news and (not will_retry or failure is TIMED_OUT):
            self._failed_in_a_row.add(number)
            if len(self._failed_in_a_row) >= self._most_in_a_row(failure):
                self._doubt_the_set_up()

    def _schedule_retry(self, number: int, failure: Failure, asked_wait: float | None) -> None:
        backoff = min(_FIRST_WAIT * 2 ** self._failed_tries[number, failure.why], _LONGEST_WAIT)
        self._failed_tries[number, failure.why] += 1
        if asked_wait is not None and asked_wait > _LONGEST_ASKED_WAIT:
            self._stop(f"The server asks for a pause of {asked_wait:,.0f} seconds. Try later.")
            return
        due = time.monotonic() + max(backoff, asked_wait or 0)
        heapq.heappush(self._retries, (due, number))
        if failure is RATE_LIMITED:
            self._paused_until = max(self._paused_until, due)
        if failure.spreads:
            if not self._suspects:  # smaller calls lose less at the next crash
                self._texts_in_a_call = max(1, self._texts_in_a_call // 2)
            self._suspects.add(number)

    def _give_up(self, number: int, failure: Failure, answer: PaidAnswer) -> None:
        self._given_up[number] = replace(answer, charge=Charge())
        is_quick = failure.meaning is Meaning.LATER and failure.why not in (TIMED_OUT.why, RATE_LIMITED.why)
        if is_quick and number not in self._had_last_try:
            self._had_last_try.add(number)
            self._awaiting_recovery.append(number)

    def _most_in_a_row(self, failure: Failure) -> int:
        if failure is RATE_LIMITED:  # it has been waited out for a minute already
            return 1
        if failure.spreads:
            return _CRASHES_IN_A_ROW if self._works else _FIRST_CRASHES
        return max(_FAILURES_IN_A_ROW, 2 * self._concurrency) if self._works else FIRST_CALLS

    def _doubt_the_set_up(self) -> None:
        """Schedules a control: a random text that has not failed. A job's first texts are random, and need none."""
        if not self._journal.has_labels and len(self._failed_in_a_row) >= FIRST_CALLS:
            self._stop_for_failures()
        elif self._control is None:
            is_fresh = self._journal.answers.labels == UNASKED
            failed = {
                number for number, _ in self._failed_tries
            } - self._suspects  # a suspect may be blameless
            is_fresh[np.array([*self._ledger.reserved, *self._given_up, *failed], int)] = False
            if is_fresh.any():
                # With no seed, so that a control which happens to be a bad text does not stop every run.
                self._control = number = int(random.choice(np.flatnonzero(is_fresh)))
                self._unasked = deque(other for other in self._unasked if other != number)
                self._retries = sorted([(0.0, number), *(own for own in self._retries if own[1] != number)])

    def _stop(self, reason: str, cause: BaseException | None = None) -> None:
        """Lets no more calls start. Those under way are still waited for."""
        if self._reason_to_stop is None:
            self._reason_to_stop, self._cause = reason, cause

    def _stop_for_failures(self) -> None:
        count = len(self._failed_in_a_row)
        calls = "The call" if count == 1 else f"{count} calls in a row"
        self._blames_the_set_up = True
        self._stop(f"{calls} gave no label: " + explained(self._last_failure), self._last_failure.error)

    def _ask_again_next_run(self) -> None:
        """Has a later run ask again about the texts that failed last, since the set-up was at fault."""
        answers = self._journal.answers
        for number in self._failed_in_a_row:
            if answers.settled[number]:
                unsettled = PaidAnswer(NO_LABEL, Charge(), answers.why[number], again=True)
                self._journal.record_answer(number, unsettled)

    def _collect(self, deadline: float) -> None:
        """Waits a little for the calls under way, since they have been paid for."""
        with suppress(Empty):
            while self._ledger.reserved:
                self._receive(*self._replies.get(timeout=max(0.0, deadline - time.monotonic())))
