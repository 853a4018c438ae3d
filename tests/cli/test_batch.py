import csv
import json

import pyarrow.csv

from tests.support import ROOT, reviews, run_shell


def test_one_table_for_a_folder_and_a_bad_corpus_spoils_only_itself(tmp_path):
    (tmp_path / "my corpora").mkdir()
    for name in ("broken-train.csv", "broken-test.txt", "lonely-train.csv"):
        (tmp_path / "my corpora" / name).write_text("text,rating\nFine.,5\n")
    for part, count in (("train", 200), ("test", 50)):
        pyarrow.csv.write_csv(reviews(count, seed=count), tmp_path / f"my corpora/inns, old-{part}.csv")
    output = run_shell(
        f"TRAIN_OPTIONS='--lambda 0.1 --jobs 1' '{ROOT}/bin/batch' 'my corpora' out --spend 100% || echo exit $?",
        tmp_path,
    )
    assert "the corpus broken failed" in output
    assert "has no lonely-test.*" in output
    assert "exit 1" in output
    [row] = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    measured = json.loads((tmp_path / "out/inns, old.json").read_text())
    assert (row["corpus"], row["rows"], row["cost_fraction"]) == ("inns, old", "50", "1.0000")
    assert row["accuracy"] == f"{measured['full']['accuracy']:.4f}"
