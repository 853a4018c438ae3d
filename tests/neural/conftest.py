from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session", autouse=True)
def neural_extra():
    if not all(map(find_spec, ("torch", "timm", "sentence_transformers", "skimage"))):
        pytest.skip('needs the neural extra: pip install ".[image,neural]"')


@pytest.fixture(scope="session")
def options(tmp_path_factory):
    return {"jobs": 1, "cache_dir": tmp_path_factory.mktemp("cache"), "lam": [0.02, 0.3]}
