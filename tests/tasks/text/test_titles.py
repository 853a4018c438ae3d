import logging

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aia
from tests.support import OPINIONS

BODY = "We came by train. We left on day {}."
COLUMNS = ["title", "body"]


def titled(count=90):
    """Reviews whose titles alone give the rating away."""
    ratings = [list(OPINIONS)[row % 3] for row in range(count)]
    titles = [f"Simply {OPINIONS[rating][row % 4]}" for row, rating in enumerate(ratings)]
    return pa.table({"body": list(map(BODY.format, range(count))), "title": titles, "rating": ratings})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("titled") / "model.aia"
    aia.train(titled(), text=COLUMNS, jobs=1).save(path)
    return aia.load(path)


def test_the_model_remembers_its_columns_and_reads_the_title_first(model):
    answers = model.predict(titled(3), budget=1, with_text=True).to_pylist()
    assert [own["label"] for own in answers] == [1, 3, 5]
    assert answers[0]["text_read"] == "Simply awful" and answers[0]["total_parts"] == 3
    assert model.evaluate(titled(12)).full["accuracy"] == 1


def test_every_form_of_an_item_is_read_alike(model):
    title, body = "Simply superb", BODY.format(1)
    row, expected = {"body": body, "title": title}, model.predict_one(f"{title}\n\n{body}")
    assert expected.label == 5 and expected.total_parts == 3
    assert model.predict_one(row) == model.predict_one(pd.Series(row)) == expected
    assert model.explain(row).steps[0].content == title
    for data in ([row], [(title, body)], [f"{title}\n\n{body}"]):
        assert model.predict(data)["confidence"].to_pylist() == [pytest.approx(expected.confidence)]


def test_a_row_is_skipped_only_if_every_column_is_empty(model):
    rows = pa.table(
        {"title": [None, "Superb", " ", "A. Good one. Yes"], "body": ["One. Two.", None, None, "Fine."]}
    )
    answers = model.predict(rows, spend="100%", with_text=True).to_pylist()
    assert [own["text_read"] for own in answers] == ["One. Two.", "Superb", None, "A. Good one. Yes Fine."]


def test_a_missing_column_is_an_error_unless_others_are_named(model):
    rows = titled(3).drop_columns("title")
    with pytest.raises(aia.AiaError, match='has no column "title", and the model reads title, body'):
        model.predict(rows)
    with pytest.raises(aia.AiaError, match="a dict with a string or None for each"):
        model.predict_one({"body": "Fine."})
    assert model.predict(rows, text="body")["total_parts"].to_pylist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("text", "said"), [(["title", 1], '"title" twice'), (["rating", "body"], "cannot be both")]
)
def test_a_column_has_one_role(text, said):
    with pytest.raises(aia.AiaError, match=said):
        aia.train(titled(), text=text, label="rating")


def test_inspect_repeats_both_columns(tmp_path):
    pq.write_table(titled(), tmp_path / "reviews.parquet")
    found = aia.inspect(tmp_path / "reviews.parquet", text=COLUMNS)
    assert "--text title --text body" in " ".join(found["options"])
    assert found["example"][0] == "Simply awful"


@pytest.mark.parametrize(
    ("stars", "warns"), [({1: "One Star", 5: "Five Stars"}, True), ({1: "Five Stars"}, False)]
)
def test_titles_that_repeat_the_label_get_a_warning(caplog, stars, warns):
    rows = [own | {"title": stars.get(own["rating"], own["title"])} for own in titled().to_pylist()]
    with caplog.at_level(logging.WARNING, "aia"):
        aia.inspect(rows, text=COLUMNS)
    assert ('In 67% of the first 90 rows, "title" only repeats the label' in caplog.text) == warns
    assert bool(caplog.text) == warns
