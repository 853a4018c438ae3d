"""Many whole numbers are a quantity where the rows follow their order, and classes where they are codes."""

import logging

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import aia


def as_table(values, labels):
    return pa.table({"a": values[:, 0], "b": values[:, 1], "c": values[:, 2], "label": labels})


def as_series(values, labels):
    return pa.table({"signal": np.repeat(values, 3, axis=1).tolist(), "label": labels})


def as_texts(values, labels):
    words = np.digitize(values, [-1, -0.5, 0, 0.5, 1])
    texts = [
        f"The bed was b{a} and the view v{b}. We gave room {at} r{c}." for at, (a, b, c) in enumerate(words)
    ]
    return pa.table({"text": texts, "label": labels})


def scores(count, seed=0):
    """From 0 to 39, and evenly, so that the labels alone look like codes."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, 3))
    return values, (values[:, 0] + rng.normal(0, 0.5, count)).argsort().argsort() * 40 // count


def codes(count, seed=0):
    """With gaps between them, so that the labels alone look like a quantity."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(40, size=count)
    return rng.normal(size=(40, 3))[classes] + rng.normal(0, 0.4, (count, 3)), 100 + 7 * classes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", [as_table, as_series, as_texts])
@pytest.mark.parametrize(("data", "target"), [(scores, "number"), (codes, "class")])
def test_the_rows_tell_a_quantity_from_codes(data, target, layout, seed):
    assert aia.inspect(layout(*data(500, seed)))["target"] == target


def test_a_price_in_whole_dollars_is_learned_as_a_number(caplog):
    caplog.set_level(logging.INFO)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 3))
    rows = as_table(values, (100 + 25 * values[:, 0] + rng.normal(0, 4, 600)).round().astype(int))
    model = aia.train(rows[:400], order="sequential", lam=0.05, jobs=1)
    assert "so the model predicts a number. To predict classes" in caplog.text
    assert model.evaluate(rows[400:], spend="100%", jobs=1).to_dict()["chosen"]["rmse"] < 6


def test_the_visits_of_one_patient_do_not_make_a_score_look_like_a_code():
    values, labels = scores(160)
    patients = np.arange(160).repeat(8)
    visits = values[patients] + np.random.default_rng(0).normal(0, 0.05, (len(patients), 3))
    rows = as_table(visits, labels[patients]).append_column("patient", pa.array(patients))
    assert aia.inspect(rows, label="label", group="patient")["target"] == "number"


@pytest.mark.parametrize(
    "options",
    [{"target": "class"}, {"loss": "log"}, {"predictor": LogisticRegression()}],
    ids=lambda options: next(iter(options)),
)
def test_an_option_for_classes_keeps_whole_numbers_as_classes(options):
    values, labels = scores(120)
    quickly = {"predictor": "linear", "order": "sequential", "lam": 0.05, "jobs": 1}
    assert len(aia.train(as_table(values, labels + 20), **quickly | options).labels) == 40
