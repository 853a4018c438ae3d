"""Answers that were paid for with a release are never paid for again."""

import json
import shutil
import stat

import pyarrow.csv
import pytest

from aia.cli.main import run
from aia.paid.journal_file import VERSION
from aia.paid.prompt import Prompt
from aia.paid.question import LabelSet
from aia.paid.texts import digest
from tests.fixtures.answers import FIXTURES
from tests.fixtures.journals import label_tickets
from tests.fixtures.recipes import INPUTS
from tests.paid.conftest import program, server  # noqa: F401
from tests.paid.fakes import LABELS, Function, label

OLD = FIXTURES / "whole-journal-1"


def rows_in(folder):
    return pyarrow.csv.read_csv(folder / "labels.csv").select(["row", "label", "by", "cost"]).to_pydict()


def paid_in(folder):
    rows = pyarrow.csv.read_csv(folder / "labels.csv").select(["row", "label", "by", "cost"]).to_pylist()
    return [row for row in rows if row["by"] == "paid"]


@pytest.mark.parametrize("version", range(2, VERSION + 1))
def test_a_finished_run_is_repeated_without_a_call(version, tmp_path):
    kept = FIXTURES / f"whole-journal-{version}"
    shutil.copy(kept / "paid.journal", tmp_path)
    assert label_tickets(tmp_path) == []
    assert rows_in(tmp_path) == rows_in(kept)
    assert set(rows_in(kept)["by"]) == {"paid", "aia"}


@pytest.mark.parametrize("is_named", [True, False])
def test_version_1_is_migrated_whole(is_named, program, tmp_path, monkeypatch, journals, caplog):  # noqa: F811
    old, original = tmp_path / "first.csv.journal", (OLD / "paid.journal").read_bytes()
    old.write_bytes(original)
    call = ["label", str(INPUTS / "tickets.csv"), "--command", program.command(), "--model", "kept"]
    call += ["--journal", str(old)] if is_named else []
    assert run([*call, "--labels", "other,bug,billing", "-o", str(tmp_path / "first.csv")]) == 0
    # Version 1 kept no guesses, so a new audit is paid for, once.
    asked, texts = program.asked, pyarrow.csv.read_csv(INPUTS / "tickets.csv")["text"].to_pylist()
    assert not {texts[row["row"]] for row in paid_in(OLD)} & set(asked)
    assert "pays for a new audit" in caplog.text
    # From now on it needs neither the old output's name nor the local model.
    monkeypatch.delattr("aia.labelling.pool.Pool.beliefs")
    assert run([*call, "--labels", "billing,bug,other", "-o", str(tmp_path / "labels.csv")]) == 0
    assert program.asked == asked
    assert {tuple(row.values()) for row in paid_in(OLD)} <= {tuple(row.values()) for row in paid_in(tmp_path)}
    [new] = [old] if is_named else journals.glob("*/*")
    assert json.loads(new.read_text().splitlines()[0])["version"] == VERSION
    assert stat.S_IMODE(new.stat().st_mode) == 0o600
    assert old.read_bytes().startswith(
        original.replace(b'"version": 1', b'"version": 2' if is_named else b'"version": 1')
    )


def write_version_1(path, prompt, outcomes):
    setup = {"model": "kept", "prompt": prompt, "labels": sorted(LABELS)}
    lines = [{"format": "aia-journal", "version": 1}, {"run": "", "rows": "", "setup": setup}]
    lines += [
        {"text": digest(text.encode()), "label": None, "cost": 1, **own} for text, own in outcomes.items()
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_reply_that_version_1_could_not_read_is_read_again_for_free(tmp_path):
    outcomes = {"a": {"label": "bug"}, "b": {"why": "the reply is no label", "reply": "Topic: billing"}}
    write_version_1(journal := tmp_path / "paid", None, outcomes)
    rows, summary = label(["a", "b"], labeller=(paid := Function()), model="kept", journal=journal)
    assert ([row["label"] for row in rows], paid.asked, summary["bill"]) == (["bug", "billing"], [], 2)


def test_what_version_1_settled_is_asked_again_where_its_cause_may_have_gone(server, tmp_path):  # noqa: F811
    outcomes = {
        "bug known": {"label": "bug"},
        "bug refused": {"why": "the model refused"},
        "bug long": {"why": "the text is too long"},
        "bug chatty": {"why": "the reply is no label", "reply": "What a day."},
    }
    write_version_1(
        journal := tmp_path / "paid",
        digest(Prompt.read(None, LabelSet.parse("a,b")).template.encode()),
        outcomes,
    )
    for _ in range(2):
        label(list(outcomes), endpoint=server.url, model="kept", journal=journal, agree="70%")
    assert sorted(server.asked) == ["bug chatty", "bug long"]


def test_answers_with_no_fingerprint_are_used_with_one_warning(tmp_path, caplog):
    write_version_1(journal := tmp_path / "paid", None, {"a": {"label": "bug"}})
    journal.write_text(journal.read_text().replace("kept", "function Function"))
    for _ in range(2):
        assert label(["a"], labeller=Function(), journal=journal)[0][0]["label"] == "bug"
    assert caplog.text.count("cannot tell whether your script") == 1
