"""Files in the forms that data sets are published in."""

import gzip
import json
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aia.core.errors import AiaError
from aia.data.columns.inference import find_label_column, find_text_column, holds_text
from aia.data.columns.warnings import not_prose_warning
from aia.data.sources import open_sources, reopen
from aia.data.stated import repeating_options
from tests.data.test_sources import fill, tarred, zipped

ARFF = """% Made up
@RELATION 'a ward'
@attribute 'blood sugar' REAL
@attribute\tseen date "yyyy-MM-dd"
@attribute visits integer [0,9]
@attribute state {well, 'very ill'}
@DATA
"""


def test_arff_dense_sparse_and_broken(read):
    rows = "5.5,2024-03-12,2,well\n% c\n?, ?, 1.5, 'very ill',{2}\n1,2\n{0 7}\n1,?,1,dead\n6,?,0,well\n"
    found = read(ARFF + rows)
    assert found.source.columns == ["blood sugar", "seen", "visits", "state"]
    assert [row for row in found.rows if row[3]] == [
        ("5.5", "2024-03-12", "2", "well"),
        (None, None, "1.5", "very ill"),
        ("7", "0", "0", "well"),
        ("6", None, "0", "well"),
    ]
    assert found.broken == {11: "invalid ARFF", 13: "a value that its @attribute does not list"}
    assert find_label_column(found.source) == "state"


@pytest.mark.parametrize(
    "row",
    ["5 ? 2 'very ill'", "5\t?\t2\t'very ill'", "5,?,2,'very ill',", "5,?,2,'very ill' % seen, twice"],
)
def test_arff_rows_as_weka_takes_them(read, row):
    keel = ARFF.replace("@DATA", "@inputs seen, visits\n@outputs state\n@DATA")
    assert read(f"{keel}{row}\n").rows == [("5", None, "2", "very ill")]


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("@relation r\n@attribute score real\n@attribute x real\n@attribute ok {a,b}\n@data\n", "ok"),
        ("", "2"),
    ],
)
def test_a_measurement_is_no_rival_of_a_last_column_of_classes(read, header, label):
    rows = "".join(f"{n % 20}.5,{n % 15}.25,{'ab'[n % 2]}\n" for n in range(60))
    assert find_label_column(read(header + rows).source) == label


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("@attribute a relational\n@data\n", r"line 2: .*\.ts file"),
        ("@attribute a colour\n@data\n", "line 2: "),
        ("@attribute a real\n@attribute a real\n@data\n", "two attributes of one name"),
        ("@attribute a real\n", "no @data"),
    ],
)
def test_an_arff_header_that_cannot_be_read(read, header, message):
    with pytest.raises(AiaError, match=message):
        read("@relation r\n" + header)


def test_a_sensors_y_is_not_the_label(read):
    rows = "".join(f"{n % 20}.5,{n % 15}.25,{'ab'[n % 2]}\n" for n in range(60))
    assert find_label_column(read("x,y,activity\n" + rows).source) == "activity"


def test_libsvm_has_zeros_for_what_is_absent(read, save, read_all):
    content = "+1 1:0.5 3:2 # note\n-1\n\n-1 qid:4 2:1e1 3:1\n1 3:1 1:1\n1,2 1:1 2:1\n"
    found = read(content)
    assert (found.source.format, found.source.columns) == ("libsvm", ["label", "1", "2", "3"])
    assert found.rows[:3] == [(1, 0.5, 0, 2), (-1, 0, 0, 0), (-1, 0, 10, 1)]
    assert found.broken == {5: "invalid LIBSVM", 6: "several labels"}
    assert read("1:4 2:5\n", columns=["2", "9"]).rows == [(5, 0)]


def test_libsvm_finds_an_index_that_comes_late_and_refuses_too_many(read):
    assert read("1 0:1 1:2\n" * 20_000 + "0 4:1\n", columns=["4"]).source.columns[1:] == list("01234")
    with pytest.raises(AiaError, match="above the limit of 100,000"):
        read("1 1:1 16000000:1\n")


def test_vw_features_become_columns(read):
    found = read(
        "1 'a|lab:2 iron:0.5 fasting |who sex=f |note Felt dizzy\n-1 3 |lab salt:1 salt:2 |who sex=m\n"
        "1:0 2:1 |lab a:1\n",
        "a.vw",
    )
    assert found.source.columns == ["label", "lab.iron", "lab.fasting", "lab.salt", "who.sex", "note"]
    assert found.rows[:2] == [
        ("1", 1, 2, 0, "f", "Felt dizzy"),
        ("-1", 0, 0, 3, "m", None),
    ]
    assert (found.broken, "weights" in found.source.notes[0]) == ({3: "several labels"}, True)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("1 |lab a:1 b:2\n0 |lab a:3\n", "vw"),
        ("1 | a:1 b:2\n0 | a:3\n", "vw"),
        ("1 | 1:0.5 2:2\n0 | 1:3 5:1\n", "vw"),
        ("1 1:0.5 2:nan\n0 1:3 2:nan\n", "libsvm"),
        ("A11 6 A34 A43 good\nA12 48 A32 A40 bad\nA14 12 A34 A46 good\n", "csv"),
        ("5|Great book at 10:30\n1|Dull book\n", "csv"),
        ("5 | Great book\n1 | Dull book\n", "csv"),
        ("5 10:30\n1 11:45\n", "text"),
        ("A11  6  1169 good\nA12 48  5951 bad\nA14 12  2096 good\n", "csv"),
        ("Order 12 came 3 days late.\nOrder 13 came 4 days late.\nOrder 14 came 2 days early.\n", "text"),
    ],
)
def test_formats_that_look_alike(read, content, kind):
    assert read(content, plain_text=True).source.format == kind


def test_blanks_between_words_and_numbers(read):
    found = read(
        '18.0   8   ?     1\t"ford torino"\n15.0   6   95.0  2\t"vw"\n9.5   4   46.0  2\t"saab 99"\n'
    )
    assert found.rows[0] == ("18.0", "8", "?", "1", "ford torino")


@pytest.mark.parametrize(
    ("writer", "kind"), [("dta", "stata"), ("sav", "spss"), ("por", "spss"), ("xport", "sas")]
)
def test_stata_spss_and_sas(tmp_path, read_all, monkeypatch, writer, kind):
    pyreadstat = pytest.importorskip("pyreadstat")
    monkeypatch.setattr("aia.data.limits.BATCH_ROWS", 1)
    frame = pd.DataFrame({"AGE": [50.5, None] * 8, "TOWN": ["Bath", "York"] * 8, "ILL": [0, 1] * 8})
    names = {"variable_value_labels": {"ILL": {0: "no", 1: "yes"}}} if writer in ("dta", "sav") else {}
    getattr(pyreadstat, f"write_{writer}")(frame, str(tmp_path / "ward"), **names)
    [found] = read_all(tmp_path / "ward")
    no, yes = ("no", "yes") if names else (0, 1)
    assert (found.source.format, found.rows) == (kind, [(50.5, "Bath", no), (None, "York", yes)] * 8)
    assert read_all(tmp_path / "ward", ["ILL"], class_numbers=True)[0].rows[:2] == [(0,), (1,)]


def test_a_measurement_with_a_few_named_values_stays_numbers(tmp_path, read_all):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pd.DataFrame({"pay": [-9, 20.5, -8], "ill": [0, 1, None]})
    names = {"pay": {-9: "Refused", -8: "Not asked"}, "ill": {0: "no", 1: "yes"}}
    pyreadstat.write_sav(frame, str(tmp_path / "a.zsav"), compress=True, variable_value_labels=names)
    [found] = read_all(tmp_path / "a.zsav")
    assert found.rows == [(-9, "no"), (20.5, "yes"), (-8, None)]
    assert '"Refused" for -9,' in found.source.notes[0] and "--missing" in found.source.notes[0]


def test_stata_without_the_extra_names_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(AiaError, match=r"pip install .*\[stats\]"):
        read(b"<stata_dta><header>")


NESTED = [
    {"type": "review", "at": {"rating": 5, "body": "The lid fits well and pours cleanly.", "by": {"id": 1}}},
    {"type": "review", "at": {"rating": 1, "body": "It leaked on the very first day.", "by": None}},
    {"type": "review", "at": {"rating": 2, "body": "The switch sticks nearly every time."}},
]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, NESTED)),
        "\n".join(map(repr, NESTED)),
        json.dumps({"data": NESTED}),
        json.dumps({"feed": {"tags": [1], "entry": NESTED}}, indent=1),
    ],
    ids=["lines", "literals", "wrapped", "wrapped twice"],
)
def test_nested_json_has_dotted_names(read, content):
    found = read(content)
    assert found.source.columns == ["type", "at.rating", "at.body", "at.by.id"]
    assert [row[1::2] for row in found.rows] == [("5", "1"), ("1", None), ("2", None)]
    assert (find_text_column(found.source), find_label_column(found.source)) == ("at.body", "at.rating")
    assert read(content, columns=["at.by", "at.by.id"]).rows[0] == ('{"id": 1}', "1")


def test_a_struct_has_dotted_names_and_can_be_read_whole(read_all):
    table = pa.Table.from_pylist(NESTED)
    assert read_all(table)[0].rows[1] == ("review", 1, "It leaked on the very first day.", None)
    assert read_all(table, ["at"])[0].rows[0] == (NESTED[0]["at"],)


def test_a_records_own_fields_come_before_nested_ones(read):
    source = read(
        json.dumps({"text": "Fine", "stars": 4, "review": {"text": "x", "score": 1}}) + "\n" + "{}"
    ).source
    assert (find_text_column(source), find_label_column(source)) == ("text", "stars")


def hugging_face(labels, texts=None):
    features = {"label": {"names": ["bad", "good"], "_type": "ClassLabel"}}
    table = pa.table({"text": texts or ["Some words"] * len(labels), "label": labels})
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def test_hugging_face_classes_have_their_names(tmp_path, read_all):
    pq.write_table(hugging_face([1, 0, -1]), tmp_path / "train.parquet")
    assert read_all(tmp_path, ["label"])[0].rows == [("good",), ("bad",), (None,)]
    assert read_all(tmp_path, ["label"], class_numbers=True)[0].rows == [(1,), (0,), (-1,)]


FEATURES = {"features": {"text": {"dtype": "string"}, "label": {"names": ["no", "yes"]}}}
CARD = """---
dataset_info:
- config_name: films
  features: [{name: text, dtype: string}, {name: label, dtype: {class_label: {names: [dull, fun]}}}]
- config_name: shops
  features:
  - name: text
    dtype: string
  - name: label
    dtype:
      class_label:
        names:
          '0': no
          '1': yes
---
# Made up: [not YAML
"""


@pytest.mark.parametrize(
    ("name", "about", "labels"),
    [
        ("README.md", CARD, ["yes", "no", None]),
        ("shops/dataset_info.json", json.dumps(FEATURES), ["yes", "no", None]),
        ("dataset_infos.json", json.dumps({"default": FEATURES}), ["yes", "no", None]),
        ("README.md", CARD.replace("shops", "hotels"), ["1", "0", "-1"]),
        ("README.md", CARD.replace("name: text", "name: review"), ["1", "0", "-1"]),
        ("README.md", CARD.replace("features: [", "features: [["), ["1", "0", "-1"]),
        ("dataset_info.json", json.dumps(FEATURES).replace('"no", "yes"', '"1", "2"'), ["1", "0", "-1"]),
    ],
    ids=["card", "info", "infos", "which of two", "other columns", "broken", "numbers as names"],
)
def test_hugging_face_names_beside_the_files(tmp_path, read_all, name, about, labels):
    fill(tmp_path, {"shops/train.csv": b"text,label\nFine,1\nPoor,0\nNew,-1\n", name: about.encode()})
    for data in (tmp_path, tmp_path / "shops/train.csv"):
        assert [label for _, label in read_all(data)[0].rows] == labels


def test_the_keys_of_partitions_are_columns(tmp_path, read_all):
    table = pa.table({"x": [1, 2, 3], "site": ["a/b", "c", None], "label": ["ill", "well", "well"]})
    pq.write_to_dataset(table, root := tmp_path / "run=7", partition_cols=["site", "label"])
    for data in (root, f"{root}/*/*/*.parquet"):
        found = read_all(data)
        assert sorted(row for file in found for row in file.rows) == [
            (1, "a/b", "ill"),
            (2, "c", "well"),
            (3, None, "well"),
        ]
    source = found[-1].source
    with reopen(source.name, source.constants, {}) as [again]:
        assert again.sample() == source.sample()


@pytest.mark.parametrize("names", [("neg.txt", "pos.txt"), ("films.neg", "films.pos")])
def test_a_file_per_class(tmp_path, read_all, names):
    fill(tmp_path, dict(zip(names, (b"It was dull.\n" * 12, b"We loved it.\n" * 11), strict=True)))
    rows = [row for file in read_all(tmp_path, label=None) for row in file.rows]
    assert rows == [("It was dull.", "neg")] * 12 + [("We loved it.", "pos")] * 11


def test_to_predict_a_file_stays_one_text_unless_stated(tmp_path, read_all):
    fill(tmp_path, {"a.txt": b"A line.\n" * 12, "b.txt": b"A line.\n" * 12})
    assert len(read_all(tmp_path)[0].rows) == 2
    assert [len(file.rows) for file in read_all(tmp_path, format="text", plain_text=True)] == [12, 12]


KINDS = {
    "set/shops.json": b'{"shop": "a", "stars": 3.5}\n',
    "set/reviews.json": b'{"text": "Good soup.", "stars": 5}\n',
    "set/tips.json": b'{"text": "Try it.", "likes": 0}\n',
}


def test_an_archive_of_several_kinds_gives_its_corpus_or_the_member_asked_for(read):
    archive = gzip.compress(tarred(KINDS))
    found = read(archive, label=None)
    assert found.rows == [("Good soup.", "5")]
    assert "set/shops.json, set/tips.json. To choose the files, give --member" in found.source.notes[0]
    assert repeating_options([found.source], {})["member"] == ["set/reviews.json"]
    assert read(archive, member="tips.*").rows == [("Try it.", "0")]
    assert read(zipped({"all.tar.gz": archive}), member="set/tips.json").rows == [("Try it.", "0")]
    with pytest.raises(AiaError, match=r"matches no file.*set/reviews\.json"):
        read(archive, member="*.csv")


def test_a_fault_in_one_kind_of_file_lists_the_members(save):
    path = save(zipped({"a.csv": b"x,label\n1,2\n", "b.csv": b"name,town\nAnn,York\n"}))
    with (
        pytest.raises(AiaError, match=r'no column "x".* holds a\.csv, b\.csv.*member=.a\.csv.'),
        open_sources(path) as sources,
    ):
        next(sources[1].read(["x"]))


@pytest.mark.parametrize(
    ("cells", "is_text"),
    [
        (
            [
                f"{room}{how}"
                for room in ("朝の部屋は", "別館の風呂も", "受付は", "食堂が")
                for how in ("快適でした。", "汚れていた。", "少し狭い。")
            ],
            True,
        ),
        (
            [
                f"{room}{how}"
                for room in ("房间", "早餐", "服务员", "酒店位置")
                for how in ("真的很好", "太差了", "不怎么样")
            ],
            True,
        ),
        (
            [
                f"東京都{ward}区{town}町"
                for ward in ("千代田", "中央", "港", "新宿")
                for town in ("本", "栄", "新")
            ],
            False,
        ),
    ],
    ids=["Japanese", "Chinese", "addresses"],
)
def test_short_sentences_without_spaces_are_text(read, cells, is_text):
    source = read("".join(f"r{n}\t{n % 2}\t{cell}\ttrain\n" for n, cell in enumerate(cells * 3))).source
    assert holds_text(source) == is_text
    assert not is_text or find_text_column(source) == "2"


@pytest.mark.parametrize(
    ("cell", "warned"),
    [
        ("sugar:6.5 age:35 weight:89.4", True),
        ("0.5 0.25 12 7 well", True),
        ('<row id="1"><a>5</a><b>7.5</b><c>ill</c></row>', True),
        ('{"a": 1, "b": [2, 3]}', True),
        ("<p>Great stay!<br />Room 12 cost $80, and I'd return.</p>", False),
        ("@ann loved it :) http://t.co/a1 #film so very much", False),
        ("部屋は2階で、快適でした。", False),
        ("Очень хорошо: 5 из 5.", False),
    ],
)
def test_what_is_no_prose_is_not_taken_for_it_in_silence(cell, warned):
    assert (not_prose_warning(pa.array([cell] * 3), "text", "a.csv") is not None) == warned
