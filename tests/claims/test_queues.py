import pytest

from ensemble_git.errors import Conflict


def waiting(ledger):
    return [waiter.agent for waiter in ledger.queue()]


def test_the_commit_that_frees_a_path_grants_it_in_order(project, agent, holders, notices):
    agent("ann").claim("src/")
    for name in ("cat", "ben", "cat"):
        assert agent(name).claim("src/app.py", queue=True).waiter
    before = len(project.log())
    agent("ann").release("src/")
    assert len(project.log()) == before + 1
    assert holders() == [("src/app.py", "cat")]
    assert notices("cat") == ["Your turn has come: you now hold src/app.py."]
    agent("cat").retire("cat")
    assert holders() == [("src/app.py", "ben")]


def test_a_lapse_grants_a_full_term(agent, clock, holders):
    agent("ann").claim("src/", ttl="2h")
    agent("ben").claim("src/", queue=True, ttl="1h")
    clock.advance(7200)
    agent("cat").note("anything")
    clock.advance(3599)
    assert holders() == [("src/", "ben")]


def test_a_newcomer_does_not_pass_those_who_wait(agent, holders):
    agent("ann").claim("src/app.py")
    agent("ben").claim("src/", queue=True)
    with pytest.raises(Conflict, match="queued for by ben"):
        agent("cat").claim("src/auth/")
    agent("ann").claim("src/other.py")  # ben waits for ann, so she need not wait for him
    agent("cat").claim("src/auth/", queue=True)
    agent("ben").release("src/")
    assert ("src/auth/", "cat") in holders()


def test_sharers_are_granted_together_and_do_not_starve_a_writer(agent, holders):
    agent("ann").claim("docs/")
    for name, shared in (("ben", True), ("cat", True), ("dan", False), ("eve", True)):
        agent(name).claim("docs/", queue=True, shared=shared)
    agent("ann").release_all()
    assert holders() == [("docs/", "ben"), ("docs/", "cat")]
    assert waiting(agent("ann")) == ["dan", "eve"]


def test_several_paths_are_granted_together(agent, holders):
    agent("ann").claim("a", "b")
    agent("ben").claim("a", "b", queue=True)
    agent("ann").release("a")
    assert holders() == [("b", "ann")]
    agent("ann").release("b")
    assert holders() == [("a", "ben"), ("b", "ben")]


def test_taking_a_path_ends_the_wait_for_it(agent, notices):
    agent("ann").claim("a")
    agent("ben").claim("a", queue=True)
    held = agent("ben").claim("a", force=True).claims
    assert agent("ben").claims().rows == list(held)
    assert waiting(agent("ben")) == notices("ben") == []


def test_a_grant_spares_a_claim_that_was_given_away_meanwhile(agent, holders):
    agent("ann").claim("b")
    agent("ben").claim("a", shared=True)
    agent("ben").claim("a", "b", shared=True, queue=True)
    agent("ben").transfer("a", to="cat")
    agent("ann").release("b")
    assert holders() == [("a", "ben"), ("a", "cat"), ("b", "ben")]


def test_being_given_a_share_does_not_end_the_wait_to_hold_alone(agent):
    for name in ("ann", "cat"):
        agent(name).claim("a", shared=True)
    agent("ben").claim("a", queue=True)
    agent("ann").transfer("a", to="ben")
    assert waiting(agent("ben")) == ["ben"]


def test_everyone_in_a_deadlock_is_told_once(agent, notices):
    names = ["ann", "ben", "cat"]
    for name in names:
        agent(name).claim(name)
    for name, wanted in zip(names, ["ben", "cat", "ann"], strict=True):
        agent(name).claim(wanted, queue=True)
    agent("dan").claim("ann", queue=True)
    assert [waiter.deadlocked for waiter in agent("dan").queue()] == [True, True, True, False]
    for name in names:
        (notice,) = notices(name)
        assert notice.startswith("Deadlock") and "dan" not in notice
    agent("ann").release("ben")
    assert not any(waiter.deadlocked for waiter in agent("dan").queue())


def test_two_sharers_who_both_want_it_alone_are_in_a_deadlock(agent):
    for name in ("ann", "ben"):
        agent(name).claim("a", shared=True)
    assert not agent("ann").claim("a", queue=True).waiter.deadlocked
    assert agent("ben").claim("a", queue=True).waiter.deadlocked


def test_the_queue_skips_an_agent_whose_worktree_is_gone(project, bob, agent, holders):
    agent("ann").claim("src/")
    bob.ledger().claim("src/", queue=True)
    agent("cat").claim("src/", queue=True)
    project.git("worktree", "remove", str(bob.path))
    agent("ann").release("src/")
    assert holders() == [("src/", "cat")]
    assert waiting(agent("ann")) == []


def start_waiting(checkout):
    process = checkout.start("claim", "src/", "--wait", "60")
    checkout.until_waiting()
    return process


def test_wait_returns_when_the_path_is_released(alice, bob):
    alice.ledger().claim("src/")
    process = start_waiting(bob)
    alice.ledger().release("src/")
    assert process.communicate() == ("claimed src/\n", "")
    assert process.returncode == 0


def test_wait_records_a_lapse_by_itself(alice, bob, holders):
    alice.ledger().claim("src/", ttl="1s")
    bob.ensemble("claim", "src/", "--wait", "60")
    assert holders() == [("src/", "bob")]


def test_wait_leaves_the_queue_when_it_times_out(alice, bob):
    alice.ledger().claim("src/")
    said = bob.ensemble("claim", "src/", "--wait", "0.1", code=3).stderr
    assert "still held" in said and "you have left the queue" in said
    assert bob.ledger().queue() == []


def test_wait_keeps_a_place_that_was_there_before(alice, bob):
    alice.ledger().claim("src/")
    place = bob.ledger().claim("src/", queue=True).waiter
    assert "keep your place" in bob.ensemble("claim", "src/", "--wait", "0.1", code=3).stderr
    assert bob.ledger().queue() == [place]


def test_a_wait_that_is_terminated_leaves_the_queue(alice, bob):
    alice.ledger().claim("src/")
    process = start_waiting(bob)
    assert waiting(bob.ledger()) == ["bob"]
    process.terminate()
    process.communicate()
    assert bob.ledger().queue() == []


def test_wait_refuses_to_close_a_deadlock(alice, bob, notices):
    alice.ledger().claim("a")
    bob.ledger().claim("b")
    alice.ledger().claim("b", queue=True)
    assert "deadlock" in bob.ensemble("claim", "a", "--wait", "60", code=1).stderr
    assert waiting(bob.ledger()) == ["alice"]
    assert notices("alice") == notices("bob") == []
