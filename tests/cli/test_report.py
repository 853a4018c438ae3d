"""`aia eval --report`, `--plot` and `--diagnostics`."""

import json
import re
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aia
from aia.cli.main import run
from aia.frontier.runs import Runs
from aia.report.page import _confusion
from aia.report.summary import verdict
from tests.support import OPINIONS, fitted_of, patients, reviews

HOSTILE = ["<script>alert(1)</script>", r"$\bad$ & 好", '"><img src=x>']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text, self.above_the_folds = Counter(), [], "", ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.sources += [value[:22] for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data
        self.above_the_folds += data * (not self.tags["details"])


def evaluate(model, rows, folder, capsys, *options):
    pq.write_table(rows, folder / "rows.parquet")
    assert run(["eval", str(model), str(folder / "rows.parquet"), "--json", *map(str, options)]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_report_keeps_text_as_text_and_needs_no_other_file(tmp_path, capsys):
    rows = reviews(200, opinions=dict(zip(HOSTILE, OPINIONS.values(), strict=True)))
    rows = rows.set_column(
        1, "text", pa.array([f"<svg onload=x> {text}" for text in rows["text"].to_pylist()])
    )
    aia.train(rows, lam=0.1, jobs=1).save(tmp_path / "<b>\u202e.aia")
    files = "--report", tmp_path / "report.html", "--plot", tmp_path / "plot.png"
    report = evaluate(
        tmp_path / "<b>\u202e.aia", rows, tmp_path, capsys, *files, "--spend", "50%", "--examples", 6
    )

    page = Page(tmp_path / "report.html")
    assert not {"script", "svg", "b"} & page.tags.keys()
    assert page.sources == ["data:image/png;base64,"]
    assert all(text in page.text for text in (*HOSTILE, "<svg onload=x>", r"<b>\u202e.aia", "skipped"))
    assert verdict(report) in page.text
    assert page.text.count("True label: ") == 6
    assert "About 100% of these rows were used to train" in page.text
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_report_shows_rows_only_when_asked(text_model, text_model_file, tmp_path, capsys):
    rows = reviews(20, seed=4)
    rows = rows.set_column(1, "text", pa.array([f"Ada Quill. {text}" for text in rows["text"].to_pylist()]))
    report = evaluate(text_model_file, rows, tmp_path, capsys, "--report", tmp_path / "shell.html")
    text_model.evaluate(rows, jobs=1).report(tmp_path / "python.html")
    text_model.evaluate(rows, examples=2, jobs=1).report(tmp_path / "asked.html")
    shell, python, asked = (Page(tmp_path / f"{name}.html").text for name in ("shell", "python", "asked"))
    assert "Quill" not in shell + python + json.dumps(report)
    assert asked.count("Quill") == 2
    assert run(["eval", str(text_model_file), str(tmp_path / "rows.parquet"), "--examples", "2"]) == 2
    assert "Give --report" in capsys.readouterr().err


def test_the_confusion_matrix_counts_the_answers_of_predict(table_model, table_model_file, tmp_path, capsys):
    rows = patients(200, seed=4)
    report = evaluate(
        table_model_file, rows, tmp_path, capsys, "--budget", 6, "--report", tmp_path / "r.html"
    )
    answers = table_model.predict(rows, budget=6)["label"].to_pylist()
    counted = {(label, answer): n for label, own in report["confusion"].items() for answer, n in own.items()}
    assert counted == Counter(zip(rows["diagnosis"].to_pylist(), answers, strict=True))
    assert "How often each part is bought" in Page(tmp_path / "r.html").text


def test_the_report_leads_with_the_decision_and_folds_the_research_tables(table_model, tmp_path):
    evaluation = table_model.evaluate(patients(100, seed=4), spend="25%", diagnostics=True)
    evaluation.report(tmp_path / "r.html")
    page, chosen = Page(tmp_path / "r.html"), evaluation.chosen
    assert f"Cost saved {1 - chosen['cost_fraction']:.0%}" in page.above_the_folds
    assert f"Accuracy {chosen['accuracy']:.1%}" in page.above_the_folds
    assert "Results for each true label" in page.above_the_folds
    for research in ("The area under", "reference", "Regret"):
        assert research in page.text and research not in page.above_the_folds


def test_a_large_confusion_matrix_is_cut_without_losing_rows():
    shown = _confusion({str(label): {str(label): label + 1, "0": 2} for label in range(1, 31)})
    assert (shown.left_out, shown.answers[-1]) == (10, "any other")
    assert [sum(count for count, _ in cells) for _, cells in shown.rows] == list(range(14, 34))


@pytest.mark.parametrize(
    ("option", "name"), [("--report", "r.pdf"), ("--plot", "p.jpg"), ("--plot", "no/p.png")]
)
def test_a_bad_output_is_refused_before_the_work(text_model_file, tmp_path, capsys, option, name):
    (tmp_path / "rows.csv").write_text("no usable rows")
    assert run(["eval", str(text_model_file), str(tmp_path / "rows.csv"), option, str(tmp_path / name)]) == 2
    assert re.fullmatch(rf"Error: [^\n]*{name}[^\n]*\n", capsys.readouterr().err)


def test_diagnostics_agree_with_a_count_by_hand(text_model):
    rows, lam = reviews(150, seed=5), 0.2
    found = text_model.evaluate(rows, lam=lam, diagnostics=True).to_dict()["diagnostics"]
    price, truth = lam / fitted_of(text_model).training.mean_full_cost, rows["rating"].to_numpy()
    sizes = text_model.predict(rows)["total_parts"].to_numpy()
    # Whether each review's answer is wrong after 0, 1, 2... sentences.
    wrong = np.array([
        text_model.predict(rows, spend="100%", budget=count)["label"].to_numpy() != truth
        for count in range(sizes.max() + 1)
    ]).T  # fmt: skip
    goes_on = np.column_stack([wrong[:, :-1] & ~wrong[:, 1:], np.zeros(len(rows), bool)])
    stops = (~goes_on).argmax(axis=1)
    assert found["reference_objective"] == pytest.approx(
        np.mean(wrong[np.arange(150), stops] + price * stops)
    )

    fitted = fitted_of(text_model)
    items = fitted.task.items(fitted.task.prepare([rows["text"]], None).table)
    read = Runs(items, fitted.order, fitted.predictors).outcome(fitted.frontier.learned.plan(lam)).count
    assert found["objective"] == pytest.approx(np.mean(wrong[np.arange(150), read] + price * read))
    mistakes = sum((~own[:count]).sum() + own[count] for own, count in zip(goes_on, read, strict=True))
    assert found["error_rate"] == pytest.approx(mistakes / 150 / sizes.max())
    assert found["largest_loss_change"] == 1
    assert found["bound_at_alpha_1"] == pytest.approx(mistakes / 150 * (1 + price))
    each = np.arange(150)
    regrets = wrong[each, read] * 1.0 - wrong[each, stops] + price * (read - stops)
    assert found["regret"] == pytest.approx(regrets.mean())
    # From each state that the policy visited, the reference goes on to here.
    ends = [(row, at + (~goes_on[row, at:]).argmax()) for row in each for at in range(read[row] + 1)]
    cost_to_go = max(wrong[row, end] + price * end for row, end in ends)
    assert found["largest_cost_to_go"] == pytest.approx(cost_to_go)
    assert found["bound"] == pytest.approx(mistakes / 150 * (1 + price + cost_to_go / np.e))


def test_diagnostics_with_free_choice_and_unseen_labels(table_model):
    rows = patients(100, seed=6)
    point = next(point for point in table_model.evaluate(rows).curves["learned"] if point["cost"] > 8)
    lam = point["setting"]
    found = table_model.evaluate(rows, lam=lam, diagnostics=True).to_dict()["diagnostics"]
    assert (found["horizon"], found["largest_part_cost"]) == (4, pytest.approx(20 / 32))
    assert found["objective"] == pytest.approx(point["loss"] + lam * point["cost"] / 32)
    # The reference buys only for the ill, whom the first answer gets wrong: the screen, or else the dear test.
    ill = rows["diagnosis"].to_pylist().count("ill") / len(rows)
    assert lam * ill * 5 / 32 <= found["reference_objective"] <= lam * ill * 20 / 32
    assert found["regret"] == pytest.approx(found["objective"] - found["reference_objective"])
    strangers = rows.set_column(6, "diagnosis", pa.array(["other"] * 100))
    assert table_model.evaluate(strangers, diagnostics=True).to_dict()["diagnostics"] is None


def test_a_hedged_report_does_not_pass_for_the_labels_accuracy(tmp_path, capsys):
    tree = pa.table({"node": ["1", "3", "5", "low"], "parent": ["low", "low", "any", "any"]})
    aia.train(reviews(300), hierarchy=tree, lam=0.1, jobs=1).save(tmp_path / "m.aia")
    options = "--accuracy", "97%", "--spend", "30%", "--report", tmp_path / "r.html", "--examples", 6
    chosen = evaluate(tmp_path / "m.aia", reviews(200, seed=1), tmp_path, capsys, *options)["chosen"]
    text = Page(tmp_path / "r.html").text
    assert chosen["accuracy"] > chosen["hedged"]["label_accuracy"] + 0.05
    assert f"with coarser answers, whose specificity is {chosen['specificity']:.3f}" in text
    assert "Specificity of the hedged answers at equal cost" in text
    assert text.count("(coarser answer: ") == 6
