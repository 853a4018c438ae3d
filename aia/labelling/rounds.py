"""Chooses the texts to pay for: rounds of active learning, an audit, and then whatever the goals still need.

Only the audit carries the promises. The local model and the constants here change only the bill.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.labelling.audit_size import cheapest_size
from aia.labelling.buyer import Buyer
from aia.labelling.forecast import Forecast
from aia.labelling.goals import Goals
from aia.labelling.needs import Needs, Shortlist, to_certify_label, to_protect_labels
from aia.labelling.pool import Pool
from aia.labelling.slack import Slack
from aia.labelling.tally import LabelTally
from aia.paid.answers import NO_LABEL, UNASKED
from aia.promises.audit import Audit, AuditSample, draw_rows, level_of_look
from aia.promises.bounds import LEVEL

# What a text can be paid for. One that the journal had from another run is EARLIER.
EARLIER, SAMPLE, TRAINING, AUDIT, CORRECTIONS = "earlier", "sample", "training", "audit", "corrections"
SMALLEST_ROUND = 100
# A round adds this share to the texts paid for, and draws this share of its own at random.
_GROWTH = 0.2
_RANDOM_SHARE = 0.1
# The model's word on how often it is wrong counts as much as finding this many errors among those random texts.
_PRIOR_ERRORS = 10.0
# Before the audit, --recall and --precision get another round only if this share of its texts is likely to be wrong.
_LEAST_YIELD = 0.05
# Under --max-bill, what is kept back for the audit: a share of all calls, at most so many, and a margin.
_AUDIT_SHARE, _LARGEST_RESERVE, _MARGIN = 0.25, 1000, 0.85
# The agreement gets a second sample only once the expected errors are this share of those allowed.
_LOOK_AGAIN_FROM = 0.7
# A correction pays for at least so many texts at once.
_SMALLEST_STEP = 8
# While guesses are corrected, the model is trained again once its labels have grown by this factor.
_RETRAIN_AFTER = 1.05
_NO_TEXTS: Ints = np.zeros(0, np.int64)


@dataclass(frozen=True)
class RoundsResult:
    """The labels that a run ends with, its bounds, and how it came by them."""

    tally: LabelTally
    # The chance that each guess is right.
    confidences: Floats
    # For each text, the step in which it was paid for; and the stage of each step.
    steps: Ints
    stages: list[str]
    # The labels that were still estimated to miss too many rows when the money or the waves ran out.
    short: Sequence[int] = ()
    # Why the run stopped paying before its goals were met, and how to go on. It is empty where money was the reason.
    stopped: str = ""

    @property
    def is_finished(self) -> bool:
        return self.tally.all_hold and not self.short


class Rounds:
    """One run over a pool. Its bounds may be wrong with a chance of `risk`, all together."""

    def __init__(
        self,
        buyer: Buyer,
        pool: Pool,
        copies: Ints,
        goals: Goals,
        rng: np.random.Generator,
        risk: float = LEVEL,
    ) -> None:
        self._buyer, self._pool, self._copies, self._goals = buyer, pool, copies, goals
        self._rng, self._risk = rng, risk
        self._slack = Slack(buyer, copies, goals.allowed_disagreements(int(copies.sum())))
        self._forecast = Forecast.blank(len(copies), goals)
        self._audit = Audit.of(self._forecast.guesses, copies)
        self._steps, self._stages = np.zeros(len(copies), np.int32), [EARLIER]
        self._trained_on = -1
        self._has_looked_again = False
        self._found_wrong = self._foreseen_wrong = _PRIOR_ERRORS
        self._asked_again = _NO_TEXTS

    def run(self) -> RoundsResult:
        """Pays for texts until the goals are met, or until paying on cannot help."""
        self._begin()
        is_ready = self._train()
        if len(self._buyer.unpaid()) and not self._slack.is_hopeless:
            self._begin_audit(is_ready)
            while self._can_buy() and self._correct():
                pass
        return self._result()

    def _result(self) -> RoundsResult:
        if not self._audit.samples:
            self._learn()
        is_hopeless = self._slack.is_hopeless
        short = to_protect_labels(self._plan(), self._forecast).short
        self._buyer.reveal_all()
        tally, stopped = self._tally(), ""
        if is_hopeless and not tally.holds("agree") and len(self._buyer.unpaid()):
            stopped = self._slack.advice()
        return RoundsResult(tally, self._forecast.confidences, self._steps, self._stages, short, stopped)

    def _begin(self) -> None:
        """Pays for a first random sample."""
        # Under --max-bill only a few calls are known to be affordable, until they have shown their price.
        while (count := min(SMALLEST_ROUND - self._slack.drawn, self._spare_calls())) >= 1:
            if self._slack.is_hopeless or not len(self._buyer.unpaid()):
                return
            self._buy_at_random(int(count), SAMPLE)

    def _train(self) -> bool:
        """Runs rounds of uncertainty sampling while the money lasts. Returns whether the guesses look fit to audit."""
        while len(unpaid := self._buyer.unpaid()) and not self._slack.is_hopeless:
            if self._slack.now <= 0 and self._buyer.affordable >= len(unpaid):
                self._buy(unpaid, TRAINING)
                continue
            self._learn()
            if not (needs := self._training_needs()) or self._spare_calls() < 1:
                return not needs
            usual = self._usual_size()
            size = int(min(max(SMALLEST_ROUND, usual // 8, min(usual, needs.enough)), self._spare_calls()))
            at_random = self._random_part(size)
            self._buy_at_random(at_random, TRAINING, beside=needs.first(size - at_random))
        return True

    def _training_needs(self) -> Needs:
        """Returns the texts that should be paid for before the guesses are fixed."""
        plan, unpaid = self._plan(), self._buyer.unpaid()
        shortlists = to_protect_labels(plan, self._forecast).shortlists
        certifying = to_certify_label(plan, self._forecast)
        # Once errors are hard to find, the audit is the better judge of how many are left.
        size = self._usual_size()
        if self._expected_wrong(certifying.first(min(certifying.enough, size))).sum() > _LEAST_YIELD * size:
            shortlists += certifying.shortlists
        expected = self._error_factor * self._expected_wrong(unpaid)
        if self._goals.agree is not None and (excess := expected.sum() - self._slack.likely) > 0:
            shortlists.append(Shortlist.of(unpaid, expected, excess))
        return Needs(shortlists)

    def _random_part(self, size: int) -> int:
        """Returns how many of a round's texts to draw at random, which shows how far the model can be trusted.

        While too many rows seem to get no label, all are drawn so, since only those can prove it.
        """
        return size if self._slack.likely < 0 else int(_RANDOM_SHARE * size)

    def _begin_audit(self, is_ready: bool) -> None:
        """Fixes the guesses, and pays for the first sample of the unpaid rows."""
        certifying = to_certify_label(plan := self._plan(), self._forecast)
        size = min(self._part_of(certifying.draws), 2 * self._usual_size())
        size = max(1, size, to_protect_labels(plan, self._forecast).draws)
        if not is_ready:
            size = _LARGEST_RESERVE
        elif self._goals.agree is not None:
            size = max(size, self._size_for_agreement())
        self._sample(size, certifying.stakes)

    def _sample(self, size: int, stakes: tuple[float, float], beside: Ints = _NO_TEXTS) -> None:
        """Adds a sample to the audit, and pays for it together with the texts in `beside`, which it leaves out."""
        among = np.setdiff1d(self._audit.eligible(self._buyer.unpaid()), beside)
        wanted, affordable = size, self._buyer.affordable_for_audit - len(beside)
        if affordable < len(among):
            size = int(min(size, _MARGIN * max(0, affordable)))
        if (size < 1 and self._audit.samples) or not len(among):
            self._buy(beside, CORRECTIONS)
            self._buyer.out_of_money |= size < wanted
            return
        drawn = among[draw_rows(self._copies[among], size, self._rng)]
        self._audit = self._audit.with_sample(among, AuditSample(drawn, stakes))
        self._buy_drawn(drawn, among, beside, (CORRECTIONS, AUDIT))

    def _correct(self) -> bool:
        """Takes a step towards the first goal that is not met. Returns whether it has paid for anything."""
        if not (tally := self._tally()).all_hold and self._ask_again():
            return True
        unpaid_before = len(self._buyer.unpaid())
        if not tally.holds("recall", "precision"):
            self._learn_now_and_then()
            self._take_step(self._certifying_needs())
        elif not self._correct_agreement(tally):
            self._learn()
            self._take_step(to_protect_labels(self._plan(), self._forecast))
        return len(self._buyer.unpaid()) < unpaid_before

    def _ask_again(self) -> bool:
        """Repeats the audit's failed calls, once each, since one such row costs many corrections."""
        has_failed = self._buyer.failed() & ~self._buyer.answered()
        failed = np.setdiff1d(self._audit.drawn[has_failed[self._audit.drawn]], self._asked_again)
        self._asked_again = np.union1d(self._asked_again, failed)
        self._buyer.buy(failed)
        return len(failed) > 0

    def _certifying_needs(self) -> Needs:
        """Returns what --recall and --precision need. A few failed calls are made up for by more draws."""
        plan = self._plan()
        if not plan.holds("recall", "precision"):
            return to_certify_label(plan, self._forecast)
        allowed = min(rows * (1 - getattr(self._goals, name)) for name, (_, rows) in plan.certified.items())
        if self._slack.failed_rows >= allowed / 4:
            return Needs()
        return Needs(draws=SMALLEST_ROUND, stakes=(0.5, 0.5))

    def _take_step(self, needs: Needs) -> None:
        """Pays for a part of what is needed, since each answer changes what the rest should be."""
        usual = self._usual_size()
        texts = needs.first(min(max(needs.enough, _SMALLEST_STEP, usual // 16), usual // 2))
        self._sample(min(self._part_of(needs.draws), usual), needs.stakes, texts)

    def _part_of(self, draws: int) -> int:
        """Returns how many of the draws that a test is expected to need to make at once. It may end sooner."""
        return draws and max(SMALLEST_ROUND // 2, draws // 2)

    def _correct_agreement(self, tally: LabelTally) -> bool:
        """Pays for some likely errors, if the bound on disagreements is too high. Returns whether it is."""
        if self._buyer.were_delayed().any() and not tally.holds("agree"):
            self._buyer.reveal_all()  # an earlier run may have had to buy more
            tally = self._tally()
        if not len(unpaid := self._buyer.unpaid()):
            return True
        if (excess := tally.most_disagreements - self._slack.allowed) <= self._slack.awaiting_another_run:
            return excess > 0
        if self._slack.is_held_up(self._audit.drawn):
            return True
        if self._slack.now > 0 or self._buyer.affordable < len(unpaid):
            self._learn_now_and_then()
            if self._look_again(unpaid, excess):
                return True
            unpaid = self._likeliest_wrong(unpaid, excess - self._slack.awaiting_another_run)
        self._buy(unpaid, CORRECTIONS)
        return True

    def _look_again(self, unpaid: Ints, excess: int) -> bool:
        """Draws one more sample for the agreement, if that is cheaper than finding `excess` errors.

        An unlucky first sample could otherwise be made up for only by finding nearly every error.
        """
        expected = self._expected_wrong(unpaid)
        if self._has_looked_again or expected.sum() > _LOOK_AGAIN_FROM * self._slack.likely:
            return False
        size = self._size_for_agreement()
        if not size < min(Shortlist.of(unpaid, expected, excess).enough, _MARGIN * self._buyer.affordable):
            return False
        self._has_looked_again = True
        self._sample(size, (0.0, 0.0))
        return True

    def _size_for_agreement(self) -> int:
        unpaid, slack = self._buyer.unpaid(), self._slack.likely
        errors = np.minimum(self._error_factor * (1 - self._forecast.confidences[unpaid]), 1)
        level = level_of_look(len(self._audit.samples), self._goals.levels(self._risk)[0])
        return cheapest_size(errors, self._copies[unpaid], slack, self._slack.now - slack, level)

    def _likeliest_wrong(self, unpaid: Ints, excess: int) -> Ints:
        """Returns the next unpaid texts to pay for: those that the model has most likely labelled wrongly.

        `excess` is the number of rows by which the error bound must still fall. One call aims at about half of it.
        """
        ranked, likely_half = Shortlist.of(unpaid, self._expected_wrong(unpaid), excess / 2)
        rows = np.cumsum(self._copies[ranked])
        may_stay_unpaid = self._slack.may_stay_unpaid
        surely_enough = int(np.searchsorted(rows, rows[-1] - may_stay_unpaid)) + 1
        chosen: Ints = ranked[: min(max(_SMALLEST_STEP, min(likely_half, self._usual_size())), surely_enough)]
        return chosen

    def _tally(self) -> LabelTally:
        return LabelTally(
            self._goals, self._risk, self._audit, self._buyer.labels.copy(), self._buyer.answered()
        )

    def _plan(self) -> LabelTally:
        """Returns the tally to plan by. It takes no notice of calls that failed, since a replay must plan the same."""
        audit, paid = self._audit, np.where(self._buyer.were_delayed(), NO_LABEL, self._buyer.labels)
        missing = self._missing()
        paid[missing] = audit.guesses[missing]
        return LabelTally(self._goals, self._risk, audit, paid, paid != UNASKED)

    def _missing(self) -> Ints:
        """Returns the texts that were asked for beside or in a sample, and are still unpaid."""
        return np.setdiff1d(unpaid := self._buyer.unpaid(), self._audit.eligible(unpaid))

    def _learn(self) -> None:
        """Trains on all the answers. Once the audit has begun, that serves only to find the wrong guesses."""
        if self._goals.wants_the_rarer:
            self._goals = self._goals.about_the_rarer(self._buyer.labels, self._rows_stood_for())
        if len(self._buyer.unpaid()) and len(numbers := self._buyer.trainable()) > self._trained_on:
            self._pool.learn(numbers, self._buyer.labels[numbers], may_buy=not self._audit.samples)
            fixed = self._audit.guesses if self._audit.samples else None
            self._forecast = Forecast.of(self._pool, len(self._copies), self._goals, fixed)
            self._audit = replace(self._audit, guesses=self._forecast.guesses)
            self._trained_on = len(numbers)

    def _rows_stood_for(self) -> Floats:
        """Returns how many rows each answer stands for, while only the first random sample has been paid for."""
        is_drawn, is_earlier = self._steps > 0, (self._steps == 0) & (self._buyer.labels != UNASKED)
        each = self._copies[~is_earlier].sum() / max(1, is_drawn.sum())
        rows: Floats = (
            np.where(is_drawn, np.maximum(self._copies, each), self._copies) * ~self._buyer.were_delayed()
        )
        return rows

    def _learn_now_and_then(self) -> None:
        if len(self._buyer.trainable()) > _RETRAIN_AFTER * self._trained_on:
            self._learn()

    def _buy(self, texts: Ints, stage: str) -> None:
        self._note_step(texts, stage)
        self._buyer.buy(texts)

    def _note_step(self, texts: Ints, stage: str) -> None:
        if len(texts):
            self._steps[texts] = len(self._stages)
            self._stages.append(stage)

    def _buy_at_random(self, count: int, stage: str, beside: Ints = _NO_TEXTS) -> None:
        drawn = among = np.setdiff1d(self._buyer.unpaid(), beside)
        if len(among) > count:
            drawn = among[draw_rows(self._copies[among], count, self._rng)]
        self._buy_drawn(drawn, among, beside, (stage, stage))
        self._slack.note_random_texts(chosen := np.unique(drawn[self._buyer.labels[drawn] != UNASKED]))
        if stage == TRAINING:
            tried = chosen[(self._buyer.labels[chosen] >= 0) & ~self._buyer.delayed[chosen]]
            self._found_wrong += np.count_nonzero(self._buyer.labels[tried] != self._forecast.guesses[tried])
            self._foreseen_wrong += float((1 - self._forecast.confidences[tried]).sum())

    def _buy_drawn(self, drawn: Ints, among: Ints, beside: Ints, stages: tuple[str, str]) -> None:
        """Pays for `drawn`, a random sample of `among`, and records how many of them could not be labelled.

        The texts in `beside` are bought at the same time, but are not counted. They have the first of the `stages`.
        """
        allowed_share = self._slack.now / max(1, int(self._copies[among].sum()))
        self._note_step(beside, stages[0])
        self._note_step(drawn, stages[1])
        self._buyer.buy(np.concatenate([beside, np.unique(drawn)]))
        answered = int(np.count_nonzero(self._buyer.labels[drawn] != UNASKED))
        self._slack.test.add(
            answered, int(np.count_nonzero(self._buyer.unanswerable()[drawn])), allowed_share
        )

    def _can_buy(self) -> bool:
        return len(self._buyer.unpaid()) > 0 and not (self._buyer.out_of_money or self._slack.is_hopeless)

    def _spare_calls(self) -> float:
        """Returns the calls that --max-bill leaves for the rounds, after a reserve for the audit."""
        affordable, unpaid = self._buyer.affordable, len(self._buyer.unpaid())
        if affordable >= unpaid:
            return affordable
        return affordable - min(_LARGEST_RESERVE, _AUDIT_SHARE * (len(self._copies) - unpaid + affordable))

    def _usual_size(self) -> int:
        return max(SMALLEST_ROUND, int(_GROWTH * np.count_nonzero(self._buyer.labels != UNASKED)))

    @property
    def _error_factor(self) -> float:
        """The wrong guesses that the rounds' random texts have shown, for each one that the model had expected.

        It is at most 1: corrections make up for too few rounds, but nothing gives back the cost of too many.
        """
        return min(1.0, self._found_wrong / self._foreseen_wrong)

    def _expected_wrong(self, numbers: Ints) -> Floats:
        rows: Floats = self._copies[numbers] * (1 - self._forecast.confidences[numbers].astype(np.float64))
        return rows
