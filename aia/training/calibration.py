"""`aia calibrate`: measures the frontier and the promises again, on fresh rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aia.core.amounts import Amount
from aia.core.errors import AiaError
from aia.core.parts import Batch
from aia.core.wording import option
from aia.data.columns.inference import match_column
from aia.data.columns.labels import encode_labels
from aia.data.sources import Source, open_sources
from aia.drift.profile import ValidationProfile
from aia.frontier.measuring import measure_frontier
from aia.frontier.runs import HeldOutRows
from aia.model.choice import checked_amount
from aia.model.fitted import Fitted
from aia.options.declaration import listed
from aia.options.model_use import CalibrateOptions
from aia.promises.base import Sample, Split
from aia.promises.conditions import UNCAPPED
from aia.promises.max_drop import certificates_of
from aia.promises.registry import measure_promises
from aia.runtime.checkpoints import run_folder
from aia.runtime.executor import serial_linear_algebra
from aia.runtime.progress import log
from aia.tasks.reader import Chunk, Reader
from aia.training.checks import warn_if_filled_in
from aia.training.corpus import CachedRows, Corpus, ingest
from aia.training.grouping import find_group, group_column, trained_group
from aia.training.promise_rows import equal_by_chance, load_for_promise, with_whole_groups
from aia.training.seen_rows import UNREMARKABLE_SHARE, Overlap, sketches_of, suspected

_FEWEST_ROWS = 10
_MOST_ROWS = 50_000


def calibrate(model: Fitted, data: Any, options: CalibrateOptions) -> Fitted:
    """Returns the model with its frontier and promises measured again on this data.

    They are measured with no cap, under the caps of earlier calibrations, and under those of --budget.
    """
    options = model.with_reading(options)
    kept = [cap for cap in certificates_of(model) if cap != UNCAPPED]
    caps = [checked_amount(model, cap, option("budget")) for cap in (*kept, *listed(options.get("budget")))]
    task, seed = model.task, model.training.settings.seed
    with run_folder(None, None, "", resume=False) as folder, serial_linear_algebra():
        with open_sources(data, options, rereadable=True, split="validation") as sources:
            group = group_column(options, _group(model, sources, options))
            reader = Reader.labelled(task, options, model.label_column, model.target.kind, group)
            corpus = ingest(task, seed, folder, 0, _of_known_labels(model, reader.chunks(sources), reader))
            if not corpus.cache.rows:
                raise reader.nothing_usable(sources)
        corpus = corpus.with_copies_together(task, seed)
        _check_fresh(model, corpus)
        rows = CachedRows.of(corpus.cache, task, model.target)
        by_chance = equal_by_chance(rows)
        measured = _measured_on(model, rows.first(_MOST_ROWS), by_chance, [None, *caps])
    if len(model.training_sample):
        log.warning(
            "This model is from an earlier release, so it may hold rare categories, extreme values and whole series of "
            "its training data. Train it again before you share it."
        )
    sketches = *sketches_of(model), *corpus.sketches(by_chance)
    return replace(measured, sketches=sketches, training_sample=corpus.sample[:0])


def _group(model: Fitted, sources: list[Source], options: CalibrateOptions) -> str | None:
    """Returns the group column: the one used in training if the data has it and no option overrides it."""
    usual = None if options["group"] is not None or options["no_group"] else model.training.group
    if trained_group(usual, sources):
        return usual
    return find_group(sources, options, match_column(sources[0], model.label_column), model.task.name)


def _measured_on(model: Fitted, rows: CachedRows, by_chance: bool, caps: list[Amount | None]) -> Fitted:
    def held_out(batch: Batch) -> HeldOutRows:
        return HeldOutRows(batch, model.order, model.predictors, model.target.loss)

    def for_promise(rows: CachedRows) -> HeldOutRows:
        if batch := load_for_promise(rows, by_chance, suspects):
            return held_out(batch)
        raise AiaError.of(
            "The data has too few different rows that this model has not seen. Give {aia calibrate} more rows."
        )

    suspects = suspected(sketches_of(model), rows.contents())
    # The hedge is promised at the new points, so it needs rows that did not choose them.
    for_points, *for_hedge = rows.pieces(0.5) if model.hierarchy else [rows]
    old, validation, certifying = model.frontier, held_out(for_points.load()), for_promise(for_points)
    warn_if_filled_in(validation.batch)
    if len(certifying.batch) == len(validation.batch):
        certifying = validation
    unseen = with_whole_groups(certifying, for_points, by_chance, suspects)
    frontier = measure_frontier(
        [validation], old.learned, old.baselines, old.budget, substitute=not model.as_published
    )
    sample = Sample([validation], model.target, frontier, caps=caps, earlier_points=old.points())
    samples = {
        Split.VALIDATION: sample,
        Split.UNSEEN: replace(sample, held_out=[unseen]),
        # The old points are certified, since the new ones were chosen on these very rows.
        Split.CERTIFICATE: replace(sample, held_out=[certifying], frontier=old),
        Split.HEDGE: replace(sample, held_out=list(map(for_promise, for_hedge))),
    }
    record = replace(model.training, validation_rows=len(validation.batch))
    model = replace(model, frontier=frontier, measured_by="validation", training=record)
    profile = ValidationProfile.measure(model, model.default_point, [validation])
    return replace(model, promises=measure_promises(model, samples), profile=profile)


def _of_known_labels(model: Fitted, chunks: Iterable[Chunk], reader: Reader) -> Iterator[Chunk]:
    """Skips the rows whose label training never saw."""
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


def _check_fresh(model: Fitted, corpus: Corpus) -> None:
    if corpus.cache.rows < _FEWEST_ROWS:
        raise AiaError(
            f"Too few usable rows: {corpus.cache.rows}. Calibration needs at least {_FEWEST_ROWS}."
        )
    if (share := Overlap.of(sketches_of(model), corpus.sample).share) > UNREMARKABLE_SHARE:
        raise AiaError(
            f"About {share:.0%} of these rows were used to train or calibrate this model, so promises based on them "
            "would not hold. Use other rows, or a model that has not seen these."
        )
