"""Rows that certify a promise are used for nothing else, and a model knows the rows that it has seen."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aia
from aia.methods import splits
from aia.promises.max_drop import certificates_of
from aia.training import corpus, seen_rows
from tests.support import fitted_of, patients, reviews
from tests.training.row_uses import numbered, watch_uses

STARS = pa.table({"node": ["1", "3", "5", "low"], "parent": ["low", "low", "any", "any"]})
QUICK = {"lam": 0.1, "jobs": 1}


@pytest.fixture
def uses(monkeypatch):
    return watch_uses(monkeypatch)


def certified_rows(model):
    certificate = certificates_of(fitted_of(model))["none"]
    return certificate.rows * certificate.valid


def test_each_promise_has_rows_of_its_own(uses):
    model = aia.train(numbered(700), hierarchy=STARS, **QUICK)
    uses.assert_promises_have_rows_of_their_own()
    assert (certified_rows(model), fitted_of(model).promises["accuracy"].rows) == (
        len(uses.certified),
        len(uses.hedged),
    )
    assert (len(uses.certified), len(uses.hedged)) == pytest.approx((70, 140), abs=1)


def test_small_data_sets_rows_aside_for_the_hedge_alone(uses):
    aia.train(numbered(100), hierarchy=STARS, **QUICK)
    uses.assert_promises_have_rows_of_their_own()
    assert (len(uses.certified), len(uses.hedged)) == (0, 20)


def test_a_few_copies_count_once(uses):
    model = aia.train(pa.concat_tables([numbered(200)] * 3), **QUICK)
    uses.assert_promises_have_rows_of_their_own()
    assert certified_rows(model) == pytest.approx(20, abs=1)


def test_many_copies_count_once(uses, caplog):
    rows = pa.concat_tables([numbered(20)] * 100)
    with caplog.at_level(logging.WARNING, "aia"):
        model = aia.train(rows, hierarchy=STARS, **QUICK)
    assert "they duplicate other rows" in caplog.text
    uses.assert_promises_have_rows_of_their_own()
    assert (len(uses.certified), len(uses.hedged)) == pytest.approx((2, 4), abs=1)
    answers = model.predict(rows[:12], max_drop="50%", accuracy="80%")
    assert answers["cost"] == answers["full_cost"]
    assert set(answers["node"].to_pylist()) == {"any"}
    with pytest.raises(aia.AiaError, match="were used to train"):
        model.calibrate(rows)


def test_no_row_of_a_certifying_group_trains_and_nor_does_a_copy_in_another_group(uses):
    rows = numbered(500)
    copies = rows[:200].set_column(2, "hotel", pa.array((np.arange(200) + 7) % 50))
    aia.train(pa.concat_tables([rows, copies]), group="hotel", **QUICK)
    uses.assert_promises_have_rows_of_their_own()
    hotel_of = dict(zip(rows["text"].to_pylist()[200:], rows["hotel"].to_pylist()[200:], strict=True))
    certifying, training = (
        {hotel_of[t] for t in own if t in hotel_of} for own in (uses.certified, uses.trained)
    )
    assert certifying
    assert not certifying & training


def test_copies_in_different_runs_of_the_cache_are_found(uses, monkeypatch, tmp_path):
    monkeypatch.setattr(corpus, "_RUN_ROWS", 1)
    common = pa.concat_tables([numbered(20, seed=9)] * 10)
    for part in range(3):
        pq.write_table(pa.concat_tables([numbered(150, part), common]), tmp_path / f"{part}.parquet")
    aia.train(tmp_path, **QUICK)
    uses.assert_promises_have_rows_of_their_own()
    assert len(uses.certified) > 20


def flags(count, seed):
    values = np.random.default_rng(seed).integers(2, size=(3, count))
    return pa.table({"a": values[0], "b": values[1], "c": values[2], "label": values[0] & values[1]})


def test_equal_rows_of_a_few_flags_are_different_items(monkeypatch, caplog):
    monkeypatch.setattr(splits, "CROSS_FITTED_BELOW", 400)
    model = aia.train(flags(500, 0), predictor="logistic", order="sequential", **QUICK)
    assert certified_rows(model) == pytest.approx(50, abs=8)
    assert certified_rows(model.calibrate(flags(200, 1))) == 200
    with caplog.at_level(logging.WARNING, "aia"):
        model.evaluate(flags(200, 1))
    assert "too optimistic" not in caplog.text


def test_copies_of_a_table_of_measurements_count_once(monkeypatch):
    monkeypatch.setattr(splits, "CROSS_FITTED_BELOW", 400)
    rows = pa.concat_tables([patients(20)] * 80)
    assert certified_rows(aia.train(rows, predictor="logistic", order="sequential", **QUICK)) == 2


def test_calibrating_certifies_no_row_twice_and_no_point_that_its_rows_chose(uses):
    training, fresh = numbered(200), numbered(300, seed=1)
    model = aia.train(training, hierarchy=STARS, **QUICK)
    for step in (uses.chosen_on, uses.hedged):
        step.clear()
    calibrated = model.calibrate(pa.concat_tables([fresh, fresh[:30]]))
    assert sorted(uses.certified + uses.hedged) == sorted(fresh["text"].to_pylist())
    assert not set(uses.hedged) & set(uses.chosen_on)
    assert set(certificates_of(fitted_of(calibrated))["none"].points) == set(
        fitted_of(model).frontier.points()
    )


def test_calibrating_refuses_seen_rows_that_a_sample_of_them_shows(monkeypatch):
    monkeypatch.setattr(seen_rows, "SAMPLE_SIZE", 300)
    training = numbered(400)
    model = aia.train(training, **QUICK)
    with pytest.raises(aia.AiaError, match="were used to train"):
        model.calibrate(pa.concat_tables([numbered(500, seed=1), training[:200]]))


def test_no_image_that_certifies_teaches_the_parts_classifiers(tmp_path, monkeypatch):
    pytest.importorskip("skimage", reason="needs the image extra")
    from aia.tasks.image.patches import Patches
    from tests.tasks.image.pictures import write_photos

    taught, hedged = [], []
    fit, load = Patches.fit, corpus.CachedRows.load_only
    monkeypatch.setattr(
        Patches, "fit", lambda *given: taught.extend(given[2].collection.keys.tolist()) or fit(*given)
    )
    monkeypatch.setattr(
        corpus.CachedRows,
        "load_only",
        lambda rows, kept: hedged.extend(rows.contents()[kept].tolist()) or load(rows, kept),
    )
    photos = write_photos(tmp_path, np.random.default_rng(0), train=15) / "train"
    labels = sorted(folder.name for folder in photos.iterdir())
    tree = pa.table({"node": labels, "parent": ["any"] * len(labels)})
    model = aia.train(photos, grid="2x2", encoder="none", hierarchy=tree, cache_dir=tmp_path, **QUICK)
    assert fitted_of(model).promises["accuracy"].rows == len(hedged) >= 5
    assert len(taught) + len(hedged) == fitted_of(model).training.rows
    assert not set(hedged) & set(seen_rows.content_hashes(np.array(taught)).tolist())


@pytest.mark.parametrize("seen", [1000, 250, 0])
def test_eval_warns_of_rows_that_trained_the_model(text_model, seen, caplog):
    rows = pa.concat_tables([reviews(1500)[:seen], reviews(1000, seed=3)[seen:]])
    with caplog.at_level(logging.WARNING, "aia"):
        share = text_model.evaluate(rows).to_dict()["seen_share"]
    assert share == pytest.approx(seen / 1000, abs=0.08)
    assert (f"About {share:.0%} of" in caplog.text) == bool(seen)


def test_eval_warns_of_rows_that_calibrated_the_model(text_model, caplog):
    fresh = reviews(100, seed=4)
    with caplog.at_level(logging.WARNING, "aia"):
        text_model.calibrate(fresh).evaluate(fresh)
    assert "so the figures are too optimistic" in caplog.text
