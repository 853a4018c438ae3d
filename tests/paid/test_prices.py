"""The bill is the provider's own, and --max-bill holds against it."""

import pytest

from aia.core.errors import UsageError
from aia.paid.answers import COUNTED, STATED, Answers, Charge
from tests.paid.fakes import completion, error, label, tickets

PRICES = {"price_in": 1000, "price_out": 4000}


def ask(server, texts, **options):
    return label(texts, endpoint=server.url, model="small", **options)[1]


def with_usage(content, **usage):
    status, body = completion(content)
    return status, body | {"usage": body["usage"] | usage}


@pytest.mark.parametrize("prices", [PRICES, {"price": 7}, {}])
def test_a_stated_cost_wins_over_all_prices(server, prices):
    server.respond = lambda text, request: with_usage("bug", cost=0.25)
    assert [ask(server, tickets(4), **prices)["bill"] for _ in range(2)] == [1, 1]


def test_money_is_kept_for_the_audit_where_stated_costs_are_above_the_prices(server):
    server.respond = lambda text, request: with_usage(text.split()[0], cost=3 * 0.058)
    with pytest.warns(match="max_bill= was reached"):
        summary = ask(server, tickets(80), max_bill=10, **PRICES)
    assert summary["audited_rows"] >= 4
    assert summary["unlabelled"] == {}
    assert summary["certified"] > summary["paid_rows"] / 80


@pytest.mark.parametrize("prices", [PRICES, {"price": 1}])
def test_max_bill_holds_against_stated_costs_far_above_the_prices(server, prices):
    server.respond = lambda text, request: with_usage("bug", cost=9)
    for _ in range(2):
        with pytest.warns(match="max_bill= was reached"):
            summary = ask(server, tickets(40), max_bill=50, max_tokens=16, **prices)
        assert 0 < summary["bill"] == 9 * len(server.asked) <= 50


@pytest.mark.parametrize(("price_cached", "bill"), [(100, 0.01 + 0.004 + 0.008), (None, 0.05 + 0.008)])
def test_cached_tokens(server, caplog, price_cached, bill):
    server.respond = lambda text, request: with_usage("bug", prompt_tokens_details={"cached_tokens": 40})
    assert ask(server, ["bug"], price_cached=price_cached, **PRICES)["bill"] == pytest.approx(bill)
    assert ("reused cached prompt tokens" in caplog.text) == (price_cached is None)


def test_a_filtered_text_is_charged_for_its_prompt(server):
    def respond(text, request):
        tokens.append(len(request["messages"][0]["content"]) // 4)
        if text.endswith("7"):
            return error(400, "The prompt was filtered.", "content_filter")
        tokens.append(4 * 2)
        return completion("bug", usage=(tokens[-2], 2))

    tokens = []
    server.respond = respond
    summary = ask(server, tickets(30), agree="80%", concurrency=1, **PRICES)
    assert summary["bill"] == pytest.approx(sum(tokens) / 1000, rel=0.005)
    assert summary["bill"] + summary["unconfirmed_bill"] >= sum(tokens) / 1000


def test_a_retried_call_that_states_its_cost_is_in_the_bill(server):
    server.respond = lambda text, request: with_usage("bug" if server.asked[1:] else "", cost=0.5)
    for _ in range(2):
        summary = ask(server, ["bug"], **PRICES)
        assert (summary["bill"], summary["unconfirmed_bill"]) == (1, 0)


@pytest.mark.parametrize(("price", "bill", "unpriced"), [(None, 0.5, 2), (0.75, 2, 0)])
def test_no_price_is_made_up_for_a_line_that_states_none(program, price, bill, unpriced):
    for _ in range(2):
        rows, summary = label(["bug", "bug $0.5", "other"], command=program.command(), price=price)
        assert (summary["bill"], summary["unpriced_calls"]) == (bill, unpriced)
        assert sum(row["cost"] for row in rows) == bill


def test_calls_that_were_counted_before_the_first_stated_cost_leave_the_bill():
    answers = Answers(3)
    for number, charge in enumerate([Charge(1, 0, COUNTED), Charge(0, 1, COUNTED), Charge(0.1, 0, STATED)]):
        answers.charge(number, charge)
    assert (answers.costs.tolist(), answers.bill, answers.unconfirmed) == ([0, 0, 0.1], 0.1, 0)


@pytest.mark.parametrize(("first", "second", "bill", "unpriced"), [(0.5, None, 2, 2), (None, 0.5, 1, 4)])
def test_calls_are_never_added_to_money(server, first, second, bill, unpriced):
    ask(server, tickets(8)[:4], price=first)
    summary = ask(server, tickets(8)[:6], price=second)
    assert (summary["bill"], summary["unpriced_calls"]) == (bill, unpriced)
    with pytest.raises(UsageError, match="Give price= again"):
        ask(server, tickets(8), max_bill=100)


def test_max_bill_asks_for_a_bound_before_the_first_call(program, server, journals):
    with pytest.raises(UsageError, match="as price="):
        label(tickets(3), command=program.command(), max_bill=5)
    with pytest.raises(UsageError, match="price_in= and price_out="):
        ask(server, tickets(3), max_bill=0.5)
    assert (program.asked, server.asked, list(journals.glob("*/*"))) == ([], [], [])


def test_a_cached_price_needs_the_others(server):
    with pytest.raises(UsageError, match="price_cached= also needs"):
        ask(server, ["bug"], price_cached=1)
