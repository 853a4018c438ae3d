"""Keeps the whole rows behind the subsets that a learner is shown."""

import numpy as np

from aia.core.arrays import Floats, Ints, Truths
from aia.core.layout import Layout
from aia.core.parts import Batch, Subsets
from aia.predictors.classical.window import whole_evidence
from aia.predictors.trees import tree_inputs


class DistinctRows:
    """A buffer that holds each row once, however many subsets of it are shown, within two limits on its size."""

    def __init__(self, layout: Layout, most_rows: int, most_cells: int) -> None:
        self.layout, self.room, self.count = layout, min(most_rows, most_cells // layout.columns), 0
        self._pieces: list[tuple[Floats, Truths]] = []
        # The latest batch, and where each of its rows is held, or -1.
        self._batch: Batch | None = None
        self._places: Ints = np.empty(0, np.int64)

    def add(self, subsets: Subsets) -> Ints:
        """Returns where each subset's row is held, or -1 if there was no room for it."""
        batch = subsets.batch
        if batch is not self._batch:
            self._batch, self._places = batch, np.full(len(batch), -1)
        new = np.unique(subsets.rows[self._places[subsets.rows] < 0])[: self.room - self.count]
        if len(new):
            self._places[new] = self.count + np.arange(len(new))
            self.count += len(new)
            values = tree_inputs(self.layout, whole_evidence(self.layout, batch, new))
            self._pieces.append((values, batch.labels[new]))
        return self._places[subsets.rows]

    def rows(self) -> tuple[Floats, Truths]:
        """Returns the rows' values, as `tree_inputs` gives them, and their labels."""
        if len(self._pieces) > 1:
            values, labels = map(np.concatenate, zip(*self._pieces, strict=True))
            self._pieces = [(values, labels)]
        return self._pieces[0]
