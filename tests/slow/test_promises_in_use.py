"""--coverage, --recall and --accuracy hold under a cap, and for rows that leave the measured path."""

import numpy as np
import pyarrow as pa
import pytest

import aia

PRICES = {"rooms": 0, "age": 1, "zone": 2, "area": 5}
QUICKLY = {"lam": [0.02, 0.3], "jobs": 1}
TREE = pa.table(
    {"node": ["0", "1", "2", "3", "low", "high"], "parent": ["low", "low", "high", "high", "any", "any"]}
)


def homes(count, seed):
    """The zone multiplies the price, so without it the error is large even where all else is known."""
    rng = np.random.default_rng(seed)
    area, zone, age = rng.uniform(40, 180, count), rng.integers(3, size=count), rng.uniform(0, 80, count)
    price = area * (1.4 + 0.5 * zone) - 0.4 * age + rng.normal(0, 8, count)
    rooms = (area / 35 + rng.normal(0, 2, count)).round()
    return pa.table({"rooms": rooms, "age": age, "zone": zone * 1.0, "area": area, "label": price})


def signs(count, seed, classes):
    """The dearer a part, the more it tells."""
    rng = np.random.default_rng(seed)
    label = rng.integers(4, size=count) if classes == 4 else (rng.random(count) < 0.25).astype(int)
    strengths = zip(PRICES, (0.2, 1.2, 1.5, 4), strict=True)
    return pa.table(
        {name: own * label + rng.normal(size=count) for name, own in strengths} | {"label": label}
    )


def without(model, rows, lacking, **point):
    def fetch(part, asked):
        return aia.UNAVAILABLE if part == lacking else rows[part].take(asked["id"])

    sheet = rows.select(["rooms"]).append_column("id", pa.array(range(len(rows))))
    return model.predict(sheet, fetch=fetch, **point)


WAYS = {
    "a cap that fits all but one part": lambda model, rows, **given: model.predict(rows, budget=6, **given),
    "a cap as a share": lambda model, rows, **given: model.predict(rows, budget="40%", **given),
    "a cap between sums": lambda model, rows, **given: model.predict(rows, budget=1.5, **given),
    "a cap and a spend": lambda model, rows, **given: model.predict(rows, budget=6, spend=4, **given),
    "no zone": lambda model, rows, **given: without(model, rows, "zone", spend="100%", **given),
    "no area": lambda model, rows, **given: without(model, rows, "area", **given),
    "blank area": lambda model, rows, **given: model.predict(
        rows.set_column(3, "area", pa.nulls(len(rows), pa.float64())), spend="100%", **given
    ),
    "unasked and early": lambda model, rows, **given: model.next(
        rows.select(["rooms", "age"]), spend="100%", **given
    ),
}
HOMES, TWO, FOUR = homes(2000, 9), signs(4000, 9, 2), signs(2000, 9, 4)


@pytest.fixture(scope="module")
def of_homes():
    return [aia.train(homes(600, seed), costs=PRICES, predictor="linear", **QUICKLY) for seed in range(2)]


@pytest.fixture(scope="module")
def of_two():
    return [aia.train(signs(1500, seed, 2), costs=PRICES, predictor="linear", **QUICKLY) for seed in range(4)]


@pytest.fixture(scope="module", params=range(3))
def of_four(request):
    return aia.train(
        signs(2000, request.param, 4), costs=PRICES, predictor="linear", hierarchy=TREE, **QUICKLY
    )


def coverage(answers):
    (low, high), prices = np.array(answers["interval"].to_pylist()).T, HOMES["label"].to_numpy()
    return np.mean((low <= prices) & (prices <= high))


@pytest.mark.parametrize("way", WAYS)
def test_intervals_cover_about_what_is_asked(of_homes, way):
    assert 0.87 < np.mean([coverage(WAYS[way](model, HOMES)) for model in of_homes]) < 0.94


@pytest.mark.parametrize("way", WAYS)
def test_the_recall_holds_without_calling_all_rows_positive(of_two, way):
    """One model in twenty may break the promise, so it is the models' mean that must keep it."""
    called = np.array([WAYS[way](model, TWO, recall="90%")["label"].to_numpy() == 1 for model in of_two])
    ill = TWO["label"].to_numpy() == 1
    assert called[:, ill].mean() >= 0.9
    # One weak sign alone needs about 60% of false alarms, even at the best threshold.
    assert called[:, ~ill].mean() < (0.85 if way == "unasked and early" else 0.75)


@pytest.mark.parametrize("way", WAYS)
def test_the_hedge_holds_without_always_answering_the_root(of_four, way):
    nodes, labels = np.array(WAYS[way](of_four, FOUR, accuracy="90%")["node"]), FOUR["label"].to_numpy()
    right = (nodes == labels.astype(str)) | (nodes == np.where(labels < 2, "low", "high")) | (nodes == "any")
    assert right.mean() >= 0.9 and (nodes == "any").mean() < 0.75


@pytest.mark.parametrize("blank", [False, True])
def test_eval_reports_the_intervals_that_predict_gives(of_homes, blank):
    rows = HOMES.set_column(2, "zone", pa.nulls(len(HOMES), pa.float64())) if blank else HOMES
    point = {"spend": "100%"} if blank else {"budget": 6}
    expected = coverage(of_homes[0].predict(rows, **point))
    assert of_homes[0].evaluate(rows, **point).chosen["coverage"] == pytest.approx(expected, abs=0.001)


def test_an_episode_gets_the_interval_of_a_sheet_with_the_same_parts(of_homes):
    model, [row] = of_homes[0], HOMES[:1].to_pylist()
    lacking = model.start(spend="100%").run(
        {part: lambda part=part: row[part] for part in ("rooms", "age", "area")}
    )
    assert lacking.interval == pytest.approx(
        without(model, HOMES[:1], "zone", spend="100%")["interval"][0].as_py()
    )
    stopped = model.start(spend="100%", known={"rooms": row["rooms"]})
    stopped.stop()
    [waiting] = model.next(HOMES[:1].select(["rooms"]), spend="100%")["interval"].to_pylist()
    assert stopped.answer().interval == pytest.approx(waiting)
