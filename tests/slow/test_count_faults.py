"""`aia count` against fake servers whose calls fail, whose batches expire, or that cost too much."""

import pytest

from tests.labelling.test_count import count, covers
from tests.paid import conftest, test_batches
from tests.paid.fakes import error, tickets
from tests.paid.test_batches import Killed, kill_at

TEXTS = tickets(1500)
made_up_key_and_short_waits, server = conftest.made_up_key_and_short_waits, conftest.server
batch_server = test_batches.server


def ask(server, **options):
    return count(
        TEXTS, **{"labeller": None, "endpoint": server.url, "model": "small", "within": "8%"} | options
    )


def test_failed_calls_widen_the_intervals_until_a_later_run_has_their_answers(server):
    server.respond = lambda text, request: error(500, "Down.") if text.startswith("bug") else None
    with pytest.warns(UserWarning, match="No label for|rows failed, so one of the shares"):
        short = ask(server, within="15%")
    assert covers(short, TEXTS) and not short.to_dict()["is_within"]
    server.respond = lambda text, request: None
    assert covers(mended := ask(server, within="15%"), TEXTS) and mended.to_dict()["is_within"]


def test_expired_batches_and_a_kill_pay_for_nothing_twice(batch_server, monkeypatch):
    batch_server.ending = lambda number: ("expired", 0.5) if number == 1 else ("completed", 1)
    kill_at(monkeypatch, "id", count=2)
    with pytest.raises(Killed):
        ask(batch_server, batch=True)
    result = ask(batch_server, batch=True)
    assert covers(result, TEXTS) and len(batch_server.sent) <= 6
    assert ask(batch_server, batch=True).shares == result.shares
    assert len(batch_server.charged) == len(set(batch_server.charged)) == result.paid


def test_waves_keep_to_max_bill_and_go_on_with_a_higher_one(batch_server):
    options = {"batch": True, "price": 1, "within": "3%"}
    for _ in range(2):
        with pytest.warns(UserWarning, match="max_bill= was reached"):
            short = ask(batch_server, max_bill=80, **options)
        assert short.bill == len(batch_server.charged) == 80 and covers(short, TEXTS)
    assert ask(batch_server, max_bill=2000, **options).paid == len(batch_server.charged)
