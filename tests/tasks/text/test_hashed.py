import numpy as np
import pyarrow as pa
import pytest

from aia.tasks.text import hashed
from aia.tasks.text.task import Sentences


@pytest.mark.parametrize("rows, parts", [([1, 0, 1, 0], [2, 1, 2, 0]), ([], [])])
def test_sentences_that_are_hashed_once_have_the_same_content(monkeypatch, rows, parts):
    monkeypatch.setattr(hashed, "_HASHED_AT_ONCE", 2)
    sentences = pa.array(["Loved it!", "...", "Très bien.", "Dull.", "Never again, ever."])
    texts = Sentences(sentences, np.ones(5, int), np.array([0, 2, 5]))
    asked = np.array(rows, int), np.array(parts, int)
    kept, fresh = hashed.HashedSentences.of(texts).content(*asked), texts.content(*asked)
    assert kept.ids.tolist() == fresh.ids.tolist()
    assert kept.offsets.tolist() == fresh.offsets.tolist()
    assert kept.texts.equals(fresh.texts)
