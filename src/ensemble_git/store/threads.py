"""Threads that wait for the disk or for a lock. They are kept, since starting one is slow.

`concurrent.futures` would do, but costs more to import than a whole write takes.
"""

import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
Outcomes = SimpleQueue[OSError | None]
_Inbox = SimpleQueue[tuple[Callable[[], None], Outcomes]]
_MOST_TOGETHER = 13
_idle: dict[int, list[_Inbox]] = {}  # by process: a forked child has none of its parent's threads


def start(job: Callable[[], None], outcomes: Outcomes) -> bool:
    """Run `job` in another thread. False if a limit on memory or on processes allows none."""
    idle = _idle.setdefault(os.getpid(), [])
    try:
        inbox = idle.pop()
    except IndexError:
        inbox = _Inbox()
        try:
            threading.Thread(target=_work, args=(inbox, idle), daemon=True).start()
        except RuntimeError:
            return False
    inbox.put((job, outcomes))
    return True


def together(call: Callable[[T], None], items: Sequence[T]) -> None:
    """So that files share the disk's flushes. Waits for all threads, and raises a failure."""
    outcomes = Outcomes()
    jobs = [
        partial(_each, call, items[first::_MOST_TOGETHER])
        for first in range(min(len(items), _MOST_TOGETHER))
    ]
    for job in jobs[:1] + [job for job in jobs[1:] if not start(job, outcomes)]:
        outcomes.put(_outcome(job))
    for failure in filter(None, [outcomes.get() for _ in jobs]):
        raise failure


def _each(call: Callable[[T], None], items: Sequence[T]) -> None:
    for item in items:
        call(item)


def _work(inbox: _Inbox, idle: list[_Inbox]) -> None:
    while True:
        job, outcomes = inbox.get()
        outcome = _outcome(job)
        idle.append(inbox)
        outcomes.put(outcome)


def _outcome(job: Callable[[], None]) -> OSError | None:
    try:
        job()
    except OSError as error:
        return error
    return None
