"""LIBSVM and SVMlight: `+1 3:0.5 7:1`. An absent index is 0."""

import io
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats
from aia.data.files.text import Block, Text
from aia.data.formats.base import RowBatch, Source, TextSource, check_width, sparse_rows_at_once

_LINE = re.compile(r"([-+.,0-9eE]+\s+)?(qid:\d+\s+)?(\d+:([-+.0-9eE]|(?i:nan|inf))+\s*+)++")


class Libsvm(TextSource):
    format = "libsvm"
    open_ended = is_sparse = True
    usual_label = "label"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        lines = [line for _, line in _content(text.first_block())[:100]]
        # A row of zeros is a label alone.
        lines = [line for line in lines if not re.fullmatch(r"[-+.0-9]+", line)]
        fitting = [line for line in lines if _LINE.fullmatch(line)]
        # One pair on each line may as well be the time of day.
        sure = text.raw_file.suffix in (".libsvm", ".svm") or any(line.count(":") > 1 for line in fitting)
        clear = sure and len(fitting) > len(lines) / 2
        return cls(text) if text.format_stated or clear else None

    def __init__(self, text: Text) -> None:
        lowest, highest, labelled = 1, 0, False
        for block in text.survey():
            for _, line in _content(block):
                labelled = labelled or ":" not in line.split(None, 1)[0]
                if last := re.fullmatch(r"([0-9]{1,18}):.*", line.rsplit(None, 1)[-1]):  # the indices rise
                    highest = max(highest, int(last[1]))
            if re.search(rb"(?m)(^|\s)0:", block.data):
                lowest = 0
        check_width(text.name, highest)
        super().__init__(text, ["label"] * labelled + [str(index) for index in range(lowest, highest + 1)])

    def has_later(self, name: str, *, thorough: bool) -> bool:
        return re.fullmatch("[0-9]{1,9}", name) is not None

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        at_once = sparse_rows_at_once(len(columns), peek)
        for block in self._text.blocks(peek):
            lines = _content(block)
            for first in range(0, len(lines), at_once):
                numbers, some = zip(*lines[first : first + at_once], strict=True)
                values, broken = _parsed(some, columns)
                cells = [pa.array(column, from_pandas=True) for column in values.T]
                yield RowBatch(pa.table(cells, columns), np.array(numbers), broken)


def _content(block: Block) -> list[tuple[int, str]]:
    """Without blanks and comments."""
    return [(number, line.partition("#")[0].rstrip()) for number, line in block.filled() if line[0] != "#"]


def _parsed(lines: Sequence[str], columns: list[str]) -> tuple[Floats, dict[int, str]]:
    """The library gives up at a broken line, which halving then finds."""
    from sklearn.datasets import load_svmlight_file

    labelled = (f"nan {line}" if ":" in line.split(None, 1)[0] else line for line in lines)
    try:
        matrix, labels = load_svmlight_file(io.BytesIO("\n".join(labelled).encode()), zero_based=True)
    except (ValueError, OverflowError):
        if len(lines) == 1:
            why = "several labels" if "," in lines[0].split()[0] else "invalid LIBSVM"
            return np.full((1, len(columns)), np.nan), {0: why}
        half = len(lines) // 2
        (first, early), (second, late) = _parsed(lines[:half], columns), _parsed(lines[half:], columns)
        return np.vstack([first, second]), early | {half + at: why for at, why in late.items()}
    values = np.zeros((len(lines), len(columns)), order="F")
    held = [at for at, name in enumerate(columns) if name != "label" and int(name) < matrix.shape[1]]
    found = matrix[:, [int(columns[at]) for at in held]].tocoo()
    values[found.row, np.array(held, np.int64)[found.col]] = found.data
    values[:, [name == "label" for name in columns]] = labels[:, None]
    return values, {}
