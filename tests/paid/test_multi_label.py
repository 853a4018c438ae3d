"""`--multi-label`: the replies, each way of calling, the journal and the output."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aia
from aia.cli.main import run
from aia.paid.question import LabelSet
from tests.paid.batch_server import BatchInterface
from tests.paid.fakes import LABELS, Function, completion, label

TEXTS = ["bug+billing 1", "other 2", "+ 3", "other+bug 4"]
TAGS = [["bug", "billing"], ["other"], [], ["bug", "other"]]
BOTH = [
    '["a b", "c"]', '{"labels": ["C", "a b", "c"]}', '{"label": ["a b", "c"], "reason": "not d"}', "a b, c", "c; A_B.",
    "a b and c", "Labels: **a b**, and **c**", "- a b\n- c", "1. a b\n2. c", "['a b', 'c']", "[a b, c]", "a b、c",
    'Here are the labels:\n```json\n["a b", "c"]\n```', "<think>d? [] no.</think>a b, c", '{"tags": "a b, c"}',
    '{"a b": true, "c": true, "d": false}', "The text mentions a b and c.", "a b, c\n\nReason: c is plain.",
    "It might be d. Let me see.\nAnswer: a b, c", "Answer: d\nWait.\nFinal answer: a b, c",
]  # fmt: skip
EMPTY = [
    "[]",
    '{"labels": []}',
    "```json\n[ ]\n```",
    "None",
    "none of the above.",
    "No labels apply.",
    "Labels: none",
]
DOUBTFUL = [
    "", ".", "{}", "null", "[null]", '[""]', "[[]]", '{"labels": null}', '{"labels": ""}', '{"errors": []}',
    '{"labels": [], "error": "busy"}', "I cannot tell. []", "[] (not sure)", "Labels:", '["c", "none"]', "c, none",
    "c, e", '["c", "e"]', "c or d", "c, maybe d", "not c", "c, not d", "c?", "c: no", "c: yes\nd: no", '{"c": true}',
    '["c"] or ["d"]', 'It is not ["c"]', '["c"', '["c", "d', "c,", "<think>c", "c\nReason: d too", "N/A",
    "Answer: c\nAnswer: d", "Answer: c\nNo, that is wrong.", "None of this makes sense", "[ ] c\n[x] d",
    "c. Probably.", "no",
    "Options: c, d", '{"labels": ["c"], "tags": ["d"]}', '[{"label": "c", "applies": false}]', "[" * 5000,
]  # fmt: skip


def tags(texts):
    return [[tag for tag in text.split()[0].split("+") if tag] for text in texts]


def tagged(texts=TEXTS, **options):
    return [row["label"] for row in label(texts, multi_label=True, **options)[0]]


def test_replies():
    labels = LabelSet.parse("a b,c,d", is_multi=True)
    expected = dict.fromkeys(BOTH, 3) | dict.fromkeys(EMPTY, 0) | dict.fromkeys(DOUBTFUL)
    assert {reply: labels.named_by(reply) for reply in expected} == expected


@pytest.mark.parametrize(
    ("names", "reply", "code"),
    [
        (["none", "c"], "None", 1),
        (["none", "c"], "[]", 0),
        (["bed and board", "bed", "a, b"], "bed and board, a, b", 5),
        ([1, 2, 3], "1,3", 5),
        ([1, 2, 3], "[1, 3]", 5),
        (["[x]", "é"], '["[x]", "\\u00c9"]', 3),
    ],
)
def test_labels_that_look_like_parts_of_a_list(names, reply, code):
    assert LabelSet.parse(names, is_multi=True).named_by(reply) == code


def test_an_endpoint_is_asked_for_a_list(server):
    server.respond = lambda text, request: completion(json.dumps({"labels": tags([text])[0]}))
    assert tagged(endpoint=server.url, model="m") == TAGS
    request = server.requests[0]
    schema = request["response_format"]["json_schema"]["schema"]
    assert schema["properties"] == {"labels": {"type": "array", "items": {"type": "string", "enum": LABELS}}}
    assert "If none applies" in request["messages"][0]["content"]


def test_batches(server, monkeypatch):
    monkeypatch.setattr("aia.paid.batches.server._FIRST_WAIT", 0.0001)
    with BatchInterface() as batches:
        batches.respond = lambda text, request: completion(", ".join(tags([text])[0]) or "None.")
        assert tagged(endpoint=batches.url, model="m", batch=True) == TAGS


@pytest.mark.parametrize("kind", [list, tuple, set, np.array])
def test_a_function_may_give_any_collection(kind):
    assert tagged(labeller=lambda texts: list(map(kind, tags(texts)))) == TAGS


def test_a_doubtful_reply_is_no_answer_and_not_an_empty_list():
    with pytest.warns(UserWarning, match="no list of labels"):
        assert tagged([*TEXTS, "bug+unknown 5"], labeller=tags) == [*TAGS, None]


def test_one_label_is_a_question_and_64_are_too_many():
    assert tagged(["1 a", "+ b"], labels=[1], labeller=tags) == [[1], []]
    names = [f"topic {number}" for number in range(64)]
    assert tagged(["a"], labels=names[:63], labeller=lambda texts: [names[:63]]) == [names[:63]]
    with pytest.raises(aia.AiaError, match="from 1 to 63 non-empty labels"):
        tagged(labels=names, labeller=tags)
    with pytest.raises(aia.AiaError, match="add multi_label=True"):
        label(TEXTS, labels=["bug"], labeller=tags)


def test_another_order_of_the_labels_costs_no_call():
    function = Function(tags)
    tagged(labeller=function)
    assert tagged(labeller=function, labels=LABELS[::-1]) == [own[::-1] for own in TAGS]
    assert tagged(TEXTS[::3], labeller=function, labels=LABELS[::-1]) == [own[::-1] for own in TAGS[::3]]
    assert sorted(function.asked) == sorted(TEXTS)


def test_single_labels_are_never_mixed_with_lists(tmp_path):
    function, texts = Function(), ["bug 1", "other 2"]
    label(texts, labeller=function)
    assert tagged(texts, labeller=function) == [["bug"], ["other"]]
    assert len(function.asked) == 4
    tagged(texts, labeller=function, journal=tmp_path / "paid")
    with pytest.raises(aia.AiaError, match="another choice of multi_label"):
        label(texts, labeller=function, journal=tmp_path / "paid")


def test_a_command_and_every_output_format(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"text": [*TEXTS, " "]}), "in.parquet")
    call = [
        "label",
        "in.parquet",
        "--labels",
        ",".join(LABELS),
        "--multi-label",
        "--command",
        program.command(),
    ]
    assert [run([*call, "-o", f"out.{ending}"]) for ending in ("jsonl", "csv", "parquet")] == [0, 0, 0]
    cells = [row["label"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(cell or "null") for cell in cells] == [*TAGS, None]
    assert [json.loads(line)["label"] for line in lines] == [*TAGS, None]
    assert pq.read_table("out.parquet")["label"].to_pylist() == [*TAGS, None]
    assert len(program.asked) == len(TEXTS)
