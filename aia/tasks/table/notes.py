"""A column of free text in a table. Its part holds class scores, from the n-gram predictor of the text task."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Floats, Ints, offsets_of, ranges, scramble
from aia.core.parts import Bags
from aia.core.storage import storable
from aia.data.columns.cells import MISSING_LABELS, Column, to_labels, to_text
from aia.data.sources import Source
from aia.tasks.label_reading import read_numbers
from aia.tasks.text.markup import strip_markup
from aia.tasks.text.ngrams import ngrams
from aia.vw.oaa import OneAgainstAll

_FEWEST_TOKENS = 3
_FEWEST_VALUES = 33
_FOLDS = 5
_PASSES = 3
_RATE = 0.4
_MOST_ROW_BITS = 18
# More labels than this are put into a few sets, since each needs a column of scores.
_MOST_CLASSES = 16
_RANGES = 5


@storable("note-column")
@dataclass(frozen=True)
class NoteColumn:
    """In training there is a predictor for each fold, and a text is scored by the one that has not seen it."""

    name: str
    weights: Floats  # by predictor, n-gram and score
    biases: Floats

    @staticmethod
    def untrained(name: str) -> "NoteColumn":
        return NoteColumn(name, np.zeros((1, 1, 1), np.float32), np.zeros((1, 1), np.float32))

    @staticmethod
    def fit(name: str, cells: Column, labels: Column, source: Source, seed: int) -> "NoteColumn":
        texts, labels = note_texts(cells), to_labels(labels)
        usable = pc.and_(texts.is_valid(), labels.is_valid())
        bags, codes = _bags(texts.filter(usable)), _codes(labels.filter(usable), source)
        if not codes.any():
            return NoteColumn.untrained(name)
        classes, folds, sizes = int(codes.max()) + 1, _folds(bags, _FOLDS), np.diff(bags.offsets)
        row_bits = min(_MOST_ROW_BITS - (classes > 4) - (classes > 8), len(codes).bit_length() + 6)
        rng, learned = np.random.default_rng(seed), []
        for fold in range(_FOLDS):
            learner = OneAgainstAll(classes, row_bits, _RATE)
            for rows in (rng.permutation(np.flatnonzero(folds != fold)) for _ in range(_PASSES)):
                ids = bags.ids[ranges(bags.offsets[rows], sizes[rows])]
                learner.learn_bags(ids, offsets_of(sizes[rows]), codes[rows])
            learned.append(learner.export())
        # Of two classes, one's score says all.
        weights, biases = (np.array(own)[..., int(classes == 2) :] for own in zip(*learned, strict=True))
        return NoteColumn(name, weights, biases)

    @property
    def width(self) -> int:
        return int(self.biases.shape[1])

    def shipped(self) -> "NoteColumn":
        weights, biases = (own.mean(axis=0, keepdims=True) for own in (self.weights, self.biases))
        return replace(self, weights=weights, biases=biases)

    def scores(self, texts: pa.Array) -> Floats:
        """NaN where there is no text."""
        from scipy.sparse import csr_array

        bags, size = _bags(texts.fill_null("")), self.weights.shape[1]
        entries = np.ones(len(bags.ids), np.float32), bags.ids & (size - 1), bags.offsets.astype(np.int32)
        counts, folds = csr_array(entries, shape=(len(texts), size)), _folds(bags, len(self.weights))
        scores = np.empty((len(texts), self.width), np.float32)
        for fold, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            scores[folds == fold] = counts[folds == fold] @ weights + bias
        scores[texts.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return scores


def note_texts(cells: Column) -> pa.Array:
    """Null where the cell is empty, or a word for a missing value."""
    texts = pc.utf8_trim_whitespace(to_text(cells))
    return pc.if_else(pc.is_in(texts, pa.array(sorted(MISSING_LABELS))), None, texts)


def holds_notes(cells: Column) -> bool:
    """Whether a column of words is free text: too varied for categories, and several words long."""
    texts = note_texts(cells).drop_null()
    # Dates, codes and paths split into tokens too, but have no letters on both sides of a space.
    prose = pc.match_substring_regex(texts, r"\pL[,.;:]? +\pL|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{6}")
    if len(texts.unique()) < _FEWEST_VALUES or prose.true_count < len(texts) / 2:
        return False
    # Each token has two ids.
    return len(_bags(texts).ids) >= 2 * _FEWEST_TOKENS * len(texts)


def text_hashes(texts: pa.Array) -> Ints:
    return _hashes(ngrams(texts.fill_null("")))


def _bags(texts: pa.Array) -> Bags:
    return ngrams(strip_markup(texts))


def _hashes(bags: Bags) -> Ints:
    totals = np.append(np.uint64(0), scramble(bags.ids.astype(np.uint64)).cumsum())
    hashes: Ints = np.diff(totals[bags.offsets]).view(np.int64)
    return hashes


def _folds(bags: Bags, count: int) -> Ints:
    """By content, so that copies of a text stay together."""
    return _hashes(bags) % count if count > 1 else np.zeros(len(bags.offsets) - 1, np.int64)


def _codes(labels: pa.Array, source: Source) -> Ints:
    """A class for each label. Of too many, numbers fall into ranges, and rare words into one class."""
    names, codes, counts = np.unique(labels.to_numpy(zero_copy_only=False), False, True, True)
    if len(names) <= _MOST_CLASSES:
        return codes
    numbers = read_numbers(labels, source).texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if np.isnan(numbers).mean() > 0.5:
        return np.minimum(np.argsort(np.argsort(-counts, kind="stable"))[codes], _MOST_CLASSES - 1)
    edges = np.unique(np.nanquantile(numbers, np.arange(1, _RANGES) / _RANGES))
    ranged: Ints = np.searchsorted(edges, numbers)
    return ranged
