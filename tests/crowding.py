"""Processes that are sure to write at the same time, so that they form a group."""

import contextlib
import multiprocessing
import os

from ensemble_git import errors
from ensemble_git.store import line, lock

KILLED, DONE = "killed", "done"
_PATIENCE = 120


class Writer:
    """Runs `operation(ledger)` in a process of its own. It is in line when this returns."""

    def __init__(self, project, agent, operation, leads=False):
        self._pipe, theirs = multiprocessing.Pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                _write(project.ledger(agent), operation, theirs, leads)
            finally:
                os._exit(0)
        theirs.close()
        self._last = self._receive()

    def go(self):
        with contextlib.suppress(OSError):
            self._pipe.send("go")

    def outcome(self):
        """DONE, KILLED, or the error's kind and message."""
        while self._last == "in line":
            self._last = self._receive()
        os.waitpid(self.pid, 0)
        self._pipe.close()
        return self._last

    def _receive(self):
        assert self._pipe.poll(_PATIENCE), "the writer hangs"
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            return KILLED


def line_up(project, operations):
    """The first holds the lock until it is told to `go`, and the others wait for it."""
    return [
        Writer(project, agent, operation, leads=number == 0)
        for number, (agent, operation) in enumerate(operations.items())
    ]


def together(project, operations):
    """The outcome of each agent's operation. The first agent leads the group."""
    writers = line_up(project, operations)
    writers[0].go()
    return dict(zip(operations, [writer.outcome() for writer in writers], strict=True))


def _write(ledger, operation, pipe, leads):
    clock, wait = ledger.clock, lock._wait

    def hold_the_lock():
        if ledger.store.transaction:
            ledger.clock = clock
            pipe.send("in line")
            pipe.recv()
        return clock()

    def report_and_wait(*arguments):
        lock._wait = wait
        pipe.send("in line")
        return wait(*arguments)

    line._GATHERING = 20  # however busy the machine is
    if leads:
        ledger.clock = hold_the_lock
    else:
        lock._wait = report_and_wait
    try:
        operation(ledger)
    except errors.EnsembleError as error:
        pipe.send(f"{error.kind}: {error.message}")
    except Exception as error:
        pipe.send(f"crash: {error!r}")
    else:
        pipe.send(DONE)
