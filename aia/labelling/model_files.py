"""`--from` and `--save`, which carry what one batch has taught to the next, as an ordinary model file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import listing
from aia.core.wording import message
from aia.data.columns.cells import to_labels
from aia.data.formats.columnar import InMemory
from aia.model.choice import Choice
from aia.model.file import read_model, write_model
from aia.model.fitted import Fitted
from aia.options.training import train_options
from aia.paid.question import LabelSet
from aia.paid.texts import Texts, digest
from aia.predictors.text.tfidf import TfidfFeatures
from aia.runtime.progress import log
from aia.serving.answers import record_paths
from aia.training.fitting import fit

# Log-probabilities, about their mean, are divided by this to lie between -1 and 1.
_LOG_RANGE = 5.0
_MOST_TEXTS, _MOST_BYTES = 100_000, 48 << 20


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
        own, spellings = list(map(str, fitted.target.values)), _as_in_a_model(labels)
        if not set(own) <= set(spellings):
            raise UsageError.of(
                "{} has the labels {}, and not all of them are in {--labels}. Give the same labels, or leave "
                "out {--from}.",
                path,
                listing(own),
            )
        places = list(map(spellings.index, own))
        return StartingModel(fitted, digest(Path(path).read_bytes()), places, len(spellings))

    def inputs(self, texts: pa.Array) -> Floats:
        """Returns the model's log-probabilities for whole texts, scaled to lie between -1 and 1."""
        task, column = self.fitted.task, pa.table({"text": texts})
        prepared = task.prepare(column.columns, InMemory(column))
        usable = np.flatnonzero(~np.any([*prepared.unusable.values(), np.zeros(len(texts), bool)], axis=0))
        everything = Choice(self.fitted.frontier.everything, "")
        logs = np.zeros((len(texts), self.classes), np.float32)
        if len(usable):
            beliefs = (
                record_paths(self.fitted, everything, task.items(prepared.table.take(usable)))
                .outcome()
                .belief
            )
            logs[usable] = -2 * _LOG_RANGE
            logs[usable[:, None], self.places] = np.log(np.maximum(beliefs, np.exp(-2 * _LOG_RANGE)))
        centred: Floats = (logs - (logs.max(axis=1) + logs.min(axis=1))[:, None] / 2) / _LOG_RANGE
        return centred

    def log_probabilities(self, features: TfidfFeatures) -> Floats:
        """Reads this model's own beliefs back from features that end in its `inputs`."""
        return features.dense[:, -self.classes :] * np.float32(_LOG_RANGE)


def check_savable(labels: LabelSet) -> None:
    """Refuses labels that a model file could not tell apart."""
    spellings = _as_in_a_model(labels)
    for name, spelling in zip(labels.names, spellings, strict=True):
        if spelling is None or spellings.count(spelling) > 1:
            raise UsageError.of(
                'A model would read the label "{}" as missing, or as another one. Rename it, or leave out '
                "{--save}.",
                name,
            )


def save_model(
    path: str | Path, texts: Texts, written: Ints, labels: LabelSet, start: StartingModel | None, seed: int
) -> None:
    """Trains a model on all the labels written, as `aia train` would. The paid rows alone are a biased sample."""
    numbers = np.flatnonzero(written >= 0)[:_MOST_TEXTS]
    numbers = numbers[: np.cumsum(texts.sizes[numbers]).searchsorted(_MOST_BYTES) + 1]
    if start is not None and start.fitted.training.rows > 2 * len(numbers):
        why = message("The model of {--from} has learned from far more rows than this batch has")
        log.info(why + ", so that one is saved.")
        write_model(start.fitted, path)
        return
    label = next(name for name in ("label", "answer", "+".join(texts.columns)) if name not in texts.columns)
    rows = texts.table(numbers).append_column(label, pa.array(labels.names).take(written[numbers]))
    try:
        # The job is judged by plain agreement, and so is its model.
        options = train_options(task="text", text=texts.columns, label=label, seed=seed % 2**32, jobs=1)
        model = fit(rows, options | {"loss": "zero-one"})
    except AiaError as error:
        raise AiaError.of("The rows are labelled, but {--save} failed. {}", error.message) from error
    write_model(model, path)


def _as_in_a_model(labels: LabelSet) -> list[str | None]:
    spellings: list[str | None] = to_labels(pa.array(labels.names)).to_pylist()
    return spellings
