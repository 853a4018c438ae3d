"""`--encoder` for texts: a sentence-transformers model, and the task that embeds each sentence that is read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints
from aia.core.errors import AiaError
from aia.core.orders import Order
from aia.core.quoting import brief
from aia.core.storage import storable
from aia.core.wording import message, option
from aia.data.formats.base import Source
from aia.options.declaration import Columns
from aia.runtime.devices import CPU, Device, OnDevice, find_device, refuse_gpu
from aia.runtime.executor import Executor
from aia.runtime.extras import require
from aia.runtime.part_cache import PartCache, cache_folder, content_key
from aia.runtime.progress import stage
from aia.tasks.base import Prepared, Task, TaskContext, TaskDescription
from aia.tasks.text.task import LiveText, Sentences, TextTask

_CHECK_SENTENCE = "The room was small, but we would stay again."
_LEAST_COSINE = 0.999
_SENTENCES_AT_ONCE, _SENTENCES_IN_A_PIECE = 32, 1024
# Far beyond what an encoder reads, so that the tokenizer is spared the rest.
_MOST_CHARACTERS = 20_000


@storable("sentence-encoder", check_embedding="witness")
@dataclass(frozen=True)
class SentenceEncoder(OnDevice):
    """Embeds sentences. A model file stores only the encoder's name, and one embedding to detect changed weights."""

    name: str
    # Its embedding of one fixed sentence.
    check_embedding: Floats

    @staticmethod
    def named(name: str, device: Device = CPU) -> "SentenceEncoder":
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        return SentenceEncoder(name, _load(name, device)[1], device=device)

    @property
    def cache_key(self) -> str:
        digest = content_key(self.name.encode() + self.check_embedding.astype(np.float16).tobytes())
        return f"{digest % 16**16:016x}{self.device.cache_suffix}"

    def __call__(self, sentences: list[str]) -> Floats:
        model, check = _load(self.name, self.device)
        if check.shape != self.check_embedding.shape or check @ self.check_embedding < _LEAST_COSINE:
            raise AiaError(
                f'The encoder "{self.name}" has changed since training. Restore it, or train anew.'
            )
        return _embed(model, sentences, self.device)


@lru_cache(maxsize=2)
def _load(name: str, device: Device) -> tuple[Any, Floats]:
    """Loads an encoder, and returns it with its embedding of `_CHECK_SENTENCE`."""
    library = require("sentence_transformers", "neural", option("encoder"))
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


def _embed(model: Any, sentences: list[str], device: Device) -> Floats:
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


def fit_text(context: TaskContext, encoder: str | None = None, **options: Any) -> Task:
    """Builds the text task, with an encoder if one is named."""
    if encoder in (None, "none") or not context.for_training:
        refuse_gpu(context.device, message("a text model without {--encoder}"))
        return TextTask.fit(context, **options)
    device = find_device(context.device)
    text, loaded = TextTask.fit(context, **options), SentenceEncoder.named(str(encoder), device)
    cache = PartCache(cache_folder(context.cache_dir) / "sentences-1" / loaded.cache_key)
    return CachingTextTask(text, loaded, cache, device.executor(context.executor))


@dataclass(frozen=True)
class EmbeddedSentences(Sentences):
    """A batch of texts whose sentences are embedded when they are first bought."""

    embed: Callable[[list[str]], Floats]
    vectors: Floats
    computed: Bools
    # Training reads every sentence sooner or later, and embeds them faster all at once.
    eager: bool = False
    cheap_to_look_ahead = False

    def content(self, rows: Ints, parts: Ints) -> Floats:
        places = self.offsets[rows] + parts
        if len(fresh := np.unique(places[~self.computed[places]])):
            fresh = np.flatnonzero(~self.computed) if self.eager else fresh
            self.vectors[fresh] = self.embed(self.sentences.take(fresh).to_pylist())
            self.computed[fresh] = True
        vectors: Floats = self.vectors[places]
        return vectors


@storable("encoded-text-task")
@dataclass(frozen=True)
class EncodedTextTask:
    """A text task whose parts are embeddings. It splits and prices as the plain one does."""

    text: TextTask
    encoder: SentenceEncoder

    name = TextTask.name
    content = "vectors"
    layout = None
    part_names = None
    cheapest_price = TextTask.cheapest_price
    default_order = TextTask.default_order

    @property
    def unit(self) -> str:
        return self.text.unit

    def shipped(self) -> "EncodedTextTask":
        return EncodedTextTask(self.text, self.encoder)

    def order(self, name: str) -> Order:
        return self.text.order(name)

    def locate(self, source: Source, text: Columns) -> list[str]:
        return self.text.locate(source, text)

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        return self.text.prepare(columns, source)

    def items(self, prepared: pa.Table) -> EmbeddedSentences:
        texts = self.text.items(prepared)
        vectors = np.empty((len(texts.sentences), len(self.encoder.check_embedding)), np.float32)
        computed = np.zeros(len(vectors), bool)
        return EmbeddedSentences(
            texts.sentences, texts.sentence_prices, texts.offsets, self.encoder, vectors, computed
        )

    def fingerprints(self, prepared: pa.Table) -> Ints:
        return self.text.fingerprints(prepared)

    def as_table(self, item: Any) -> pa.Table:
        return self.text.as_table(item)

    def live(self) -> LiveText:
        return LiveText(self.text.pricing, lambda sentences: self.encoder(sentences.to_pylist()))

    def show(self, prepared: pa.Table) -> list[list[str]]:
        return self.text.show(prepared)

    def describe(self) -> TaskDescription:
        return self.text.describe() | {"encoder": self.encoder.name}


@dataclass(frozen=True)
class CachingTextTask(EncodedTextTask):
    """The task during training. It embeds each distinct sentence once, in parallel, and caches the result."""

    cache: PartCache
    executor: Executor

    def items(self, prepared: pa.Table) -> EmbeddedSentences:
        return replace(super().items(prepared), embed=self._through_cache, eager=True)

    def _through_cache(self, sentences: list[str]) -> Floats:
        keys = np.array([content_key(sentence.encode()) for sentence in sentences])
        firsts = np.unique(keys, return_index=True)[1]
        # Sentences of like length need the least padding.
        absent = sorted(firsts[~self.cache.holds(keys[firsts])].tolist(), key=lambda at: len(sentences[at]))
        pieces = [
            absent[at : at + _SENTENCES_IN_A_PIECE] for at in range(0, len(absent), _SENTENCES_IN_A_PIECE)
        ]
        if pieces:
            embedded = self.executor.map(self.encoder, ([sentences[at] for at in piece] for piece in pieces))
            with stage("Embedding", len(absent), "sentences") as advance:
                for piece, vectors in zip(pieces, embedded, strict=True):
                    self.cache.put(keys[piece], vectors)
                    advance(len(piece))
        return self.cache.get(keys)
