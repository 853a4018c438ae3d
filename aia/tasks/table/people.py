"""Whether enough people share a category for a model to store it. The rows of one group are one person."""

from collections import defaultdict
from collections.abc import Container, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from aia.core.anonymity import FEWEST_PEOPLE, groups_needed


class PeopleCount:
    def __init__(self) -> None:
        # Each set stops growing once it is large enough.
        self._holders: defaultdict[str, set[str]] = defaultdict(set)
        self._groups: set[str] = set()

    def add(self, categories: pa.Array, groups: pa.Array, counted: Container[str]) -> None:
        """Note the groups that hold each of the `counted` categories. Rows with no group count as one group."""
        groups = groups.fill_null("")
        if groups_needed(len(self._groups)) < FEWEST_PEOPLE:
            self._groups.update(groups.unique().to_pylist())
        table = pa.table({"category": categories, "group": groups})
        holders = table.group_by("category", use_threads=False).aggregate([("group", "distinct")])
        first = pc.list_slice(holders["group_distinct"], 0, FEWEST_PEOPLE)
        for category, own in zip(holders["category"].to_pylist(), first.to_pylist(), strict=True):
            if category in counted and len(self._holders[category]) < FEWEST_PEOPLE:
                self._holders[category].update(own)

    def merge(self, usual: str, other_spellings: Iterable[str]) -> None:
        self._holders[usual].update(*(self._holders[other] for other in other_spellings))

    def are_enough(self, category: str, rows: int) -> bool:
        in_enough_groups = len(self._holders[category]) >= groups_needed(len(self._groups))
        return rows >= FEWEST_PEOPLE and (len(self._groups) <= 1 or in_enough_groups)
