"""Waking an idle agent. `Ledger.wait` decides when; each runtime has its own way how."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ensemble_git.errors import Busy, EnsembleError, TimedOut
from ensemble_git.project import sessions
from ensemble_git.project.discovery import Worktree
from ensemble_git.runtimes import processes, quiet, seating, wiring
from ensemble_git.runtimes.call import Call
from ensemble_git.store import doorbell, lock
from ensemble_git.store.announced import Announced

if TYPE_CHECKING:
    from ensemble_git.ledger import Ledger

_POLL = 0.5  # how soon the end of the agent is noticed
_LOOK = 2  # for what comes with no write here: a batch or deferral ends, or the remote moves
_SEATED_WITHIN = 30  # the hook that records the session runs beside the waker
_RETRY = 30


def serve(call: Call, here: Worktree) -> int:
    """`ensemble hook RUNTIME --wake`. A session has one waker, which ends when it does."""
    runtime = wiring.runtime(call.runtime)
    if call.subagent or not runtime.begin_waking(call.env):
        return 0
    with contextlib.suppress(Busy), lock.held(sessions.path(here.common, f"{call.key}.waker"), 0):

        def is_there() -> bool:
            return seating.is_live(sessions.load(here.common, call.key))

        def is_idle() -> bool:
            return os.path.exists(quiet.idle_file(call, here))

        parent, deadline = processes.stamp(os.getppid()), time.monotonic() + _SEATED_WITHIN
        while not is_there() and processes.is_alive(parent) and time.monotonic() < deadline:
            time.sleep(0.1)
        ledger = call.ledger(here)
        pause_until = 0.0
        for _ in moments(ledger, is_there):
            if is_idle() and time.monotonic() >= pause_until:
                try:
                    with next_notice(ledger) as notice:
                        if notice:
                            code = runtime.wake(call, notice)
                            if code is not None:
                                return code
                except (EnsembleError, OSError):
                    pause_until = time.monotonic() + _RETRY
    return 0


def moments(
    ledger: "Ledger", goes_on: Callable[[], bool], deadline: float = float("inf")
) -> Iterator[None]:
    """When to look for a wake: now, after each write, now and then, and last at the deadline."""
    seen, next_look = b"", 0.0
    with doorbell.listening(ledger.store.local) as sleep:
        while goes_on():
            now, tip = time.monotonic(), ledger.store.tip().commit
            if tip != seen or now >= min(next_look, deadline):
                seen, next_look = tip, now + _LOOK
                yield
            if now >= deadline:
                return
            sleep(min(_POLL, deadline - time.monotonic()))


@contextlib.contextmanager
def next_notice(ledger: "Ledger") -> Iterator[str]:
    """The notice, if a wake is due now. Should the block fail, the wake is due again.

    It does not wait, so that the agent's own `ensemble wait` is never turned away.
    """
    marks, notice = Announced(ledger.here.common, ledger.whoami().name), ""
    with contextlib.suppress(TimedOut, Busy):
        notice = ledger.wait(0)
    try:
        yield notice
    except BaseException:
        marks.save(marks.keys)
        raise
