"""A kernel lock that queues local writers and dies with its process."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from queue import Empty

from ensemble_git.errors import Busy
from ensemble_git.store import disk, threads


@contextlib.contextmanager
def held(path: str, timeout: float, shared: bool = False) -> Iterator[int]:
    descriptor = disk.create(path, 0)
    try:
        if not take(descriptor, timeout, shared):
            raise Busy(f"another process has held {path} for over {timeout:g} s", "try again")
        yield descriptor
    finally:
        close(descriptor)


def take(descriptor: int, timeout: float, shared: bool = False) -> bool:
    """After a time-out, `close` the file: the wait goes on until then."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return timeout > 0 and _wait(descriptor, mode, timeout)
    return True


def close(descriptor: int) -> None:
    # Closing is not enough when a child that was forked meanwhile shares the file.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _wait(descriptor: int, mode: int, timeout: float) -> bool:
    """flock has no time-out, and polling would starve a writer, so a thread does the waiting.

    It waits on a duplicate: if the caller has given up, closing that frees the lock at once.
    """
    outcomes, duplicate = threads.Outcomes(), os.dup(descriptor)

    def acquire() -> None:
        try:
            fcntl.flock(duplicate, mode)
        finally:
            os.close(duplicate)

    if not threads.start(acquire, outcomes):
        os.close(duplicate)
        raise Busy("the ledger is in use, and no thread can be started to wait for it", "try again")
    try:
        failure = outcomes.get(timeout=timeout)
    except Empty:
        return False
    if failure:
        raise failure
    return True
