import json
import re
import shutil

import pytest

import aia
from tests.paid.fakes import LABELS, Function, completion, error, first_words, label, tickets
from tests.support import ROOT

KEPT = ROOT / "tests/fixtures/journal-1.jsonl"
KEPT_TEXTS = ["bug crash", "billing refund", "shrug", "other slow", "other lost", "bug busy"]


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "paid.journal"


def test_a_journal_of_version_1_is_read(journal):
    shutil.copy(KEPT, journal)
    paid = Function()
    rows, summary = label(KEPT_TEXTS, labeller=paid, model="kept", journal=journal, agree="80%")
    assert [row["label"] for row in rows] == ["bug", "billing", None, "other", "other", "bug"]
    assert [row["cost"] for row in rows] == [0.25, 0.5, 0.25, 0, 0, 0.25]
    assert sorted(paid.asked) == ["other lost", "other slow"] and summary["unpriced_calls"] == 2
    assert (summary["earlier_bill"], summary["unconfirmed_bill"]) == (1.25, 3)


@pytest.mark.parametrize("stop_after", [50, 150, 220])
def test_a_run_that_was_stopped_ends_as_if_it_had_not_been(journal, stop_after):
    texts, whole = tickets(1200), Function()
    expected, _ = label(texts, labeller=whole)
    assert 260 < len(whole.asked) < 600

    def answer(asked):
        if len(stopped.asked) > stop_after:
            del stopped.asked[-len(asked) :]
            raise ConnectionError("gone")
        return first_words(asked)

    same = {"journal": journal, "model": "mine"}
    stopped, resumed, again = Function(answer), Function(), Function()
    with pytest.raises(aia.AiaError, match="ConnectionError: gone") as raised:
        label(texts, labeller=stopped, **same)
    assert isinstance(raised.value.__cause__, ConnectionError)
    assert label(texts, labeller=resumed, labels=LABELS[::-1], **same)[0] == expected
    assert label(texts, labeller=again, **same)[0] == expected
    assert (stopped.asked + resumed.asked, again.asked) == (whole.asked, [])


def test_other_data_gets_the_answers_that_it_shares(journal):
    label(tickets(20), labeller=Function(), journal=journal)
    label(tickets(30, seed=1) + tickets(20), labeller=(paid := Function()), journal=journal)
    assert sorted(paid.asked) == sorted(tickets(30, seed=1))


def test_a_cut_anywhere_loses_only_what_follows(journal):
    texts = tickets(2)
    label(texts, labeller=Function(), journal=journal)
    whole = journal.read_bytes()
    for size in [*range(0, len(whole), 23), len(whole) - 1]:
        journal.write_bytes(whole[:size])
        label(texts, labeller=(paid := Function()), journal=journal)
        assert len(paid.asked) == 2 - len(re.findall(rb'"label": [^}]*}', whole[:size]))
        assert all(map(json.loads, journal.read_text().splitlines()))


@pytest.mark.parametrize(
    ("change", "named"),
    [({"model": "large"}, "another model"), ({"labels": ["bug", "billing"]}, "another list of labels")],
)
def test_a_changed_set_up_is_noticed(journal, change, named):
    label(["bug"], labeller=Function(), model="small", journal=journal)
    before = journal.read_bytes()
    with pytest.raises(aia.AiaError, match=named):
        label(["bug"], labeller=Function(), journal=journal, **{"model": "small"} | change)
    assert journal.read_bytes() == before


def test_a_changed_prompt_is_noticed(server, journal, tmp_path):
    same = {"endpoint": server.url, "model": "small", "journal": journal}
    label(["bug"], **same)
    (prompt := tmp_path / "prompt.txt").write_text("Which? {text}")
    with pytest.raises(aia.AiaError, match="another prompt"):
        label(["bug"], prompt=prompt, **same)


@pytest.mark.parametrize("mended", [{}, {"model": "right"}])
def test_a_set_up_that_never_worked_leaves_no_mark(journal, mended):
    with pytest.raises(aia.AiaError, match="gave no label"):
        label(tickets(20), labeller=Function(lambda texts: ["?"] * len(texts)), journal=journal)
    _, summary = label(tickets(20), labeller=Function(), journal=journal, **mended)
    assert summary["certified"] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("notes of my own", "is not a journal"),
        ('{"format": "aia-journal", "version": 3}\n', "needs a newer aia"),
        ('{"format": "aia-journal", "version": 1}\n{"text": 3\n{}\n', "line 2: the journal is damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone(journal, content, cause):
    journal.write_text(content)
    with pytest.raises(aia.AiaError, match=cause):
        label(["bug"], labeller=Function(), journal=journal)
    assert journal.read_text() == content


def test_a_damaged_certificate_is_named_and_can_be_deleted(journal):
    expected, _ = label(tickets(5), labeller=Function(), journal=journal)
    *lines, last = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines) + last.replace('"paid": "', '"paid": "AAAA'))
    with pytest.raises(aia.AiaError, match='damaged in a line that starts with "certified"'):
        label(tickets(5), labeller=Function(), journal=journal)
    journal.write_text("".join(lines))
    assert (label(tickets(5), labeller=(paid := Function()), journal=journal)[0], paid.asked) == (
        expected,
        [],
    )


def test_two_runs_cannot_share_a_journal(journal):
    def second_run(texts):
        return label(texts, labeller=Function(), journal=journal)

    with pytest.raises(aia.AiaError, match="Another run is using"):
        label(["bug"], labeller=Function(second_run), journal=journal)


def test_max_bill_counts_earlier_runs_and_their_lost_calls(journal):
    def fails(texts):
        if len(paid.asked) > 8:
            raise ConnectionError
        return first_words(texts)

    with pytest.raises(aia.AiaError):
        label(tickets(90), labeller=(paid := Function(fails)), model="mine", journal=journal, max_bill=50)
    with pytest.warns(match="max_bill= was reached"):
        label(tickets(90), labeller=(later := Function()), model="mine", journal=journal, max_bill=50)
    assert len(paid.asked) + len(later.asked) == 50


@pytest.mark.parametrize(("first", "later"), [(450, None), (None, 900), (450, 10)])
def test_a_certified_run_is_not_paid_for_again_under_another_max_bill(journal, first, later):
    expected, _ = label(tickets(600), labeller=Function(), journal=journal, max_bill=first)
    before = journal.read_bytes()
    rows, _ = label(tickets(600), labeller=Function(), journal=journal, max_bill=later)
    assert (rows, journal.read_bytes()) == (expected, before)


def test_replies_that_were_cut_off_are_asked_again_with_more_tokens(server, journal):
    texts, same = ["bug thinks long", "other"], {"endpoint": server.url, "model": "small", "journal": journal}
    server.respond = lambda text, request: (
        completion("", "length") if text == texts[0] and request["max_tokens"] < 900 else None
    )
    for max_tokens in (None, None, 100):
        with pytest.warns(match="without a label"):
            label(texts, max_tokens=max_tokens, **same)
    for _ in range(2):
        assert label(texts, max_tokens=900, **same)[1]["certified"] == 1
    assert sorted(server.asked) == [texts[0], *texts]


def test_a_stop_for_another_cause_pays_for_no_refusal_twice(server, journal):
    same = {"endpoint": server.url, "model": "small", "journal": journal, "concurrency": 1, "agree": "50%"}
    responses = iter([None, completion(None, refusal="No."), error(429, "no", "insufficient_quota")])
    server.respond = lambda text, request: next(responses, None)
    with pytest.raises(aia.AiaError, match="no credit"):
        label(tickets(4), **same)
    assert label(tickets(4), **same)[1]["bill"] == 4


def test_the_advice_after_a_stop_keeps_its_options(journal):
    def stops_naming_labels(texts):
        return first_words(texts) if len(paid.asked) <= 8 else ["?"] * len(texts)

    with pytest.raises(aia.AiaError, match=r"just one of labels=, .* the next run continues from them"):
        label(tickets(90), labeller=(paid := Function(stops_naming_labels)), journal=journal)
