"""`--encoder` for texts: the tasks that embed a sentence only when it is bought."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from aia.core.arrays import Ints
from aia.core.errors import UsageError
from aia.core.orders import Order
from aia.core.parts import Items
from aia.core.storage import NOT_STORED, storable
from aia.core.wording import message
from aia.data.columns.cells import flat
from aia.data.formats.base import Source
from aia.options.declaration import Columns
from aia.runtime.devices import CPU, find_device, refuse_gpu
from aia.runtime.extras import install_command
from aia.runtime.progress import inform
from aia.tasks.base import Prepared, Task, TaskContext, TaskDescription
from aia.tasks.text.embedded_sentences import EmbeddedSentences, with_ngrams
from aia.tasks.text.embedder import DEFAULT_ENCODER, Embedder, UnsupportedEncoder
from aia.tasks.text.embedding_cache import EmbeddingCache, TextEncoder
from aia.tasks.text.task import LiveText, TextTask
from aia.tasks.text.torch_encoder import TorchEncoder
from aia.tasks.text.words_first import WordsFirstTexts


def fit_text(context: TaskContext, encoder: str | Path | None = None, **options: Any) -> Task:
    """Builds the text task, with an encoder if one is named."""
    has_encoder = encoder not in (None, "none")
    words_are_free = _words_are_free(encoder, context.free_order, options.get("cost_unit"))
    if words_are_free:
        options["cost_unit"] = "parts"
    if not has_encoder or not context.for_training:
        refuse_gpu(context.device, message("a text model without {--encoder}"))
        return TextTask.fit(context, **options)
    text, found = TextTask.fit(context, **options), _find_encoder(str(encoder), context.device)
    # torch has threads of its own.
    threads = 1 if isinstance(found, TorchEncoder) else context.executor.jobs
    cache = EmbeddingCache(found, context.cache_dir, threads)
    if not words_are_free:
        return EncodedTextTask(text, found, cache=cache)
    inform(
        "The model will read all the words of a text, and pay only for the sentences that it embeds. If each "
        "sentence costs you something to get, give {--cost-unit parts}."
    )
    return WordsFirstTask(text, found, cache=cache)


def _words_are_free(encoder: str | Path | None, free_order: bool, cost_unit: str | None) -> bool:
    """Returns whether the unit of cost is the encoder's work, as it is by default with `--encoder auto`."""
    if cost_unit == "encoder" and encoder in (None, "none"):
        raise UsageError.of("{--cost-unit encoder} needs an encoder. Add {--encoder auto}.")
    if cost_unit == "encoder" and free_order:
        raise UsageError.of(
            "{--cost-unit encoder} embeds the shortest sentences first, so it does not go with {--order free}. "
            "Leave one out."
        )
    return cost_unit == "encoder" or (cost_unit is None and encoder == "auto" and not free_order)


def _find_encoder(name: str, device_name: str) -> TextEncoder:
    """Gives a BERT encoder on the CPU to ONNX Runtime, and anything else to torch."""
    device = CPU if device_name == "auto" and not find_spec("torch") else find_device(device_name)
    if device.is_gpu:
        return TorchEncoder.named(DEFAULT_ENCODER if name == "auto" else name, device)
    try:
        return Embedder.named(name)
    except UnsupportedEncoder as error:
        if not find_spec("sentence_transformers"):
            template = "{} For other encoders, run: {}"
            raise UnsupportedEncoder.of(template, error.message, install_command("neural")) from error
        return TorchEncoder.named(name)


@storable("encoded-text-task")
@dataclass(frozen=True)
class EncodedTextTask:
    """A text task whose parts have an embedding beside their words. It splits and prices as the plain one does."""

    text: TextTask
    encoder: TextEncoder
    # Training embeds each distinct sentence once, and keeps the result here.
    cache: EmbeddingCache | None = field(default=None, kw_only=True, metadata=NOT_STORED)

    name = TextTask.name
    content = "vectors"
    layout = None
    part_names = None
    cheapest_price = TextTask.cheapest_price
    default_order = TextTask.default_order

    @property
    def unit(self) -> str:
        return self.text.unit

    def shipped(self) -> Self:
        return replace(self, cache=None)

    def order(self, name: str) -> Order:
        return self.text.order(name)

    def locate(self, source: Source, text: Columns) -> list[str]:
        return self.text.locate(source, text)

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        return self.text.prepare(columns, source)

    def items(self, prepared: pa.Table) -> Items:
        return self._sentences(prepared)

    def fingerprints(self, prepared: pa.Table) -> Ints:
        return self.text.fingerprints(prepared)

    def as_table(self, item: Any) -> pa.Table:
        return self.text.as_table(item)

    def live(self) -> LiveText:
        return LiveText(self.text.pricing, lambda own: with_ngrams(own, self.encoder(own.to_pylist())))

    def show(self, prepared: pa.Table) -> list[list[str]]:
        return self.text.show(prepared)

    def describe(self) -> TaskDescription:
        return self.text.describe() | {"encoder": self.encoder.name}

    def _sentences(self, prepared: pa.Table) -> EmbeddedSentences:
        texts, embed = self.text.items(prepared), self.cache.embed if self.cache else self.encoder
        vectors = np.empty((len(texts.sentences), self.encoder.width), np.float32)
        computed, eager = np.zeros(len(vectors), bool), self.cache is not None
        return EmbeddedSentences(
            texts.sentences, texts.sentence_prices, texts.offsets, embed, vectors, computed, eager
        )


@storable("words-first-task")
@dataclass(frozen=True)
class WordsFirstTask(EncodedTextTask):
    """A text task in which the words are free, and a sentence's embedding costs the tokens that the encoder reads."""

    content = "words and vectors"

    @property
    def unit(self) -> str:
        return "encoder tokens"

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        prepared = self.text.prepare(columns, source)
        split = flat(prepared.table["sentences"])
        prices = pa.ListArray.from_arrays(split.offsets, self.encoder.token_counts(split.values.to_pylist()))
        return replace(prepared, table=pa.table({"sentences": split, "prices": prices}))

    def items(self, prepared: pa.Table) -> WordsFirstTexts:
        return WordsFirstTexts(self._sentences(prepared))

    def live(self) -> LiveText:
        raise UsageError.of(
            "This model reads all the words of a text at once, so it cannot ask for one sentence at a time. Give "
            "it whole texts with {aia predict}, or train it with {--cost-unit parts}."
        )

    def show(self, prepared: pa.Table) -> list[list[str]]:
        items, shown = self.items(prepared), []
        for row, sentences in enumerate(self.text.show(prepared)):
            places = items.sentence_of(np.array([row]), np.arange(1, items.sizes[row]))
            shown.append([" ".join(sentences), *items.texts.sentences.take(places).to_pylist()])
        return shown

    def describe(self) -> TaskDescription:
        return super().describe() | {"cost_unit": "encoder"}
