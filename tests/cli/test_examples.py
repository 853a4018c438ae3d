import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.csv
import pytest

from aia.cli.main import run

TEXTS = ['A "fine" film,\nin two lines. Café!', "=Dull."]


@pytest.fixture(autouse=True)
def few_reviews(monkeypatch):
    """tests/manual has the real ones."""
    reviews = pa.table({"text": TEXTS, "sentiment": ["positive", "negative"]})
    monkeypatch.setattr("aia.data.examples.imdb_split", lambda: (reviews, reviews))


def test_the_stand_in_knows_the_label_of_each_unlabelled_text(tmp_path, capsys):
    folder = tmp_path / "new" / "trial"
    assert run(["examples", str(folder)]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.split("\n\n")[0].splitlines()]
    assert sorted(listed) == sorted(path.name for path in folder.iterdir())
    lines = pyarrow.csv.ParseOptions(newlines_in_values=True)
    rows = pyarrow.csv.read_csv(folder / "unlabelled.csv", parse_options=lines).to_pylist()
    asked = "\n".join(map(json.dumps, [*rows, {"id": 2, "text": "Another."}]))
    replies = subprocess.check_output([sys.executable, folder / "stand_in.py"], input=asked, text=True)
    assert [json.loads(line)["label"] for line in replies.splitlines()] == ["positive", "negative", None]


@pytest.mark.parametrize(("folder", "enter"), [("my trial", ["  cd 'my trial'"]), (".", [])])
def test_it_names_the_next_command(tmp_path, monkeypatch, capsys, folder, enter):
    monkeypatch.chdir(tmp_path)
    assert run(["examples", folder]) == 0
    _, *commands = capsys.readouterr().out.split("\n\n")[-1].splitlines()
    assert commands == [*enter, "  aia train reviews.csv -o reviews.aia"]
    assert (tmp_path / folder / "reviews.csv").exists()


def test_no_file_is_replaced(tmp_path, capsys):
    (tmp_path / "prices.csv").write_text("mine")
    assert run(["examples", str(tmp_path)]) == 2
    assert "prices.csv is there already" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_empty_name_is_not_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(["examples", ""]) == 2
    assert not any(tmp_path.iterdir())
