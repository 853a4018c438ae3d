import pytest

from tests.paid.fakes import KEY, Program, serving


@pytest.fixture(autouse=True)
def made_up_key_and_short_waits(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("aia.paid.backlog._FIRST_WAIT", 0.002)


@pytest.fixture
def server(monkeypatch):
    pytest.importorskip("openai", reason='needs the openai extra: pip install ".[openai]"')
    with serving(monkeypatch) as started:
        yield started


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)
