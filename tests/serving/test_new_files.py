"""--new-only answers each file of a growing folder once, and loses nothing."""

import json
import os
from pathlib import Path
from unittest.mock import Mock

import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

import aia
from aia.cli.main import run
from aia.serving.batches import BatchRun
from aia.serving.receipts import Receipts
from tests.fixtures.answers import FIXTURES
from tests.support import patients, reviews


def add(name, seed=1, count=40):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(reviews(count, seed), name)


def add_drifted(name, count=100):
    rows = reviews(count, 3)
    pyarrow.csv.write_csv(rows.set_column(1, "text", pc.replace_substring(rows["text"], "the", "my")), name)


def outputs(folder="out"):
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(path) for path in files if path.parts[0] != ".aia-receipts")


@pytest.fixture
def night(text_model_file, tmp_path, monkeypatch):
    """Runs the job on the folder `in`, and gives the status of each file that it took up."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("aia.serving.new_files.QUIET_SECONDS", 0)
    add("in/a.csv")

    def job(*options, code=0, data="in", output="out/", model=text_model_file, summary="s.json"):
        call = ["predict", str(model), data, "-o", output, "--new-only", "--summary", summary, "--jobs", "1"]
        assert run([*call, *options]) == code
        files = json.loads(Path(summary).read_text())["files"] if Path(summary).exists() else []
        return {own["source"]: own["status"] for own in files}

    return job


def test_each_file_is_answered_once_and_as_if_alone(night, text_model, capsys):
    add("in/2027/a.csv", 2)
    Path("in/a.jsonl").write_text('{"text": "The bed was awful."}\n')
    for clutter in "notes.md", "b.csv.part", ".c.csv":
        Path("in", clutter).write_text("text\nSuperb.\n")
    assert len(night("--spend", "40%")) == 3
    assert outputs() == ["2027/a.csv.parquet", "a.csv.parquet", "a.jsonl.parquet"]
    assert pq.read_table("out/a.csv.parquet").equals(text_model.predict("in/a.csv", spend="40%"))
    assert len(pq.read_table("out")) == 81
    assert night("--spend", "40%") == {} and "Nothing is new. Skipped 3 files" in capsys.readouterr().err
    add("in/b.csv", 3)
    assert night("--spend", "40%") == {"in/b.csv": "answered"}
    assert json.loads(Path("s.json").read_text())["rows"] == 40


def test_a_change_is_judged_by_content(night):
    night()
    add("in/a.csv")
    assert night(data=os.path.abspath("in")) == {}  # noqa: PTH100
    before = (path := Path("in/a.csv")).stat()
    path.write_text(path.read_text().replace("room", "pool"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert night() == {"in/a.csv": "answered"}


@pytest.mark.parametrize(
    "options", [("--spend", "30%"), ("--budget", "2"), ("--keep", "id"), ("--no-header",)]
)
def test_other_options_answer_again(night, options):
    night()
    assert night("-q", "--on-drift", "warn") == {}
    night(*options, "--text", "1")
    assert night("--text", "1") == {"in/a.csv": "answered"}


def test_another_model_answers_again_but_a_copy_does_not(night, text_model):
    night()
    text_model.save("copy.aia")
    text_model.calibrate(reviews(60, 9)).save("other.aia")
    assert night(model="copy.aia") == {} and night(model="other.aia") == {"in/a.csv": "answered"}


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"PAR1")])
def test_a_lost_output_is_written_again(night, harm):
    night()
    harm(Path("out/a.csv.parquet"))
    assert night() == {"in/a.csv": "answered"} and len(pq.read_table("out")) == 40


def test_outputs_inside_the_input_folder_are_not_inputs(night):
    inside = {"output": "in/out/", "summary": "in/s.json"}
    night("--output-format", "csv", **inside)
    assert night("--output-format", "csv", **inside) == {} and outputs("in/out") == ["a.csv.csv"]
    assert night(output="in/other/", summary="in/s.json") == {"in/a.csv": "answered"}


def test_a_bad_file_fails_the_run_but_not_the_others(night, capsys):
    Path("in/0.parquet").write_bytes(b"PAR1" + bytes(100))
    Path("in/empty.csv").touch()
    assert night(code=1) == {"in/0.parquet": "failed", "in/a.csv": "answered", "in/empty.csv": "waiting"}
    assert "Error: 1 file could not be answered: in/0.parquet" in capsys.readouterr().err
    pq.write_table(reviews(5), "in/0.parquet")
    assert night() == {"in/0.parquet": "answered", "in/empty.csv": "waiting"}


def test_a_file_that_grows_while_it_is_read_waits(night, monkeypatch):
    write = BatchRun.write

    def write_while_it_grows(*arguments, **options):
        write(*arguments, **options)
        with Path("in/a.csv").open("a") as file:
            file.write('40,"Superb.",5\n')

    with monkeypatch.context() as patch:
        patch.setattr(BatchRun, "write", write_while_it_grows)
        assert night() == {"in/a.csv": "waiting"} and outputs() == []
    assert night() == {"in/a.csv": "answered"} and len(pq.read_table("out")) == 41


def test_a_stopped_run_goes_on_and_its_alarm_is_not_lost(night, monkeypatch, capsys):
    add_drifted("in/0.csv")
    put = Receipts.put

    def stopped_before_the_last_receipt(self, output, receipt):
        if output.name.startswith("a") and receipt.written:
            raise KeyboardInterrupt
        put(self, output, receipt)

    with monkeypatch.context() as patch:
        patch.setattr(Receipts, "put", stopped_before_the_last_receipt)
        night(code=130)
    Path("out/.a.csv.parquet.0123abcd.tmp").write_text("left by a kill")
    assert night("--on-drift", "fail", code=1) == {"in/a.csv": "answered"}
    assert "in/0.csv: Vocabulary" in capsys.readouterr().err
    assert outputs() == ["0.csv.parquet", "a.csv.parquet"]


@pytest.mark.parametrize(
    "settle",
    [lambda night: night(), lambda _: add("in/b.csv", 2), lambda _: Path("in/b.csv").unlink()],
    ids=["accepted", "put right", "removed"],
)
def test_a_retry_fails_until_the_alarm_is_settled(night, settle):
    add_drifted("in/b.csv")
    night("--on-drift", "fail", code=1)
    first = json.loads(Path("s.json").read_text())["drift"]
    assert night("--on-drift", "fail", code=1) == {}
    assert json.loads(Path("s.json").read_text())["drift"] == first
    settle(night)
    night("--on-drift", "fail")


def test_a_retry_fails_while_most_rows_of_a_file_have_no_answer(night, capsys):
    Path("in/b.jsonl").write_text('{"text": "Superb."}\n' + '{"text": " "}\n' * 3)
    night(code=1)
    assert night(code=1) == {} and capsys.readouterr().err.count("3 of 4 have no answer") == 2
    Path("in/b.jsonl").unlink()
    night()


def test_small_files_are_checked_once_the_nights_add_up(night):
    Path("in/a.csv").unlink()
    assert night() == {}
    add_drifted("in/first.csv", 25)
    night("--on-drift", "fail")
    add_drifted("in/second.csv", 25)
    assert night("--on-drift", "fail", code=1) == {"in/second.csv": "answered"}
    assert night("--on-drift", "fail", code=1) == {}
    reason = json.loads(Path("s.json").read_text())["drift"]["reasons"][0]
    assert reason.startswith("in/first.csv, in/second.csv together: Vocabulary")


def test_small_files_add_up_even_if_each_is_moved_away(night):
    for number, code in enumerate([0, 1, 0]):
        next(Path("in").iterdir()).unlink()
        add_drifted(f"in/{number}.csv", 25)
        night("--on-drift", "fail", code=code)


def test_a_model_that_cannot_check_fails_a_retry_too(night):
    released = FIXTURES / "format-1/text.aia"
    assert night("--on-drift", "fail", model=released, code=1) == {"in/a.csv": "answered"}
    assert night("--on-drift", "fail", model=released, code=1) == {}
    assert night(model=released) == {}


def test_a_kill_does_not_hide_the_drift_of_small_tables(night, table_model, monkeypatch):
    Path("in/a.csv").unlink()
    table_model.save("table.aia")
    for seed in range(3):
        rows = patients(25, seed)
        pq.write_table(rows.set_column(0, "age", pc.add(rows["age"], 25)), f"in/{seed}.parquet")
    with monkeypatch.context() as patch:
        patch.setattr("aia.serving.new_files._FolderRun.check_drift", Mock(side_effect=KeyboardInterrupt))
        night(model="table.aia", code=130)
    assert night("--on-drift", "fail", model="table.aia", code=1) == {}
    assert 'together: Values: "age"' in json.loads(Path("s.json").read_text())["drift"]["reasons"][0]


def test_drift_is_judged_for_each_file_and_for_small_files_together(night):
    add("in/a.csv", count=1000), add_drifted("in/b.csv", 40)
    night()
    assert [own["drift"]["detected"] for own in json.loads(Path("s.json").read_text())["files"]] == [
        False,
        True,
    ]
    for number in range(3):
        add_drifted(f"in/small-{number}.csv", 20)
    add("in/large.csv", count=1000)
    night("--on-drift", "fail", code=1)
    night()
    add("in/last.csv", count=200)
    night()
    assert json.loads(Path("s.json").read_text())["drift"]["unchecked"] is None


def test_a_second_run_is_kept_out(night, monkeypatch, capsys):
    monkeypatch.setattr("aia.serving.receipts._SECONDS_FOR_LOCK", 0)
    Path("out/.aia-receipts").mkdir(parents=True)
    with FileLock("out/.aia-receipts/lock"):
        night(code=1)
    assert "Another run" in capsys.readouterr().err and outputs() == []


def test_no_other_file_is_replaced(night):
    add("out/a.csv.parquet"), add("in/b.csv"), add("elsewhere/b.csv", 2)
    mine = Path("out/a.csv.parquet").read_bytes()
    assert night(code=1) == {"in/a.csv": "failed", "in/b.csv": "answered"}
    assert night(data="elsewhere", code=1) == {"elsewhere/b.csv": "failed"}
    assert Path("out/a.csv.parquet").read_bytes() == mine


def test_the_answers_for_a_folder_that_is_gone_are_kept_unless_it_moved(night):
    night()
    Path("in").rename("archive"), add("tuesday/a.csv", 2)
    assert night(data="tuesday", code=1) == {"tuesday/a.csv": "failed"}
    assert night("--keep", "id", data="archive") == {"archive/a.csv": "answered"}


@pytest.mark.parametrize(
    ("options", "paths"),
    [
        ((), {"output": "in/"}),
        ((), {"output": "out.csv"}),
        ((), {"output": "-"}),
        ((), {"data": "-"}),
        ((), {"summary": "in/a.csv"}),
        (("twin",), {}),
        (("--category", "id"), {}),
        (("--member", "a.csv"), {}),
    ],
    ids=str,
)
def test_a_wrong_call_writes_nothing(night, text_model_file, options, paths):
    add("twin/a.csv", 2)
    before = Path("in/a.csv").read_bytes()
    paths = {"data": "in", "output": "out/", "summary": "s.json"} | paths
    call = [
        str(text_model_file),
        paths["data"],
        *options,
        "-o",
        paths["output"],
        "--summary",
        paths["summary"],
    ]
    assert run(["predict", *call, "--new-only"]) == 2
    assert outputs() == [] and outputs("in") == ["a.csv"] and Path("in/a.csv").read_bytes() == before


def test_python_shares_the_commands_receipts(night, text_model):
    night()
    add("in/b.csv", 2)
    summary = text_model.predict("in", output="out", new_only=True)
    assert (summary["rows"], summary["passed_over"]) == (40, 1) and night() == {}
    with pytest.raises(aia.AiaError, match="output="):
        text_model.predict("in", new_only=True)
