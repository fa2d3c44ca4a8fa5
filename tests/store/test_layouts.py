"""The ledger works however the repository is laid out, and leaves the user's part of it alone."""

import os
import shutil

import pytest
from runtimes.hook_calls import Conversation
from workbench import AUTHOR, Project

from ensemble_git import Ledger, errors
from ensemble_git.project import discovery


def exercise(first, second=None):
    first.ensemble("init")
    first.ensemble("claim", "src/app.py", "--agent", "one")
    first.ensemble("send", "two", "hello", "--agent", "one")
    second = second or first
    assert "claimed by one" in second.ensemble("claim", "src", "--agent", "two", code=1).stderr
    assert "hello" in second.ensemble("inbox", "--agent", "two").stdout
    assert {check["status"] for check in second.json("doctor", "--full")["checks"]} <= {
        "pass",
        "info",
    }
    first.git("gc", "--quiet", "--prune=now")
    first.git("fsck", "--strict")
    second.ensemble("note", "after gc")
    assert len(first.log()) == 5


def clone(source, path, *options):
    source.git("config", "uploadpack.allowFilter", "true")
    source.git("clone", "--quiet", *options, f"file://{source.path}", str(path))
    return Project(path)


def test_no_commits_and_no_user_name(tmp_path):
    exercise(Project.create(tmp_path / "empty", files={}))


def test_bare_repository_and_its_worktree(unstarted, tmp_path):
    bare = clone(unstarted, tmp_path / "bare.git", "--bare")
    exercise(bare, bare.worktree("linked"))


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--sparse", "--shared"])
def test_kinds_of_clone(unstarted, tmp_path, option):
    unstarted.commit({"more.txt": "more"})
    exercise(clone(unstarted, tmp_path / "clone", option))


def test_separate_git_directory(tmp_path):
    project = Project.create(tmp_path / "work", f"--separate-git-dir={tmp_path / 'store'}")
    linked = project.worktree("linked")
    exercise(project, linked)
    for checkout in (project, linked):
        checkout.write({"new.txt": checkout.path.name})
    assert "new.txt" in linked.ensemble("conflicts", code=1).stdout

    moved = Project(project.path.rename(tmp_path / "moved"))
    moved.ledger().note("moved")
    assert "new.txt" in linked.ensemble("conflicts", code=1).stdout


def test_a_submodule_has_its_own_ledger(project, library):
    exercise(library, library.worktree("../linked", "linked"))
    assert project.log() == ["sam starts the ledger"]
    assert project.json("claim", "lib/src/app.py")["path"] == "lib/src/app.py"


@pytest.fixture
def library(project, tmp_path):
    source = Project.create(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(source.path), "lib")
    project.git("commit", "--quiet", "--message", "Add the library")
    return Project(project.path / "lib")


def test_an_edit_in_a_submodule_is_held_to_both_ledgers(project, library):
    library.ledger().init()
    session = Conversation(project)
    assert session.edit("lib/src/app.py") == ""
    library.ledger("inner").claim("src/app.py")
    project.ledger("outer").claim("lib/docs/", "lib/src/app.py", shared=True)
    project.ledger("outer").claim("lib/README.md")
    denial = session.edit("lib/src/app.py")
    assert denial.startswith("DENIED ensemble: src/app.py is claimed by inner")
    project.run("sh", "-c", denial.split("`")[1])
    assert len(library.ledger().queue()) == 1
    assert "lib/README.md is claimed by outer" in session.edit("lib/README.md")


def test_a_claim_inside_a_submodule_guards_its_commit(project, library):
    project.add_origin()
    project.git("push", "--quiet", "origin", "main")
    project.ledger().install_hooks()
    project.ledger("outer").claim("lib/src/app.py", "**/*.md")
    project.git("switch", "--quiet", "--create", "bump")
    library.commit({"src/app.py": "changed\n"})
    refused = project.run("git", "commit", "-am", "Bump", env=AUTHOR, code=1)
    assert "lib is claimed by outer (lib/src/app.py" in refused.stderr
    project.git("commit", "--no-verify", "-am", "Bump")
    project.git("push", "origin", "bump", code=1)
    project.ensemble("check", "--base", "main", code=1)
    project.ensemble("check", "--base", "main", "--agent", "outer")


@pytest.mark.parametrize("is_moved", [False, True])
def test_an_unmerged_move_of_a_submodule_keeps_a_claim_inside_it(project, library, is_moved):
    alice = project.worktree("alice")
    alice.ledger().claim("lib/src/")
    if is_moved:
        alice.git("update-index", "--cacheinfo", f"160000,{library.commit({'src/b': ''})},lib")
        alice.git("commit", "--quiet", "--message", "Bump")
    project.git("worktree", "remove", "--force", alice.path)
    project.ensemble("claim", "lib/src/", code=int(is_moved))


def test_the_folder_around_a_bare_repository_is_no_checkout(tmp_path):
    source = Project.create(tmp_path / "source")
    source.git("clone", "--quiet", "--bare", ".", tmp_path / "box/.bare")
    (tmp_path / "box/.git").write_text("gitdir: ./.bare\n")
    box = Project(tmp_path / "box")
    box.git("remote", "remove", "origin")
    box.git("worktree", "add", "--quiet", "main")
    box.ensemble("init")
    linked = Project(box.path / "main").ledger().here
    assert [found.top for found in discovery.worktrees(linked)] == ["", linked.top]


def test_a_group_that_shares_the_repository_can_use_all_of_ours(tmp_path):
    usual = os.umask(0o077)
    try:
        project = Project.create(tmp_path / "project", "--shared=group")
        exercise(project)
        for command in (["path"], ["search", "hello"], ["note", "hello"]):
            project.ensemble(*command)
        project.ensemble("send", Conversation(project).name, "hello")
        assert Conversation(project).after_tool()
    finally:
        os.umask(usual)
    folders = ("ensemble", "ensemble-identity", "worktrees", "objects", "refs")
    paths = [path for folder in folders for path in (project.git_dir / folder).rglob("*")]
    modes = {path: path.stat().st_mode for path in paths}
    assert [path for path, mode in modes.items() if mode >> 6 & 7 != mode >> 3 & 7] == []


def test_the_umask_holds_in_a_repository_that_is_not_shared(project):
    for path in (project.git_dir, *project.git_dir.rglob("*")):
        path.chmod(path.stat().st_mode | 0o020)
    project.run("sh", "-c", "umask 077; ensemble send bob hello")
    mail = [path for path in project.git_dir.glob("ensemble/view/mail/**/*") if path.is_file()]
    assert {path.stat().st_mode & 0o777 for path in mail} == {0o400}


def test_a_worktree_reached_through_a_link(unstarted, tmp_path):
    linked = unstarted.worktree("linked")
    (tmp_path / "shortcut").symlink_to(linked.path)
    exercise(unstarted)
    claims = linked.json("claims", "--root", tmp_path / "shortcut" / "src", cwd="..")
    assert list(claims) == ["src/app.py"]


@pytest.mark.tools
def test_reftable(tmp_path, newest_git):
    project = Project.create(tmp_path / "project", "--ref-format=reftable")
    linked = project.worktree("linked")
    exercise(project, linked)
    assert linked.json("claim", "docs")["claims"][0]["branches"] == ["linked-work"]
    view = Project(project.ensemble("path").stdout.strip())
    assert view.git("rev-parse", "HEAD") == project.git("rev-parse", "ensemble")


def test_sha256_is_refused_by_name(tmp_path):
    project = Project.create(tmp_path / "project", "--object-format=sha256")
    assert "SHA-256" in project.ensemble("init", code=6).stderr


def test_without_a_repository_or_a_ledger(unstarted, tmp_path):
    assert "not in a git repository" in Project(tmp_path).ensemble("init", code=6).stderr
    before = sorted(os.listdir(unstarted.git_dir))
    for command in (["claim", "x"], ["inbox"], ["check", "x"], ["doctor"], ["wait"], ["path"]):
        assert "ensemble init" in unstarted.ensemble(*command, code=6).stderr
    assert sorted(os.listdir(unstarted.git_dir)) == before


def test_a_branch_with_the_projects_code_is_never_written_to(unstarted):
    unstarted.git("branch", "ensemble")
    for command in (["init"], ["note", "x"]):
        assert "ensemble.ref" in unstarted.ensemble(*command, code=6).stderr
    unstarted.ensemble("doctor", "--fix", code=1)
    assert unstarted.git("rev-parse", "ensemble") == unstarted.git("rev-parse", "main")
    unstarted.git("config", "ensemble.ref", "refs/ensemble/ledger")
    unstarted.ensemble("init")
    assert unstarted.git("log", "--format=%s", "refs/ensemble/ledger") == "sam starts the ledger"


@pytest.mark.parametrize("packed", [False, True])
def test_a_branch_below_the_name_is_explained(unstarted, packed):
    unstarted.git("branch", "ensemble/feature")
    if packed:
        unstarted.git("pack-refs", "--all")
    assert "beside refs/heads/ensemble/feature" in unstarted.ensemble("init", code=6).stderr


def test_a_write_touches_nothing_of_the_users(project):
    for hook in ("reference-transaction", "post-checkout", "post-index-change", "post-commit"):
        script = project.git_dir / "hooks" / hook
        script.parent.mkdir(exist_ok=True)
        script.write_text(f"#!/bin/sh\ntouch {project.path}/ran\n")
        script.chmod(0o755)
    before = [(project.git_dir / name).read_bytes() for name in ("index", "HEAD", "config")]
    ledger = project.ledger()
    for number in range(140):
        ledger.note(f"note {number}")
    shutil.rmtree(ledger.path())
    project.ensemble("doctor", "--fix")
    assert [(project.git_dir / n).read_bytes() for n in ("index", "HEAD", "config")] == before
    assert sorted(os.listdir(project.path)) == [".git", "README.md", "docs", "src"]
    assert os.listdir(os.environ["HOME"]) == []


def test_a_newer_format_is_refused_by_name(project):
    message = project.git("log", "-1", "--format=%B", "ensemble").replace("Format: 1", "Format: 2")
    newer = project.git("commit-tree", "ensemble^{tree}", "-p", "ensemble", stdin=message)
    project.git("update-ref", "refs/heads/ensemble", newer)
    with pytest.raises(errors.TooNew, match="format 2"):
        Ledger.open(project.path).claims()
    assert "upgrade" in project.ensemble("note", "x", code=6).stderr
    project.ensemble("doctor", "--fix", code=1)
    assert project.git("rev-parse", "ensemble") == newer


def test_a_copy_of_a_shared_ledger_is_not_used_as_a_private_one(project, tmp_path):
    server = clone(project, tmp_path / "server.git", "--bare")
    copy = clone(server, tmp_path / "copy.git", "--bare").worktree("other")
    assert "ensemble init" in copy.ensemble("claim", "src", code=6).stderr
    assert "has not been set up" in copy.ensemble("doctor").stdout
    copy.ensemble("init")
    copy.ensemble("claim", "src")
    assert server.log()[-1] == "other claims src/"
    copy.git("remote", "rename", "origin", "elsewhere")
    assert "ensemble remote set NAME" in copy.ensemble("claim", "docs", code=7).stderr
