import pytest
from remote.hosting import Host


@pytest.fixture
def serve(tmp_path):
    hosts = []

    def start(scheme):
        hosts.append(Host(tmp_path / f"host{len(hosts)}", scheme))
        return hosts[-1].start()

    yield start
    for started in hosts:
        started.kill()


@pytest.fixture
def host(serve):
    return serve("file")


@pytest.fixture
def web(serve):
    return serve("http")


@pytest.fixture
def ann(host):
    return host.member("ann")


@pytest.fixture
def ben(host, ann):
    return host.member("ben")
