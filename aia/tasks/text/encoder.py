"""`--encoder` for texts: the task that embeds each sentence when it is bought."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints
from aia.core.orders import Order
from aia.core.parts import EmbeddedBags
from aia.core.storage import storable
from aia.core.wording import message
from aia.data.formats.base import Source
from aia.options.declaration import Columns
from aia.runtime.devices import CPU, find_device, refuse_gpu
from aia.runtime.executor import Executor
from aia.tasks.base import Prepared, Task, TaskContext, TaskDescription
from aia.tasks.text.embedder import DEFAULT_ENCODER, Embedder, UnsupportedEncoder
from aia.tasks.text.embedding_cache import EmbeddingCache, TextEncoder
from aia.tasks.text.ngrams import ngrams
from aia.tasks.text.task import LiveText, Sentences, TextTask
from aia.tasks.text.torch_encoder import TorchEncoder


def fit_text(context: TaskContext, encoder: str | Path | None = None, **options: Any) -> Task:
    """Builds the text task, with an encoder if one is named."""
    if encoder in (None, "none") or not context.for_training:
        refuse_gpu(context.device, message("a text model without {--encoder}"))
        return TextTask.fit(context, **options)
    text, found = TextTask.fit(context, **options), _find_encoder(str(encoder), context.device)
    return CachingTextTask(text, found, context.cache_dir, context.executor)


def _find_encoder(name: str, device_name: str) -> TextEncoder:
    """Gives a BERT encoder on the CPU to ONNX Runtime, and anything else to torch."""
    device = CPU if device_name == "auto" and not find_spec("torch") else find_device(device_name)
    if device.is_gpu:
        return TorchEncoder.named(DEFAULT_ENCODER if name == "auto" else name, device)
    try:
        return Embedder.named(name)
    except UnsupportedEncoder:
        return TorchEncoder.named(name)


@dataclass(frozen=True)
class EmbeddedSentences(Sentences):
    """A batch of texts whose sentences are embedded when they are first bought."""

    embed: Callable[[list[str]], Floats]
    vectors: Floats
    computed: Bools
    # Training reads every sentence sooner or later, and embeds them faster all at once.
    eager: bool = False
    cheap_to_look_ahead = False

    def content(self, rows: Ints, parts: Ints) -> EmbeddedBags:
        places = self.offsets[rows] + parts
        if len(fresh := np.unique(places[~self.computed[places]])):
            fresh = np.flatnonzero(~self.computed) if self.eager else fresh
            self.vectors[fresh] = self.embed(self.sentences.take(fresh).to_pylist())
            self.computed[fresh] = True
        return _with_ngrams(self.sentences.take(places), self.vectors[places])


def _with_ngrams(sentences: pa.Array, vectors: Floats) -> EmbeddedBags:
    bags = ngrams(sentences)
    return EmbeddedBags(bags.ids, bags.offsets, bags.texts, vectors)


@storable("encoded-text-task")
@dataclass(frozen=True)
class EncodedTextTask:
    """A text task whose parts have an embedding beside their words. It splits and prices as the plain one does."""

    text: TextTask
    encoder: TextEncoder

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
        vectors = np.empty((len(texts.sentences), self.encoder.width), np.float32)
        computed = np.zeros(len(vectors), bool)
        return EmbeddedSentences(
            texts.sentences, texts.sentence_prices, texts.offsets, self.encoder, vectors, computed
        )

    def fingerprints(self, prepared: pa.Table) -> Ints:
        return self.text.fingerprints(prepared)

    def as_table(self, item: Any) -> pa.Table:
        return self.text.as_table(item)

    def live(self) -> LiveText:
        return LiveText(self.text.pricing, lambda own: _with_ngrams(own, self.encoder(own.to_pylist())))

    def show(self, prepared: pa.Table) -> list[list[str]]:
        return self.text.show(prepared)

    def describe(self) -> TaskDescription:
        return self.text.describe() | {"encoder": self.encoder.name}


@dataclass(frozen=True)
class CachingTextTask(EncodedTextTask):
    """The task during training, which embeds each distinct sentence once and keeps the result on disk."""

    cache_dir: Path | None
    executor: Executor

    def items(self, prepared: pa.Table) -> EmbeddedSentences:
        # torch has threads of its own.
        threads = 1 if isinstance(self.encoder, TorchEncoder) else self.executor.jobs
        cache = EmbeddingCache(self.encoder, self.cache_dir, threads)
        return replace(super().items(prepared), embed=cache.embed, eager=True)
