import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import aia
from aia.options.training import train_options
from aia.training.inspection import inspect_data
from tests.support import accuracy, run_aia
from tests.tasks.series.signals import STEPS, as_lists, as_wide, bumps, write_ucr

FIELDS = ["label", "confidence", "parts", "cost"]


def answers(model, data, **point):
    return model.predict(data, **point).select(FIELDS).to_pylist()


def inspected(data, **options):
    return inspect_data(data, train_options(**options))


def test_it_stops_once_the_telling_steps_have_come(model):
    data = as_lists(*bumps(100, seed=1))
    found = model.predict(data, min_accuracy="90%")
    assert accuracy(found, data["label"]) >= 0.9
    assert np.mean(found["cost"]) <= 12
    assert set(found["full_cost"].to_pylist()) == {STEPS}
    assert all(parts == list(range(len(parts))) for parts in found["parts"].to_pylist())
    assert accuracy(model.predict(data, spend="100%", budget=8), data["label"]) < 0.65


@pytest.mark.parametrize("point", [{}, {"spend": "100%", "budget": 8}])
def test_changing_a_future_step_changes_nothing(model, point):
    values, labels = bumps(30, seed=1)
    before = answers(model, as_lists(values, labels), **point)
    values[np.arange(STEPS) >= np.array([[row["cost"]] for row in before])] = 99
    assert answers(model, as_lists(values, labels), **point) == before


@pytest.mark.parametrize("spend", ["40%", "100%"])
@pytest.mark.parametrize(("name", "window"), [("model", 4), ("ragged_model", 1)])
def test_live_and_batch_agree(request, name, window, spend):
    model = request.getfixturevalue(name)
    data = as_lists(*bumps(15, seed=2, lengths=(5, STEPS)))
    for series, row in zip(data["signal"].to_pylist(), answers(model, data, spend=spend), strict=True):
        episode = model.start(spend=spend)
        while (part := episode.next_part()) is not None:
            if steps := series[part * window : (part + 1) * window]:
                episode.observe(steps if window > 1 else steps[0])
            else:
                episode.end()
        live = episode.answer()
        assert (live.label, list(live.parts), live.cost) == (row["label"], row["parts"], row["cost"])
        assert live.confidence == pytest.approx(row["confidence"], abs=1e-5)


@pytest.mark.parametrize("value", [1.5, [], [1, 2, 3, 4, 5], [1, "high"], [1, 1e300], {"a": 1}, [[1, 2]]])
def test_a_bad_window_leaves_the_episode_as_it_was(model, value):
    episode = model.start()
    with pytest.raises(aia.AiaError, match="Part 0 must be a list of 4 numbers"):
        episode.observe(value)
    assert (episode.next_part(), episode.answer().cost) == (0, 0)


def test_an_episode_goes_on_past_missing_windows(model):
    episode = model.start(spend="100%")
    episode.observe(None)
    episode.unavailable()
    episode.observe(np.array([-2, -2, np.nan, -2]))
    episode.end()
    answer = episode.answer()
    assert (answer.label, list(answer.parts), answer.cost) == (2, [0, 2], 8)


def test_every_layout_gives_the_same_answers(model, tmp_path):
    values, labels = bumps(12, seed=4, lengths=(9, STEPS))
    lists = as_lists(values, labels)
    (tmp_path / "lists.jsonl").write_text("\n".join(map(json.dumps, lists.to_pylist())))
    expected = answers(model, lists)
    for data in (
        write_ucr(tmp_path / "tabs.tsv", values, labels),
        write_ucr(tmp_path / "unlabelled.csv", values, None, ","),
        write_ucr(tmp_path / "wider.tsv", np.pad(values, ((0, 0), (0, 3)), constant_values=np.nan), labels),
        tmp_path / "lists.jsonl",
    ):
        assert answers(model, data) == expected
    series = lists["signal"][0].as_py()
    for item in (series, np.array(series), " ".join(map(str, series))):
        assert model.predict_one(item).confidence == pytest.approx(expected[0]["confidence"])


def test_the_task_is_inferred_only_when_clear(train_file, tmp_path):
    values, labels = bumps(30)
    aligned = write_ucr(tmp_path / "old_TRAIN", values, labels, "", "%16.7e")
    european = tmp_path / "european.csv"
    european.write_text(train_file.read_text().replace("\t", ";").replace(".", ","))
    for data in (train_file, aligned, european, as_lists(values, labels)):
        facts = inspected(data)
        assert (facts["task"], facts["steps"], facts["labels"]) == (
            "series",
            STEPS,
            {"1": facts["rows"] / 2, "2": facts["rows"] / 2},
        )
    label_last = write_ucr(tmp_path / "last.csv", np.column_stack([values, labels]), None, ",")
    assert inspected(label_last)["task"] == inspected(as_wide(values, labels))["task"] == "table"
    assert inspected(label_last, task="series")["label_column"] == str(STEPS)


def test_the_default_window_follows_the_length():
    values, labels = bumps(12)
    assert inspected(as_lists(values, labels))["window"] == 1
    assert inspected(as_lists(np.tile(values, 5), labels))["window"] == 4


def test_a_wide_table_is_read_by_its_column_names():
    model = aia.train(as_wide(*bumps(40)), task="series", window=6)
    data = as_wide(*bumps(20, seed=1))
    assert answers(model, data.select(data.column_names[::-1])) == answers(model, data)
    shorter = model.predict(data.select([f"t{step}" for step in range(12)]), spend="100%")
    assert (accuracy(shorter, data["label"]), shorter["total_parts"][0].as_py()) == (1, 2)
    with pytest.raises(aia.AiaError, match='no column "t3"'):
        model.predict(data.drop_columns("t3"))


def test_bad_rows_are_skipped_and_long_ones_cut(model):
    rows = pa.table({"signal": ["1 2 3 4 5 6", "", "1 2 x 4 5 6", "1 2 1e99 4 5", "0 " * 40]})
    found = model.predict(rows, spend="100%")
    assert found["skipped"].to_pylist() == [None, "empty series", *["a step that is not a number"] * 2, None]
    assert found["total_parts"].to_pylist() == [2, None, None, None, 6]


def test_the_cost_of_delay_holds_until_the_next_part_listed(ragged_model):
    answer = ragged_model.predict_one([0.0] * 14, spend="100%")
    assert answer.cost == answer.full_cost == 2 * 0 + 8 * 1 + 4 * 5
    assert ragged_model.predict_one([0.0] * 14, spend="100%", budget=15).cost == 13


def test_costs_can_name_columns():
    costs = pa.table({"part": ["t0", "t16"], "cost": [1, 2.5]})
    assert inspected(as_wide(*bumps(12)), task="series", window=8, costs=costs)["prices"] == [1, 1, 2.5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1", "Add a row for part 0"),
        ("0,1\n22,1", 'line 3: there is no part "22". Give a number from 0 to 21'),
        ("0,1\n0,2", "listed twice"),
        ("0,1\n5,0", "only the first parts of a series can be free"),
        ("0,-1", "the cost is -1"),
        ("0,0", "every part is free"),
    ],
)
def test_a_wrong_costs_file_is_explained(train_file, tmp_path, rows, message):
    (tmp_path / "costs.csv").write_text(f"part,cost\n{rows}\n")
    with pytest.raises(aia.AiaError, match=message):
        aia.train(train_file, costs=tmp_path / "costs.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"window": STEPS}, "leaves one part"), ({"order": "free"}, "arrive in order")],
)
def test_a_wrong_option_is_explained(train_file, options, message):
    with pytest.raises(aia.AiaError, match=message):
        aia.train(train_file, **options)


@pytest.mark.parametrize("predictor", ["trees", "linear", LogisticRegression()])
def test_other_predictors(predictor):
    model = aia.train(as_lists(*bumps(60, lengths=(13, STEPS))), window=6, predictor=predictor, lam=0.1)
    data = as_lists(*bumps(40, seed=1))
    assert accuracy(model.predict(data, spend="100%"), data["label"]) >= 0.9


def test_ask_takes_windows(model, tmp_path):
    model.save(tmp_path / "model.aia")
    lines = [
        {"start": {}},
        {"value": [0, 0, 0, 0]},
        {"value": [0, 0, 0, 0]},
        {"value": [2, 2]},
        {"end": True},
    ]
    asked = run_aia(
        "ask", tmp_path / "model.aia", "--json", "--spend", "100%", stdin="\n".join(map(json.dumps, lines))
    )
    *wants, last = map(json.loads, asked.stdout.splitlines())
    assert [(reply["want"], reply["price"]) for reply in wants] == [(0, 4), (1, 4), (2, 4), (3, 4)]
    assert (last["done"], last["label"], last["parts"]) == (True, 1, [0, 1, 2])
