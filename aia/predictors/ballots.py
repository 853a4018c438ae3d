"""Which columns of a table hold other models' answers, and which their confidence."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints, offsets_of
from aia.core.layout import Layout
from aia.core.storage import storable
from aia.core.target import Target
from aia.data.columns.cells import to_numbers
from aia.tasks.base import Task
from aia.tasks.table.columns import TableColumn
from aia.tasks.table.task import TableTask

NO_VOTE = -1
_NO_COLUMN = -1
# The rest may be replies that could not be parsed.
_LEAST_SHARE_OF_LABELS = 0.7


@storable("ballots")
@dataclass(frozen=True)
class Ballots:
    """Each array has an entry for each part."""

    answers: Ints
    confidences: Ints
    # The value in the answer's column that names each class; NaN for a class that it never names.
    codes: Floats

    @staticmethod
    def find(task: Task, target: Target) -> "Ballots | None":
        """None unless every part is one column of labels, with or without one of numbers beside it."""
        if not isinstance(task, TableTask) or not target.names or task.layout.widths.max() > 2:
            return None
        layout, found = task.layout, []
        categories = [column.categories for column in task.columns if isinstance(column, TableColumn)]
        if len(categories) < layout.columns:
            return None
        for first, width in zip(offsets_of(layout.widths), layout.widths, strict=False):
            columns = range(first, first + width)
            codes = {column: _codes(categories[column], target.names) for column in columns}
            shares = {column: np.isin(layout.quantiles[column], codes[column]).mean() for column in columns}
            answer, *others = sorted(columns, key=lambda column: -shares[column])
            if shares[answer] < _LEAST_SHARE_OF_LABELS or layout.categories[others].any():
                return None
            found.append((answer, others[0] if others else _NO_COLUMN, codes[answer]))
        return Ballots(*map(np.array, zip(*found, strict=True)))

    def read(self, layout: Layout, evidence: Floats) -> tuple[Ints, Floats]:
        """For each row and part: the class that it names or NO_VOTE, and the rank of its confidence, from -1 to 1."""
        votes = np.full((len(evidence), layout.parts), NO_VOTE)
        for part, (answer, codes) in enumerate(zip(self.answers, self.codes, strict=True)):
            rows, classes = np.nonzero(layout.values(evidence)[:, answer, None] == codes)
            votes[rows, part] = classes
        # Ranks make a probability and its logarithm the same thing.
        ranks, given = layout.scaled(evidence), self.confidences != _NO_COLUMN
        confidences = np.zeros(votes.shape)
        confidences[:, given] = ranks[:, np.cumsum(layout.categories == 0)[self.confidences[given]] - 1]
        return votes, confidences


def _codes(categories: tuple[str, ...] | None, classes: tuple[str, ...]) -> Floats:
    if categories is None:
        return to_numbers(pa.array(classes))[0]
    # In reverse, so that of two spellings the commoner one stands.
    places = {name.casefold(): code for code, name in reversed(list(enumerate(categories)))}
    return np.array([places.get(name.casefold(), np.nan) for name in classes], np.float64)
