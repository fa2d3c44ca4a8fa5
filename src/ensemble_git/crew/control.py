"""Stopping a member's turn, or its whole run. Commands and the watcher both do."""

import contextlib
import sys
from collections.abc import Mapping

from ensemble_git.crew import duties, environment, panes, processes, transcripts
from ensemble_git.crew.members import Member, Roster
from ensemble_git.errors import Busy
from ensemble_git.ledger import Ledger

_LAST_SCREEN = 200


def module(name: str, *arguments: str) -> list[str]:
    """With -P, a directory of the user's project cannot stand in for one of our modules."""
    return [sys.executable, "-P", "-m", f"ensemble_git.crew.{name}", *arguments]


def start_watcher(roster: Roster, member: Member, env: Mapping[str, str]) -> None:
    marked = environment.inherited(env) | {processes.MARK: member.run.mark}
    panes.detach(module("watcher", roster.common, member.name), marked)


def is_working(member: Member) -> bool:
    if member.run.place == panes.HEADLESS:
        return bool(member.run.turn.pid)
    return transcripts.state(member) == "busy"


def is_paused(member: Member) -> bool:
    """Interrupted by a command or by hand, with no turn since."""
    if member.run.place == panes.HEADLESS:
        return member.run.interrupted and not member.run.turn.pid
    return transcripts.state(member) == "interrupted" or is_left_to_watcher(member)


def is_left_to_watcher(member: Member) -> bool:
    """After Escape no runtime wakes itself. If a person pressed it, the next move is theirs."""
    if not member.run.interrupted:
        return False
    # A transcript lags, so the turn that was stopped may have added to it.
    return transcripts.states(member) in ([], ["interrupted"], ["busy", "interrupted"])


def waits_for_person(member: Member) -> bool:
    is_in_pane = member.run.place != panes.HEADLESS
    return is_in_pane and is_paused(member) and not is_left_to_watcher(member)


def interrupt(ledger: Ledger, roster: Roster, member: Member) -> None:
    """A headless runner sees the record change. A terminal gets the Escape key."""
    pending = tuple(item.key for item in ledger.acting_as(member.name).pending())
    quiet_until = str(transcripts.size(member.conversation))
    if member.run.place == panes.HEADLESS or is_working(member):
        roster.change_run(member, interrupted=True, dismissed=pending, quiet_until=quiet_until)
    panes.named(member.run.place, ledger.env).press_escape(member)


def finish(ledger: Ledger, roster: Roster, member: Member, reason: str) -> None:
    """A run is over without a `close`: end what is left of it, and give its requests back."""
    processes.end(member.run.mark, [member.run.process])
    transcripts.discover(roster, member, ledger.env)
    member = roster.change_run(member, ended=member.run.failure or reason)
    roster.log(member.name, f"-- ended: {member.run.ended}")
    duties.block(ledger, member.name, duties.open_to(ledger, member.name), member.run.ended)


def stop(ledger: Ledger, roster: Roster, member: Member) -> None:
    """End the pane, the processes and the watcher of a run that is marked as stopping."""
    run, place = member.run, panes.named(member.run.place, ledger.env)
    if screen := place.screen(member, _LAST_SCREEN).strip():
        roster.log(member.name, screen)
    # While the runtime lives, what it started without the mark can still be traced to it.
    started = processes.tree(run.mark, [run.process])
    place.close(member)
    processes.end(run.mark, started, spare=[run.watcher])
    with contextlib.suppress(Busy), roster.watching(member.name, 10):
        pass
    processes.end(run.mark, [run.watcher])
    transcripts.discover(roster, member, ledger.env)
