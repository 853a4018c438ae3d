"""Counts the words with which texts open, and measures how far two sets of texts differ in them.

Only the first few sentences count, each against the sentences in the same place. Those are read at nearly every
point, so the comparison hardly depends on the policy.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.anonymity import FEWEST_PEOPLE
from aia.core.arrays import Floats, Ints, owners, places_within, ranges
from aia.core.storage import storable
from aia.tasks.text.ngrams import ngrams
from aia.tasks.text.task import Sentences

OPENING = 3
# A word is counted on its own if this share of the texts use it, and at least five people.
_COMMON_SHARE = 0.01
_SLOTS = 1 << 19
_STANDARD_ERRORS = 2
_NAMED_WORDS = 5


@dataclass(frozen=True)
class Openings:
    """Some opening sentences, each with its place in its text, and a number for the text or its author."""

    sentences: pa.Array
    places: Ints
    authors: Ints

    @staticmethod
    def of(texts: Sentences, rows: Ints, authors: Ints) -> "Openings":
        """Returns all the opening sentences of some texts, given the author of each of those."""
        sizes = np.minimum(texts.sizes[rows], OPENING)
        sentences = texts.sentences.take(ranges(texts.offsets[rows], sizes))
        return Openings(sentences, places_within(sizes), authors.repeat(sizes))

    def words(self) -> tuple[Ints, Ints]:
        """Returns the hash of every word, and the index of its sentence."""
        bags = ngrams(self.sentences)
        return bags.ids[::2] & (_SLOTS - 1), owners(np.diff(bags.offsets) // 2)


@dataclass(frozen=True)
class WordCounts:
    """A batch's words by place and by word of a `Vocabulary`, as estimated from a sample of each chunk."""

    counts: Floats
    # The sum of the sampled words' squared weights.
    squared_weights: float

    def __add__(self, other: "WordCounts") -> "WordCounts":
        return WordCounts(self.counts + other.counts, self.squared_weights + other.squared_weights)


@storable("vocabulary")
@dataclass(frozen=True)
class Vocabulary:
    """The common words of the validation texts' openings, and how often each occurs."""

    hashes: Ints
    # By place and word. The last column is for all other words together.
    counts: Ints

    @staticmethod
    def of(openings: Openings) -> "Vocabulary":
        slots, sentences = openings.words()
        uses = np.sort(openings.authors[sentences].astype(np.int64) * _SLOTS + slots)
        hashes, users = np.unique(uses[np.diff(uses, prepend=-1) > 0] & (_SLOTS - 1), return_counts=True)
        needed = max(FEWEST_PEOPLE, _COMMON_SHARE * len(np.unique(openings.authors)))
        common = hashes[users >= needed].astype(np.int32)
        return Vocabulary(common, _counted(common, slots, openings.places[sentences]))

    def count(self, openings: Openings, weight: float) -> WordCounts:
        """Counts the words of a sample, each of which stands for `weight` words."""
        slots, sentences = openings.words()
        return WordCounts(
            weight * _counted(self.hashes, slots, openings.places[sentences]), weight**2 * len(slots)
        )

    def distance(self, batch: WordCounts, independence: float) -> tuple[float, float]:
        """Returns the total variation distance to a batch's words, and how much of it sampling error cannot explain.

        The distance is the share of the batch's words that would have to be swapped for the frequencies to agree.
        """
        usual_words = self.counts.sum(axis=1)
        counts, known = batch.counts[usual_words > 0], np.flatnonzero(usual_words)
        if not (total := counts.sum()):
            return 0.0, 0.0
        places = counts.sum(axis=1) / total
        now, before = counts.sum(axis=0) / total, places @ (self.counts[known] / usual_words[known, None])
        variance = batch.squared_weights / total**2 + places**2 @ (1 / usual_words[known]) / independence
        gaps, errors = np.abs(now - before), np.sqrt((now + before) / 2 * variance)
        return float(gaps.sum() / 2), float(np.maximum(gaps - _STANDARD_ERRORS * errors, 0).sum() / 2)

    def risen(self, openings: Openings) -> list[str]:
        """Returns the words that gained most, by the G statistic. Each has doubled, and five texts use it."""
        texts = zip(openings.authors.tolist(), openings.sentences.to_pylist(), strict=True)
        uses = [(author, word) for author, text in texts for word in re.findall(r"[\w']+", text.lower())]
        counts, users = Counter(word for _, word in uses), Counter(word for _, word in set(uses))
        shared = sorted(word for word in users if users[word] >= FEWEST_PEOPLE)
        bags = ngrams(pa.array(shared, pa.string()))
        slots = np.append(bags.ids, 0)[bags.offsets[:-1]] & (_SLOTS - 1)
        usual = self.counts.sum(axis=0) + 1
        # An uncommon word is taken to have been as frequent as the rarest common one.
        before = np.append(usual[:-1], usual.min())[_columns(self.hashes, slots)] / usual.sum()
        ratios = {word: counts[word] / len(uses) / own for word, own in zip(shared, before, strict=True)}
        doubled = (word for word in shared if ratios[word] > 2)
        return sorted(doubled, key=lambda word: -counts[word] * math.log(ratios[word]))[:_NAMED_WORDS]


def _columns(hashes: Ints, slots: Ints) -> Ints:
    """Returns each word's index among the hashes, or their number if it is not among them."""
    found = pc.index_in(pa.array(slots, pa.int32()), pa.array(hashes))
    columns: Ints = found.fill_null(len(hashes)).to_numpy()
    return columns


def _counted(hashes: Ints, slots: Ints, places: Ints) -> Ints:
    width = len(hashes) + 1
    return np.bincount(places * width + _columns(hashes, slots), minlength=OPENING * width).reshape(
        OPENING, width
    )
