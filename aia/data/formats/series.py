"""Series of differing lengths, one to a line: UCR rows with ragged ends, and the .ts files of aeon and sktime."""

import re
from abc import abstractmethod
from collections.abc import Iterator

from aia.data.columns.cells import MISSING_NUMBERS, is_number
from aia.data.files.text import Text
from aia.data.formats.base import Row, RowBatch, Source, TextSource

# Two tabs or two commas in a row have a gap between them.
_SEPARATOR = re.compile(r" *[,\t] *| +")
_STAMPED = re.compile(r"\([^(),]*,([^(),]*)\)")
_PROBED_LINES = 200
_LEAST_STEPS = 8


class _SeriesLines(TextSource):
    """A column holds each line's steps as a list in brackets."""

    @abstractmethod
    def _row(self, line: str) -> Row: ...

    def _listed(self, steps: str) -> str:
        if self.missing or re.search(r"[^-+.0-9eE, \t]|(^|[,\t]) *([,\t]|$)", steps):
            gaps = MISSING_NUMBERS.union(word.lower() for word in self.missing or ())
            cells = _SEPARATOR.split(steps.strip(" "))
            steps = ",".join("NaN" if cell.lower() in gaps else cell for cell in cells)
        return f"[{steps}]"

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        for block in self._text.blocks(peek):
            rows = [(at, self._row(line)) for at, line in block.filled() if line[0] not in "#%@"]
            yield RowBatch.of_rows(rows, columns)


class RaggedSeries(_SeriesLines):
    format = "ragged series"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        if text.format_stated:
            return cls(text, ["label", "series"])
        lines = [line.strip(" ") for line in text.first_block().lines()[:_PROBED_LINES] if line.strip()]
        if any("," in line and "\t" in line for line in lines):  # decimal commas
            return None
        if not lines or not _is_labelled_series(_SEPARATOR.split(lines[0])):
            return None
        widths = [len(_SEPARATOR.split(line)) for line in lines]
        # One or two odd widths are broken rows of a table.
        if len(set(widths)) < min(4, max(len(lines), 2)) or max(widths) <= _LEAST_STEPS:
            return None
        rows = map(_SEPARATOR.split, lines[:50])
        return cls(text, ["label", "series"]) if all(map(_is_labelled_series, rows)) else None

    def _row(self, line: str) -> Row:
        label, *steps = _SEPARATOR.split(line, maxsplit=1)
        return {"label": label, "series": self._listed("".join(steps))}


def _is_labelled_series(cells: list[str]) -> bool:
    whole = re.fullmatch(r"[-+]?[0-9]+(\.0*(e\+00)?)?|[1-9]\.[0-9]0*e\+01", cells[0])
    return bool(whole) and all(is_number(cell) or cell.lower() in MISSING_NUMBERS for cell in cells[1:])


class TsFile(_SeriesLines):
    format = "ts"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        head = text.head().lower()
        if not re.search(r"(?m)^@data\s*$", head):
            return None
        if not text.format_stated and not re.search(r"(?m)^@problemname\s", head):
            return None
        labelled = re.search(r"(?m)^@(class|target)label\s+true", head) is not None
        first = next((line for _, line in text.filled_lines(peek=True) if line[0] not in "#%@"), "")
        stated = re.search(r"(?m)^@dimensions?\s+([0-9]{1,5})", head)
        count = int(stated[1]) if stated else _STAMPED.sub("", first).count(":") + 1 - labelled
        channels = [f"channel_{at}" for at in range(count)] if count > 1 else ["series"]
        return cls(text, ["label"] * labelled + channels)

    def _row(self, line: str) -> Row:
        cells = _STAMPED.sub(r"\1", line).split(":")
        labels = {"label": cells.pop() if cells[1:] else None} if self.stored[0] == "label" else {}
        channels = self.stored[len(labels) :]
        if len(cells) != len(channels):
            return "another number of channels"
        return labels | dict(zip(channels, map(self._listed, cells), strict=True))
