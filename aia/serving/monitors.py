"""Monitors, which watch a run batch by batch and tell the user at its end what they saw."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from aia.core.amounts import Amount
from aia.core.arrays import Bools
from aia.core.quoting import brief
from aia.core.units import amount, counted
from aia.core.wording import message
from aia.data.summary_rows import NO_ITEMS
from aia.runtime.progress import log
from aia.tasks.reader import Chunk

Batch = TypeVar("Batch")
Seen = TypeVar("Seen", contravariant=True)


class Monitor(Protocol[Seen]):
    """Watches the batches of a run, and never changes an answer."""

    def update(self, batch: Seen) -> None:
        """Takes in the next batch."""

    def announce(self) -> None:
        """Logs what is worth saying about all the batches so far."""


def watched(batches: Iterable[Batch], *monitors: Monitor[Batch]) -> Iterator[Batch]:
    """Yields the batches unchanged, after passing each to the monitors."""
    for batch in batches:
        for monitor in monitors:
            monitor.update(batch)
        yield batch


@dataclass
class FarRows:
    """Counts the answers that used a value far outside the training range. Counts of several jobs can be merged."""

    advice: str = "It is used as given."
    count: int = 0
    first: str = ""

    def update(self, batch: pa.Table) -> None:
        if "doubt" in batch.column_names and batch["doubt"].null_count < len(batch):
            far = batch.select(["source", "row", "doubt"]).filter(batch["doubt"].is_valid())
            self.count += len(far)
            self.first = self.first or "{source}, row {row}: {doubt}".format(**far[:1].to_pylist()[0])

    def announce(self) -> None:
        if self.count:
            rows = counted(self.count, "such row")
            log.warning(f'{self.first} {self.advice} In the output, the field "doubt" marks {rows}.')

    def absorb(self, later: "FarRows") -> None:
        self.count, self.first = self.count + later.count, self.first or later.first


class SheetChunk(NamedTuple):
    """A chunk of a sheet, with masks of its half-filled parts and of its rows that are over budget."""

    chunk: Chunk
    # By row and part.
    half_filled: Bools
    over_budget: Bools


@dataclass
class SheetMistakes:
    """Counts the rows of a sheet that are over the budget, or have a part that is half filled in."""

    part_names: tuple[str, ...]
    budget: Amount | None
    # By the part that is half filled in, or None for the budget.
    _rows: Counter[str | None] = field(default_factory=Counter)
    _first: dict[str | None, str] = field(default_factory=dict)

    def update(self, batch: SheetChunk) -> None:
        chunk, half_filled, over_budget = batch
        for kind, marked in (*zip(self.part_names, half_filled.T, strict=True), (None, over_budget)):
            if marked.any():
                self._rows[kind] += int(marked.sum())
                self._first.setdefault(kind, chunk.records.place(chunk.used[marked.argmax()]))

    def announce(self) -> None:
        for part, count in self._rows.items():
            where = f"{counted(count, 'row')} (first at {self._first[part]})"
            if part is None:
                overspent = message("More than {--budget} is spent already", budget=self.budget)
                log.warning(overspent + f" in {where}. Nothing more is ordered there.")
            else:
                log.warning(
                    f'"{brief(part)}" is only partly filled in, in {where}. It counts as bought, and its empty cells '
                    "count as having no result. Fill them in, or write ? there."
                )


@dataclass
class OrderTotals:
    """Adds up the output of `aia next`: the orders for each part, the rows that are done, and the bill."""

    part_names: tuple[str, ...]
    unit: str
    _orders: Counter[str] = field(default_factory=Counter)
    _bills: dict[str, float] = field(default_factory=dict)
    _spent: float = 0.0
    _done: int = 0
    _skipped: int = 0

    def update(self, batch: pa.Table) -> None:
        no_cases = pc.sum(pc.is_in(batch["skipped"], pa.array(NO_ITEMS)), min_count=0).as_py()
        self._skipped += batch["done"].null_count - no_cases
        self._spent += pc.sum(batch["cost"], min_count=0).as_py()
        self._done += pc.sum(batch["done"], min_count=0).as_py()
        for part in sorted(batch["want"].drop_null().unique().to_pylist(), key=self.part_names.index):
            prices = batch["price"].filter(pc.equal(batch["want"], part))
            self._orders[part] += len(prices)
            self._bills[part] = self._bills.get(part, 0) + pc.sum(prices).as_py()

    def announce(self) -> None:
        unit, bills = self.unit, self._bills
        for part, count in self._orders.most_common():
            log.info(f"Order {brief(part)} for {counted(count, 'row')}: {amount(bills[part], unit)}.")
        rows = counted(self._done + self._orders.total() + self._skipped, "row")
        skipped = f", and {self._skipped:,} skipped until you correct them" if self._skipped else ""
        total = amount(sum(bills.values()), unit)
        bill = f"This round's bill is {total}" if bills else "Nothing is left to order"
        log.info(
            f"{self._done:,} of {rows} done{skipped}. {bill}. You have spent {amount(self._spent, unit)} so far."
        )
