import numpy as np
import pytest

import aia
from tests.tasks.image.pictures import write_photos

pytest.importorskip("PIL.Image", reason="needs the image extra")
pytest.importorskip("skimage", reason="needs the image extra")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), np.random.default_rng(0), train=30, test=8)


@pytest.fixture(scope="session")
def options(tmp_path_factory):
    return {"encoder": "none", "jobs": 1, "cache_dir": tmp_path_factory.mktemp("cache"), "lam": [0.02, 0.3]}


@pytest.fixture(scope="session")
def model(photos, options):
    return aia.train(photos / "train", grid="2x2", **options)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "stripes.aia"
    model.save(path)
    return str(path)
