import pytest

from tests.labelling.stand_ins import KEY, Program, Server


@pytest.fixture(autouse=True)
def made_up_key_and_short_waits(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("aia.labelling.calls._FIRST_WAIT", 0.002)


@pytest.fixture
def server():
    pytest.importorskip("openai", reason='needs the openai extra: pip install ".[openai]"')
    with Server() as started:
        yield started
        started.shutdown()


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)
