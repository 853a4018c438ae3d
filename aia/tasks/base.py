"""Defines a task, which says how a record becomes priced parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypedDict, runtime_checkable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from aia.core.arrays import Bools, Ints
from aia.core.layout import Layout
from aia.core.orders import Order
from aia.core.parts import Items
from aia.data.formats.base import Source
from aia.options.declaration import Columns, listed
from aia.runtime.executor import Executor
from aia.tasks.live import LiveItem

# Top, left, bottom and right.
Box = tuple[int, int, int, int]


class TaskDescription(TypedDict, total=False):
    """The settings that `aia inspect` shows. Each task gives those that it has."""

    text_column: str
    # Only where there are several. `text_column` is then the last.
    text_columns: list[str]
    splitter: str
    cost_unit: str
    encoder: str
    image_column: str
    part_type: str
    grid: str
    steps: int
    window: int
    channels: list[str]
    prices: dict[str, float] | list[float]
    prices_after_group: dict[str, float]
    cost_columns: dict[str, str]
    free_text: list[str]
    empty: str


def text_columns_of(described: TaskDescription) -> list[str]:
    """Returns the columns that a text task reads, in order. Other tasks have none."""
    return described.get("text_columns") or listed(described.get("text_column"))


@dataclass(frozen=True)
class Prepared:
    """A batch of records as `Task.prepare` parsed them, a row for each, with masks of the rows to skip by reason."""

    table: pa.Table
    unusable: dict[str, Bools] = field(default_factory=dict)
    # These count against --max-skipped.
    malformed: dict[str, Bools] = field(default_factory=dict)
    # Each is logged once, however many batches repeat it.
    notices: list[str] = field(default_factory=list)
    # For a reason in `malformed`, the part that it concerns. It matters only to a row that buys that part.
    parts_at_fault: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskContext:
    """The training data and the settings from which a task is fitted."""

    sources: list[Source]
    # None where the data has no labels, which only `aia inspect` allows.
    label: str | None
    # The columns that cannot be parts, each with its role, such as the label.
    reserved: dict[str, str]
    seed: int
    executor: Executor
    cache_dir: Path | None
    # False for `aia inspect`, which should learn and compute nothing costly.
    for_training: bool
    # Whether the parts must be bought in order (--order sequential).
    sequential: bool = False
    # Given a number of rows, the share kept to certify promises. A task must not learn from their labels.
    share_set_aside: Callable[[int], float] = lambda rows: 0
    # The value of --device.
    device: str = "cpu"
    # The column that says which rows belong together, such as a patient's id.
    group: str | None = None
    # Whether the user asked for --order free.
    free_order: bool = False


class Task(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def content(self) -> str:
        """The kind of data in a part, such as "bags" of n-grams or "columns". It decides which predictors apply."""

    @property
    def layout(self) -> Layout | None:
        """Which numeric columns belong to each part, or None if items differ in their parts, as texts do."""

    @property
    def part_names(self) -> tuple[str, ...] | None: ...

    @property
    def unit(self) -> str:
        """The unit of the prices, such as "sentences", or "" if the user's prices name none."""

    @property
    def cheapest_price(self) -> float:
        """The lowest price among the parts that are not free."""

    @property
    def default_order(self) -> str: ...

    def shipped(self) -> "Task":
        """Returns the task to save in the model, without the caches that only training needs."""

    def order(self, name: str) -> Order:
        """Returns the rule for which parts may be bought next, given the value of --order."""

    def locate(self, source: Source, text: Columns) -> Sequence[str | None]:
        """Finds the columns to read, in the order that `prepare` expects. None stands for an empty column."""

    def prepare(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Prepared:
        """Parses a batch of raw cells into the table that `items` takes, such as sentences or numeric values."""

    def items(self, prepared: pa.Table) -> Items:
        """Turns prepared rows into items, whose parts can be bought."""

    def fingerprints(self, prepared: pa.Table) -> Ints:
        """Hashes each item's content."""

    def as_table(self, item: Any) -> pa.Table:
        """Converts one item, from Python or the command line, to a table of one record."""

    def show(self, prepared: pa.Table) -> list[list[str]]:
        """Formats every part of every item for people."""

    def describe(self) -> TaskDescription:
        """Returns the task's settings, for `aia inspect`."""


@runtime_checkable
class SharesBatches(Protocol):
    """A task that can prepare the rows of many small files as one batch."""

    def context_dependent(self, columns: Sequence[pa.ChunkedArray], source: Source) -> Bools:
        """Returns a mask of the rows whose parsing may depend on their batch. Their files are not batched together."""


@runtime_checkable
class LiveTask(Protocol):
    def live(self) -> LiveItem:
        """Returns an empty item, whose parts the caller supplies one at a time as they are bought."""


@runtime_checkable
class SupervisedTask(Protocol):
    """A task whose parts were fitted to labels before the data was split, as an image task's classifiers are."""

    @property
    def trained_on(self) -> Ints:
        """The fingerprints of the rows that it learned from."""


@dataclass(frozen=True)
class Picture:
    pixels: NDArray[np.uint8]
    # The box of each part that is a region of the picture, by the part's name.
    boxes: dict[str, Box]


@runtime_checkable
class Pictured(Protocol):
    def picture(self, prepared: pa.Table) -> Picture:
        """Returns the first item's pixels, and the box that each part covers in them."""
