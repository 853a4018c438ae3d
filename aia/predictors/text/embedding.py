"""The predictor of `--encoder`: one linear head on the words read, and another on their sentences' mean embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aia.core.arrays import Floats, Ints, offsets_of, softmax
from aia.core.parts import EmbeddedBags, Subsets
from aia.core.storage import storable
from aia.predictors.base import BufferedLearner, Shape
from aia.predictors.text.head import LinearHead
from aia.predictors.text.ngram import NgramLearner, NgramPredictor, passes_over
from aia.runtime.progress import quiet_logistic_regression

_MOST_EXAMPLES = 200_000
# scikit-learn's C for one pass over the rows, on inputs that are centred and have a mean square length of 1.
_INVERSE_PENALTY = 1.0


@storable("embedding-predictor")
@dataclass(frozen=True)
class EmbeddingPredictor(LinearHead):
    """Scores a set of sentences as the mean of their embeddings' scores.

    The evidence holds the sum of the scores, the opening sentence's scores, and the number of sentences read.
    """

    # The scores of the mean embedding in training. They are subtracted, so that a typical sentence scores 0.
    offset: Floats | float = 0.0

    @classmethod
    def mean(cls, heads: Sequence[Self]) -> Self:
        return cls(
            *(
                np.mean([getattr(own, name) for own in heads], axis=0)
                for name in ("weights", "bias", "offset")
            )
        )

    def blank(self, rows: Ints) -> Floats:
        return np.zeros((len(rows), 2 * len(self.bias) + 1), np.float32)

    def observe(self, evidence: Floats, parts: Ints, content: EmbeddedBags) -> Floats:
        return evidence + self._contributions(parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        return subset_sums(subsets, self._contributions(*subsets.contents[1:]))

    def belief(self, evidence: Floats) -> Floats:
        return softmax(self.signals(evidence)[0][0])

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        total, opening = np.split(evidence[:, :-1], 2, axis=1)
        count = np.maximum(evidence[:, -1:], 1)
        blocks = [total / count + self.bias, total / np.sqrt(count), opening]
        return blocks, np.hstack([1 / count, np.log(count), evidence[:, -1:] == 0], dtype=np.float32)

    def _contributions(self, parts: Ints, content: EmbeddedBags) -> Floats:
        scores = self.scores(content.vectors) - self.offset
        return np.hstack([scores, scores * (parts == 0)[:, None], np.ones((len(parts), 1))], dtype=np.float32)


@storable("words-and-embeddings")
@dataclass(frozen=True)
class WordsAndEmbeddings:
    """Keeps the evidence of both heads side by side. The calibrating head learns how far to trust each."""

    words: NgramPredictor
    embeddings: EmbeddingPredictor

    @classmethod
    def mean(cls, pairs: Sequence[Self]) -> Self:
        words, embeddings = [own.words for own in pairs], [own.embeddings for own in pairs]
        return cls(NgramPredictor.mean(words), EmbeddingPredictor.mean(embeddings))

    def blank(self, rows: Ints) -> Floats:
        return np.hstack([self.words.blank(rows), self.embeddings.blank(rows)])

    def observe(self, evidence: Floats, parts: Ints, content: EmbeddedBags) -> Floats:
        words, embeddings = self._halves(evidence)
        return np.hstack(
            [self.words.observe(words, parts, content), self.embeddings.observe(embeddings, parts, content)]
        )

    def summarise(self, subsets: Subsets) -> Floats:
        return np.hstack([self.words.summarise(subsets), self.embeddings.summarise(subsets)])

    def belief(self, evidence: Floats) -> Floats:
        words, embeddings = self._halves(evidence)
        return (self.words.belief(words) + self.embeddings.belief(embeddings)) / 2

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        words, embeddings = self._halves(evidence)
        blocks, others = self.words.signals(words)
        return [*self.embeddings.signals(embeddings)[0], *blocks], others

    def _halves(self, evidence: Floats) -> list[Floats]:
        return np.split(evidence, [self.words.blank(np.arange(0)).shape[1]], axis=1)


class EmbeddingLearner(BufferedLearner):
    """Fits a logistic regression on the mean embedding of each example's sentences."""

    room = _MOST_EXAMPLES

    def inputs(self, subsets: Subsets) -> Floats:
        vectors = subsets.contents[2].vectors
        counts = subset_sums(subsets, vectors.any(axis=1, keepdims=True).astype(np.float32))
        means: Floats = subset_sums(subsets, vectors) / np.maximum(counts, 1)
        return means

    def fit(self, inputs: Floats, labels: Ints) -> EmbeddingPredictor:
        from sklearn.linear_model import LogisticRegression

        # Encoders differ widely in how close together their vectors lie, so one penalty needs a common scale.
        read = inputs.any(axis=1)
        centre = inputs.sum(axis=0) / max(read.sum(), 1)
        inputs[read] -= centre
        spread = float(np.linalg.norm(inputs) / np.sqrt(len(inputs))) or 1.0
        # An empty example of every class, since a fold may lack a rare one.
        empty = np.zeros((self.shape.classes, inputs.shape[1]), np.float32)
        scaled, labels = np.concatenate([inputs, empty]), np.concatenate([labels, range(len(empty))])
        scaled /= spread
        with quiet_logistic_regression():
            model = LogisticRegression(C=_INVERSE_PENALTY / passes_over(self.shape.rows), max_iter=60)
            model.fit(scaled, labels)
        weights, bias = model.coef_.T / spread, model.intercept_
        if self.shape.classes == 2:
            weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
        return EmbeddingPredictor(*(own.astype(np.float32) for own in (weights, bias, centre @ weights)))


class WordsAndEmbeddingsLearner:
    """Trains the two heads on the same examples, each on its own."""

    online = False

    def __init__(self, shape: Shape, pair: type[WordsAndEmbeddings] = WordsAndEmbeddings) -> None:
        self._pair = pair
        self._words, self._embeddings = NgramLearner(shape), EmbeddingLearner(shape)
        self.passes, self.whole_share = self._words.passes, self._words.whole_share

    def learn(self, subsets: Subsets) -> None:
        self._words.learn(subsets)
        self._embeddings.learn(subsets)

    def predictor(self) -> WordsAndEmbeddings:
        embeddings = self._embeddings.predictor()
        assert isinstance(embeddings, EmbeddingPredictor)
        return self._pair(self._words.predictor(), embeddings)


def subset_sums(subsets: Subsets, values: Floats) -> Floats:
    """Sums the rows of `values` that belong to each subset."""
    from scipy.sparse import csr_array

    offsets = offsets_of(subsets.acquired.sum(axis=1))
    members = np.ones(len(values), np.float32), np.arange(len(values)), offsets
    sums: Floats = csr_array(members, shape=(len(subsets.rows), len(values))) @ values
    return sums
