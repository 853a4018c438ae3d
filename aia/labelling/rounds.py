"""Chooses the texts to pay for: rounds of active learning, an audit, and then the guesses likeliest to be wrong.

Only the audit carries the promise. The local model and the constants here change only the bill.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.labelling.buyer import Buyer
from aia.labelling.pool import Pool
from aia.labelling.unlabelled import UnlabelledTest, advice_on_stopping
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.setups import RunKey
from aia.promises.audit import LEVELS, Audit, draw_rows

SMALLEST_ROUND = 100
# A round adds this share to the texts paid for, and draws this share of its own at random.
_GROWTH = 0.2
_RANDOM_SHARE = 0.1
# The rounds end at this many expected wrong rows for each one allowed. The rest is for the audit's margin.
AUDIT_FROM = 0.8
# An audit that finds this many times the allowed is followed by more rounds, if another audit is left.
_FAR_OFF = 2.5
# Under --max-bill, what is kept back for the audit: a share of all calls, at most so many, and a margin.
_AUDIT_SHARE, _LARGEST_RESERVE, _MARGIN = 0.25, 1000, 0.85
_SMALLEST_STEP = 8
# Failures are too many if a rate that the promise can bear would give as many with less than this chance.
_BY_CHANCE = 0.01
# While guesses are corrected, the model is trained again once its labels have grown by this factor.
_RETRAIN_AFTER = 1.05
# An audit's size is chosen for the least mean bill over these cases: how far its count of errors falls from the
# mean, in standard deviations, and by what factor the local model misjudges its errors.
_DEVIATIONS = np.array([-1.5, -0.7, -0.2, 0.2, 0.7, 1.5, 2.5])
_DEVIATION_WEIGHTS = np.array([0.14, 0.18, 0.18, 0.18, 0.18, 0.12, 0.02])
_ERROR_FACTORS = (0.9, 1.2, 1.6)
# This share of the errors is taken to fall on all rows alike, where the model's confidence cannot find them.
_UNIFORM_SHARE = 0.3
# The share of the risk that a first run under --max-bill leaves for later runs that raise it.
_LEFT_FOR_LATER = 0.2
_NO_TEXTS: Ints = np.zeros(0, np.int64)


@dataclass(frozen=True)
class RoundsResult:
    """The labels that a run ends with, and its bound on the rows that disagree with the paid model."""

    # For each text: what the paid model said, and the local model's guess with its chance of being right.
    paid: Ints
    guesses: Ints
    confidences: Floats
    # The last audit, or None if no text was left to guess.
    audit: Audit | None
    most_disagreements: int
    # Why the run stopped paying before its promise held, and how to go on. It is empty where money was the reason.
    stopped: str = ""


def disagreement_bound(
    audit: Audit | None, labels: Ints, settled: Callable[[Ints], Ints], copies: Ints
) -> int:
    """Returns the most rows that can disagree. `settled` picks from some texts those whose answers are final."""
    unpaid, unlabelled = (int(copies[labels == state].sum()) for state in (UNASKED, NO_LABEL))
    if audit is None:
        return unpaid + unlabelled
    return audit.most_disagreements(
        labels, settled(audit.texts), copies, unpaid=unpaid, unlabelled=unlabelled
    )


class Rounds:
    """One run over a pool, in which at most `allowed` rows may end up disagreeing with the paid model."""

    def __init__(
        self, buyer: Buyer, pool: Pool, copies: Ints, allowed: int, rng: np.random.Generator
    ) -> None:
        self._buyer, self._pool, self._copies, self._allowed, self._rng = buyer, pool, copies, allowed, rng
        self._guesses: Ints = np.zeros(len(copies), np.int64)
        self._confidences: Floats = np.zeros(len(copies), np.float32)
        self._trained_on = self._drawn = self._drawn_unlabelled = 0
        self._test = UnlabelledTest()

    def run(self, share_of_risk: float = 1.0) -> RoundsResult:
        """Pays for texts until the promise holds. The run may use this share of the 5% chance of a wrong bound."""
        self._begin()
        audit, error_factor = None, 1.0
        for level in LEVELS:
            is_ready = self._train(error_factor)
            if not len(self._unpaid()):
                break
            if self._is_hopeless():  # an earlier audit was of other guesses
                return self._result(None)
            audit = self._audit(level * share_of_risk, error_factor, is_ready)
            wrong = audit.wrong / max(len(audit.drawn), 1) * self._copies[self._unpaid()].sum()
            can_go_on = level != LEVELS[-1] and self._spare_calls() >= 4 * SMALLEST_ROUND
            is_far_off = wrong > _FAR_OFF * self._slack() and not self._is_held_up(audit)
            if not (can_go_on and is_far_off) or self._is_hopeless():
                self._correct(audit)
                break
            self._learn()
            error_factor = max(1.0, wrong / (self._expected_wrong(self._unpaid()).sum() + 1e-9))
        return self._result(audit)

    def _result(self, audit: Audit | None) -> RoundsResult:
        if audit is None:
            self._learn()
        is_hopeless, rows = self._is_hopeless(), int(self._copies.sum())
        self._buyer.reveal_all()
        bound, stopped = self._bound(audit), ""
        if is_hopeless and bound > self._allowed and len(self._unpaid()):
            known = self._copies[self._buyer.unanswerable()].sum()
            likely = self._test.found / max(self._test.drawn, 1) * self._copies[self._unpaid()].sum()
            stopped = advice_on_stopping(float(known + likely) / rows, self._allowed / rows)
        return RoundsResult(self._buyer.labels, self._guesses, self._confidences, audit, bound, stopped)

    def _begin(self) -> None:
        """Pays for a first random sample."""
        # Under --max-bill only a few calls are known to be affordable, until they have shown their price.
        while (count := min(SMALLEST_ROUND - self._drawn, self._spare_calls())) >= 1 and len(self._unpaid()):
            if self._is_hopeless():
                return
            self._buy_at_random(int(count))

    def _train(self, error_factor: float) -> bool:
        """Runs rounds of uncertainty sampling while the money lasts. Returns whether the guesses look fit to audit.

        `error_factor` is the ratio of the errors that an earlier audit found to those that the model expected.
        """
        while len(unpaid := self._unpaid()) and not self._is_hopeless():
            if self._slack() <= 0 and self._buyer.affordable >= len(unpaid):
                self._buyer.buy(unpaid)
                continue
            self._learn()
            expected = error_factor * self._expected_wrong(unpaid)
            excess = expected.sum() - AUDIT_FROM * self._likely_slack()
            if excess <= 0 or self._spare_calls() < 1:
                return bool(excess <= 0)
            ranked, usual = np.argsort(-expected, kind="stable"), self._usual_size()
            enough = int(np.searchsorted(np.cumsum(expected[ranked]), excess)) + 1
            size = int(min(max(SMALLEST_ROUND, usual // 2, min(usual, enough)), self._spare_calls()))
            at_random = self._random_part(size)
            self._buyer.buy(unpaid[ranked[: size - at_random]])
            self._buy_at_random(at_random)
        return True

    def _random_part(self, size: int) -> int:
        """Returns how many of a round's texts to draw at random, which shows how far the model can be trusted.

        While too many rows seem to get no label, all are drawn so, since only those can prove it.
        """
        is_in_doubt = self._likely_slack() < 0 and not self._buyer.is_certified
        return size if is_in_doubt else int(_RANDOM_SHARE * size)

    def _audit(self, level: float, error_factor: float, is_ready: bool) -> Audit:
        """Fixes the guesses, and pays for a uniform sample of the unpaid rows."""
        unpaid, affordable = self._unpaid(), self._buyer.affordable_for_audit
        copies, errors = self._copies[unpaid], np.minimum(error_factor * (1 - self._confidences[unpaid]), 1)
        size, slack = _LARGEST_RESERVE, self._likely_slack()
        if is_ready:
            unlabelled = 0 if self._buyer.is_certified else self._slack() - slack
            size = _cheapest_size(errors, copies, slack, unlabelled, level)
        if affordable < len(unpaid):
            size = int(min(size, _MARGIN * affordable))
        drawn = unpaid[draw_rows(copies, size, self._rng)]
        self._buy_drawn(drawn, unpaid)
        return Audit.of(self._guesses, unpaid, drawn, self._buyer.labels, self._copies, level)

    def _correct(self, audit: Audit) -> None:
        """Pays for likely errors until the bound is low enough. The model learns on, but only to find them."""
        if self._buyer.delayed.any():  # an earlier run may have had to buy more
            self._buyer.reveal_all()
        while (excess := self._bound(audit) - self._allowed - self._awaiting_another_run()) > 0:
            if not len(unpaid := self._unpaid()) or self._buyer.out_of_money or self._is_hopeless():
                return
            if self._is_held_up(audit):
                return
            if self._slack() <= 0 and self._buyer.affordable >= len(unpaid):
                self._buyer.buy(unpaid)
                continue
            if len(self._buyer.trainable()) > _RETRAIN_AFTER * self._trained_on:
                self._learn(audit.guesses)
            self._buyer.buy(self._likeliest_wrong(unpaid, excess))

    def _likeliest_wrong(self, unpaid: Ints, excess: int) -> Ints:
        """Returns the next unpaid texts to pay for: those that the model has most likely labelled wrongly.

        `excess` is the number of rows by which the error bound must still fall. One call aims at about half of it.
        """
        expected = self._expected_wrong(unpaid)
        ranked = unpaid[order := np.argsort(-expected, kind="stable")]
        likely_half = int(np.searchsorted(np.cumsum(expected[order]), excess / 2)) + 1
        rows = np.cumsum(self._copies[ranked])
        may_stay_unpaid = self._slack() - self._transient_failures() + self._awaiting_another_run()
        surely_enough = int(np.searchsorted(rows, rows[-1] - may_stay_unpaid)) + 1
        chosen: Ints = ranked[: min(max(_SMALLEST_STEP, min(likely_half, self._usual_size())), surely_enough)]
        return chosen

    def _bound(self, audit: Audit | None) -> int:
        return disagreement_bound(audit, self._buyer.labels, self._buyer.settled, self._copies)

    def _learn(self, fixed: Ints | None = None) -> None:
        if len(self._unpaid()):
            numbers = self._buyer.trainable()
            self._pool.learn(numbers, self._buyer.labels[numbers])
            self._guesses, self._confidences = self._pool.guess(fixed)
            self._trained_on = len(numbers)

    def _buy_at_random(self, count: int, beside: Ints = _NO_TEXTS) -> None:
        drawn = among = np.setdiff1d(self._unpaid(), beside)
        if len(among) > count:
            drawn = among[draw_rows(self._copies[among], count, self._rng)]
        self._buy_drawn(drawn, among, beside)
        self._drawn += len(chosen := np.unique(drawn[self._buyer.labels[drawn] != UNASKED]))
        self._drawn_unlabelled += int(np.count_nonzero(self._unlabelled()[chosen]))

    def _buy_drawn(self, drawn: Ints, among: Ints, beside: Ints = _NO_TEXTS) -> None:
        """Pays for `drawn`, a random sample of `among`, and records how many of them could not be labelled.

        The texts in `beside` are bought at the same time, but are not counted.
        """
        allowed_share = self._slack() / max(1, int(self._copies[among].sum()))
        self._buyer.buy(np.concatenate([beside, np.unique(drawn)]))
        answered = int(np.count_nonzero(self._buyer.labels[drawn] != UNASKED))
        self._test.add(answered, int(np.count_nonzero(self._buyer.unanswerable()[drawn])), allowed_share)

    def _is_hopeless(self) -> bool:
        """Returns whether the rows with no label break the promise. If none may disagree, all are wanted anyway."""
        if not self._allowed or self._buyer.is_certified:
            return False
        return self._test.rejects or bool(self._copies[self._buyer.unanswerable()].sum() > self._allowed)

    def _is_held_up(self, audit: Audit) -> bool:
        """Returns whether passing faults are clearly so common that they break the promise whatever is paid for.

        The audit has counted them as wrong guesses. A later run asks for them again, and goes on with the same audit.
        """
        from scipy.special import bdtrc

        labels = self._buyer.labels
        failed = (labels == NO_LABEL) & ~self._buyer.unanswerable()
        if self._buyer.is_certified or not failed[audit.drawn].any():
            return False
        bearable = max(0, self._slack()) / self._copies.sum()
        return bool(bdtrc(failed.sum() - 1, np.count_nonzero(labels != UNASKED), bearable) < _BY_CHANCE)

    def _spare_calls(self) -> float:
        """Returns the calls that --max-bill leaves for the rounds, after a reserve for the audit."""
        affordable, unpaid = self._buyer.affordable, len(self._unpaid())
        if affordable >= unpaid:
            return affordable
        return affordable - min(_LARGEST_RESERVE, _AUDIT_SHARE * (len(self._copies) - unpaid + affordable))

    def _usual_size(self) -> int:
        return max(SMALLEST_ROUND, int(_GROWTH * np.count_nonzero(self._buyer.labels != UNASKED)))

    def _slack(self) -> int:
        """Returns how many guesses may be wrong, beside the rows to which the paid model gives no label."""
        return self._allowed - int(self._copies[self._unlabelled()].sum())

    def _unlabelled(self) -> Bools:
        """Marks the texts with no label. It leaves out transient failures, since a replay must plan the same."""
        unlabelled: Bools = (self._buyer.labels == NO_LABEL) & ~self._buyer.delayed
        return unlabelled

    def _transient_failures(self) -> int:
        return int(self._copies[(self._buyer.labels == NO_LABEL) & self._buyer.delayed].sum())

    def _awaiting_another_run(self) -> int:
        """Counts the rows of transient failures if they alone break the promise: a later run asks for them again."""
        return rows if (rows := self._transient_failures()) > self._slack() else 0

    def _likely_slack(self) -> int:
        """Returns the slack less the unpaid rows that are expected to get no label, which count as wrong too."""
        unlabelled = self._drawn_unlabelled / max(self._drawn, 1) * self._copies[self._unpaid()].sum()
        return self._slack() - int(unlabelled)

    def _unpaid(self) -> Ints:
        return np.flatnonzero(self._buyer.labels == UNASKED)

    def _expected_wrong(self, numbers: Ints) -> Floats:
        rows: Floats = self._copies[numbers] * (1 - self._confidences[numbers].astype(np.float64))
        return rows


def share_of_risk(run: RunKey, started: Sequence[RunKey]) -> float:
    """Returns a run's share of the 5% chance of a wrong bound.

    A run that falls short of money is tried again until one succeeds, so all those runs have to share it.

    >>> runs = [RunKey("a", "b", max_bill) for max_bill in (10, 20, 30, math.inf)]
    >>> [round(share_of_risk(run, runs), 3) for run in runs], share_of_risk(runs[-1], [])
    ([0.8, 0.1, 0.033, 0.067], 1.0)
    """
    earlier = started[: started.index(run)] if run in started else started
    tries = sum(other.rows == run.rows and other.max_bill < math.inf for other in earlier)
    left = _LEFT_FOR_LATER / tries if tries else 1.0
    return left if run.max_bill == math.inf else left - _LEFT_FOR_LATER / (tries + 1)


def _cheapest_size(errors: Floats, copies: Ints, allowed: int, unlabelled: int, level: float) -> int:
    """Chooses an audit's size from each guess's chance of being wrong. A larger one leaves less to correct.

    The rows that are expected to get no label are not among the `allowed`, but they widen the bound.
    """
    from scipy.special import ndtri

    errors = (1 - _UNIFORM_SHARE) * errors + _UNIFORM_SHARE * np.average(errors, weights=copies)
    rows, order = int(copies.sum()), np.argsort(-errors * copies, kind="stable")
    expected = np.cumsum((errors * copies)[order]) + 1e-9
    # At most, texts are paid for until the rows that are left may all be wrong.
    most = np.searchsorted(np.cumsum(copies[order]), rows - allowed) + 1
    sizes = np.unique(np.geomspace(1, rows, 60).round())[:, None]
    costs = sizes[:, 0] * len(copies) / rows
    planned = max(expected[-1], min(2 * expected[-1], allowed), allowed / 3)
    for factor in _ERROR_FACTORS:
        wrong = min(factor * planned, 0.9 * rows)
        undrawn = 1 - sizes / rows
        counted = min(wrong + unlabelled, 0.9 * rows)
        spread = np.sqrt(counted * (1 - counted / rows) * rows / sizes * undrawn)
        bound = wrong * undrawn + (_DEVIATIONS - ndtri(level)) * spread + 2 * undrawn * rows / sizes
        excess = bound - allowed
        to_correct = excess / np.maximum(undrawn, 1e-9) * expected[-1] / wrong
        paid = np.where(excess > 0, np.minimum(np.searchsorted(expected, to_correct), most), 0)
        costs += (paid * undrawn) @ _DEVIATION_WEIGHTS / len(_ERROR_FACTORS)
    return int(sizes[costs.argmin(), 0])
