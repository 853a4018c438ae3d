"""`aia calibrate`: the operating points, the hedge and the certificates, measured again on fresh rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aia.core.arrays import Ints
from aia.core.errors import AiaError
from aia.data.columns.labels import encode_labels
from aia.data.sources import open_sources
from aia.frontier.certificate import cap_key, certify
from aia.frontier.choice import checked_amount
from aia.frontier.hedging import measure_hedging
from aia.frontier.measuring import measure_frontier
from aia.frontier.runs import HeldOutRows
from aia.model.fitted import Fitted
from aia.options.declaration import listed
from aia.options.model_use import CalibrateOptions
from aia.runtime.checkpoints import run_folder
from aia.runtime.executor import serial_linear_algebra
from aia.tasks.reader import Chunk, Reader
from aia.training.corpus import SAMPLE_SIZE, CachedRows, Corpus, ingest

_FEWEST_ROWS = 10
_MOST_ROWS = 50_000
# Short texts recur in any corpus. Beyond this share, these are the training rows.
_MOST_OVERLAP = 0.3
_FEWEST_SHARED = 5


def calibrate(model: Fitted, data: Any, options: CalibrateOptions) -> Fitted:
    """Certifies under no cap, under those that the model has, and under those of the options."""
    options = model.with_reading(options)
    reader = Reader.labelled(model.task, options, model.label_column)
    kept = [cap for cap in model.certificates if cap != cap_key(None)]
    caps = [
        None,
        *(checked_amount(model, cap, "--budget") for cap in (*kept, *listed(options.get("budget")))),
    ]
    with run_folder(None, None, "", resume=False) as folder, serial_linear_algebra():
        with open_sources(data, options) as sources:
            corpus = ingest(
                model.task,
                model.training.settings.seed,
                folder,
                0,
                _of_known_labels(model, reader.chunks(sources), reader),
            )
            if not corpus.cache.rows:
                raise reader.nothing_usable(sources)
        _check_fresh(model, corpus)
        rows = CachedRows.of(corpus.cache, model.task, model.target)
        batch = (rows.split(_MOST_ROWS / len(rows))[0] if len(rows) > _MOST_ROWS else rows).load()
        held_out = HeldOutRows(batch, model.order, model.predictors, model.target.loss)
        old = model.frontier
        frontier = measure_frontier(
            held_out, old.learned, old.baselines, old.budget, substitute=not model.training.settings.paper
        )
        return replace(
            model,
            frontier=frontier,
            hedging=model.hedging and measure_hedging(model.hedging.hierarchy, held_out, frontier),
            # Of the old points, since the new ones were chosen on these very rows.
            certificates={cap_key(cap): certify(old, held_out, cap) for cap in caps},
            training_sample=_with_rows_of(model, corpus),
            training=replace(model.training, validation_rows=len(batch)),
        )


def _of_known_labels(model: Fitted, chunks: Iterable[Chunk], reader: Reader) -> Iterator[Chunk]:
    for chunk in chunks:
        assert chunk.labels is not None
        known = model.target.knows(encode_labels(model.target, chunk.labels))
        reader.skips.add(
            chunk.records, chunk.used[~known], "a label that training never saw", malformed=False
        )
        kept = np.flatnonzero(known)
        yield replace(
            chunk, used=chunk.used[kept], prepared=chunk.prepared.take(kept), labels=chunk.labels.take(kept)
        )


def _with_rows_of(model: Fitted, corpus: Corpus) -> Ints:
    return np.union1d(model.training_sample, corpus.sample[: SAMPLE_SIZE * corpus.mostly_distinct])[
        :SAMPLE_SIZE
    ]


def _check_fresh(model: Fitted, corpus: Corpus) -> None:
    if corpus.cache.rows < _FEWEST_ROWS:
        raise AiaError(
            f"Too few usable rows: {corpus.cache.rows}. Calibration needs at least {_FEWEST_ROWS}."
        )
    if not len(model.training_sample):
        return
    comparable = corpus.sample[corpus.sample <= model.training_sample[-1]]
    shared = np.isin(comparable, model.training_sample).sum()
    if shared >= _FEWEST_SHARED and shared > _MOST_OVERLAP * len(comparable):
        raise AiaError(
            f"About {shared / len(comparable):.0%} of these rows were used to train or calibrate this model, so a "
            "certificate from them would not hold. Use other rows, or the model as it was before them."
        )
