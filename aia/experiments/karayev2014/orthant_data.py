"""The synthetic problem of Karayev et al., section 4.1, and its optimal policy."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.state import State
from aia.experiments.karayev2014.five_policies import Split
from aia.experiments.run import Run

DIMENSIONS = 3
CORNERS = np.array(list(product((-1, 1), repeat=DIMENSIONS)))
CLASSES = len(CORNERS)
WIDTHS = np.array([1] * DIMENSIONS + [CLASSES] * CLASSES)
COSTS = np.array([1.0] * DIMENSIONS + [10.0] * CLASSES)
PART_NAMES = (*(f"d{axis}" for axis in range(DIMENSIONS)), *(f"q{orthant}" for orthant in range(CLASSES)))
# An expensive part is informative when the point's signs and its corner agree by at least this much.
RULES = {"loose": 1, "strict": DIMENSIONS}
_NOISE = 0.5


def generate(count: int, rule: str, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """The signs of each point, then each orthant's columns: the one-hot label, or noise."""
    labels = rng.integers(CLASSES, size=count)
    signs = np.sign(CORNERS[labels] + rng.standard_normal((count, DIMENSIONS)))
    informative = signs @ CORNERS.T >= RULES[rule]
    noise = rng.normal(0, _NOISE, (count, CLASSES, CLASSES))
    expensive = np.where(informative[:, :, None], np.eye(CLASSES)[labels, None], noise)
    return np.hstack([signs, expensive.reshape(count, -1)]), labels


def orthants(given: Run, train: int, test: int, rule: str, seed: int) -> Split:
    values, labels = generate(train + test, rule, np.random.default_rng(seed))
    is_test, parts = np.arange(train + test) >= train, dict(zip(PART_NAMES, WIDTHS.tolist(), strict=True))
    split = Split.of(given, seed, values, labels, is_test, parts, COSTS)
    # Every seed draws points of its own.
    return replace(split, test_rows=split.test_rows + seed * (train + test))


@dataclass(frozen=True)
class Optimal:
    """Every sign, and then the expensive part of the orthant that they name."""

    def __call__(self, state: State) -> tuple[Ints, Floats]:
        orthant = (np.nan_to_num(state.evidence[:, :DIMENSIONS]) @ CORNERS.T).argmax(axis=1)
        return np.where(state.count < DIMENSIONS, state.count, DIMENSIONS + orthant), state.offer.hints
