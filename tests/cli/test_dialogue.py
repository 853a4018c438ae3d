"""`aia ask` at a terminal."""

import io
import sys

import numpy as np
import pyarrow as pa
import pytest

import aia
from aia.cli.dialogue import question
from aia.cli.main import run
from aia.model.file import read_model
from tests.fixtures.recipes import INPUTS
from tests.support import fitted_of

KEPT = INPUTS.parent / "format-1"


@pytest.fixture
def ask(capsys, monkeypatch):
    def converse(model, typed, *options, piped=False):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        monkeypatch.setattr(sys.stdin, "isatty", lambda: not piped)
        assert run(["ask", str(model), "--spend", "100%", *options]) == 0
        return capsys.readouterr()

    return converse


def test_it_says_what_can_be_typed(ask):
    said = ask(KEPT / "table.aia", "50\nnorth\n1\n/stop\n")
    assert all(f"\n  {word} " in said.err for word in ("?", "/skip", "/stop")) and "/end" not in said.err
    for prompt in (
        "age (21 to 89), free > ",
        "ward (east, north or south), 1 > ",
        "panel_b (false or true)",
    ):
        assert prompt in said.err
    assert "Stopped." in said.err and said.out.endswith("for 21.\n")


def test_an_age_of_630_counts_only_once_it_is_confirmed(ask):
    model, rest = KEPT / "table-linear.aia", "/stop\n"
    usual, corrected, kept, retyped = (
        ask(model, typed + rest) for typed in ("30\n", "630\n30\n", "630\n/keep\n", "630\n630\n")
    )
    assert "outside" not in usual.err and "age of 630 is outside what training saw (21 to 89)" in kept.err
    assert corrected.out == usual.out != kept.out == retyped.out
    known = ask(model, rest, "--known", "age=630")
    assert "Warning: age of 630" in known.err and known.out == kept.out
    assert "error" not in ask(model, '{"start": {}}\n{"value": 630}\n', "--json").out


@pytest.mark.parametrize(
    ("model", "part", "line", "expected"),
    [
        *(
            ("table", "panel", line, {"panel_a": "0.5", "panel_b": "true"})
            for line in ("0.5 true", "0.5, true", "0.5,true", "0.5;true", "0.5\ttrue", '"0.5" true')
        ),
        ("table", "panel", "0,5 ?", {"panel_a": "0,5", "panel_b": None}),
        ("table", "panel", "[1, true]", {"panel_a": 1, "panel_b": True}),
        ("table", "panel", '{"panel_b": true, "panel_a": 1}', {"panel_a": 1, "panel_b": True}),
        ("table", "panel", "?", None),
        *(("series", 3, line, list("1201")) for line in ("1 2 0 1", "1,2,0,1", "[1 2 0 1]", "1, 2, 0, 1,")),
        ("text", 0, "[1]", "[1]"),
    ],
)
def test_values_are_read_as_people_type_them(model, part, line, expected):
    assert question(read_model(KEPT / f"{model}.aia"), part).value(line) == expected


def test_a_series_takes_bare_numbers_and_questions_far_values(ask):
    mistakes = "0 0 0 0 0 0 0\n0 0 0 0 0 700\nabc\n2\n"
    bare, listed = (
        ask(KEPT / "series.aia", typed) for typed in (mistakes + "0 0 2 2 2 2\n", "[0,0,2,2,2,2]\n")
    )
    for said in (
        "steps 0 to 5 (6 numbers",
        "takes 6 numbers, not 7",
        "700 is outside",
        "1 of 6 steps",
        "abc",
    ):
        assert said in bare.err
    assert bare.out == listed.out and "for 6 steps" in bare.out


def test_a_mistyped_command_is_not_read_as_a_sentence(ask):
    said = ask(KEPT / "text.aia", "/quit\nA fine room.\n/end\n")
    assert said.out.endswith("for 1 sentence.\n") and said.err.count("Type each value") == 2


def test_a_script_is_never_questioned_so_each_line_stays_with_its_part(ask):
    model = KEPT / "table-linear.aia"
    piped, confirmed = ask(model, "630\n0.1\n", piped=True), ask(model, "630\n/keep\n0.1\n")
    assert piped.out == confirmed.out != ask(model, "630\n0.1\n").out
    assert "Warning: age of 630" in piped.err
    assert ask(KEPT / "text.aia", "/help\n/s\n", piped=True).out.endswith("for 2 sentences.\n")


def test_enter_gives_the_same_image_again(ask):
    pytest.importorskip("skimage")
    typed = f"'{INPUTS / 'photos/flat/0.png'}'\n\n\n"
    assert "for 3 patches" in ask(KEPT / "image.aia", typed).out
    assert "for 1 patch." in ask(KEPT / "image.aia", typed, piped=True).out


def test_dates_codes_and_wild_rows():
    rng = np.random.default_rng(0)
    rows = pa.table({
        "seen": [f"2023-03-{day:02}" for day in rng.integers(1, 29, 200)],
        "grade": rng.integers(1, 5, 200),
        "age": [455, *rng.integers(20, 90, 199)],
        "label": rng.choice(["a", "b"], 200),
    })  # fmt: skip
    model = fitted_of(aia.train(rows, predictor="linear", order="sequential", lam=0.1, jobs=1))
    seen, grade, age = (question(model, part) for part in ("seen", "grade", "age"))
    assert (seen.hint, grade.hint) == ("a date like 2023-03-28", "1 to 4")
    assert not any([seen.doubt("2027-01-05"), grade.doubt("4"), age.doubt("101"), age.doubt("NA")])
    assert all([seen.doubt("2203-01-05"), grade.doubt("5"), age.doubt("630"), age.doubt("-3")])
