"""Past records, in which tests were ordered for those who looked ill."""

import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.core.layout import Layout
from aia.tasks.table.donors import filled
from tests.support import accuracy

PRICES = {"age": 0, "useless": 2, "telling": 10}
QUICK = {"costs": PRICES, "lam": [0.05, 0.3], "order": "sequential", "jobs": 1}


def records(count, seed=0, complete=False):
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.3
    gaps = (rng.random((2, count)) < np.where(ill, 0.1, 0.7)) & (not complete)
    return pa.table({
        "age": pa.array(rng.integers(20, 90, count), mask=np.arange(count) == 3),
        "useless": pa.array(rng.normal(size=count), mask=gaps[0]),
        "telling": pa.array(2 * ill + rng.normal(size=count), mask=gaps[1]),
        "label": np.where(ill, "ill", "well"),
    })  # fmt: skip


@pytest.fixture(scope="module")
def model():
    return aia.train(records(700), empty="unmeasured", **QUICK)


def test_the_frontier_is_that_of_live_use(model):
    live = records(3000, 1, complete=True)
    found = accuracy(model.predict(live, spend="100%"), live["label"])
    # No rule is above 86%.
    assert found > 0.82
    assert 1 - model._fitted.frontier.full_loss == pytest.approx(found, abs=0.04)


def test_by_default_the_gaps_mislead_and_training_says_so(caplog):
    live = records(1000, 1, complete=True)
    misled = aia.train(records(300), **QUICK)
    # 30% are.
    assert misled.predict(live, spend="100%")["label"].to_pylist().count("ill") > 400
    [warning] = [record.message for record in caplog.records if "predict the label" in record.message]
    assert 'empty="missing"' in warning and 'empty="unmeasured"' in warning and "useless" in warning
    found = misled.evaluate(records(200, 2), spend="100%").to_dict()
    assert found["lacking"]["empty"] == "missing" and found["chosen"]["cost"] == 12


def test_gaps_at_random_get_no_warning(caplog):
    rows = records(300).set_column(3, "label", records(300, 5)["label"])
    aia.train(rows, predictor="linear", **QUICK)
    assert "predict the label" not in caplog.text


def test_an_empty_cell_is_not_charged_and_a_word_for_no_result_is(model):
    cells = ["", " ", None, "unavailable", "?", "1.5"]
    rows = pa.table({"age": [None] * 6, "useless": ["0"] * 6, "telling": cells})
    answers = model.predict(rows, spend="100%")
    assert answers["cost"].to_pylist() == [2, 2, 2, 2, 12, 12]
    assert answers["parts"][0].as_py() == ["age", "useless"]
    # Neither is evidence, since training saw no purchase without a result.
    assert len({round(row["ill"], 5) for row in answers["probabilities"].to_pylist()[:4]}) == 1


def test_old_sheets_can_be_trained_on_and_a_part_that_a_label_never_had_is_named(caplog):
    rows = records(100, complete=True)
    flags = [
        "unavailable" if label == "well" else str(row % 2)
        for row, label in enumerate(rows["label"].to_pylist())
    ]
    trained = aia.train(
        rows.set_column(1, "useless", [flags]), empty="unmeasured", predictor="linear", **QUICK
    )
    assert trained._fitted.task.columns[1].categories is None
    assert "cannot learn what they show: useless for well" in caplog.text


def test_a_batch_goes_on_without_a_part_as_an_episode_does(model):
    rows = records(25, 3)
    for row, batch in zip(rows.to_pylist(), model.predict(rows, spend=8).to_pylist(), strict=True):
        had = {part: row[part] for part in PRICES if row[part] is not None or part == "age"}
        live = model.start(spend=8).run({part: lambda value=value: value for part, value in had.items()})
        assert (live.label, live.parts, live.cost) == (batch["label"], batch["parts"], batch["cost"])


def test_eval_says_how_often_a_wanted_part_was_lacking(model, caplog):
    rows = records(200, 2)
    gaps = np.array([rows[part].is_null().to_numpy() for part in ("useless", "telling")])
    with caplog.at_level(logging.INFO, "aia"):
        lacking = model.evaluate(rows, spend="100%").to_dict()["lacking"]
    assert lacking == {
        "empty": "unmeasured",
        "share": gaps.any(axis=0).mean(),
        "parts": {"useless": gaps[0].mean(), "telling": gaps[1].mean()},
    }
    assert "this is not live use" in caplog.text
    answers, chosen = model.predict(rows, spend=6), model.evaluate(rows, spend=6).chosen
    assert chosen["cost"] == pytest.approx(np.mean(answers["cost"]))
    assert chosen["accuracy"] == accuracy(answers, rows["label"])
    assert model.evaluate(records(50, complete=True)).to_dict()["lacking"] is None


def test_donors_keep_what_the_label_and_the_other_parts_say():
    rng = np.random.default_rng(0)
    labels, seen = rng.integers(2, size=3000), rng.normal(size=3000)
    values = np.column_stack([seen, 2 * seen + labels + rng.normal(0, 0.5, 3000)]).astype(np.float32)
    gap = rng.random(3000) < np.where(labels, 0.2, 0.5) + 0.3 * (seen < 0)
    gaps = np.column_stack([0 * gap, gap]) > 0
    layout = Layout.fit(np.ones(2, int), np.zeros(2, int), values)
    found = filled(np.where(gaps, np.nan, values), gaps, labels, layout, rng)
    assert (found[~gaps] == values[~gaps]).all()
    slopes = np.linalg.lstsq(np.column_stack([seen, labels])[gap], found[gap, 1])[0]
    assert slopes == pytest.approx([2, 1], abs=0.15)


def test_calibrating_on_rows_with_gaps_says_that_it_promises_nothing(model, caplog):
    model.calibrate(records(60, 5, complete=True))
    assert "lack a part" not in caplog.text
    model.calibrate(records(60, 5))
    assert "of 60 rows lack a part" in caplog.text
