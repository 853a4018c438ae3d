"""How a model knows again the rows that trained or calibrated it: it keeps the lowest hashes of their content."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Ints, scramble
from aia.runtime.progress import log

SAMPLE_SIZE = 1 << 15
_SAMPLE_SIZE_OF_FORMAT_1 = 256
_FEWEST_SHARED = 5
# Short texts recur in any corpus.
UNREMARKABLE_SHARE = 0.1


def content_hashes(fingerprints: Ints) -> Ints:
    """Evenly spread, so that the lowest are a random sample, and the same one in any file."""
    hashes: Ints = scramble(fingerprints.view(np.uint64)).view(np.int64)
    return hashes


def joined_sample(sample: Ints, hashes: Ints) -> Ints:
    if len(sample) == SAMPLE_SIZE:
        hashes = hashes[hashes < sample[-1]]
    return np.union1d(sample, hashes)[:SAMPLE_SIZE]


def after_calibration(sample: Ints, hashes: Ints) -> Ints:
    """A sample must hold every row below its last hash, so one that was cut short cannot grow."""
    return joined_sample(sample, hashes)[: len(sample) if len(sample) == _SAMPLE_SIZE_OF_FORMAT_1 else None]


def is_seen(sample: Ints, hashes: Ints) -> Bools:
    if not len(sample):
        return np.zeros(len(hashes), bool)
    seen: Bools = sample.take(np.searchsorted(sample, hashes), mode="clip") == hashes
    return seen


@dataclass(frozen=True)
class Overlap:
    """Counts of distinct rows: those that the sample can tell of, and those that are in it."""

    comparable: int = 0
    shared: int = 0

    @staticmethod
    def of(sample: Ints, hashes: Ints) -> "Overlap":
        hashes = np.unique(hashes)
        comparable = np.searchsorted(hashes, sample[-1], "right") if len(sample) else 0
        return Overlap(int(comparable), int(is_seen(sample, hashes).sum()))

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(self.comparable + other.comparable, self.shared + other.shared)

    @property
    def share(self) -> float:
        """About how much of the rows the model has seen."""
        return self.shared / self.comparable if self.shared >= _FEWEST_SHARED else 0.0

    def warn_of_figures(self, model: str = "this model") -> None:
        if self.share > UNREMARKABLE_SHARE:
            log.warning(
                f"About {self.share:.0%} of these rows were used to train or calibrate {model}, so the figures "
                "are too good. Evaluate on rows that it has never seen."
            )
