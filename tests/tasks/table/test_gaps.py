"""Past records, in which tests were ordered for those who looked ill."""

import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.core.layout import Layout
from aia.options.training import train_options
from aia.tasks.table.imputation import impute
from aia.training.inspection import inspect_data
from tests.support import accuracy, fitted_of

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
    assert 1 - fitted_of(model).frontier.full_loss == pytest.approx(found, abs=0.04)


def worded(rows, word):
    for place in 1, 2:
        cells = [word if cell is None else str(cell) for cell in rows[place].to_pylist()]
        rows = rows.set_column(place, rows.column_names[place], [cells])
    return rows


def meaning(rows, **options):
    return inspect_data(rows, train_options(**options))["empty"]


@pytest.mark.parametrize(("word", "options"), [("", {}), ("?", {}), ("NA", {"empty": "unmeasured"})])
def test_gaps_that_predict_the_label_are_not_learned_from(word, options, caplog):
    live = records(1000, 1, complete=True)
    with caplog.at_level(logging.INFO, "aia"):
        trained = aia.train(worded(records(300), word), **options, **QUICK)
    assert ('nobody ordered (empty="unmeasured")' in caplog.text) == (not options)
    assert accuracy(trained.predict(live, spend="100%"), live["label"]) > 0.8


def test_gaps_are_learned_from_where_the_user_says_that_they_were_bought():
    misled = aia.train(records(300), empty="missing", **QUICK)
    # 30% are.
    assert (
        misled.predict(records(1000, 1, complete=True), spend="100%")["label"].to_pylist().count("ill") > 400
    )
    found = misled.evaluate(records(200, 2), spend="100%").to_dict()
    assert found["lacking"]["empty"] == "missing" and found["chosen"]["cost"] == 12


@pytest.mark.parametrize(
    ("word", "options"),
    [
        *((word, {}) for word in ("NULL", "n/a", "-", ".", "Not done", "unavailable")),
        ("-999", {"missing": "-999"}),
    ],
)
def test_any_word_for_no_value_marks_a_gap(word, options):
    facts = inspect_data(worded(records(200), word), train_options(**options))
    assert (facts["empty"], facts["rows"]) == ("unmeasured", 200)
    assert (
        inspect_data(worded(records(200)[1:], word), train_options(**options))["example"]
        == (inspect_data(records(200)[1:], train_options())["example"])
    )


def test_a_model_that_met_words_for_gaps_does_not_pay_for_them_in_a_file_but_does_in_live_use(tmp_path):
    aia.train(worded(records(200), "NA"), predictor="linear", **QUICK).save(tmp_path / "m.aia")
    trained, row = aia.load(tmp_path / "m.aia"), {"age": 50, "useless": "0", "telling": "?"}
    assert trained.predict(pa.Table.from_pylist([row]), spend="100%")["cost"].to_pylist() == [2]
    assert trained.predict_one(row, spend="100%").cost == 2
    assert trained.start(spend="100%").run({part: lambda part=part: row[part] for part in row}).cost == 12
    [case] = trained.next(pa.Table.from_pylist([row]), spend="100%").to_pylist()
    assert (case["parts"], case["cost"]) == (["age", "useless", "telling"], 12)


@pytest.mark.parametrize("seed", range(3))
def test_gaps_at_random_in_many_columns_are_missing(seed, caplog):
    rng = np.random.default_rng(seed)
    columns = {f"c{at}": pa.array(rng.random(200), mask=rng.random(200) < at / 120) for at in range(100)}
    with caplog.at_level(logging.INFO, "aia"):
        assert meaning(pa.table(columns | {"label": rng.integers(2 + 4 * seed, size=200)})) == "missing"
    assert 'no result (empty="missing")' in caplog.text


def test_gaps_may_predict_a_number():
    rows = records(300)
    noise, ill = np.random.default_rng(1).normal(size=300), rows["label"].to_numpy() == "ill"
    assert meaning(rows.set_column(3, "label", [5 * ill + noise])) == "unmeasured"
    assert meaning(rows.set_column(3, "label", [noise])) == "missing"


def test_only_a_priced_part_without_any_value_is_a_gap():
    rows = records(300)
    rows = rows.set_column(2, "telling", worded(rows, "NA")["useless"]).append_column(
        "flag", [np.arange(300) % 2]
    )

    def panel(columns, cost):
        return pa.table({"part": ["age", "panel"], "cost": [1, cost], "columns": ["", columns]})

    assert meaning(rows, costs=panel("useless|telling", 5)) == "unmeasured"
    assert meaning(rows, costs=panel("useless|telling", 0)) == "missing"
    assert meaning(rows, costs=panel("useless|flag", 5)) == "missing"


def test_none_is_a_result_among_categories():
    ill = records(300)["label"].to_numpy() == "ill"
    assert meaning(pa.table({"pain": np.where(ill, "severe", "none"), "label": ill})) == "missing"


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
    assert fitted_of(trained).task.columns[1].categories is None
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
    assert "may differ in live use" in caplog.text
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
    found = impute(np.where(gaps, np.nan, values), gaps, labels, layout, rng)
    assert (found[~gaps] == values[~gaps]).all()
    slopes = np.linalg.lstsq(np.column_stack([seen, labels])[gap], found[gap, 1])[0]
    assert slopes == pytest.approx([2, 1], abs=0.15)


def test_calibrating_on_rows_with_gaps_says_that_it_promises_nothing(model, caplog):
    model.calibrate(records(60, 5, complete=True))
    assert "lack a part" not in caplog.text
    model.calibrate(records(60, 5))
    assert "of 60 rows lack a part" in caplog.text
