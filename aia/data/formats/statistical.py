"""The files of Stata, SPSS and SAS."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.errors import AiaError
from aia.core.quoting import brief, listing
from aia.data.files.raw_file import RawFile, damaged
from aia.data.formats.base import RowBatch, Source, rows_at_once
from aia.options.reading import SourceOptions
from aia.runtime.extras import require

# How a file starts, its format, and the function of pyreadstat that reads it.
_KINDS = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0": ("stata", "read_dta"),
    rb"\$FL[23]@\(#\)": ("spss", "read_sav"),
    rb"(?s).{40}ASCII SPSS PORT FILE": ("spss", "read_por"),
    rb"\0{12}\xc2\xea\x81\x60": ("sas", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("sas", "read_xport"),
}
# Each read starts at the top of the file, so few large ones are best.
_BATCHES_AT_ONCE = 8


class StatisticalFile(Source):
    @classmethod
    def detect(cls, raw_file: RawFile, cleanup: ExitStack, options: SourceOptions) -> Source | None:
        head = raw_file.head()
        kind = next((kind for start, kind in _KINDS.items() if re.match(start, head)), None)
        return None if kind is None else cls(raw_file.on_disk(cleanup), *kind, options)

    def __init__(self, raw_file: RawFile, kind: str, function: str, options: SourceOptions) -> None:
        self.format, self._raw_file, self._function = kind, raw_file, function
        self._encoding = options.get("encoding")
        _, about = self._load(metadataonly=True)
        super().__init__(raw_file.name, list(about.column_names))
        named = about.variable_value_labels
        rows = rows_at_once(len(named) or 1, peek=False)
        cells = self._load(usecols=list(named), row_limit=rows)[0] if named else {}
        # A measurement may have names for a few of its numbers, such as "Refused" or "80 or older".
        self.value_names = {
            name: names
            for name, names in named.items()
            if len(names) > 1
            and all(cell in names or cell in (None, "") or cell != cell for cell in cells[name])
        }
        if partly := [name for name in named if name not in self.value_names]:
            number, word = next(iter(named[partly[0]].items()))
            example = f'"{brief(word)}" for {str(number).removesuffix(".0")}'
            guess = f"Only some values have names in {listing(partly, 8)}, such as {example}, so the numbers are read."
            self.note(guess, "If some of those codes mean a missing value, list them in {--missing}.")

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        at_once, row = rows_at_once(len(columns), peek) * (1 if peek else _BATCHES_AT_ONCE), 0
        while True:
            cells, _ = self._load(usecols=columns, row_offset=row, row_limit=at_once)
            table = pa.table({name: _column(cells.get(name, [])) for name in columns})
            yield RowBatch(table, np.arange(len(table)) + row + 1)
            row += len(table)
            if len(table) < at_once:
                return

    def _load(self, **settings: Any) -> tuple[dict[str, Any], Any]:
        name = self._raw_file.name
        pyreadstat = require("pyreadstat", "stats", f"Reading {name}")
        if self._encoding is not None and self._function != "read_por":
            settings["encoding"] = self._encoding
        try:
            read = getattr(pyreadstat, self._function)
            cells, about = read(str(self._raw_file.path), output_format="dict", **settings)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
            if isinstance(error, UnicodeError) or "encoding" in str(error):
                template = "Cannot decode the text in {}. Name its encoding with {--encoding}."
                raise AiaError.of(template, name) from error
            raise damaged(name, str(error)) from error
        return cells, about


def _column(cells: list[Any]) -> pa.Array:
    column = pa.array(cells, from_pandas=True)
    return column.cast(pa.float64()) if pa.types.is_null(column.type) else column
