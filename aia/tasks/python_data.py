"""Converts lists, Series, arrays and dicts to the table that a model's task reads."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from io import IOBase
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.errors import AiaError, UsageError
from aia.core.quoting import brief, listing
from aia.data.columns.cells import strings
from aia.data.files.paths import (
    all_name_files,
    could_all_be_names,
    expand,
    first_meant_as_path,
    names_data_file,
)
from aia.data.formats.columnar import InMemory, as_table
from aia.runtime.outputs import warn_caller
from aia.tasks.base import Task, text_columns_of
from aia.tasks.series.task import SeriesTask
from aia.tasks.table.task import TableTask

_TEXT, _LABEL = "text", "label"
_AS_TEXTS = "To have strings read as texts, pass them in a Series or a NumPy array."
_WITH_LABELS = "Pass a data frame, or a list of dicts that each hold the label too."


def unlabelled(data: Any, task: Task | None) -> Any:
    """Converts unlabelled Python data to paths or a table that `task` can read. With no task, items are texts."""
    text_columns = [_TEXT] if task is None else text_columns_of(task.describe())
    if isinstance(data, str) and text_columns:
        _check_paths(
            [data],
            "A single string is read as a path. Pass texts in a list, or pass one text to predict_one.",
        )
    if (items := _as_items(data)) is None:
        return data
    if _are_paths(data, items, may_be_texts=bool(text_columns)):
        return items
    if _are_records(items):
        return _table_of_records(items)
    if task is None or text_columns:
        return _table_of_texts(items, text_columns)
    if isinstance(task, TableTask):
        if _is_column(data) and len(task.columns) == 1:
            items = [[cell] for cell in items]
        elif _is_column(data) and len(items) and not _is_row(items[0]):
            raise UsageError(
                f"This is one row or one column, and the model reads {len(task.columns):,} columns. "
                "Pass a data frame, or give one row with its names to predict_one."
            )
        return _in_models_order(_columns_of_rows(items) if len(items) else [[]] * len(task.columns), task)
    return _of_whole_items(items, task)


def labelled(data: Any, task: Task | None, label: str | int | None) -> tuple[Any, str | int | None]:
    """Converts labelled Python data to paths or a table, and returns that with the label's column.

    In rows without column names, the label is the last cell, or the one at index `label`.
    """
    if (items := _as_items(data)) is None:
        return data, label
    if _are_paths(data, items, may_be_texts=False):
        if items and all(isinstance(item, str) for item in items) and first_meant_as_path(items) is None:
            _check_paths(items, f"If these are texts, they need labels. {_WITH_LABELS}")
        return items, label
    if not len(items):
        raise UsageError("No data was given.")
    if _are_records(items):
        return _table_of_records(items), label
    if not _is_row(items[0]) or len(columns := _columns_of_rows(items)) < 2:
        raise UsageError(f"These items have no labels. {_WITH_LABELS}")
    place = len(columns) - 1 if label is None else label
    if not (isinstance(place, int | np.integer) and 0 <= place < len(columns)):
        template = "These rows have no column names, so {--label} is a number from 0 to {}."
        raise UsageError.of(template, len(columns) - 1)
    labels = _arrow_column(columns[place])
    if task is None:
        cells = [labels if at == place else _arrow_column(own) for at, own in enumerate(columns)]
        return pa.table(cells, [_LABEL if at == place else f"x{at}" for at in range(len(cells))]), _LABEL
    others = [own for at, own in enumerate(columns) if at != place]
    if isinstance(task, TableTask):
        table = _in_models_order(others, task, place)
    else:
        rows = np.fromiter(others[0], object) if len(others) == 1 else list(zip(*others, strict=True))
        table = unlabelled(rows, task)
    name = _LABEL + "_" * max(map(len, table.column_names)) * (_LABEL in table.column_names)
    return table.append_column(name, labels), name


def for_inspection(data: Any, label: str | int | None) -> tuple[Any, str | int | None]:
    """Returns data as `labelled` does, except that a list of texts needs no labels."""
    items = _as_items(data)
    if items is None or (len(items) and _is_row(items[0])):
        return labelled(data if items is None else items, None, label)
    return unlabelled(items if isinstance(data, Iterator) else data, None), label


def plain_item(item: Any, task: Task) -> Any:
    """Returns one item as a task takes it. A row of a pandas frame, or a frame of one row, becomes a dict."""
    may_be_a_file = isinstance(item, os.PathLike) or (isinstance(item, str) and names_data_file(item))
    if task.name == "text" and may_be_a_file:
        raise UsageError(
            f'"{brief(str(item))}" looks like the name of a file, and an item is a text. '
            "For a file, use predict, or explain with row=."
        )
    has_columns = isinstance(task, TableTask) or "text_columns" in task.describe()
    if not has_columns or isinstance(item, dict):
        return item
    if _is_column(item) and hasattr(item, "to_dict"):
        return {name: None if _is_missing(cell) else cell for name, cell in item.to_dict().items()}
    if InMemory.accepts(item) and len(getattr(item, "shape", ())) == 2:
        if len(item) != 1:
            raise UsageError(f"These are {len(item):,} rows, not one. Use predict, or explain with row=.")
        return as_table(item).to_pylist()[0]
    return item


def _in_models_order(columns: list[Any], task: TableTask, label_place: int | None = None) -> pa.Table:
    """Makes a table from unnamed columns, by matching them to the model's columns by position."""
    names = [column.name for column in task.columns]
    if all(re.fullmatch(r"x?\d+", name) for name in names):
        # The model was trained without names too, and may have left some columns out.
        places = {name: int(name.removeprefix("x")) for name in names}
        if len(columns) == len(names):
            names = sorted(names, key=places.__getitem__)
        elif len(columns) > len(names) and len(columns) + (label_place is not None) > max(places.values()):
            if label_place is not None:
                columns = [*columns[:label_place], None, *columns[label_place:]]
            columns = [columns[places[name]] for name in names]
    elif len(columns) == len(names) > 1 and len(columns[0]):
        warn_caller(
            f"These rows have no column names, so they are read as: {listing(names)}. A data frame is matched by name."
        )
    if len(columns) != len(names) or any(column is None for column in columns):
        raise UsageError(
            f"These rows have {len(columns):,} cells, and the model reads {len(names):,}: {listing(names)}. "
            "Give those in that order, or pass a data frame."
        )
    return pa.table(list(map(_arrow_column, columns)), names)


def _of_whole_items(items: Any, task: Task) -> pa.Table:
    """Makes a table from series or images, each given as `predict_one` takes it."""
    if isinstance(task, SeriesTask):
        if not len(items):
            return task.as_table({name: [] for name in task.columns.names[: task.layout.channels]})[:0]
        for place, item in enumerate(items):
            if not _is_row(item):
                raise _wrong_item(place, item, "a series. One series goes to predict_one")
        if task.layout.channels == 1:
            is_matrix = isinstance(items, np.ndarray) and items.ndim == 2
            steps = _arrow_column(items.ravel() if is_matrix else [step for item in items for step in item])
            name = task.columns.names[0] if len(task.columns.names) == 1 else "series"
            return pa.table({name: pa.ListArray.from_arrays(np.cumsum([0, *map(len, items)]), steps)})
    if not len(items):
        return task.as_table("")[:0]
    return pa.concat_tables(map(task.as_table, items), promote_options="permissive")


def _as_items(data: Any) -> Any:
    """Returns data as a list of items or an array of rows, or None for a path, a table or an unknown type."""
    # A stream of batches and an open file can be iterated too, but not item by item.
    if (InMemory.accepts(data) and not _is_column(data)) or isinstance(data, IOBase):
        return None
    if isinstance(data, Mapping):
        raise UsageError(
            "A dict is one row. Pass a list of dicts or a data frame, or give it to predict_one."
        )
    if isinstance(data, np.ndarray):
        if data.dtype.names:
            return [dict(zip(data.dtype.names, row, strict=True)) for row in data.tolist()]
        if np.ma.isMaskedArray(data) or data.ndim == 1:
            return data.tolist()
        return np.asarray(data) if data.ndim else None
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return None if pa.types.is_struct(data.type) else data.to_pylist()
    if _is_column(data):
        return data.to_list()
    return list(data) if isinstance(data, Sequence | Iterator) and not isinstance(data, str | bytes) else None


def _is_column(data: Any) -> bool:
    """Returns whether data is a Series of pandas or polars, or an array of one dimension."""
    return isinstance(data, pa.Array | pa.ChunkedArray) or len(getattr(data, "shape", ())) == 1


def _are_paths(data: Any, items: Any, may_be_texts: bool) -> bool:
    """Decides whether a list holds paths. If strings may be texts too, an unclear list gets an error or a warning."""
    if _is_column(data) or not isinstance(items, list):
        return False
    named = [item for item in items if isinstance(item, str)]
    if len(named) < len(items) and any(isinstance(item, os.PathLike) for item in items):
        if may_be_texts:
            _check_paths(named, f"The list holds a Path, so all its items must be paths. {_AS_TEXTS}")
        return True
    only_strings = len(named) == len(items) > 0
    if not may_be_texts or (only_strings and all_name_files(named)):
        return only_strings
    if (path := first_meant_as_path(named)) is not None:
        _check_paths([path], _AS_TEXTS)
        _check_paths(named, f'"{brief(path)}" is a path, so all the items must be paths. {_AS_TEXTS}')
        raise UsageError(f'"{brief(path)}" is a path, so all the items must be paths. {_AS_TEXTS}')
    if could_all_be_names(named):
        if len(items) == 1 and " " not in named[0]:
            raise UsageError(
                f'"{brief(named[0])}" may be a text or a mistyped path, and names no file. {_AS_TEXTS}'
            )
        warn_caller(f'"{brief(named[0])}" is read as a text, and not as a path. {_AS_TEXTS}')
    return False


def _check_paths(paths: Sequence[str], fix: str) -> None:
    """Raises an error that ends with the advice `fix`, unless every path names something."""
    for path in paths:
        if path != brief(path, 200) and not all_name_files([path]):
            raise AiaError(f'There is no file or folder "{brief(path)}". {fix}')
        try:
            expand(path)
        except AiaError as error:
            raise AiaError(error.message + f" {fix}") from None


def _are_records(items: Any) -> bool:
    return isinstance(items, list) and any(isinstance(item, Mapping) for item in items)


def _table_of_records(records: list[Any]) -> pa.Table:
    """Makes a table from dicts, with a column for each key that any of them has."""
    for place, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise _wrong_item(place, record, "a dict, as others are")
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:  # cases of which nothing is known yet
        return pa.table({"row": np.arange(len(records))})
    columns = [_arrow_column([record.get(key) for record in records]) for key in keys]
    return pa.table(columns, list(map(str, keys)))


def _table_of_texts(items: Any, names: list[str]) -> pa.Table:
    """Makes a table from texts, or from rows with a text for each name. A lone text goes in the last column."""
    columns = [items]
    if len(items) and _is_row(items[0]) and len(cells := _columns_of_rows(items)) in (1, len(names)):
        columns = cells
    empty = [[None] * len(items)] * (len(names) - len(columns))
    return pa.table(list(map(_text_column_of, [*empty, *columns])), names)


def _text_column_of(items: Any) -> pa.Array:
    for place, item in enumerate(items):
        if not (isinstance(item, str) or _is_missing(item)):
            raise _wrong_item(place, item, "a text")
    return strings([item if isinstance(item, str) else None for item in items])


def _columns_of_rows(rows: Any) -> list[Any]:
    """Transposes rows of cells, which must be equally long."""
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return list(rows.T)
    for place, row in enumerate(rows):
        if not _is_row(row):
            raise _wrong_item(place, row, "a row: a dict, or a list of cells")
        if len(row) != len(rows[0]):
            raise UsageError(f"Row {place:,} has {len(row):,} cells, and row 0 has {len(rows[0]):,}.")
    return list(zip(*rows, strict=True))


def _arrow_column(cells: Any) -> pa.Array:
    """Makes a column from cells. Cells of mixed types become strings."""
    if len(cells) == 0:
        return pa.array([], pa.string())
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # of mixed types
        return strings([None if _is_missing(cell) else cell for cell in cells])


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or bool(getattr(item, "shape", ()))


def _is_missing(cell: Any) -> bool:
    is_nan = isinstance(cell, float) and cell != cell
    return cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType")


def _wrong_item(place: int, item: Any, wanted: str) -> UsageError:
    return UsageError(f"Item {place:,} is of type {type(item).__name__}, and should be {wanted}.")
