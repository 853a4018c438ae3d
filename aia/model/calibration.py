"""`aia calibrate`: the operating points, the hedge and the certificates, measured again on fresh rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aia.core.arrays import Ints
from aia.core.errors import AiaError
from aia.data.sources import open_sources
from aia.model.certificate import cap_key, certify
from aia.model.choice import checked_amount
from aia.model.corpus import SAMPLE_SIZE, CachedRows, Corpus, ingest
from aia.model.fitted import Fitted
from aia.model.hedging import calibrate_hedging
from aia.model.options import check_sizes
from aia.model.reading import Chunk, Reader, skip_log
from aia.model.runs import Bench
from aia.model.validation import measure_frontier
from aia.runtime.checkpoints import run_folder
from aia.runtime.executor import serial_linear_algebra

_FEWEST_ROWS = 10
_MOST_ROWS = 50_000
# Short texts recur in any corpus. Beyond this share, these are the training rows.
_MOST_OVERLAP = 0.3
_FEWEST_SHARED = 5


def calibrate(
    model: Fitted,
    data: Any,
    *,
    budget: Sequence[str | float] = (),
    text: str | int | None = None,
    label: str | int | None = None,
    image_set: str | None = None,
    min_parts: int | None = None,
    max_parts: int | None = None,
    strict: bool = False,
    max_skipped: str | None = None,
) -> Fitted:
    """`budget` lists the caps to certify under, besides none and those that the model has."""
    check_sizes(min_parts, max_parts)
    kept = [cap for cap in model.certificates if cap != cap_key(None)]
    caps = [None, *(checked_amount(model, cap, "--budget") for cap in (*kept, *budget))]
    reader = Reader(
        model.task, skip_log(strict, max_skipped), text, label, model.label_column, (), min_parts, max_parts
    )
    with run_folder(None, None, "", resume=False) as folder, serial_linear_algebra():
        with open_sources(data, image_set=image_set) as sources:
            corpus = ingest(
                model.task,
                model.training["seed"],
                folder,
                0,
                _of_known_labels(model, reader.chunks(sources), reader),
            )
            if not corpus.cache.rows:
                raise reader.nothing_usable(sources)
        _check_fresh(model, corpus)
        rows = CachedRows.of(corpus.cache, model.task, model.classes)
        batch = (rows.split(_MOST_ROWS / len(rows))[0] if len(rows) > _MOST_ROWS else rows).load()
        bench = Bench(batch, model.order, model.predictors, model.loss)
        old = model.frontier
        frontier = measure_frontier(
            bench, old.learned, old.baselines, old.budget, substitute=not model.training["paper"]
        )
        return replace(
            model,
            frontier=frontier,
            hedging=model.hedging and calibrate_hedging(model.hedging.hierarchy, bench, frontier),
            # Of the old points, since the new ones were chosen on these very rows.
            certificates={cap_key(cap): certify(old, bench, cap) for cap in caps},
            training_sample=_with_rows_of(model, corpus),
            training=model.training | {"validation_rows": len(batch)},
        )


def _of_known_labels(model: Fitted, chunks: Iterable[Chunk], reader: Reader) -> Iterator[Chunk]:
    for chunk in chunks:
        assert chunk.labels is not None
        known = model.classes.encode(chunk.labels) < len(model.classes)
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
