"""The local model: which parts it buys, and what `--save` keeps of it."""

import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.model.file import read_model
from aia.tasks.text.embedder import Embedder
from tests.paid.fakes import LABELS, Function, first_words, label, tickets
from tests.tiny_encoder import tiny_encoder


def labels_of(rows):
    return np.array([row["label"] for row in rows])


def unlearnable(count):
    """Texts whose words say nothing about their labels."""
    return dict(zip(tickets(count), first_words(tickets(count, seed=1)), strict=True))


def embedded(folder):
    [path] = folder.rglob("*.sqlite")
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM embeddings").fetchone()[0]


def test_a_good_cheap_model_answers_where_the_words_cannot():
    truth = unlearnable(800)
    answer = Function(lambda texts: list(map(truth.get, texts)))
    rows, summary = label(list(truth), labeller=answer, cheap_labeller=answer, price=1, cheap_price=0.05)
    assert summary["bill"] < 320
    assert {row["by"] for row in rows} == {"paid", "cheap"}
    assert np.mean(labels_of(rows) == list(truth.values())) >= 0.95


@pytest.mark.parametrize("answer", [lambda texts: ["bug"] * len(texts), lambda texts: [None] * len(texts)])
@pytest.mark.filterwarnings("ignore:The cheap model gave no label")
def test_a_useless_cheap_model_is_only_tried(answer):
    truth, cheap = unlearnable(500), Function(answer)
    prices = {"price": 1, "cheap_price": 0.1, "agree": "60%"}
    label(list(truth), labeller=lambda texts: map(truth.get, texts), cheap_labeller=cheap, **prices)
    assert 0 < len(cheap.asked) <= 100


def test_texts_that_the_words_settle_are_not_embedded(tmp_path):
    pytest.importorskip("onnxruntime")
    encoder = tiny_encoder(tmp_path / "encoder")
    label(tickets(1500), labeller=first_words, encoder=encoder, cache_dir=tmp_path)
    assert embedded(tmp_path) <= 200


def test_an_encoder_teaches_what_the_words_cannot_and_is_saved_with_the_model(tmp_path):
    pytest.importorskip("onnxruntime")
    encoder, rng = tiny_encoder(tmp_path / "encoder"), np.random.default_rng(0)
    # No word is in two texts, but the encoder spells them.
    texts = ["".join(rng.choice(list("bc" if at % 2 else "xy"), 30)) for at in range(700)]
    truth = {text: LABELS[at % 2] for at, text in enumerate(texts)}
    options = {"encoder": encoder, "cache_dir": tmp_path, "save": tmp_path / "kept.aia", "agree": "90%"}
    _, summary = label(
        texts[:600], labels=LABELS[:2], labeller=lambda asked: map(truth.get, asked), **options
    )
    assert summary["paid_rows"] < 300
    assert read_model(options["save"]).predictors[0].encoder.embedder == Embedder.named(encoder)
    answers = aia.load(options["save"]).predict(np.array(texts[600:]))["label"].to_pylist()
    assert np.mean(np.array(answers) == [truth[text] for text in texts[600:]]) > 0.9


def test_without_the_extra_one_line_says_what_words_alone_cost(monkeypatch, caplog):
    monkeypatch.delenv("AIA_ENCODER")
    monkeypatch.setattr("aia.labelling.encoder_choice.can_embed", lambda: False)
    with caplog.at_level("INFO", "aia"):
        label(tickets(150), labeller=first_words)
    assert caplog.text.count("[embed]") == 1


def test_an_encoder_that_cannot_be_had_is_refused_before_any_call():
    with pytest.raises(aia.AiaError, match="neither a folder nor a name"):
        label(tickets(150), labeller=(paid := Function()), encoder="no such")
    assert not paid.asked


def test_the_saved_model_answers_as_the_run_did_and_holds_no_rare_word(tmp_path):
    texts = [text + " zyxwv" * (at < 4) + " qrstu" * (at >= 395) for at, text in enumerate(tickets(400))]
    rows, _ = label(texts, labeller=first_words, save=tmp_path / "kept.aia")
    assert aia.load(tmp_path / "kept.aia").predict(np.array(texts))["label"].to_pylist() == list(
        labels_of(rows)
    )
    vocabulary = read_model(tmp_path / "kept.aia").predictors[0].vocabulary
    assert np.diff(vocabulary.tfidf(pa.array(["zyxwv", "qrstu"])).indptr).tolist() == [0, 1]


def test_a_model_of_several_labels_a_row_is_refused_before_any_call(tmp_path):
    with pytest.raises(aia.AiaError, match="one label"):
        label(tickets(20), labeller=(paid := Function()), multi_label=True, save=tmp_path / "kept.aia")
    assert not paid.asked


def test_one_label_that_a_row_may_have_or_not():
    texts = tickets(400)
    rows, summary = label(
        texts,
        labels=["bug"],
        multi_label=True,
        labeller=lambda asked: [["bug"] * t.startswith("bug") for t in asked],
    )
    assert summary["paid_rows"] < 400
    assert [row["label"] for row in rows] == [["bug"] * text.startswith("bug") for text in texts]


@pytest.mark.parametrize("count", [4, 300])
def test_a_model_is_saved_beside_a_cheap_one_and_from_several_columns(tmp_path, count):
    titles = ["bug", "other"] * (count // 2)
    rows, path = (
        pa.table({"title": titles, "body": [f"no {at}" for at in range(count)]}),
        tmp_path / "kept.aia",
    )

    def answer(texts):
        return ["bug" if "bug" in str(text) else "other" for text in texts]

    aia.label(rows, labels=LABELS, text=["title", "body"], labeller=answer, cheap_labeller=answer, save=path)
    assert aia.load(path).predict(rows)["label"].to_pylist() == titles
