import json
from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest

import aia
from aia.cli.main import run
from tests.paid.fakes import LABELS, Function, first_words, label, tickets


def count(texts, columns=None, **options):
    options = {"labels": LABELS, "labeller": first_words} | options
    return aia.count(pa.table({"text": texts} | (columns or {})), **options)


def groups(cells, column="key", **options):
    found = count(tickets(len(cells)), {column: cells}, **{"by": column} | options).to_dict()
    return {own["group"]: own["rows"] for own in found["groups"]}


def covers(result, texts):
    answers = first_words(texts)
    return all(
        own["interval"][0] <= answers.count(own["label"]) / len(texts) <= own["interval"][1]
        for own in result.shares
    )


def test_few_rows_are_paid_for_whole_and_copies_count():
    texts = ["bug a"] * 6 + ["billing b", "other c", "", "other d", "other e"]
    result = count(texts, price=2)
    assert (result.rows, result.paid, result.bill) == (10, 5, 10)
    assert {own["label"]: (own["share"], own["interval"]) for own in result.shares} == {
        "bug": (0.6, [0.6, 0.6]),
        "billing": (0.1, [0.1, 0.1]),
        "other": (0.3, [0.3, 0.3]),
    }


def test_a_bill_that_equals_the_number_of_calls_may_still_be_money():
    counted, priced = count(tickets(5)), count(tickets(6)[5:], price=1)
    assert [own.bill == own.paid for own in (counted, priced)] == [True, True]
    assert [own.to_dict()["is_priced"] for own in (counted, priced)] == [False, True]


def test_a_sample_is_within_the_margin_and_a_repeat_pays_nothing():
    texts, model = tickets(2000), Function()
    result = count(texts, within="12%", labeller=model)
    assert 30 < result.paid == len(model.asked) < 130
    assert covers(result, texts)
    assert all(abs(end - own["share"]) <= 0.12 for own in result.shares for end in own["interval"])
    again = count(texts, within="12%", labeller=model, labels=LABELS[::-1])
    assert again.shares == result.shares[::-1]
    assert len(model.asked) == result.paid


def test_a_wider_count_lies_within_the_sample_of_a_narrower_one():
    texts, model = tickets(2000), Function()
    paid = count(texts, within="12%", labeller=model).paid
    assert count(texts, within="25%", labeller=model).paid == paid == len(model.asked)


def test_max_bill_warns_and_a_higher_one_goes_on(tmp_path):
    texts, model = tickets(2000), Function()
    with pytest.warns(
        UserWarning, match=r"max_bill= was reached, so one of the shares is known only to within \d+"
    ):
        short = count(texts, within="12%", max_bill=20, labeller=model)
    assert short.bill == 20 and covers(short, texts)
    resumed = count(texts, within="12%", max_bill=500, labeller=model)
    assert len(model.asked) == len(set(model.asked))
    assert resumed.shares == count(texts, within="12%", journal=tmp_path / "other").shares


def test_no_money_gives_no_knowledge():
    with pytest.warns(UserWarning, match="was reached"):
        assert {tuple(own["interval"]) for own in count(tickets(50), max_bill=0).shares} == {(0, 1)}


def test_label_and_count_share_their_answers():
    texts, model = tickets(90), Function()
    assert count(texts, within="25%", labeller=model).paid < 40
    label(texts, labeller=model)
    assert count(texts, within="1%", labeller=model).to_dict()["reached"] == 0
    assert sorted(model.asked) == sorted(texts)


def test_multi_label_and_rows_with_no_label():
    answers = {"a": ["bug", "billing"], "b": [], "c": ["bug"], "d": "nonsense"}
    with pytest.warns(UserWarning, match="No label for 1 row|not counted towards any label"):
        result = count(list(answers), multi_label=True, labeller=lambda texts: map(answers.get, texts))
    assert {own["label"]: own["share"] for own in result.shares} == {"bug": 0.5, "billing": 0.25, "other": 0}
    assert sum(result.to_dict()["unlabelled"].values()) == 1


def test_a_text_in_several_groups_is_asked_once():
    result = count(["bug a", "bug a", "other b", "bug a"], {"shop": ["x", "y", "y", "y"]}, by="shop")
    assert result.paid == 2
    assert [(own["group"], own["share"]) for own in result.shares if own["label"] == "bug"] == [
        (None, 0.75),
        ("x", 1),
        ("y", 2 / 3),
    ]


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["10", "9", None, "9.0", " ", "-1"], ["-1", "9", "10", ""]),
        (["room 10", "Room 9", "NA", "annex"], ["annex", "NA", "Room 9", "room 10"]),
        (["Mar", "January", "Sept", "feb"], ["January", "feb", "Mar", "Sept"]),
        ([None, None], [""]),
    ],
)
def test_order_of_groups(cells, order):
    assert list(groups(cells)) == order


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2023-12-31T10:00:00", "2024-02-29", None],
        ["01/02/2024", "31/12/2023", "29/02/2024", ""],
        ["Feb 1, 2024", "December 31, 2023", "29 Feb 2024", ""],
        [date(2024, 2, 1), date(2023, 12, 31), date(2024, 2, 29), None],
        [datetime(2024, 2, 1), datetime(2023, 12, 31, 23, 59), datetime(2024, 2, 29, 1), None],
        [1706745600, 1704000000, 1709200000, None],
        [1706745600000, 1704000000000, 1709200000000, None],
        [20240201, 20231231, 20240229, None],
    ],
)
def test_dates_are_grouped_by_month(cells):
    months = [("2023-12", 1), ("2024-02", 2), ("", 1)]
    assert list(groups(cells, "time").items()) == list(groups(cells, "time", by="month").items()) == months


def test_other_periods_and_several_columns():
    days = [date(2023, 12, 30) + timedelta(day) for day in range(4)]
    assert (
        groups(days, per="week")
        == groups(days, by="week")
        == groups(days, "week")
        == {"2023-W52": 2, "2024-W01": 2}
    )
    result = count(tickets(4), {"day": days, "shop": ["a", "a", "a", None]}, by=["year", "shop"]).to_dict()
    assert [own["group"] for own in result["groups"]] == ["2023 / a", "2024 / a", "2024 / (empty)"]


def test_a_column_named_month_wins_over_the_dates():
    result = count(tickets(2), {"month": [7, 8], "sent": ["2024-01-01"] * 2}, by="month")
    assert {own["group"] for own in result.shares} == {None, "7", "8"}


def test_a_period_needs_some_dates():
    with pytest.raises(aia.AiaError, match='no column "month", and no column of dates'):
        groups(["a", "b"], by="month")


def test_ambiguous_dates_need_their_order():
    with pytest.raises(aia.AiaError, match="whose day may be first or second"):
        groups(["01/02/2024", "03/02/2024"])
    assert groups(["01/02/2024", "03/02/2024"], date_order="dmy") == {"2024-02": 2}


@pytest.fixture
def call(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    rows = (
        f"{at},2024-0{at % 2 + 1}-15,2024-05-01,<$\u202e{at % 2}$>,{text}\n"
        for at, text in enumerate(tickets(120))
    )
    (tmp_path / "in.csv").write_text("".join(["id,sent,read,shop,text\n", *rows]))
    return [
        "count",
        "in.csv",
        "--text",
        "text",
        "--labels",
        "bug,billing,other",
        "--command",
        program.command(),
    ]


def test_table_json_and_exit_code(call, capsys):
    assert run([*call, "--by", "shop", "--within", "30%"]) == 0
    out, err = capsys.readouterr()
    assert [line.split()[0] for line in out.splitlines()[:2]] == ["shop", "<$"] and "\u202e" not in out
    assert "all rows" in out and "Paid for" in err
    assert run([*call, "--json", "--max-bill", "50", "--price", "1", "-q"]) == 1
    out, err = capsys.readouterr()
    assert list(json.loads(out))[:5] == ["schema", "rows", "paid", "bill", "shares"]
    assert err.startswith("Error: --max-bill was reached")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--within 2", "with the % sign"),
        ("--within 60%", "cannot be above 50%"),
        ("--by shops", 'has no column "shops"'),
        ("--by month", "several columns of dates: sent, read"),
        ("--by id", "most rows are alone in their group"),
        ("--by shop --per week", "--per needs dates"),
        ("--per week", "--by"),
        ("--plot shares.gif", "PNG, SVG or PDF"),
        ("--plot none/shares.png", "no folder"),
        ("--plot a.png --journal a.png", "one file"),
        ("--agree 90%", "No such option"),
    ],
)
def test_refused_before_any_call(call, program, capsys, more, cause):
    assert run([*call, *more.split(), "-q"]) in (1, 2)
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not program.asked


def test_dry_run_quotes_the_count(call, program, capsys):
    assert run([*call, "--by", "sent", "--dry-run", "--price", "2"]) == 0
    assert "in 2 groups" in capsys.readouterr().out
    assert not program.asked
    quote = aia.count(pa.table({"text": tickets(1000)}), labels=LABELS, within="5%", dry_run=True).to_dict()
    assert quote["calls"] == [71, 278]
