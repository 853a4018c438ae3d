"""The default journal is found from the job, and is private."""

import json
import os
import stat
import traceback

import pytest

import aia
from aia.cli.main import run
from aia.labelling.pool import Pool
from aia.runtime.scratch import scratch_folder
from tests.paid.fakes import LABELS, Function, first_words, label, tickets


def test_another_output_order_or_front_end_costs_no_call(program, tmp_path, monkeypatch, journals):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tickets.csv").write_text("\n".join(["text", *tickets(400)]))
    call = ["label", "tickets.csv", "--command", program.command(), "--agree", "90%"]
    assert run([*call, "--labels", "bug,billing,other", "-o", "first.jsonl"]) == 0
    [journal] = journals.glob("*/*")
    before, calls = journal.read_bytes(), len(program.asked)
    # A later version's local model is never consulted.
    monkeypatch.delattr(Pool, "beliefs")
    assert run([*call, "--labels", "other,bug,billing", "-o", "second.jsonl"]) == 0
    rows, summary = label(tickets(400), command=program.command(), agree="90%", labels=LABELS[::-1])
    written = (tmp_path / "first.jsonl").read_text()
    assert (tmp_path / "second.jsonl").read_text() == written
    assert [row["label"] for row in rows] == [json.loads(line)["label"] for line in written.splitlines()]
    assert [own["label"] for own in summary["by_label"]] == LABELS[::-1]
    assert (journal.read_bytes(), len(program.asked), summary["journal"]) == (before, calls, str(journal))
    assert calls < 300


def test_only_its_owner_can_read_a_journal(journals, tmp_path):
    label(["bug"], labeller=first_words)
    label(["bug"], labeller=first_words, journal=tmp_path / "named")
    for path in [journals, *journals.rglob("*"), tmp_path / "named"]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_without_a_state_folder_it_is_under_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert label(["bug"], labeller=first_words)[1]["journal"].startswith(f"{tmp_path}/.local/state/aia/")


def test_a_home_that_cannot_be_written_gives_way_to_the_current_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    home.touch()
    journal = label(["bug"], labeller=Function())[1]["journal"]
    assert journal.startswith(f"{tmp_path}/.aia-state/")
    assert stat.S_IMODE((tmp_path / ".aia-state").stat().st_mode) == 0o700
    home.unlink()
    assert label(["bug"], labeller=(same := Function()))[1]["journal"] == journal
    assert label(["bug", "other"], labeller=(grown := Function()))[1]["journal"].startswith(str(home))
    assert (same.asked, grown.asked) == ([], ["other"])


def test_a_folder_that_cannot_be_made(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    with pytest.raises(aia.AiaError, match="Name a file with journal="):
        label(["bug"], labeller=(paid := Function()))
    assert not paid.asked


@pytest.mark.parametrize("stop", [ConnectionError, KeyboardInterrupt])
def test_a_rerun_finds_the_answers_of_a_function_that_failed(monkeypatch, journals, stop):
    def stops(texts):
        if len(asked) >= 8 and "OUTAGE" in os.environ:
            raise stop
        asked.extend(texts)
        return first_words(texts)

    asked = []
    monkeypatch.setattr("aia.paid.calls._SECONDS_AFTER_AN_INTERRUPT", 0)
    monkeypatch.setenv("OUTAGE", "1")
    with pytest.raises((aia.AiaError, KeyboardInterrupt)) as raised:
        label(tickets(40), labeller=stops)
    [journal] = journals.glob("*/*")
    assert str(journal) in "".join(traceback.format_exception_only(raised.value))
    monkeypatch.delenv("OUTAGE")
    label(tickets(40), labeller=stops)
    assert sorted(asked) == sorted(tickets(40))


def test_jobs_on_other_data_neither_block_nor_share_a_bill():
    def runs_another_job(texts):
        if texts == ["bug first"]:
            bills.append(label(tickets(5), labeller=runs_another_job, max_bill=5)[1]["bill"])
        return first_words(texts)

    bills = []
    assert (label(["bug first"], labeller=runs_another_job, max_bill=1)[1]["bill"], bills) == (1, [5])


def test_data_that_has_grown_pays_only_for_the_new_texts(journals, caplog):
    label(tickets(20), labeller=Function())
    label(["bug apart"], labeller=Function())
    damaged = min(journals.glob("*/*"), key=lambda path: path.stat().st_size)
    damaged.write_text(damaged.read_text() + "{\n")
    for new in (tickets(9, seed=1), []):
        _, summary = label(tickets(20) + tickets(9, seed=1), labeller=(paid := Function()))
        assert (sorted(paid.asked), summary["bill"]) == (sorted(new), 29)
    assert "is damaged" in caplog.text


def test_max_bill_counts_the_earlier_runs_of_the_job():
    paid = Function()
    for labels in (LABELS, LABELS[::-1]):
        with pytest.warns(match="max_bill= was reached"):
            label(tickets(60), labeller=paid, max_bill=20, labels=labels)
    assert len(paid.asked) == 20


def test_answers_from_another_endpoint_are_used_with_a_warning(server, recwarn):
    label(["bug"], endpoint=server.url, model="small")
    label(["bug"], endpoint=server.url + "/", model="small")
    assert not any("has changed" in str(own.message) for own in recwarn)
    with pytest.warns(match="endpoint= has changed since the answers"):
        label(["bug"], endpoint=server.url + "/other", model="small")
    assert server.asked == ["bug"]


def test_a_run_removes_the_scratch_folders_of_dead_runs_only(tmp_path):
    (dead := tmp_path / "aia-scratch-dead").mkdir()
    (dead / "texts").write_text("private")
    dead.with_suffix(".lock").touch()
    with scratch_folder(tmp_path) as living:
        label(["bug"], labeller=first_words, cache_dir=tmp_path)
        assert [path for path in tmp_path.iterdir() if path.is_dir()] == [living]
    assert not list(tmp_path.iterdir())
