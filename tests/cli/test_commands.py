"""The commands, run as a user runs them."""

import csv
import gzip
import json
import re
import resource
import signal
import subprocess
import sys

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from aia.cli.main import run
from tests.cli.screens import other_words
from tests.support import PRICES, REAL_DATA, command, needs_real_data, patients, reviews, run_aia


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    data = reviews(300, seed=3)
    pq.write_table(data, folder / "reviews.parquet")
    for name, table in {"reviews": data, "patients": patients(40, 1), "prices": PRICES}.items():
        pyarrow.csv.write_csv(table, folder / f"{name}.csv")
    lines = (
        json.dumps({"reviewText": row["text"], "overall": float(row["rating"])}) for row in data.to_pylist()
    )
    (folder / "reviews.json.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    return folder


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_train_from_a_pipe_then_use_the_model_on_other_layouts(folder, tmp_path):
    model = tmp_path / "a model é.aia"
    done = run_aia(
        "train",
        "-",
        "-o",
        model,
        "--lambda",
        0.1,
        "--lambda",
        0.3,
        stdin=(folder / "reviews.csv").read_text(),
    )
    assert 'as csv: texts in "text", labels in "rating"' in done.stderr
    assert "(default)" in done.stdout
    assert done.stdout.endswith(f"aia predict '{model}' NEW.csv -o answers.csv\n")
    facts = json.loads(run_aia("inspect", model, "--json").stdout)
    assert (facts["rows"], facts["lambdas"], list(facts["labels"])) == (300, [0.1, 0.3], ["1", "3", "5"])

    done = run_aia("eval", model, folder / "reviews.json.gz", "--json")
    assert 'the text is in column "reviewText"' in done.stderr
    assert json.loads(done.stdout) == json.loads(
        run_aia("eval", model, folder / "reviews.parquet", "--json").stdout
    )


def test_predict_writes_a_row_for_every_input_row(text_model_file):
    lines = [
        '{"text": "The bed was superb. Yes.", "id": 7}',
        "{broken",
        '{"text": "", "id": 9}',
        '{"text": "awful"}',
    ]
    done = run_aia("predict", text_model_file, "-", "--keep", "id", "--spend", "100%", stdin="\n".join(lines))
    rows = rows_of(done)
    assert [(row["row"], row["label"], row.get("skipped")) for row in rows] == [
        (0, 5, None),
        (1, None, "invalid JSON"),
        (2, None, "empty text"),
        (3, 1, None),
    ]
    fields = [
        "source",
        "row",
        "label",
        "confidence",
        "probabilities",
        "parts",
        "total_parts",
        "cost",
        "full_cost",
        "kept",
    ]
    assert list(rows[0]) == fields
    assert "Skipped 1 row: invalid JSON (first at -, line 2)" in done.stderr


def test_csv_output_is_flat_and_formulas_stay_text(text_model_file, tmp_path):
    arguments = "--with-text", "--spend", "100%", "-o", tmp_path / "out.csv"
    run_aia("predict", text_model_file, "-", *arguments, stdin="=SUM(A1) was superb, really\n")
    [row] = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["label"], row["text_read"]) == ("5", "'=SUM(A1) was superb, really")
    assert float(row["probabilities.5"]) == float(row["confidence"])


def test_the_details_of_eval_are_readable(table_model_file, folder):
    shown = run_aia("eval", table_model_file, folder / "patients.csv", "--details", "--diagnostics").stdout
    for heading in ("40 rows", "at equal cost", "for each true label", "The most common sequences"):
        assert heading in shown
    assert re.search(r"95%.*\n.*interval", shown)
    assert "screen > confirm" in shown
    assert not other_words(shown)


def test_explain_lists_each_purchase(text_model_file, table_model_file, folder):
    shown = run_aia("explain", text_model_file, "The bed was superb. We left.\x1b[2J", "--budget", 1).stdout
    assert "Answer: 5" in shown
    assert "for 1 of 2 sentences" in shown
    assert "\x1b" not in shown

    [predicted] = rows_of(run_aia("predict", table_model_file, folder / "patients.csv"))[7:8]
    explained = json.loads(
        run_aia("explain", table_model_file, "--data", folder / "patients.csv", "--row", 7, "--json").stdout
    )
    assert [*explained["known"], *(step["part"] for step in explained["steps"])] == predicted["parts"]
    assert sum(step["price"] for step in explained["steps"]) == predicted["cost"]


def test_inspect_shows_how_data_is_read(tmp_path):
    (tmp_path / "d.csv").write_text(
        "Summary,Text,Score\nFive Stars,Good read.Buy it<br />now,5.0\nHm,,1\nBad,No way,1\n"
    )
    facts = json.loads(run_aia("inspect", tmp_path / "d.csv", "--json").stdout)
    assert {
        name: facts[name]
        for name in ("format", "rows", "skipped", "text_column", "label_column", "labels", "example")
    } == {
        "format": "csv",
        "rows": 2,
        "skipped": {"empty text": 1},
        "text_column": "Text",
        "label_column": "Score",
        "labels": {"1": 1, "5": 1},
        "example": ["Good read.", "Buy it", "now"],
    }
    assert "The 3 parts of one row" in run_aia("inspect", tmp_path / "d.csv").stdout


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("train reviews.csv", 2, "Missing option '-o'"),
        ("train reviews.csv -o reviews.csv", 2, "would replace the input"),
        ("train patients.csv --costs prices.csv -o prices.csv", 2, "would replace the input"),
        ("train reviews.csv -o nowhere/m.aia", 2, "there is no folder nowhere"),
        ("train absent.csv -o m.aia", 1, "absent.csv"),
        (
            "train reviews.csv --label stars -o m.aia",
            1,
            'no column "stars". Its columns are: id, text, rating',
        ),
        ("train reviews.csv --lambda -1 -o m.aia", 2, "--lambda cannot be -1"),
        ("train reviews.csv --predictor trees -o m.aia", 2, "Choose from: linear"),
        ("train reviews.csv --method two-stage -o m.aia", 2, "needs --order free"),
        ("train reviews.csv --budget 3 -o m.aia", 2, "Give it to predict or eval"),
        ("train patients.csv --task table --splitter punkt -o m.aia", 2, "--splitter does not apply"),
        ("predict MODEL reviews.csv --spend 0.4", 2, "write --spend 40%"),
        ("predict MODEL reviews.csv --spend 140%", 2, "--spend cannot be"),
        ("predict MODEL reviews.csv --spend 2 --lambda 1", 2, "Give only one of them"),
        ("predict reviews.csv reviews.csv", 1, "not an aia model"),
        ("eval absent.aia reviews.csv", 1, "Cannot read the model absent.aia"),
        ("explain MODEL --data reviews.csv --row 300", 1, "the data has 300 rows"),
        ("explain MODEL", 2, "Give either"),
    ],
)
def test_a_mistake_gets_one_line(folder, text_model_file, monkeypatch, capfd, line, code, message):
    monkeypatch.chdir(folder)
    found = run([str(text_model_file) if word == "MODEL" else word for word in line.split()])
    printed = capfd.readouterr()
    errors = [line for line in printed.err.splitlines() if not line.startswith("Reading ")]
    assert (found, printed.out, len(errors)) == (code, "", 1)
    assert errors[0].startswith("Error: ")
    assert message in errors[0]
    assert not (folder / "m.aia").exists()


def test_a_wrong_call_ends_the_process_with_code_2():
    done = run_aia("train", "reviews.csv")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_old_model(folder, tmp_path, table_model_file, how):
    model = tmp_path / "m.aia"
    model.write_bytes(table_model_file.read_bytes())
    arguments = command(
        "train",
        folder / "reviews.csv",
        "-o",
        model,
        "--cache-dir",
        tmp_path / "cache",
        "--engine",
        "search",
        "--jobs",
        1,
    )
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, preexec_fn=restore_interrupts
    ) as process:
        assert "texts in" in process.stderr.readline()
        process.send_signal(how)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert model.read_bytes() == table_model_file.read_bytes()
    assert how == signal.SIGKILL or not list((tmp_path / "cache").glob("*/*"))


def restore_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_full_disk_leaves_the_old_output(folder, text_model_file, tmp_path):
    (tmp_path / "out.jsonl").write_text("old")
    done = run_aia(
        *("predict", text_model_file, folder / "reviews.csv", "-o", tmp_path / "out.jsonl"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert (done.returncode, done.stderr.splitlines()[-1].startswith("Error: Cannot write")) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_predict_into_head_ends_quietly(folder, text_model_file):
    arguments = command("predict", text_model_file, *[folder / "reviews.parquet", folder / "reviews.csv"] * 5)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert json.loads(process.stdout.readline())["row"] == 0
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith("Using")] == []
    assert process.returncode == 0


def test_help_loads_nothing_heavy():
    script = "import sys, aia.cli.main; print(*{'numpy', 'pyarrow', 'vowpalwabbit'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "\n"
    )


@needs_real_data
def test_every_published_layout_is_read_without_options():
    from aia.options.training import train_options
    from aia.training.inspection import inspect_data

    for path in (REAL_DATA / "formats").iterdir():
        facts = inspect_data(path, train_options())
        assert facts["task"] == "text"
        assert set(facts["labels"]) <= set("012345")
        assert facts["mean_parts"] > 1


def test_a_signal_that_a_library_swallows_still_ends_the_run():
    swallowing = """
import signal, time
from aia.cli.process import unwinding_on_signals
with unwinding_on_signals():
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException:
        pass
    try:
        for _ in range(3000):
            time.sleep(0.01)
    finally:
        time.sleep(0.7)
        print("cleaned up")
"""
    done = subprocess.run([sys.executable, "-c", swallowing], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (128 + signal.SIGTERM, "cleaned up\n")
