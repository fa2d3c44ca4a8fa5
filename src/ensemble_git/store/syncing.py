"""Waiting for the disk on several files at once, so that they share its flushes and commits.

`concurrent.futures` would do, but costs more to import than a whole write takes.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_THREADS = 12
_Outcomes = SimpleQueue[OSError | None]
_Job = tuple[Callable[[Any], None], Any, _Outcomes]


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.threads = 0

    def grow(self, wanted: int) -> None:
        # A limit on memory or on processes may allow fewer, or none.
        with contextlib.suppress(RuntimeError):
            while self.threads < min(wanted, _MOST_THREADS):
                threading.Thread(target=self._work, name="ensemble-sync", daemon=True).start()
                self.threads += 1

    def _work(self) -> None:
        while True:
            _run(*self.jobs.get())


_pools: dict[int, _Pool] = {}  # by process: a forked child has none of its parent's threads


def together(call: Callable[[T], None], items: Sequence[T]) -> None:
    """Returns when all have ended, and raises the first failure."""
    outcomes = _Outcomes()
    pool = _pools.get(os.getpid()) or _pools.setdefault(os.getpid(), _Pool())
    pool.grow(len(items) - 1)
    own = 1 if pool.threads else len(items)
    for item in items[own:]:
        pool.jobs.put((call, item, outcomes))
    for item in items[:own]:
        _run(call, item, outcomes)
    for failure in filter(None, [outcomes.get() for _ in items]):
        raise failure


def _run(call: Callable[[T], None], item: T, outcomes: _Outcomes) -> None:
    try:
        call(item)
    except OSError as error:
        outcomes.put(error)
    else:
        outcomes.put(None)
