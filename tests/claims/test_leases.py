import pytest

from ensemble_git.errors import Conflict, InvalidInput

HOUR = 3600


def test_a_lease_lasts_its_whole_term_and_its_holder_is_told(agent, clock, holders, notices):
    agent("ann").claim("src/")
    clock.advance(24 * HOUR - 1)
    with pytest.raises(Conflict):
        agent("ben").claim("src/")
    clock.advance(1)
    assert holders() == []
    assert agent("ben").check("src/app.py").clear
    agent("ben").claim("src/")
    assert notices("ann") == ["Your claim on src/ lapsed at the end of its lease."]


def test_a_write_extends_a_lease_only_once_half_is_gone(agent, clock):
    ann = agent("ann")
    (held,) = ann.claim("src/", ttl="10h").claims
    clock.advance(5 * HOUR - 1)
    ann.note("early")
    clock.advance(1)
    agent("ben").note("not the holder")
    assert ann.claims().rows == [held]
    for _ in range(3):
        ann.note("late")
        clock.advance(10 * HOUR - 1)
        assert len(ann.claims().rows) == 1
    clock.advance(1)
    ann.note("too late")
    assert ann.claims().rows == []


def test_terms(agent, clock, holders):
    agent("ann").set_setting("lease", "1h")
    agent("ann").claim("usual")
    agent("ann").claim("forever", ttl="never")
    agent("ann").claim("renewed", ttl="1m")
    agent("ann").renew("renewed", "RENEWED/", ttl="3h")
    clock.advance(2 * HOUR)
    assert dict(holders()).keys() == {"forever", "renewed"}
    clock.advance(9000 * HOUR)
    assert dict(holders()).keys() == {"forever"}


@pytest.mark.parametrize("ttl", ["0s", "soon", "-1h", "30", "99999d"])
def test_a_bad_term_is_refused(agent, ttl):
    with pytest.raises(InvalidInput):
        agent("ann").claim("src/", ttl=ttl)
    with pytest.raises(InvalidInput):
        agent("ann").renew(ttl=ttl)


def test_renewing_a_lost_claim_says_why_not(agent, clock):
    agent("ann").claim("lapses", "taken", ttl="1h")
    agent("ben").claim("taken", force=True)
    with pytest.raises(Conflict, match="taken away by ben"):
        agent("ann").renew("taken")
    clock.advance(HOUR)
    for _ in ("before the lapse is recorded", "after"):
        with pytest.raises(Conflict, match="end of its lease"):
            agent("ann").renew("lapses")
        agent("ben").tick()


def test_a_lapse_is_recorded_once(project, agent, clock):
    agent("ann").claim("src/", ttl="1h")
    clock.advance(HOUR)
    for name in ("ben", "ben", "ben"):
        agent(name).tick()
    assert project.log()[-2:] == ["ann claims src/", "ben sees the claim on src/ lapse"]
