"""`--batch` while batches fail, the run is killed, or the money runs out."""

from itertools import compress
from pathlib import Path

import pytest

import aia
import aia.paid.batches.server
from tests.paid import test_batches
from tests.paid.batch_server import ENDINGS
from tests.paid.fakes import first_words
from tests.paid.test_batches import FEW, TEXTS, Killed, assert_done, kill_at, run

server = test_batches.server


@pytest.mark.parametrize("field", ["texts", "file", "id", "read", "deleted", "asked"])
@pytest.mark.parametrize("is_written", [False, True])
def test_a_kill_at_any_step_sends_nothing_twice_and_leaves_no_file(server, monkeypatch, field, is_written):
    kill_at(monkeypatch, field, is_written=is_written)
    with pytest.raises(Killed):
        run(server, FEW)
    assert_done(server, run(server, FEW), FEW)
    assert len(server.sent) == 1


@pytest.mark.parametrize("edited", [TEXTS[:45], TEXTS[5:45]], ids=["rows added", "rows added and removed"])
@pytest.mark.parametrize("has_id", [False, True])
def test_data_that_is_edited_while_a_batch_is_under_way_picks_it_up(server, monkeypatch, edited, has_id):
    kill_at(monkeypatch, "id", is_written=has_id)
    with pytest.raises(Killed):
        run(server, FEW)
    with pytest.raises(aia.AiaError, match=r"still open.*batch="):
        run(server, edited, batch=False)
    for texts in (edited, edited, FEW):
        assert [row["label"] for row in run(server, texts)[0]] == first_words(texts)
    assert (sorted(server.charged), server.files) == (sorted(TEXTS[:45]), {})


@pytest.mark.parametrize("kill", [None, "refused", "read"])
@pytest.mark.parametrize("is_refused_at_once", [False, True])
def test_a_wave_too_large_for_the_queue_goes_in_parts(server, monkeypatch, is_refused_at_once, kill):
    def queued():
        waiting = (own["status"] not in ENDINGS for own in server.batches.values())
        return sum(map(len, compress(server.sent, waiting)))

    def refuses(*call):
        if call == ("POST", "/v1/batches") and queued() > 15:
            server.batches.popitem()
            server.sent.pop()
            return 400, {"error": server.errors[0]}
        return None

    server.errors = [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}]
    server.ending = lambda number: ("failed", 0) if queued() > 15 else ("completed", 1)
    if is_refused_at_once:
        server.after = refuses
    if kill:
        kill_at(monkeypatch, kill, is_written=True)
        with pytest.raises(Killed):
            run(server, FEW)
    assert_done(server, (result := run(server, FEW)), FEW)
    assert Path(result[1]["journal"]).read_text().count('"wave"') == 1


@pytest.mark.parametrize("ending", [("expired", 0.5), ("expired", 0), ("failed", 0), ("completed", 0.7)])
@pytest.mark.parametrize("wave", [1, 2])
def test_a_wave_that_ends_badly_is_made_up_for_within_the_six(server, ending, wave):
    server.ending = lambda number: ending if number == wave else ("completed", 1)
    assert_done(server, run(server))
    assert len(server.sent) <= 6


@pytest.mark.parametrize("prices", [{"price": 1e-4}, {"price_in": 1, "price_out": 25, "max_tokens": 4}])
def test_max_bill_holds_and_a_higher_one_goes_on(server, prices):
    """Each call costs 0.0001."""
    with pytest.warns(match="max_bill= was reached"):
        run(server, max_bill=0.004, **prices)
    assert 10 < len(server.charged) <= 40
    assert len(server.sent) <= 6
    assert run(server, max_bill=1, **prices)[1]["promise_holds"]
    assert len(server.charged) == len(set(server.charged))
