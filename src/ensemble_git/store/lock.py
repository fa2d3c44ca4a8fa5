"""A kernel lock that queues local writers and dies with its process."""

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator

from ensemble_git.errors import Busy
from ensemble_git.store import disk


@contextlib.contextmanager
def held(path: str, timeout: float) -> Iterator[None]:
    descriptor = disk.create(path, 0)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if timeout <= 0 or not _wait(descriptor, timeout):
                raise Busy(
                    f"another process has held {path} for over {timeout:g} s", "try again"
                ) from None
        try:
            yield
        finally:
            # Closing is not enough when a child that was forked meanwhile shares the file.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def _wait(descriptor: int, timeout: float) -> bool:
    """flock has no time-out, and polling would starve a writer, so a thread does the waiting.

    It waits on a duplicate: if the caller has given up, closing that frees the lock at once.
    """
    acquired, duplicate = threading.Event(), os.dup(descriptor)

    def acquire() -> None:
        try:
            fcntl.flock(duplicate, fcntl.LOCK_EX)
        finally:
            os.close(duplicate)
        acquired.set()

    threading.Thread(target=acquire, daemon=True).start()
    return acquired.wait(timeout)
