"""The linear head on counts of unigrams and bigrams, trained by VW's one-against-all (He et al., section 6.1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.anonymity import FEWEST_PEOPLE, groups_needed
from aia.core.arrays import Bools, Floats, Ints, Truths, offsets_of
from aia.core.parts import Bags, Subsets
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.text.head import LinearHead
from aia.tasks.text.ngrams import NgramCounts, padded_rows
from aia.vw.oaa import OneAgainstAll
from aia.vw.workspace import CONSTANT_ID, stride_bits

# A table of weights has at most 2 ** _ROW_BITS rows, and 2 ** _MOST_BITS weights.
_ROW_BITS, _MOST_BITS = 19, 24
_LEARNING_RATE = 0.4
IDS_IN_A_SENTENCE = 30
# From this many n-grams on, a padded copy of a narrow table of weights repays its making.
_MANY_IDS, _MOST_PADDED_CLASSES = 100_000, 8


@storable("ngram-predictor")
@dataclass(frozen=True)
class NgramPredictor(LinearHead):
    """Scores a set of sentences as the sum of their scores.

    The evidence holds that sum, the opening sentence's scores, the number of sentences read, and their length.
    """

    # The evidence is the sum of what `observe` makes of each part alone.
    adds_up = True

    def blank(self, rows: Ints) -> Floats:
        return np.zeros((len(rows), 2 * len(self.bias) + 2), np.float32)

    def observe(self, evidence: Floats, parts: Ints, content: Bags) -> Floats:
        return evidence + self._contributions(parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        holders, parts, bags = subsets.contents
        evidence = self.blank(subsets.rows)
        np.add.at(evidence, holders, self._contributions(parts, bags))
        return evidence

    def belief(self, evidence: Floats) -> Floats:
        return self.probabilities(evidence[:, : len(self.bias)])

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        classes, evidence = len(self.bias), np.asfortranarray(evidence)
        total, opening = evidence[:, :classes], evidence[:, classes : 2 * classes]
        read, length = evidence[:, -2:-1], evidence[:, -1:] + 0.1
        count = np.maximum(read, 1)
        blocks = [total / np.sqrt(length), total, total / count, opening]
        others = [1 / count, np.log(count), np.log(length), read == 0]
        return blocks, np.concatenate(others, axis=1, dtype=np.float32)

    def _contributions(self, parts: Ints, bags: Bags) -> Floats:
        classes, counts = len(self.bias), NgramCounts(bags)
        is_large = len(bags.ids) >= _MANY_IDS and classes <= _MOST_PADDED_CLASSES
        scores = counts.times_padded(self._padded_weights, classes) if is_large else self.scores(counts)
        found = np.empty((len(parts), 2 * classes + 2), np.float32)
        found[:, :classes], found[:, classes:-2] = scores, scores * (parts == 0)[:, None]
        found[:, -2], found[:, -1] = 1, (bags.offsets[1:] - bags.offsets[:-1]) / IDS_IN_A_SENTENCE
        return found

    @cached_property
    def _padded_weights(self) -> Floats:
        return padded_rows(self.weights)


def shared_ngrams(pieces: Iterable[tuple[Bags, Ints]]) -> Bools:
    """Returns a mask of the hashed n-grams that several groups of rows use. A rarer n-gram could reveal its text.

    Each piece is a pair of bags and their group ids. No group may be split between pieces.
    """
    size = 1 << _ROW_BITS
    counts, all_groups = np.zeros(size, np.int8), 0
    for bags, groups in pieces:
        distinct, codes = np.unique(groups, return_inverse=True)
        slots = bags.ids & (size - 1)
        # Most uses are of common n-grams, which need no more counting.
        rare = np.flatnonzero(counts.take(slots) < FEWEST_PEOPLE)
        uses = np.sort(codes.repeat(np.diff(bags.offsets))[rare] * size + slots[rare])
        found, users = np.unique(uses[np.diff(uses, prepend=-1) > 0] & (size - 1), return_counts=True)
        counts[found] = np.minimum(counts[found] + users, FEWEST_PEOPLE)
        all_groups += len(distinct)
    return counts >= groups_needed(all_groups)


def passes_over(rows: int) -> int:
    """Chooses the number of passes. Once rows are plentiful, a new row teaches more than a second look at one."""
    return 3 if rows < 15_000 else 2 if rows < 80_000 else 1


class NgramLearner:
    """Trains the linear head online. Only the n-grams in `shape.vocabulary` get a weight."""

    online = True
    whole_share = 0.6

    def __init__(self, shape: Shape, row_bits: int | None = None) -> None:
        if row_bits is None:
            row_bits = min(_ROW_BITS, _MOST_BITS - stride_bits(shape.classes), shape.rows.bit_length() + 8)
        self.passes = passes_over(shape.rows)
        # For each row of the table of weights, its row in VW's table, or -1 if it gets no weight.
        self._vw_rows: Ints | None = None
        if shape.vocabulary is not None:
            used = np.flatnonzero(shape.vocabulary.reshape(-1, 1 << row_bits).max(axis=0))
            self._vw_rows = np.full(1 << row_bits, -1, np.int32)
            row_bits, self._vw_rows[used] = self._vw_table(row_bits, used)
        self.vw = OneAgainstAll(shape.classes, row_bits, _LEARNING_RATE)

    def learn(self, subsets: Subsets) -> None:
        _, _, bags = subsets.contents
        self.learn_texts(bags.ids, bags.offsets[offsets_of(subsets.acquired.sum(axis=1))], subsets.labels)

    def learn_texts(self, ids: Ints, offsets: Ints, labels: Truths) -> None:
        """Learns from texts given as concatenated n-gram ids, with the offset at which each text starts."""
        if self._vw_rows is not None:
            rows = self._vw_rows.take(ids & (len(self._vw_rows) - 1))
            kept = np.flatnonzero(rows >= 0)
            ids, offsets = rows.take(kept), np.searchsorted(kept, offsets)
        self.vw.learn_bags(ids, offsets, labels)

    def predictor(self) -> NgramPredictor:
        return NgramPredictor(*self.vw.export())

    def _vw_table(self, row_bits: int, used: Ints) -> tuple[int, Ints]:
        """Returns the size of VW's weight table in bits, and the row of that table for each hash in `used`."""
        return row_bits, used


class CompactNgramLearner(NgramLearner):
    """An n-gram learner for cross-fitting on few texts, whose VW table holds only the vocabulary and the bias.

    A small table is quicker to set up and to read back, which matters when every fold has its own learner.
    """

    online = False

    def predictor(self) -> NgramPredictor:
        assert self._vw_rows is not None, "few texts always have a vocabulary"
        (table, bias), used = self.vw.export(), np.flatnonzero(self._vw_rows >= 0)
        weights = np.zeros((len(self._vw_rows), len(bias)), np.float32)
        weights[used] = table[self._vw_rows[used]]
        return NgramPredictor(weights, bias)

    def _vw_table(self, row_bits: int, used: Ints) -> tuple[int, Ints]:
        bits = len(used).bit_length()
        return bits, np.delete(np.arange(1 << bits), CONSTANT_ID % (1 << bits))[: len(used)]
