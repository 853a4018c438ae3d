import os
import sys
import uuid

# Several test processes share the cores, and threads that spin while they wait would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The default encoder would be downloaded.
os.environ["AIA_ENCODER"] = "none"

import pytest
from hypothesis import settings

import aia
from aia.core.wording import Message, for_python
from tests.support import PRICES, patients, reviews

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def messages_keep_their_options():
    """Fails a test in which the library puts a message into an f-string, where Python's spelling would be lost."""

    def formatted(message, style):
        module = sys._getframe(1).f_globals["__name__"]
        is_library = module.startswith("aia.") and module.split(".")[1] not in (
            "cli",
            "experiments",
            "report",
        )
        assert not is_library or for_python(message) == message, f"{module} drops the options of: {message!s}"
        return str.__format__(message, style)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Message, "__format__", formatted)
        yield


@pytest.fixture(autouse=True)
def journals(monkeypatch, tmp_path_factory):
    """The folder of the default journals. Each test has its own, so none writes to the home folder."""
    state = tmp_path_factory.getbasetemp() / "state" / uuid.uuid4().hex
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    return state / "aia" / "journals"


@pytest.fixture(scope="session", autouse=True)
def journals_of_wider_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("shared-state")))
        yield


@pytest.fixture(scope="session")
def text_model():
    return aia.train(reviews(1500), jobs=1)


@pytest.fixture(scope="session")
def table_model():
    return aia.train(patients(600), costs=PRICES, jobs=1)


@pytest.fixture(scope="session")
def text_model_file(text_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "text.aia"
    text_model.save(path)
    return path


@pytest.fixture(scope="session")
def table_model_file(table_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "table.aia"
    table_model.save(path)
    return path
