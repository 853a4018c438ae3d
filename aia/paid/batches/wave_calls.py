"""Makes a run's calls in waves: within the bill, each in the journal, and none twice."""

from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import Protocol

import numpy as np

from aia.core.errors import AiaError
from aia.core.units import counted
from aia.paid.answers import NO_LABEL, UNASKED, Charge
from aia.paid.batches.log import BatchLog, Wave
from aia.paid.callers import Caller, Reply, quotable
from aia.paid.callers.failures import Meaning, failure_named
from aia.paid.calls import FIRST_CALLS, explained, outcome
from aia.paid.journal import Journal
from aia.paid.ledger import Ledger
from aia.paid.paid_model import PaidModel
from aia.paid.texts import Texts, digest
from aia.runtime.progress import log

MOST_WAVES = 6
# A run that has used up its waves without keeping its promise gets these when it is started again.
_FURTHER_WAVES = 2


class Courier(Protocol):
    """Hands in a wave's texts, and brings back their replies."""

    @property
    def has_adapted(self) -> bool:
        """Whether the last replies have changed the request, so that sending it again may help."""

    def pick_up(self) -> None:
        """Finds out what became of the batches that a stopped run was sending."""

    def send(self, if_lost: dict[int, Charge]) -> None:
        """Hands in some texts, given by their numbers with the charge for each if no reply comes."""

    def replies(self) -> Iterator[tuple[int, Reply]]:
        """Waits for all that is under way. Each reply must be in the journal before the next is taken."""


class DirectCourier:
    """Gives a command or a function a whole wave in one call."""

    has_adapted = False

    def __init__(self, caller: Caller, texts: Texts, journal: Journal) -> None:
        self._caller, self._texts, self._journal = caller, texts, journal
        self._replies: SimpleQueue[tuple[int, Reply]] = SimpleQueue()
        self._waiting = 0

    def pick_up(self) -> None:
        """Does nothing, since calls to a command or a function do not outlive their run."""

    def send(self, if_lost: dict[int, Charge]) -> None:
        for number, charge in if_lost.items():
            self._journal.record_call(number, charge)
        self._waiting = len(if_lost)
        self._caller.ask({own: self._texts[own] for own in if_lost}, lambda *own: self._replies.put(own))

    def replies(self) -> Iterator[tuple[int, Reply]]:
        while self._waiting:
            self._waiting -= 1
            yield self._replies.get()


class WaveCalls:
    """Sends the waves, and replays from the journal those that are over. A failed call is left to a later wave."""

    def __init__(
        self,
        courier: Courier,
        batches: BatchLog,
        texts: Texts,
        paid_model: PaidModel,
        journal: Journal,
        max_bill: float,
    ) -> None:
        self._courier, self._log, self._texts, self._journal = courier, batches, texts, journal
        self._labels, self._prices, self._max_bill = paid_model.labels, paid_model.prices, max_bill
        self._answers = journal.answers
        # The waves so far, whether --max-bill has cut the last one short, and whether all of its calls failed.
        self.count = 0
        self.out_of_money = self._was_lost = False
        self._last_failure = Reply("")

    @property
    def left(self) -> int:
        most = MOST_WAVES
        while most <= self.count and most in self._log.endings:
            most += _FURTHER_WAVES
        return most - self.count

    def begin(self, on_answer: Callable[[int], object]) -> None:
        """Picks up what a stopped run has left. After one that ended short, it asks again where that may help."""
        self._courier.pick_up()
        if self._log.has_ended and not self._journal.is_certified:
            delayed = {number for wave in self._log.waves for number in wave.delayed}
            if again := [number for number in sorted(delayed) if not self._answers.settled[number]]:
                self.make(again, on_answer, "Asking again")
                self._log.note_event("retried")

    def end_short(self) -> None:
        """Notes that the run has ended without its promise, so that the next start goes on."""
        if self._log.waves and not self._log.has_ended:
            self._log.note_event("ended")

    def ask(self, numbers: list[int], on_answer: Callable[[int], object]) -> Wave:
        """Runs or replays the next wave."""
        self.count += 1
        asked = digest(np.array(sorted(numbers), "<i8").tobytes())
        if (wave := self._recorded(numbers, asked)) is None:
            self.make(numbers, on_answer, f"Wave {self.count} of at most {self.count + self.left}")
            unsettled = [number for number in numbers if not self._answers.settled[number]]
            delayed = list(filter(self._is_unanswerable, unsettled))
            wave = Wave(asked, sorted({*unsettled} - {*delayed}), delayed, self.out_of_money)
            self._log.note_wave(self.count, wave)
        else:
            on_answer(len(numbers) - len(wave.failed))
        self.out_of_money = wave.is_capped
        return wave

    def make(self, numbers: Iterable[int], on_answer: Callable[[int], object], name: str = "Asking") -> None:
        """Sends the texts that have no answer and are not under way, and waits for every reply."""
        under_way = [number for batch in self._log.under_way for number in batch.numbers]
        sent = {*under_way, *(own for batch in self._log.current if batch.id for own in batch.numbers)}
        wanted = [number for number in numbers if not (self._answers.settled[number] or number in sent)]
        if_lost = self._affordable(wanted, under_way)
        self.out_of_money = len(if_lost) < len(wanted)
        is_fresh = self._answers.labels == UNASKED
        if if_lost or under_way:
            picked_up = f", of which an earlier run has sent {len(under_way):,}" if under_way else ""
            log.info(f"{name}: {counted(len(if_lost) + len(under_way), 'text')}{picked_up}.")
        try:
            if if_lost:
                self._courier.send(if_lost)
            failed, reason_to_stop = [], None
            for number, reply in self._courier.replies():
                if not self._answers.settled[number] and self._receive(number, reply):
                    failed.append(number)
                    if reply.failure and reply.failure.meaning is Meaning.SETUP:
                        reason_to_stop = reply
                else:
                    on_answer(1)
        finally:
            self._journal.sync()
        is_lost = bool(failed) and len(failed) == len(if_lost) + len(under_way)
        # A few texts that have failed before say nothing about the set-up.
        is_lost &= is_fresh[failed].sum() >= FIRST_CALLS or not self._journal.has_labels
        self._check(failed, is_lost, reason_to_stop)

    def _check(self, failed: list[int], is_lost: bool, reason_to_stop: Reply | None) -> None:
        """Stops the run if the set-up is at fault, or if sending more would only lose another wave."""
        reply = reason_to_stop or self._last_failure
        if reply.failure is not None and failed:
            said = f"{counted(len(failed), 'call')} failed: " + explained(reply)
            is_futile = (self._was_lost or reply.failure.spreads) and not self._courier.has_adapted
            if reason_to_stop or (is_lost and is_futile):
                self._log.note_event("stopped")
                raise AiaError(said) from reply.error
            words = f" ({quotable(reply.words)})" if reply.words else ""
            log.info(f"{counted(len(failed), 'call')} failed: {reply.failure.why}{words}.")
        self._was_lost = is_lost and not self._courier.has_adapted

    def _recorded(self, numbers: list[int], asked: str) -> Wave | None:
        """Returns this wave from the journal, if it had the same texts and its answers still stand."""
        if self.count > len(self._log.waves) or (wave := self._log.waves[self.count - 1]).asked != asked:
            return None
        return None if (self._answers.labels[np.setdiff1d(numbers, wave.failed)] == UNASKED).any() else wave

    def _affordable(self, numbers: list[int], under_way: list[int]) -> dict[int, Charge]:
        """Returns the first texts that --max-bill allows, counting them and those under way at their highest cost."""
        ledger = Ledger(self._max_bill, spent=self._journal.committed)
        ledger.reserve("under way", sum(self._if_lost(number).most for number in under_way))
        if_lost = list(map(self._if_lost, numbers))
        count = int(np.searchsorted(np.cumsum([own.most for own in if_lost]), ledger.left, side="right"))
        return dict(zip(numbers[:count], if_lost[:count], strict=True))

    def _if_lost(self, number: int) -> Charge:
        return self._prices.unanswered(int(self._texts.sizes[number]))

    def _receive(self, number: int, reply: Reply) -> bool:
        """Enters a reply in the journal. Returns whether the call has failed, so that a later one may work."""
        charge = self._prices.charge(reply, int(self._texts.sizes[number]))
        answer, reply = outcome(reply, charge, self._labels)
        self._journal.record_answer(number, answer)
        if has_failed := not (self._answers.settled[number] or self._is_unanswerable(number)):
            self._last_failure = reply
        return has_failed

    def _is_unanswerable(self, number: int) -> bool:
        """Returns whether a text has got no label for a reason of its own, so that no wave of this run can help."""
        failure = failure_named(self._answers.why.get(number, ""))
        return failure is not None and failure.is_of_the_text and self._answers.labels[number] == NO_LABEL
