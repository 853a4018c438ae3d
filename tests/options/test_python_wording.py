"""Errors and notices speak of Python's arguments to Python, and of the shell's options in the shell."""

import ast
import logging
import re

import pyarrow as pa
import pyarrow.csv
import pytest

import aia
from aia.cli.main import run
from aia.options.python_wording import reworded
from tests.support import ROOT, patients, reviews

# These speak only to the shell, or pass arguments to VW.
FOR_THE_SHELL = ("cli", "experiments", "report", "vw")
SHELL_WORDS = re.compile(
    r"(?<![\w-])--[a-z]|\baia (ask|calibrate|compare|eval|explain|inspect|label|next|predict|train)"
)


def messages():
    """Every string in the library that names an option or a command, with 7 for what is filled in."""
    for file in sorted((ROOT / "aia").rglob("*.py")):
        if file.relative_to(ROOT / "aia").parts[0] in FOR_THE_SHELL or file.name == "python_wording.py":
            continue
        passed = set()
        for node in ast.walk(ast.parse(file.read_text())):
            is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if is_docstring or (isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Option"):
                passed.update(ast.walk(node))
            elif isinstance(node, ast.JoinedStr) and node not in passed:
                passed.update(node.values)
                yield "".join(
                    piece.value if isinstance(piece, ast.Constant) else "7" for piece in node.values
                )
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in passed:
                yield node.value


def test_no_message_of_the_library_keeps_the_shells_words():
    with_options = [message.replace(".7", ". 7") for message in messages() if SHELL_WORDS.search(message)]
    assert len(with_options) > 200
    assert [message for message in map(reworded, with_options) if SHELL_WORDS.search(message)] == []


@pytest.mark.parametrize(
    ("shell", "python"),
    [
        ("--spend and --max-drop pick a point.", "spend= and max_drop= pick a point."),
        ("Give --date-order dmy, or --ignore 0.", 'Give date_order="dmy", or ignore=0.'),
        ("Drop --strict (see aia inspect DATA).", "Drop strict=True (see aia.inspect(DATA))."),
        ("Run aia calibrate --budget 50%.", 'Run model.calibrate(budget="50%").'),
        ("Train with --hierarchy FILE.csv, or --keep COLUMN.", 'Train with hierarchy="FILE.csv", or keep=COLUMN.'),
        ("Keep it with --missing ''. It's --from.", "Keep it with missing=''. It's from_=."),
        ("--predictor votes needs --format text", 'predictor="votes" needs format="text"'),
        ("in/--spend and --spend.csv and --spending are names", None),
        ("An aia model from a newer aia: upgrade aia.", None),
    ],
)  # fmt: skip
def test_an_option_becomes_a_keyword(shell, python):
    assert reworded(shell) == (python or shell)


def test_each_caller_hears_its_own_names(text_model, text_model_file, caplog):
    with pytest.raises(aia.AiaError, match=r"^spend= and lam=.* budget= goes with any"):
        text_model.predict_one("Fine.", spend=2, lam=0.1)
    with caplog.at_level(logging.INFO, "aia"):
        text_model.predict(reviews(3), max_drop="1%")
    assert 'max_drop="1%"' in caplog.text and "model.calibrate" in caplog.text
    with pytest.raises(aia.AiaError, match=r"model.calibrate\(budget=2\)"):
        text_model.predict(reviews(3), max_drop="1%", budget=2)
    assert run(["explain", str(text_model_file), "Fine.", "--max-drop", "1%"]) == 0
    assert "aia calibrate" in caplog.text


@pytest.mark.parametrize("name", ["--spend", "aia calibrate", 'a 5" --spend 40% b', "it's --strict"])
def test_the_users_own_text_is_never_reworded(name, table_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows").mkdir()
    pyarrow.csv.write_csv(patients(3).append_column(name, pa.array([1, 2, 3])), f"rows/my {name} file.csv")
    with pytest.raises(aia.AiaError) as raised:
        table_model.predict("rows", keep=f"{name}s")
    assert f'rows/my {name} file.csv has no column "{name}s".' in str(raised.value)
    assert str(raised.value).endswith(f"diagnosis, {name}. Try keep={name!r}.")
    with pytest.raises(aia.AiaError, match=re.escape(f"{name} x")):
        aia.load(f"{name} x")


@pytest.mark.parametrize(("typed", "meant"), [("spnd", "spend"), ("lambda_", "lam"), ("fech", "fetch")])
def test_a_mistyped_keyword_gets_the_nearest_name(typed, meant, table_model):
    with pytest.raises(TypeError, match=f'The nearest is "{meant}"'):
        table_model.predict(patients(1), **{typed: 1})
