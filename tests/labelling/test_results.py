import re

import pytest

from tests.labelling.conftest import rendered
from tests.paid.fakes import completion, error, first_words, label, tickets


def test_each_label_has_its_share_and_recall_with_intervals():
    texts = tickets(1500, shares=[0.48, 0.48, 0.04])
    _, summary = label(texts, labeller=first_words)
    rare, share = summary["by_label"][2], summary["shares"][2]
    assert rare["interval"][0] < 0.9 < rare["recall"] <= rare["interval"][1]
    assert (share["group"], share["label"]) == (None, "other")
    assert share["interval"][0] < first_words(texts).count("other") / 1500 < share["interval"][1]
    assert re.search(r"other .* \d\.\d% \(\d\.\d to \d\.\d\) .*% \([5-8]\d to 100\)", rendered(summary))


def test_the_audited_rows_are_marked_and_the_steps_add_up_to_the_bill():
    rows, summary = label(2 * tickets(600), labeller=first_words, price=0.5)
    assert sum(row["audited"] for row in rows) == summary["audited_rows"] > 0
    assert {row["by"] for row in rows if row["audited"]} == {"paid"}
    assert summary["steps"][0]["stage"] == "sample"
    assert (summary["steps"][-1]["paid_texts"], summary["steps"][-1]["bill"]) == (
        summary["paid_texts"],
        summary["bill"],
    )


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (completion("Let me", "length"), r"cut off at max_tokens= \(Let me\)\. Raise max_tokens="),
        (error(500, "Out of order"), r"the server failed \(.*Out of order\)\. Check the server"),
    ],
)
def test_the_advice_is_by_cause(server, response, advice):
    server.respond = lambda text, request: response if text == "other" else None
    for _ in range(2):
        with pytest.warns(match=advice):
            _, summary = label(["bug", "other"], endpoint=server.url, model="small")
    assert re.search(advice.replace("max_tokens=", "--max-tokens"), rendered(summary))


def test_a_run_that_falls_short_claims_no_saving():
    with pytest.warns(match="max_bill= was reached"):
        _, summary = label(tickets(30), labeller=first_words, max_bill=5)
    assert "The bill is 5. Paying for every row would cost about 30." in rendered(summary)
