import pytest
from runtimes.real_clients import Clients


@pytest.fixture
def clients(project, monkeypatch):
    started = Clients(project, monkeypatch)
    yield started
    started.close()
