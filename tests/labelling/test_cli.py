import csv
import json

import pytest

from aia.cli.main import run
from aia.cli.terminal import reporting
from tests.paid.fakes import first_words, label, tickets


@pytest.fixture
def call(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tickets.csv").write_text(
        "".join(["id,text\n", *(f"={at},{text}\n" for at, text in enumerate(tickets(30)))])
    )
    return ["label", "tickets.csv", "--labels", "bug,billing,other", "--command", program.command()]


def test_rows_journal_and_summary(call, tmp_path, capsys):
    assert run([*call, "--keep", "id", "-o", "out.csv"]) == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert list(rows[0]) == [
        "source",
        "row",
        "label",
        "by",
        "confidence",
        "cost",
        "skipped",
        "audited",
        "kept.id",
    ]
    assert [row["label"] for row in rows] == first_words(tickets(30))
    assert rows[1]["kept.id"] == "'=1"
    assert {file.name for file in tmp_path.glob("out*")} == {"out.csv"}
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-4:] == [
        "Every row was paid for.",
        "No price was given, so each call counts as 1.",
        "The bill is 30. Nothing was saved.",
        "100% of the rows agree with the paid model.",
    ]


def test_quiet_leaves_out_the_summary(call, tmp_path, capsys):
    assert run([*call, "-q", "-o", "out.jsonl"]) == 0
    assert tuple(capsys.readouterr()) == ("", "")
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 30


def test_answers_on_stdout_have_a_journal_too(call, program, capsys):
    assert run(call) == run(call) == 0
    assert [json.loads(line)["row"] for line in capsys.readouterr().out.splitlines()] == 2 * list(range(30))
    assert len(program.asked) == 30


def test_max_bill_writes_all_rows_and_exits_1(call, tmp_path, capsys, program):
    assert run([*call, "--max-bill", "20", "--price", "2", "-o", "out.jsonl"]) == 1
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 30
    assert (
        "--max-bill was reached, so 33.33% agreement is certified, short of the promised 95%"
        in capsys.readouterr().err
    )
    assert run([*call, "--max-bill", "60", "--price", "2", "-o", "out.jsonl"]) == 0
    assert len(program.asked) == len(set(program.asked))


def test_dry_run_calls_nothing_and_writes_nothing(call, server, tmp_path, capsys):
    prices = ["--price-in", "1000", "--price-out", "1000"]
    assert (
        run([*call[:4], "--endpoint", server.url, "--model", "m", *prices, "--dry-run", "-o", "out.csv"]) == 0
    )
    out = capsys.readouterr().out
    assert all(
        part in out for part in ("30 rows", "bug, billing, other", tickets(30)[0], "would cost about 1.9")
    )
    assert (server.asked, [file.name for file in tmp_path.iterdir()]) == ([], ["tickets.csv"])


def test_progress_shows_the_bill(capsys, monkeypatch):
    monkeypatch.setattr("aia.cli.terminal._SECONDS_BETWEEN_LINES", 0)
    with reporting(quiet=False):
        label(tickets(3), labeller=first_words, price=0.5)
    assert "Labelling: 3 texts, bill 1.5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--agree 0.95", "with the % sign"),
        ("--labels bug", "from 2 to"),
        ("--labels bug,Bug", "twice"),
        ("--endpoint nowhere --model m", "in one way"),
        ("--command no-such-program", "not a program that can be run"),
        ("--prompt tickets.csv", "only to --endpoint"),
        ("--price -1", "0 or more"),
        ("--max-bill nan", "0 or more"),
        ("--text body", 'no column "body"'),
        ("-o out.txt", "what format"),
        ("-o tickets.csv", "would replace the input"),
        ("-o out.csv --journal out.csv", "would replace"),
        ("--journal tickets.csv", "would replace the input"),
        ("--journal paid --save paid", "one file"),
        ("--save nowhere/model.aia", "no folder"),
        ("--labels bug,N/A --save model.aia", "as missing"),
        ("--from TEXT", "not all of them are in --labels"),
    ],
)
def test_refused_before_any_call(call, program, text_model_file, tmp_path, capsys, more, cause):
    assert run([*call, *(str(text_model_file) if word == "TEXT" else word for word in more.split())]) in (
        1,
        2,
    )
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [file.name for file in tmp_path.iterdir()] == ["tickets.csv"]
