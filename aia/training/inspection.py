"""Describes how training would read some data, for `aia inspect`."""

from collections import Counter
from typing import Any, cast

from aia.data.columns.inference import NoLabelColumn
from aia.data.columns.labels import count_labels
from aia.data.formats.base import Source
from aia.data.limits import MAX_CLASSES
from aia.data.sources import open_sources
from aia.data.stated import arguments, repeating_options
from aia.model.inspection import SCHEMA
from aia.options.declaration import among
from aia.options.training import TrainOptions
from aia.runtime.executor import Executor
from aia.runtime.progress import log, stage
from aia.tasks.base import TaskDescription, text_columns_of
from aia.tasks.reader import Reader, skip_log
from aia.tasks.registry import TASK_OPTIONS
from aia.training.grouping import group_column
from aia.training.resolving import find_label, fit_task, likely_target, resolve_group, resolve_target
from aia.training.target_kinds import TARGET_KINDS


class DataDescription(TaskDescription):
    """The fields of `aia inspect DATA` that a report reads by name. The JSON also says how the data was read."""

    options: list[str]
    example: dict[str, str] | list[str]


def inspect_data(data: Any, options: TrainOptions) -> DataDescription:
    """Reads every row as training would, and describes the data. Without labels, it is read as `predict` would."""
    with open_sources(data, options, rereadable=True, plain_text=True, split="train") as sources:
        label = _label_if_any(sources[0], options)
        group = resolve_group(sources, options, label)
        task = fit_task(sources, options, label, Executor(), group, for_training=False)
        reader = Reader(
            task, skip_log(options, default=1), options, options["label"], label, group_column(options, group)
        )
        if label is not None:
            reader.target = likely_target(sources[0], label, options)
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
                    # The first row with several parts shows how they are told apart.
                    [example] = task.show(chunk.prepared.slice(int((sizes > 1).argmax()), 1))
                advance(len(chunk.records))
        target = resolve_target(labels, label, options, reader, sources) if label else None
    resolved = {"task": task.name, "text": text_columns_of(task.describe()) or None, "label": label}
    options_used = (
        repeating_options(sources, options)
        | among(options, [*sorted(TASK_OPTIONS - {"text"}), "target", "group", "no_group"])
        | among(resolved, resolved)
    )
    fields = {
        "schema": SCHEMA,
        "format": ", ".join(dict.fromkeys(source.format for source in sources)),
        "sources": [source.name for source in sources],
        "columns": sources[0].columns,
        "task": task.name,
        **task.describe(),
        "label_column": label,
        "group": group,
        "rows": rows,
        "skipped": reader.skips.counts,
        "target": target,
        **(TARGET_KINDS[target].describe_labels(labels, label) if target and label else {"labels": {}}),
        "mean_parts": parts / max(rows, 1),
        "options": arguments(options_used),
        "example": dict(zip(task.part_names, example, strict=False)) if task.part_names else example,
    }
    return cast(DataDescription, fields)


def _label_if_any(source: Source, options: TrainOptions) -> str | None:
    try:
        return find_label(source, options)
    except NoLabelColumn as error:
        log.warning(error.message + " Without labels, the data cannot be used to train or evaluate a model.")
        return None
