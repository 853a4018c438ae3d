"""The promises of `aia label`, in simulated runs against local models that are confidently wrong."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from aia.labelling.buyer import Buyer
from aia.labelling.goals import Goals
from aia.labelling.rounds import Rounds
from aia.labelling.waves import Waves
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.batches.wave_calls import MOST_WAVES
from aia.paid.question import LabelSet

TEXTS, RUNS = 1500, 200
LABELS = LabelSet.parse("no,yes")


class SimulatedBuyer(Buyer):
    def __init__(self, truth, prices, max_bill):
        self.truth, self.prices, self.max_bill = truth, prices, max_bill
        self.labels, self.out_of_money = np.full(len(truth), UNASKED), False
        self.delayed = np.zeros(len(truth), bool)

    @property
    def affordable(self):
        paid = self.prices[self.labels != UNASKED]
        return 0 if self.out_of_money else (self.max_bill - paid.sum()) / (paid.mean() if len(paid) else 1)

    affordable_at_once = affordable_for_audit = affordable

    def buy(self, numbers):
        fits = self.prices[numbers].cumsum() <= self.max_bill - self.prices[self.labels != UNASKED].sum()
        self.labels[numbers[fits]] = self.truth[numbers[fits]]
        self.out_of_money |= not fits.all()

    def answered(self):
        return self.labels != UNASKED

    def unanswerable(self):
        return self.labels == NO_LABEL

    def reveal_all(self):
        pass


class SimulatedWaveBuyer(SimulatedBuyer):
    """Calls fail at random, and twice as often where the guess is wrong, which would flatter a careless audit."""

    def __init__(self, truth, prices, max_bill, failing, rng):
        super().__init__(truth, prices, max_bill)
        self.failing, self.rng, self.waves_left, self.failed_shares = failing, rng, MOST_WAVES, []
        self.is_capped = max_bill < math.inf

    def buy(self, numbers):
        assert self.waves_left > 0
        self.waves_left -= 1
        fails = self.rng.random(len(numbers)) < self.failing * (1 + (self.truth[numbers] == 1))
        self.failed_shares.append(fails.sum() / max(1, len(fails)))
        super().buy(numbers[~fails])


class FixedPool:
    """It learns nothing, and gives each text the same chance of being positive every time."""

    def __init__(self, chances):
        self.chances = chances

    def learn(self, numbers, labels, may_buy):
        pass

    def beliefs(self):
        yield slice(None), np.column_stack([1 - self.chances, self.chances])


def simulate(rng, goals, truth, chances, copies=1.0, max_bill=math.inf, failing_in_waves=None):
    rows = np.ones(TEXTS, int) if copies == 1 else rng.zipf(copies, TEXTS).clip(max=60)
    # Positive texts are dear, so that an audit which the money cuts short would flatter.
    plan, buyer = Rounds, SimulatedBuyer(truth, 1.0 + (truth == 1), max_bill)
    if failing_in_waves is not None:
        plan, buyer = Waves, SimulatedWaveBuyer(truth, buyer.prices, max_bill, failing_in_waves, rng)
    return plan(buyer, FixedPool(chances), rows, goals, rng).run().tally, rows


def overstated(seed, wrong, unlabelled=0.0, **case):
    """Whether the run claims more agreement than it has, and whether it claims the promise.

    The model always guesses "no", and claims a tenth of its real chance of being wrong.
    """
    rng = np.random.default_rng(seed)
    chances = rng.beta(0.3, 0.3 / wrong - 0.3, TEXTS)
    truth = np.where(rng.random(TEXTS) < unlabelled, NO_LABEL, rng.random(TEXTS) < chances)
    tally, rows = simulate(rng, AgreementAlone(LABELS, 0.9), truth, chances / 10, **case)
    disagreements = rows[(tally.written != truth) | (tally.written == NO_LABEL)].sum()
    return disagreements > tally.most_disagreements, tally.all_hold


class AgreementAlone(Goals):
    """Protecting the labels would pay for the wrong guesses that these runs are to leave."""

    protected = np.zeros(2, bool)


def overstated_for_a_label(seed, goals, hidden, **case):
    """The same for recall and precision. The model is sure of most texts, and wrongly so of a `hidden` share."""
    rng = np.random.default_rng(seed)
    chances = rng.beta(0.05, 0.2, TEXTS)
    truth = (rng.random(TEXTS) < np.where(rng.random(TEXTS) < hidden, 0.25, chances)).astype(int)
    tally, rows = simulate(rng, goals, truth, chances, **case)
    right = rows[(truth == 1) & (tally.written == 1)].sum()
    real = {
        "agree": rows[truth == tally.written].sum() / rows.sum(),
        "recall": right / rows[truth == 1].sum(),
        "precision": right / rows[tally.written == 1].sum(),
    }
    return any(real[name] < own / of - 1e-12 for name, (own, of) in tally.certified.items()), tally.all_hold


@pytest.mark.parametrize(
    ("shares", "case"),
    [
        ((None, 0.9, 0.9), {}),
        ((None, 0.9, None), {"copies": 2.5}),
        ((0.9, None, 0.85), {}),
        ((None, 0.9, 0.9), {"failing_in_waves": 0.0}),
        ((None, 0.9, 0.9), {"failing_in_waves": 0.05}),
    ],
)
def test_recall_and_precision_are_overstated_in_at_most_one_run_in_twenty(shares, case):
    runs = [
        overstated_for_a_label(seed, Goals(LABELS, *shares, "yes"), 0.12, **case) for seed in range(RUNS // 2)
    ]
    wrong_claims, promises = np.transpose(runs)
    assert wrong_claims.sum() <= binom.ppf(0.95, len(runs), 0.05)
    # A call that fails in the last wave cannot be made again, and counts as an error.
    assert promises.mean() >= (0.75 if case.get("failing_in_waves") else 1)


@pytest.mark.parametrize(
    ("case", "keeps_the_promise"),
    [
        ({"wrong": 0.12}, True),
        ({"wrong": 0.28}, True),
        ({"wrong": 0.14, "copies": 2.0}, True),
        ({"wrong": 0.1, "unlabelled": 0.03}, True),
        ({"wrong": 0.3, "max_bill": 300, "copies": 2.5, "unlabelled": 0.01}, False),
    ],
)
def test_at_most_one_run_in_twenty_claims_too_much(case, keeps_the_promise):
    wrong_claims, promises = np.transpose([overstated(seed, **case) for seed in range(RUNS)])
    assert wrong_claims.sum() <= binom.ppf(0.95, RUNS, 0.05)
    assert promises.all() if keeps_the_promise else not promises.any()


@pytest.mark.parametrize(
    ("case", "keeps_the_promise"),
    [
        ({"wrong": 0.12}, True),
        ({"wrong": 0.28}, True),
        ({"wrong": 0.14, "copies": 2.0}, True),
        ({"wrong": 0.1, "unlabelled": 0.03}, True),
        ({"wrong": 0.14, "failing_in_waves": 0.1}, True),
        ({"wrong": 0.3, "max_bill": 300, "copies": 2.5, "unlabelled": 0.01}, False),
    ],
)
def test_that_holds_in_waves_and_six_are_enough(case, keeps_the_promise):
    runs = [overstated(seed, **{"failing_in_waves": 0.0} | case) for seed in range(RUNS)]
    wrong_claims, promises = np.transpose(runs)
    assert wrong_claims.sum() <= binom.ppf(0.95, RUNS, 0.05)
    assert promises.mean() >= 0.99 if keeps_the_promise else not promises.any()
