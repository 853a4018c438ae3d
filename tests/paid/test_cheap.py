"""The cheap model's calls, journal and bill. Which texts it is asked about is the local model's matter."""

import json
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.cli.main import run
from aia.labelling.job import Job, open_job
from aia.options.declaration import checked
from aia.options.labelling import LabelOptions
from aia.paid.answers import NO_LABEL, UNASKED
from aia.paid.paid_model import PaidModel
from tests.paid.fakes import KEY, LABELS, Function, Server, error, first_words, label, tickets

TEXTS = tickets(40)
ALL = np.arange(len(TEXTS))


@contextmanager
def opened(labeller=first_words, cheap_labeller=None, **given):
    options = checked(LabelOptions, {"labels": LABELS} | given)
    with (
        open_job(pa.table({"text": TEXTS}), options, PaidModel.of(options, labeller, cheap_labeller)) as job,
        job.open_journal(lambda order: "") as (job, journal),
        job.open_run(journal, "Labelling") as started,
    ):
        yield started


@pytest.fixture
def asks_about_all(monkeypatch):
    """Has a run buy every cheap answer first."""
    open_run = Job.open_run

    @contextmanager
    def open_and_buy(job, journal, activity):
        with open_run(job, journal, activity) as started:
            if started.cheap and not journal.is_certified:
                started.cheap.buy(np.arange(len(job.texts)))
            yield started

    monkeypatch.setattr(Job, "open_run", open_and_buy)


def test_answers_are_bought_once_and_hidden_until_asked_for():
    function = Function()
    with opened(cheap_labeller=function, price=4, cheap_price=0.5) as first:
        codes = first.cheap.buy(np.array([3, 5, 3]))
        first.buyer.buy(np.array([3, 5]))
        assert list(codes) == list(first.buyer.labels[[3, 5, 3]])
        assert list(first.cheap.prices(ALL[:1])) == [0.125]
    with opened(cheap_labeller=function, price=4, cheap_price=0.5) as second:
        assert (second.cheap.labels == UNASKED).all()
        assert list(second.cheap.buy(np.array([3, 5, 3]))) == list(codes)
    assert len(function.asked) == 2


def test_a_resumed_run_sees_the_money_as_the_first_did():
    seen = []
    for _ in range(2):
        with opened(cheap_labeller=first_words, price=1, cheap_price=0.5, max_bill=30) as started:
            started.buyer.buy(ALL[:5])
            seen.append(started.buyer.affordable)
            started.cheap.buy(ALL[:20])
            seen.append(started.buyer.affordable)
    assert seen == [25, 15, 25, 15]


@pytest.mark.usefixtures("asks_about_all")
@pytest.mark.parametrize("batch", [False, True])
def test_max_bill_covers_both_and_keeps_a_part_for_the_dear_model(batch):
    dear, cheap = Function(), Function()
    with pytest.warns(UserWarning, match="max_bill"):
        rows, summary = label(
            TEXTS, labeller=dear, cheap_labeller=cheap, price=1, cheap_price=0.5, max_bill=20, batch=batch
        )
    assert len(cheap.asked) == 30
    assert 1 <= len(dear.asked) <= 5
    assert (summary["cheap_bill"], summary["bill"]) == (15, 15 + len(dear.asked))
    assert sum(row["cost"] for row in rows) == summary["bill"]
    assert summary["full_bill"] == 40


@pytest.mark.usefixtures("asks_about_all")
def test_another_cheap_model_or_none_keeps_the_dear_answers_and_the_bill(tmp_path):
    dear, options = Function(), {"journal": tmp_path / "paid"}
    bills = []
    for cheap in (first_words, lambda texts: ["bug"] * len(texts), first_words, None):
        more = {"cheap_labeller": cheap, "cheap_price": 0.25} if cheap else {}
        rows, summary = label(TEXTS, labeller=dear, **options, **more)
        assert [row["label"] for row in rows] == first_words(TEXTS)
        bills.append(summary["bill"])
    assert (bills, len(dear.asked)) == ([50, 60, 60, 60], 40)


def test_cheap_answers_never_pass_for_dear_ones():
    function = Function()
    with opened(function, function, model="same", cheap_model="same") as started:
        started.cheap.buy(ALL)
    assert label(TEXTS, labeller=function, model="same")[1]["unpriced_cheap_calls"] == 40
    assert len(function.asked) == 80


def test_a_changed_cheap_function_is_refused_and_the_advice_works():
    def answering(word):
        return lambda texts: [word] * len(texts)

    with opened(cheap_labeller=answering("bug")) as started:
        started.cheap.buy(ALL)
    with (
        pytest.raises(aia.AiaError, match="cheap model's code") as raised,
        opened(cheap_labeller=answering("other")),
    ):
        pass
    with (
        pytest.warns(UserWarning, match="because cheap_model= is the same"),
        opened(cheap_labeller=answering("other"), **raised.value.options) as started,
    ):
        assert not started.cheap.buy(ALL).any()


def test_junk_and_refusals_are_no_labels_and_stop_nothing():
    function = Function(lambda texts: [None if "bug" in text else "who knows" for text in texts])
    for _ in range(2):
        with opened(cheap_labeller=function) as started, pytest.warns(UserWarning, match="no label to 40 of"):
            assert (started.cheap.buy(ALL) == NO_LABEL).all()
    assert len(function.asked) == 40


def test_a_cheap_model_that_is_down_stops_the_run_and_its_options_are_named(server):
    server.respond = lambda text, request: error(404, "No such model.")
    with (
        pytest.raises(
            aia.AiaError,
            match=r"The calls to the cheap model failed.*Check cheap_model=, and cheap_endpoint=",
        ),
        opened(cheap_endpoint=server.url, cheap_model="tiny") as started,
    ):
        started.cheap.buy(ALL)


def test_the_dear_key_and_request_go_only_to_the_dear_server(server, monkeypatch):
    dear = {"labeller": None, "endpoint": server.url, "model": "big", "request": {"user": "me"}}
    with opened(**dear, cheap_model="tiny") as started:
        started.cheap.buy(ALL[:1])
    assert (server.keys, server.requests[0]["model"]) == ({f"Bearer {KEY}"}, "tiny")
    assert "user" not in server.requests[0]
    with Server() as other:
        with opened(**dear, cheap_model="other", cheap_endpoint=other.url) as started:
            started.cheap.buy(ALL[:1])
        monkeypatch.setenv("AIA_CHEAP_API_KEY", "ck-made-up-9876543210")
        other.respond = lambda text, request: error(403, "ck-made-up-9876543210 may not.")
        with (
            pytest.raises(aia.AiaError, match=r"\[key\] may not.*Check AIA_CHEAP_API_KEY"),
            opened(**dear, cheap_model="third", cheap_endpoint=other.url) as started,
        ):
            started.cheap.buy(ALL)
        other.shutdown()
    assert other.keys == {"Bearer unset", "Bearer ck-made-up-9876543210"}


@pytest.fixture
def call(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("\n".join(["text", *TEXTS]))
    return ["label", "in.csv", "--labels", ",".join(LABELS), "--command", program.command()]


@pytest.mark.usefixtures("asks_about_all")
def test_the_quote_and_the_summary_show_each_part(call, program, capsys):
    call += ["--cheap-command", program.command("cheap"), "--price", "2", "--cheap-price", "0.25"]
    assert run([*call, "--dry-run"]) == 0
    quote = capsys.readouterr().out
    assert "cheap model would cost 10 " in quote and "would cost 80" in quote
    assert run(call) == 0
    out, err = capsys.readouterr()
    assert {json.loads(line)["cost"] for line in out.splitlines()} == {2.25}
    assert "The bill is 90 (80 for the expensive model and 10 for the cheap one)" in err


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--cheap-model tiny", "Name the cheap model in one way"),
        ("--cheap-price 1", "Name the cheap model in one way"),
        ("--cheap-endpoint http://127.0.0.1/v1", "Give it with --cheap-model"),
        ("--cheap-endpoint nowhere --cheap-model m", "--cheap-endpoint needs a URL"),
        ("--cheap-command no-such-program", '--cheap-command starts with "no-such-program"'),
        ("--cheap-command cat --cheap-price -1", "--cheap-price cannot be -1"),
        (
            "--cheap-command cat --price 1 --cheap-price-in 1",
            "--cheap-price-in applies only to --cheap-endpoint",
        ),
        ("--cheap-command cat --price 1 --max-bill 9", "it needs --cheap-price"),
        ("--cheap-command cat --prompt in.csv", "--prompt applies only to --endpoint"),
    ],
)
def test_refused_before_any_call(call, program, capsys, more, cause):
    assert run([*call, *more.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not program.asked
