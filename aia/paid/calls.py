"""Makes calls to a paid model: several at once, within the bill, with bounded retries, and each in the journal."""

import math
import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np

from aia.core.errors import AiaError
from aia.paid.answers import NO_LABEL, UNASKED, Charge, PaidAnswer
from aia.paid.backlog import Backlog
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
_LONGEST_ASKED_WAIT = 120.0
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


@dataclass
class _FailureStreak:
    """The texts that have got no label since the last call that worked.

    Whether a long streak is due to its texts or to the set-up is decided by a control: one call about a text drawn at
    random. The run stops only if that fails too.
    """

    texts: set[int] = field(default_factory=set)
    control: int | None = None
    last: Reply | None = None
    # Whether a call has worked before it, in this run.
    follows_a_success: bool = False

    def is_long(self, failure: Failure, concurrency: int) -> bool:
        if failure is RATE_LIMITED:  # it has been waited out for a minute already
            return True
        if not self.follows_a_success:
            return len(self.texts) >= (_FIRST_CRASHES if failure.spreads else FIRST_CALLS)
        return len(self.texts) >= (
            _CRASHES_IN_A_ROW if failure.spreads else max(_FAILURES_IN_A_ROW, 2 * concurrency)
        )


class _Stop(NamedTuple):
    """Why no more calls start. Those under way are still waited for."""

    reason: str
    # What a function raised.
    cause: BaseException | None = None


class Calls:
    """Schedules a run's calls. Each reserves the most that it can cost, and is settled when its reply comes."""

    def __init__(
        self, caller: Caller, texts: Texts, paid_model: PaidModel, journal: Journal, max_bill: float
    ) -> None:
        self._caller, self._texts, self._model, self._journal = caller, texts, paid_model, journal
        # Its reservations are the calls under way, by their texts' numbers.
        self._ledger = Ledger(max_bill)
        # Whether a call could not be made for lack of money.
        self.out_of_money = False
        self._replies: SimpleQueue[tuple[int, Reply]] = SimpleQueue()
        self._backlog, self._streak = Backlog(), _FailureStreak()
        # The texts that were under way at a crash. Each is asked again with no other beside it.
        self._suspects: set[int] = set()
        self._texts_in_a_call = caller.texts_in_a_call
        # The texts whose retries are used up. They enter the journal only if the run goes on without them.
        self._given_up: dict[int, PaidAnswer] = {}
        # Those of them that get one more try when a call works again, and those that have had it.
        self._awaiting_recovery: list[int] = []
        self._had_last_try: set[int] = set()
        self._stop: _Stop | None = None
        self._blames_the_set_up = False

    def make(self, numbers: Iterable[int], on_answer: Callable[[int], object]) -> None:
        """Asks about some texts, and returns once all are answered or the money has run out."""
        self._backlog.unasked.extend(numbers)
        self._on_answer = on_answer
        self._ledger.spent = self._journal.committed  # another model may have been paid since
        try:
            while (wake := self._start_calls()) is not None or self._ledger.reserved:
                self._receive_replies(wake)
        except (KeyboardInterrupt, SystemExit):
            # The calls under way have been paid for, so they are given a moment.
            deadline = time.monotonic() + _SECONDS_AFTER_AN_INTERRUPT
            while self._ledger.reserved and self._receive_replies(deadline):
                pass
            raise
        else:
            self._finish()
        finally:
            self._journal.sync()

    def _finish(self) -> None:
        if self._streak.texts and not (self._streak.follows_a_success or self._journal.has_labels):
            self._blame_the_set_up()
        if self._stop is not None:
            if self._blames_the_set_up:
                self._ask_again_next_run()
            raise AiaError(self._stop.reason) from self._stop.cause
        for number, answer in self._given_up.items():
            self._record(number, answer)
        self._given_up, self._awaiting_recovery, self._suspects, self._streak.control = {}, [], set(), None
        self._backlog.clear()

    def _start_calls(self) -> float | None:
        """Starts as many calls as the limits allow. Returns the monotonic time at which to try again, or None.

        None means that it can start nothing more, or must wait for a reply.
        """
        backlog = self._backlog
        while self._stop is None and (backlog.unasked or backlog.retries):
            if time.monotonic() < backlog.paused_until:
                return backlog.paused_until
            if call := self._next_call():
                self._caller.ask(call, lambda number, reply: self._replies.put((number, reply)))
                if not self._replies.empty():
                    return time.monotonic()
            elif (due := backlog.next_retry_time) is not None and due > time.monotonic():
                return due
            elif self._ledger.reserved:
                return None
            elif (number := backlog.peek(may_be_new=True)) is not None and not self._affords(number):
                self.out_of_money = True
                backlog.clear()
        return None

    def _next_call(self) -> dict[int, str]:
        """Takes the texts for one call from the backlog, and reserves their cost."""
        call: dict[int, str] = {}
        one_at_a_time, under_way = (
            bool(self._suspects) or self._streak.control is not None,
            self._ledger.reserved,
        )
        while len(call) < self._texts_in_a_call and not (one_at_a_time and under_way):
            has_room = len(under_way) + self._backlog.retries < self._capacity
            number = self._backlog.peek(may_be_new=has_room and not one_at_a_time)
            if number is None or not self._affords(number):
                break
            self._backlog.take(number)
            if_lost = self._model.prices.unanswered(int(self._texts.sizes[number]))
            self._ledger.reserve(number, if_lost.most)
            self._journal.record_call(number, if_lost)
            call[number] = self._texts[number]
        return call

    @property
    def _capacity(self) -> int:
        """How many texts may be under way. It is only a few until the set-up is known to work."""
        most, streak = self._model.concurrency * self._texts_in_a_call, self._streak
        return most if streak.follows_a_success else min(most, max(1, FIRST_CALLS - len(streak.texts)))

    def _affords(self, number: int) -> bool:
        ledger, prices = self._ledger, self._model.prices
        if ledger.limit == math.inf:
            return True
        if ledger.reserved and not prices.is_tried:  # its stated cost may be above the prices
            return False
        return ledger.covers(prices.at_most(int(self._texts.sizes[number])))

    def _receive_replies(self, until: float | None) -> bool:
        """Waits for a reply until some monotonic time, and takes all that have come. Returns whether any has."""
        try:
            first = self._replies.get(timeout=None if until is None else max(0.0, until - time.monotonic()))
        except Empty:
            return False
        self._receive(*first)
        while not self._replies.empty():
            self._receive(*self._replies.get())
        return True

    def _receive(self, number: int, reply: Reply) -> None:
        charge = self._model.prices.charge(reply, int(self._texts.sizes[number]))
        self._ledger.settle(number, charge.most)
        answer, reply = outcome(reply, charge, self._model.labels)
        self._suspects.discard(number)
        self._given_up.pop(number, None)
        # A run can do without the cheap model's labels, so any reply about the text shows that this model works.
        if reply.failure is None or (self._model.setup.is_cheap and reply.failure.is_of_the_text):
            self._record(number, answer)
            self._streak = _FailureStreak(follows_a_success=True)
            self._backlog.unasked.extend(self._awaiting_recovery)
            self._awaiting_recovery = []
        else:
            self._receive_failure(number, reply, reply.failure, answer)

    def _record(self, number: int, answer: PaidAnswer) -> None:
        self._journal.record_answer(number, answer)
        self._on_answer(1)

    def _receive_failure(self, number: int, reply: Reply, failure: Failure, answer: PaidAnswer) -> None:
        streak, is_control = self._streak, number == self._streak.control
        # A text that has failed in an earlier run says nothing about this one.
        is_news = not (self._journal.answers.delayed[number] and self._journal.has_labels)
        will_retry = self._backlog.may_retry(number, failure) and not is_control
        if failure.is_of_the_text:
            self._record(number, answer)
        else:
            self._journal.record_retry(number, answer.charge)
            if will_retry:
                self._retry(number, failure, reply.wait or 0)
            elif failure.meaning is Meaning.SETUP:
                self._stop = self._stop or _Stop("The call failed: " + explained(reply), reply.error)
            else:
                self._give_up(number, failure, answer)
        streak.last = reply
        if is_control or (is_news and (not will_retry or failure is TIMED_OUT)):
            streak.texts.add(number)
            is_long = streak.is_long(failure, self._model.concurrency)
            # A job's first texts are random, and need no control.
            if is_control or (is_long and len(streak.texts) >= FIRST_CALLS and not self._journal.has_labels):
                self._blame_the_set_up()
            elif is_long and streak.control is None:
                self._draw_control()

    def _retry(self, number: int, failure: Failure, asked_wait: float) -> None:
        if asked_wait > _LONGEST_ASKED_WAIT:
            self._stop = self._stop or _Stop(
                f"The server asks for a pause of {asked_wait:,.0f} seconds. Try later."
            )
            return
        self._backlog.retry(number, failure, asked_wait)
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

    def _draw_control(self) -> None:
        """Makes a random text that has not failed the next one. A suspect may be blameless, so it can be drawn."""
        is_fresh = self._journal.answers.labels == UNASKED
        failed = self._backlog.retried - self._suspects
        is_fresh[np.array([*self._ledger.reserved, *self._given_up, *failed], int)] = False
        if is_fresh.any():
            # With no seed, so that a control which happens to be a bad text does not stop every run.
            self._streak.control = int(random.choice(np.flatnonzero(is_fresh)))
            self._backlog.put_first(self._streak.control)

    def _blame_the_set_up(self) -> None:
        count, last = len(self._streak.texts), self._streak.last
        assert last is not None
        calls = "The call" if count == 1 else f"{count} calls in a row"
        self._stop = self._stop or _Stop(f"{calls} gave no label: " + explained(last), last.error)
        self._blames_the_set_up = True

    def _ask_again_next_run(self) -> None:
        """Has a later run ask again about the texts that failed last, since the set-up was at fault."""
        answers = self._journal.answers
        for number in self._streak.texts:
            if answers.settled[number]:
                unsettled = PaidAnswer(NO_LABEL, Charge(), answers.why[number], again=True)
                self._journal.record_answer(number, unsettled)
