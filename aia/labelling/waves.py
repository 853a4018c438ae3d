"""Plans the rounds of `--batch` as a few large waves, since each may take a day.

Up to three waves train the local model, one is the audit, and the others correct guesses. The audit and its bound
are those of the rounds, so the constants here change only the bill.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.wording import message
from aia.labelling.buyer import Buyer, UsableBill
from aia.labelling.needs import Needs, to_certify_label, to_protect_labels
from aia.labelling.rounds import SAMPLE, SMALLEST_ROUND, TRAINING, Rounds, RoundsResult
from aia.paid.answers import UNASKED
from aia.paid.batches.wave_calls import WaveCalls
from aia.paid.journal import Journal
from aia.promises.audit import level_of_look
from aia.promises.bounds import most_wrong

# The first wave has this many times the square root of the number of texts.
_FIRST_WAVE = 4
# The server may turn out to state higher costs than the prices that were given. So the wave's highest cost may take
# this share of --max-bill, and its likely cost must still fit if it is this many times higher.
_UNTRIED_SHARE, _MOST_MARKUP = 1 / 4, 30
# The waves that training leaves for the audit and the correction: usually, and if failures have used up its own.
_AFTER_TRAINING, _FEWEST_AFTER_TRAINING = 3, 2
# A wave that trains buys a share of the texts that would be enough if the model learned nothing from them.
_EARLY_SHARE, _LAST_SHARE = 1 / 4, 1 / 3
_USED_UP = "This run has sent its last wave of calls. Run the same command to send more."
_CAPPED = message(
    "{--max-bill} was reached, because every call of a wave counts at its highest possible cost until it returns. "
    "Raise it and run again."
)


class _Caution(NamedTuple):
    """Safety margins for the size of a wave of corrections, which may find fewer errors than expected."""

    share: float
    # Standard deviations below the audit's count of errors, and below the wave's own.
    of_the_audit: float
    of_the_wave: float
    # The factor on what the labels are expected to need.
    of_labels: float


# The last wave has no other to make up for it.
_USUAL_CAUTION, _LAST_CAUTION = _Caution(1, 0.5, 1.5, 1.3), _Caution(0.9, 1.5, 2.5, 2.5)
# So many finds are added to those made and those expected, so that a small wave does not mislead the next.
_PRIOR_FINDS = 4


class WaveBuyer(Buyer):
    """Makes each purchase one wave. A text whose call failed stays unpaid, so a later wave can ask for it again."""

    def __init__(
        self,
        calls: WaveCalls,
        journal: Journal,
        usable_bill: UsableBill,
        advance: Callable[[int], object],
        most_per_text: float,
        untried_per_text: float,
        cheap_bill: Callable[[], float] = lambda: 0.0,
    ) -> None:
        """`untried_per_text` is a call's likely cost, or 0 where no reply can state a higher one."""
        super().__init__(calls, journal, usable_bill, advance)
        self._untried_per_text, self._is_certified = untried_per_text, journal.is_certified
        self._waves, self._max_bill, self._most_per_text = calls, journal.run.max_bill, most_per_text
        self.delayed = np.zeros(len(self.labels), bool)
        self._cheap_bill = cheap_bill
        # For each wave, the share of its calls that failed.
        self.failed_shares: list[float] = []

    @property
    def waves_left(self) -> int:
        return self._waves.left

    @property
    def is_capped(self) -> bool:
        """Whether --max-bill has kept texts out of the last wave."""
        return self._waves.out_of_money

    @property
    def affordable(self) -> float:
        return super().affordable if self._spent else self._room

    @property
    def affordable_at_once(self) -> float:
        """About how many texts --max-bill allows in the next wave."""
        if self._spent:
            return min(self._room, self.affordable)
        safe = (
            self._max_bill / (_MOST_MARKUP * self._untried_per_text) if self._untried_per_text else math.inf
        )
        return max(min(1, self._room), min(safe, _UNTRIED_SHARE * self._room))

    @property
    def affordable_for_audit(self) -> float:
        """About how many texts --max-bill allows for the audit, whose rows may be spread over several waves."""
        return min(self.affordable, self.affordable_at_once * max(1, self.waves_left - 1))

    def buy(self, numbers: Ints) -> None:
        if not self._is_certified:
            wave = self._waves.ask(numbers.tolist(), self._advance)
            self.failed_shares.append(len(wave.failed) / max(1, len(numbers)))
            numbers = np.setdiff1d(numbers, wave.failed)
            self.delayed[wave.delayed] = True
            self.out_of_money = wave.is_capped and not len(numbers)
        self.labels[numbers] = self._answers.labels[numbers]

    @property
    def _room(self) -> float:
        """How many texts fit in a wave. Its calls are under way together, so each counts at its highest cost."""
        left = max(0, self._max_bill - self._cheap_bill() - self._spent)
        return left / self._most_per_text if self._most_per_text else math.inf

    @property
    def _spent(self) -> float:
        return float(self._answers.costs[(self.labels != UNASKED) & ~self.delayed].sum())


class Waves(Rounds):
    """One run over a pool, in as few purchases as its buyer has waves."""

    _buyer: WaveBuyer

    def run(self) -> RoundsResult:
        """Pays for texts until the goals are met, or the waves are used up."""
        self._train_in_waves()
        if self._can_buy() and self._wants_everything():
            self._buy_everything()
        elif self._can_buy():
            self._learn()
            self._begin_audit(is_ready=True)
            self._correct_in_waves()
        return self._result()

    def _result(self) -> RoundsResult:
        result = super()._result()
        if result.is_finished or not len(self._buyer.unpaid()) or result.stopped or self._buyer.waves_left:
            return result
        return replace(result, stopped=_CAPPED if self._buyer.is_capped else _USED_UP)

    def _train_in_waves(self) -> None:
        first = max(SMALLEST_ROUND, int(_FIRST_WAVE * math.sqrt(len(self._copies))))
        kept = _FEWEST_AFTER_TRAINING
        while (left := self._buyer.waves_left - kept) > 0 and self._can_buy():
            most = min(self._spare_calls(), self._buyer.affordable_at_once)
            if most < 1 or (self._slack.drawn and self._wants_everything()):
                return
            if self._slack.drawn < min(SMALLEST_ROUND, len(self._buyer.unpaid())) / 2:
                self._buy_at_random(int(min(first, most)), SAMPLE)
                continue
            self._learn()
            if not (needs := self._training_needs()):
                return
            size = int(
                min(max(SMALLEST_ROUND, (_EARLY_SHARE if left > 1 else _LAST_SHARE) * needs.enough), most)
            )
            at_random = self._random_part(size)
            self._buy_at_random(at_random, TRAINING, beside=needs.first(size - at_random))
            kept = _AFTER_TRAINING

    def _buy_everything(self) -> None:
        """Asks for all that is unpaid, and then again for as long as the calls that failed matter."""
        self._buy(self._buyer.unpaid(), TRAINING)
        while self._can_buy() and not self._tally().all_hold:
            self._buy(self._buyer.unpaid(), TRAINING)

    def _correct_in_waves(self) -> None:
        """Pays for likely errors and further samples, and again for the audit's rows whose calls failed.

        Such a row counts as wrong until its answer comes. So a bound only ever falls towards the one that the whole
        sample gives, and computing it again is no further look at the data.
        """
        # The errors that the last wave found, for each one that was expected.
        labels, found_share = self._buyer.labels, 1.0
        while self._can_buy():
            self._learn()
            tally, needs = self._tally(), self._label_needs()
            disagrees = tally.most_disagreements - self._slack.awaiting_another_run > self._slack.allowed
            if not (needs or disagrees) and (tally.holds("recall", "precision") or not len(self._missing())):
                return
            caution = _LAST_CAUTION if self._buyer.waves_left == 1 else _USUAL_CAUTION
            missing, unpaid = self._missing(), self._audit.eligible(self._buyer.unpaid())
            ranked = unpaid[np.argsort(-self._expected_wrong(unpaid), kind="stable")]
            size, chances = 0, self._error_chances(ranked, 0.0)
            if disagrees and (excess := self._likely_excess(caution)) > 0:
                cautious = found_share * caution.share * self._error_chances(ranked, caution.of_the_audit)
                size = self._enough(ranked, cautious, excess, caution)
            for_labels = needs.first(max(SMALLEST_ROUND, int(caution.of_labels * needs.enough)))
            texts = np.concatenate(
                [missing, ranked[:size], np.setdiff1d(for_labels, [*missing, *ranked[:size]])]
            )
            self._sample(math.ceil(caution.of_labels * needs.draws), needs.stakes, texts)
            is_answered = labels[ranked] >= 0
            found = np.count_nonzero(is_answered & (labels[ranked] != self._audit.guesses[ranked]))
            found_share = min(1.0, (found + _PRIOR_FINDS) / (chances[is_answered].sum() + _PRIOR_FINDS))

    def _label_needs(self) -> Needs:
        plan = self._plan()
        return to_certify_label(plan, self._forecast) + to_protect_labels(plan, self._forecast)

    def _part_of(self, draws: int) -> int:
        return draws

    def _likely_excess(self, caution: _Caution) -> int:
        """Returns by how many rows the bound on disagreements will be too high, once the missing rows have come."""
        audit, level = self._audit, level_of_look(0, self._goals.levels(self._risk)[0])
        drawn, rows = audit.samples[0].drawn, int(audit.populations[0])
        labels = self._buyer.labels[drawn]
        missing = int(np.count_nonzero(labels == UNASKED))
        if missing > len(labels) / 2 and self._buyer.waves_left > 1:  # too little is known yet
            return 0
        wrong = int(np.count_nonzero(labels != audit.guesses[drawn])) - missing
        likely = missing * ((wrong + 1) / (len(labels) - missing + 2) + self._failing_share())
        more = min(missing, round(likely + caution.of_the_wave * math.sqrt(likely)))
        bound = self._tally().disagreements_if(most_wrong(rows, len(labels), wrong + more, level))
        return bound - self._slack.awaiting_another_run - self._slack.allowed

    def _error_chances(self, unpaid: Ints, deviations: float) -> Floats:
        """Scales the model's chances of a wrong guess to the errors that the audit expects to be left."""
        labels, copies, audit = self._buyer.labels, self._copies, self._audit
        drawn, rows = audit.samples[0].drawn, audit.populations[0]
        is_wrong = (labels >= 0) & (labels != audit.guesses) & (audit.exposure > 0)
        wrong, answered = is_wrong[drawn].sum(), np.count_nonzero(labels[drawn] != UNASKED)
        share = (wrong - deviations * math.sqrt(wrong * (1 - answered / rows))) / max(1, answered)
        left = share * rows - copies[is_wrong].sum()
        expected = self._expected_wrong(unpaid) + 1e-12
        chances: Floats = np.minimum(expected / copies[unpaid] * max(left, 1) / expected.sum(), 1)
        return chances

    def _enough(self, ranked: Ints, chances: Floats, excess: int, caution: _Caution) -> int:
        """Returns how many of the texts it takes to find `excess` wrong rows, or to leave too few to matter."""
        rows, answered = self._copies[ranked], 1 - self._failing_share()
        spread = np.sqrt(np.cumsum(answered * chances * rows**2))
        found = np.cumsum(answered * chances * rows) - caution.of_the_wave * spread
        may_stay_unpaid = self._slack.may_stay_unpaid
        # Some of these texts will get no label, and then still count as wrong.
        settled = answered * (1 - self._slack.test.share) * np.cumsum(rows)
        is_enough = (found >= excess) | (rows.sum() - settled <= may_stay_unpaid)
        return int(min(np.flatnonzero(is_enough), default=len(ranked))) + 1

    def _failing_share(self) -> float:
        """Returns the share of the next wave's calls that may fail for good, since no wave is left to repeat them."""
        if self._buyer.waves_left > 1:
            return 0.0
        return min(0.9, 1.5 * float(np.median(self._buyer.failed_shares)))

    def _wants_everything(self) -> bool:
        """Returns whether every text is to be paid for: no guess may be wrong, or they are too few to learn from."""
        is_affordable = self._buyer.affordable_at_once >= len(self._buyer.unpaid())
        return is_affordable and (self._slack.now <= 0 or len(self._copies) <= SMALLEST_ROUND)

    def _can_buy(self) -> bool:
        return self._buyer.waves_left > 0 and super()._can_buy()
