"""A claim has no say over work from before it, nor over its holder's work on no branch."""

import time

import pytest
from workbench import Project

LOGIN = "src/auth/login.py"


@pytest.fixture(autouse=True)
def hooks(project, origin):
    project.ledger().install_hooks()


@pytest.fixture
def date(monkeypatch):
    """Dates the commits that follow, since git counts only whole seconds."""
    now = int(time.time())
    return lambda seconds: monkeypatch.setenv("GIT_COMMITTER_DATE", f"{now + seconds} +0000")


def refused(checkout, *command):
    return LOGIN in checkout.run("git", *command, code=1).stderr


def land(project, how, work):
    if how == "squash":
        project.git("merge", "--squash", work)
        project.git("commit", "-m", "Land")
    else:
        project.git("merge", "--no-ff", "--no-edit", work)
    project.git("push", "origin", "main")


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_commit_and_release_leaves_the_work_landable(project, alice, bob, edit, date, how):
    edit(alice, 1)
    bob.ledger().claim(LOGIN, queue=True)
    alice.ledger().release_all()
    date(60)
    assert alice.ledger().check_branch("main").clear
    alice.git("push", "origin", "HEAD")
    land(project, how, "alice-work")


def test_released_work_may_be_rebased_but_not_added_to(project, alice, bob, edit, date):
    edit(alice, 1)
    edit(project, 25)
    project.git("push", "--no-verify")
    alice.ledger().release_all()
    bob.ledger().claim(LOGIN)
    date(60)
    alice.git("rebase", "main")
    alice.git("push", "origin", "HEAD")
    edit(alice, 10, commit=False)
    assert refused(alice, "commit", "-a", "--amend", "--no-edit")
    alice.git("commit", "-a", "--amend", "--no-edit", "--no-verify")
    assert refused(alice, "push", "origin", "HEAD:refs/heads/amended")
    assert not alice.ledger().check_branch("main").clear
    assert refused(project, "merge", "--no-ff", "--no-edit", "alice-work")


def test_main_can_be_pushed_with_what_it_had_before_the_claim(project, alice, bob, edit, date):
    alice.ledger().release_all()
    date(-60)
    edit(project, 25)
    bob.ledger().claim(LOGIN)
    date(60)
    edit(bob, 1)
    project.git("merge", "--no-edit", "bob-work")
    edit(bob, 2)
    project.git("push", "origin", "main")
    project.git("revert", "--no-edit", "HEAD^")
    assert refused(project, "push", "origin", "main")


def test_old_work_with_no_claim_passes_the_hooks_and_fails_the_gate(
    project, alice, bob, edit, date
):
    date(-60)
    edit(bob, 20)
    bob.git("push", "origin", "HEAD")
    assert not bob.ledger().check_branch("main").clear
    date(60)
    land(project, "squash", "bob-work")


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_work_on_a_detached_head_can_be_landed(project, alice, bob, edit, how):
    alice.ledger().release_all()
    project.git("worktree", "add", "--detach", project.path.parent / "fred")
    fred = Project(project.path.parent / "fred")
    fred.ledger().claim(LOGIN)
    edit(fred, 1)
    work = fred.git("rev-parse", "HEAD")
    edit(fred, 2)
    assert fred.ledger().check_branch("main").clear
    (found,) = bob.ledger().unmerged_elsewhere(LOGIN)
    assert found.sentence().startswith(f"worktree fred has changes to {LOGIN}")
    land(project, how, work)


def test_work_on_a_renamed_branch_can_be_landed(project, alice, edit):
    edit(alice, 1)
    alice.git("branch", "--move", "feat/login")
    land(project, "squash", "feat/login")
