"""The commands in a newcomer's order, each as the one before suggests it."""

import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from aia.core.units import amount
from aia.model.file import read_model
from aia.model.inspection import frontier_data
from tests.cli.screens import Screen, other_words, screen_of
from tests.support import PRICES, patients, reviews


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    dollars = PRICES.set_column(1, "cost", pa.array([f"${cost}" for cost in PRICES["cost"].to_pylist()]))
    pyarrow.csv.write_csv(dollars, folder / "prices.csv")
    for name, rows in {"our train.txt": patients(80), "our test.txt": patients(120, 1)}.items():
        pyarrow.csv.write_csv(rows, folder / name, pyarrow.csv.WriteOptions(delimiter=";"))
    return folder


def test_from_training_to_the_bill(clinic, capsys, monkeypatch):
    monkeypatch.chdir(clinic)
    quick = "--predictor", "linear", "--order", "sequential", "--lambda", 0.1, "--jobs", 1
    reading = "--format", "csv", "--delimiter", ";"
    trained = screen_of(
        capsys, "train", "our train.txt", *reading, "--costs", "prices.csv", "-o", "it's.aia", *quick
    )
    assert "Cross-validated on 80 rows" in trained.out and "validation rows" not in trained.out
    cost, _, accuracy, policy = trained.points["(default)"]
    assert f"{accuracy} accurate at a cost of {cost} per row" in trained.prose and cost.startswith("$")
    assert trained.next_command == ["eval", "it's.aia", "our test.txt", *reading]

    evaluated = screen_of(capsys, *trained.next_command)
    assert policy in evaluated.err

    calibrated = screen_of(capsys, "calibrate", "it's.aia", "our test.txt", *reading, "-o", "new.aia")
    assert "Measured on 120 validation rows" in calibrated.out
    predicted = screen_of(capsys, *calibrated.next_command)
    spent = pyarrow.csv.read_csv("answers.csv")["cost"].to_numpy().sum()
    assert predicted.err.splitlines()[-2:] == [
        "Wrote 120 answers to answers.csv.",
        f"They cost {amount(spent, '$')}. Buying everything would cost $3,840, so you saved {1 - spent / 3840:.0%}.",
    ]
    assert amount(spent / 120, "$") == calibrated.points["(default)"][0]
    for screen in (trained, evaluated, calibrated, predicted):
        assert screen.height < 24 and not other_words(screen.out + screen.err)


def test_quiet_leaves_only_results(table_model_file, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(
        patients(60, 8).set_column(4, "panel_a", pa.array([row / 30 - 1 for row in range(60)])),
        "rows.parquet",
    )
    pq.write_table(reviews(100), "reviews.parquet")
    training = "train", "reviews.parquet", "-o", "m.aia", "--lambda", 0.1, "--jobs", 1, "--json", "-q"
    trained = screen_of(capsys, *training)
    assert (json.loads(trained.out), trained.err) == (frontier_data(read_model("m.aia")), "")
    for command in ("calibrate", "predict", "next"):
        output = "out.aia" if command == "calibrate" else "out.csv"
        assert screen_of(capsys, command, table_model_file, "rows.parquet", "-o", output, "-q") == Screen(
            "", ""
        )
    for call in (
        ["eval", table_model_file],
        ["inspect"],
        ["explain", table_model_file, "--row", 0, "--data"],
    ):
        screen = screen_of(capsys, *call, "rows.parquet", "-q")
        assert screen.out and not screen.err
