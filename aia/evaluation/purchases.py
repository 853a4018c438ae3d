"""What the chosen point buys, and how often it wants a part that a table's row lacks."""

from collections import Counter
from itertools import pairwise

import numpy as np

from aia.core.arrays import offsets_of, owners
from aia.core.loop import Paths
from aia.core.parts import Items
from aia.core.quoting import listing
from aia.evaluation.accumulator import Accumulator
from aia.evaluation.results import GapShares, PurchaseShares
from aia.runtime.progress import log
from aia.tasks.table.items import TableItems

_COMMON_PATHS = 10
_MOST_POSITIONS = 30
# Rare paths are forgotten beyond this many, so that memory does not grow with the file.
_MOST_PATHS = 100_000


class PurchaseCounts(Accumulator):
    """Accumulates counts of the parts bought, the paths taken, and the wanted parts that were missing."""

    def __init__(self, part_names: tuple[str, ...] | None) -> None:
        self._names = part_names
        self.rows = self.rows_that_met_a_gap = 0
        self.parts: Counter[int] = Counter()
        self.paths: Counter[tuple[int, ...]] = Counter()
        self.gaps_met: Counter[int] = Counter()
        # The batches that had a gap, and those in which a gap is a part that was not measured.
        self.with_gaps = self.unmeasured = 0

    def add(self, items: Items, paths: Paths) -> None:
        bought, offsets = paths.bought().tolist(), offsets_of(paths.counts).tolist()
        self.rows += len(paths.counts)
        self.parts.update(bought)
        self.paths.update(tuple(bought[start:end]) for start, end in pairwise(offsets))
        if len(self.paths) > _MOST_PATHS:
            self.paths = Counter(dict(self.paths.most_common(_MOST_PATHS // 10)))
        if not isinstance(items, TableItems):
            return
        if items.unmeasured is None:
            gaps, purchases = items.without_result, np.column_stack([owners(paths.counts), paths.bought()])
            met = purchases[gaps[purchases[:, 0], purchases[:, 1]]]
        else:
            gaps, met = items.unmeasured, paths.refusals
            self.unmeasured += 1
        self.with_gaps += bool(gaps.any())
        self.rows_that_met_a_gap += len(np.unique(met[:, 0]))
        self.gaps_met.update(met[:, 1].tolist())

    def absorb(self, other: "PurchaseCounts") -> None:
        super().absorb(other)
        self.paths = Counter(dict(self.paths.most_common(_MOST_PATHS)))

    def purchases(self) -> PurchaseShares:
        """Returns the shares of the rows that bought each part and took each path. Free parts are not purchases."""
        return {
            "parts": self._shares(self.parts, None if self._names else _MOST_POSITIONS),
            "paths": [
                {"parts": list(map(self._name, path)), "share": count / self.rows}
                for path, count in self.paths.most_common(_COMMON_PATHS)
            ],
        }

    def gaps(self) -> GapShares | None:
        """Returns the shares of the rows that wanted a part that they lack, or None if no priced part has a gap."""
        if not self.with_gaps:
            return None
        return {
            "empty": "unmeasured" if self.unmeasured else "missing",
            "share": self.rows_that_met_a_gap / self.rows,
            "parts": self._shares(self.gaps_met),
        }

    def announce_gaps(self) -> None:
        if (gaps := self.gaps()) is None:
            return
        parts = listing((f"{name} {share:.1%}" for name, share in gaps["parts"].items()), 4)
        wanted = f"{gaps['share']:.1%} of the rows lack a part that the model asked for ({parts})"
        if gaps["share"] and self.unmeasured:
            log.warning(
                f"{wanted}. Such a part was neither used nor charged, so the figures may differ in live use. To "
                "measure that, evaluate on rows without empty cells."
            )
        elif gaps["share"]:
            log.info(f"{wanted}. Such a part was still charged, and the figures may differ in live use.")
        elif self.unmeasured:
            log.info(
                "At the chosen point, the model never asked for a part that a row lacks. At other points it may have."
            )

    def _shares(self, counts: Counter[int], most: int | None = None) -> dict[str, float]:
        return {str(self._name(part)): count / self.rows for part, count in counts.most_common(most)}

    def _name(self, part: int) -> str | int:
        return self._names[part] if self._names else part
