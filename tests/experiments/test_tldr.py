import numpy as np
import pyarrow.parquet as pq
import pytest

from aia.cli.main import run
from aia.experiments.results import Estimate
from tests.support import reviews


def test_too_few_reviews_of_that_length(tmp_path, capsys):
    pq.write_table(reviews(100), tmp_path / "few.parquet")
    assert run(["reproduce", "tldr", "--data", str(tmp_path / "few.parquet"), "-o", str(tmp_path)]) == 1
    assert "needs 600 reviews of 5 to 10 sentences" in capsys.readouterr().err


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    estimate = Estimate.by_jackknife(values.mean(), [np.delete(values, at).mean() for at in range(12)])
    assert vars(estimate) == pytest.approx(vars(Estimate.of_mean(values)))
