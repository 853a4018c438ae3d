"""Estimates from a model's noisy sketches how far a file overlaps with the rows that trained or calibrated it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from aia.core.arrays import Ints, scramble
from aia.model.fitted import Fitted
from aia.model.sketch import FLIPPED, RowSketch
from aia.runtime.progress import log

SAMPLE_SIZE = 1 << 15
_SAMPLE_SIZE_OF_FORMAT_1 = 256
# No overlap is reported for fewer rows, since it would speak of those few people.
_FEWEST_ROWS = 10
# In standard errors above chance. Fresh rows reach the first about once in 1,000 files, and the second once in 100.
_EVIDENT, _SUSPECT = 3.3, 2.4
# An overlap up to this share is not reported, since short texts recur in any corpus.
UNREMARKABLE_SHARE = 0.1


def content_hashes(fingerprints: Ints) -> Ints:
    """Scrambles row fingerprints into uniform hashes, so that the lowest form a reproducible random sample."""
    return scramble(fingerprints.view(np.uint64)).view(np.int64)


def joined_sample(sample: Ints, hashes: Ints) -> Ints:
    """Merges hashes into a sample, and keeps the `SAMPLE_SIZE` lowest."""
    if len(sample) == SAMPLE_SIZE:
        hashes = hashes[hashes < sample[-1]]
    return np.union1d(sample, hashes)[:SAMPLE_SIZE]


def sketched(sample: Ints) -> tuple[RowSketch, ...]:
    """Sketches a corpus's sample of hashes, for a model to keep. An empty sample gives no sketch."""
    return (RowSketch.of(sample, complete=len(sample) < SAMPLE_SIZE),) if len(sample) else ()


def sketches_of(model: Fitted) -> tuple[RowSketch, ...]:
    """Returns the model's sketches. A model of format 1 or 2 holds exact hashes, which are sketched here."""
    if len(model.training_sample) == _SAMPLE_SIZE_OF_FORMAT_1:
        return (RowSketch.of(model.training_sample, complete=False),)
    return model.sketches or sketched(model.training_sample)


def suspected(sketches: Sequence[RowSketch], hashes: Ints) -> Ints:
    """Returns the hashes that match a sketch, if there are more of them than chance explains.

    They include three in four of the rows that the model has seen. The fresh rows among them are a random quarter,
    so leaving them all out biases nothing.
    """
    hashes = np.unique(hashes)
    suspects = np.zeros(len(hashes), bool)
    for sketch in sketches:
        if _Matches.of(sketch, hashes).beyond(_SUSPECT):
            suspects |= sketch.matches(hashes)
    return hashes[suspects]


@dataclass(frozen=True)
class _Matches:
    """How many distinct rows a sketch covers, how many of those match, and how many would by chance."""

    rows: int = 0
    found: int = 0
    expected: float = 0.0

    @staticmethod
    def of(sketch: RowSketch, hashes: Ints) -> "_Matches":
        rows = int(sketch.covers(hashes).sum())
        return _Matches(rows, int(sketch.matches(hashes).sum()), rows * sketch.chance)

    def __add__(self, other: "_Matches") -> "_Matches":
        return _Matches(self.rows + other.rows, self.found + other.found, self.expected + other.expected)

    def beyond(self, standard_errors: float) -> bool:
        variance = self.expected * (1 - self.expected / max(self.rows, 1))
        return bool(self.found - self.expected > standard_errors * variance**0.5)

    @property
    def share(self) -> float:
        if self.rows < _FEWEST_ROWS or not self.beyond(_EVIDENT):
            return 0.0
        return (self.found - self.expected) / ((1 - FLIPPED) * self.rows - self.expected)


@dataclass(frozen=True)
class Overlap:
    """Counts of how many rows match each of a model's sketches. The counts of several batches can be added."""

    by_sketch: tuple[_Matches, ...] = ()

    @staticmethod
    def of(sketches: Sequence[RowSketch], hashes: Ints) -> "Overlap":
        return Overlap(tuple(_Matches.of(sketch, np.unique(hashes)) for sketch in sketches))

    def __add__(self, other: "Overlap") -> "Overlap":
        pairs = zip_longest(self.by_sketch, other.by_sketch, fillvalue=_Matches())
        return Overlap(tuple(own + others for own, others in pairs))

    @property
    def share(self) -> float:
        """An estimate of the share of the rows that the model has seen. It is 0 where chance explains the matches."""
        return round(min(sum((matches.share for matches in self.by_sketch), 0.0), 1.0), 2)

    def warn_of_figures(self, model: str = "this model") -> None:
        if self.share > UNREMARKABLE_SHARE:
            log.warning(
                f"About {self.share:.0%} of these rows were used to train or calibrate {model}, so the figures are "
                "too optimistic. Evaluate on rows that it has never seen."
            )
