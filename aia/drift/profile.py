"""What a model bought and answered on its validation rows, at each point. New batches are compared with this.

It holds only means, variances and rounded counts, and the hashes of words that five people use.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa

from aia.core.anonymity import FEWEST_PEOPLE
from aia.core.arrays import Floats, Ints, owners
from aia.core.storage import storable
from aia.drift.cells import CellEvents
from aia.drift.sums import NO_EVENTS, Sums
from aia.drift.words import Openings, Vocabulary
from aia.frontier.holdings import after_free_parts
from aia.frontier.points import OperatingPoint
from aia.frontier.runs import HeldOutRows, Runs
from aia.policies.families import Plan
from aia.promises.base import MeasuredModel
from aia.tasks.table.items import TableItems
from aia.tasks.table.task import TableTask
from aia.tasks.text.task import Sentences
from aia.tasks.text.words_first import WordsFirstTexts

# With fewer rows, on either side, a mean is too far from normal to be tested.
FEWEST_ROWS = 30
# Of each sample. More would hardly narrow the comparison, and would slow training down.
_MOST_TEXTS = 5_000


@storable("validation-profile")
@dataclass(frozen=True)
class ValidationProfile:
    # By rising cost. The last buys everything.
    points: tuple[OperatingPoint, ...]
    # By point and measure; see `Sums`.
    means: Floats
    variances: Floats
    # By point, column and event, rounded to multiples of five, so that two points do not give away one row.
    events: Ints
    vocabulary: Vocabulary | None
    rows: int
    # How many independent rows one row is worth. It is below 1 where rows come in groups.
    independence: float

    @staticmethod
    def measure(
        model: MeasuredModel, default: OperatingPoint, samples: Sequence[HeldOutRows]
    ) -> "ValidationProfile | None":
        """Runs every point of the frontier on the held-out rows. Returns None if they are too few."""
        if (rows := sum(len(sample.batch) for sample in samples)) < FEWEST_ROWS:
            return None
        *cheaper, everything = model.frontier.points()
        points = *sorted(dict.fromkeys([*cheaper, default]).keys() - {everything}, key=_rank), everything
        meters = [_PointMeter(model, sample.runs) for sample in samples]
        sums = [
            reduce(add, (meter.sums(plan) for meter in meters)) for plan in map(model.frontier.plan, points)
        ]
        means, variances = np.array([own.means for own in sums]), np.array([own.variances for own in sums])
        fives = (np.array([own.events for own in sums]) / FEWEST_PEOPLE).round().astype(np.int32)
        independence = sum(sample.batch.effective_size() for sample in samples) / rows
        return ValidationProfile(
            points, means, variances, FEWEST_PEOPLE * fives, _vocabulary(samples), rows, independence
        )

    def place_of(self, point: OperatingPoint) -> int | None:
        """Returns the index of a point, or None if it was not measured, as one that --lambda picks may not be."""
        keys = [(own.policy, own.setting) for own in self.points]
        return keys.index(key) if (key := (point.policy, point.setting)) in keys else None


def _rank(point: OperatingPoint) -> tuple[float, str, float]:
    return point.cost, point.policy, point.setting or 0


def _vocabulary(samples: Sequence[HeldOutRows]) -> Vocabulary | None:
    """Returns the vocabulary of the samples' first texts, or None for other items."""
    pieces, earlier = [], 0
    for batch in (sample.batch for sample in samples):
        texts = batch.items.texts if isinstance(batch.items, WordsFirstTexts) else batch.items
        if not isinstance(texts, Sentences):
            return None
        authors = batch.rows if batch.groups is None else batch.groups
        pieces.append(Openings.of(texts, batch.rows[:_MOST_TEXTS], earlier + authors[:_MOST_TEXTS]))
        earlier += len(batch)
    sentences, places, writers = zip(
        *((own.sentences, own.places, own.authors) for own in pieces), strict=True
    )
    return Vocabulary.of(
        Openings(pa.concat_arrays(sentences), np.concatenate(places), np.concatenate(writers))
    )


class _PointMeter:
    """Sums the measures of one sample under any plan."""

    def __init__(self, model: MeasuredModel, runs: Runs) -> None:
        self._model, self._runs = model, runs
        self._cells = None
        if isinstance(model.task, TableTask) and isinstance(runs.items, TableItems):
            events = CellEvents(model.task)
            self._cells = events, events.codes(runs.items.values, are_new=False)

    def sums(self, plan: Plan) -> Sums:
        items = self._runs.items
        if self._cells is None:
            outcome, events = self._runs.outcome(plan), NO_EVENTS
        else:
            (cells, codes), (outcome, bought) = self._cells, self._runs.purchases(plan)
            parts, counts = after_free_parts(items.free_parts, bought, outcome.count)
            events = cells.count(codes, owners(counts), parts)
        return Sums.of(self._model.target, outcome.belief, outcome.spent, items.full_costs, events)
