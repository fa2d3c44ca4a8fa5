"""A batch is many commits, published together or not at all."""

import random

import pytest

from ensemble_git import errors


def test_a_batch_makes_many_commits_with_one_move(project):
    ledger, before = project.ledger(), project.git("rev-parse", "ensemble")
    rng = random.Random(1)
    with ledger.batch():
        for number in range(300):
            actor = ledger.acting_as(rng.choice(["a", "b", "c"]))
            sent = actor.send("b", "x" * rng.randrange(1, 3000), key=str(number))
            actor.claim(f"d{number % 7}/{number}.py")
            if rng.random() < 0.5:
                ledger.acting_as("b").done(sent.id)
        assert project.git("rev-parse", "ensemble") == before
    assert len(project.log()) == ledger.tip().position > 700
    project.git("fsck", "--strict")
    assert project.json("doctor", "--full")["ok"]


def test_a_batch_that_raises_writes_nothing(project):
    ledger = project.ledger()
    with pytest.raises(errors.Conflict), ledger.batch():
        ledger.acting_as("a").claim("src")
        ledger.acting_as("b").claim("src")
    ledger.note("later")
    assert project.log() == ["sam starts the ledger", "sam notes: later"]
    assert project.git("fsck", "--unreachable") == ""


@pytest.mark.parametrize("clash", [False, True])
def test_the_ref_check_holds_when_the_lock_does_not(project, clash):
    ledger = project.ledger("a")
    try:
        with ledger.batch():
            ledger.claim("src")
            (project.git_dir / "ensemble" / "lock").unlink()
            project.ledger("b").claim("src" if clash else "docs")
    except errors.Busy:
        assert clash
    holders = [(claim.path, claim.holder) for claim in ledger.claims().rows]
    assert holders == ([("src/", "b")] if clash else [("docs/", "b"), ("src/", "a")])
