"""The monitor that watches a batch for drift. It sees only the parts that were bought."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from aia.core.arrays import Bools, offsets_of, owners, ranges, scramble
from aia.core.parts import Items
from aia.core.wording import message
from aia.drift.cells import CellEvents
from aia.drift.changes import DriftTest
from aia.drift.profile import FEWEST_ROWS
from aia.drift.sums import NO_EVENTS, Sums
from aia.drift.words import OPENING, Openings, WordCounts
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.runtime.outputs import warn_visibly
from aia.serving.answers import Endings
from aia.tasks.table.items import TableItems
from aia.tasks.table.task import TableTask
from aia.tasks.text.task import Sentences
from aia.tasks.text.words_first import WordsFirstTexts

# Of each chunk. Hashing the words of every row again would take a third of the run.
_SAMPLED_TEXTS = 512
# Where more of the rows than this could not buy as their point would, the batch is not held to that point.
_FEW_CUT_SHORT = 0.02
_SHOWN_REASONS = 20


class DriftVerdict(TypedDict):
    """The field `drift` of --summary."""

    detected: bool
    reasons: list[str]
    # Why the rows could not be checked, or None if they were.
    unchecked: str | None


@dataclass
class DriftSigns:
    """What some answered rows show of drift. It is small, so a worker can send it back with the answers."""

    sums: Sums | None = None
    cut_short: int = 0
    words: WordCounts | None = None
    # The sample of the chunk whose words differ most, and by how much.
    sample: Openings | None = None
    distance: float = -1

    @staticmethod
    def of(model: Fitted, choice: Choice, items: Items, ended: Endings, cut_short: Bools) -> "DriftSigns":
        """Sums up a chunk. `cut_short` marks the rows that were refused a part or ran at another point."""
        observed, events = DriftSigns(cut_short=int(cut_short.sum())), NO_EVENTS
        if model.profile is None or not (rows := len(ended.counts)):
            return observed
        if isinstance(model.task, TableTask) and isinstance(items, TableItems):
            cells = choice.kept("cell events", model.task, CellEvents)
            events = cells.count(cells.codes(items.values, are_new=True), owners(ended.counts), ended.parts)
        elif isinstance(items, Sentences | WordsFirstTexts) and (vocabulary := model.profile.vocabulary):
            observed.sample = _openings_read(items, ended)
            observed.words = vocabulary.count(observed.sample, max(rows / _SAMPLED_TEXTS, 1))
            observed.distance = vocabulary.distance(observed.words, 1)[1]
        observed.sums = Sums.of(model.target, ended.belief, ended.spent, items.full_costs, events)
        return observed

    def to_json(self) -> dict[str, Any] | None:
        """Returns the sums and counts, or None if there are none. The sample is text of the rows, so it is left out."""
        if (sums := self.sums) is None:
            return None
        return {
            "rows": sums.rows,
            "sums": [sums.values.tolist(), sums.squares.tolist()],
            "events": sums.events.tolist(),
            "cut_short": self.cut_short,
            "words": self.words and [self.words.counts.tolist(), self.words.squared_weights],
        }

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "DriftSigns":
        (values, squares), events, words = fields["sums"], fields["events"], fields["words"]
        sums = Sums(fields["rows"], np.array(values), np.array(squares), np.array(events or NO_EVENTS))
        return DriftSigns(sums, fields["cut_short"], words and WordCounts(np.array(words[0]), words[1]))

    def absorb(self, later: "DriftSigns") -> None:
        self.sums = self.sums + later.sums if self.sums and later.sums else self.sums or later.sums
        self.words = self.words + later.words if self.words and later.words else self.words or later.words
        self.cut_short += later.cut_short
        if later.distance > self.distance:
            self.sample, self.distance = later.sample, later.distance


@dataclass
class DriftMonitor:
    """Adds up what the chunks of a batch show, and tests the whole against the model's validation rows."""

    model: Fitted
    choice: Choice
    observed: DriftSigns = field(default_factory=DriftSigns)

    def update(self, batch: DriftSigns) -> None:
        self.observed.absorb(batch)

    def announce(self) -> None:
        if reasons := self.verdict()["reasons"]:
            warn_of_drift(reasons)

    def verdict(self) -> DriftVerdict:
        profile, sums, seen = self.model.profile, self.observed.sums, self.observed
        if profile is None:
            advice = message(
                "This model has no record of its validation rows. To make one, run {aia calibrate} on {} or more "
                "labelled rows.",
                FEWEST_ROWS,
            )
            return DriftVerdict(detected=False, reasons=[], unchecked=advice)
        if sums is None or sums.rows < FEWEST_ROWS:
            few = f"The check needs at least {FEWEST_ROWS} answered rows, and had {sums.rows if sums else 'none'}."
            return DriftVerdict(detected=False, reasons=[], unchecked=few)
        is_cut_short = self.choice.budget is not None or seen.cut_short > _FEW_CUT_SHORT * sums.rows
        model, point, is_crossed = self.model, self.choice.point, self.model.measured_by == "cross-validation"
        test = DriftTest(model, profile, point, sums, is_cut_short, is_crossed, seen.words, seen.sample)
        reasons = test.reasons()
        return DriftVerdict(detected=bool(reasons), reasons=reasons, unchecked=None)


def warn_of_drift(reasons: list[str]) -> None:
    """Warns of what has changed, and says what to do."""
    left_out = len(reasons) - _SHOWN_REASONS
    warn_visibly(
        "Drift: the rows differ from those that the model was measured on, so its accuracy and promises may not hold.",
        *reasons[:_SHOWN_REASONS],
        *[message("There are {} more reasons, which {--summary} lists.", left_out)] * (left_out > 0),
        message(
            "First check the data for errors. If it has none, label a random sample of it and run {aia eval}. If the "
            "accuracy is still good enough, run {aia calibrate} on that sample; otherwise train again."
        ),
    )


def _openings_read(items: Sentences | WordsFirstTexts, ended: Endings) -> Openings:
    """Returns the opening sentences that a sample of the rows read."""
    rows = np.arange(len(ended.counts))
    if len(rows) > _SAMPLED_TEXTS:
        # By a hash, since every k-th row could keep step with a pattern in the file.
        rows = np.sort(scramble(rows.astype(np.uint64)).argpartition(_SAMPLED_TEXTS)[:_SAMPLED_TEXTS])
    if isinstance(items, WordsFirstTexts):
        return Openings.of(items.texts, rows, rows)
    counts = ended.counts[rows]
    parts = ended.parts[ranges(offsets_of(ended.counts)[rows], counts)]
    readers, parts = rows.repeat(counts)[parts < OPENING], parts[parts < OPENING]
    return Openings(items.sentences.take(items.offsets[readers] + parts), parts, readers)
