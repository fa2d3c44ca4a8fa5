"""Every test runs in a clean environment, on real repositories."""

import os
import sys

import pytest
from hypothesis import HealthCheck, settings
from workbench import Clock, Project

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    kept = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    for name in list(os.environ):
        if not name.startswith(("PYTEST_", "ENSEMBLE_TEST_")):
            monkeypatch.delenv(name)
    environment = kept | {
        "PATH": os.path.dirname(sys.executable) + os.pathsep + kept["PATH"],
        "HOME": str(home),
        "USER": "sam",
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(home.parent),
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def unstarted(tmp_path):
    """A repository with one commit, and no ledger."""
    return Project.create(tmp_path / "project")


@pytest.fixture
def project(unstarted):
    """The main checkout, with a ledger and no git hooks. Its agent is the person `sam`."""
    unstarted.ledger().init()
    return unstarted


@pytest.fixture
def alice(project):
    return project.worktree("alice")


@pytest.fixture
def bob(project):
    return project.worktree("bob")


@pytest.fixture
def newest_git(monkeypatch):
    """Puts the git that `make test-tools` installs first on the PATH."""
    directory = os.environ["ENSEMBLE_TEST_NEWEST_GIT"]
    monkeypatch.setenv("PATH", directory + os.pathsep + os.environ["PATH"])
