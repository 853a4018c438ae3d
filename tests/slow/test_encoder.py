"""`aia train --encoder`, with the default encoder from the model hub."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.labelling.starting_model import StartingModel
from aia.model.choice import choose
from aia.paid.question import LabelSet
from aia.serving import single
from aia.serving.answers import record_paths
from aia.tasks.text.bert import Bert
from aia.tasks.text.embedder import DEFAULT_ENCODER, Embedder
from aia.tasks.text.embedding_cache import EmbeddingCache
from tests.fixtures.answers import FIXTURES
from tests.support import fitted_of
from tests.support import reviews as made_up_reviews
from tests.tiny_encoder import tiny_encoder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
VERDICTS = {
    "good": ["wonderful", "excellent", "lovely", "superb", "great", "delightful"],
    "bad": ["awful", "terrible", "dreadful", "horrible", "poor", "nasty"],
}
# Training meets neither adjective, so only an encoder can tell these apart.
GOOD, BAD = (
    f"The hotel was {word}. We came by train. We left on Monday." for word in ("fantastic", "disgusting")
)


@pytest.fixture(scope="module")
def reviews():
    rows = [
        {"text": f"The {thing} was {word}. We stayed {nights} nights. It is in the north.", "label": label}
        for label, words in VERDICTS.items()
        for word in words
        for thing in ("hotel", "room", "food", "staff")
        for nights in (2, 3, 4)
    ]
    return pa.Table.from_pylist(rows)


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return {"jobs": 1, "cache_dir": tmp_path_factory.mktemp("cache"), "lam": [0.02, 0.3]}


@pytest.fixture(scope="module")
def model(reviews, options):
    return aia.train(reviews, encoder="auto", cost_unit="parts", **options)


@pytest.fixture(scope="module")
def words_first(reviews, options):
    return aia.train(reviews, encoder="auto", **options)


def test_it_knows_words_that_training_never_saw(model, words_first):
    for own in (model, words_first):
        assert [own.predict_one(text, spend="100%").label for text in (GOOD, BAD)] == ["good", "bad"]


def test_by_default_the_bill_is_the_tokens_that_the_encoder_read(words_first, reviews, monkeypatch):
    read, run = [], Bert.__call__
    monkeypatch.setattr(Bert, "__call__", lambda bert, ids: read.append(len(ids)) or run(bert, ids))
    bills = []
    for point in ({"budget": 0}, {"budget": 15}, {"spend": "100%"}):
        read.clear()
        answers = words_first.predict(reviews[::20], **{"spend": "100%"} | point)
        bills.append(sum(answers["cost"].to_pylist()))
        assert bills[-1] == sum(read) and answers["label"] == reviews[::20]["label"]
    assert 0 == bills[0] < bills[1] < bills[2] == sum(answers["full_cost"].to_pylist())


def test_it_says_that_all_the_words_were_read(words_first):
    [answer] = words_first.predict([GOOD], budget=0, with_text=True).to_pylist()
    assert (answer["text_read"], answer["parts"], answer["total_parts"]) == (GOOD, [0], 4)
    text = "It is far to the north of the town. Superb. We came by train."
    said = str(words_first.explain(text, spend="100%", budget=12))
    assert said.index("Superb.") < said.index("We came") < said.index("Not embedded (1 sentence): It is far")


def test_the_words_of_a_words_first_model_are_watched_for_drift(words_first):
    novels = [f"I read volume {number} twice. What a plot! Five more to go." for number in range(60)]
    with pytest.warns(match="Drift|Vocabulary|Cost|Answers|Confidence|calibrate") as warned:
        words_first.predict(novels, budget=0)
    assert any("Vocabulary" in str(own.message) for own in warned)


def test_a_named_encoder_prices_sentences_and_so_runs_episodes(reviews, options):
    named = aia.train(reviews, encoder=DEFAULT_ENCODER, **options)
    assert named.predict(reviews[:1], spend="100%")["cost"].to_pylist() == [3]
    assert named.start(spend="100%").next_part() is not None


def test_what_needs_whole_sentences_is_refused_with_the_fix(words_first, reviews):
    with pytest.raises(aia.AiaError, match='cost_unit="parts"'):
        words_first.start()
    with pytest.raises(aia.AiaError, match="needs an encoder"):
        aia.train(reviews, cost_unit="encoder")
    with pytest.raises(aia.AiaError, match="shortest sentences first"):
        aia.train(reviews, encoder="auto", cost_unit="encoder", order="free")


def test_stopping_is_learned_though_the_words_remember_their_training_texts(options, tmp_path):
    """On those texts the final model stops at once. That must not be taken for what it does on new ones."""
    rng, rows = np.random.default_rng(0), made_up_reviews(400, telling=0.2).drop(["id"]).to_pylist()
    for row in rows:
        row["text"] += " " + " ".join(f"w{word}" for word in rng.integers(1500, size=40)).capitalize()
    options = options | {"lam": None, "encoder": tiny_encoder(tmp_path)}
    frontier = fitted_of(aia.train(rows, **options)).frontier
    assert frontier.winners.count("learned") > len(frontier.winners) / 4


def test_the_limits_on_parts_count_sentences(words_first, reviews):
    assert words_first.evaluate(reviews[::20], min_parts=3, max_parts=3).rows == len(reviews[::20])


def test_an_unread_sentence_is_never_embedded(model):
    fitted = fitted_of(model)
    items = fitted.task.items(single.prepared_item(fitted, GOOD))
    record_paths(fitted, choose(fitted, {"lam": 0.3}), items)
    assert items.computed.tolist() == [True, False, False]
    assert model.predict_one(GOOD.replace("Monday", "a stretcher"), lam=0.3) == model.predict_one(
        GOOD, lam=0.3
    )


def test_a_live_episode_reads_one_sentence(model):
    episode = model.start(lam=0.3)
    assert episode.next_part() == 0
    episode.observe("The hotel was fantastic.")
    assert episode.next_part() is None and episode.answer().label == "good"


def test_a_saved_model_answers_the_same(model, words_first, reviews, tmp_path):
    for own in (model, words_first):
        own.save(tmp_path / "model.aia")
        assert aia.load(tmp_path / "model.aia").predict(reviews[:20]) == own.predict(reviews[:20])


def test_each_distinct_sentence_is_cached_once(model, reviews, options):
    def cached():
        path = EmbeddingCache(fitted_of(model).task.encoder, options["cache_dir"]).path
        with closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*) FROM embeddings").fetchone()[0]

    assert cached() == 12 * 4 + 3 + 1
    assert aia.train(reviews, encoder="auto", order="free", **options).predict_one(BAD).label == "bad"
    assert cached() == 12 * 4 + 3 + 1


def test_a_starting_model_leaves_its_embeddings_in_the_cache(tmp_path, monkeypatch):
    start = StartingModel.read(FIXTURES / "format-3/text-labelled-embedder.aia", LabelSet.parse("1,5"))
    cache = EmbeddingCache(start.fitted.predictors[0].encoder.embedder, tmp_path)
    texts = pa.array(["Heavenly!", "Ghastly!"])
    assert np.array_equal(start.scores(texts, cache), start.scores(texts, None))
    monkeypatch.delattr(Embedder, "__call__")
    assert cache.embed(texts.to_pylist()).shape == (2, cache.encoder.width)


def test_a_small_batch_saves_the_starting_model_as_it_was(tmp_path):
    old, new = FIXTURES / "format-3/text-labelled-embedder.aia", tmp_path / "new.aia"
    paid = {"labels": [1, 5], "labeller": lambda texts: [5] * len(texts)}
    aia.label(["Heavenly!", "Ghastly!"], **paid, from_=old, save=new, encoder=DEFAULT_ENCODER)
    assert aia.load(new).predict_one("Ghastly!") == aia.load(old).predict_one("Ghastly!")


def test_the_words_count_where_the_encoder_is_blind(options, tmp_path):
    """The tiny encoder has one unknown token for all Greek words."""
    words = {1.5: "κακός", 8.25: "καλός"}
    rows = [
        {"title": f"The {word}", "body": f"Room {row}.", "score": score + row / 100}
        for row in range(40)
        for score, word in words.items()
    ]
    encoder = tiny_encoder(tmp_path)
    assert np.array_equal(*Embedder.named(encoder)(list(words.values())))
    model = aia.train(rows, text=["title", "body"], label="score", encoder=encoder, **options)
    assert model.predict(rows[:2], spend="100%")["label"].to_pylist() == pytest.approx([1.7, 8.45], abs=1)


def test_it_agrees_with_sentence_transformers():
    """The kept model holds what torch computed for one sentence."""
    by_torch = fitted_of(aia.load(FIXTURES / "format-1/text-encoder.aia")).task.encoder
    [vector] = Embedder.named(MINILM)(["The room was small, but we would stay again."])
    assert by_torch.name == MINILM and vector @ by_torch.check_embedding > 0.98


FILL = """
import sys
from aia.tasks.text.embedder import Embedder
from aia.tasks.text.embedding_cache import EmbeddingCache
cache = EmbeddingCache(Embedder.named(sys.argv[1]), sys.argv[2])
cache.embed([f"room {number}" for number in range(2000)], lambda done: done and print(flush=True))
"""


def test_two_processes_share_the_cache_and_one_may_be_killed(tmp_path):
    embedder = Embedder.named(tiny_encoder(tmp_path))
    command = [sys.executable, "-c", FILL, embedder.name, tmp_path]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as killed,
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as other,
    ):
        killed.stdout.readline()
        killed.kill()
    texts, done = [f"room {number}" for number in range(2000)], []
    assert np.array_equal(EmbeddingCache(embedder, tmp_path).embed(texts, done.append), embedder(texts))
    assert other.returncode == 0 and done == [2000]
