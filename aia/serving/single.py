"""One item, given by itself or picked from a file, prepared as a batch of one."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.errors import AiaError
from aia.data.skips import SkipLog
from aia.data.sources import open_sources
from aia.frontier.choice import Choice
from aia.model.fitted import Fitted
from aia.options.reading import SourceOptions
from aia.serving.answers import acquired_parts
from aia.tasks.reader import Chunk, Reader


def one_item(model: Fitted, item: Any, choice: Choice | None = None) -> Chunk:
    with open_sources(model.task.as_table(item), {"missing": model.reading.get("missing")}) as sources:
        [source] = sources
        source.name = "The item"
        return next(_reader(model, {}, choice).chunks(sources))


def one_row(
    model: Fitted, data: Any, row: int, options: SourceOptions, choice: Choice | None = None
) -> pa.Table:
    """A row of a file, prepared. Rows count from 0, as in the output of `predict`."""
    rows, options = 0, model.with_reading(options)
    with open_sources(data, options, plain_text=True) as sources:
        for chunk in _reader(model, options, choice).chunks(sources):
            if row < rows + len(chunk.records):
                return usable_row(chunk, row - rows, f"Row {row} of {chunk.records.source}")
            rows += len(chunk.records)
    raise AiaError(f"There is no row {row}: the data has {rows:,} rows, counted from 0.")


def _reader(model: Fitted, options: SourceOptions, choice: Choice | None) -> Reader:
    """With a choice, a bad cell matters only if that buys it."""
    acquired = None if choice is None else partial(acquired_parts, model, choice)
    return Reader(model.task, SkipLog(max_share=None), options, acquired=acquired)


def usable_row(chunk: Chunk, position: int, name: str) -> pa.Table:
    if chunk.reasons and chunk.reasons[position]:
        raise AiaError(f"{name} cannot be scored: {chunk.reasons[position]}.")
    return chunk.prepared.slice(int(np.searchsorted(chunk.used, position)), 1)
