"""The second edition of the fast splitter's rules, and that the first stays as it was."""

import random
import zlib

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aia.model.file import read_model
from aia.tasks.text.fast_splitter import FastSplitter
from tests.support import ROOT

PIECES = [
    *"aBI3 ..!?\n\"')|。éЖж好“”„»…—\u00a0\u202fकา",
    *("Mr", "etc", "am ", " Mai", "т.", "อาหารอร่อยมาก", "ครับ", "था", "  "),
]
LANGUAGES = [
    ["ห้องพักสะอาดและกว้างขวาง", "พนักงานยิ้มแย้มแจ่มใส", "อาหารเช้าดีครับ", "ชอบ"],
    [
        "คุณสมชาย ใจดี พักที่นี่ 3 คืน",
    ],
    ["เด็กชอบสระว่ายน้ำมาก ๆ เลยทีเดียวเชียว"],
    ["โรงแรมสร้างเมื่อ พ.ศ. 2560 ใกล้สถานีรถไฟฟ้า", "เดินทางสะดวกมาก"],
    ["कमरा साफ़ था |", "डॉ. शर्मा भी आए|", "बहुत अच्छा ||", "धन्यवाद।"],
    ["Wir kamen am 12. April an.", "Das Zimmer lag im 2. Stock.", "Es war die Nr. 7."],
    ["Er rief: „Nie wieder!“", "Sie sagte: »Doch.«", "„Warum?“ fragte er."],
    ["Vom 1. bis 14. März gab es z. B. Äpfel inkl. Saft.", "Das war 2019.", "Über 30.", "Schön."],
    ["Нас встретил В. П. Сидоров на ул. Мира.", "Это стоило 500 руб. за ночь.", "Так решил я.", "Всё."],
    ["Это было в 2019 г.", "Мы жили в г. Сочи, т. е. у моря.", "Были чай, кофе и т. д.", "Ну… ладно…", "Да."],
    ["«Почему?» — спросила она.", "«Не знаю.»", "А.С. Пушкин знал."],
    ["Il a dit : « C'est bon. »", "É. Zola aussi."],
    ["I am 30.", "She is 4.", "We gave it a 5.", "April was hot, and am 70.", "Fine."],
    ["“Mr. Li” was there.", "I can´t.", "They didn’t.", "It was 30°C.", "Hot."],
]


def split(*texts, **edition):
    return FastSplitter(**edition).split(pa.array(texts, pa.string())).to_pylist()


@pytest.mark.parametrize("space", [" ", "\u00a0"])
@pytest.mark.parametrize("sentences", LANGUAGES)
def test_splits_where_a_reader_would(sentences, space):
    expected = [sentence.replace(" ", space) for sentence in sentences]
    assert split(space.join(expected)) == [expected]


@pytest.mark.parametrize("space", ["\u00a0 ", " \u00a0", "\u00a0\u00a0", "\u202f", "\u2009", "\u3000"])
def test_any_space_does_for_a_plain_one(space):
    sentences = ["Cold soup.", f"Dr.{space}Oz left!", f"Well...{space}maybe.", "the end"]
    assert split(space.join(sentences)) == [sentences]


def test_wrapped_russian_is_one_sentence():
    assert split("Отзыв\nНомер был\nчистый.") == [["Отзыв", "Номер был\nчистый."]]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=6))
def test_nothing_is_lost_and_no_text_sways_another(texts):
    for text, sentences in zip(texts, split(*texts), strict=True):
        assert "".join("".join(sentences).split()) == "".join(text.split())
        assert [sentences] == split(text)


def jumble(pieces, count=3000):
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=12)) for _ in range(count)]


def test_both_forms_of_the_rules_agree_on_english():
    """A no-break space sends the stops beside it to `stop_rules`."""
    words = "so So I a B NET Mr etc didn't 45 am Mai so.So"
    pieces = [f"{word}{end} " for word in words.split() for end in ("", ".", "!", '."', "...", "?)")]
    texts = jumble(pieces, 500)
    unbroken = split(*(text.replace(" ", "\u00a0") for text in texts))
    assert [[sentence.replace("\u00a0", " ") for sentence in text] for text in unbroken] == split(*texts)


def test_the_first_edition_splits_as_the_release_did():
    assert zlib.crc32(repr(split(*jumble(PIECES), edition=1)).encode()) == 1583088544


def test_a_released_model_keeps_its_edition_and_a_new_one_has_the_latest(text_model_file):
    released = read_model(ROOT / "tests/fixtures/format-1/text.aia")
    assert (released.task.splitter.edition, read_model(text_model_file).task.splitter.edition) == (1, 2)
