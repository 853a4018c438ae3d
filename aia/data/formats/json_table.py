"""A table as one JSON object, keyed by column or by row, as pandas writes it. It is read whole."""

import re
from collections.abc import Iterator
from typing import Any

from aia.core.errors import AiaError
from aia.data.files.text import Text
from aia.data.formats.base import Keyed, Row, RowBatch, Source
from aia.data.formats.json_cursor import Cursor


class JsonTable(Keyed):
    format = "json"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        if text.options.get("records") is not None or not re.match(
            r'\s*\{\s*"[^"]*"\s*:\s*(\{|\[\s*[^\s{])', text.head()
        ):
            return None
        cursor = Cursor(text, peek=True)
        try:
            document = cursor.value()
        except AiaError:  # too large or broken, which the other JSON formats will say
            return None
        rows = None if cursor.next_char() else _rows(document)
        return cls(text, list(enumerate(rows, 1))) if rows else None

    def __init__(self, text: Text, rows: list[tuple[int, Row]]) -> None:
        super().__init__(text, rows)
        self._rows = rows

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        yield RowBatch.of_rows(self._rows, columns)


def _rows(document: dict[str, Any]) -> list[Row] | None:
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        if all(key.isdecimal() for key in values[0]):
            index = dict.fromkeys(key for column in values for key in column)
            return [{name: column.get(key) for name, column in document.items()} for key in index]
        return values if len(values) > 1 and values[0].keys() & values[1].keys() else None
    if not all(isinstance(value, list) for value in values):
        return None
    if document.keys() >= {"columns", "data"} and all(isinstance(row, list) for row in document["data"]):
        names, rows = [str(name) for name in document["columns"]], document["data"]
    elif len({len(column) for column in values}) == 1:
        names, rows = list(document), zip(*values, strict=True)
    else:
        return None
    return [
        dict(zip(names, row, strict=True)) if len(row) == len(names) else "wrong number of fields"
        for row in rows
    ]
