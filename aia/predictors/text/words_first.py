"""The predictor of `--cost-unit encoder`, which knows all of a text's words and some of its embeddings."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints, softmax
from aia.core.parts import EmbeddedBags, Subsets
from aia.core.storage import storable
from aia.predictors.text.embedding import WordsAndEmbeddings, subset_sums
from aia.predictors.text.ngram import IDS_IN_A_SENTENCE
from aia.tasks.text.ngrams import NgramCounts
from aia.tasks.text.words_first import WORDS, WordsOrEmbeddings

# The evidence has this many sets of class scores, and then this many single numbers.
_SCORES, _NUMBERS = 4, 3


@storable("words-first-predictor")
@dataclass(frozen=True)
class WordsFirstPredictor(WordsAndEmbeddings):
    """Scores the whole text by its words, and the embedded sentences by their mean embedding.

    The evidence holds the scores of all the words, of the opening's words, of the embeddings and of the opening's
    embedding. It then holds the text's length, the number of sentences embedded, and their share of all sentences.
    """

    # From all the words, it is far surer of a training text than of a new one.
    remembers_rows = True

    def blank(self, rows: Ints) -> Floats:
        return np.zeros((len(rows), _SCORES * len(self.words.bias) + _NUMBERS), np.float32)

    def observe(self, evidence: Floats, parts: Ints, content: EmbeddedBags) -> Floats:
        return evidence + self._contributions(parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        return subset_sums(subsets, self._contributions(*subsets.contents[1:]))

    def belief(self, evidence: Floats) -> Floats:
        words, *_ = np.split(evidence[:, :-_NUMBERS], _SCORES, axis=1)
        return (self.words.probabilities(words) + softmax(self.signals(evidence)[0][0])) / 2

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        words, opening_words, total, opening = np.split(evidence[:, :-_NUMBERS], _SCORES, axis=1)
        length, embedded, share = np.split(evidence[:, -_NUMBERS:], _NUMBERS, axis=1)
        count, length = np.maximum(embedded, 1), length + 0.1
        scaled_words, scaled_total = words / np.sqrt(length), total / np.sqrt(count)
        of_embeddings = [total / count + self.embeddings.bias, scaled_total, opening]
        of_words = [scaled_words, words, words / (embedded + 1), opening_words]
        # These let the calibrating head trust the embeddings more, and the words less, as more of the text is embedded.
        by_share = [scaled_total * share, scaled_words * share]
        others = np.hstack([1 / (embedded + 1), np.log1p(embedded), np.log(length), share], dtype=np.float32)
        return [*of_embeddings, *of_words, *by_share], others

    def _contributions(self, parts: Ints, content: EmbeddedBags) -> Floats:
        assert isinstance(content, WordsOrEmbeddings)
        is_embedding = (parts != WORDS)[:, None]
        embedded = (self.embeddings.scores(content.vectors) - self.embeddings.offset) * is_embedding
        scores = [self.words.scores(NgramCounts(own)) for own in (content, content.openings)]
        scores += [embedded, embedded * content.embeds_opening[:, None]]
        numbers = np.diff(content.offsets) / IDS_IN_A_SENTENCE, is_embedding, content.shares
        return np.column_stack([*scores, *numbers]).astype(np.float32)
