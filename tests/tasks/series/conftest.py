import pytest

import aia
from tests.tasks.series.signals import STEPS, bumps, write_ucr


@pytest.fixture(scope="session")
def train_file(tmp_path_factory):
    return write_ucr(tmp_path_factory.mktemp("series") / "bumps_TRAIN.tsv", *bumps(40))


@pytest.fixture(scope="session")
def model(train_file):
    return aia.train(train_file, window=4)


@pytest.fixture(scope="session")
def ragged_model(tmp_path_factory):
    """Single steps, series of differing lengths, and a delay that grows dearer."""
    folder = tmp_path_factory.mktemp("ragged")
    (folder / "delay.csv").write_text("part,cost\n0,0\n2,1\n10,5\n")
    data = write_ucr(folder / "ragged.tsv", *bumps(40, lengths=(13, STEPS)))
    return aia.train(data, costs=folder / "delay.csv")
