"""Series of differing lengths, one to a line: UCR rows with ragged ends, and the .ts files of aeon and sktime."""

import re
from abc import abstractmethod
from collections.abc import Iterator

from aia.core.errors import AiaError
from aia.data.columns.cells import is_number
from aia.data.files.text import Text
from aia.data.formats.base import Row, RowBatch, Source

_SEPARATOR = re.compile(r"\s*,\s*|\s+")
_PROBED_LINES = 50
_LEAST_STEPS = 8


class _SeriesLines(Source):
    """The column `series` holds each line's steps as a list in brackets."""

    def __init__(self, text: Text, columns: list[str]) -> None:
        super().__init__(text.name, columns, text.notes)
        self._text = text

    @abstractmethod
    def _row(self, line: str) -> Row: ...

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            lines = enumerate(map(str.strip, block.lines()), block.first_line)
            rows = [(at, self._row(line)) for at, line in lines if line and line[0] not in "#%@"]
            yield RowBatch.of_rows(rows, columns)


class RaggedSeries(_SeriesLines):
    format = "ragged series"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        lines = [line.strip() for line in text.first_block().lines()[:_PROBED_LINES] if line.strip()]
        if any("," in line and "\t" in line for line in lines):  # decimal commas
            return None
        rows = [_SEPARATOR.split(line) for line in lines]
        widths = [len(row) for row in rows]
        # One or two odd widths are broken rows of a table.
        if len(set(widths)) < min(4, max(len(rows), 2)) or max(widths) <= _LEAST_STEPS:
            return None
        return cls(text, ["label", "series"]) if all(map(_is_labelled_series, rows)) else None

    def _row(self, line: str) -> Row:
        label, *steps = _SEPARATOR.split(line, maxsplit=1)
        return {"label": label, "series": f"[{''.join(steps)}]"}


def _is_labelled_series(cells: list[str]) -> bool:
    whole = re.fullmatch(r"-?[0-9]+(\.0*(e\+00)?)?|[1-9]\.[0-9]0*e\+01", cells[0])
    return bool(whole) and all(is_number(cell) or cell.lower() == "nan" for cell in cells[1:])


class TsFile(_SeriesLines):
    format = "ts"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        head = text.head().lower()
        if not (re.search(r"(?m)^@problemname\s", head) and re.search(r"(?m)^@data\s*$", head)):
            return None
        if re.search(r"(?m)^@(univariate\s+false|timestamps\s+true)", head):
            raise AiaError(
                f"{text.name} has several channels, or time stamps. Save one channel, without stamps."
            )
        labelled = re.search(r"(?m)^@classlabel\s+true", head)
        return cls(text, ["label", "series"] if labelled else ["series"])

    def _row(self, line: str) -> Row:
        steps, _, label = line.partition(":")
        return "several channels" if ":" in label else {"label": label, "series": f"[{steps}]"}
