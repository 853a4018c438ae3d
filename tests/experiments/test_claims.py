import numpy as np
import pytest

from aia.experiments.claims import Claim, Measurement


def test_an_item_that_is_tested_again_does_not_narrow_the_interval():
    values = np.random.default_rng(0).random(50)
    once, thrice = (
        Measurement.of_mean(values),
        Measurement.of_mean(np.tile(values, 3), np.tile(np.arange(50), 3)),
    )
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(
    ("ours", "positive", "not_below", "within"),
    [
        (Measurement(2, 1, 3), "held", "held", "not held"),
        (Measurement(0.5, -1, 2), "not held", "held", "not held"),
        (Measurement(0.5, 0.2, 0.8), "held", "held", "held"),
        (Measurement(-2, -3, -1), "not held", "not held", "not held"),
    ],
)
def test_verdicts_follow_from_the_estimate(ours, positive, not_below, within):
    assert Claim.positive("", None, ours, "").verdict == positive
    assert Claim.not_below("", None, ours, cause="").verdict == not_below
    assert Claim.within("", None, ours, low=0, high=1, cause="").verdict == within


def test_an_interval_covers_both_the_rows_and_the_seeds():
    rows = np.random.default_rng(0).normal(size=400)
    alone, agreeing = Measurement.of_mean(rows), Measurement.of_seeds(np.array([rows] * 3))
    assert vars(agreeing) == pytest.approx(vars(alone))
    differing, seeds_alone = (
        Measurement.of_seeds(rows + np.array([[-1], [0], [1]])),
        Measurement.of_mean([-1, 0, 1]),
    )
    assert differing.value == pytest.approx(alone.value)
    assert differing.high - differing.value == pytest.approx(seeds_alone.high, rel=0.02)


@pytest.mark.parametrize(
    ("lead", "cause"),
    [
        (Measurement(2, 1, 3), None),
        (Measurement(-2, -3, -1), "Given."),
        (Measurement(2, -1, 5), "too few to rule out chance"),
    ],
)
def test_a_claim_that_does_not_hold_has_its_cause(lead, cause):
    found = Claim.positive("", 3, lead, "Given.").cause
    assert found is None if cause is None else cause in found


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    estimate = Measurement.by_jackknife(values.mean(), [np.delete(values, at).mean() for at in range(12)])
    assert vars(estimate) == pytest.approx(vars(Measurement.of_mean(values)))
