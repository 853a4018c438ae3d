"""A linear head on the TF-IDF weights of whole texts, for a pool of texts of which few have labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack, vstack

from aia.core.arrays import Bools, Floats, Ints
from aia.core.storage import storable
from aia.tasks.text.markup import strip_markup
from aia.tasks.text.ngrams import ngrams
from aia.vw.oaa import fit_sparse

_HASHES = 1 << 22
_MOST_NGRAMS, _MOST_WEIGHTS = 100_000, 2_000_000
# An n-gram has to be in two texts of the sample, and in one of this many.
_RAREST = 2500
TOPICS, _POWER_ITERATIONS = 64, 2
# The mean norm of the topics, and the constant feature. The norm of the n-grams is 1.
_TOPIC_NORM, CONSTANT = 0.4, 0.3
_LEARNING_RATE = 4.0
_FEW_COLUMNS = 6
FOLDS = 3


@storable("ngram-vocabulary")
@dataclass(frozen=True)
class NgramVocabulary:
    """The hashed n-grams that are features, in rising order, with their inverse document frequencies."""

    hashes: Ints
    idf: Floats

    @staticmethod
    def fit(blocks: Iterable[pa.Array], labels: int) -> "tuple[NgramVocabulary, Any]":
        """Fits the vocabulary to some blocks of texts. Returns it with their TF-IDF matrix."""
        from sklearn.feature_extraction.text import TfidfTransformer

        sample = list(map(_count_ngrams, blocks))
        texts, frequencies = sum(counts.shape[0] for counts in sample), np.zeros(_HASHES, np.int32)
        for counts in sample:
            np.add.at(frequencies, counts.indices, np.int32(1))
        common = np.flatnonzero(frequencies >= max(2, texts // _RAREST))
        ranked = common[np.argsort(-frequencies[common], kind="stable")] if len(common) else np.arange(1)
        hashes = np.sort(ranked[: min(_MOST_NGRAMS, _MOST_WEIGHTS // labels)]).astype(np.int32)
        columns = _columns(hashes)
        counts = vstack([_known(sample.pop(0), columns, len(hashes)) for _ in range(len(sample))], "csr")
        vocabulary = NgramVocabulary(hashes, TfidfTransformer().fit(counts).idf_.astype(np.float32))
        return vocabulary, vocabulary._weighted(counts)

    def tfidf(self, texts: pa.Array) -> Any:
        """Returns a sparse matrix of sublinear TF-IDF weights, with a row of norm 1 for each text."""
        return self._weighted(_known(_count_ngrams(texts), self._columns, len(self.hashes)))

    def _weighted(self, counts: Any) -> Any:
        from sklearn.feature_extraction.text import TfidfTransformer

        transformer = TfidfTransformer(sublinear_tf=True)
        transformer.idf_ = self.idf
        return csr_array(transformer.transform(counts, copy=False))

    @cached_property
    def _columns(self) -> Ints:
        return _columns(self.hashes)


def latent_topics(tfidf: Any, rng: np.random.Generator) -> Floats:
    """Returns a projection onto latent topics, by a truncated SVD. It drops the first, which all texts share."""
    from sklearn.utils.extmath import randomized_svd

    count, seed = min(TOPICS, *tfidf.shape), int(rng.integers(2**32))
    left, values, right = randomized_svd(
        tfidf, count, n_oversamples=0, n_iter=_POWER_ITERATIONS, random_state=seed
    )
    mean_norm = np.linalg.norm(left[:, 1:] * values[1:], axis=1).mean()
    return np.ascontiguousarray(right[1:].T * (_TOPIC_NORM / (mean_norm + 1e-6)), np.float32)


@storable("tfidf-head")
@dataclass(frozen=True)
class TfidfHead:
    """Scores TF-IDF rows by two linear heads: one on the rows as they are, and one on the rows rescaled.

    Rescaling multiplies each n-gram by its scale, which is high if it tells labels apart, and restores a norm of 1.
    """

    # It holds the weights of the topics, mapped back to the n-grams.
    plain: Floats
    rescaled: Floats
    scales: Floats
    bias: Floats

    @staticmethod
    def fit(
        tfidf: Any, members: Bools, scales: Floats, topics: Floats, rng: np.random.Generator
    ) -> "TfidfHead":
        """Fits a logistic regression for each column of `members`."""
        norms = np.repeat(_norms(tfidf, scales), np.diff(tfidf.indptr))
        rescaled = _with_values(tfidf, tfidf.data * scales[tfidf.indices] / norms)
        dense = np.column_stack([(tfidf @ topics).clip(-1, 1), np.full(len(members), CONSTANT, np.float32)])
        weights = fit_sparse(hstack([rescaled, csr_array(dense)], "csr"), members, _LEARNING_RATE, rng)
        of_ngrams, of_topics, [of_constant] = np.split(weights, [len(scales), -1])
        return TfidfHead(topics @ of_topics, scales[:, None] * of_ngrams, scales, CONSTANT * of_constant)

    @staticmethod
    def mean(heads: "Sequence[TfidfHead]") -> "TfidfHead":
        fields = zip(*((head.plain, head.rescaled, head.scales, head.bias) for head in heads), strict=True)
        return TfidfHead(*(np.mean(own, axis=0) for own in fields))

    def scores(self, tfidf: Any) -> Floats:
        rescaled = _product(tfidf, self.rescaled) / _norms(tfidf, self.scales)[:, None]
        return _product(tfidf, self.plain) + rescaled + self.bias


def distinct_columns(members: Bools, is_exclusive: bool) -> Bools:
    """Returns the labels that need a regression of their own. One is enough for two exclusive labels."""
    return members[:, :1] if is_exclusive and members.shape[1] == 2 else members


def widened(scores: Floats, is_exclusive: bool) -> Floats:
    """Returns a column for each label, from those of `distinct_columns`."""
    return scores * np.array([0.5, -0.5], np.float32) if is_exclusive and scores.shape[1] == 1 else scores


def text_counts(tfidf: Any, shares: Floats) -> Floats:
    """Counts the texts that hold each n-gram: by label, given each text's share in it, and in the last column all."""
    held = _with_values(tfidf, np.ones_like(tfidf.data))
    return _product(held.T, np.column_stack([shares, np.ones(len(shares))]).astype(np.float32))


def ngram_scales(counts: Floats) -> Floats:
    """Returns each n-gram's largest naive Bayes log-count ratio over the labels, from the result of `text_counts`."""
    inside, total = counts[:, :-1].clip(0), counts[:, -1:]
    expected = total * ((inside.sum(axis=0) + 1) / (total.sum() + 2))
    ratios = (inside + 1) / (expected + 1) * (total - expected + 1) / ((total - inside).clip(0) + 1)
    scales: Floats = np.log(np.maximum(ratios.max(axis=1), 1 / ratios.min(axis=1))) + np.float32(0.01)
    return scales


def _count_ngrams(texts: pa.Array) -> Any:
    """Returns a sparse matrix of how often each text holds each hashed n-gram."""
    bags = ngrams(strip_markup(texts))
    ones, offsets = np.ones(len(bags.ids), np.float32), bags.offsets.astype(np.int32)
    counts = csr_array((ones, bags.ids & (_HASHES - 1), offsets), shape=(len(texts), _HASHES))
    counts.sum_duplicates()
    return counts


def _columns(hashes: Ints) -> Ints:
    """Returns a table of each hash's column, or -1."""
    columns = np.full(_HASHES, -1, np.int32)
    columns[hashes] = np.arange(len(hashes))
    return columns


def _known(counts: Any, columns: Ints, width: int) -> Any:
    places = columns[counts.indices]
    known = np.flatnonzero(places >= 0)
    offsets = known.searchsorted(counts.indptr).astype(np.int32)
    return csr_array((counts.data[known], places[known], offsets), shape=(counts.shape[0], width))


def _norms(rows: Any, scales: Floats) -> Floats:
    """Returns the norms of sparse rows after scaling their columns, plus an epsilon that keeps them above 0."""
    return np.asarray(np.sqrt(_with_values(rows, rows.data**2) @ scales**2) + np.float32(1e-9))


def _with_values(rows: Any, values: Floats) -> Any:
    return csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


def _product(sparse: Any, dense: Floats) -> Floats:
    """Multiplies two matrices. For a few columns, SciPy is up to twice as fast with one at a time."""
    if dense.shape[1] > _FEW_COLUMNS:
        return np.asarray(sparse @ dense)
    return np.array([sparse @ column for column in dense.T.copy()]).T
