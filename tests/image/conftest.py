import numpy as np
import pytest

import aia

Image = pytest.importorskip("PIL.Image", reason="needs the image extra")
pytest.importorskip("skimage", reason="needs the image extra")


def stripes(rng, upright):
    """Noise, with stripes in the top left or the bottom right quarter. Their direction is the class."""
    pixels = rng.integers(90, 160, (64, 64, 3))
    bars = np.tile(np.arange(32) // 4 % 2 * 200 + 20, (32, 1))
    corner = 32 * rng.integers(2)
    pixels[corner : corner + 32, corner : corner + 32] = (bars if upright else bars.T)[..., None]
    return pixels.astype(np.uint8)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for split, count in (("train", 30), ("test", 8)):
        for label in ("flat", "upright"):
            (root / split / label).mkdir(parents=True)
            for number in range(count):
                Image.fromarray(stripes(rng, label == "upright")).save(root / split / label / f"{number}.png")
    return root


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
