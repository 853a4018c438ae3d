"""What the commands do, from Python."""

import inspect
import json
import pickle
import subprocess
import sys

import pyarrow.csv
import pytest

import aia
from aia.cli.main import cli, run
from tests.support import patients, reviews

TWINS = {
    "label": aia.label,
    "count": aia.count,
    "train": aia.train,
    "eval": aia.Model.evaluate,
    "compare": aia.compare,
    "predict": aia.Model.predict,
    "next": aia.Model.next,
    "explain": aia.Model.explain,
    "ask": aia.Model.start,
    "calibrate": aia.Model.calibrate,
    "inspect": aia.inspect,
}
# They say where the shell finds its input, or what it does with a result.
OF_THE_SHELL = {
    "model",
    "paths",
    "data",
    "output",
    "as_json",
    "details",
    "quiet",
    "plot",
    "report",
    "currency",
}


def printed(capsys, *arguments):
    assert run([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_every_command_and_option_has_a_twin():
    assert cli.commands.keys() - TWINS.keys() == {"demo", "examples", "reproduce"}
    lacking = {
        (name, given.name)
        for name, twin in TWINS.items()
        for given in cli.commands[name].params
        if given.name
        not in {*inspect.signature(twin).parameters, *inspect.signature(aia.load).parameters, *OF_THE_SHELL}
    }
    assert lacking == {("predict", "scheduler")}  # its workers write files, and return nothing


def test_inspect_and_the_frontier_are_the_commands_json(table_model, table_model_file, tmp_path, capsys):
    facts = printed(capsys, "inspect", table_model_file)
    assert json.loads(json.dumps(aia.inspect(table_model_file))) == facts
    assert aia.inspect(table_model) == aia.inspect(table_model_file)
    assert table_model.frontier == facts["frontier"]
    pyarrow.csv.write_csv(patients(30), path := tmp_path / "rows.csv")
    assert aia.inspect(path, ignore="ward") == printed(capsys, "inspect", path, "--ignore", "ward")
    assert aia.inspect(patients(30).to_pylist())["label_column"] == "diagnosis"
    assert aia.inspect(reviews(30)["text"].to_pylist())["rows"] == 30
    with pytest.raises(aia.AiaError, match="label= applies to data"):
        aia.inspect(table_model, label="ward")


def test_explain_is_the_commands_json(table_model, table_model_file, tmp_path, capsys):
    pyarrow.csv.write_csv(rows := patients(5), path := tmp_path / "rows.csv")
    explanation = table_model.explain(path, row=3, spend="100%")
    shown = printed(capsys, "explain", table_model_file, "--data", path, "--row", 3, "--spend", "100%")
    assert json.loads(json.dumps(explanation.to_dict())) == shown
    for item in (rows.to_pylist()[3], rows.to_pandas().iloc[3]):
        assert table_model.explain(item, spend="100%").steps == explanation.steps
        assert table_model.predict_one(item, spend="100%").label == explanation.final.label
    assert all(str(step.part) in str(explanation) for step in explanation.steps)
    with pytest.raises(aia.AiaError, match="Only an image"):
        explanation.plot(tmp_path / "p.png")


def test_an_evaluation_prints_draws_and_reports(text_model, tmp_path):
    rows = reviews(40, seed=1)
    evaluation = pickle.loads(pickle.dumps(text_model.evaluate(rows, examples=3, jobs=1)))
    assert isinstance(evaluation, aia.Evaluation)
    assert f"is {evaluation.chosen['accuracy']:.0%} accurate" in str(evaluation)
    evaluation.plot(tmp_path / "p.svg")
    evaluation.report(tmp_path / "r.html")
    assert "<svg" in (tmp_path / "p.svg").read_text()
    assert "We saw the" in (tmp_path / "r.html").read_text()
    with pytest.raises(aia.AiaError, match="should end in"):
        evaluation.plot(tmp_path / "p.jpg")


def test_compare_takes_models_and_paths(text_model, text_model_file):
    rows = reviews(30, seed=1)
    found = aia.compare([text_model, text_model_file], rows.to_pylist(), jobs=1)
    first, second = found.to_dict()["models"]
    assert (first.pop("name"), second.pop("name")) == ("model 1", "text.aia") and first == second
    assert "old" in str(aia.compare({"old": text_model, "new": text_model}, rows, jobs=1))
    with pytest.raises(aia.AiaError, match="two or more models"):
        aia.compare(text_model, rows)


def test_a_printed_model_names_pythons_arguments(text_model):
    assert 'spend="100%"' in str(text_model) and "--" not in str(text_model)


def test_the_version_is_the_commands_and_labelling_is_loaded_on_use(capsys):
    code = "import aia, sys; aia.load; print(aia.__version__, 'aia.labelling' in sys.modules)"
    run(["--version"])
    expected = [capsys.readouterr().out.split()[-1], "False"]
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == expected
