"""The tasks that --task can name."""

from collections.abc import Callable
from dataclasses import dataclass, field

from aia.data.columns.images import find_image_column, holds_images
from aia.data.columns.inference import holds_text
from aia.data.columns.series_layout import holds_series, series_columns
from aia.data.sources import Source
from aia.options.declaration import Columns
from aia.tasks.base import Task
from aia.tasks.image.fitting import fit_images
from aia.tasks.series.task import SeriesTask
from aia.tasks.table.fitting import fit_table
from aia.tasks.text.encoder import fit_text
from aia.tasks.text.task import text_columns


@dataclass(frozen=True)
class TaskKind:
    # Takes a TaskContext, and those of `options` that the user gave.
    fit: Callable[..., Task]
    options: tuple[str, ...]
    suits: Callable[[Source], bool]
    # Given --text, the columns that are surely input and so cannot be the label.
    inputs: Callable[[Source, Columns], list[str]] = lambda source, text: []
    # The options that --paper stands for.
    published: dict[str, str] = field(default_factory=dict)
    takes_cost_function: bool = False


# Without --task, the first that suits the data is taken.
TASKS = {
    "image": TaskKind(
        fit_images,
        ("encoder", "part_type", "grid", "tune", "costs"),
        holds_images,
        lambda source, text: [find_image_column(source)],
    ),
    "series": TaskKind(SeriesTask.fit, ("window", "channels", "costs"), holds_series, series_columns),
    "text": TaskKind(
        fit_text,
        ("text", "splitter", "cost_unit", "tokenizer", "encoder"),
        holds_text,
        text_columns,
        {"splitter": "punkt"},
    ),
    "table": TaskKind(fit_table, ("costs", "empty"), lambda source: True, takes_cost_function=True),
}


TASK_OPTIONS = {option for kind in TASKS.values() for option in kind.options}


def infer_task(source: Source, given_options: set[str]) -> str:
    """Chooses the first task that suits the data, and prefers those that take the most of the given options."""
    taken = {name: len(given_options & set(kind.options)) for name, kind in TASKS.items()}
    fitting = [name for name in TASKS if taken[name] == max(taken.values())]
    # A table suits any data, so that is no sign of what was meant.
    others = [name for name in TASKS if taken[name] and name != "table"]
    return next((name for name in fitting + others if TASKS[name].suits(source)), fitting[0])
