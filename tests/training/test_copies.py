"""Copies stay in one split, however many there are, and values that recur by chance are in all of them."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.data.notices import SkipLog
from aia.data.sources import open_sources
from aia.options.training import train_options
from aia.runtime.cache import KeyRange
from aia.runtime.executor import Executor
from aia.tasks import dense
from aia.tasks.reader import Reader
from aia.training import copies, corpus
from aia.training.training_set import read_training_set
from tests.support import fitted_of


def sentence(number):
    return f"Très bien, we stayed in room {number}. It had a view."


def texts(numbers, **columns):
    cells = [sentence(number) if isinstance(number, int) else number for number in numbers]
    return pa.table({"text": cells, "rating": np.arange(len(cells)) % 2, **columns})


@pytest.fixture
def folds(tmp_path):
    def of(rows, **options):
        found = read_training_set(rows, train_options(**options), Executor(), tmp_path).corpus
        assert sum(found.label_counts.values()) == found.cache.rows
        return five_folds(found)

    return of


def five_folds(found):
    return [fold.read() for fold in KeyRange.whole(found.cache).pieces(*[0.2] * 4)]


def contents(fold):
    if "values" in fold.column_names:
        return list(map(bytes, dense.unpack(fold["values"])))
    return ["".join("".join(own).lower().split()) for own in fold["sentences"].to_pylist()]


def in_several(folds):
    counts = Counter(content for fold in folds for content in set(contents(fold)))
    return {content for content, count in counts.items() if count > 1}


@pytest.mark.parametrize("copies", [2, 20, 150])
def test_any_number_of_copies_stay_together(folds, copies):
    assert not in_several(folds(texts([*range(10)] * copies + [*range(10, 200)])))


def test_copies_may_differ_in_case_and_blanks(folds):
    spellings = (
        str,
        str.upper,
        str.lower,
        lambda text: text.replace(" ", " \t"),
        lambda text: text.replace(" ", "\xa0"),
    )
    plain = [sentence(number).replace("è", "èe"[number % 2]) for number in range(50)]
    assert not in_several(folds(texts([spell(text) for spell in spellings for text in plain])))


def test_copies_are_found_across_shards_and_in_shares_of_the_hashes(text_model, tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "_HASHES_AT_ONCE", 100)
    task, shards = fitted_of(text_model).task, []
    for shard, spell in enumerate([str, str.upper, str.lower]):
        with open_sources(
            texts([spell(sentence(number)) for number in range(90)] + ["Great!"] * 5)
        ) as sources:
            chunks = Reader(task, SkipLog(), {}, label="rating").chunks(sources)
            shards.append(corpus.ingest(task, 0, tmp_path, shard, chunks))
    assert in_several(five_folds(corpus.Corpus.joined(shards).with_copies_together(task, 0))) == {"great!"}


def test_a_common_phrase_is_spread_evenly(folds):
    found = folds(texts(["Great!"] * 3000 + ["Very good"] * 500 + [*range(2000)]))
    assert [len(fold) for fold in found] == pytest.approx([1100] * 5, abs=2)
    assert [contents(fold).count("great!") for fold in found] == pytest.approx([600] * 5, abs=60)


def test_a_crowd_of_copies_stays_out_of_the_first_splits(folds):
    found = folds(texts([0, 1, 2] * 120 + [*range(3, 1700)]))
    assert not in_several(found)
    assert all(len(set(contents(fold))) == len(fold) for fold in found[:4])


def shops_in_several(folds):
    counts = Counter(
        shop for fold in folds for shop in {text.partition("shop")[2] for text in contents(fold)} - {""}
    )
    return [shop for shop, count in counts.items() if count > 1]


def test_copies_join_their_groups(folds):
    own = [f"Review {row} is of shop {row % 100}" for row in range(300)]
    found = folds(texts(own + [*range(20)] * 2 + ["Great!"] * 100, shop=np.arange(440) % 100), group="shop")
    assert sum(map(len, found)) == 440
    assert in_several(found) == {"great!"} and not shops_in_several(found)


def test_copies_that_would_join_all_groups_are_kept_in_one(folds, caplog):
    own = [f"Review {row} is of shop {row % 20}" for row in range(200)]
    found = folds(texts(own + [*range(41)] * 20, shop=np.arange(1020) % 20), group="shop")
    assert sum(map(len, found)) == 241 and "779 rows are left out" in caplog.text
    assert not in_several(found) and not shops_in_several(found)


def table(values):
    return pa.table({**{f"c{at}": column for at, column in enumerate(values.T)}, "label": values[:, 0] > 0})


def test_copies_of_measurements_stay_together_and_a_row_of_zeros_is_spread(folds):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4)) * (rng.random((60, 4)) < 0.8)
    values = values[np.count_nonzero(values, axis=1) > 2].repeat(20, axis=0)
    sparse = np.where(rng.random((200, 4)) < 0.3, rng.normal(size=(200, 4)), 0)
    assert in_several(folds(table(np.vstack([values, sparse])))) == {bytes(16)}


def test_in_a_long_table_of_flags_every_fold_has_every_row(folds):
    flags = np.random.default_rng(0).integers(0, 2, (5, 100_000))
    rows = pa.table(dict(zip(["a", "b", "c", "d", "label"], flags, strict=True)))
    assert [len(set(contents(fold))) for fold in folds(rows)] == [16] * 5


def test_a_table_of_a_few_flags_is_learned():
    flags = np.random.default_rng(0).integers(2, size=(400, 3))
    rows = table(flags).set_column(3, "label", [flags[:, 0] ^ flags[:, 1]])
    model = aia.train(rows, lam=0.1, order="sequential", predictor="trees", jobs=1)
    assert fitted_of(model).frontier.full_loss == 0


def test_a_scraped_corpus_with_random_labels_teaches_nothing(caplog):
    rng = np.random.default_rng(0)
    words = rng.choice(list("abcdefghiklmnop"), (100, 6, 6))
    cells = [" ".join(map("".join, own)) + "." for own in words]
    model = aia.train(texts(cells * 12), lam=0.1, jobs=1)
    assert (
        fitted_of(model).frontier.full_loss > 0.35 and "not clearly better than buying nothing" in caplog.text
    )
