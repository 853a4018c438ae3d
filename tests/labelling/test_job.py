import sys
import threading

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.paid.question import LabelSet
from tests.paid.fakes import LABELS, Function, first_words, label, tickets


def agreement(rows, truth):
    return np.mean([row["label"] == own for row, own in zip(rows, truth, strict=True)])


def test_an_easy_corpus_is_mostly_labelled_for_free():
    texts = tickets(2000)
    rows, summary = label(texts, labeller=(paid := Function()), price=0.5)
    assert agreement(rows, first_words(texts)) >= summary["certified"] >= 0.95
    assert len(paid.asked) < 500
    assert {text for text, row in zip(texts, rows, strict=True) if row["by"] == "paid"} == set(paid.asked)
    assert sum(row["cost"] for row in rows) == summary["bill"] == len(paid.asked) / 2
    assert summary["full_bill"] == 1000


def test_labels_that_cannot_be_learned_are_paid_for():
    truth = dict(zip(tickets(400), first_words(tickets(400, seed=1)), strict=True))
    rows, summary = label(list(truth), labeller=lambda texts: map(truth.get, texts))
    assert agreement(rows, truth.values()) >= 0.95
    assert summary["paid_rows"] > 350


def test_equal_texts_are_paid_for_once_and_empty_ones_never():
    rows, summary = label(["bug", " ", "bug", None, "bug "], labeller=(paid := Function()))
    assert sorted(paid.asked) == ["bug", "bug "]
    assert [(row["by"], row["cost"], row["skipped"]) for row in rows] == [
        ("paid", 1, None), (None, 0, "empty text"), ("paid", 0, None), (None, 0, "empty text"), ("paid", 1, None),
    ]  # fmt: skip
    assert (summary["rows"], summary["paid_texts"]) == (3, 2)


def test_full_agreement_pays_for_every_row():
    _, summary = label(tickets(300), labeller=first_words, agree="100%")
    assert (summary["paid_rows"], summary["certified"]) == (300, 1)


def test_texts_without_a_word_in_common():
    texts = [chr(0x2000 + 0x10 + at % 7) * (1 + at // 7) for at in range(300)]
    rows, _ = label(texts, labeller=lambda asked: ["bug"] * len(asked))
    assert {row["label"] for row in rows} == {"bug"}


@pytest.mark.parametrize("max_bill", [0, 1, 40])
def test_at_max_bill_all_rows_are_written_with_what_holds(max_bill):
    texts = tickets(500)
    with pytest.warns(match="max_bill= was reached"):
        rows, summary = label(texts, labeller=(paid := Function()), max_bill=max_bill)
    assert len(paid.asked) == max_bill
    assert agreement(rows, first_words(texts)) >= summary["certified"] >= max_bill / 500
    assert sum(row["label"] is None for row in rows) == (0 if max_bill else 500)


def test_a_max_bill_that_is_enough_is_not_used_up():
    _, summary = label(tickets(2000), labeller=first_words, max_bill=800)
    assert summary["promise_holds"]
    assert summary["bill"] < 500


def test_a_function_runs_on_the_callers_thread_unless_asked():
    threads, together = set(), threading.Barrier(2, timeout=20)

    def note_thread(texts):
        threads.add(threading.current_thread())
        return first_words(texts)

    def meet(texts):
        if len(texts) == 32:
            together.wait()
        return first_words(texts)

    label(tickets(72), labeller=note_thread)
    assert threads == {threading.current_thread()}
    assert label(tickets(72), labeller=meet, concurrency=2)[1]["certified"] == 1


def test_a_function_that_exits_on_its_thread_stops_the_run():
    with pytest.raises(aia.AiaError, match="SystemExit"):
        label(["bug"], labeller=lambda texts: sys.exit(3), concurrency=2)


def test_labels_keep_their_type():
    assert label(["1 a", "2 b"], labels=[1, 2], labeller=first_words)[0][0]["label"] == 1
    assert label(["1 a", "2 b"], labels=["1", "2"], labeller=first_words)[0][0]["label"] == "1"


@pytest.mark.parametrize(
    ("reply", "place"),
    [
        (" Bug.\n", 0),
        ('"feature request"', 1),
        ("<think>a bug?</think>\nC++", 2),
        ('```json\n{"label": "bug"}\n```', 0),
        ("5.0", 3),
        ("bug or feature request", None),
        ("debug", None),
        ("", None),
    ],
)
def test_replies(reply, place):
    assert LabelSet.parse("bug,feature request,C++,5").named_by(reply) == place


def test_dry_run_from_python():
    [quote] = aia.label(pa.table({"text": ["a", "b", "a"]}), labels=LABELS, price=2, dry_run=True).to_pylist()
    assert (quote["rows"], quote["texts"], quote["bill"]) == (3, 2, 4)
