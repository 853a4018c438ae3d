"""`--from` and `--save`, which carry what one batch has taught to the next, as an ordinary model file."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from aia.core.arrays import Ints
from aia.core.errors import AiaError, UsageError
from aia.core.wording import message
from aia.labelling.starting_model import StartingModel, as_in_a_model
from aia.model.file import write_model
from aia.options.training import train_options
from aia.paid.question import LabelSet
from aia.paid.texts import Texts
from aia.runtime.progress import log
from aia.training.fitting import fit

_MOST_TEXTS, _MOST_BYTES = 100_000, 48 << 20


def check_savable(labels: LabelSet) -> None:
    """Refuses labels that a model file could not tell apart."""
    spellings = as_in_a_model(labels)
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
