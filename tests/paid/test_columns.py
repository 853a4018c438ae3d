"""Several columns of `--text`, and columns in a prompt."""

import datetime
import json

import pyarrow as pa
import pytest

import aia
from aia.cli.main import run
from aia.paid.prompt import Prompt
from aia.paid.question import LabelSet
from aia.paid.texts import digest
from tests.paid.fakes import LABELS, Function, completion

ROWS = pa.table(
    {
        "title": ["bug one", "other two", "bug one", "bug one", None, " "],
        "text": ["It says {title}.", "It says {title}.", "It says {title}.", None, "other words", ""],
        "Price ($)": [3.0, None, 3.0, 0.5, 12345678900.0, 1],
        "day": pa.array([datetime.datetime(2024, 3, 1)] * 6, pa.timestamp("ns")),
    }
)


@pytest.fixture
def prompt(tmp_path):
    def write(template):
        (path := tmp_path / "prompt.txt").write_text(template)
        return path

    return write


def quote(data=ROWS, **options):
    return aia.label(data, labels=LABELS, dry_run=True, **options).to_pylist()[0]


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ('{"label": "a"} {"a": {"b": {}}} {good|bad} {1-5} {...} { } {', None),
        ('{\n  "text": 1\n}', None),
        ('{{"a": {{"b": "{text}"}}}}', '{"a": {"b": "T"}}'),
        ('{"a": {"b": {text}}}', '{"a": {"b": T}}'),
        ("{{text}} {{{text}}} {labels} }}", "{text} {T} a, b }"),
    ],
)
def test_braces(template, filled):
    assert Prompt(template, LabelSet.parse("a,b")).about("T") == (filled or template)


def test_a_prompt_is_filled_with_cells_which_stay_text(server, prompt):
    server.respond = lambda text, request: completion("bug")
    template = prompt("{Title}|{Price ($)}|{day}|{text}")
    rows = aia.label(ROWS, labels=LABELS, endpoint=server.url, model="m", prompt=template)
    assert sorted(server.asked) == [
        "bug one|3|2024-03-01|It says {title}.",
        "other two||2024-03-01|It says {title}.",
        "|12345678900|2024-03-01|other words",
    ]
    assert rows["skipped"].to_pylist() == [None, None, None, "empty text", None, "empty text"]


def test_a_prompt_may_name_all_its_columns(prompt):
    data = ROWS.rename_columns(["a", "b", "c", "d"])
    found = quote(data, prompt=prompt("{b} {a}"))
    assert (found["rows"], found["texts"], found["prompt"]) == (5, 4, "It says {title}. bug one")


def test_prices_count_each_cell_as_often_as_it_is_sent(prompt):
    data, prices = pa.table({"a": ["x" * 400], "text": ["y " * 2000]}), {"price_in": 4e6, "price_out": 0}
    bills = [
        quote(data, prompt=prompt(own), **prices)["bill"] for own in ("{text}", "{a}{text}", "{a}{a}{text}")
    ]
    assert [bill - bills[0] for bill in bills] == [0, 400, 800]


def test_a_function_gets_joined_texts_with_their_columns():
    function = Function()
    rows = aia.label(ROWS, labels=LABELS, labeller=function, text=["title", "text"])
    assert rows["label"].to_pylist() == ["bug", "other", "bug", "bug", "other", None]
    assert {text: text.columns["title"] for text in function.asked} == {
        "bug one\n\nIt says {title}.": "bug one",
        "other two\n\nIt says {title}.": "other two",
        "bug one": "bug one",
        "other words": "",
    }


def test_a_command_gets_the_columns_of_every_file(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("title,body\nbug a,\n,bug a\n")
    (tmp_path / "b.csv").write_text("Body,Title\n007,other b\n")
    call = ["label", "a.csv", "b.csv", "--labels", "bug,other", "--command", program.command(), "-q"]
    assert run([*call, "--text", "title", "--text", "body"]) == 0
    lines = map(json.loads, (tmp_path / "asked.log").read_text().splitlines())
    assert sorted((line["text"], *line["columns"].values()) for line in lines) == [
        ("bug a", "", "bug a"),
        ("bug a", "bug a", ""),
        ("other b\n\n007", "other b", "007"),
    ]


def test_one_column_keeps_its_keys_in_the_journal(server, prompt, tmp_path):
    options = {"endpoint": server.url, "model": "m", "prompt": prompt("{a}"), "journal": tmp_path / "paid"}
    aia.label(pa.table({"a": ["bug 1"]}), labels=LABELS, **options)
    assert f'"text": "{digest(b"bug 1")}"' in options["journal"].read_text()


def test_other_columns_in_the_text_are_another_text(server, prompt):
    options = {"endpoint": server.url, "model": "m", "prompt": prompt("{title} {text}")}
    for text in ("text", ["text", "title"], "text"):
        aia.label(ROWS[:1], labels=LABELS, text=text, **options)
    assert server.asked == ["bug one It says {title}.", "bug one It says {title}.\n\nbug one"]


@pytest.mark.parametrize(
    ("template", "options", "cause"),
    [
        ("{summary} {text}", {}, "has {summary}, and .* no such column. Its columns are: .*title"),
        ("{{text}}", {}, "has no {text}"),
        ("{title}", {"text": "day"}, "neither {text} nor {day}"),
        (
            "{title} {text}",
            {"labeller": Function(), "cheap_model": "m"},
            "which is not sent to the expensive model",
        ),
    ],
)
def test_refused(prompt, template, options, cause):
    with pytest.raises(aia.AiaError, match=cause):
        quote(prompt=prompt(template), **options)
