"""A process beside each member that sees to it that no request is left hanging.

It is apart from the runtime and from its pane, so it outlives whatever kills those.
"""

import os
import subprocess
import sys
import time

from ensemble_git.crew import control, duties, panes, processes, transcripts
from ensemble_git.crew.launchers import LAUNCHERS
from ensemble_git.crew.members import Member, Roster
from ensemble_git.errors import EnsembleError
from ensemble_git.ledger import Ledger
from ensemble_git.rules import times, wake
from ensemble_git.runtimes import waking

_POLL = 0.25
# Before the ledger reports the request as overdue, so that its sender is told once.
_EARLY = 1.0
_RETRY = 30
_STOP_AFTER = 4.0


class Watcher:
    def __init__(self, ledger: Ledger, roster: Roster, member: Member) -> None:
        self._ledger = ledger
        self._roster = roster
        self._first = member
        self._retry_at = 0.0

    def watch(self) -> None:
        run, complaint = self._first.run, ""
        while os.path.isdir(self._roster.folder(self._first.name)):
            try:
                if not self._look():
                    break
            except (EnsembleError, OSError, subprocess.SubprocessError) as error:
                if str(error) != complaint:
                    self._roster.log(self._first.name, f"-- the watcher failed: {error}")
                complaint = str(error)
                if not run.process.is_alive:
                    break
            time.sleep(_POLL)
        # Whoever stops a member goes first, but from inside a sandbox cannot reach its processes.
        deadline = time.monotonic() + _STOP_AFTER
        while run.process.is_alive and time.monotonic() < deadline:
            time.sleep(0.05)
        processes.end(run.mark, [run.process])

    def _look(self) -> bool:
        """False when the run is over."""
        member = self._roster.find(self._first.name)
        if member is None or member.run.mark != self._first.run.mark or member.run.stopping:
            return False
        run = member.run
        if not run.process.is_alive:
            # Read again: a runner records its reason just before it exits.
            member = self._roster.get(member.name)
            if not member.run.stopping:
                control.finish(self._ledger, self._roster, member, "its process ended")
            return False
        if run.ends_with.pid and not run.ends_with.is_alive:
            reason = f"{member.parent}, which started it, has ended"
            control.finish(self._ledger, self._roster, member, reason)
            return False
        self._keep_time(member)
        if run.place != panes.HEADLESS:
            self._wake(transcripts.discover(self._roster, member, os.environ))
        return True

    def _keep_time(self, member: Member) -> None:
        requests = duties.open_to(self._ledger, member.name)
        limit = times.stamp(self._ledger.clock() + _EARLY)
        late = [request for request in requests if "" < request.due <= limit]
        if late and late == requests and control.is_working(member):
            control.interrupt(self._ledger, self._roster, member)
        for request in late:
            allowed = times.span(round(times.epoch(request.due) - times.epoch(request.time)))
            duties.block(self._ledger, member.name, [request], f"its time of {allowed} ran out")

    def _wake(self, member: Member) -> None:
        """Beside the runtime's own waker, if it has one: only one of them gets a notice."""
        launcher, conversation = LAUNCHERS[member.role.runtime], member.run.conversation
        if not (member.run.interrupted or launcher.wake(conversation, "")):
            return
        news = wake.wake_time(self._ledger.pending(), set(member.run.dismissed), 0, 0)
        if news is None or time.monotonic() < self._retry_at:
            return
        if control.is_left_to_watcher(member):
            with waking.next_notice(self._ledger) as notice:
                if notice:
                    panes.named(member.run.place, os.environ).enter(member, notice)
        elif launcher.wake(conversation, "") and transcripts.state(member) == "idle":
            with waking.next_notice(self._ledger) as notice:
                if notice:
                    self._retry_at = time.monotonic() + _RETRY
                    command = launcher.wake(conversation, notice)
                    subprocess.run(command, cwd=member.directory, timeout=20, check=True)
                    self._retry_at = 0.0


def main(common: str, name: str) -> None:
    roster = Roster(common)
    with roster.watching(name, 10):
        member = roster.change_run(roster.get(name), watcher=processes.find(os.getpid()))
        Watcher(Ledger.open(common, agent=name), roster, member).watch()


if __name__ == "__main__":
    main(*sys.argv[1:])
