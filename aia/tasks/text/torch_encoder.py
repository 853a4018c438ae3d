"""A sentence-transformers model, for what `Embedder` cannot run: a GPU, other designs than BERT, and older models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.core.quoting import brief
from aia.core.storage import storable
from aia.core.wording import option
from aia.runtime.devices import CPU, Device, OnDevice
from aia.runtime.extras import require
from aia.runtime.part_cache import content_key

_CHECK_SENTENCE = "The room was small, but we would stay again."
_LEAST_COSINE = 0.999
_SENTENCES_AT_ONCE = 32
# Far beyond what an encoder reads, so that the tokenizer is spared the rest.
_MOST_CHARACTERS = 20_000
_BYTES_IN_A_TOKEN, _MOST_TOKENS = 4, 512


@storable("sentence-encoder", check_embedding="witness")
@dataclass(frozen=True)
class TorchEncoder(OnDevice):
    """Embeds sentences. A model file stores only the encoder's name, and one embedding to detect changed weights."""

    name: str
    # Its embedding of one fixed sentence.
    check_embedding: Floats

    texts_in_a_piece = 1024

    @staticmethod
    def named(name: str, device: Device = CPU) -> "TorchEncoder":
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        return TorchEncoder(name, _load(name, device)[1], device=device)

    @property
    def width(self) -> int:
        return len(self.check_embedding)

    @property
    def cache_key(self) -> str:
        digest = content_key(self.name.encode() + self.check_embedding.astype(np.float16).tobytes())
        return f"{digest % 16**16:016x}{self.device.cache_suffix}"

    def load(self) -> Any:
        model, check = _load(self.name, self.device)
        if check.shape != self.check_embedding.shape or check @ self.check_embedding < _LEAST_COSINE:
            raise AiaError(
                f'The encoder "{self.name}" has changed since training. Restore it, or train again.'
            )
        return model

    def token_counts(self, sentences: Sequence[str]) -> Ints:
        """Estimates the tokens from the bytes, since these models have no common way to count them."""
        sizes = np.array([len(sentence.encode()) for sentence in sentences], np.int32)
        return np.minimum(sizes // _BYTES_IN_A_TOKEN + 2, _MOST_TOKENS)

    def __call__(self, sentences: Sequence[str]) -> Floats:
        return _embed(self.load(), sentences, self.device)


@lru_cache(maxsize=2)
def _load(name: str, device: Device) -> tuple[Any, Floats]:
    """Loads an encoder, and returns it with its embedding of `_CHECK_SENTENCE`."""
    library = require("sentence_transformers", "neural", f'The encoder "{brief(name, 200)}"')
    device.check()
    try:
        with _no_progress_bars():
            model = library.SentenceTransformer(name, device="cpu", trust_remote_code=False)
        if device.is_gpu:
            # In half precision, the GPU would round differently from the CPU.
            device.once(lambda: model.float().to(device.name))
        return model, _embed(model, [_CHECK_SENTENCE], device)[0]
    except AiaError:
        raise
    except Exception as error:  # transformers and the hub's client each raise their own
        raise AiaError.of(
            'Cannot load the encoder "{}" ({}). For text, {--encoder} takes a sentence-transformers model, '
            "such as sentence-transformers/all-MiniLM-L6-v2, or its folder.",
            name,
            brief(str(error), 80),
        ) from error


def _embed(model: Any, sentences: Sequence[str], device: Device) -> Floats:
    starts = [sentence[:_MOST_CHARACTERS] for sentence in sentences]
    encode = partial(model.encode, starts, normalize_embeddings=True, show_progress_bar=False)
    most = _SENTENCES_AT_ONCE * device.batch_factor
    return np.asarray(device.in_batches(most, lambda at_once: encode(batch_size=at_once)), np.float32)


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    bars = require("transformers.utils.logging", "neural", option("encoder"))
    shown = bars.is_progress_bar_enabled()
    bars.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            bars.enable_progress_bar()
