"""Whole counts, and how often their intervals cover when the local model misleads."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from scipy.stats import binom

import aia
from aia.labelling.counting.rounds import CountRounds
from aia.labelling.counting.sample import CountSample
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.question import LabelSet
from tests.labelling.test_count import count, covers
from tests.paid.fakes import LABELS, Function, first_words, label, tickets

TEXTS, RUNS = 1500, 80
YES_OR_NO = LabelSet.parse("no,yes")


class Recorded:
    """Stands for the buyer. A call fails where the truth is NO_LABEL."""

    def __init__(self, truth, known=False, money=np.inf):
        self.truth, self.money, self.out_of_money = truth, money, False
        self.labels = np.where(known, truth, UNASKED)

    def buy(self, numbers):
        paid = numbers[: int(min(self.money, len(numbers)))]
        self.labels[paid], self.money, self.out_of_money = (
            self.truth[paid],
            self.money - len(paid),
            len(paid) < len(numbers),
        )

    def trainable(self):
        return np.flatnonzero(self.labels >= 0)

    def answered(self):
        return self.labels >= 0


def covered(truth, beliefs, within, copies=None, groups=None, failing=False, **buying):
    """Returns the share of the runs whose interval covers, for each group and then for all rows."""
    copies, hits = np.ones(len(truth), int) if copies is None else copies, []
    rows = None if groups is None else csr_array((copies.astype(float), (np.arange(len(truth)), groups)))
    pool = SimpleNamespace(
        labels=YES_OR_NO,
        can_guess=True,
        learn=lambda *_: None,
        beliefs=lambda: [(slice(None), np.c_[1 - beliefs, beliefs])],
    )
    for seed in range(RUNS):
        buyer = Recorded(np.where(failing, NO_LABEL, truth), **buying)
        sample = CountSample(buyer, YES_OR_NO, copies, rows)
        CountRounds(sample, buyer, pool, within, np.random.default_rng(seed)).run()
        counts, true = sample.counts(), truth @ sample.rows
        hits.append((counts.low[:, 1] <= true) & (true <= counts.high[:, 1]))
    return np.mean(hits, axis=0)


def made_up(share):
    """Returns some true labels, and the beliefs of a model that is sure of all and misses a third of the yeses."""
    rng = np.random.default_rng(0)
    truth = (rng.random(TEXTS) < share).astype(int)
    return truth, np.where(truth & (rng.random(TEXTS) < 2 / 3), 0.99, 0.001)


FEWEST = binom.ppf(0.005, RUNS, 0.95) / RUNS
COMMON, RARE = made_up(0.4), made_up(0.02)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (RARE, {"within": 0.015}),
        ((COMMON[0], 1 - COMMON[1]), {"within": 0.08}),
        (COMMON, {"within": 0.06, "copies": np.random.default_rng(0).zipf(2, TEXTS)}),
        (COMMON, {"within": 0.03, "known": COMMON[0] & (np.arange(TEXTS) % 2)}),
        (COMMON, {"within": 0.01, "money": 90}),
        (COMMON, {"within": 0.08, "failing": COMMON[0] & (np.arange(TEXTS) % 5 == 0)}),
        (made_up(0.05), {"within": 0.1, "groups": np.arange(TEXTS) % 15}),
    ],
    ids=["rare", "reversed model", "copies", "known yeses", "cut short", "yeses fail", "many groups"],
)
def test_intervals_cover(data, options):
    *of_groups, overall = covered(*data, **options)
    assert overall >= FEWEST
    assert np.mean(of_groups or 1) >= 0.94


def test_the_local_model_saves_calls_and_its_run_is_replayed():
    texts, model = tickets(3000), Function()
    result = count(texts, labeller=model)
    plain = aia.count(pa.table({"text": texts}), labels=LABELS, dry_run=True).to_dict()["calls"][1]
    assert result.paid < plain / 2 and covers(result, texts)
    assert count(texts, labeller=model).shares == result.shares
    assert len(model.asked) == result.paid


def test_a_count_after_labelling_needs_few_more_calls(tmp_path):
    texts, model = tickets(3000), Function()
    _, summary = label(texts, labeller=model)
    result = count(texts, labeller=model)
    assert covers(result, texts) and len(model.asked) == len(set(model.asked))
    assert result.paid - summary["paid_texts"] < count(texts, journal=tmp_path / "afresh").paid


def test_batch_takes_few_waves_and_is_replayed():
    texts, waves = tickets(3000), []

    def answer(asked):
        waves.append(len(asked))
        return first_words(asked)

    result = count(texts, labeller=answer, model="m", batch=True)
    assert len(waves) <= 4 and sum(waves) == result.paid and covers(result, texts)
    assert count(texts, labeller=answer, model="m", batch=True).shares == result.shares
    assert sum(waves) == result.paid


@pytest.mark.parametrize("by", [None, "month", "shop"])
def test_plot(tmp_path, by):
    columns = {"sent": ["2024-01-05", "2024-03-05", None] * 20, "shop": [f"${at % 35}$" for at in range(60)]}
    count(tickets(60), columns, by=by, plot=tmp_path / "shares.svg")
    drawn = (tmp_path / "shares.svg").read_text()
    assert {None: "billing", "month": "20 rows with no date", "shop": "30 largest of 35 groups"}[by] in drawn
