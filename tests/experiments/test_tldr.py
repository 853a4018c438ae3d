import pyarrow.parquet as pq
import pytest

from aia.cli.main import run
from aia.core.errors import AiaError
from aia.experiments.driver import RunContext
from aia.experiments.training import read_rows, read_test_rows
from tests.support import reviews


def test_too_few_reviews_of_that_length(tmp_path, capsys):
    pq.write_table(reviews(100), tmp_path / "few.parquet")
    assert run(["reproduce", "tldr", "--data", str(tmp_path / "few.parquet"), "-o", str(tmp_path)]) == 1
    assert "needs 600 reviews of 5 to 10 sentences" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("seed", "message"), [(0, "100% of the rows in --test are also in --data"), (1, None)]
)
def test_test_files_are_read_like_the_training_rows_and_must_be_new(seed, message, tmp_path):
    files = tmp_path / "train.parquet", tmp_path / "test.parquet"
    pq.write_table(reviews(40, 0, sizes=(5, 8)), files[0])
    pq.write_table(tested := reviews(40, seed, sizes=(5, 8)), files[1])
    context = RunContext(files[:1], 0, False, tmp_path, test=files[1:])
    training = read_rows(context, files[0], task="text")
    if message:
        with pytest.raises(AiaError, match=message):
            read_test_rows(context, training)
    else:
        labels = read_test_rows(context, training).load().labels
        assert sorted(training.target.values[label] for label in labels) == sorted(
            tested["rating"].to_pylist()
        )
