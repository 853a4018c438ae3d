"""--max-drop and aia calibrate."""

import json
import logging

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import multinomial

import aia
from aia.core.errors import UsageError
from aia.frontier.points import OperatingPoint
from aia.promises.bounds import LEVEL, exact_p_value
from aia.promises.max_drop import Certificate
from tests.support import accuracy, reviews, run_aia

FRESH = reviews(3000, seed=5)


@pytest.fixture(scope="module")
def calibrated(text_model):
    return text_model.calibrate(FRESH, budget=[5, 1])


@pytest.mark.parametrize("better", [0, 0.02, 0.1, 0.3])
def test_the_exact_test_keeps_its_level_when_the_promise_is_just_broken(better):
    rows, drop = 40, 0.1
    passing = [
        (worse, improved, rows - worse - improved)
        for improved in range(26)
        for worse in range(min(improved + 4, rows - improved + 1))
        if exact_p_value(rows, worse - improved, worse + improved, drop) <= LEVEL
    ]
    assert (
        0.002 < multinomial.pmf(passing, rows, [better + drop, better, 1 - 2 * better - drop]).sum() <= LEVEL
    )


@pytest.mark.parametrize("largest", [None, 1.0])
def test_over_many_calibration_sets_the_promise_is_rarely_broken(largest):
    """Many points lie just beyond the drop, where picking the cheapest that passes on its own would fail."""
    rng, drops = np.random.default_rng(0), np.array([0, 0.01, 0.03, *np.linspace(0.0501, 0.052, 12)])
    points = tuple(OperatingPoint("learned", drop, 1 - place / 20, drop) for place, drop in enumerate(drops))
    picked = []
    for _ in range(200):
        draws, better = rng.random((len(drops), 600)), drops[:, None] / 2
        differences = 1.0 * (draws < better + drops[:, None]) - (draws > 1 - better)
        picked.append(Certificate.of(points, differences, largest, valid=True).cheapest(0.05).setting)
    assert np.mean(np.array(picked) > 0.05) <= 0.05
    assert np.mean(np.array(picked) >= 0.01) > 0.9


def test_small_data_has_no_certificate_and_says_what_it_would_take(text_model, caplog):
    with caplog.at_level(logging.WARNING, "aia"):
        answers = text_model.predict(FRESH[:50], max_drop="2%")
    assert answers["cost"] == answers["full_cost"]
    assert (
        'No point can be certified for max_drop="2%". The model has no calibration rows. Run model.calibrate on about '
        in caplog.text
    )


def test_a_certified_point_saves_and_keeps_its_promise(calibrated):
    test = reviews(3000, seed=6)
    full = accuracy(calibrated.predict(test, spend="100%"), test["rating"])
    costs = []
    for drop in (0.01, 0.1):
        answers = calibrated.predict(test, max_drop=f"{100 * drop}%")
        assert full - accuracy(answers, test["rating"]) <= drop
        costs.append(np.sum(answers["cost"]) / np.sum(answers["full_cost"]))
    assert 0.95 > costs[0] > costs[1]


def test_a_certificate_holds_only_under_its_own_cap(calibrated, caplog):
    with caplog.at_level(logging.WARNING, "aia"):
        assert np.mean(calibrated.predict(FRESH, max_drop="10%", budget=5)["cost"]) < 3.5
        assert not caplog.text
    with pytest.raises(UsageError, match="more would hardly help"):
        calibrated.predict(FRESH[:5], max_drop="10%", budget=1)
    with pytest.raises(UsageError, match=r"model.calibrate\(budget=4\)"):
        calibrated.predict(FRESH[:5], max_drop="10%", budget=4)


def test_a_cap_of_everything_leaves_the_promise_to_buying_everything(text_model):
    answers = text_model.predict(FRESH[:5], max_drop="1%", budget="100%")
    assert answers["cost"] == answers["full_cost"]


def test_max_drop_does_not_go_with_recall(calibrated):
    with pytest.raises(UsageError, match="does not go with max_drop"):
        calibrated.predict(FRESH[:5], max_drop="10%", recall="80%", positive=calibrated.labels[0])


def test_calibrate_makes_spend_hold_on_other_data(text_model, text_model_file, tmp_path):
    longer, test = (reviews(1500, seed=seed, sizes=(10, 20)) for seed in (7, 8))
    pq.write_table(longer, tmp_path / "longer.parquet")
    assert (
        run_aia(
            "calibrate", text_model_file, tmp_path / "longer.parquet", "-o", tmp_path / "new.aia"
        ).returncode
        == 0
    )
    before, after = (
        model.evaluate(test, spend="40%").chosen for model in (text_model, aia.load(tmp_path / "new.aia"))
    )
    assert before["cost_fraction"] < 0.3
    assert after["cost_fraction"] == pytest.approx(0.4, abs=0.025)
    assert json.loads(run_aia("inspect", tmp_path / "new.aia", "--json").stdout)["calibration_rows"] == 1500


def test_the_training_rows_cannot_certify(text_model):
    with pytest.raises(aia.AiaError, match="were used to train"):
        text_model.calibrate(reviews(1500)[:600])


def test_max_drop_needs_its_percent_sign(calibrated):
    with pytest.raises(aia.AiaError, match="with the % sign"):
        calibrated.predict(FRESH, max_drop="1")


def test_calibrating_again_keeps_the_caps_and_needs_other_rows(calibrated):
    again = calibrated.calibrate(reviews(300, seed=11), budget="50%")
    for cap in (1, 5, "50%"):
        assert len(again.predict(FRESH[:5], max_drop="100%", budget=cap)) == 5
    with pytest.raises(aia.AiaError, match="were used to train or calibrate"):
        calibrated.calibrate(FRESH)
