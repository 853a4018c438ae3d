"""`aia calibrate`: the operating points, the hedge and the certificates, measured again on fresh rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.amounts import Amount
from aia.core.errors import AiaError
from aia.data.labels import unseen_label_warning
from aia.data.sources import open_sources
from aia.model.certificate import cap_key, certify
from aia.model.corpus import CachedRows, Corpus, ingest
from aia.model.fitted import Fitted
from aia.model.hedging import calibrate_hedging
from aia.model.options import check_sizes
from aia.model.reading import Chunk, Reader, count_labels, skip_log
from aia.model.runs import Bench
from aia.model.validation import measure_frontier
from aia.runtime.checkpoints import run_folder
from aia.runtime.executor import serial_linear_algebra
from aia.runtime.progress import log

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
    max_skipped: str = "5%",
) -> Fitted:
    """`budget` lists the caps to certify under, besides none."""
    check_sizes(min_parts, max_parts)
    caps = [None, *(Amount.parse(cap, "--budget") for cap in budget)]
    reader = Reader(
        model.task, skip_log(strict, max_skipped), text, label, model.label_column, (), min_parts, max_parts
    )
    with run_folder(None, None, "", resume=False) as folder, serial_linear_algebra():
        with open_sources(data, image_set=image_set) as sources:
            corpus = ingest(
                model.task, model.training["seed"], folder, 0, _of_known_labels(model, reader.chunks(sources))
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
            training=model.training | {"validation_rows": len(batch)},
        )


def _of_known_labels(model: Fitted, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    unseen: dict[str, int] = {}
    for chunk in chunks:
        assert chunk.labels is not None
        known = model.classes.encode(chunk.labels) < len(model.classes)
        for name, count in count_labels(chunk.labels.filter(pa.array(~known))).items():
            unseen[name] = unseen.get(name, 0) + count
        kept = np.flatnonzero(known)
        yield replace(
            chunk, used=chunk.used[kept], prepared=chunk.prepared.take(kept), labels=chunk.labels.take(kept)
        )
    if unseen:
        log.warning(f"{unseen_label_warning(unseen)} Their rows are left out.")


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
            f"About {shared / len(comparable):.0%} of these rows were in the training data, so a certificate "
            "from them would not hold. Calibrate on rows that the model has never seen."
        )
