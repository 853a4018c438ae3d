"""What an endpoint is sent, and what is given up where it is rejected."""

import json
import warnings
from contextlib import suppress

import pytest

import aia
from aia.core.errors import UsageError
from tests.paid.fakes import LABELS, completion, error, first_words, label, tickets

USUAL = {"model", "messages", "temperature", "max_tokens", "response_format"}


def ask(server, texts, **options):
    rows, summary = label(texts, endpoint=server.url, model="small", **options)
    assert [row["label"] for row in rows] == first_words(texts)
    return summary


def test_the_reply_can_only_be_a_label(server):
    server.respond = lambda text, request: completion(json.dumps({"label": text.split()[0]}))
    ask(server, tickets(2))
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"] == {"label": {"type": "string", "enum": LABELS}}


def test_a_limit_too_low_for_json_asks_for_text(server):
    ask(server, tickets(1), max_tokens=4)
    assert server.requests[0].keys() == USUAL - {"response_format"}


@pytest.mark.parametrize(
    ("rejected", "status", "complaint"),
    [
        ({"temperature"}, 400, "`temperature` is deprecated."),
        ({"response_format"}, 500, "JSON mode is not enabled."),
        ({"response_format"}, 404, "No endpoints can handle the requested parameters."),
        ({"temperature"}, 422, "Ungültige Anfrage"),
        ({"response_format", "temperature", "max_tokens"}, 400, "Bad request"),
    ],
)
def test_a_rejected_field_is_dropped_and_no_other(server, rejected, status, complaint):
    server.respond = lambda text, request: error(status, complaint) if rejected & request.keys() else None
    assert ask(server, tickets(20))["bill"] == 20
    assert server.requests[-1].keys() - {"max_completion_tokens"} == USUAL - rejected
    assert len(server.requests) <= 20 + 8 + 2 * 8


@pytest.mark.parametrize(
    ("status", "complaint"), [(400, "Bad request"), (500, "The reply broke the schema.")]
)
def test_a_rejection_that_is_charged_for_counts_against_the_bill(server, status, complaint):
    server.respond = lambda text, request: (status, {"error": complaint, "usage": {"cost": 1}})
    with suppress(aia.AiaError), warnings.catch_warnings(action="ignore"):
        label(tickets(50), endpoint=server.url, model="small", price=1, max_bill=5)
    assert 0 < len(server.requests) <= 5


def test_a_passing_rejection_drops_nothing(server):
    server.respond = lambda text, request: error(400, "Bad request") if len(server.requests) <= 2 else None
    ask(server, tickets(5), concurrency=1)
    assert server.requests[-1].keys() == USUAL


def test_a_server_that_meets_a_schema_with_silence_is_asked_for_text(server):
    server.respond = lambda text, request: completion("") if "response_format" in request else None
    ask(server, tickets(10), concurrency=1)
    assert len(server.requests) == 10 + 3


def test_the_limit_that_bounds_the_bill_is_never_dropped(server):
    server.respond = lambda text, request: error(400, "max_tokens, max_completion_tokens: no")
    with pytest.raises(aia.AiaError, match="rejected the request"):
        ask(server, tickets(1), price_in=1, price_out=1, max_bill=1)
    assert all(own.keys() & {"max_tokens", "max_completion_tokens"} for own in server.requests)


def test_request_adds_and_removes_fields(server):
    ask(server, tickets(1), request='{"reasoning_effort": "low", "temperature": null}')
    assert server.requests[0].keys() == USUAL - {"temperature"} | {"reasoning_effort"}


def test_the_users_own_field_is_not_dropped(server):
    server.respond = lambda text, request: error(400, "Bad temperature") if "temperature" in request else None
    with pytest.raises(aia.AiaError, match=r"Bad temperature.*request="):
        ask(server, tickets(1), request={"temperature": 9})


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("low", "needs a JSON object"),
        ("[1]", "needs a JSON object"),
        ({"stream": True}, 'cannot change "stream"'),
        ({"max_tokens": 9000}, "Give that as max_tokens="),
        ({"max_tokens": None}, "max_bill= needs a limit"),
    ],
)
def test_a_request_that_cannot_work_is_refused(server, request_, cause):
    with pytest.raises(UsageError, match=cause):
        ask(server, tickets(1), request=request_, price_in=1, price_out=1, max_bill=1)


def test_an_address_keeps_its_query(server):
    label(["bug"], endpoint=f"{server.url}/chat/completions?api-version=2", model="small")
    assert server.paths == {"/v1/chat/completions?api-version=2"}
