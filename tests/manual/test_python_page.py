"""The examples of docs/python.md, run in order as one program."""

import aia
from tests.manual.pages import blocks, write_tables
from tests.support import ROOT, patients, reviews

PAGE = "docs/python.md"


def test_its_examples_run(tmp_path, monkeypatch, capsys):
    rows = patients(80).select(["screen", "confirm", "diagnosis"])
    write_tables(tmp_path, {"reviews": reviews(100), "test": reviews(30, seed=1), "patients": rows})
    monkeypatch.chdir(tmp_path)
    names = {}
    for _, code in blocks(PAGE, "python"):
        exec(code, names)
    assert len(names["answers"]) == 2 and "% accurate" in capsys.readouterr().out
    assert (names["patients"]["answer"] == names["y"]).mean() > 0.7
    assert (tmp_path / "frontier.png").exists() and (tmp_path / "report.html").exists()


def test_it_names_the_whole_public_surface():
    page = (ROOT / PAGE).read_text()
    assert [name for name in dir(aia) if f"`{name}`" not in page and f"`aia.{name}" not in page] == []
