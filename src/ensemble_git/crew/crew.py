"""`Crew`: every operation of `ensemble crew`, for the command line and the MCP tools."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from ensemble_git.crew import checkouts, control, duties, panes, transcripts
from ensemble_git.crew.catalog import Catalog, Entry, Skipped
from ensemble_git.crew.members import Conversation, Member
from ensemble_git.crew.starting import Starting
from ensemble_git.errors import Conflict, EnsembleError, InvalidInput, ReadOnly
from ensemble_git.ledger.pages import Page, last
from ensemble_git.rules import holding
from ensemble_git.rules.records import Message


class Status(NamedTuple):
    member: Member
    process: str  # starting, working, idle, exited or closed
    model: str  # as the runtime reported it
    requests: list[tuple[Message, list[str]]]  # each with whose answer it waits for


class Closed(NamedTuple):
    member: Member
    kept: str = ""  # why the worktree is still there
    cancelled: tuple[str, ...] = ()
    released: tuple[str, ...] = ()


class Crew(Starting):
    def roles(self) -> tuple[list[Entry], list[Skipped]]:
        return self._catalog().scan()

    def to_approve(self, role: str) -> Entry:
        self._require_person("approve a definition")
        return self._catalog().find(role, self.ledger.directory)

    def approve(self, entry: Entry) -> None:
        """The content that `to_approve` gave, whatever the file holds by now."""
        self._catalog().approve(entry.definition)

    def delegate(self, name: str, task: str, claims: Sequence[str] = (), timeout: str = "") -> str:
        """Send an ordinary request with a time limit, and give its id."""
        self._catch_up()
        member = self._running(self.roster.get(name))
        request = self._send(member, task, claims, timeout)
        if not self.roster.is_running(member := self.roster.get(name)):
            reason = member.run.ended or "its process ended"
            duties.block(self.ledger, member.name, self.ledger.message(request), reason)
        elif control.waits_for_person(member):
            # A person pressed Escape, so no mail wakes it.
            try:
                self.resume(name)
            except EnsembleError as error:
                self.ledger.warn(f"{name} was interrupted, and stays so: {error.message}")
        return request

    def status(self, name: str = "") -> list[Status]:
        self._catch_up()
        members = [self.roster.get(name)] if name else self.roster.all()
        return [self._status(member) for member in members]

    def read(self, name: str, lines: int) -> Page[str]:
        """The end of the member's screen, or of its log."""
        member = self.roster.get(name)
        screen = panes.named(member.run.place, self.ledger.env).screen(member, lines + 1)
        return last((screen.strip("\n") or self.roster.logged(name)).rstrip().splitlines(), lines)

    def conversations(self, name: str) -> list[tuple[Conversation, str]]:
        """Oldest first, each with the model that its runtime last reported."""
        return [(one, transcripts.model(one)) for one in self.roster.get(name).conversations]

    def interrupt(self, name: str) -> Member:
        """Stop the turn. The member stays, and so do its requests."""
        self._refuse_child("interrupt")
        member = self._running(self._own(name))
        control.interrupt(self.ledger, self.roster, member)
        if member.run.place != panes.HEADLESS:
            time.sleep(0.5)  # a transcript lags behind its terminal
        deadline = time.monotonic() + 10
        while control.is_working(member := self.roster.get(name)):
            if time.monotonic() > deadline:
                self.ledger.warn(f"{name} is still at work; see `ensemble crew read {name}`")
                break
            time.sleep(0.05)
        return member

    def close(self, *names: str) -> list[Closed]:
        """These members, or without names all of the caller's. Doing it again changes nothing."""
        self._refuse_child("close")
        with self._locked():
            everyone = (one for one in self.roster.all() if not one.closed)
            members = [self._own(name) for name in names] or filter(self._may_control, everyone)
            return [self._close(member) for member in members]

    def prune(self) -> list[Closed]:
        """Close those that have ended, and forget those that have no work left to lose."""
        self._refuse_child("prune")
        with self._locked():
            ended = (one for one in self.roster.all() if not self.roster.is_running(one))
            results = [self._close(member) for member in ended if self._may_control(member)]
            for result in results:
                if not result.kept:
                    self.roster.forget(result.member.name)
            return results

    def _catch_up(self) -> None:
        if self._unwatched():
            with contextlib.suppress(ReadOnly), self._locked():
                pass

    def _catalog(self) -> Catalog:
        return Catalog(self.ledger.here, self.ledger.env)

    def _running(self, member: Member) -> Member:
        if not self.roster.is_running(member):
            why = "it was closed" if member.closed else member.run.ended or "its process ended"
            raise Conflict(
                f"{member.name} is not running: {why}",
                f"start it again with `ensemble crew resume {member.name}`",
            )
        return member

    def _status(self, member: Member) -> Status:
        requests = self.ledger.state().requests.to(member.name)
        if not self.roster.is_running(member):
            process = "closed" if member.closed else "exited"
        elif control.is_working(member):
            process = "working"
        else:
            is_new = requests and not (member.run.conversation or member.run.interrupted)
            process = "starting" if is_new else "idle"
        pairs = list(zip(requests, self.ledger.waiting_on(requests), strict=True))
        return Status(member, process, transcripts.model(member.conversation), pairs)

    def _close(self, member: Member) -> Closed:
        ledger, name = self.ledger, member.name
        if member.closed and not (member.branch and os.path.isdir(member.directory)):
            # The name may be another agent's by now.
            return Closed(member, checkouts.remove(ledger.here, member) if member.branch else "")
        member = self._stop(member)
        cancelled, released = self._cancel(name), tuple[str, ...]()
        if ledger.state().agents.get(name):
            released = tuple(claim.path for claim in ledger.acting_as(name).release_all().claims)
        tip = checkouts.tip(ledger.here, member.branch) if member.branch else ""
        kept = checkouts.remove(ledger.here, member) if member.branch else ""
        if not kept:
            self._retire(name, "it was closed")
        # `resume` makes a removed branch again where it stood.
        base = tip if tip and not kept else member.base
        member = self.roster.change(name, lambda latest: latest._replace(closed=True, base=base))
        return Closed(member, kept, cancelled, released)

    def _cancel(self, name: str) -> tuple[str, ...]:
        ledger, me, reason = self.ledger, self.ledger.whoami(), f"{name} was closed"
        ended = []
        for request in ledger.state().requests.to(name):
            # Cancelling would take a request away from its other recipients too.
            is_alone = len(ledger.state().requests.with_id(request.id)) == 1
            may_cancel = me.role != "agent" or request.sender.lower() == me.name.lower()
            if is_alone and may_cancel and holding.may_ask(ledger.state(), me.name, name):
                ledger.cancel(request.id, reason=reason)
                ended.append(request.id)
            else:
                ended += duties.block(ledger, name, [request], reason)
        for question in dict.fromkeys(one.id for one in duties.asked_by(ledger, name)):
            # It has just been answered, or `free_text` allows no reason.
            with contextlib.suppress(Conflict, InvalidInput):
                ledger.acting_as(name).cancel(question, reason=reason)
                ended.append(question)
        return tuple(ended)
