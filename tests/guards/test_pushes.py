"""The guard, through real `git push`."""

import pytest
from workbench import Project

LOGIN = "src/auth/login.py"


@pytest.fixture(autouse=True)
def hooks(project, origin):
    project.ledger().install_hooks()
    # Only pre-push is on trial, and the others would slow the set-up down.
    for name in ("pre-commit", "pre-merge-commit"):
        (project.git_dir / "hooks" / name).unlink()


def refused(checkout, *arguments):
    return checkout.run("git", "push", *arguments, code=1).stderr


def test_a_commit_that_slipped_through_is_stopped_until_it_is_undone(project, bob, origin, edit):
    edit(bob, 1)
    bob.commit({"README.md": "new\n"})
    assert f"{LOGIN} is claimed by alice" in refused(bob, "origin", "HEAD")
    assert LOGIN in refused(bob, "origin", "HEAD:main")
    assert origin.git("branch", "--list", "bob-work") == ""
    bob.git("revert", "--no-edit", "HEAD~")
    bob.git("push", "origin", "HEAD")


def test_the_base_branch_does_not_vouch_for_itself(project, edit):
    edit(project, 1)
    assert LOGIN in refused(project)


@pytest.mark.parametrize("how", ["merge", "squash", "pick", "rebase"])
def test_the_person_lands_the_holders_work_and_pushes(project, alice, edit, how):
    edit(project, 25)
    project.git("push", "--no-verify")
    edit(alice, 1)
    edit(alice, 10)
    if how == "merge":
        project.git("merge", "--no-edit", "alice-work")
    elif how == "squash":
        project.git("merge", "--squash", "alice-work")
        project.git("commit", "-m", "Land")
    elif how == "pick":
        project.git("cherry-pick", "alice-work~")
    else:
        project.git("rebase", "main", project.git("rev-parse", "alice-work"))
        project.git("switch", "-C", "main")
    edit(alice, 15)  # she is still at work, so her claim stands
    project.git("push", "origin", "main")
    edit(project, 20)
    assert LOGIN in refused(project, "origin", "main")


def test_a_branch_that_caught_up_with_main_can_be_pushed(project, alice, bob, edit):
    bob.commit({"README.md": "new\n"})
    bob.git("push", "--no-verify", "origin", "HEAD")
    edit(alice, 1)
    project.git("merge", "alice-work")
    edit(alice, 2)
    bob.git("rebase", "main")
    bob.git("push", "--force", "origin", "HEAD")


def test_an_edit_hidden_in_a_merge_is_refused(project, alice, edit):
    edit(alice, 1)
    project.git("merge", "--no-ff", "--no-commit", "alice-work")
    edit(project, 20)
    edit(alice, 2)
    assert LOGIN in refused(project)


def test_a_claim_remembers_the_branch_that_it_was_pushed_to(alice, edit):
    edit(alice, 1)
    alice.git("push", "origin", "HEAD:refs/heads/review/login")
    assert alice.ledger().claims().rows[0].branches == ("alice-work", "review/login")


def test_tags_deletions_and_a_first_push_pass(project, bob, origin, edit, tmp_path):
    edit(bob, 1)
    bob.git("push", "--no-verify", "origin", "HEAD")
    bob.git("tag", "v1")
    bob.git("push", "origin", "v1", ":bob-work")
    project.git("init", "--quiet", "--bare", tmp_path / "empty.git")
    project.git("push", tmp_path / "empty.git", "main")


@pytest.mark.parametrize("what", ["--all", "--mirror", "ensemble~:refs/heads/backup"])
def test_the_ledger_is_not_published_by_accident(project, origin, what):
    said = project.run("git", "push", "origin", what, env={"ENSEMBLE_GUARD": "off"}, code=1).stderr
    assert "would publish the ledger" in said
    assert origin.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_shared_ledger_may_be_pushed_there_but_not_rewound_or_sent_elsewhere(project, tmp_path):
    project.ledger().share("origin")
    project.git("push", "--all", "origin")
    assert "would take events" in refused(project, "--force", "origin", "ensemble~:ensemble")
    assert "would take events" in refused(project, "origin", ":ensemble")
    project.git("init", "--quiet", "--bare", tmp_path / "public.git")
    assert "would publish the ledger" in refused(project, "--all", tmp_path / "public.git")


def test_a_push_sees_a_claim_made_a_moment_ago_on_another_machine(project, bob, origin, tmp_path):
    project.ledger().set_setting("refresh", "1h")
    project.ledger().share("origin")
    project.git("clone", "--quiet", origin.path, tmp_path / "far")
    far = Project(tmp_path / "far").ledger("carol")
    far.init()
    far.claim("README.md")
    bob.commit({"README.md": "new\n"})
    assert "README.md is claimed by carol" in refused(bob, "origin", "HEAD")


def test_an_edit_hidden_in_an_octopus_merge_is_refused(project, alice, bob, edit):
    edit(alice, 1)
    bob.commit({"README.md": "new\n"})
    project.git("merge", "--no-ff", "--no-commit", "alice-work", "bob-work")
    edit(project, 20)
    edit(alice, 2)
    assert LOGIN in refused(project)


def test_one_push_may_carry_a_file_from_both_main_and_the_holder(project, alice, bob, edit):
    bob.git("push", "--no-verify", "origin", "HEAD")
    edit(project, 25)
    edit(alice, 1)
    bob.git("merge", "main")
    bob.git("cherry-pick", "alice-work")
    bob.git("push", "origin", "HEAD")
