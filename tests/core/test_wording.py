"""Errors and notices speak of Python's arguments to Python, and of the shell's options in the shell."""

import ast
import json
import logging
import pickle
import re
from string import Formatter

import pyarrow as pa
import pyarrow.csv
import pytest

import aia
from aia.cli.main import run
from aia.core.wording import for_python, message, option, options_of
from aia.options.declaration import declared
from aia.options.labelling import CountOptions, LabelOptions
from aia.options.model_use import CalibrateOptions, EvaluateOptions, LoadOptions, PredictOptions
from aia.options.training import TrainOptions
from tests.support import ROOT, patients, reviews

# These speak only to the shell, pass arguments to VW, or define the wording.
FOR_THE_SHELL = ("cli/", "experiments/", "report/", "vw/", "core/wording.py")
SHELL_WORDS = re.compile(
    r"(?<![\w-])--[a-z]|\baia (ask|calibrate|compare|count|eval|explain|inspect|label|next|predict|train)"
)
OPTIONS = {
    name: annotation
    for kind in (
        LoadOptions,
        PredictOptions,
        EvaluateOptions,
        CalibrateOptions,
        LabelOptions,
        CountOptions,
        TrainOptions,
    )
    for name, (annotation, _) in declared(kind).items()
}
TREES = {
    file.relative_to(ROOT / "aia").as_posix(): ast.parse(file.read_text())
    for file in sorted((ROOT / "aia").rglob("*.py"))
}


def called(node):
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def has_template(node):
    return called(node) in ("message", "warn", "inform") or called(node).endswith("Error.of")


def test_the_library_names_options_only_in_templates():
    plain = []
    for name, tree in TREES.items():
        passed = set()
        for node in ast.walk(tree):
            is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if is_docstring or called(node) in ("Option", "either"):
                passed.update(ast.walk(node))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in passed:
                text = re.sub(r"\{(--|aia )[^}]*\}", "", node.value)
                plain += [(name, text)] * bool(
                    SHELL_WORDS.search(text) and not name.startswith(FOR_THE_SHELL)
                )
    assert plain == []


def test_every_template_gets_its_values_and_names_real_options():
    calls = [node for tree in TREES.values() for node in ast.walk(tree) if has_template(node)]
    calls = [call for call in calls if isinstance(call.args[0], ast.Constant)]
    assert len(calls) > 200
    for call in calls:
        template, keywords = call.args[0].value, {keyword.arg: True for keyword in call.keywords}
        blanks = sum(field == "" for _, field, _, _ in Formatter().parse(template))
        if not any(isinstance(value, ast.Starred) for value in call.args):
            assert blanks == len(call.args) - 1, template
        named = options_of(message(template, *[1] * blanks, **keywords))
        assert keywords.keys() <= named.keys() <= OPTIONS.keys(), template
        assert None not in [value for name, value in named.items() if OPTIONS[name] is bool], template


@pytest.mark.parametrize(
    ("said", "shell", "python"),
    [
        (message("{--spend} and {--from}"), "--spend and --from", "spend= and from_="),
        (message("{--lambda 0.1}, {--missing ''}"), "--lambda 0.1, --missing ''", 'lam=0.1, missing=""'),
        (message("{--no-header}"), "--no-header", "header=False"),
        (message("{--no-group}", no_group=True), "--no-group", "no_group=True"),
        (message("See {aia inspect DATA}."), "See aia inspect DATA.", "See aia.inspect(DATA)."),
        (message("{aia eval --budget 50%}"), "aia eval --budget 50%", 'model.evaluate(budget="50%")'),
        (option("keep", "2020"), "--keep 2020", 'keep="2020"'),
        (option("keep", 'a 5" b'), "--keep 'a 5\" b'", 'keep="a 5\\" b"'),
        (message("{} {}", "{--spend}", "<" + option("spend")), "{--spend} <--spend", "{--spend} <spend="),
    ],
)
def test_a_message_has_both_spellings(said, shell, python):
    assert (said, for_python(said)) == (shell, python)


def test_an_error_carries_its_options_to_another_process():
    error = pickle.loads(pickle.dumps(aia.AiaError.of("Give {--budget} or {--spend}.", budget=2)))
    assert error.options == {"budget": 2, "spend": None}
    assert (str(error), error.message) == ("Give budget=2 or spend=.", "Give --budget 2 or --spend.")


def test_each_caller_hears_its_own_names(text_model, text_model_file, caplog, capsys):
    with pytest.raises(aia.AiaError, match=r"^spend= and lam=.* add budget= to any"):
        text_model.predict_one("Fine.", spend=2, lam=0.1)
    with caplog.at_level(logging.INFO, "aia"):
        text_model.predict(reviews(3), max_drop="1%")
    assert 'max_drop="1%"' in caplog.text and "model.calibrate" in caplog.text
    with pytest.raises(aia.AiaError, match=r"model.calibrate\(budget=2\)"):
        text_model.predict(reviews(3), max_drop="1%", budget=2)
    assert run(["explain", str(text_model_file), "Fine.", "--max-drop", "1%"]) == 0
    assert "for --max-drop 1%" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["--spend", "aia calibrate", 'a 5" --spend 40% b', "it's --strict"])
def test_the_users_own_text_is_never_reworded(name, table_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows").mkdir()
    pyarrow.csv.write_csv(patients(3).append_column(name, pa.array([1, 2, 3])), f"rows/my {name} file.csv")
    with pytest.raises(aia.AiaError) as raised:
        table_model.predict("rows", keep=f"{name}s")
    assert f'rows/my {name} file.csv has no column "{name}s".' in str(raised.value)
    assert str(raised.value).endswith(f"diagnosis, {name}. Try keep={json.dumps(name)}.")
    with pytest.raises(aia.AiaError, match=re.escape(f"{name} x")):
        aia.load(f"{name} x")


@pytest.mark.parametrize(("typed", "meant"), [("spnd", "spend"), ("lambda_", "lam"), ("fech", "fetch")])
def test_a_mistyped_keyword_gets_the_nearest_name(typed, meant, table_model):
    with pytest.raises(TypeError, match=f'The nearest is "{meant}"'):
        table_model.predict(patients(1), **{typed: 1})
