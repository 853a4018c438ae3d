"""Items whose parts have a scorer of their own, such as a classifier of image patches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.tasks.dense import DenseItems


@dataclass(frozen=True)
class ScoredItems(DenseItems):
    """A part's scores are computed when it is first bought, together with those that other items buy then."""

    # Given rows and a part of each, that part's columns.
    score: Callable[[Ints, Ints], Floats]
    # For each item and part, whether `values` holds it yet.
    computed: Bools

    def content(self, rows: Ints, parts: Ints) -> Floats:
        wanted = np.zeros_like(self.computed)
        wanted[rows, parts] = True
        owners, fresh = np.nonzero(wanted & ~self.computed)
        if len(owners):
            self.values[owners[:, None], self.layout.columns_of_part[fresh]] = self.score(owners, fresh)
            self.computed[owners, fresh] = True
        return super().content(rows, parts)
