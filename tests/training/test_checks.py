"""Training's check of its own result."""

import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from tests.support import reviews

WARNING = "not clearly better than buying nothing"


@pytest.fixture
def notices(caplog):
    def train(rows, **options):
        with caplog.at_level(logging.WARNING, "aia"):
            aia.train(rows, lam=0.1, jobs=1, **options)
        return caplog.text

    return train


def measurements(count, share_ill, strength):
    rng = np.random.default_rng(0)
    ill = rng.random(count) < share_ill
    cells = {"a": strength * ill + rng.normal(size=count), "b": rng.normal(size=count)}
    return pa.table(cells | {"label": np.where(ill, "ill", "well")})


def test_texts_that_say_nothing(notices):
    said = notices(reviews(150, telling=0))
    assert WARNING in said
    assert "too few rows; the label or the input is the wrong column" in said


def test_texts_that_tell(notices):
    assert WARNING not in notices(reviews(150))


def test_a_rare_class_gets_the_advice_that_helps(notices, caplog):
    rows, quick = measurements(1000, 0.05, 1), {"predictor": "logistic", "order": "sequential"}
    assert 'loss="balanced"' in notices(rows, loss="zero-one", **quick)
    caplog.clear()
    assert WARNING not in notices(rows, **quick)


def test_free_parts_that_say_it_all(notices):
    said = notices(
        measurements(200, 0.5, 2), costs={"a": 0, "b": 1}, predictor="logistic", order="sequential"
    )
    assert "the free parts already hold all the information" in said
