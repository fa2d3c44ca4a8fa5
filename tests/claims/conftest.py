import pytest


@pytest.fixture
def agent(project, clock):
    """A ledger for any name. They all work in the main checkout, by one clock."""
    return lambda name: project.ledger(name, clock=clock)


@pytest.fixture
def holders(project, clock):
    def holders():
        rows = project.ledger(clock=clock).claims().rows
        return sorted((claim.path, claim.holder) for claim in rows)

    return holders


@pytest.fixture
def notices(project):
    """What the ledger has told an agent."""

    def notices(name):
        mail = project.ledger().state().mail
        return [mail.message(path).body for path in mail.paths(name)]

    return notices
