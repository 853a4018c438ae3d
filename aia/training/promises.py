"""What a freshly trained model can promise at its operating points."""

from dataclasses import dataclass, replace

from aia.core.hierarchy import Hierarchy
from aia.core.target import Target
from aia.frontier.certificate import Certificate, certify
from aia.frontier.hedging import Hedging, measure_hedging
from aia.frontier.intervals import Intervals, measure_intervals
from aia.frontier.points import Frontier
from aia.frontier.recall import RecallThresholds, measure_recall
from aia.frontier.runs import HeldOutRows
from aia.training.promise_rows import SetAside, load_for_promise


@dataclass(frozen=True)
class Promises:
    certificate: Certificate
    hedging: Hedging | None
    intervals: Intervals | None
    recall: RecallThresholds | None


def measure_promises(
    target: Target,
    hierarchy: Hierarchy | None,
    frontier: Frontier,
    validation: HeldOutRows,
    shipped: HeldOutRows | None,
    aside: SetAside,
    equal_by_chance: bool,
) -> Promises:
    """`shipped` is the validation rows with the model's own predictors, where others stood in for those."""
    for_certificate, for_hedge = (
        replace(shipped or validation, batch=batch) if batch else None
        for batch in (load_for_promise(rows, equal_by_chance) for rows in (aside.certificate, aside.hedge))
    )
    samples = [validation, *filter(None, [for_certificate])]
    return Promises(
        certify(frontier, for_certificate or validation, valid=bool(for_certificate)),
        measure_hedging(hierarchy, for_hedge or validation, frontier, bool(for_hedge)) if hierarchy else None,
        measure_intervals(target, samples, frontier),
        measure_recall(target, frontier, samples, shipped=shipped),
    )
