"""Holds a batch to `--spend` on a cluster, where each file is a shard with a ledger of its own."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from aia.core.amounts import Amount
from aia.data.sources import Source
from aia.frontier.choice import Choice
from aia.model.fitted import Fitted
from aia.runtime.executor import Executor
from aia.serving.bill import Bill
from aia.serving.ledger import FEW_ROWS, Ledger
from aia.serving.spending import is_free_to_try
from aia.tasks.reader import Chunk, Reader
from aia.tasks.shards import over_shards

Result = TypeVar("Result")
Total = TypeVar("Total")
# A job of `over_shards`, which is first given the shard's ledger.
Job = Callable[[Ledger, int, Iterator[Chunk]], Result]


def over_shards_within_spend(
    model: Fitted,
    choice: Choice,
    reader: Reader,
    sources: Sequence[Source],
    executor: Executor,
    job: Job[Result],
    add_up: Callable[[Iterator[Result]], Total],
) -> tuple[Total, Ledger]:
    """Runs the job on every shard, and gives the sum of the results with the ledger of the whole batch.

    Where a run is free to try, the shards first run with no limit. Only if their total is too high do they run
    again, and then the dear ones share what the cheap ones save.
    """

    def run(own: Reader, credits: Sequence[float | None]) -> tuple[Total, list[Bill]]:
        bills = []

        def results() -> Iterator[Result]:
            billed = partial(_billed, job, choice.spend, credits)
            for result, bill in over_shards(own, sources, executor, billed, conclude=own is reader):
                bills.append(bill)
                yield result

        return add_up(results()), bills

    alone, trying = not executor.cluster or len(sources) == 1, is_free_to_try(model)
    total, bills = run(reader, [None] if alone else [math.inf if trying else 0] * len(sources))
    if not alone and trying and (ledger := _ledger(choice.spend, bills)).is_overdrawn:
        total, bills = run(reader.fresh(), _credits(ledger, bills))
    return total, _ledger(choice.spend, bills)


def _billed(
    job: Job[Result],
    spend: Amount | None,
    credits: Sequence[float | None],
    shard: int,
    chunks: Iterator[Chunk],
) -> tuple[Result, Bill]:
    ledger = Ledger(spend, credit=credits[shard])
    return job(ledger, shard, chunks), ledger.bill


def _ledger(spend: Amount | None, bills: Sequence[Bill]) -> Ledger:
    bill = sum(bills, Bill())
    return Ledger(spend, is_small=bill.rows < FEW_ROWS, bill=bill)


def _credits(whole: Ledger, bills: Sequence[Bill]) -> list[float]:
    """Shares the savings among the shards that want more than their own limit, in proportion to their size."""
    dear = [Ledger(whole.spend, bill=bill).is_overdrawn for bill in bills]
    savings = sum(max(whole.allowed(bill) - bill.spent, 0) for bill in bills)
    rows = sum(bill.answered for bill, over in zip(bills, dear, strict=True) if over)
    return [
        savings * bill.answered / rows if over else math.inf for bill, over in zip(bills, dear, strict=True)
    ]
