"""From rows in a file to rows in their splits."""

import logging

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.core.classes import Classes
from aia.core.losses import LogLoss
from aia.data.notices import SkipLog
from aia.data.sources import open_sources
from aia.tasks.reader import Reader
from aia.training import corpus
from tests.support import fitted_of, reviews


@pytest.fixture
def cached(text_model, tmp_path):
    def cache(data, group=()):
        task = fitted_of(text_model).task
        with open_sources(data) as sources:
            found = corpus.ingest(
                task, 0, tmp_path, 0, Reader(task, SkipLog(), {}, label="rating", extra=group).chunks(sources)
            )
        found = found.with_copies_together(task, 0)
        names, counts = zip(*sorted(found.label_counts.items()), strict=True)
        return corpus.CachedRows.of(found.cache, task, Classes(names, counts, LogLoss(1)))

    return cache


def texts(batch):
    sentences, offsets = batch.items.sentences.to_pylist(), batch.items.offsets
    return [" ".join(sentences[offsets[row] : offsets[row + 1]]) for row in batch.rows]


def numbered(count):
    return pa.table(
        {"text": [f"Review number {n}" for n in range(count)], "rating": np.arange(count) * 2 // count}
    )


def test_a_sorted_corpus_gives_the_same_model_as_a_shuffled_one(tmp_path):
    data = reviews(300)
    for name, rows in (("shuffled", data), ("sorted", data.sort_by("rating"))):
        aia.train(rows, lam=0.1, jobs=1).save(tmp_path / name)
    assert (tmp_path / "sorted").read_bytes() == (tmp_path / "shuffled").read_bytes()


def test_a_pass_over_many_runs_is_complete_and_mixed(cached):
    rows = cached(numbered(300_000))
    assert len(rows.cache.runs) > 1
    batches = list(rows.batches(np.random.default_rng(0)))
    assert len({text for batch in batches for text in texts(batch)}) == sum(map(len, batches)) == 300_000
    assert all(0.4 < batch.labels.mean() < 0.6 for batch in batches if len(batch) > 500)


def test_duplicates_stay_in_one_role(cached):
    pieces = cached(pa.concat_tables([numbered(500)] * 3)).split(0.2, 0.3)
    assert [len(piece) for piece in pieces] == [300, 450, 750]
    assert sum(len(set(texts(piece.load()))) for piece in pieces) == 500


def test_a_very_common_value_is_in_every_role(cached):
    pieces = cached(pa.table({"text": ["Great", "Bad"] * 500, "rating": [1, 0] * 500})).split(0.3, 0.3)
    assert [set(texts(piece.load())) for piece in pieces] == [{"Great", "Bad"}] * 3


def test_a_group_stays_in_one_role(cached):
    data = numbered(600).append_column("hotel", pa.array(np.arange(600) % 20))
    pieces = cached(data, [("hotel", "--group")]).split(0.25, 0.25)
    hotels = [{int(text.split()[-1]) % 20 for text in texts(piece.load())} for piece in pieces]
    assert [len(own) for own in hotels] == [5, 5, 10]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (reviews(3), {}, "Too few usable rows: 3"),
        (reviews(30, opinions={5: ["fine"]}), {}, 'Every row has the label "5"'),
        (reviews(30)[:0], {}, "no usable rows"),
        (reviews(30), {"min_parts": 50}, "30 outside min_parts="),
        (reviews(1200), {"label": "id"}, "more than 1,000 values"),
        (reviews(30), {"label": "text"}, "both the text and the label"),
        (
            reviews(30).append_column("shop", pa.repeat("a", 30)),
            {"group": "shop"},
            "at least five different rows or groups",
        ),
    ],
)
def test_data_that_cannot_train_is_explained(data, options, message):
    with pytest.raises(aia.AiaError, match=message):
        aia.train(data, **options)


def test_the_fewest_rows_allowed_train():
    assert aia.train(reviews(10), jobs=1).predict_one("The bed was superb.").label in (1, 3, 5)


def test_strict_stops_at_the_first_bad_row_of_any_kind(text_model, tmp_path):
    (tmp_path / "d.csv").write_text("text,rating\nGood one.,5\nNo stars here.,\n,5\n")
    with pytest.raises(aia.AiaError, match="line 3: no label"):
        text_model.evaluate(tmp_path / "d.csv", strict=True)
    assert text_model.evaluate(tmp_path / "d.csv").to_dict()["skipped"] == {"no label": 1, "empty text": 1}


def test_labels_that_training_never_saw_count_as_wrong(text_model, caplog):
    data = pa.table({"text": ["The bed was superb."] * 4, "rating": [5, 5, 5, 4]})
    with caplog.at_level(logging.WARNING, "aia"):
        report = text_model.evaluate(data).to_dict()
    assert (report["rows"], report["full"]["accuracy"], report["unseen_labels"]) == (4, 0.75, {"4": 1})
    assert 'never saw these labels in training, and cannot predict them: "4"' in caplog.text
