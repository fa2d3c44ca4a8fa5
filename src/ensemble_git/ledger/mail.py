"""Sending and reading mail."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ensemble_git.errors import ReadOnly
from ensemble_git.ledger.base import StrPath
from ensemble_git.ledger.claims import Claims
from ensemble_git.ledger.pages import Page, latest, most
from ensemble_git.rules import layout, messages, sending, text
from ensemble_git.rules.delivery import Send, Update
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import Message
from ensemble_git.rules.sending import Sent


class Inbox(NamedTuple):
    agent: str
    messages: list[Message]
    omitted: int = 0
    open_requests: tuple[str, ...] = ()
    deferred: int = 0


class Mail(Claims):
    def send(
        self,
        to: str | Sequence[str],
        body: str,
        *,
        type: str = "handoff",
        reply_to: str = "",
        about: str = "",
        after: str = "",
        ack_within: str = "",
        due: str = "",
        claims: StrPath | Sequence[StrPath] = (),
        key: str = "",
        allow_secret: bool = False,
    ) -> Sent:
        """Send to names, `@all`, `@leads`, `@humans` or the pool `@any`.

        Sending again with the same `key` gives the first message, and sends nothing.
        """
        paths = (claims,) if isinstance(claims, str | os.PathLike) else tuple(claims)
        targets = tuple(self._targets(paths))
        draft = sending.Draft(
            names(to), body, type, reply_to, about, after, ack_within, due, targets
        )
        return self._write(lambda turn: sending.send(turn, draft, key, allow_secret))

    def inbox(self, *, unread_only: bool = False, limit: int = 50) -> Inbox:
        """Retained mail, oldest first. Marks nothing: see `reading`.

        With a limit, the bodies are also kept to about 64 KiB, and unread mail is chosen first.
        """
        state, now = self.state(), self.clock()
        me = self._identify(state).name
        retained = state.mail.paths(me)
        unread = layout.unread(retained, now)
        read = [path for path in retained if layout.mail_state(path) == layout.READ]
        halts = set(state.mail.of_kind(me, "halt"))
        unread.sort(key=halts.__contains__, reverse=True)
        candidates = unread if unread_only else unread + read
        chosen, size = dict[str, Message](), 0
        for path in candidates[: most(limit)]:
            chosen[path] = state.mail.message(path)
            size += len(chosen[path].body)
            if limit > 0 and size >= text.BODY_LIMIT:
                break
        return Inbox(
            me,
            [chosen[path] for path in sorted(chosen)],
            len(candidates) - len(chosen),
            tuple(p.split("@")[1] for p in state.requests.paths_to(me) if "@held" not in p),
            len(retained) - len(unread) - len(read),
        )

    def mark(self, shown: Sequence[Message], *, clear: bool = True) -> None:
        """Mark exactly these messages as read, and with `clear` take them out of the inbox."""
        if shown:
            ids = [message.id for message in shown]
            self._write(lambda turn: messages.mark(turn, ids, clear))

    def mark_answers(self, settled: Sequence[Message]) -> None:
        """Mark as read the mail that reported these outcomes, once the caller has shown them."""
        state, ids = self.state(), {request.id for request in settled}
        results = map(state.mail.message, state.mail.of_kind(self._identify(state).name, "result"))
        with contextlib.suppress(ReadOnly):
            self.mark([result for result in results if result.reply_to in ids], clear=False)

    @contextlib.contextmanager
    def reading(
        self, *, clear: bool = True, unread_only: bool = False, limit: int = 50
    ) -> Iterator[Inbox]:
        """The inbox, marked only when the block ends without an error."""
        self._tick_if_due()
        inbox = self.inbox(unread_only=unread_only, limit=limit)
        yield inbox
        try:
            self.mark(inbox.messages, clear=clear)
        except ReadOnly as error:
            self.warn(f"the mail stays unread: {error.message}")

    def cleared_mail(self, *, limit: int = 50) -> Page[Message]:
        """Mail that this agent has cleared, or that was archived when it retired. Oldest first."""
        state = self.state()
        me = self._identify(state).name
        history = self._history()
        retained = {layout.mail_id(path) for path in state.mail.paths(me)}
        received = (
            message
            for event in history.events([f"to:{me.lower()}"])
            for send in reversed(event.steps_of(Send))
            for message in send.messages(event)
            if message.to.lower() == me.lower() and message.id not in retained
            # One that was held reached the inbox only if it was released.
            if not message.after or _was_released(history.events([f"message:{message.id}"]))
        )
        return latest(received, limit)

    def _tick_if_due(self) -> None:
        due = self.state().due
        if any("" < time <= self.now() for time in due):
            with contextlib.suppress(ReadOnly):
                self.tick()


def _was_released(events: Iterator[Event]) -> bool:
    return any(update.action == "ready" for event in events for update in event.steps_of(Update))


def names(to: str | Sequence[str]) -> tuple[str, ...]:
    listed = to.split(",") if isinstance(to, str) else to
    return tuple(name.strip() for name in listed if name.strip())
