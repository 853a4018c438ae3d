"""No command loses a file or a row in silence."""

import csv
import shutil
import subprocess
import zipfile

import pytest

import aia
from aia.cli.main import run
from tests.support import command, patients

ROWS = "text,label\nSuperb bed.,5\n"


@pytest.fixture
def folder(tmp_path, monkeypatch, text_model_file):
    monkeypatch.chdir(tmp_path)
    shutil.copy(text_model_file, "m.aia")
    shutil.copy(text_model_file, "model.csv")
    for name in ("mine.csv", "other.csv"):
        (tmp_path / name).write_text(ROWS)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("train -o other.csv mine.csv", "a file that is not a model"),
        ("calibrate m.aia mine.csv -o other.csv", "a file that is not a model"),
        ("label mine.csv --labels a,b --command false --save other.csv", "a file that is not a model"),
        ("predict m.aia mine.csv -o model.csv", "a model"),
        ("label mine.csv --labels a,b --command false --journal m.aia", "a model"),
    ],
)
def test_a_model_and_another_file_never_replace_each_other(folder, capsys, line, kind):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert run(line.split()) == 2
    assert f"would replace {kind}." in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_save_replaces_only_a_model_or_an_empty_file(folder, table_model):
    (folder / "empty").touch()
    (folder / "cut").write_bytes((folder / "m.aia").read_bytes()[:500])
    for name in ("model.csv", "empty", "cut"):
        table_model.save(name)
        assert aia.inspect(name)["task"] == "table"
    with zipfile.ZipFile("plugin.zip", "w") as archive:
        archive.writestr("manifest.json", "{}")
    for name in ("other.csv", "plugin.zip"):
        with pytest.raises(aia.AiaError, match="not a model"):
            table_model.save(name)


def test_the_file_on_standard_input_is_not_replaced(folder):
    with (folder / "mine.csv").open() as rows:
        done = subprocess.run(
            command("predict", "m.aia", "-", "-o", "mine.csv"), stdin=rows, capture_output=True
        )
    assert (done.returncode, (folder / "mine.csv").read_text()) == (2, ROWS)


@pytest.mark.parametrize("name", ["predict", "next"])
@pytest.mark.parametrize(("bad", "more", "code"), [(5, [], 0), (6, [], 1), (6, ["--max-skipped", "100%"], 0)])
def test_most_rows_skipped_is_a_failure_with_every_row_written(
    folder, table_model_file, name, bad, more, code
):
    rows = patients(10).to_pandas().astype(str)
    rows.loc[: bad - 1, ["age", "screen"]] = "high"
    rows.to_csv("rows.csv", index=False)
    assert run([name, str(table_model_file), "rows.csv", "-o", "out.csv", "--jobs", "2", *more]) == code
    with (folder / "out.csv").open() as file:
        assert [bool(row["skipped"]) for row in csv.DictReader(file)] == [True] * bad + [False] * (10 - bad)


def test_python_gets_every_row_and_a_warning(text_model):
    with pytest.warns(match=r'2 of 3 have no answer: empty text.*max_skipped="100%"') as caught:
        assert text_model.predict(["Superb bed.", "", None])["label"].to_pylist() == [5, None, None]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("name", ["new-reviews.csv", "mine.csv", "mine", "data/reviews"])
def test_explain_does_not_answer_a_path(folder, capsys, name):
    assert run(["explain", "m.aia", name]) == 2
    assert "looks like a path" in capsys.readouterr().err


def test_each_command_takes_its_own_split_of_a_folder(tmp_path, table_model):
    for seed, (name, rows) in enumerate({"train": 120, "valid": 110, "test": 40}.items()):
        patients(rows, seed + 20).to_pandas().to_csv(tmp_path / f"ward-{name}.csv", index=False)
    assert aia.inspect(aia.train(tmp_path, lam=[0.1], predictor="linear", jobs=1))["rows"] == 120
    assert table_model.evaluate(tmp_path, jobs=1).rows == 40
    assert aia.compare([table_model, table_model], tmp_path, jobs=1).to_dict()["rows"] == 40
    assert aia.inspect(table_model.calibrate(tmp_path))["measured_rows"] == 110
    assert len(table_model.predict(tmp_path, jobs=1)) == 270
