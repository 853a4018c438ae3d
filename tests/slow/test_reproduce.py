import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aia.cli.main import run
from aia.experiments.figures import error_against_cost
from aia.report.figures.style import png

NAMES = ["<b>cat</b>", r"$\dog$", "car", "boat"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The whole command, on four classes in the layout of ILSVRC-65."""
    folder, rng = tmp_path_factory.mktemp("<i>"), np.random.default_rng(0)
    data, labels = folder / "<script>", rng.integers(4, size=400)
    data.mkdir()
    confidences = 0.4 * np.eye(4)[labels] + 0.6 * rng.random((400, 4))
    columns = dict(zip(NAMES, confidences.T, strict=True))
    pq.write_table(pa.table(columns | {"label": np.array(NAMES)[labels]}), data / "ilsvrc65.parquet")
    tree = zip([*NAMES, "animal", "vehicle"], ["animal"] * 2 + ["vehicle"] * 2 + ["thing"] * 2, strict=True)
    (data / "ilsvrc65-hierarchy.csv").write_text("node,parent\n" + "\n".join(map(",".join, tree)))
    (folder / "notes.txt").write_text("mine")
    assert run(["reproduce", "ilsvrc65", "--data", str(data), "--quick", "-o", str(folder)]) == 0
    return folder


def test_results_hold_the_five_policies_and_judged_claims(written):
    results = json.loads((written / "results.json").read_text())
    assert list(results["policies"]) == [
        "random",
        "static-greedy",
        "static-non-myopic",
        "dynamic-greedy",
        "dynamic-non-myopic",
    ]
    # The budget buys everything, so only the way there differs.
    assert len({policy["final_error"] for policy in results["policies"].values()}) == 1
    assert all(0 < policy["area_interpolated"] < policy["area"] for policy in results["policies"].values())
    assert {claim["verdict"] for claim in results["claims"] if "DARTS" in claim["text"]} == {"not held"}
    assert all(
        "differ from the authors'" in claim["cause"]
        for claim in results["claims"]
        if "DARTS" in claim["text"]
    )
    assert results["ablations"]["gamma held at 1"]["gammas"] == [1]
    hedged = results["hedging"]["leak-free"]
    assert min(point["accuracy"] for point in hedged) > 0.85
    assert hedged[0]["specificity"] == 0 < hedged[1]["specificity"] < hedged[-1]["specificity"]


def test_the_report_is_self_contained_and_escaped(written):
    page = (written / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^,"]*)', page)
    assert sources == ["data:image/png;base64"] * len(list(written.glob("*.png")))
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert (written / "notes.txt").read_text() == "mine"


def test_dollars_in_a_label_stay_text():
    figure = error_against_cost({r"$\nonsense$": (np.arange(2.0), np.ones(2))})
    assert png(figure).startswith(b"\x89PNG")


def test_the_list_names_each_experiment_and_its_data(capsys):
    assert run(["reproduce", "--list"]) == 0
    assert re.search(r"orthants.*generated.*ilsvrc65.*\.mat", capsys.readouterr().out, re.S)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 2, "Name an experiment"),
        (["ilsvrc65"], 2, "sergeyk/anytime_recognition"),
        (["ilsvrc65", "--data", "nowhere"], 1, "There is no nowhere. Download"),
        (["ilsvrc65", "--data", "."], 1, "holds neither"),
        (["ilsvrc65", "--data", "junk.mat"], 1, "cannot be read"),
        (["ilsvrc65", "--data", ".", "junk.mat"], 2, "takes one path"),
        (["orthants", "--data", "."], 2, "generates its own data"),
        (["orthants", "--test", "junk.mat"], 2, "does not take --test"),
        (["tldr", "--data", "junk.mat", "--test", "nowhere"], 1, "There is no nowhere"),
        (["orthants", "-o", "junk.mat"], 2, "it is a file"),
    ],
)
def test_a_wrong_call_says_what_to_do_and_leaves_nothing(
    arguments, code, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "junk.mat").write_text("junk")
    assert run(["reproduce", *arguments]) == code
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["junk.mat"]
