"""Lists, Series and arrays as data, and data frames as output."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import aia
from tests.fixtures.answers import FIXTURES
from tests.support import patients, reviews

pytestmark = pytest.mark.filterwarnings("error")
TEXTS = reviews(4)["text"].to_pylist()
COLUMNS = ["age", "ward", "screen", "confirm", "panel_a", "panel_b"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reviews").mkdir()
    for name in ("reviews/a.csv", "new.csv", "Loved it."):
        pyarrow.csv.write_csv(reviews(3), name)
    return tmp_path


@pytest.mark.parametrize(
    "hold",
    [
        list,
        tuple,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pa.table({"text": texts}).to_reader(),
        lambda texts: np.array(texts)[:, None],
        lambda texts: [{"text": text} for text in texts],
    ],
)
def test_texts_in_any_holder(text_model, hold):
    assert text_model.predict(hold(TEXTS)) == text_model.predict(pa.table({"text": TEXTS}))


@pytest.mark.parametrize(
    "text",
    ["Why?", "*****", "**", ".", "-", "", "10/10", "n/a", "a\0b", "\ud800", "See new.csv", "a/" * 50_000],
)
def test_odd_texts_are_texts(text_model, folder, text):
    for texts in ([text, "Superb.", "Awful."], [None, "Superb.", text, "Awful."]):
        assert text_model.predict(texts)["source"].to_pylist() == ["<table>"] * len(texts)


@pytest.mark.parametrize(
    "text", ["Superb.", "Why?", "Is the bed good? *Very*!", "很好。", "Superb bed. " * 900]
)
def test_one_text_in_a_list(text_model, folder, text):
    assert text_model.predict([text])["label"].to_pylist() == [text_model.predict_one(text).label]


@pytest.mark.parametrize("paths", [["new.csv", "reviews"], ["Loved it."], ["n?w.*"], ["**/a.csv"]])
def test_strings_that_name_files_are_paths(text_model, folder, paths):
    assert len(text_model.predict(paths)) == 3 * len(paths)
    assert len(text_model.predict(pd.Series(paths))) == len(paths)


@pytest.mark.parametrize(
    "paths",
    [
        ["nwe.csv"],
        ["my new.csv"],
        ["new.cvs"],
        ["revews"],
        ["zebras"],
        ["reviews/b"],
        ["shard-*"],
        ["/no such/folder"],
        ["https://example.org/rows"],
        ["new.csv", "old"],
        ["new.csv", None],
        [Path("new.csv"), "Superb."],
        ["Superb.", "new.csv", "Awful."],
    ],
)
def test_a_mistyped_path_is_not_answered(text_model, folder, paths):
    with pytest.raises(aia.AiaError, match="pass them in a Series"):
        text_model.predict(paths)


@pytest.mark.parametrize("name", ["new.csv", "gone/nwe.jsonl.gz", Path("reviews")])
def test_the_name_of_a_file_is_not_an_item(text_model, folder, name):
    for use in (text_model.predict_one, text_model.explain):
        with pytest.raises(aia.AiaError, match="looks like the name of a file"):
            use(name)


def test_bare_words_are_texts_with_a_warning(text_model, folder):
    with pytest.warns(match='"superb" is read as a text') as caught:
        assert text_model.predict(["superb", "awful"])["label"].to_pylist() == [5, 1]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("text", ["Superb.", "Why?", "a\0/*", "Superb bed. " * 900])
def test_a_lone_string_is_a_path(text_model, folder, text):
    with pytest.raises(aia.AiaError, match="Pass texts in a list, or pass one text to predict_one") as raised:
        text_model.predict(text)
    assert len(str(raised.value)) < 300


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["Superb.", 5], "Item 1 is of type int, and should be a text"),
        ([{"text": "Superb."}, "Awful."], "Item 1 is of type str, and should be a dict"),
        ({"text": "Superb."}, "A dict is one row"),
        ({"Superb."}, "Cannot read a set"),
        (io.StringIO("text\nSuperb.\n"), "Cannot read a StringIO"),
        (None, "Cannot read a NoneType"),
    ],
)
def test_what_cannot_be_read_is_refused(text_model, data, message):
    with pytest.raises(aia.AiaError, match=message):
        text_model.predict(data)


def test_no_items_give_no_rows(text_model, table_model):
    series = aia.load(FIXTURES / "format-1" / "series.aia")
    for model in (text_model, table_model, series):
        answers = model.predict([], output="pandas")
        assert answers.empty and "label" in answers
    with pytest.raises(aia.AiaError, match="No data"):
        aia.train([])


def test_a_tables_rows_as_dicts_and_as_an_array(table_model):
    rows = patients(20)
    expected, frame = table_model.predict(rows), rows.to_pandas()
    assert table_model.predict(rows.to_pylist()) == expected
    assert table_model.predict(frame.to_records(index=False)) == expected
    with pytest.warns(match=f"read as: {', '.join(COLUMNS)}"):
        assert table_model.predict(frame[COLUMNS].to_numpy()) == expected
        assert table_model.evaluate(frame.to_numpy()).chosen == table_model.evaluate(rows.to_pylist()).chosen
    with pytest.raises(aia.AiaError, match="7 cells, and the model reads 6"):
        table_model.predict(frame.to_numpy())


def test_one_row_of_a_frame_is_an_item(table_model):
    rows = patients(3)
    frame, expected = rows.to_pandas(), table_model.predict_one(rows.to_pylist()[1])
    for row in (frame.iloc[1], frame.iloc[[1]], pl.from_arrow(rows)[1], rows.slice(1, 1)):
        assert table_model.predict_one(row) == expected
    with pytest.raises(aia.AiaError, match=r"3 rows, not one.*row="):
        table_model.explain(frame)
    with pytest.raises(aia.AiaError, match=r"one row or one column.*predict_one"):
        table_model.predict(frame.iloc[1])


@pytest.mark.parametrize("name", ["my old hotel texts", "Texts from March (2)", "gone/Ann's new texts/"])
def test_what_may_be_a_mistyped_folder_is_never_a_text_in_silence(text_model, folder, name):
    with pytest.warns(match="is read as a text"):
        text_model.predict([name])


def test_open_cases_as_dicts(table_model):
    cases = [
        {},
        {"age": 50},
        {"age": 50, "screen": aia.UNAVAILABLE},
        {"age": 50, "screen": 0.1, "confirm": 0},
    ]
    rows = table_model.next(cases, spend="100%", output="polars")
    assert rows["want"][0] == "age" and rows["want"][2] != "screen"
    assert rows["cost"].to_list() == [0, 0, 0, 23]


def test_series_as_an_array_and_as_lists():
    model, series = (
        aia.load(FIXTURES / "format-1" / "series.aia"),
        np.random.default_rng(0).normal(size=(3, 12)),
    )
    expected = [model.predict_one(one).probabilities for one in series]
    assert model.predict(series)["probabilities"].to_pylist() == expected
    assert model.predict([*series.tolist(), [0.5, 1]])["probabilities"].to_pylist()[:3] == expected
    assert model.evaluate(np.column_stack([series.astype(object), [model.labels[0]] * 3])).rows == 3


def test_an_array_trains_with_its_label_where_it_is_said_to_be():
    X = np.random.default_rng(0).normal(size=(60, 2))
    rows = np.column_stack([X[:, 1] > 0, X])
    model = aia.train(rows, label=0, predictor="naive-bayes", order="sequential", lam=0.1, jobs=1)
    assert (model.predict(X, spend="100%")["label"].to_numpy() == rows[:, 0]).mean() > 0.9
    assert model.evaluate(rows, label=0).full["accuracy"] > 0.9
    for texts in (TEXTS, pd.Series(TEXTS)):
        with pytest.raises(aia.AiaError, match="each hold the label too"):
            aia.train(texts)


def test_a_pandas_index_is_kept_with_skipped_rows(text_model):
    texts = pd.Series(["Superb.", None, "", "Awful."], pd.MultiIndex.from_tuples([("b", 1), ("a", 1)] * 2))
    for data in (texts, texts.to_frame("text")):
        answers = text_model.predict(data, output="pandas")
        assert answers.index.equals(texts.index)
        assert answers["label"].tolist() == [5, pd.NA, pd.NA, 1]
    assert text_model.predict(texts, output="polars")["label"].to_list() == [5, None, None, 1]


def test_labelling_takes_texts_and_gives_a_frame():
    asked = []

    def labeller(texts):
        asked.extend(texts)
        return ["bug"] * len(texts)

    texts = pd.Series(TEXTS, list("wxyz"))
    with pytest.raises(aia.AiaError, match="Choose from: arrow, pandas, polars"):
        aia.label(texts, labels=["bug", "other"], labeller=labeller, output="out.csv")
    assert not asked
    rows = aia.label(texts, labels=["bug", "other"], labeller=labeller, output="pandas")
    assert rows["label"].to_dict() == dict.fromkeys("wxyz", "bug")
    assert rows.attrs["summary"]["bill"] == len(asked)
