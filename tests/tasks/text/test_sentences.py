import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aia.tasks.text.fast_splitter import FastSplitter
from aia.tasks.text.markup import strip_markup
from aia.tasks.text.ngrams import NgramCounts, ngrams, padded_rows
from aia.tasks.text.pricing import Pricing
from aia.tasks.text.punkt import PunktSplitter

AWKWARD = st.text(st.sampled_from(list("ab AZ.!?\n\r\"')1:|。！é”Ж好")), max_size=30)
TEXTS = st.lists(st.one_of(AWKWARD, st.text(max_size=30)), max_size=6)


def split(*texts):
    return FastSplitter().split(pa.array(texts, pa.string())).to_pylist()


def ids(*sentences):
    bags = ngrams(pa.array(sentences, pa.string()))
    return [run.tolist() for run in np.split(bags.ids, bags.offsets[1:-1])][: len(sentences)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["One.", "Two!", "Three?", "Four"],
        ["Mr. Li met Dr. Oz at St. Anne's.", "J. K. Rowling did not."],
        ["It costs $4.50 at example.com in the U.S. these days."],
        ["We took soap, towels, etc. from the room.", "So did I.", "They didn't.", "Fine."],
        ['"Why?" she asked.', 'He said "no."', "Well... maybe.", "Really?!"],
        ["all in lower case.", "it still splits."],
        ["1. Great view.", "2. Bad bed. :)"],
        ["I use ASP.NET daily."],
        ["Очень хорошо.", "Ещё приеду."],
        ["बहुत अच्छा।", "फिर आऊँगा।"],
        ["هل هو جيد؟", "نعم."],
        ["a|b at 10:30 :)"],
    ],
)
def test_splits_where_a_reader_would(sentences):
    assert split(" ".join(sentences)) == [sentences]


@pytest.mark.parametrize(
    "sentences",
    [
        ["It was the end.", "Next came more!", "I liked it (a lot).", "Über gut."],
        ["很好。", "「真的！」", "再来"],
    ],
)
def test_splits_without_a_space(sentences):
    assert split("".join(sentences)) == [sentences]


def test_a_line_break_ends_a_sentence_unless_the_text_is_wrapped():
    assert split("Title\nIt was long and\r\nwrapped\n\nthe end") == [
        ["Title", "It was long and\r\nwrapped", "the end"]
    ]


def test_markup_goes_and_lookalikes_stay():
    texts = ['Good<br /><BR>Tom &amp; Jerry&#39;s <a href="x.html">film</a>', "a<b and c>d <3 R&D; B&not"]
    assert FastSplitter().split(strip_markup(pa.array(texts))).to_pylist() == [
        ["Good", "Tom & Jerry's film"],
        ["a<b and c>d <3 R&D; B&not"],
    ]


@given(TEXTS)
def test_splitting_loses_nothing_but_spaces(texts):
    for text, sentences in zip(texts, split(*texts), strict=True):
        assert "".join("".join(sentences).split()) == "".join(text.split())
        assert all(sentences) or sentences == [""]


@given(TEXTS)
def test_a_text_splits_the_same_beside_any_others(texts):
    assert split(*texts) == [split(text)[0] for text in texts]


@given(TEXTS)
def test_a_sentence_has_the_same_ids_beside_any_others(sentences):
    assert ids(*sentences) == [ids(sentence)[0] for sentence in sentences]


@pytest.mark.parametrize("edition", [1, 2])
def test_a_short_text_splits_as_it_does_in_a_large_batch(edition):
    pieces = [*'.!?\n \r")1…。É', ". ", "Dr", "etc", "I", "word", "Next", " am 3", ":)", "很", "т. е"]
    rng, splitter = random.Random(0), FastSplitter(edition)
    texts = ["".join(rng.choices(pieces, k=rng.randrange(14))) for _ in range(600)]
    alone = [splitter.split(pa.array([text]))[0].as_py() for text in texts]
    assert alone == splitter.split(pa.array(texts)).to_pylist()


def test_ids_ignore_case_and_commas_but_not_order():
    assert ids("Not GOOD, don’t ÉTÉ") == ids("not good don't été")
    [one], [other] = ids("not good"), ids("good not")
    assert set(one[::2]) == set(other[::2])
    assert not set(one[1::2]) & set(other[1::2])


def test_long_words_and_unspaced_scripts_get_their_own_ids():
    [words] = ids("unbelievable unbelievably unbeliever")
    assert len(set(words[::2])) == 3
    assert len(ids("很好看")[0]) == 6


def test_prices():
    sentences = pa.array(["Été  was\tfine.", "!", "好"])
    assert [Pricing(unit)(sentences).tolist() for unit in ("parts", "chars", "words")] == [
        [1, 1, 1],
        [14, 1, 1],
        [3, 1, 1],
    ]


def test_punkt_learns_abbreviations_from_the_corpus(monkeypatch):
    monkeypatch.setattr("nltk.data.path", [])
    corpus = [
        f"We walked {n} km. from the old town to the hotel. It took {n} hours of the day." for n in range(60)
    ]
    punkt = PunktSplitter.fit(lambda: corpus)
    assert punkt.split(pa.array(["It is 3 km. from here to the bar. Go."])).to_pylist() == [
        ["It is 3 km. from here to the bar.", "Go."]
    ]


@pytest.mark.parametrize("classes", [2, 5])
def test_padded_weights_give_exactly_the_same_sums(classes):
    counts = NgramCounts(
        ngrams(pa.array([f"Room {number} was fine! " * (number % 4) for number in range(5000)]))
    )
    weights = np.random.default_rng(0).normal(size=(1024, classes)).astype(np.float32)
    assert np.array_equal(counts.times_padded(padded_rows(weights), classes), counts @ weights)
