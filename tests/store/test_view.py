"""The view follows the tip, and nothing depends on it."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest
from runtimes.hook_calls import Conversation
from workbench import Project


def assert_current(project):
    view = Project(project.git_dir / "ensemble" / "view")
    assert view.git("rev-parse", "HEAD") == project.git("rev-parse", "ensemble")
    files = {str(p.relative_to(view.path)) for p in view.path.rglob("*") if p.is_file()} - {".git"}
    assert files == set(project.git("ls-tree", "-r", "--name-only", "ensemble").splitlines())
    assert not any((view.path / name).stat().st_mode & 0o222 for name in files)


def test_it_follows_every_write(project, alice):
    for command in ("claim src docs", "send sam hello", "note hello", "release docs", "retire sam"):
        alice.ensemble(*command.split())
        assert_current(project)
    assert "detached\nlocked" in project.git("worktree", "list", "--porcelain")
    assert Project(alice.ensemble("path").stdout.strip()).git("status", "--porcelain") == ""


def test_it_is_rebuilt_when_local_files_are_deleted(project):
    project.ledger().claim("src")
    for doomed in ("ensemble/view", "ensemble", "worktrees"):
        shutil.rmtree(project.git_dir / doomed)
        project.ledger().note(doomed)
        assert_current(project)


def test_it_is_rebuilt_when_the_repository_moves(project, tmp_path):
    moved = Project(project.path.rename(tmp_path / "moved"))
    moved.git("worktree", "prune")
    moved.ensemble("note", "hello")
    assert_current(moved)
    assert str(moved.git_dir / "ensemble" / "view") in moved.git("worktree", "list")


def test_doctor_mends_edits_to_it(project):
    view = Path(project.ledger().path())
    (view / "config.yaml").unlink()
    (view / "stray").mkdir()
    (view / "stray" / "link").symlink_to(project.path / "src")
    assert "! view: the view differs at config.yaml" in project.ensemble("doctor").stdout
    project.ensemble("doctor", "--fix")
    assert_current(project)
    assert (project.path / "src" / "app.py").exists()


@pytest.mark.parametrize("later", ["nothing", "note hello", "send sam hello"])
@pytest.mark.parametrize(
    "command",
    [
        "git checkout --quiet --force HEAD~2 && git clean -dfq",
        "git clean -dfq",  # git's index of the view is older than the claim and the mail
        "rm -rf ./*",
        "rm claims/*/*@bob@* mail/*/alice@*/*",
    ],
)
def test_hooks_and_pending_are_right_whatever_is_done_to_it(project, alice, bob, command, later):
    session = Conversation(alice)
    assert session.edit("src/app.py") == session.edit("src/app.py") == ""
    view = Project(project.ledger().path())
    bob.ledger().claim("src/app.py")
    bob.ledger().send("alice", "hello")

    view.run("sh", "-c", f"sleep 0.05; {command}")  # past the tick of the disk's clock
    if later != "nothing":
        bob.ensemble(*later.split())

    assert "1 unread" in alice.ensemble("pending").stdout
    assert "DENIED" in session.edit("src/app.py")
    assert "the view is sound" in project.ensemble("doctor", "--full").stdout


def test_a_folder_from_the_future_is_rebuilt_only_once(project):
    view = Project(project.ledger().path())
    for folder in (view.path, *(path for path in view.path.rglob("*") if path.is_dir())):
        os.utime(folder, (4e9, 4e9))
    project.ensemble("pending", code=3)
    quick = project.run(sys.executable, "-X", "importtime", "-m", "ensemble_git", "pending", code=3)
    assert "click" not in quick.stderr


def test_a_write_succeeds_without_it(project):
    shutil.rmtree(project.git_dir / "ensemble" / "view")
    (project.git_dir / "ensemble" / "view").write_text("in the way")
    project.ensemble("note", "hello")
    assert project.log()[-1] == "sam notes: hello"


def test_a_command_run_inside_it_reads_but_writes_under_no_guessed_name(project):
    view = Project(project.ledger().path())
    assert view.json("claims") == {}
    view.ensemble("note", "from whom?", code=2)
    view.ensemble("note", "from me", "--agent", "bob")


def test_git_finds_it_clean_after_each_path(project):
    ledger, index = project.ledger(), project.git_dir / "worktrees/ensemble.view/index"
    view = Project(ledger.path())
    changes = (
        lambda: ledger.claim("src", "docs"),
        lambda: ledger.release("docs"),
        lambda: (ledger.send("bob", "hello"), view.git("rm", "--cached", "--quiet", "config.yaml")),
        lambda: (ledger.note("hello"), ledger.retire("bob")),
        index.unlink,
        lambda: shutil.rmtree(project.git_dir / "worktrees"),
    )
    for change in changes:
        change()
        ledger.path()
        assert view.git("--no-optional-locks", "status", "--porcelain") == ""
        assert view.git("ls-files") == project.git("ls-tree", "-r", "--name-only", "ensemble")


def test_its_index_is_amended_and_only_after_a_write(project, tmp_path):
    def commands():
        trace = tmp_path / "trace"
        trace.write_text("")
        project.ensemble("path", env={"GIT_TRACE": str(trace)})
        return re.findall(r"built-in: git (\S+)", trace.read_text())

    assert (commands(), commands()) == (["read-tree"], [])
    project.ledger().note("hello")
    assert commands() == ["diff-tree", "update-index"]


@pytest.mark.parametrize("lost", ["ensemble/view/.git", "worktrees/ensemble.view/HEAD"])
def test_the_users_index_is_never_taken_for_its_own(project, lost):
    ledger, before = project.ledger(), (project.git_dir / "index").read_bytes()
    (project.git_dir / lost).unlink()
    with ledger.batch():
        ledger.path()
    assert (project.git_dir / "index").read_bytes() == before


def test_its_path_is_given_when_it_cannot_be_registered(project):
    shutil.rmtree(project.git_dir / "worktrees")
    (project.git_dir / "worktrees").write_text("in the way")
    assert (Path(project.ledger().path()) / "config.yaml").exists()


def test_a_file_in_a_folders_place_is_mended(project):
    project.ledger().send("bob", "hello")
    mail = next(Path(project.ledger().path()).glob("mail/*"))
    shutil.rmtree(mail)
    mail.write_text("in the way")
    project.ensemble("pending", "--agent", "bob")
    project.ensemble("send", "bob", "again")
    assert_current(project)


def test_its_path_is_given_only_once_every_folder_is_whole(project):
    project.ledger().claim("src/app.py")
    claim = next(Path(project.ledger().path()).glob("claims/*/*"))
    time.sleep(0.02)  # past the tick of the disk's clock
    claim.unlink()
    project.ensemble("path")
    assert claim.exists()


def test_a_change_during_a_rebuild_is_not_trusted(project, monkeypatch):
    project.ledger().claim("src/app.py")
    claim, utime = next(Path(project.ledger().path()).glob("claims/*/*")), os.utime
    with monkeypatch.context() as patch:
        patch.setattr(os, "utime", lambda path: (claim.unlink(missing_ok=True), utime(path)))
        project.ledger().store.refresh_view(thorough=True)
    project.ensemble("path")
    assert claim.exists()
