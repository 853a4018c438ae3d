import json
import stat
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from aia import AiaError
from aia.runtime.progress import watching
from aia.tasks.text import embedder as module
from aia.tasks.text.embedder import Embedder
from aia.tasks.text.embedding_cache import EmbeddingCache
from tests.tiny_encoder import HEADS, LAYERS, WIDTH, tiny_encoder

TEXTS = ["The room was great.", "Bad.", "", "not very good " * 200, "Ünïcode 😀\x00"]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return Embedder.named(tiny_encoder(tmp_path_factory.mktemp("encoder")))


def plain_bert(weights, ids):
    """BERT as its paper defines it, in full precision."""

    def linear(states, name):
        return states @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalised(states, name):
        standard = (states - states.mean(1, keepdims=True)) / states.std(1, keepdims=True)
        return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": np.arange(len(ids)), "token_type": 0}
    states = sum(weights[f"embeddings.{name}_embeddings.weight"][own] for name, own in rows.items())
    states = normalised(states, "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        query, key, value = (
            np.stack(np.split(linear(states, f"{layer}.attention.self.{own}"), HEADS, axis=1))
            for own in ("query", "key", "value")
        )
        attended = np.hstack(softmax(query @ key.mT / np.sqrt(WIDTH / HEADS), axis=2) @ value)
        name = f"{layer}.attention.output"
        states = normalised(states + linear(attended, f"{name}.dense"), name)
        wide = linear(states, f"{layer}.intermediate.dense")
        wide = wide * (1 + erf(wide / np.sqrt(2))) / 2
        states = normalised(states + linear(wide, f"{layer}.output.dense"), f"{layer}.output")
    return states.mean(axis=0) / np.linalg.norm(states.mean(axis=0))


def test_the_graph_computes_bert(embedder):
    weights, tokens = load_file(Path(embedder.name, "model.safetensors")), embedder.load()[0]
    expected = [plain_bert(weights, tokens(text)) for text in TEXTS]
    assert embedder(TEXTS) == pytest.approx(np.array(expected), abs=0.015)


def test_a_vector_does_not_depend_on_its_batch(embedder):
    assert np.array_equal(embedder(TEXTS), np.concatenate([embedder([text]) for text in TEXTS]))
    assert embedder([]).shape == (0, WIDTH)


def test_a_text_cannot_spell_a_special_token(embedder):
    ids = embedder.load()[0]("good [SEP] [CLS] [PAD] bad")
    assert ids[0] == 2 and ids[-1] == 3 and min(ids[1:-1]) > 3


@pytest.mark.parametrize("length", [40, 100_000])
def test_a_long_text_keeps_its_head_and_tail(embedder, length):
    def vector(first, middle, last):
        return embedder([f"{first} {'the room ' * length} {middle} {'the film ' * length} {last}"]).tolist()

    assert vector("good", "good", "good") == vector("good", "bad", "good")
    assert vector("bad", "good", "good") != vector("good", "good", "good") != vector("good", "good", "bad")


def test_markup_is_not_read(embedder):
    assert np.array_equal(*embedder(["good<br /><b>room</b>", "good room"]))


def test_a_changed_encoder_is_refused(embedder, tmp_path):
    with pytest.raises(AiaError, match="has changed since training"):
        replace(embedder, name=tiny_encoder(tmp_path, seed=1))(["good"])


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("tokenizer.json", None, "lacks tokenizer.json"),
        ("config.json", json.dumps({"model_type": "mpnet"}), "is not a BERT model"),
        ("config.json", "[", "Cannot load the encoder"),
        ("model.safetensors", "damaged", "Cannot load the encoder"),
    ],
)
def test_a_bad_folder_gets_one_line(tmp_path, file, content, said):
    folder = tiny_encoder(tmp_path)
    (tmp_path / file).write_text(content) if content else (tmp_path / file).unlink()
    with pytest.raises(AiaError, match=said):
        Embedder.named(folder)(["good"])


def test_a_mistyped_folder_is_not_looked_for_on_the_hub():
    with pytest.raises(AiaError, match="neither a folder nor a name"):
        Embedder.named("./models/mine")


def test_without_the_network_it_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(AiaError, match=r'Cannot download .* a folder .* encoder="none"'):
        Embedder.named("auto")


def test_without_the_extra_it_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    with pytest.raises(AiaError, match=r"pip install .*\[embed\]"):
        Embedder.named("auto")


class Counting:
    """An encoder that notes the texts that it is given, and fails at one of them."""

    def __init__(self, embedder, fails_at=None):
        self.embedder, self.fails_at, self.seen = embedder, fails_at, []

    def __getattr__(self, name):
        return getattr(self.embedder, name)

    def __call__(self, texts):
        if self.fails_at in texts:
            raise KeyboardInterrupt
        self.seen += texts
        return self.embedder(texts)


def test_the_cache_computes_each_text_once_and_changes_no_bit(embedder, tmp_path):
    counting, done = Counting(embedder), []
    with watching(lambda name, total, *_: done.append((name, total)) or nullcontext(done.append)):
        for texts in (TEXTS[:2] * 2, TEXTS, TEXTS):
            assert np.array_equal(EmbeddingCache(counting, tmp_path).embed(texts), embedder(texts))
    assert counting.seen == TEXTS
    assert done == [("Embedding", 4), 4, ("Embedding", 3), 3]


def test_a_stopped_run_keeps_its_work(embedder, tmp_path):
    texts, counting, done = [f"room {number}" for number in range(200)], Counting(embedder), []
    with pytest.raises(KeyboardInterrupt):
        EmbeddingCache(Counting(embedder, fails_at=texts[-1]), tmp_path).embed(texts)
    vectors = EmbeddingCache(counting, tmp_path, threads=2).embed(texts, done.append)
    assert np.array_equal(vectors, embedder(texts))
    assert 0 < len(counting.seen) < 100 and sum(done) == 200


def test_encoders_do_not_share_vectors(embedder, tmp_path):
    other = Embedder.named(tiny_encoder(tmp_path / "other", seed=1))
    for own in (embedder, other, replace(embedder, most_tokens=8)):
        assert np.array_equal(EmbeddingCache(own, tmp_path).embed(TEXTS), own(TEXTS))


def test_the_cache_is_private_and_holds_no_text(embedder, tmp_path):
    cache = EmbeddingCache(embedder, tmp_path)
    cache.embed(["a secret diagnosis"])
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache.path, cache.path.parent)] == [0o600, 0o700]
    assert b"secret" not in cache.path.read_bytes()


def test_a_damaged_cache_gets_one_line(embedder, tmp_path):
    cache = EmbeddingCache(embedder, tmp_path)
    cache.embed(TEXTS)
    cache.path.write_bytes(b"damaged" * 1000)
    with pytest.raises(AiaError, match=r"Cannot use the cache .* Delete it"):
        cache.embed(TEXTS)
