import numpy as np
import pytest

from aia.evaluation.paired import PairedSums
from tests.support import patients

OWN, *RIVAL = KEYS = "own", "cheap", "dear"


def summed(losses, costs=(5, 4, 8), batches=1):
    total, losses = PairedSums(KEYS), np.array(losses, float)
    columns = np.array([losses, [np.broadcast_to(cost, losses.shape[1]) for cost in costs]])
    for batch in np.array_split(columns, batches, axis=2):
        part = PairedSums(KEYS)
        part.add(*batch)
        total.absorb(part)
    return total


def gain_at_equal_cost(sums):
    return sums.difference(sums.loss_at_cost_of(OWN, RIVAL), sums.loss(OWN))


def test_a_rival_between_two_points_has_the_interval_of_the_mixed_rows():
    own, cheap, dear = losses = np.random.default_rng(0).random((3, 4000)) < [[0.2], [0.4], [0.1]]
    gain, reach = gain_at_equal_cost(summed(losses, batches=3))
    by_row = 0.75 * cheap + 0.25 * dear - own
    assert gain == pytest.approx(by_row.mean())
    assert reach == pytest.approx(1.96 * by_row.std() / 4000**0.5, abs=1e-4)


def test_the_interval_allows_for_the_error_of_the_mean_cost():
    random = np.random.default_rng(0)

    def measured():
        losses = random.random(300) < [[0.25], [0.5], [0]]
        return gain_at_equal_cost(summed(losses, (5 * random.exponential(size=300) ** 2 / 2, 0, 10)))

    gains, reaches = np.array([measured() for _ in range(300)]).T
    assert 0.92 <= np.mean(np.abs(gains) <= reaches) <= 0.98


@pytest.mark.parametrize(("more_wrong", "proof"), [(0, False), (3, False), (4, False), (8, True)])
def test_only_the_rows_that_differ_count_and_a_handful_proves_nothing(more_wrong, proof):
    own, rival = np.arange(1000) < 300, np.arange(1000) < 300 + more_wrong
    gain, reach = gain_at_equal_cost(summed([own, rival, rival]))
    assert (gain > reach, reach > 0) == (proof, True)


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


def test_other_spends_are_points_with_the_spend_that_picks_them(table_model):
    rows = patients(40, 3)
    other, *_ = table_model.evaluate(rows).to_dict()["other_spends"]
    assert table_model.evaluate(rows, spend=other.pop("spend")).chosen == other
