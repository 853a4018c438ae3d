import numpy as np
import pytest

from aia.experiments.results import Claim, Estimate


def test_an_item_that_is_tested_again_does_not_narrow_the_interval():
    values = np.random.default_rng(0).random(50)
    once, thrice = Estimate.of_mean(values), Estimate.of_mean(np.tile(values, 3), np.tile(np.arange(50), 3))
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(
    ("ours", "positive", "not_below", "within"),
    [
        (Estimate(2, 1, 3), "held", "held", "not held"),
        (Estimate(0.5, -1, 2), "not held", "held", "held"),
        (Estimate(-2, -3, -1), "not held", "not held", "not held"),
    ],
)
def test_verdicts_follow_from_the_estimate(ours, positive, not_below, within):
    assert Claim.positive("", None, ours).verdict == positive
    assert Claim.not_below("", None, ours).verdict == not_below
    assert Claim.within("", None, ours, low=0, high=1).verdict == within
