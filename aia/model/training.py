"""From data and options to a fitted model."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from aia.core.errors import AiaError
from aia.data.labels import label_warnings
from aia.data.names import brief, listing
from aia.data.sources import open_sources
from aia.learning.methods import METHODS
from aia.learning.problem import Problem, Search
from aia.model.classes import Classes
from aia.model.corpus import CachedRows, Corpus, ingest
from aia.model.fitted import Fitted
from aia.model.frontier import LEARNED, Frontier
from aia.model.hedging import calibrate_hedging
from aia.model.hierarchy_file import Tree
from aia.model.loss_option import plan_loss
from aia.model.options import TrainOptions
from aia.model.reading import Reader, skip_log
from aia.model.setup import algorithm_settings, anytime_settings, find_label, fit_task, learners_for
from aia.model.validation import measure_frontier
from aia.runtime.cache import scratch_folder
from aia.runtime.executor import Executor, serial_linear_algebra
from aia.runtime.progress import log

MIN_ROWS = 10


def fit(data: Any, options: TrainOptions) -> Fitted:
    make_loss = plan_loss(options.loss)
    tree = None if options.hierarchy is None else Tree.read(options.hierarchy)
    skips = skip_log(options.strict, options.max_skipped)
    with (
        scratch_folder(Path(options.cache_dir) if options.cache_dir else None) as folder,
        serial_linear_algebra(),
    ):
        with open_sources(data, rereadable=True, image_set=options.image_set) as sources:
            label = find_label(sources[0], options)
            task = fit_task(sources, options, label)
            settings = algorithm_settings(task, options)
            group = [] if options.group is None else [(options.group, "--group")]
            reader = Reader(
                task, skips, options.text, options.label, label, group, options.min_parts, options.max_parts
            )
            corpus = ingest(reader.chunks(sources), task, options.seed, folder)
            if not corpus.cache.rows:
                raise reader.nothing_usable(sources)
        classes = _classes(corpus, label)
        hierarchy = tree.over(classes) if tree else None
        counts = np.array([corpus.label_counts[name] for name in classes.names])
        problem = Problem(
            order=task.order(settings["order"]),
            layout=task.layout,
            loss=make_loss(classes, counts / counts.sum()),
            prior=counts / counts.sum(),
            full_cost=corpus.total_cost / corpus.cache.rows,
            parts=corpus.total_parts / corpus.cache.rows,
            make_learner=learners_for(task)[settings["predictor"]],
            search=Search(
                settings["engine"],
                settings["rollin"],
                settings["rollout"],
                options.lambdas,
                options.uniform_costs,
            ),
            anytime=anytime_settings(options, corpus.total_cost / corpus.cache.rows),
            published=options.paper,
            seed=options.seed,
            executor=Executor.with_jobs(options.jobs),
        )
        trained = METHODS[settings["method"]](problem, CachedRows.of(corpus.cache, task, classes))
        frontier = measure_frontier(problem, trained)
        hedging = calibrate_hedging(hierarchy, problem, trained, frontier) if hierarchy else None
    _announce_substitutes(frontier)
    record = settings | {
        "rows": corpus.cache.rows,
        "skipped": skips.counts,
        "labels": dict(zip(classes.names, counts.tolist(), strict=True)),
        "validation_rows": len(trained.validation),
        "mean_parts": problem.parts,
        "mean_full_cost": problem.full_cost,
    }
    return Fitted(
        task.shipped(),
        label,
        classes,
        problem.loss,
        problem.order,
        trained.predictors,
        frontier,
        hedging,
        record,
    )


def _classes(corpus: Corpus, label: str) -> Classes:
    counts, rows = corpus.label_counts, corpus.cache.rows
    if rows < MIN_ROWS:
        raise AiaError(
            f"Too few usable rows: {rows}. Training needs at least {MIN_ROWS}, and learns well from thousands."
        )
    if len(counts) == 1:
        only = brief(next(iter(counts)))
        raise AiaError(
            f'Every row has the label "{only}" in column "{label}". Training needs two classes or more.'
        )
    for warning in label_warnings(counts, label):
        log.warning(warning)
    return Classes.of(counts)


def _announce_substitutes(frontier: Frontier) -> None:
    shares = np.append(frontier.steps, frontier.full_cost) / frontier.full_cost
    spans: dict[str, list[str]] = {}
    place = 0
    for name, run in groupby(frontier.winners):
        start, place = place, place + len(list(run))
        low, high = f"{100 * shares[start]:.0f}", f"{shares[place]:.0%}"
        spans.setdefault(name, []).append(high if f"{low}%" == high else f"{low}-{high}")
    for name in sorted(spans.keys() - {LEARNED}):
        where = listing(dict.fromkeys(spans[name]), 6)
        log.info(
            f"A {name} rule beat the learned policy in validation, so the model uses it at {where} of the full cost."
        )
