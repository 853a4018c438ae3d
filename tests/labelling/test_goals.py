import numpy as np
import pytest

import aia
from tests.labelling.conftest import rendered
from tests.paid.fakes import Function, first_words, label, tickets

RARE = {"recall": "90%", "precision": "90%", "positive": "other"}


def recall_of(rows, truth, name):
    return np.mean([row["label"] == name for row, own in zip(rows, truth, strict=True) if own == name])


@pytest.fixture
def unlearnable():
    """Texts of which every 25th is "other", though nothing in its words says so."""
    texts = tickets(800, shares=[0.5, 0.5, 0])
    truth = dict(zip(texts, first_words(texts), strict=True)) | dict.fromkeys(texts[::25], "other")
    return texts, truth


def test_a_rare_label_that_cannot_be_learned_is_paid_for(unlearnable):
    texts, truth = unlearnable
    rows, _ = label(texts, labeller=lambda asked: map(truth.get, asked), agree="90%")
    assert recall_of(rows, truth.values(), "other") >= 0.75


def test_a_run_whose_money_ends_while_a_label_is_missed_says_so_and_can_go_on(unlearnable):
    texts, truth = unlearnable
    paid = Function(lambda asked: [truth[text] for text in asked])
    with pytest.warns(match="max_bill= was reached, so too many rows of other seem to be missed"):
        _, summary = label(texts, labeller=paid, agree="90%", max_bill=400, model="same")
    assert (summary["promise_holds"], summary["short_labels"]) == (True, ["other"])
    assert "you saved" not in rendered(summary)
    assert label(texts, labeller=paid, agree="90%", model="same")[1]["short_labels"] == []
    assert len(paid.asked) == len(set(paid.asked)) > 400


def test_a_low_agreement_lets_a_label_go(unlearnable):
    texts, truth = unlearnable
    assert label(texts, labeller=lambda asked: map(truth.get, asked), agree="50%")[1]["paid_rows"] < 150


@pytest.mark.parametrize("batch", [False, True])
def test_recall_and_precision_are_certified_and_replayed(batch):
    texts, paid = tickets(3000, shares=[0.47, 0.47, 0.06]), Function()
    rows, summary = label(texts, labeller=paid, batch=batch, model="same", **RARE)
    recall, precision = summary["promises"]
    assert recall_of(rows, first_words(texts), "other") >= recall["certified"] >= 0.9
    assert (precision["name"], precision["label"], precision["holds"]) == ("precision", "other", True)
    assert (summary["promised"], summary["certified"]) == (None, None)
    assert (asked := len(paid.asked)) < 1000
    assert 'of the rows that the paid model would label "other" have that label.' in rendered(summary)
    again = label(texts, labeller=paid, batch=batch, model="same", **RARE)
    assert (again[0], again[1]["promises"], len(paid.asked)) == (rows, summary["promises"], asked)


def test_agreement_is_promised_beside_them_only_if_it_is_given():
    _, summary = label(tickets(500), labeller=first_words, precision="80%", positive="BUG", agree="90%")
    assert [(own["name"], own["holds"]) for own in summary["promises"]] == [
        ("agreement", True),
        ("precision", True),
    ]


def test_the_positive_label_is_the_rarer_of_two_also_in_a_replay():
    texts, paid = tickets(400, shares=[0.8, 0.2, 0]), Function()
    for labels in (["bug", "billing"], ["billing", "bug"]):
        _, summary = label(texts, labels=labels, labeller=paid, model="same", recall="80%")
        assert summary["promises"][0]["label"] == "billing"
    assert summary["earlier_bill"] == summary["bill"] == len(paid.asked)


def test_the_rarer_label_is_that_of_the_rows_and_not_of_the_texts():
    texts = tickets(300, shares=[0.7, 0, 0.3]) + 2000 * ["other thanks"]
    _, summary = label(texts, labels=["bug", "other"], labeller=first_words, precision="60%", agree="50%")
    assert summary["promises"][1]["label"] == "bug"


def test_a_precision_of_no_rows_says_so():
    _, summary = label(tickets(20, shares=[1, 0, 0]), labeller=first_words, precision="90%", positive="other")
    assert rendered(summary).endswith('No row has the label "other".')


def test_full_recall_pays_for_every_row_that_is_not_given_the_label():
    rows, _ = label(tickets(300), labeller=first_words, recall="100%", positive="bug")
    assert {row["label"] for row in rows if row["by"] == "aia"} <= {"bug"}


@pytest.mark.parametrize("max_bill", [150, 230, 300])
def test_a_recall_that_the_money_does_not_reach_is_reported(max_bill):
    with pytest.warns(
        match='max_bill= was reached, so .* recall of "other" is certified, short of the promised 90%'
    ):
        label(tickets(1000, shares=[0.48, 0.48, 0.04]), labeller=first_words, max_bill=max_bill, **RARE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": "90%"}, "Name it with positive=, from: bug, billing, other"),
        ({"recall": "90%", "positive": "spam"}, '"spam", which is not in labels='),
        ({"positive": "bug"}, "applies only to recall= and precision="),
        ({"precision": "0.9", "positive": "bug"}, "with the % sign"),
    ],
)
def test_a_wrong_promise_is_refused_before_any_call(options, message):
    with pytest.raises(aia.AiaError, match=message):
        label(["bug"], labeller=(paid := Function()), **options)
    assert not paid.asked
