"""The steps by which a `merge` event carries over what was live in the ledger that it joins.

A `place` stands in for the position of the event that made a record, so that order is kept.
"""

import re
from typing import Annotated, NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import layout
from ensemble_git.rules.events import Event, step
from ensemble_git.rules.records import Agent, Message, Note, Waiter
from ensemble_git.rules.state import State


def _check_mark(mark: str) -> None:
    if not re.fullmatch(f"{layout.UNREAD}|{layout.READ}|{layout.DEFERRED}[0-9]{{1,12}}", mark):
        raise InvalidInput("invalid read state")


@step
class KeepAgent(NamedTuple):
    agent: Agent

    def apply(self, state: State, event: Event) -> None:
        state.agents.put(self.agent)


@step
class KeepMail(NamedTuple):
    """Deliver a message, or give it this read state. With none, it had been cleared."""

    message: Message
    place: int = 0
    mark: Annotated[str, _check_mark] = ""

    def apply(self, state: State, event: Event) -> None:
        message = self.message
        if not state.mail.mark(message.to, (message.id,), self.mark or None) and self.mark:
            state.mail.deliver(message, self.place, self.mark)


@step
class KeepRequest(NamedTuple):
    """Add a request, or replace it. One that is closed leaves the tree."""

    request: Message
    place: int = 0

    def apply(self, state: State, event: Event) -> None:
        if old := state.requests.get(self.request.id, self.request.to):
            state.requests.replace(old, self.request)
        elif self.request.is_open:
            state.requests.add(self.request, self.place)


@step
class KeepWaiter(NamedTuple):
    waiter: Waiter
    place: int = 0

    def apply(self, state: State, event: Event) -> None:
        state.queue.put(self.waiter, self.place)


@step
class KeepNote(NamedTuple):
    note: Note

    def apply(self, state: State, event: Event) -> None:
        state.board.add(self.note)
