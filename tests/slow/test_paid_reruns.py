"""Runs that go on from a journal after failed calls or a limit on the bill."""

import warnings
from contextlib import nullcontext

import pytest

from aia.promises.audit import Audit
from tests.paid import conftest, test_calls, test_journal
from tests.paid.fakes import LABELS, Function, completion, error, label, tickets

made_up_key_and_short_waits, server = conftest.made_up_key_and_short_waits, conftest.server
ask, journal = test_calls.ask, test_journal.journal


@pytest.mark.parametrize("copies", [1, 200])
def test_a_later_run_pays_only_for_the_calls_that_failed(server, journal, copies):
    texts = ["bug odd"] * copies + tickets(700)
    failing = {texts[0], *texts[copies::60]}
    server.respond = lambda text, request: error(400, "not now") if text in failing else None
    same = {"endpoint": server.url, "model": "small", "journal": journal, "agree": "90%"}
    with pytest.warns(match="without a label") if copies > 1 else nullcontext():
        _, first = label(texts, **same)
    failed, failing, server.asked = failing.intersection(server.asked), set(), []
    _, second = label(texts, **same)
    assert first["paid_texts"] < 400
    assert (sorted(server.asked), second["unlabelled"], second["promise_holds"]) == (sorted(failed), {}, True)
    assert failed


@pytest.mark.parametrize("is_named", [True, False])
def test_the_audits_of_runs_that_raise_max_bill_share_one_risk(journal, monkeypatch, is_named):
    journal = journal if is_named else None
    levels, most_wrong = [], Audit.most_wrong
    monkeypatch.setattr(Audit, "most_wrong", lambda *given: levels.append(given[-1]) or most_wrong(*given))
    for max_bill, labels in zip((20, 40, 40, 60), 2 * [LABELS, LABELS[::-1]], strict=True):
        with pytest.warns(match="max_bill= was reached"):
            label(tickets(600), labeller=Function(), journal=journal, max_bill=max_bill, labels=labels)
    assert label(tickets(600), labeller=Function(), journal=journal)[1]["promise_holds"]
    # A bound that is computed again, as in the replay, is no new look.
    assert (len(set(levels)), sum(set(levels))) == (4, pytest.approx(0.05))


def test_a_replay_with_no_money_for_its_failed_calls_certifies_the_same(server, journal):
    texts, same = tickets(600), {"endpoint": server.url, "model": "small", "journal": journal}
    server.respond = lambda text, request: error(400, "not now") if text in texts[::20] else None
    with pytest.warns(match="max_bill= was reached"):
        first, second = (label(texts, max_bill=140, **same)[1] for _ in range(2))
    assert first["unlabelled"]
    assert first["certified"] == second["certified"] > 0.7


def test_a_fault_that_outlasts_the_run_does_not_make_it_buy_every_row(server, ask):
    _, clean = label(texts := tickets(400), labeller=Function(), agree="90%")
    server.respond = lambda text, request: completion(None) if text in texts[::3] else None
    with pytest.warns(match="run again later"):
        ask(texts, agree="90%")
    server.respond = lambda text, request: None
    assert ask(texts, agree="90%")[1]["promise_holds"]
    assert len(set(server.asked)) <= 1.1 * clean["paid_texts"] < 300


@pytest.mark.parametrize("recall", ["90%", "100%"])
def test_a_run_for_recall_goes_on_with_its_audit_after_failed_calls(server, journal, recall):
    texts = tickets(900, shares=[0.45, 0.45, 0.1])
    failing = set(texts[::30])
    server.respond = lambda text, request: error(400, "not now") if text in failing else None
    same = {
        "endpoint": server.url,
        "model": "small",
        "journal": journal,
        "recall": recall,
        "positive": "other",
    }
    with pytest.warns(match="without a label"):
        rows, _ = label(texts, **same)
    failed, failing, server.asked = failing.intersection(server.asked), set(), []
    again, summary = label(texts, **same)
    assert (sorted(server.asked), summary["promise_holds"]) == (sorted(failed), True)
    assert all(row["audited"] for row, own in zip(rows, again, strict=True) if own["audited"])


def test_texts_that_crash_the_labeller_may_be_positive(journal):
    texts = tickets(900, shares=[0.4, 0.4, 0.2])
    crashing = {text for text in texts[::4] if text.startswith("other")}

    def answer(asked):
        if crashing.intersection(asked):
            raise ConnectionError
        return [text.split()[0] for text in asked]

    with warnings.catch_warnings(action="ignore"):
        rows, summary = label(texts, labeller=answer, journal=journal, recall="95%", positive="other")
    found = [
        row["label"] == "other" for row, text in zip(rows, texts, strict=True) if text.startswith("other")
    ]
    assert summary["promises"][0]["certified"] <= sum(found) / len(found) < 1
