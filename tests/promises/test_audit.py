import numpy as np
import pytest
from scipy.stats import hypergeom

from aia.promises.audit import Audit, AuditSample, draw_rows
from aia.promises.bounds import most_wrong


@pytest.mark.parametrize(("rows", "drawn"), [(30, 1), (60, 25), (400, 40)])
def test_the_bound_is_wrong_no_more_often_than_its_level_and_is_the_least_such(rows, drawn):
    outcomes, totals = np.arange(drawn + 1), np.arange(rows + 1)[:, None]
    bounds = np.array([most_wrong(rows, drawn, wrong, 0.045) for wrong in outcomes])
    chances = hypergeom.pmf(outcomes, rows, totals, drawn)
    assert (chances * (bounds < totals)).sum(axis=1).max() <= 0.045
    assert (chances.cumsum(axis=1)[bounds, outcomes] > 0.045).all()


def test_rows_are_drawn_and_not_texts():
    copies, rng = np.array([1, 8, 1]), np.random.default_rng(0)
    assert sorted(draw_rows(copies, 10, rng)) == [0, *[1] * 8, 2]
    assert np.mean([draw_rows(copies, 1, rng)[0] == 1 for _ in range(500)]) == pytest.approx(0.8, abs=0.05)


def sampled(audit, is_paid, size, rng, stake=0.5):
    among = audit.eligible(np.flatnonzero(~is_paid))
    drawn = among[draw_rows(audit.copies[among], size, rng)]
    is_paid[drawn] = True
    return audit.with_sample(among, AuditSample(drawn, (stake,)))


def test_one_sample_with_no_error_bounds_them_by_the_formula():
    is_paid, none = np.zeros(1000, bool), np.zeros(1000, bool)
    audit = sampled(
        Audit.of(np.zeros(1000, int), np.ones(1000, int)), is_paid, 100, np.random.default_rng(0), 0.9
    )
    # 0.91 ** -32 is the first power above 20.
    assert audit.evidence(0, none, ~is_paid, 0.05).most_errors == 31
    # A drawn row with no answer counts as an error.
    assert audit.evidence(0, none, ~is_paid | (np.arange(1000) == audit.drawn[0]), 0.05).most_errors == 56


@pytest.mark.parametrize("most_copies", [1, 6])
def test_the_sequential_bound_holds_at_every_look_whatever_is_paid_for_between(most_copies):
    rng, broken, runs = np.random.default_rng(0), 0, 150
    for _ in range(runs):
        copies, is_error, is_paid = (
            rng.integers(1, most_copies + 1, 600),
            np.arange(600) < 40,
            np.zeros(600, bool),
        )
        audit, is_broken = Audit.of(np.zeros(600, int), copies), False
        for _ in range(8):
            audit = sampled(audit, is_paid, 25, rng)
            is_paid[np.flatnonzero(is_error & ~is_paid)[:2]] = True
            bound = audit.evidence(0, is_error & is_paid, ~is_paid, 0.3).most_errors
            is_broken |= bound < copies[is_error & ~is_paid].sum()
        broken += is_broken
    # A bound that was never wrong would be too wide to be of use.
    assert 0.08 < broken / runs <= 0.3


@pytest.mark.parametrize("samples", [1, 3])
def test_the_errors_left_are_estimated_without_bias_and_covered(samples):
    rng, gaps, covered = np.random.default_rng(0), [], 0
    for _ in range(80):
        is_error, is_paid = np.arange(1000) < 120, np.zeros(1000, bool)
        audit = Audit.of(np.zeros(1000, int), np.ones(1000, int))
        for _ in range(samples):
            audit = sampled(audit, is_paid, 300 // samples, rng)
            is_paid[np.flatnonzero(is_error & ~is_paid)[:10]] = True
        texts, left = np.flatnonzero(is_error & is_paid), (is_error & ~is_paid).sum()
        estimate, low, high = audit.errors_left(texts, np.ones((len(texts), 1), bool), is_paid)[:, 0]
        gaps.append(estimate - left)
        covered += low <= left <= high and high - low < 90
    assert abs(np.mean(gaps)) < 5
    assert covered >= 72
