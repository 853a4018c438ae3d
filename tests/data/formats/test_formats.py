import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aia.core.errors import AiaError, UsageError
from aia.core.wording import option
from aia.data.columns.inference import (
    find_label_column,
    find_text_column,
    holds_text,
    match_column,
    resolve_column,
)
from aia.data.sources import open_sources
from tests.support import REAL_DATA, needs_real_data

RECORDS = [{"text": "Très bon.", "rating": 5}, {"text": 'Not "good".\nNo.', "rating": 1}]
ROWS = [("Très bon.", "5"), ('Not "good".\nNo.', "1")]
TABLE = pa.Table.from_pylist(RECORDS)
SAMPLES = REAL_DATA / "formats"

JSON_FORMS = {
    "lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "blank lines": "\n" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "Python literals": "\n".join(map(repr, RECORDS)),
    "float ratings": "\n".join(json.dumps(r | {"rating": float(r["rating"])}) for r in RECORDS),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "wrapped": json.dumps({"count": 2, "reviews": RECORDS, "next": None}),
    "indented and wrapped": json.dumps({"reviews": RECORDS}, indent=1),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "lists by column": json.dumps(TABLE.to_pydict()),
    **{
        f"pandas {by}": pd.DataFrame(RECORDS).to_json(orient=by)
        for by in ("columns", "index", "split", "table")
    },
}


def test_text_in_a_file_that_is_named_as_a_binary_one_is_doubted(tmp_path):
    (path := tmp_path / "rows.parquet").write_text("Access denied\n")
    with (
        pytest.raises(AiaError, match=r"holds plain text, although its name ends in \.parquet"),
        open_sources(path, plain_text=True),
    ):
        pass
    with open_sources(path, {"format": "text"}, plain_text=True) as [source]:
        assert not source.notes
    path.write_text("text,rating\nFine.,5\nPoor.,1\n")
    with open_sources(path) as [source]:
        assert source.notes == [f"{path} is read as csv, although its name ends in .parquet."]


@pytest.mark.parametrize("content", JSON_FORMS.values(), ids=JSON_FORMS)
def test_json_in_any_form(read, content):
    found = read(content, columns=["text", "rating"])
    assert (found.source.columns[-2:], found.rows, found.broken) == (["text", "rating"], ROWS, {})


def test_one_record_with_a_list_of_objects_is_no_wrapper(read):
    assert read('{"images": [{"url": "a"}], "text": "Good"}\n').rows == [('[{"url": "a"}]', "Good")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"text": "cut', "invalid JSON"),
        ('{"text": "a"}{"text": "b"}', "invalid JSON"),
        ("{'text': __import__('os').getcwd()}", "invalid JSON"),
        ("null", "not a JSON object"),
        pytest.param('{"text": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply", id="deep"),
    ],
)
def test_a_broken_json_line_is_a_null_row(read, line, reason):
    found = read(f'{{"text": "a"}}\n\n{line}\n{{"text": "b"}}\n')
    assert (found.rows, found.lines, found.broken) == ([("a",), (None,), ("b",)], [1, 3, 4], {3: reason})


@pytest.mark.parametrize("half", ["\\ud83d", "\\ude00"])
def test_half_a_surrogate_pair_is_replaced(read, half):
    assert read(f'{{"text": "a{half} \\ud83d\\ude00"}}\n').rows == [("a\ufffd 😀",)]


def test_long_integers_keep_their_digits_among_floats(read):
    assert read('{"id": 1.5}\n{"id": 12345678901234567}\n').rows == [("1.5",), ("12345678901234567",)]


def test_a_type_and_a_key_may_first_appear_late(save, read_all):
    path = save('{"text": "Fine", "rating": 4}\n' * 30_000 + '{"text": 7, "rating": "5,0", "late": true}\n')
    with open_sources(path) as [source]:
        assert "late" not in source.columns
        assert resolve_column(source, "late", option("label")) == match_column(source, "late") == "late"
        assert match_column(source, "never") is None
    [found] = read_all(path, ["late", "rating", "text"])
    assert found.rows[-2:] == [(None, "4", "Fine"), ("true", "5,0", "7")]


def test_a_json_array_gives_lines_and_names_its_fault(read):
    text = json.dumps(RECORDS, indent=1)
    assert read(text).lines == [2, 6]
    with pytest.raises(AiaError, match=r"line 8: invalid JSON \(it ends too early"):
        read(text[:-6])
    with pytest.raises(AiaError, match="several lists"):
        read(json.dumps({"train": RECORDS, "test": RECORDS}))


def test_fasttext(read):
    found = read(
        "__label__5 Good,  cheap\n\n__label__1\t\xa0Bad\n"
        "No label\nLast __label__2\n__label__a __label__b Both\n__label__3\n"
    )
    assert found.rows == [
        ("5", "Good,  cheap"),
        ("1", "Bad"),
        ("", "No label"),
        ("2", "Last"),
        (None, None),
        ("3", ""),
    ]
    assert found.broken == {6: "several labels"}


def test_snap_blocks(read):
    found = read(
        "product/productId: A\nreview/profileName: Jo\nBloggs\nreview/score: 5.0\nreview/text: Good: very\n\n"
        "product/productId: B\nreview/text: No score\n"
        "product/productId: C\nreview/score: 1.0\nreview/text: Bad\n",
        columns=["review/score", "review/text"],
    )
    assert found.rows == [("5.0", "Good: very"), (None, "No score"), ("1.0", "Bad")]
    assert found.lines == [1, 7, 9]


@pytest.mark.parametrize(
    "lines",
    [
        ["Great, loved it", "Bad, hated it", "Fine, I suppose"],
        ["Great book", "", '"Dune" is long, slow, and good', "a;b"],
        ["One review, with a comma"],
        ["It cost 1,000 dollars"],
        ["Great", "Awful"],
        ["Nice,clean", "We left early.", "Noisy at night"],
        ["Good, rating", "We left early.", "Noisy, at night, too"],
        ["[Spoilers] He dies.", "{sigh} Too long."],
    ],
)
def test_plain_lines_are_not_mistaken_for_a_table(read, lines):
    found = read("\n".join(lines) + "\n", "new.txt", plain_text=True)
    assert (found.source.columns, found.rows) == (["text"], [(line,) for line in lines])


@pytest.mark.parametrize("name", ["new.csv", "new"])
def test_a_table_of_one_column_keeps_its_commas(read, name):
    found = read('Review\n"Good, cheap"\nBad, dear\n""\n', name, plain_text=True)
    assert (found.source.columns, found.rows) == (["Review"], [("Good, cheap",), ("Bad, dear",), ("",)])


def test_a_json_file_is_never_plain_lines(read):
    with pytest.raises(AiaError, match="no valid JSON"):
        read("// exported today\n" + json.dumps(RECORDS, indent=1), "new.json", plain_text=True)


def test_plain_lines_cannot_train(read):
    with pytest.raises(AiaError, match="plain text"):
        read("Great, loved it\nBad\n")


def parquet_bytes(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def test_parquet_keeps_types_and_the_order_asked_for(read):
    found = read(parquet_bytes(TABLE), columns=["rating", "text"])
    assert (found.source.format, found.rows[0], found.lines) == ("parquet", (5, "Très bon."), [1, 2])


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow(read, new):
    file = io.BytesIO()
    with new(file, TABLE.schema) as writer:
        writer.write_table(TABLE, max_chunksize=1)
    assert read(file.getvalue(), columns=["rating"]).rows == [(5,), (1,)]


def test_a_workbook_with_a_cover_a_title_and_a_margin(read):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet = book.create_sheet("Data")
    for row in (
        [],
        [None, "March"],
        [None, "text", "rating"],
        [None, ROWS[0][0], 5],
        [],
        [None, ROWS[1][0], 1.0],
    ):
        sheet.append(row)
    book.save(file := io.BytesIO())
    found = read(file.getvalue())
    assert (found.source.format, found.rows, found.lines) == ("xlsx", ROWS, [4, 6])
    assert 'sheet "Data"' in found.source.notes[0]


@pytest.mark.parametrize("data", [TABLE, TABLE.to_batches()[0], pd.DataFrame(RECORDS, index=[7, 3])])
def test_tables_in_memory(read_all, data):
    assert read_all(data)[0].rows == [tuple(record.values()) for record in RECORDS]


def test_a_data_frame_of_mixed_objects(read_all):
    [found] = read_all(pd.DataFrame({0: [5, "4", None, 2.0, float("nan"), "\ud83d"]}))
    assert found.rows == [("5",), ("4",), (None,), ("2",), (None,), ("\ufffd",)]


def test_other_objects_are_refused(read_all):
    with pytest.raises(UsageError, match="Cannot read a dict"):
        read_all({"text": ["a"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"[]", "no rows"),
        (b"<!DOCTYPE html><p>Sign in", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (bytes(range(256)), "binary file"),
        (parquet_bytes(TABLE)[:-20], "truncated or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_data_says_why(read, content, message):
    with pytest.raises(AiaError, match=message):
        read(content)


@needs_real_data
@pytest.mark.parametrize(
    ("name", "text", "label", "rows"),
    [
        ("amazon-fine-food.csv", "Text", "Score", 200),
        ("amazon-polarity.ft.txt", "text", "label", 200),
        ("amazon-us-gift-card.tsv", "review_body", "star_rating", 300),
        ("amazon2014-books.json", "reviewText", "overall", 200),
        ("amazon2018-magazines.json.gz", "reviewText", "overall", 2375),
        ("amazon2023-books.jsonl", "text", "rating", 200),
        ("snap-finefoods.txt", "review/text", "review/score", 100),
        ("tripadvisor-kaggle.csv", "Review", "Rating", 109),
        ("yelp-full-headerless.csv", "1", "0", 12),
        ("yelp_academic_dataset_review.json", "text", "stars", 200),
    ],
)
def test_published_layouts(read_all, name, text, label, rows):
    [found] = read_all(SAMPLES / name, [text, label])
    source = found.source
    assert holds_text(source)
    assert (find_text_column(source), find_label_column(source, [text])) == (text, label)
    assert (len(found.rows), found.broken) == (rows, {})
