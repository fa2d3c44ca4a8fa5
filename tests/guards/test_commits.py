"""The guard, through real `git commit` and `git merge`."""

import os
import sys

import pytest
from workbench import Project

LOGIN = "src/auth/login.py"


@pytest.fixture(autouse=True)
def hooks(project, held):
    project.ledger().install_hooks()


def refused(checkout, *command, **options):
    before = checkout.git("rev-parse", "HEAD")
    done = checkout.run("git", *command, code=None, **options)
    assert done.returncode != 0
    assert checkout.git("rev-parse", "HEAD") == before
    return done.stderr


def test_another_agents_path_is_refused_and_the_holders_is_not(alice, bob, edit):
    edit(bob, 1, commit=False)
    said = refused(bob, "commit", "-am", "Edit", cwd="docs")
    assert said.startswith(f"error: {LOGIN} is claimed by alice (src/auth/, ")
    assert f"hint: join the queue with `ensemble claim ../{LOGIN} --queue`" in said
    assert "IGNORE" not in said
    events = alice.log()
    alice.commit({LOGIN: "new\n"})
    assert alice.log() == events


def test_the_guard_sees_what_the_commit_will_hold(bob):
    bob.write({LOGIN: "new\n", "README.md": "new\n"})
    assert LOGIN in refused(bob, "commit", "-m", "Edit", "--only", LOGIN)
    bob.git("add", LOGIN)
    bob.git("commit", "-m", "Edit", "--only", "README.md")
    assert LOGIN in refused(bob, "commit", "--amend", "--no-edit")


def test_a_rename_counts_under_both_names(bob):
    bob.git("mv", LOGIN, "src/login.py")
    bob.git("mv", "src/app.py", "src/auth/app.py")
    said = refused(bob, "commit", "-m", "Move")
    assert f"{LOGIN} is claimed" in said and "src/auth/app.py is claimed" in said


def test_merging_main_is_allowed_and_editing_during_the_merge_is_not(project, alice, bob, edit):
    edit(alice, 1)
    project.git("merge", "--quiet", "alice-work")
    edit(alice, 2)
    bob.git("commit", "--allow-empty", "--no-verify", "-m", "Diverge")
    bob.git("merge", "--no-edit", "main")
    bob.git("reset", "--hard", "HEAD~")
    bob.git("merge", "--no-commit", "main")
    edit(bob, 20, commit=False)
    assert LOGIN in refused(bob, "commit", "-am", "Merge")
    bob.git("checkout", "main", "--", LOGIN)
    bob.git("commit", "-m", "Merge")


def test_a_merge_that_brings_a_third_agents_edit_is_refused(project, bob, edit):
    edit(bob, 1)
    assert LOGIN in refused(project, "merge", "--no-ff", "--no-edit", "bob-work")


def test_the_person_can_squash_the_holders_branch_onto_a_file_that_moved(project, alice, edit):
    edit(alice, 1)
    edit(project, 25)
    project.git("merge", "--squash", "alice-work")
    project.git("commit", "-m", "Land")


def test_a_shared_claim_only_warns(alice, bob):
    alice.ledger().claim("docs/", shared=True)
    bob.write({"docs/guide.md": "new\n"})
    said = bob.run("git", "commit", "-am", "Edit").stderr
    assert said.startswith("warning: docs/guide.md is shared by alice")


def test_the_setting_and_the_variable_choose_what_happens(project, bob):
    def commit(mode="", code=0):
        bob.write({LOGIN: f"{mode} {code}\n"})
        env = {"ENSEMBLE_GUARD": mode}
        return bob.run("git", "commit", "-am", "Edit", env=env, code=code).stderr

    assert commit("off") == ""
    assert "ENSEMBLE_GUARD is 'of'" in commit("of", code=1)
    project.ledger().set_setting("guard", "warn")
    assert commit().startswith(f"warning: {LOGIN} is claimed by alice")
    assert commit("BLOCK", code=1).startswith("error:")


def test_a_claimed_worktree_is_closed_to_others(alice):
    alice.ledger().claim(".")
    commit = ("commit", "--allow-empty", "-m", "Nothing")
    said = refused(alice, *commit, env={"ENSEMBLE_AGENT": "bob"})
    assert "worktree:alice is claimed by alice" in said and "a worktree of your own" in said
    alice.git(*commit)


def test_a_claim_remembers_a_branch_made_after_it(alice):
    alice.git("switch", "--quiet", "-c", "later")
    alice.commit({LOGIN: "new\n"})
    assert alice.ledger().claims().rows[0].branches == ("alice-work", "later")


def test_a_claim_whose_work_has_landed_lapses_instead_of_blocking(project, alice, bob, edit):
    edit(alice, 1)
    project.git("merge", "--quiet", "alice-work")
    bob.git("merge", "--quiet", "main")
    bob.commit({LOGIN: "new\n"})
    assert project.ledger().claims().rows == []
    assert "has landed" in alice.ensemble("inbox").stdout


def test_no_ledger_allows_and_an_unreadable_one_says_so(project, bob):
    unhooked = ("-c", "core.hooksPath=/dev/null", "update-ref", "-d")
    project.git(*unhooked, "refs/heads/ensemble")
    bob.write({"README.md": "new\n"})
    said = refused(bob, "commit", "-am", "Edit")
    assert "has been deleted" in said and "ensemble doctor --fix" in said
    said = bob.run("git", "commit", "-am", "Edit", env={"ENSEMBLE_GUARD": "warn"}).stderr
    assert "claims were not checked" in said
    project.git(*unhooked, "refs/ensemble/verified")
    bob.commit({LOGIN: "new\n"})


def test_a_commit_in_the_view_trips_nothing(project):
    view = Project(project.ledger().path())
    events = project.log()
    view.commit({LOGIN: "stray\n"})
    assert project.log() == events


def test_the_hook_guards_its_own_repository_whatever_the_root(bob, tmp_path):
    other = Project.create(tmp_path / "other")
    other.ledger().init()
    bob.write({LOGIN: "new\n"})
    assert LOGIN in refused(bob, "commit", "-am", "Edit", env={"ENSEMBLE_ROOT": str(other.path)})


def test_the_hook_finds_ensemble_off_the_path_and_allows_once_it_is_gone(project, bob):
    scripts = os.path.dirname(sys.executable)
    env = {"PATH": os.pathsep.join(p for p in os.get_exec_path() if p != scripts)}
    bob.write({LOGIN: "new\n"})
    assert LOGIN in refused(bob, "commit", "-am", "Edit", env=env)
    hook = project.git_dir / "hooks/pre-commit"
    hook.write_text(hook.read_text().replace(scripts, "/nowhere"))
    assert "ensemble is not installed" in bob.run("git", "commit", "-am", "Edit", env=env).stderr


def test_resolving_a_conflict_in_a_held_file_gets_a_hint_for_merges(project, alice, edit):
    edit(alice, 1)
    edit(project, 2)
    project.git("merge", "alice-work", code=1)
    project.write({"src/auth/login.py": "resolved\n"})
    assert "git merge --abort" in project.run("git", "commit", "-am", "Land", code=1).stderr
