"""The head on TF-IDF weights, and the stack that calibrates heads."""

import numpy as np
import pyarrow as pa
import pytest

from aia.core.arrays import softmax
from aia.predictors.text.stacking import Stack
from aia.predictors.text.tfidf import NgramVocabulary, TfidfHead, latent_topics, ngram_scales, text_counts
from tests.paid.fakes import LABELS, tickets


def test_each_label_is_learned_from_the_words_even_where_a_text_has_several_or_none():
    texts, rng = tickets(600, 0), np.random.default_rng(0)
    first = np.array([LABELS.index(text.split()[0]) for text in texts])
    members = np.column_stack([first == 0, first <= 1])
    vocabulary, rows = NgramVocabulary.fit([pa.array(texts[:400])], 2)
    scales = ngram_scales(text_counts(rows, members[:400]))
    head = TfidfHead.fit(rows, members[:400], scales, latent_topics(rows, rng), rng)
    assert np.array_equal(head.scores(vocabulary.tfidf(pa.array(texts[400:]))) > 0, members[400:])


@pytest.mark.parametrize("is_exclusive", [True, False])
def test_a_stack_recovers_the_true_probabilities_and_ignores_a_useless_head(is_exclusive):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2, 4000, 4)).astype(np.float32)
    logits = 3 * scores[0] + [0, -1, 1, -5]
    if is_exclusive:
        true, targets = softmax(logits), np.eye(4)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    else:
        targets = 1.0 * (rng.random(logits.shape) < (true := 1 / (1 + np.exp(-logits))))
    stack = Stack.fit(scores, targets, np.ones(4000), is_exclusive)
    assert np.abs(stack.probabilities(scores) - true).mean() < 0.01
    assert stack.slopes[1].max() < 0.1


def test_one_unlucky_row_of_a_rare_label_does_not_reverse_the_ranking():
    scores = np.linspace(-1, 1, 100, dtype=np.float32)[None, :, None] * np.array([1, -1], np.float32)
    stack = Stack.fit(scores, np.eye(2)[[0] + [1] * 99], np.ones(100), True)
    assert (np.diff(stack.probabilities(scores)[:, 0]) > 0).all()
