"""What a model holds, and how a data file would be read."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from aia.core.errors import AiaError
from aia.data.labels import MAX_CLASSES, label_warnings
from aia.data.sources import Source, open_sources
from aia.model.classes import Classes
from aia.model.file import VERSION, looks_like_model
from aia.model.fitted import Fitted
from aia.model.options import TrainOptions
from aia.model.reading import Reader, count_labels, skip_log
from aia.model.setup import find_label, fit_task
from aia.runtime.executor import Executor
from aia.runtime.progress import log, stage

SCHEMA = 1


def is_model(path: str) -> bool:
    return Path(path).is_file() and (path.endswith(".aia") or looks_like_model(path))


def inspect_model(model: Fitted) -> dict[str, Any]:
    frontier = model.frontier
    return {
        "schema": SCHEMA,
        "format": "aia model",
        "format_version": VERSION,
        "task": model.task.name,
        "label_column": model.label_column,
        **model.task.describe(),
        "unit": model.task.unit,
        "loss": model.loss.name,
        **model.training,
        "hierarchy": list(model.hedging.hierarchy.nodes[len(model.classes) :]) if model.hedging else None,
        "budget": frontier.budget,
        "lambdas": frontier.learned.trained_settings() if frontier.budget is None else [],
        "calibration_rows": max(
            certificate.rows * certificate.valid for certificate in model.certificates.values()
        ),
        "default_point": asdict(frontier.default()),
        "frontier": [
            asdict(point) | {"cost_fraction": point.cost / frontier.full_cost} for point in frontier.points()
        ],
    }


def inspect_data(data: Any, options: TrainOptions) -> dict[str, Any]:
    """Reads every row, as training would. A file without labels is described as `predict` would read it."""
    with open_sources(data, rereadable=True, plain_text=True, image_set=options.image_set) as sources:
        label = _label_if_any(sources[0], options)
        task = fit_task(sources, options, label, Executor(), for_training=False)
        reader = Reader(
            task, skip_log(options.strict, None, default=None), options.text, options.label, label
        )
        labels: Counter[str] = Counter()
        rows = parts = 0
        example: list[str] = []
        with stage("Reading") as advance:
            for chunk in reader.chunks(sources):
                items = task.items(chunk.prepared)
                sizes = items.sizes
                rows, parts = rows + len(sizes), parts + int((sizes - len(items.free_parts)).sum())
                if chunk.labels is not None and len(labels) <= MAX_CLASSES:
                    labels.update(count_labels(chunk.labels))
                if not example and len(sizes):
                    # The first that shows how parts are told apart.
                    [example] = task.show(chunk.prepared.slice(int((sizes > 1).argmax()), 1))
                advance(len(chunk.records))
    for warning in label_warnings(labels, label) if label else ():
        log.warning(warning)
    return {
        "schema": SCHEMA,
        "format": ", ".join(dict.fromkeys(source.format for source in sources)),
        "sources": [source.name for source in sources],
        "columns": sources[0].columns,
        "task": task.name,
        **task.describe(),
        "label_column": label,
        "rows": rows,
        "skipped": reader.skips.counts,
        "labels": {name: labels[name] for name in Classes.of(labels).names},
        "mean_parts": parts / max(rows, 1),
        "example": dict(zip(task.part_names, example, strict=False)) if task.part_names else example,
    }


def _label_if_any(source: Source, options: TrainOptions) -> str | None:
    try:
        return find_label(source, options)
    except AiaError as error:
        if options.label is not None or not str(error).startswith("Cannot find a label"):
            raise
        log.warning(f"{error} Without labels, the data serves only for predict.")
        return None
