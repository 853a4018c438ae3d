import json
import re

import pytest

from aia import AiaError
from aia.cli.main import run
from tests.paid.fakes import label, tickets


@pytest.fixture
def call(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.html").write_text("\n".join(["text", *tickets(30)]))
    reading = ["in.html", "--format", "csv", "--text", "text", "--header"]
    return [
        "label",
        *reading,
        "--labels",
        "bug,billing,other",
        "--command",
        program.command(),
        "-o",
        "out.csv",
    ]


def words_of(path):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", path.read_text(), flags=re.DOTALL).split())


def test_both_are_written_when_the_promise_falls_short(call, tmp_path):
    assert run([*call, "--price", "2", "--max-bill", "20", "--summary", "s.json", "--report", "r.html"]) == 1
    summary = json.loads((tmp_path / "s.json").read_text())
    assert (summary["schema"], summary["bill"], summary["promise_holds"]) == (1, 20, False)
    assert [list(own) for own in summary["shares"]] == 3 * [["group", "label", "share", "interval"]]
    page = words_of(tmp_path / "r.html")
    assert "The bill is 20.00, for the paid model's answers to 10 of 30 rows" in page.replace("&#39;", "'")
    assert "nothing is saved yet" in page and "The promise of 95% agreement does not hold" in page


def test_the_page_has_no_row_and_its_labels_stay_text(tmp_path):
    texts, mark = [f"secret {at}" for at in range(40)], "<script>x</script>"

    def answer(asked):
        return [f"I cannot say for {text}" if text == "secret 7" else mark for text in asked]

    files = {"summary": tmp_path / "s.json", "report": tmp_path / "r.html"}
    _, summary = label(texts, labels=[mark, "b"], labeller=answer, model=mark, **files)
    assert json.loads(files["summary"].read_text()) == summary
    assert "secret" in str(summary["examples"])
    page = files["report"].read_text()
    assert "No label for 1 row" in page and "&lt;script&gt;" in page
    assert (
        "secret" not in page
        and "<script" not in page
        and not re.search(r'(src|srcset|href)="(?!data:)', page)
    )


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--report r.pdf", "should end in .html"),
        ("--report in.html", "replace the input"),
        ("--summary in.html", "replace the input"),
        ("--summary out.csv", "would replace"),
        ("--summary none/s.json", "no folder"),
        ("--summary j --journal j", "one file"),
        ("--summary r.html --report r.html", "one file"),
    ],
)
def test_refused_before_any_call(call, program, capsys, more, cause):
    assert run([*call, *more.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not program.asked


def test_no_journal_is_replaced(tmp_path):
    _, summary = label(["bug a"], labeller=lambda texts: ["bug"])
    for files in ({"summary": summary["journal"]}, {"summary": tmp_path / "j", "journal": tmp_path / "j"}):
        with pytest.raises(AiaError, match="would replace the journal"):
            label(["bug a"], labeller=lambda texts: ["bug"], **files)
