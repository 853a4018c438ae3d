"""Series of several channels, in every layout, and series with a row for each step."""

import numpy as np
import pyarrow as pa
import pytest

import aia
from tests.tasks.series.signals import STEPS, bumps
from tests.tasks.series.test_series import inspected

WINDOW = 6


def two_channels(count, seed=0):
    """Only the second says anything, and the first is a thousand times as loud."""
    values, labels = bumps(count, seed)
    noise = np.random.default_rng(seed + 1).normal(0, 1000, values.shape).round(1)
    return pa.table({"hum": noise.tolist(), "tilt": values.tolist(), "label": labels})


def long_form(series):
    """Sorted by time, backwards, with the label on one row of each series."""
    return pa.Table.from_pylist(
        [
            {
                "case_id": f"c{number}",
                "time": f"2024-03-12 08:{step:02}",
                "hum": row["hum"][step],
                "tilt": row["tilt"][step],
                "label": None if step else row["label"],
            }
            for step in reversed(range(STEPS))
            for number, row in enumerate(series.to_pylist())
        ]
    )


@pytest.fixture(scope="module")
def sensor():
    return aia.train(
        long_form(two_channels(24)), series_id="case_id", time="time", window=WINDOW, lam=0.1, jobs=1
    )


def answers(model, data, **options):
    return model.predict(data, spend="100%", **options).select(["label", "confidence", "cost"])


def test_a_step_buys_every_channel(sensor):
    fresh = two_channels(40, seed=3)
    found = answers(sensor, fresh)
    assert np.mean(found["label"].to_numpy() == fresh["label"].to_numpy()) > 0.9
    assert set(found["cost"].to_pylist()) == {STEPS}


def test_every_layout_gives_the_same_answers(sensor, tmp_path):
    lists = two_channels(5, seed=3)
    rows = lists.to_pylist()
    wide = pa.table(
        {
            f"{name}_{step}": [row[name][step] for row in rows]
            for name in ("tilt", "hum")
            for step in range(STEPS)
        }
    )
    lines = [":".join([*(",".join(map(str, row[name])) for name in ("hum", "tilt")), "1"]) for row in rows]
    (ts := tmp_path / "a.ts").write_text("@problemName A\n@classLabel true 1\n@data\n" + "\n".join(lines))
    expected = answers(sensor, lists)
    for data in (wide, ts, long_form(lists)):  # the model remembers --series-id and --time
        assert answers(sensor, data) == expected
    steps = np.column_stack([rows[0]["hum"], rows[0]["tilt"]])
    for item in (steps, steps.tolist(), {"tilt": steps[:, 1], "hum": steps[:, 0]}):
        assert sensor.predict_one(item, spend="100%").confidence == expected["confidence"][0].as_py()
    labelled = wide.append_column("label", lists["label"])
    assert inspected(labelled, task="series")["channels"] == ["tilt", "hum"]
    assert inspected(labelled, channels=1)["steps"] == 2 * STEPS


def test_live_and_batch_agree(sensor):
    [row] = two_channels(1, seed=4).to_pylist()
    steps, episode = np.column_stack([row["hum"], row["tilt"]]), sensor.start(spend="100%")
    for wrong in (1.0, [1.0, 2.0], [[1.0, 2.0, 3.0]], {"hum": [1.0]}):
        with pytest.raises(aia.AiaError, match=r"6 steps.*each a number for each of hum, tilt"):
            episode.observe(wrong)
    while (part := episode.next_part()) is not None:
        episode.observe(steps[part * WINDOW : (part + 1) * WINDOW].tolist())
    assert episode.answer().confidence == pytest.approx(sensor.predict_one(steps, spend="100%").confidence)


def test_a_channel_that_stands_still_is_still_a_channel(sensor):
    still = pa.table({"hum": [[5.0] * STEPS], "tilt": two_channels(1)["tilt"], "label": [1]})
    assert answers(sensor, long_form(still)) == answers(sensor, still)
    assert sensor.predict(long_form(still), keep="case_id")["kept"].to_pylist() == [{"case_id": "c0"}]


def test_a_missing_channel_is_named(sensor):
    with pytest.raises(aia.AiaError, match="2 channels hum, tilt, and <table> has tilt"):
        sensor.predict(two_channels(2).drop_columns("hum"))


def test_a_row_for_each_step_is_not_read_as_a_series_each():
    rows = [{"case": n // 8, "at": n % 8, "value": n / 7, "label": n // 8 % 2} for n in range(40)]
    with pytest.raises(aia.AiaError, match='give series_id="case" time="at"'):
        inspected(pa.Table.from_pylist(rows), task="series")
    facts = inspected(pa.Table.from_pylist(rows), series_id="case", time="at")
    assert (facts["rows"], facts["steps"], facts["labels"]) == (5, 8, {"0": 3, "1": 2})


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["1", "2", "2"], "line 3: .* has two rows with the same time"),
        (["1", "soon", "3"], 'line 2: .*"soon"'),
        (["1/2/2024", "2/1/2024", "3/2/2024"], "date_order="),
    ],
)
def test_times_that_give_no_order(times, message):
    with pytest.raises(aia.AiaError, match=message):
        inspected(pa.table({"id": [1, 1, 1], "t": times, "v": [1.0, 2, 3]}), series_id="id", time="t")


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (["10:05", "9:30"], {}),
        (["2 Feb 2024", "30 Jan 2024"], {}),
        (["02/01/2024", "01/13/2024"], {}),
        (["01/02/2024", "02/01/2024"], {"date_order": "dmy"}),
    ],
)
def test_steps_are_put_in_the_order_of_time(times, options):
    rows = pa.table({"id": [1, 1], "t": times, "v": [2.5, 1.5]})
    assert inspected(rows, series_id="id", time="t", **options)["example"] == ["1.5", "2.5"]
