"""Tables whose parts are other models' answers."""

import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from tests.predictors.cascades import CALL_PRICES, model_answers
from tests.support import fitted_of, patients

TEST = model_answers(300, seed=1)


@pytest.fixture(scope="module")
def model():
    return aia.train(model_answers(200), costs=CALL_PRICES, lam=0.1, jobs=1)


def test_answers_of_models_get_the_vote_by_default(model):
    assert fitted_of(model).training.settings.predictor == "votes"


def test_with_more_to_spend_a_cascade_skips_the_cheap_models(model):
    members = fitted_of(model).frontier.baselines["cascade"].members
    assert min(member.slots[0] for member in members) == 0 < members[-1].slots[0]
    assert model.evaluate(TEST).curves["cascade"][0]["cost"] < 3


@pytest.mark.parametrize("point", [{"spend": 4}, {"spend": 11}, {"spend": 11, "budget": 5}])
def test_an_episode_buys_what_a_batch_buys_within_the_budget(model, point):
    rows = TEST[:20]
    for row, batch in zip(rows.to_pylist(), model.predict(rows, **point).to_pylist(), strict=True):
        episode = model.start(**point)
        while part := episode.next_part():
            episode.observe({name: cell for name, cell in row.items() if name.startswith(part)})
        assert (episode.answer().label, episode.answer().parts) == (batch["label"], batch["parts"])
        assert batch["cost"] <= point.get("budget", 13)


def test_a_reply_that_is_no_label_is_no_vote(model):
    row = TEST.to_pylist()[0] | {"tiny_answer": "B", "tiny_logprob": -0.01, "small_answer": None}
    assert model.predict_one(row | {"large_answer": "I cannot say"}, spend="100%").label == "B"


def test_numbers_as_answers_without_a_confidence(caplog):
    rows = model_answers(150, classes=range(5))
    rows = rows.select([name for name in rows.column_names if not name.endswith("logprob")])
    with caplog.at_level(logging.INFO, "aia"):
        model = aia.train(rows, lam=0.1, jobs=1)
    assert 'Using predictor="votes", which did better than blend' in caplog.text
    assert (
        model.predict_one({"tiny_answer": 1, "small_answer": 2, "large_answer": 4}, spend="100%").label == 4
    )


def test_flags_that_only_look_like_votes_stay_with_trees():
    a, b = np.random.default_rng(0).integers(2, size=(2, 200))
    model = aia.train(pa.table({"a": a, "b": b, "label": a ^ b}), lam=0.1, jobs=1)
    assert fitted_of(model).training.settings.predictor == "blend"


def test_other_tables_are_refused():
    with pytest.raises(aia.AiaError, match="needs every part to be one column of labels"):
        aia.train(patients(30), predictor="votes")
