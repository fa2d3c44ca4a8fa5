"""A lock left by a killed process does not stop the team, and a live one is never removed."""

import os
import subprocess
import sys
import time

import pytest

from ensemble_git import errors
from ensemble_git.store import leftovers, lock, refs
from ensemble_git.store.branch import Store


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


@pytest.mark.parametrize("content", ["", leftovers.SIGNATURE, "0" * 40])
def test_a_dead_ref_lock_is_removed(project, content):
    stale = project.git_dir / "refs" / "heads" / "ensemble.lock"
    stale.write_text(content)
    age(stale, 3600)
    assert "left by a process that was killed" in project.ensemble("doctor").stdout
    project.ensemble("note", "hello")
    assert not stale.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="owners are found through /proc")
def test_a_live_gits_lock_stays(project, monkeypatch):
    monkeypatch.setattr(refs, "_PATIENCE", 0.2)
    monkeypatch.setattr(leftovers, "_UNOWNED_DEAD_AFTER", 0)
    tip = project.git("rev-parse", "ensemble")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["git", "update-ref", "--stdin"], cwd=project.path, **pipes) as git:
        git.stdin.write(f"start\nverify refs/heads/ensemble {tip}\nprepare\n")
        git.stdin.flush()
        assert [git.stdout.readline(), git.stdout.readline()] == ["start: ok\n", "prepare: ok\n"]
        with pytest.raises(errors.Busy):
            project.ledger().note("hello")
        assert f"process {git.pid}" in project.ensemble("doctor", "--fix").stdout
        assert (project.git_dir / "refs" / "heads" / "ensemble.lock").exists()
        git.kill()
    project.ledger().note("hello")
    assert len(project.log()) == 2


def test_the_writers_lock_times_out_and_dies_with_its_process(project):
    hold = "from ensemble_git import Ledger\nwith Ledger.open().batch(): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], cwd=project.path, **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(errors.Busy), Store(str(project.git_dir)).locked(0.05):
            pass
        assert project.json("claims") == {}
        holder.kill()
    # The attempt that gave up must not be left holding it.
    with lock.held(str(project.git_dir / "ensemble" / "lock"), 30):
        pass
    project.ensemble("note", "hello")


@pytest.mark.parametrize("ref", ["refs/heads/ensemble", refs.VERIFIED])
def test_our_own_lock_ages_while_the_next_writer_tries_it(project, ref):
    stale = project.git_dir / f"{ref}.lock"
    os.link(project.git_dir / "ensemble" / "signature", stale)
    project.ledger().note("hello")
    assert not stale.exists()
    assert project.git("rev-parse", ref) == project.git("rev-parse", "ensemble")
    assert len(project.log()) == 2
