import pytest


@pytest.fixture
def team(project, clock):
    """Ledgers on one clock: the person `sam`, the lead `lee`, and the agents `ann` and `ben`."""
    ledger = project.ledger(clock=clock)
    for name, role in (("lee", "lead"), ("ann", "agent"), ("ben", "agent")):
        project.worktree(name).ledger(clock=clock).join(name, role)
    yield [ledger, *map(ledger.acting_as, ("lee", "ann", "ben"))]
    assert all(found.status != "fail" for found in ledger.doctor(full=True))
