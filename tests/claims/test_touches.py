import pytest

from ensemble_git.errors import Conflict


def test_a_touch_warns_and_blocks_nobody(project, agent, holders):
    agent("cat").claim("src/auth/")
    agent("dan").claim("src/", queue=True)
    (touch,) = agent("ann").touch("src/app.py")
    assert (touch.mode, project.log()[-1]) == ("touched", "ann edits src/app.py")
    assert agent("ben").check("src/app.py").warned[0].claim == touch
    agent("cat").release_all()
    assert holders() == [("src/", "dan")]


def test_a_touch_that_adds_nothing_writes_nothing(project, agent):
    ann = agent("ann")
    ann.claim("src/auth/")
    ann.claim("docs/guide.md", shared=True)
    ann.touch("README.md")
    before = project.log()
    paths = ["src/auth/login.py", "docs/guide.md", "README.md", "uv.lock", "/etc/hosts", "a*", "."]
    assert ann.touch(*paths) == ()
    assert project.log() == before
    ann.set_setting("auto_claim", "off")
    assert ann.touch("src/app.py") == ()


def test_a_touch_runs_out_in_silence(agent, clock, notices):
    agent("ann").set_setting("lease", "never")
    agent("ann").touch("Makefile")
    clock.advance(20 * 3600)
    assert agent("ann").renew() == []
    clock.advance(4 * 3600)
    agent("ann").note("still here")
    assert agent("ann").state().claims.all() == notices("ann") == []


def test_a_touch_becomes_a_claim_and_cannot_replace_one(agent):
    agent("ann").touch("src/app.py")
    agent("ben").touch("src/app.py")
    (held,) = agent("ann").claim("src/app.py").claims
    assert (held.mode, held.automatic) == ("exclusive", False)
    with pytest.raises(Conflict):
        agent("ben").transfer("src/app.py", to="ann")
    assert agent("ann").state().claims.of("ann") == [held]


def test_exclusive_automatic_claims(agent):
    agent("ann").touch("src/app.py")
    agent("ann").set_setting("auto_claim", "exclusive")
    agent("cat").claim("docs/", shared=True)
    made = agent("ann").touch("src/app.py", "docs/guide.md", "uv.lock")
    assert {c.path: c.mode for c in made} == {"src/app.py": "exclusive", "docs/guide.md": "touched"}
    with pytest.raises(Conflict, match="claimed by ann"):
        agent("ben").touch("src/app.py")
