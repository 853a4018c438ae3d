import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from aia.cli.main import run
from aia.experiments.results import Estimate
from tests.support import reviews


def test_two_files_give_both_panels_and_judged_claims(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0})
    files = [tmp_path / f"{seed}.parquet" for seed in range(2)]
    for seed, file in enumerate(files):
        pq.write_table(reviews(600, seed, sizes=(4, 8)).sort_by("rating"), file)
    assert run(["reproduce", "tldr", "--data", *map(str, files), "--quick", "-o", str(tmp_path)]) == 0

    results = json.loads((tmp_path / "results.json").read_text())
    assert results["test_rows"] == pytest.approx(1200 * 3 / 4 / 10, rel=0.2)
    static = results["curves"]["published static"]
    assert [point["setting"] for point in static] == list(range(1, 11))
    assert static[0]["share_read"] == pytest.approx(np.mean([1 / 5, 1 / 6, 1 / 7]), abs=0.01)
    assert static[0]["accuracy"]["high"] < static[-1]["accuracy"]["low"]
    verdicts = {claim["text"]: claim["verdict"] for claim in results["claims"]}
    assert verdicts["Default method: lead in accuracy over static at 30% read"] == "held"
    assert {verdict for text, verdict in verdicts.items() if "middling" in text} == {"not comparable"}
    assert {picture.name for picture in tmp_path.glob("*.png")} == {"frontier.png", "by-rating.png"}


def test_too_few_reviews_of_that_length(tmp_path, capsys):
    pq.write_table(reviews(100), tmp_path / "few.parquet")
    assert run(["reproduce", "tldr", "--data", str(tmp_path / "few.parquet"), "-o", str(tmp_path)]) == 1
    assert "needs 600 reviews of 5 to 10 sentences" in capsys.readouterr().err


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    estimate = Estimate.by_jackknife(values.mean(), [np.delete(values, at).mean() for at in range(12)])
    assert vars(estimate) == pytest.approx(vars(Estimate.of_mean(values)))
