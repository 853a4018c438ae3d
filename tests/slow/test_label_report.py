"""The page of `aia label --report` for a whole run."""

import re

from tests.labelling.test_summary_files import words_of
from tests.paid.fakes import Function, label, tickets


def test_the_parts_of_the_bill_add_up_and_a_first_run_has_no_earlier_one(tmp_path):
    prices = {"price": 1, "cheap_price": 0.01, "cheap_labeller": Function(), "cheap_model": "small"}
    _, summary = label(tickets(600), labeller=Function(), report=tmp_path / "r.html", **prices)
    page = words_of(tmp_path / "r.html")
    assert summary["cheap_bill"] and "Earlier runs" not in page and "so you saved" in page
    by_stage, by_source = page.split("Where the labels came from")
    for table in (by_stage.split("paid for texts")[1].split("The promise measure")[0], by_source):
        parts = map(
            float, re.findall(r"(\d+\.\d\d) [<>]?[\d.]+%", table.replace("&lt;", "<").replace("&gt;", ">"))
        )
        assert abs(sum(parts) - summary["bill"]) < 0.02
