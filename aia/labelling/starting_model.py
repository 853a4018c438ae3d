"""`--from`, which carries what an earlier batch has taught to this one."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats
from aia.core.errors import UsageError
from aia.core.quoting import listing
from aia.data.columns.cells import to_labels
from aia.data.formats.columnar import InMemory
from aia.model.choice import Choice
from aia.model.file import read_model
from aia.model.fitted import Fitted
from aia.paid.question import LabelSet
from aia.paid.texts import digest
from aia.predictors.text.whole import EncoderHead, WholeTextPredictor
from aia.serving.answers import record_paths
from aia.tasks.text.embedding_cache import EmbeddingCache

_LOWEST_LOG = -10.0


@dataclass(frozen=True)
class _CachedEncoderHead(EncoderHead):
    cache: EmbeddingCache

    def score_texts(self, texts: pa.Array) -> Floats:
        return self.scores(self.cache.embed(texts.to_pylist(), lambda count: None)) + self.bias


@dataclass(frozen=True)
class StartingModel:
    """The model of `--from`. Its beliefs are inputs of the local model, which learns how far to trust them."""

    fitted: Fitted
    digest: str
    # For each of the model's labels, its place among the run's.
    places: list[int]
    classes: int

    @staticmethod
    def read(path: str | Path, labels: LabelSet) -> "StartingModel":
        fitted = read_model(path)
        if fitted.task.name != "text":
            raise UsageError.of(
                "{--from} needs a model of texts, and {} is a {} model.", path, fitted.task.name
            )
        own, spellings = list(map(str, fitted.target.values)), as_in_a_model(labels)
        if not set(own) <= set(spellings):
            raise UsageError.of(
                "{} has the labels {}, and not all of them are in {--labels}. Give the same labels, or leave "
                "out {--from}.",
                path,
                listing(own),
            )
        if (
            isinstance(predictor := fitted.predictors[0], WholeTextPredictor)
            and predictor.encoder is not None
        ):
            predictor.encoder.embedder.load()  # so that a missing one is found before any call
        places = list(map(spellings.index, own))
        return StartingModel(fitted, digest(Path(path).read_bytes()), places, len(spellings))

    def scores(self, texts: pa.Array, cache: EmbeddingCache | None) -> Floats:
        """Returns the model's log-probabilities for whole texts, about their midrange. All are 0 where it has none."""
        task, column = self.fitted.task, pa.table({"text": texts})
        prepared = task.prepare(column.columns, InMemory(column))
        usable = np.flatnonzero(~np.any([*prepared.unusable.values(), np.zeros(len(texts), bool)], axis=0))
        everything = Choice(self.fitted.frontier.everything, "")
        logs = np.zeros((len(texts), self.classes), np.float32)
        if len(usable):
            beliefs = (
                record_paths(
                    _with_cache(self.fitted, cache), everything, task.items(prepared.table.take(usable))
                )
                .outcome()
                .belief
            )
            logs[usable] = _LOWEST_LOG
            logs[usable[:, None], self.places] = np.log(np.maximum(beliefs, np.exp(_LOWEST_LOG)))
        centred: Floats = logs - (logs.max(axis=1) + logs.min(axis=1))[:, None] / 2
        return centred


def _with_cache(fitted: Fitted, cache: EmbeddingCache | None) -> Fitted:
    """Returns a copy that uses the run's cache, if that has its encoder, so that no text is embedded twice."""
    predictor = fitted.predictors[0]
    if cache is None or not isinstance(predictor, WholeTextPredictor):
        return fitted
    if (head := predictor.encoder) is None or head.embedder != cache.encoder:
        return fitted
    cached = _CachedEncoderHead(head.weights, head.bias, head.embedder, head.stack, head.sure, cache)
    return replace(fitted, predictors=(replace(predictor, encoder=cached),))


def as_in_a_model(labels: LabelSet) -> list[str | None]:
    spellings: list[str | None] = to_labels(pa.array(labels.names)).to_pylist()
    return spellings
