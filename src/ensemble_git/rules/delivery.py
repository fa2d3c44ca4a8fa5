"""The steps by which a message is sent and then acted on."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from ensemble_git.rules import layout
from ensemble_git.rules.events import Event, Overtaken, step
from ensemble_git.rules.records import REQUEST_TYPES, Act, Message, MessageType, Status, Verb
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn
from ensemble_git.rules.values import Body, Id, Line, Name, Pattern, Recipient, Time, one_of

LEDGER = "ensemble"
CLOSING = {
    "done": "done",
    "nack": "nacked",
    "blocked": "blocked",
    "cancel": "cancelled",
    "return": "returned",
}
_ACTIONS = (*CLOSING, "ack", "take", "ready", "reply", "overdue", "remind")


@step
class Send(NamedTuple):
    """A `Message` for several recipients, less what the event says and what happens later."""

    id: Id
    to: tuple[Recipient, ...]
    type: MessageType
    body: Body = ""
    sender: Name = ""  # when it is not the event's agent
    reply_to: Id = ""
    about: Id = ""
    after: Id = ""
    verb: Verb = ""
    reference: Line = ""
    from_human: bool = False
    automatic: bool = False
    outcome: Status = ""
    paths: tuple[Pattern, ...] = ()
    ack_by: Time = ""
    due: Time = ""
    remind_at: Time = ""
    digest: Line = ""

    def messages(self, event: Event) -> list[Message]:
        status = "done" if self.type not in REQUEST_TYPES else "held" if self.after else "open"
        fields = self._asdict()
        del fields["to"]
        fields.update(sender=self.sender or event.agent, status=status, time=event.time)
        return [Message(to=to, **fields) for to in self.to]

    def apply(self, state: State, event: Event) -> None:
        # Other ids are random, and cannot be there already.
        if self.digest and state.requests.paths(f"@{self.id}@"):
            raise Overtaken(f"{self.id} has been sent already")
        if self.after and not state.requests.with_id(self.after):
            raise Overtaken(f"{self.after} is no longer open")
        for message in self.messages(event):
            if message.is_open:
                state.requests.add(message, event.position)
            if message.status != "held":
                state.mail.deliver(message, event.position)

    def mentions(self) -> list[str]:
        keys = [f"message:{self.id}", *(f"to:{name.lower()}" for name in self.to)]
        return keys + [f"thread:{other}" for other in (self.reply_to, self.about) if other]


@step
class Update(NamedTuple):
    """Something happens to one recipient's copy of a message."""

    id: Id
    to: Recipient
    action: Annotated[str, one_of("action", *_ACTIONS)]
    body: Body = ""
    reply: Id = ""
    reply_type: MessageType = ""
    finished: bool = False  # the message had left the tree, so only history records this

    def advance(self, message: Message, event: Event) -> Message:
        if self.action == "overdue":
            return message._replace(overdue=True)
        if self.action == "remind":
            return message._replace(remind_at="")
        if self.action == "ready":
            return message._replace(status="open")
        act = Act(self.action, event.time, event.agent, self.body, self.reply, self.reply_type)
        message = message._replace(acts=(*message.acts, act))
        if self.action == "reply" or not message.is_open:
            return message
        to = event.agent if self.action == "take" else message.to
        return message._replace(status=CLOSING.get(self.action, "acked"), to=to)

    def apply(self, state: State, event: Event) -> None:
        old = None if self.finished else state.requests.get(self.id, self.to)
        if old:
            new = self.advance(old, event)
            state.requests.replace(old, new)
            if self.action == "ready":
                state.mail.deliver(new, event.position)
        elif not self.finished and self.action != "reply":
            raise Overtaken(f"{self.id} is no longer open")
        if self.action in (*CLOSING, "ack", "take"):
            # Handled mail stops reminding. The pool keeps nothing that is handled.
            state.mail.mark(self.to, (self.id,), None if self.to == layout.POOL else layout.READ)

    def mentions(self) -> tuple[str, ...]:
        return (f"message:{self.id}",)


def tell(turn: Turn, name: str, body: str, about: str = "") -> None:
    """A notice from the ledger itself. It does not bring a retired agent back."""
    if agent := turn.state.agents.get(name):
        turn.do(notice(turn.new_id("msg"), agent.name, body, about))


def notice(message_id: str, name: str, body: str, about: str = "") -> Send:
    return Send(message_id, (name,), "notice", body, LEDGER, about=about, automatic=True)


def fold(events: Iterable[Event], id_prefix: str = "") -> list[Message]:
    """The messages that `events` send, oldest first, with all that the events then do to them."""
    copies: dict[str, list[Message]] = {}
    for event in events:
        for done in event.steps:
            if isinstance(done, Send) and done.id.startswith(id_prefix):
                copies[done.id] = done.messages(event)
            elif isinstance(done, Update) and done.id in copies:
                copies[done.id] = [
                    done.advance(copy, event) if copy.to.lower() == done.to.lower() else copy
                    for copy in copies[done.id]
                ]
    return [copy for group in copies.values() for copy in group]
