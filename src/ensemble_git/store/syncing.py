"""Syncing several files at once, so that they share the disk's flushes and the journal's commits.

`concurrent.futures` would do, but costs more to import than a whole write takes.
"""

import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

_MOST_THREADS = 12
_Outcomes = SimpleQueue[OSError | None]
_Job = tuple[Callable[[int], None], int, _Outcomes]


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.threads = 0

    def grow(self, wanted: int) -> None:
        while self.threads < min(wanted, _MOST_THREADS):
            threading.Thread(target=self._work, name="ensemble-sync", daemon=True).start()
            self.threads += 1

    def _work(self) -> None:
        while True:
            _run(*self.jobs.get())


_pools: dict[int, _Pool] = {}  # by process: a forked child has none of its parent's threads


def together(sync: Callable[[int], None], descriptors: Sequence[int]) -> None:
    """Returns when all have ended, and raises the first failure."""
    outcomes = _Outcomes()
    pool = _pools.get(os.getpid()) or _pools.setdefault(os.getpid(), _Pool())
    pool.grow(len(descriptors) - 1)
    for descriptor in descriptors[1:]:
        pool.jobs.put((sync, descriptor, outcomes))
    for descriptor in descriptors[:1]:
        _run(sync, descriptor, outcomes)
    for failure in filter(None, [outcomes.get() for _ in descriptors]):
        raise failure


def _run(sync: Callable[[int], None], descriptor: int, outcomes: _Outcomes) -> None:
    try:
        sync(descriptor)
    except OSError as error:
        outcomes.put(error)
    else:
        outcomes.put(None)
