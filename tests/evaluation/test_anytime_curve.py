import numpy as np
import pytest

from aia.core.loop import Paths
from aia.evaluation.anytime_curve import AnytimeCurve


def test_areas_and_curve_of_two_episodes_worked_by_hand():
    # The first is mended at cost 4; the second starts right and is spoilt at cost 5. The budget is 10.
    spent, wrong = np.array([0.0, 1, 4, 0, 5]), np.array([True, True, False, False, True])
    unused = np.zeros(5)
    curve = AnytimeCurve()
    curve.add(
        Paths(np.array([0, 3, 5]), unused, spent, unused, unused, unused), wrong, np.array([10.0, 10.0])
    )
    summary = curve.summary()
    assert summary["area"] == pytest.approx((0.4 + 0.5) / 2)
    assert summary["area_interpolated"] == pytest.approx((0.25 + 0.75) / 2)
    assert summary["final_error"] == 0.5
    errors = {point["cost"]: point["error"] for point in summary["curve"]}
    assert [errors[cost] for cost in (0, 3.9, 4, 4.9, 5, 10)] == [0.5, 0.5, 0, 0, 0.5, 0.5]
