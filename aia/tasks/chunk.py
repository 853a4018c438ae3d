"""The unit in which prepared rows leave a reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pyarrow as pa

from aia.core.arrays import Ints
from aia.data.columns.cells import flat
from aia.data.records import Records


@dataclass(frozen=True)
class Chunk:
    """A batch of records. `prepared` and `labels` have a row for each of the `used` ones only."""

    records: Records
    used: Ints
    prepared: pa.Table
    labels: pa.Array | None
    # The columns asked for beside the task's, under the names that were asked, for every record.
    extra: dict[str, pa.ChunkedArray]
    # Why each record was skipped, or None.
    reasons: list[str | None] | None

    @property
    def schemas(self) -> object:
        return self.records.schemas, self.prepared.schema, [own.type for own in self.extra.values()]

    @staticmethod
    def joined(several: Sequence["Chunk"]) -> "Chunk":
        """With the same `schemas`."""
        first, starts = several[0], accumulate((len(own.records) for own in several), initial=0)
        if len(several) == 1:
            return first
        reasons = [reason for own in several for reason in own.reasons or [None] * len(own.records)]
        return Chunk(
            Records.joined([own.records for own in several]),
            np.concatenate([own.used + start for own, start in zip(several, starts, strict=False)]),
            pa.concat_tables([own.prepared for own in several]).combine_chunks(),
            None if first.labels is None else pa.concat_arrays([own.labels for own in several]),
            {name: pa.chunked_array([flat(own.extra[name]) for own in several]) for name in first.extra},
            reasons if any(reasons) else None,
        )
