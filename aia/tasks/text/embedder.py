"""The sentence encoder of the `embed` extra, which turns texts into unit vectors without torch."""

import hashlib
import json
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.core.quoting import brief
from aia.core.storage import storable
from aia.core.wording import option
from aia.runtime.extras import missing_extra
from aia.tasks.text.markup import strip_markup
from aia.tasks.text.tokens import EncoderTokens

DEFAULT_ENCODER = "intfloat/e5-small-v2"
# At a fixed commit the default never changes, and once downloaded it needs no network.
_DEFAULT_REVISION = "ffb93f3bd4047442299a41ebb6fa998a38507c52"
_MODULES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
_CONFIG, _TOKENIZER, _WEIGHTS = _FILES = "config.json", "tokenizer.json", "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# A long text keeps this many tokens. Time grows in proportion.
_MOST_TOKENS = 64
# Without it, each thread would load a copy of its own.
_LOADING = threading.Lock()


class UnsupportedEncoder(AiaError):
    """The encoder is not a BERT model in the usual files, so only torch could run it."""


def can_embed() -> bool:
    """Returns whether the `embed` extra is installed, without importing it."""
    return all(map(find_spec, _MODULES))


@storable("embedder")
@dataclass(frozen=True)
class Embedder:
    """Embeds texts with a pretrained BERT encoder. A model file stores which encoder it is, but not its weights."""

    # Its name on the Hugging Face hub, with the commit; or its folder, with no commit.
    name: str
    revision: str | None
    # A hash of its files.
    digest: str
    width: int
    most_tokens: int

    texts_in_a_piece = 64

    @staticmethod
    def named(name: str) -> "Embedder":
        """Finds an encoder by its folder or its name on the hub, and downloads it if need be. "auto" is the default."""
        name = DEFAULT_ENCODER if name == "auto" else name
        if Path(name).is_dir():
            name, revision = str(Path(name).resolve()), None
        elif name == DEFAULT_ENCODER:
            revision = _DEFAULT_REVISION
        elif _HUB_NAME.fullmatch(name):
            revision = _file(name, "main", _CONFIG).parent.name
        else:
            template = 'The encoder "{}" is neither a folder nor a name on the model hub, such as {}.'
            raise AiaError.of(template, brief(name, 200), DEFAULT_ENCODER)
        with _load_errors(name):
            config = _config(name, revision)
            most_tokens = min(_MOST_TOKENS, config["max_position_embeddings"] - 2)
            return Embedder(name, revision, _digest(name, revision), config["hidden_size"], most_tokens)

    @property
    def cache_key(self) -> str:
        return f"{self.digest}-{self.most_tokens}"

    def __call__(self, texts: Sequence[str]) -> Floats:
        """Returns a unit vector for each text, which depends on that text alone.

        The values are rounded to half precision, so that the cache can hold them exactly.
        """
        _, bert = self.load()
        vectors = np.empty((len(texts), self.width), np.float32)
        for row, ids in enumerate(self._token_ids(texts)):
            vector = bert(ids)
            vectors[row] = (vector / np.linalg.norm(vector)).astype(np.float16)
        return vectors

    def token_counts(self, texts: Sequence[str]) -> Ints:
        return np.fromiter(map(len, self._token_ids(texts)), np.int32, len(texts))

    def load(self) -> tuple[EncoderTokens, Any]:
        """Loads the tokenizer and the network, once in each process."""
        with _LOADING:
            return _load(self)

    def _token_ids(self, texts: Sequence[str]) -> Iterator[list[int]]:
        tokens, _ = self.load()
        return map(tokens, strip_markup(pa.array(texts, pa.string())).to_pylist())


@lru_cache(maxsize=2)
def _load(embedder: Embedder) -> tuple[EncoderTokens, Any]:
    name, revision = embedder.name, embedder.revision
    with _load_errors(name):
        if _digest(name, revision) != embedder.digest:
            raise AiaError(f'The encoder "{name}" has changed since training. Restore it, or train again.')
        from aia.tasks.text.bert import Bert

        tokens = EncoderTokens(_file(name, revision, _TOKENIZER).read_bytes(), embedder.most_tokens)
        return tokens, Bert(_config(name, revision), _file(name, revision, _WEIGHTS))


def _config(name: str, revision: str | None) -> dict[str, Any]:
    config: dict[str, Any] = json.loads(_file(name, revision, _CONFIG).read_bytes())
    design = (
        config.get("model_type"),
        config.get("hidden_act"),
        config.get("position_embedding_type", "absolute"),
    )
    if design != ("bert", "gelu", "absolute") or not _has_plain_weights(_file(name, revision, _WEIGHTS)):
        template = 'The encoder "{}" is not a BERT model of the plain kind. Use one that is, such as {--encoder auto}.'
        raise UnsupportedEncoder.of(template, name)
    return config


def _has_plain_weights(path: Path) -> bool:
    """Returns whether the weights have the names that `Bert` reads. Those saved with a task's head have others."""
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        return "embeddings.LayerNorm.weight" in set(file.keys())


def _digest(name: str, revision: str | None) -> str:
    digest = hashlib.sha256()
    for file in _FILES:
        with _file(name, revision, file).open("rb") as opened:
            digest.update(hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()[:32]


def _file(name: str, revision: str | None, file: str) -> Path:
    """Returns the path of one of an encoder's files, which it downloads if need be."""
    if not can_embed():
        raise missing_extra("embed", option("encoder"))
    lacking = UnsupportedEncoder(f'The encoder "{name}" lacks {file}. It needs {", ".join(_FILES)}.')
    if revision is None:
        if not Path(name, file).is_file():
            raise lacking
        return Path(name, file)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
            raise lacking from error
        template = (
            'Cannot download {} of the encoder "{}". Check the name and the network. To train or label without a '
            "network, give {--encoder} a folder with a copy, or use words alone with {--encoder none}."
        )
        raise AiaError.of(template, file, name) from error


@contextmanager
def _load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except AiaError:
        raise
    except Exception as error:  # each of the libraries has its own errors for a damaged file
        template = 'Cannot load the encoder "{}" ({}). Give {--encoder} a sentence encoder such as {}.'
        raise AiaError.of(template, name, brief(str(error), 80), DEFAULT_ENCODER) from error
