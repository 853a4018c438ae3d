"""How often the chosen point wants a part that a table's row lacks."""

from collections import Counter
from typing import Any

import numpy as np

from aia.core.arrays import owners
from aia.core.loop import Paths
from aia.core.messages import listing
from aia.core.parts import Items
from aia.runtime.progress import log
from aia.tasks.table.items import TableItems


class Lacking:
    def __init__(self, part_names: tuple[str, ...] | None) -> None:
        self._names = part_names or ()
        # Rows: all, those with a gap, those that wanted a part that they lack; and the last again by part.
        self._rows: Counter[str] = Counter()
        self._parts: Counter[int] = Counter()
        self._unmeasured = False

    def add(self, items: Items, paths: Paths) -> None:
        if not isinstance(items, TableItems):
            return
        if items.unmeasured is None:
            gaps, purchases = items.without_result, np.column_stack([owners(paths.counts), paths.bought()])
            wanted = purchases[gaps[purchases[:, 0], purchases[:, 1]]]
        else:
            gaps, wanted, self._unmeasured = items.unmeasured, paths.refusals, True
        self._rows.update(
            all=len(gaps), gaps=int(gaps.any(axis=1).sum()), wanted=len(np.unique(wanted[:, 0]))
        )
        self._parts.update(wanted[:, 1].tolist())

    def absorb(self, other: "Lacking") -> None:
        self._rows += other._rows
        self._parts += other._parts
        self._unmeasured |= other._unmeasured

    def summary(self) -> dict[str, Any] | None:
        """Shares of the rows. None if no row has a gap in a priced part."""
        if not self._rows["gaps"]:
            return None
        rows = self._rows["all"]
        return {
            "empty": "unmeasured" if self._unmeasured else "missing",
            "share": self._rows["wanted"] / rows,
            "parts": {self._names[part]: count / rows for part, count in self._parts.most_common()},
        }

    def announce(self) -> None:
        if (found := self.summary()) is None:
            return
        parts = listing((f"{name} {share:.1%}" for name, share in found["parts"].items()), 4)
        wanted = f"{found['share']:.1%} of the rows lack a part that was wanted"
        wanted += f" ({parts})" if parts else ""
        if not self._unmeasured:
            if found["share"]:
                log.info(f"{wanted}. It was charged: live use may differ.")
        elif found["share"]:
            log.warning(
                f"{wanted}, which was neither used nor charged. So this is not live use, where every order has a "
                "value: measure that on rows without gaps."
            )
        else:
            log.info("The chosen point never wanted a part that a row lacks. Other points may have.")
