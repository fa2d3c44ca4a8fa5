"""Requests: answering, taking, deferring and listing them, and pings."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from ensemble_git.errors import Unresolved
from ensemble_git.ledger.base import Base
from ensemble_git.ledger.mail import names
from ensemble_git.ledger.pages import Page, last, most
from ensemble_git.project import changes
from ensemble_git.rules import messages, pings, requests
from ensemble_git.rules.board import Post
from ensemble_git.rules.delivery import Send
from ensemble_git.rules.messages import Defer
from ensemble_git.rules.pings import Reference
from ensemble_git.rules.records import Message, Note
from ensemble_git.rules.sending import Sent

_THREAD_LIMIT = 200


class Thread(NamedTuple):
    """A message with all that it answers and all that answers it, oldest first."""

    id: str
    messages: list[Message]
    notes: list[Note]


class Requests(Base):
    def ack(self, *ids: str, body: str = "", allow_secret: bool = False) -> list[Message]:
        """Say that the work is in hand. Ids may be unambiguous prefixes."""
        return self.respond("ack", ids, body, allow_secret)

    def done(self, *ids: str, body: str = "", allow_secret: bool = False) -> list[Message]:
        return self.respond("done", ids, body, allow_secret)

    def nack(self, *ids: str, reason: str, allow_secret: bool = False) -> list[Message]:
        """Decline requests."""
        return self.respond("nack", ids, reason, allow_secret)

    def blocked(self, *ids: str, reason: str, allow_secret: bool = False) -> list[Message]:
        """Give back requests that cannot be finished."""
        return self.respond("blocked", ids, reason, allow_secret)

    def cancel(self, *ids: str, reason: str, allow_secret: bool = False) -> list[Message]:
        """Withdraw one's own requests. Leads and humans may withdraw anyone's."""
        return self.respond("cancel", ids, reason, allow_secret)

    def respond(
        self, action: str, ids: Sequence[str], body: str = "", allow_secret: bool = False
    ) -> list[Message]:
        """One of the five above, by name. All of `ids` or none."""
        groups = self._write_each(
            [ids] if isinstance(ids, str) else list(ids),
            lambda turn, typed: requests.respond(
                turn, action, typed, body, allow_secret=allow_secret
            ),
        )
        return [copy for copies in groups for copy in copies]

    def take(self, message_id: str = "") -> Message:
        """Take a request from the pool. Raises NothingPending when none is ready."""
        return self._write(lambda turn: requests.take(turn, message_id))

    def defer(self, message_id: str, duration: str) -> Defer:
        """Hide a message or request from this agent's inbox and notices for a while."""
        return self._write(lambda turn: messages.defer(turn, message_id, duration))

    def ping(
        self,
        verb: str,
        reference: str = "",
        *,
        to: str | Sequence[str] = (),
        reply_to: str = "",
        dry_run: bool = False,
    ) -> Sent:
        """Send a verb and a reference, whose revision is pinned to its full hash."""
        pinned = self._pin(pings.parse(verb, reference))
        act = self._rehearse if dry_run else self._write
        return act(lambda turn: pings.ping(turn, verb, pinned, names(to), reply_to))

    def message(self, message_id: str) -> list[Message]:
        """Each recipient's copy of one message, open or finished."""
        copies = self._find(message_id)
        # The tree holds only the copies that are still open.
        if any(copy.is_open for copy in copies):
            return self._history().messages([copies[0].id]) or copies
        return copies

    def messages(self, *, open_only: bool = False, to: str = "", limit: int = 50) -> Page[Message]:
        """The latest messages, oldest first, with a row for each recipient. 0 means all.

        `to` asks for the open requests to one agent.
        """
        if open_only or to:
            state = self.state()
            paths, omitted = last(
                state.requests.paths_to(to) if to else state.requests.paths(), limit
            )
            return Page([state.load(Message, path) for path in paths], omitted)
        history, keys = self._history(), ("action:send", "action:ping")
        events = list(islice(history.events(keys), most(limit)))
        ids = [send.id for event in events for send in event.steps_of(Send) if not send.automatic]
        total = history.count(keys) if len(events) == limit else len(events)
        return Page(history.messages(ids), None if total is None else total - len(events))

    def waiting_on(self, rows: Sequence[Message]) -> list[list[str]]:
        """For each request, whose answers its recipient is waiting for."""
        asked: dict[tuple[str, str], set[str]] = {}
        for question in self.state().requests.linked_to_any([r.id for r in rows if r.is_open]):
            if question.type == "question":
                asked.setdefault((question.about, question.sender), set()).add(question.to)
        return [sorted(asked.get((row.id, row.to), ())) if row.is_open else [] for row in rows]

    def thread(self, message_id: str) -> Thread:
        history, asked = self._history(), self._find(message_id)[0]
        ids, new, notes = set[str](), {asked.id}, dict[str, Note]()
        while new and len(ids) < _THREAD_LIMIT:
            ids |= new
            keys = [f"{kind}:{one}" for one in new for kind in ("message", "thread", "note")]
            linked = set[str]()
            for event in history.events(keys):
                for post in event.steps_of(Post):
                    if post.about in new:
                        notes[event.id] = post.note(event)
                for send in event.steps_of(Send):
                    trio = {send.id, send.reply_to, send.about} - {""}
                    if trio & new and (not send.automatic or send.id == asked.id):
                        linked |= trio
            new = linked - ids
        found = history.messages(sorted(ids)) or self.message(message_id)
        return Thread(asked.id, found, sorted(notes.values(), key=lambda note: note.time))

    def _find(self, typed: str) -> list[Message]:
        return messages.find(self.state(), self._history(), typed)

    def _pin(self, reference: Reference) -> Reference:
        if not reference.revision:
            return reference
        commit = changes.commit(self.here, reference.revision)
        path = reference.path.removeprefix("./")
        if path and (".." in path.split("/") or not changes.has_path(self.here, commit, path)):
            raise Unresolved(
                f"{path} is not in commit {commit[:12]}",
                "commit it first, and write its path from the top of the repository",
            )
        self._check_published(commit)
        return reference._replace(revision=commit, path=path)

    def _check_published(self, commit: str) -> None:
        """Raise Unresolved unless everyone who shares the ledger can get the commit."""
