"""A clone that was copied, or moved, with all that it keeps beside the branch."""

import shutil

from workbench import Project


def copy_of(clone, name):
    return Project(shutil.copytree(clone.path, clone.path.with_name(name), symlinks=True))


def test_a_copy_is_another_agent(host):
    first = host.clone("first")
    first.ledger().init(remote="origin")
    first.ledger().claim("src/app.py")
    second = copy_of(first, "second")
    assert "claimed by sam" in second.ensemble("claim", "src/app.py", code=1).stderr
    assert second.json("claim", "docs/")["agent"] == "sam-2"


def test_a_moved_clone_is_the_same_agent(host):
    first = host.clone("first")
    first.ledger().init(remote="origin")
    first.ledger().claim("src/app.py")
    moved = Project(first.path.rename(first.path.with_name("moved")))
    assert moved.json("claim", "docs/")["agent"] == "sam"


def test_a_copy_of_a_local_ledger_is_the_same_agent(project):
    assert copy_of(project, "second").json("claim", "docs/")["agent"] == "sam"


def test_a_copy_that_cannot_see_its_original_spares_the_worktrees_there(ann):
    copy = copy_of(ann, "copy")
    original = Project(ann.path.rename(ann.path.with_name("out-of-sight")))
    original.worktree("later").ledger().claim("src/app.py")
    assert "claimed by later" in copy.ensemble("claim", "src/app.py", code=1).stderr


def test_a_linked_worktree_keeps_its_name_when_the_clones_token_is_lost(project, alice):
    alice.ledger().claim("src/app.py")
    shutil.rmtree(project.git_dir / "ensemble-identity")
    assert alice.json("claim", "docs/")["agent"] == "alice"
