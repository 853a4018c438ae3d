"""Ordinary data from which a model could learn to be sure and wrong."""

import json
import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.data.columns.warnings import label_warnings, several_labels
from aia.options.training import train_options
from aia.training.inspection import inspect_data
from tests.support import accuracy, reviews

RNG = np.random.default_rng(0)
ROWS = 200


def inspected(columns, **options):
    return inspect_data(pa.table(columns), train_options(**options))


@pytest.mark.parametrize(
    ("name", "cells", "is_id"),
    [
        ("PatientID", RNG.permutation(10 * ROWS)[:ROWS], True),
        ("record_no", [f"R-{row:04}" for row in range(ROWS)], True),
        ("patient id", np.arange(ROWS) // 4, True),
        ("n", 1001 + np.arange(ROWS), True),
        ("ward_id", RNG.integers(5, size=ROWS), False),
        ("thyroid", RNG.permutation(10 * ROWS)[:ROWS], False),
        ("dose_ID", RNG.random(ROWS), False),
    ],
)
def test_an_id_is_no_part(name, cells, is_id, caplog):
    with caplog.at_level(logging.INFO, "aia"):
        facts = inspected({name: cells, "marker": RNG.random(ROWS), "label": np.arange(ROWS) < 80})
    assert (
        (name not in facts["prices"])
        == is_id
        == ("they are ids" in caplog.text or "Grouping by" in caplog.text)
    )


def test_a_priced_id_is_kept_with_a_warning(caplog):
    facts = inspected({"id": np.arange(ROWS), "label": np.arange(ROWS) < 80}, costs={"id": 1})
    assert list(facts["prices"]) == ["id"]
    assert "look like ids" in caplog.text


@pytest.mark.parametrize("rows", [6, ROWS])
def test_an_id_is_no_label(rows, caplog):
    facts = inspected({"id": np.arange(rows), "text": [f"We stayed in room {row}." for row in range(rows)]})
    assert facts["label_column"] is None
    assert "aia.label" in caplog.text


def test_lists_of_labels_are_refused(tmp_path):
    rows = [{"a": row % 7, "label": [["bug"], ["bug", "refund"], []][row % 3]} for row in range(30)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for data in (tmp_path / "rows.jsonl", pa.Table.from_pylist(rows)):
        with pytest.raises(aia.AiaError, match="only one label per row"):
            aia.train(data)


@pytest.mark.parametrize(
    ("labels", "several"),
    [
        (["['a']", "['a', 'b']"], True),
        (["[1]", "[1, 2]"], True),
        (["[0, 10]", "[10, 20]"], False),
        (["[spam]", "ham"], False),
    ],
)
def test_ranges_and_bracketed_words_are_no_lists(labels, several):
    assert bool(several_labels(labels, "label")) == several


def test_labels_joined_in_one_cell_get_a_warning():
    [warning] = label_warnings({"bug": 40, "refund": 40, "bug; refund": 9}, "tags")
    assert "hold several labels" in warning


@pytest.fixture(scope="module")
def without_gaps():
    """The eighth with the lowest level are sick."""
    level, noise = np.random.default_rng(0).normal(size=(2, 400))
    return pa.table({"level": level, "noise": noise, "label": np.where(level < -1.15, "sick", "well")})


@pytest.mark.parametrize(
    ("options", "gaps"),
    [({}, 0), ({}, 1), ({"costs": {"level": 0, "noise": 1}}, 0), ({"predictor": "naive-bayes"}, 0)],
    ids=["blend", "one gap", "free", "naive-bayes"],
)
def test_a_gap_that_training_did_not_see_is_no_evidence(without_gaps, options, gaps):
    level = pa.array(without_gaps["level"].to_numpy(), mask=np.arange(400) < gaps)
    model = aia.train(without_gaps.set_column(0, "level", level), lam=0.1, jobs=1, **options)
    episode = model.start(known={"level": None, "noise": 0})
    assert 0.04 < episode.answer().probabilities["sick"] < 0.3
    assert model.predict_one({"level": -3, "noise": 0}, lam=0).label == "sick"


@pytest.mark.parametrize("leaks", [True, False])
def test_a_part_that_gives_the_label_away_gets_a_warning(leaks, caplog):
    x = np.random.default_rng(0).normal(size=(2, ROWS))
    x[1] += 20 * leaks * np.sign(x.sum(axis=0))
    aia.train(
        pa.table({"a": x[0], "b": x[1], "label": x.sum(axis=0) > 0}), lam=0.1, predictor="naive-bayes", jobs=1
    )
    assert ("almost perfectly" in caplog.text) == ("from this alone: b." in caplog.text) == leaks


@pytest.mark.parametrize("seed", [0, 2])
def test_a_sentence_counts_where_training_had_only_a_greeting(seed):
    rows, test = reviews(500, seed), reviews(400, seed=1)
    greeted = ["Dear team, thank you for reading. " + text for text in rows["text"].to_pylist()]
    model = aia.train(rows.set_column(1, "text", pa.array(greeted)), lam=0.1, jobs=1)
    assert [model.predict_one(f"The room was {word}.").label for word in ("awful", "average", "superb")] == [
        1,
        3,
        5,
    ]
    assert accuracy(model.predict(test, spend="100%"), test["rating"]) > 0.9


def waves(each, seed):
    """Twelve classes, by their frequency."""
    labels = np.tile(np.arange(1, 13), each)
    steps = np.sin(labels[:, None] * np.arange(24) / 6) + np.random.default_rng(seed).normal(
        0, 0.1, (len(labels), 24)
    )
    return pa.table({"series": steps.tolist(), "label": labels})


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("each", [1, 2])
def test_few_series_a_class_do_as_well_as_the_nearest_neighbour(each, seed, caplog):
    model, test = aia.train(waves(each, seed), lam=0.1, window=4, jobs=1), waves(5, 1)
    assert accuracy(model.predict(test, spend="100%"), test["label"]) > 0.95
    assert accuracy(model.predict(test), test["label"]) > 0.85
    assert ("none can be held out" in caplog.text) == (each == 1)


def test_a_table_with_one_row_a_class_is_refused():
    with pytest.raises(aia.AiaError, match="that no other row has"):
        aia.train(pa.table({"a": RNG.random(12), "label": list("abcdefghijkl")}))
