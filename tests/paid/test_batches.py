"""`--batch`, against a fake of the batch interface."""

import json
import sys

import pytest

import aia
import aia.paid.batches.server
from tests.paid.batch_server import BatchInterface, first_word
from tests.paid.fakes import LABELS, Function, error, first_words, label, tickets

TEXTS = tickets(700)
FEW = TEXTS[:40]


class Killed(BaseException):
    """Ends a run as a kill does, with no handler that could tidy up."""


@pytest.fixture
def server(monkeypatch):
    pytest.importorskip("openai", reason='needs the openai extra: pip install ".[openai]"')
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("aia.paid.batches.server._FIRST_WAIT", 0.0001)
    with BatchInterface() as started:
        yield started


def run(server, texts=TEXTS, **options):
    return label(texts, **{"endpoint": server.url, "model": "small", "batch": True} | options)


def assert_done(server, result, texts=TEXTS):
    rows, summary = result
    right = sum(row["label"] == own for row, own in zip(rows, first_words(texts), strict=True))
    assert summary["promise_holds"]
    assert right >= summary["certified"] * len(texts)
    assert len(server.charged) == len(set(server.charged)) == summary["bill"]
    assert not server.files


def kill_at(monkeypatch, field, count=1, is_written=False):
    """Kills the run at the nth line with this field, just before or after the journal has it."""
    record, seen = aia.paid.journal.Journal.record_batch, []

    def record_or_die(journal, entry):
        seen.extend([entry] * (field in entry))
        dies = field in entry and len(seen) == count
        if is_written or not dies:
            record(journal, entry)
        if dies:
            raise Killed

    monkeypatch.setattr("aia.paid.journal.Journal.record_batch", record_or_die)


def test_a_job_takes_a_few_waves_and_then_replays_with_no_request(server):
    assert_done(server, first := run(server))
    assert 2 <= len(server.sent) <= 6
    assert len(server.charged) < 350
    server.before = lambda *call: error(400, "Nothing should be sent.")[:2]
    assert run(server)[0] == run(server, batch=False)[0] == first[0]


def test_a_run_that_is_killed_after_failed_lines_goes_on_as_it_would_have(server, monkeypatch, tmp_path):
    server.ending = lambda number: ("expired", 0.8) if number <= 2 else ("completed", 1)
    run(server, journal=tmp_path / "whole.journal")
    whole, server.sent, server.charged, server.batches = server.sent, [], [], {}
    kill_at(monkeypatch, "id", count=len(whole))
    with pytest.raises(Killed):
        run(server, journal=tmp_path / "killed.journal")
    assert_done(server, run(server, journal=tmp_path / "killed.journal"))
    assert server.sent == whole


def test_a_batch_under_way_is_not_paid_for_again_with_other_options_or_data(server, monkeypatch, tmp_path):
    same = {"journal": tmp_path / "paid.journal"}
    kill_at(monkeypatch, "id", is_written=True)
    with pytest.raises(Killed):
        run(server, FEW, **same)
    with pytest.raises(aia.AiaError, match=r"still open.*batch="):
        run(server, FEW, batch=False, **same)
    assert run(server, FEW[:30], seed=1, **same)[1]["bill"] == 30
    assert_done(server, run(server, FEW, **same), FEW)
    assert len(server.sent) == 1


def test_a_batch_of_other_data_that_the_server_has_lost_blocks_no_job(server, monkeypatch):
    kill_at(monkeypatch, "id", is_written=True)
    with pytest.raises(Killed):
        run(server, FEW)
    server.files.clear()
    server.before = lambda method, path: (404, {}) if path.endswith("batch-1") else None
    assert_done(server, run(server, TEXTS[:45]), TEXTS[:45])


def test_a_request_that_has_changed_since_the_first_batch_was_sent_is_noticed(server, monkeypatch):
    kill_at(monkeypatch, "id", is_written=True)
    with pytest.raises(Killed):
        run(server, FEW)
    with pytest.warns(match="request= has changed"):
        assert_done(server, run(server, FEW, request={"reasoning_effort": "high"}), FEW)


def test_two_jobs_that_wait_for_one_batch_both_get_its_answers(server, monkeypatch):
    wait_for, others = aia.paid.batches.server.BatchServer._wait_for, [TEXTS[:45]]

    def lets_another_job_finish_first(own, batch):
        if others:
            run(server, others.pop(), labels=LABELS[::-1])
        return wait_for(own, batch)

    monkeypatch.setattr("aia.paid.batches.server.BatchServer._wait_for", lets_another_job_finish_first)
    assert [row["label"] for row in run(server, FEW)[0]] == first_words(FEW)
    assert (sorted(server.charged), server.files) == (sorted(TEXTS[:45]), {})


def test_a_queue_with_no_room_at_all_stops_the_run(server):
    server.errors, server.ending = [{"message": "The queue is full."}], lambda number: ("failed", 0)
    with pytest.raises(aia.AiaError, match="queue is full"):
        run(server, FEW)
    assert (list(map(len, server.sent)), server.files) == (2 * [40, 20, 10, 5], {})


def test_the_error_file_tells_a_bad_text_from_a_passing_fault(server):
    def respond(text, request):
        if text == FEW[0]:
            return error(400, "Too many tokens.", "context_length_exceeded")[:2]
        return error(500, "Oops.")[:2] if len(server.sent) == 1 and text in FEW[:6] else None

    server.respond = respond
    rows, summary = run(server, FEW)
    assert [row["label"] for row in rows] == [None, *first_words(FEW[1:])]
    assert summary["unlabelled"] == {"the text is too long": 1}
    assert sorted(server.sent[1]) == sorted(FEW[1:6])


def test_texts_that_broke_the_promise_are_asked_again_by_the_next_run(server):
    server.respond = lambda text, request: error(400, "Too long for the context size.")[:2] * (text[-1] < "3")
    with pytest.warns(match="stopped paying"):
        run(server)
    assert len(server.sent) == 1
    server.respond = lambda text, request: None
    assert_done(server, run(server))


@pytest.mark.parametrize(
    ("ending", "said", "batches"),
    [(("cancelled", 0.5), "cancelled", 1), (("failed", 0), "takes no batches", 2)],
)
def test_a_cancelled_batch_or_two_lost_waves_stop_the_run_and_keep_the_answers(server, ending, said, batches):
    server.ending = lambda number: ending
    with pytest.raises(aia.AiaError, match=said):
        run(server, FEW)
    assert (len(server.sent), server.files) == (batches, {})
    server.ending = lambda number: ("completed", 1)
    assert_done(server, run(server, FEW), FEW)


def test_six_waves_are_the_most_and_the_next_run_goes_on(server):
    server.ending = lambda number: ("expired", 0.1)
    with pytest.warns(match="last wave"):
        run(server, FEW)
    assert len(server.sent) == 6
    server.ending = lambda number: ("completed", 1)
    assert_done(server, run(server, FEW), FEW)


def test_a_field_that_the_server_rejects_is_given_up_for_good(server, monkeypatch):
    server.respond = lambda text, request: error(400, "No temperature here.")[:2] * ("temperature" in request)
    kill_at(monkeypatch, "asked", count=2, is_written=True)
    with pytest.raises(Killed):
        run(server)
    assert_done(server, run(server))
    assert sum(map(len, server.sent[1:])) == len(server.charged)


@pytest.mark.parametrize("missing", ["/v1/files", "/v1/batches"])
def test_a_server_with_no_batch_interface(server, missing):
    server.before = lambda method, path: (404, {}) if path == missing else None
    with pytest.raises(aia.AiaError, match=r"no batch interface.*Leave out batch=True.*/v1\.$"):
        run(server, FEW)
    assert not server.files


@pytest.mark.parametrize(
    "call", [("POST", "/v1/files"), ("POST", "/v1/batches"), ("GET", "/v1/batches/batch-1")]
)
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_server_error_on_the_way_sends_nothing_twice(server, call, when):
    faults = [(502, {})]
    setattr(server, when, lambda *own: faults.pop() if own == call and faults else None)
    assert_done(server, run(server, FEW), FEW)
    assert (len(server.sent), faults) == (1, [])


def test_files_that_could_not_be_deleted_are_deleted_by_the_next_run(server, caplog):
    server.before = lambda method, path: (403, {}) if method == "DELETE" else None
    run(server, FEW)
    assert "still has the files" in caplog.text
    server.before = lambda *call: None
    assert_done(server, run(server, FEW), FEW)


@pytest.mark.parametrize(("limit", "most"), [("_MOST_LINES", 15), ("_MOST_BYTES", 10_000)])
def test_a_large_wave_is_split_into_batches_that_run_together(server, monkeypatch, limit, most):
    monkeypatch.setattr(f"aia.paid.batches.server.{limit}", most)
    server.ending = lambda number: ("completed", sum(map(len, server.sent)) == len(FEW))
    assert_done(server, run(server, FEW), FEW)
    assert len(server.sent) > 2


def test_an_audit_that_max_bill_keeps_out_of_one_wave_takes_several(server):
    """A call costs 58 millionths, and counts as 1,600 until it is answered."""
    _, summary = run(server, price_in=1, price_out=4, max_bill=0.1)
    assert summary["promise_holds"]
    assert summary["audited_rows"] > max(map(len, server.sent))
    assert len(server.sent) <= 6


@pytest.mark.parametrize("cost", [3, 25])
def test_max_bill_holds_where_the_server_states_far_more_than_the_price(server, cost):
    def respond(text, request):
        status, body = first_word(text, request)
        return status, body | {"usage": {"cost": cost}}

    server.respond = respond
    with pytest.warns(match="max_bill= was reached"):
        run(server, price=1, max_bill=100)
    assert 75 <= cost * len(server.charged) <= 100


def test_a_function_gets_each_wave_in_one_call():
    sizes = []
    paid = Function(lambda texts: sizes.append(len(texts)) or first_words(texts))
    assert label(TEXTS, labeller=paid, batch=True)[1]["promise_holds"]
    assert len(sizes) <= 6
    assert sizes[0] >= 100


def test_a_command_may_read_a_whole_wave_before_it_answers(tmp_path):
    script = """import json, sys
rows = list(map(json.loads, sys.stdin))
print(len(rows), file=open(sys.argv[1], "a"))
for row in rows[::-1][:30]:
    print(json.dumps({"id": row["id"], "label": row["text"].split()[0]}))
"""
    rows, _ = label(
        FEW, command=[sys.executable, "-S", "-c", script, str(log := tmp_path / "log")], batch=True
    )
    assert [row["label"] for row in rows] == first_words(FEW)
    assert list(map(json.loads, log.read_text().split())) == [40, 10]
