"""Knowing our own processes, and ending those and no others.

A process id alone may have been reused, so a process is its id and its start time. Everything that
a member starts inherits a mark in its environment, which finds it even after it has been orphaned.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ensemble_git.runtimes.processes import every_id, status, variables

MARK = "ENSEMBLE_CREW"
_HAS_PROC = sys.platform == "linux"
_GRACE = 3.0


class Process(NamedTuple):
    pid: int = 0
    started: str = ""

    @property
    def is_alive(self) -> bool:
        return bool(self.pid) and find(self.pid) == self


def find(pid: int) -> Process:
    return next((process for process, _ in _table(pid)), Process())


def ancestors() -> Iterator[Process]:
    pid = os.getppid()
    while pid and (row := next(_table(pid), None)):
        yield row[0]
        pid = row[1]


def started_with(name: str, value: str) -> set[int]:
    """The ids of the processes that had this variable from their start."""
    if not _HAS_PROC:
        listing = _ps("-A", "-ww", "-E" if sys.platform == "darwin" else "e", "-o", "pid=,command=")
        rows = (line for line in listing.splitlines() if f" {name}={value} " in f"{line} ")
        return {int(line.split()[0]) for line in rows}
    return {pid for pid in every_id() if variables(pid, (name,)).get(name) == value}


def tree(mark: str, roots: Collection[Process] = ()) -> set[Process]:
    """The `roots`, the processes that carry the mark, and all their descendants."""
    rows, marked = list(_table()), started_with(MARK, mark)
    found = {one for one, _ in rows if one in roots or one.pid in marked}
    while True:
        pids = {one.pid for one in found}
        more = {one for one, parent in rows if parent in pids} - found
        if not more:
            return found
        found |= more


def end(mark: str, roots: Collection[Process] = (), spare: Collection[Process] = ()) -> None:
    """Ask the tree to end, and kill what is left after a grace."""
    deadline, asked, me = time.monotonic() + _GRACE, set[Process](), find(os.getpid())
    while left := tree(mark, {*roots, *asked}) - {me, *spare}:
        late = time.monotonic() - deadline
        if late > _GRACE:  # stuck in the kernel, or another user's
            return
        for process in left if late > 0 else left - asked:
            send(process, signal.SIGKILL if late > 0 else signal.SIGTERM)
        asked |= left
        time.sleep(0.05)


def send(process: Process, number: int) -> None:
    if process.is_alive:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)


def _table(only: int = 0) -> Iterator[tuple[Process, int]]:
    """Live processes, each with its parent's id."""
    if not _HAS_PROC:
        for line in _ps(
            "-o", "pid=,ppid=,stat=,lstart=", *(("-p", only) if only else ("-A",))
        ).splitlines():
            pid, parent, state, started = line.split(None, 3)
            if state[0] != "Z":
                yield Process(int(pid), started.strip()), int(parent)
        return
    for one in [only] if only else every_id():
        fields = status(one)
        if fields[0] not in ("", "Z", "X"):
            yield Process(one, fields[19]), int(fields[1])


def _ps(*arguments: str | int) -> str:
    fixed = {"PATH": "/bin:/usr/bin", "LC_ALL": "C", "TZ": "UTC"}
    with subprocess.Popen(["ps", *map(str, arguments)], stdout=subprocess.PIPE, env=fixed) as ps:
        return ps.communicate()[0].decode(errors="replace")
