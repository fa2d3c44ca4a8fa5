"""Waiting in other threads, which are kept for the next time."""

import os
import sys
import threading

import pytest

from ensemble_git.store import lock, threads


def test_every_item_is_done_once_by_threads_that_are_kept():
    before, done = threading.active_count(), []
    for _ in range(20):
        threads.together(done.append, range(40))
    assert sorted(done) == sorted([*range(40)] * 20)
    assert threading.active_count() <= before + 12


@pytest.mark.parametrize("failing", [0, 5, 30])
def test_a_failure_in_any_thread_is_raised(failing):
    with pytest.raises(OSError, match="Bad file descriptor"):
        threads.together(os.fstat, [-1 if n == failing else 2 for n in range(40)])


def test_a_wait_that_was_given_up_holds_neither_the_lock_nor_other_work(tmp_path):
    path, done = str(tmp_path / "lock"), []
    with lock.held(path, 0):
        for _ in range(20):
            descriptor = os.open(path, os.O_RDWR)
            assert not lock.take(descriptor, 0.001)
            lock.close(descriptor)
        threads.together(done.append, range(13))
    with lock.held(path, 30):
        assert len(done) == 13


def test_a_forked_child_starts_threads_of_its_own(project):
    script = (
        "import os, signal, sys; from ensemble_git import Ledger\n"
        "ledger = Ledger.open(); ledger.note('parent')\n"
        "if not os.fork(): signal.alarm(60); ledger.note('child'); os._exit(0)\n"
        "sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"
    )
    project.run(sys.executable, "-W", "ignore::DeprecationWarning", "-c", script)
    assert project.log()[-1] == "sam notes: child"
