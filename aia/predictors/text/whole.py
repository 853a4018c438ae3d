"""The local model of `aia label` as the predictor of a model file."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.core.parts import Bags
from aia.core.storage import storable
from aia.predictors.text.head import LinearHead
from aia.predictors.text.stacking import Stack
from aia.predictors.text.tfidf import NgramVocabulary, TfidfHead, widened
from aia.tasks.text.embedder import Embedder


@storable("encoder-head")
@dataclass(frozen=True)
class EncoderHead(LinearHead):
    """The head on a text's embedding, with the stack that joins it to the words' head."""

    embedder: Embedder
    stack: Stack
    # A text was worth its embedding if the words gave no label this probability.
    sure: float

    def score_texts(self, texts: pa.Array) -> Floats:
        return self.scores(self.embedder(texts.to_pylist())) + self.bias


@storable("whole-text-predictor")
@dataclass(frozen=True)
class WholeTextPredictor:
    """Answers from a text's words and, where those leave doubt, from its embedding too.

    The evidence is the sum of the beliefs about the pieces read. There is one piece, unless an episode is given more.
    """

    vocabulary: NgramVocabulary
    head: TfidfHead
    stack: Stack
    encoder: EncoderHead | None
    # For each class, its column in the heads.
    columns: tuple[int, ...]
    prior: Floats

    def blank(self, rows: Ints) -> Floats:
        return np.zeros((len(rows), len(self.columns)), np.float32)

    def observe(self, evidence: Floats, parts: Ints, content: Bags) -> Floats:
        if not len(evidence):
            return evidence
        words = widened(self.head.scores(self.vocabulary.tfidf(content.texts)), is_exclusive=True)
        beliefs, encoder = self.stack.probabilities(words[None]), self.encoder
        if encoder is not None and len(unsure := np.flatnonzero(beliefs.max(axis=1) < encoder.sure)):
            scores = np.array([words[unsure], encoder.score_texts(content.texts.take(unsure))])
            beliefs[unsure] = encoder.stack.probabilities(scores)
        return evidence + beliefs[:, self.columns]

    def belief(self, evidence: Floats) -> Floats:
        sums = evidence + np.float32(1e-9) * self.prior
        beliefs: Floats = sums / sums.sum(axis=1, keepdims=True)
        return beliefs
