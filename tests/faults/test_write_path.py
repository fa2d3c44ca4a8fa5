"""Whatever fails during a write, the branch is at the old tip or the new one, and whole."""

import ctypes
import errno
import itertools
import os
import re
import resource
import signal
import subprocess
import sys

import pytest
from faults.sabotage import sabotage
from workbench import Project

from ensemble_git import errors
from ensemble_git.store import disk, leftovers, lock


def assert_sound(project, notes):
    project.git("fsck", "--strict", "--no-dangling")
    ledger = project.ledger()
    assert [note.body for note in ledger.board(limit=0).rows] == notes
    assert {found.status for found in ledger.doctor(full=True) if found.name != "locks"} <= {
        *("pass", "info")
    }


def test_an_error_at_each_step(project, monkeypatch):
    def fail():
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(leftovers, "_OURS_DEAD_AFTER", 0)
    notes, outcomes = [], set()
    for step in itertools.count():
        ledger, failure = project.ledger(), ""
        with monkeypatch.context() as patcher:
            reached = sabotage(patcher.setattr, step, fail)
            try:
                ledger.note(f"try {step}")
            except errors.LedgerUnavailable as error:
                failure = error.message
        written = [note.body for note in project.ledger().board(limit=1).rows] == [f"try {step}"]
        # A write is never there after an error that does not say so.
        assert written == (not failure or "may have been" in failure), (step, reached, failure)
        outcomes.add(written)
        notes += [f"try {step}"] * written + [project.ledger().note(f"next {step}").body]
        if not reached:
            break
    assert outcomes == {False, True}
    assert_sound(project, notes)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_each_step(project, monkeypatch):
    monkeypatch.setattr(leftovers, "_OURS_DEAD_AFTER", 0)
    monkeypatch.setattr(leftovers, "_UNOWNED_DEAD_AFTER", 0)
    sent = []
    for step in itertools.count():
        if not (child := os.fork()):
            try:
                sabotage(setattr, step, lambda: os.kill(os.getpid(), signal.SIGKILL))
                project.ledger().send("bob", f"try {step}", key=str(step))
            finally:
                os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        sent.append(project.ledger().send("bob", f"try {step}", key=str(step)))
        if not was_killed:
            break
    assert {result.repeated for result in sent[:-1]} == {False, True}
    assert [m.id for m in project.ledger("bob").inbox(limit=0).messages] == [r.id for r in sent]
    assert_sound(project, [project.ledger().note("next").body])


def test_a_write_that_is_cut_short(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # or Python would cut its own cache short
    with project.start("note", "too big", preexec_fn=limit, env=env) as process:
        assert "could not write" in process.communicate()[1]
    assert process.returncode == 6
    assert_sound(project, [])
    assert not list(project.git_dir.rglob("tmp_obj_*"))


@pytest.mark.tools
def test_a_full_disk(tmp_path):
    script = """
        mount -t tmpfs -o size=1m tmpfs "$PWD" && cd "$PWD" && git init -q && ensemble init || exit
        for spare in 0 4 8 16 24 28 32 36 44 96; do
            dd if=/dev/zero of=ballast bs=4k 2>/dev/null; truncate -s -${spare}k ballast
            ensemble note $spare 2>&1 >/dev/null | grep -v ^hint | cut -c1-24
            rm ballast
        done
        ensemble note last && git fsck --strict --no-dangling && ensemble doctor --full
        git log --format=%s ensemble | grep -c notes
    """
    lines = Project(tmp_path).run("unshare", "-rm", "sh", "-c", script).stdout.splitlines()
    refused = lines.count("error: could not write i")
    assert 0 < refused < 10
    assert int(lines[-1]) == 11 - refused
    assert "ok: yes" in lines and not any("Traceback" in line for line in lines)


def obey_permissions():
    """Take from root the power to ignore file modes."""
    if os.geteuid() == 0:
        drop_from_bounding_set, override = 24, 1
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, override, 0, 0, 0) == 0


def test_a_read_only_git_directory(project, alice):
    ledger = project.ledger()
    ledger.claim("src")
    sent = ledger.send("alice", "hello", type="note")
    for number in range(140):
        ledger.note(f"note {number}")
    before, common = project.log(), project.git_dir
    subprocess.run(["chmod", "-R", "a-w", common], check=True)

    def run(*arguments):
        with alice.start(*arguments, preexec_fn=obey_permissions) as process:
            return "".join(process.communicate()), process.returncode

    try:
        for command in ("overview", "messages", "claims", "doctor", "path", "pending", "why src"):
            assert run(*command.split())[1] == 0, command
        assert "hello" in run("show", sent.id)[0]
        assert run("check", "src/app.py")[1] == 1
        output, code = run("inbox")
        assert ("hello" in output, "stays unread" in output, code) == (True, True, 0)
        output, code = run("note", "x")
        assert (f"{common} cannot be written" in output, code) == (True, 6)
    finally:
        subprocess.run(["chmod", "-R", "u+w", common], check=True)
    assert project.log() == before


@pytest.mark.tools
@pytest.mark.parametrize("paths", [1, 300], ids=["loose", "pack"])
def test_objects_are_synced_before_the_ref_moves(project, tmp_path, paths):
    project.ledger().note("so that the next write makes no local files")
    objects, trace = project.git_dir / "objects", tmp_path / "trace"
    before = set(objects.rglob("*"))
    calls = "trace=fsync,fdatasync,rename,renameat,renameat2,link,linkat,write"
    claim = (sys.executable, "-m", "ensemble_git", "claim", *(f"{n}.py" for n in range(paths)))
    tracing = ("strace", "-f", "-y", "-s", "300", "-e", calls, "-o", trace)
    # Or the upkeep after a large write would replace its pack.
    with lock.held(str(project.git_dir / "ensemble" / "packing-lock"), 0):
        project.run(*tracing, *claim, env={"PYTHONDONTWRITEBYTECODE": "1"})
    synced, under_way, twins, named, moved = set(), {}, {}, set(), False
    for line in trace.read_text().splitlines():
        thread = line.split()[0]
        if sync := re.search(r"sync\(\d+<(.*?)>", line):
            under_way[thread] = sync[1]
        if thread in under_way and line.endswith("= 0"):
            synced.add(under_way.pop(thread))
        elif rename := re.search(r'(?:rename|link)\w*\(.*?"(.*?)".*?"(.*?)"', line):
            source, target = (os.path.normpath(project.git_dir / p) for p in rename.groups())
            if " link" in line and target.endswith(".lock"):
                twins[target] = source
                continue
            assert twins.get(source, source) in synced, line
            synced.discard(os.path.dirname(target))
            named.add(target)
            if target.endswith("refs/heads/ensemble"):
                new = {str(path) for path in set(objects.rglob("*")) - before if path.is_file()}
                assert new and new <= named
                assert {os.path.dirname(path) for path in new} <= synced
                moved = True
        elif '"claimed ' in line:
            assert moved and str(project.git_dir / "refs" / "heads") in synced
            return
    pytest.fail("the claim was never reported")


def test_a_write_under_a_memory_cap_that_allows_few_threads(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

    with project.start("send", "bob", "hello", preexec_fn=limit) as process:
        assert process.communicate()[0] and process.returncode == 0
    assert len(project.log()) == 2


def test_a_batch_whose_last_sync_fails_says_that_it_may_be_recorded(project, monkeypatch):
    ledger, sync = project.ledger(), disk.sync_directories

    def failing(paths):
        if str(project.git_dir / "refs" / "heads") in paths:
            raise OSError(errno.EIO, "Input/output error")
        sync(paths)

    monkeypatch.setattr(disk, "sync_directories", failing)
    with pytest.raises(errors.LedgerUnavailable, match="may have been recorded"), ledger.batch():
        ledger.note("hello")
    assert project.log()[-1] == "sam notes: hello"
