import numpy as np
import pytest

from aia.evaluation.differences import Differences, at_equal_cost
from tests.support import patients

OWN, CHEAP, DEAR = KEYS = ("learned", 0.1), ("static", 1.0), ("static", 2.0)


def summed(losses, batches=1):
    total = Differences(KEYS)
    for batch in np.array_split(np.array(losses, float), batches, axis=1):
        part = Differences(KEYS)
        part.add(dict(zip(KEYS, batch, strict=True)))
        total.absorb(part)
    return total


def test_a_rival_between_two_points_has_the_interval_of_the_mixed_rows():
    own, cheap, dear = losses = np.random.default_rng(0).random((3, 4000)) < [[0.2], [0.4], [0.1]]
    curve = [{"policy": "static", "setting": parts, "cost": 4 * parts} for parts in (0.0, 1.0, 2.0)]
    found = summed(losses, batches=3).gain(OWN, at_equal_cost(curve, 5))
    by_row = 0.75 * cheap + 0.25 * dear - own
    doubt = 1.96 * by_row.std() / 4000**0.5
    assert found["gain"] == pytest.approx(by_row.mean())
    assert found["interval"] == pytest.approx([by_row.mean() - doubt, by_row.mean() + doubt], abs=1e-4)


@pytest.mark.parametrize(("more_wrong", "proof"), [(0, False), (3, False), (4, False), (8, True)])
def test_only_the_rows_that_differ_count_and_a_handful_proves_nothing(more_wrong, proof):
    own, rival = np.arange(1000) < 300, np.arange(1000) < 300 + more_wrong
    low, high = summed([own, rival, rival]).gain(OWN, {CHEAP: 1})["interval"]
    assert (low > 0, high > 0) == (proof, True)


def test_the_gains_are_those_that_the_curves_show(table_model):
    rows = patients(150, 3)
    report = table_model.evaluate(rows, spend="20%").to_dict()
    chosen, gains = report["chosen"], report["gains"]
    assert gains["everything"]["gain"] == pytest.approx(report["full"]["loss"] - chosen["loss"])
    for name in ("learned", "static", "threshold", "random"):
        costs, losses = ([point[field] for point in report["curves"][name]] for field in ("cost", "loss"))
        assert gains[name]["gain"] == pytest.approx(np.interp(chosen["cost"], costs, losses) - chosen["loss"])
    share_well = rows["diagnosis"].to_pylist().count("well") / 150
    assert (report["constant"]["answer"], report["constant"]["accuracy"]) == ("well", share_well)
    assert gains["constant"]["gain"] == pytest.approx(chosen["accuracy"] - share_well)
